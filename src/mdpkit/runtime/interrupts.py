"""Taking Ctrl-C in hand, for work that must not stop just anywhere."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def on_interrupt(handle: Callable[[], None]) -> Iterator[bool]:
    """In the block, Ctrl-C calls `handle` in place of raising. Yield whether that could be set up.

    Only the main thread gets signals, and a program's own handler is left alone.
    """
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield False
        return
    signal.signal(signal.SIGINT, lambda *_: handle())
    try:
        yield True
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
