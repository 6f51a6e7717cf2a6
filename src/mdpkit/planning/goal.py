"""The accuracy that the caller wants, the work that they allow, and the work that was done."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.models.rows import Floats

#: By default each state's error is at most this share of its scale.
RELATIVE_TOLERANCE = 1e-8

#: A smaller scale counts as this one, which leaves room above float64's underflow.
SMALLEST_SCALE = 1e-280

#: For checkpoints: now and then, this is given a function that returns the values so far.
Keep = Callable[[Callable[[], Floats]], None]


class Route(NamedTuple):
    """How an answer was found.

    Attributes
    ----------
    methods : tuple of str
        The methods that were tried, in order of first use.
    work : dict
        How many backups, eliminations and so on they took.
    seconds : float
    """

    methods: tuple[str, ...] = ()
    work: dict[str, int] = {}  # noqa: RUF012
    seconds: float = 0.0

    def __str__(self) -> str:
        work = "".join(f"{name}: {count:,}; " for name, count in self.work.items())
        return f"Route: {', then '.join(self.methods) or 'the graph alone'}.\n" + (
            f"Work: {work}{self.seconds:.2g} s."
        )


class Goal:
    """One goal may be passed through several solves: it counts their work together."""

    #: Without `tol`, the error allowed is `share` of a state's scale, or of `floor` if more.
    share, floor = RELATIVE_TOLERANCE, SMALLEST_SCALE
    #: Whether the answer only guides a search, and so is not worth more digits.
    is_rough = False
    iterations = 0
    keep: Keep | None = None
    #: Whether time is up, where processes must agree on that; else each look reads the clock.
    is_late: bool | None = None
    #: The sweeps that would be needed, once that is known to be too many.
    needed = 0.0

    def __init__(
        self,
        tol: float | None = None,
        time_limit: float | None = None,
        max_iterations: int | None = None,
    ) -> None:
        self.tol, self.time_limit, self.max_iterations = tol, time_limit, max_iterations
        for name, limit in (
            ("tol", tol),
            ("time_limit", time_limit),
            ("max_iterations", max_iterations),
        ):
            if limit is not None and not (isinstance(limit, float | Real) and float(limit) > 0):
                raise ModelError(f"{name} must be a positive number, not {limit!r}.")
        self.methods: dict[str, None] = {}
        self.work: dict[str, int] = {}
        self._started = time.monotonic()

    def target(self, scale: Any) -> Any:
        """Return the error bound to reach, for a scale or for each of an array of them."""
        return self.share * np.maximum(scale, self.floor) if self.tol is None else self.tol

    def is_out_of_time(self) -> bool:
        """Read this process's clock."""
        return self.time_limit is not None and time.monotonic() - self._started > self.time_limit

    def exhausted(self) -> bool:
        """Whether the limit on time or iterations has been hit."""
        if self.needed or self.iterations >= (self.max_iterations or math.inf):
            return True
        return self.is_out_of_time() if self.is_late is None else self.is_late

    @contextmanager
    def aiming_at(self, **settings: Any) -> Iterator["Goal"]:
        """Lend the goal, with its limits and its counts, to a solve of another accuracy."""
        own = {name: getattr(self, name) for name in settings}
        vars(self).update(settings)
        try:
            yield self
        finally:
            vars(self).update(own)

    def finer(self, factor: float) -> Any:
        """Lend the goal to a solve whose errors must be `factor` times smaller."""
        return self.aiming_at(tol=self.tol and self.tol / factor, share=self.share / factor)

    def using(self, method: str) -> None:
        """Put a method on the route."""
        self.methods[method] = None

    def count(self, work: str, amount: int = 1) -> None:
        """Add to the record of work."""
        self.work[work] = self.work.get(work, 0) + amount

    def add(self, route: Route, iterations: int) -> None:
        """Count another solve's work as this one's."""
        self.iterations += iterations
        self.methods.update(dict.fromkeys(route.methods))
        for work, amount in route.work.items():
            self.count(work, amount)

    def route(self) -> Route:
        """Return the record so far."""
        return Route(tuple(self.methods), self.work, time.monotonic() - self._started)
