"""Sharing work among threads, for kernels that release the GIL.

Numba's ``parallel=True`` aborts under concurrent callers or after a fork; a plain pool does not.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from numbers import Integral
from typing import TypeVar

from mdpkit.errors import ModelError
from mdpkit.runtime.pool import Pool

T = TypeVar("T")
R = TypeVar("R")

_count: int | None = None


def get_threads() -> int:
    """Return how many threads mdpkit uses: all cores, unless ``MDPKIT_THREADS`` says otherwise."""
    if _count is None:
        setting = os.environ.get("MDPKIT_THREADS")
        if setting and not setting.isdecimal():
            raise ModelError(f"MDPKIT_THREADS must be a whole number, not {setting!r}.")
        set_threads(int(setting) if setting else _cores())
    return _count or 1


def set_threads(count: int | None) -> None:
    """Use at most `count` threads from now on; ``None`` restores the default."""
    global _count
    if count is not None and not (isinstance(count, Integral) and count >= 1):
        raise ModelError(f"The number of threads must be a whole number from 1, not {count!r}.")
    _count = count


@contextmanager
def at_most(count: int) -> Iterator[None]:
    """Use `count` threads in this block."""
    before = _count
    set_threads(count)
    try:
        yield
    finally:
        set_threads(before)


def _cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


_pool = cache(Pool)

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def parallel_map(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Apply `function` to every item on all threads, and return the results in order.

    The caller works too, so calls may nest, and Ctrl-C is seen after the current items. If several
    items fail, the first one's error is raised, as it would be on one thread.
    """
    if len(items) <= 1 or (threads := get_threads()) == 1:
        return [function(item) for item in items]
    results: dict[int, R] = {}
    todo, errors = list(reversed(range(len(items)))), dict[int, BaseException]()

    def work() -> None:
        index = -1
        try:
            while True:
                try:
                    index = todo.pop()
                except IndexError:
                    return
                results[index] = function(items[index])
        except BaseException as error:
            todo.clear()
            errors[index if isinstance(error, Exception) else -1] = error

    offers = [_pool(threads - 1).offer(work) for _ in range(min(threads, len(items)) - 1)]
    work()
    for offer in offers:
        offer.close()
    if errors:
        raise errors[min(errors)]
    return [results[index] for index in range(len(items))]


def halves(count: int, least: int) -> list[tuple[int, int]]:
    """Split ``range(count)`` in two if each part has `least` or more.

    The split does not depend on the threads, so neither do sums that are taken part by part.
    """
    return [(0, count // 2), (count // 2, count)] if count >= 2 * least else [(0, count)]
