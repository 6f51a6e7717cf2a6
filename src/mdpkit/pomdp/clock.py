"""A clock that stands still while Numba compiles, or loads what it compiled."""

import time

from mdpkit.compiling.events import seconds_compiling


def _now() -> float:
    return time.perf_counter() - seconds_compiling()


class Clock:
    """Counts down from some seconds, which may be infinite."""

    def __init__(self, seconds: float) -> None:
        self._began, self._seconds = _now(), seconds

    @property
    def elapsed(self) -> float:
        """The seconds used so far."""
        return _now() - self._began

    @property
    def left(self) -> float:
        """The seconds that remain."""
        return self._seconds - self.elapsed
