"""The processes that share one job over MPI, and how they fail together."""

import os
import platform
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from mdpkit.errors import Error, ModelError
from mdpkit.runtime.interrupts import on_interrupt
from mdpkit.runtime.threads import at_most, get_threads

T = TypeVar("T")

#: Seconds for which a rank waits for the others at full speed, before it naps between looks.
_EAGER = 2e-4


#: Seconds for which an interrupted rank waits to meet the others, before it ends the whole job.
_GRACE = 5.0

#: From Ctrl-C until the ranks have met, the timer that ends the job.
_alarms: list[threading.Timer] = []


class _Failure(NamedTuple):
    kind: type[BaseException]
    message: str


@contextmanager
def _holding_interrupts() -> Iterator[None]:
    """Keep Ctrl-C for the next exchange: a rank that left at once could strand the others."""

    def hold() -> None:
        # The launcher stops every rank when one ends without taking leave of MPI.
        _alarms.append(alarm := threading.Timer(_GRACE, os._exit, [130]))
        alarm.start()

    is_held = False
    try:
        with on_interrupt(hold) as is_held:
            yield
    finally:
        was_interrupted = is_held and bool(_alarms)
        while is_held and _alarms:
            _alarms.pop().cancel()
    if was_interrupted:
        raise KeyboardInterrupt


class Ranks:
    """An MPI communicator, or this process alone.

    Every exchange starts with `gather`, which also carries failures and Ctrl-C. So a rank that
    raises inside `together` meets the others wherever they are, and nobody waits in vain.
    """

    def __init__(self, comm: Any = None) -> None:
        if comm is not None and not hasattr(comm, "Allgatherv"):
            raise ModelError(
                f"comm must be an mpi4py communicator, such as MPI.COMM_WORLD, not {comm!r}."
            )
        self.comm = comm
        self.rank: int = 0 if comm is None else comm.Get_rank()
        self.size: int = 1 if comm is None else comm.Get_size()

    def _exchange(self, item: Any) -> list[Any]:
        # MPI's own waiting spins, which starves ranks that share a core and ignores Ctrl-C.
        arrival, patience = self.comm.Ibarrier(), time.monotonic() + _EAGER
        while not arrival.Test():
            if time.monotonic() > patience:
                time.sleep(2e-5)
        return self.comm.allgather(_Failure(KeyboardInterrupt, "interrupted") if _alarms else item)

    def gather(self, item: T) -> list[T]:
        """Return every rank's item, or raise the error of the first rank that failed."""
        if self.size == 1:
            return [item]
        items = self._exchange(item)
        for rank, other in enumerate(items):
            if isinstance(other, _Failure):
                error = other.kind(f"On rank {rank}: {other.message}")
                vars(error)["is_shared"] = True
                raise error
        return items

    def share(self, array: NDArray[Any], bounds: Sequence[int], item: T) -> list[T]:
        """Like `gather`, and send all ranks the entries ``bounds[rank]:bounds[rank + 1]``."""
        items = self.gather(item)
        if self.size > 1:
            from mpi4py import MPI

            self.comm.Allgatherv(MPI.IN_PLACE, [array, (np.diff(bounds).tolist(), bounds[:-1])])
        return items

    def agree(self, facts: Any, what: str) -> None:
        """Raise on every rank unless all have the same `facts`."""
        everyone = self.gather(facts)
        for rank, other in enumerate(everyone):
            if other != everyone[0]:
                raise ModelError(
                    f"Every rank must have the same {what}, but rank 0 has {everyone[0]} and "
                    f"rank {rank} has {other}."
                )

    @contextmanager
    def together(self) -> Iterator[None]:
        """Make an error on any rank in this block an error on all, and divide up shared cores."""
        if self.size == 1:
            yield
            return
        with _holding_interrupts():
            try:
                cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else None
                place = platform.node(), cores
                neighbours = self.gather(place).count(place)
                share = len(cores or range(os.cpu_count() or 1)) // neighbours
                with at_most(max(1, min(get_threads(), share))):
                    yield
            except (Exception, KeyboardInterrupt) as error:
                if not hasattr(error, "is_shared"):
                    kinds = KeyboardInterrupt, ModelError
                    kind = next((kind for kind in kinds if isinstance(error, kind)), Error)
                    name = "" if isinstance(error, Error) else f"{type(error).__name__}: "
                    self._exchange(_Failure(kind, f"{name}{error}"))
                    vars(error)["is_shared"] = True
                raise
            self.gather(None)
