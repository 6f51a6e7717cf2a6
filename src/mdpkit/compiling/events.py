"""Telling when Numba compiles, and when it fails to."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from numba.core import event
from numba.core.errors import NumbaError

__all__ = ["NumbaError", "around_compiling", "seconds_compiling"]


class _Listener(event.Listener):
    def __init__(self, before: Callable[[], None], after: Callable[[], None]) -> None:
        self._before, self._after = before, after

    def on_start(self, _event: Any) -> None:
        self._before()

    def on_end(self, _event: Any) -> None:
        self._after()


@contextmanager
def around_compiling(before: Callable[[], None], after: Callable[[], None]) -> Iterator[None]:
    """Call `before` and `after` for each function that is compiled in this block."""
    with event.install_listener("numba:compile", _Listener(before, after)):
        yield


class _Timer(event.Listener):
    """Adds up the time that each thread has spent waiting for, or in, the compiler."""

    def __init__(self) -> None:
        self.local = threading.local()

    def on_start(self, _event: Any) -> None:
        vars(self.local).setdefault("starts", []).append(time.perf_counter())

    def on_end(self, _event: Any) -> None:
        if starts := getattr(self.local, "starts", None):
            began = starts.pop()
            self.local.seconds = seconds_compiling() + (
                0 if starts else time.perf_counter() - began
            )


@cache
def _timer() -> _Timer:
    event.register("numba:compiler_lock", timer := _Timer())
    return timer


def seconds_compiling() -> float:
    """Return this thread's time spent compiling or loading code, since the first call."""
    return getattr(_timer().local, "seconds", 0.0)
