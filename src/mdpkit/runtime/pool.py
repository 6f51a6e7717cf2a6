"""Threads that stay awake for a moment after a job, since the next one usually follows at once.

Waking a thread takes some 25 µs each way, about as long as a sweep of 10,000 states. So both sides
first watch a counter, with the GIL released. That only saves time: locks keep the order.
"""

import threading
from collections.abc import Callable
from queue import SimpleQueue

import numpy as np
from numpy.typing import NDArray

from mdpkit.compiling import kernel
from mdpkit.compiling.volatile import peek

#: Looks at a counter before sleeping, which take about 0.3 ms; and looks between the starts of
#: two threads, in which the earlier can get into its share and release the GIL.
_PATIENCE, _HEAD_START = 1_000_000, 15_000

Counter = NDArray[np.int64]


@kernel
def _watch(counter: Counter, seen: int, delay: int, done: Counter) -> None:
    """Set `done`; then wait a while for the counter to pass `seen`, and for `delay` more looks."""
    done[0] = 1
    for _ in range(_PATIENCE):
        if peek(counter) > seen:
            break
    for _ in range(delay):
        peek(counter)


class Offer:
    """Work for whichever thread is free. It is dropped if none has begun it in time."""

    def __init__(self, work: Callable[[], None]) -> None:
        self._work, self._lock = work, threading.Lock()
        self.done = np.zeros(1, np.int64)

    def accept(self) -> None:
        """Do the work, unless the offer is closed."""
        if self._lock.acquire(blocking=False):
            self._work()
            self._lock.release()

    def close(self) -> None:
        """Withdraw the offer, or wait until its work is done."""
        if not self._lock.acquire(blocking=False):
            _watch(self.done, 0, 0, np.empty(1, np.int64))
            self._lock.acquire()
        del self._work


class Pool:
    """A fixed number of threads that take offers in turn. The work must raise nothing."""

    def __init__(self, threads: int) -> None:
        self._offers: SimpleQueue[Offer] = SimpleQueue()
        self._made = np.zeros(1, np.int64)
        # Compiling here leaves no thread with the compiler's lock when the process forks.
        _watch(self._made, -1, 0, np.empty(1, np.int64))
        for rank in range(1, threads + 1):
            threading.Thread(target=self._serve, args=(rank,), name="mdpkit", daemon=True).start()

    def _serve(self, rank: int) -> None:
        while True:
            offer = self._offers.get()
            offer.accept()
            seen = int(self._made[0])
            seen = seen if self._offers.empty() else -1
            _watch(self._made, seen, (rank + 2) * _HEAD_START, offer.done)

    def offer(self, work: Callable[[], None]) -> Offer:
        """Let a free thread do some work."""
        self._offers.put(offer := Offer(work))
        self._made[0] += 1
        return offer
