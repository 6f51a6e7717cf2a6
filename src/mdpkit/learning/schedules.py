"""Rates that change during a run.

Time is counted in the run's own unit: steps for ``learn(steps=)``, episodes for
``learn(episodes=)``. Wherever a schedule fits, so does a number or a function of that time.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from mdpkit.compiling.fields import Fixed
from mdpkit.compiling.structs import Struct, in_python
from mdpkit.errors import ModelError
from mdpkit.learning.keywords import KnownKeywords
from mdpkit.learning.storage import keys
from mdpkit.models.settings import probability, real, whole

LINEAR, EXPONENTIAL, BY_VISITS, FUNCTION = range(4)


@dataclass(frozen=True)
class Linear(KnownKeywords):
    """start + (end − start)·t/T, and `end` from time T on.

    Parameters
    ----------
    start, end : float
    over : int, optional
        T. By default, the length that the run was started with.

    Examples
    --------
    The rate ε(t) = ε₀(1 − t/T) is

    >>> Linear(0.2, 0.0)
    Linear(start=0.2, end=0.0, over=None)
    """

    start: float
    end: float = 0.0
    over: int | None = None

    def __post_init__(self) -> None:
        vars(self).update(start=real("start", self.start), end=real("end", self.end))
        if self.over is not None:
            vars(self).update(over=whole("over", self.over, 1))


@dataclass(frozen=True)
class Exponential(KnownKeywords):
    """start·decayᵗ, but never below `end`.

    Examples
    --------
    >>> Exponential(1.0, decay=0.999, end=0.05)
    Exponential(start=1.0, decay=0.999, end=0.05)
    """

    start: float
    decay: float
    end: float = 0.0

    def __post_init__(self) -> None:
        start, decay = real("start", self.start), real("decay", self.decay, 1e-300, 1)
        vars(self).update(start=start, decay=decay, end=real("end", self.end, high=start))


@dataclass(frozen=True)
class ByVisits(KnownKeywords):
    """start·(delay / (delay + n − 1))^power at the n-th visit, but never below `end`.

    A step size counts visits to the state and action; an exploration rate, to the state. The
    default is 1/n, which averages. Any power above ½ meets Robbins and Monro's conditions for
    convergence; with bootstrapping, 0.7 or so converges far sooner than 1.

    Examples
    --------
    >>> ByVisits(power=0.7)
    ByVisits(start=1.0, power=0.7, delay=1.0, end=0.0)
    """

    start: float = 1.0
    power: float = 1.0
    delay: float = 1.0
    end: float = 0.0

    def __post_init__(self) -> None:
        start, power = real("start", self.start), probability("power", self.power)
        vars(self).update(start=start, power=power, delay=real("delay", self.delay, 1))
        vars(self).update(end=real("end", self.end, high=start))


Schedule = float | Linear | Exponential | ByVisits | Callable[[int], float]


def checked_schedule(name: str, schedule: Any, high: float) -> Schedule:
    """Return a schedule that stays from 0 to `high`, or raise. A function is checked as it runs."""
    if isinstance(schedule, Linear | Exponential | ByVisits):
        real(f"At step 1, {name}", schedule.start, 0, high)
        real(f"At the last step of {schedule}, {name}", schedule.end, 0, high)
        return schedule
    if isinstance(schedule, type):
        raise ModelError(f"{name} is the class {schedule.__name__}. Call it to get a schedule.")
    return schedule if callable(schedule) else real(name, schedule, 0, high)


class Rate(Struct):
    """A schedule at work in a run."""

    saved_keys = keys()

    def __init__(self, name: str, schedule: Any, high: float, clock: Struct) -> None:
        kind, speed, delay = LINEAR, 0.0, 0.0
        if isinstance(schedule, Linear):
            speed = 1 / (schedule.over or clock.horizon)
        elif isinstance(schedule, Exponential):
            kind, speed = EXPONENTIAL, math.log(schedule.decay)
        elif isinstance(schedule, ByVisits):
            kind, speed, delay = BY_VISITS, schedule.power, schedule.delay
        elif callable(schedule):
            kind = FUNCTION
        constant = schedule if isinstance(schedule, float) else 0.0
        start, end = getattr(schedule, "start", constant), getattr(schedule, "end", constant)
        numbers = {"start": start, "end": end, "speed": speed, "delay": delay}
        super().__init__(clock=clock, kind=Fixed(kind), **numbers)
        self.name, self.schedule, self.high = name, schedule, high

    def at(self, visits: float) -> float:
        """Return the rate now, for something on its `visits`-th visit."""
        if self.kind == LINEAR:
            return self.start + (self.end - self.start) * min(self.clock.time * self.speed, 1.0)
        if self.kind == EXPONENTIAL:
            # The exponent is kept from the range where the result is subnormal, and slow.
            share = math.exp(max(self.clock.time * self.speed, -600.0))
        elif self.kind == BY_VISITS:
            share = self.delay / (self.delay + visits - 1)
            share = share if self.speed == 1 else share**self.speed
        else:
            return self.ask()
        return max(self.start * share, self.end)

    def in_state(self, q: Any, state: int) -> float:
        """Return the rate for the choice that is about to be made in a state."""
        return self.at(q.state_visits(state) + 1 if self.kind == BY_VISITS else 1)

    @in_python
    def ask(self) -> float:
        name = f"At step {self.clock.steps + 1:,}, {self.name}"
        return real(name, self.schedule(self.clock.time), 0, self.high)
