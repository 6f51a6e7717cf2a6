"""How long work tells whoever is listening how far it has come."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Listener = Callable[[str, int, int | None, str], None]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def report(task: str, done: int, total: int | None = None, note: str = "") -> None:
    """Say that `done` units of `task` are finished. This is cheap when nobody listens."""
    if listener := _listener.get():
        listener(task, done, total, note)


@contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    """Send the reports made in this block to `listener`, or to nobody."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
