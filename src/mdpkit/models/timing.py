"""How long steps take, and what is counted on them: rewards and other measures."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mdpkit.errors import ModelError
from mdpkit.models.rows import Floats, frozen


class Amounts(NamedTuple):
    """What each outcome counts, with the user's sign: at once, and per unit of its time."""

    lumps: Floats
    rates: Floats | None = None

    def taking(self, outcomes: Any) -> "Amounts":
        """Return the amounts of some outcomes."""
        return Amounts(*(x if x is None else frozen(x[outcomes], float) for x in self))  # type: ignore[arg-type]

    def totals(self, timing: "Timing | None") -> Floats:
        """Return what each outcome is expected to count in all, with no discount."""
        if timing is None or self.rates is None:
            return self.lumps
        return (self.lumps + self.rates * timing.durations.astype(np.longdouble)).astype(float)


class Discounting(NamedTuple):
    """For each outcome that takes the time T: E[γ^T], and what a lump and a rate of 1 are worth."""

    later: NDArray[Any]
    #: 1 − `later`, without cancellation.
    lost: NDArray[Any]
    lump: NDArray[Any]
    rate: NDArray[Any]

    def worth(self, amounts: Amounts) -> Floats:
        """Return the discounted amount of each outcome."""
        paid = self.lump * amounts.lumps
        return (paid if amounts.rates is None else paid + self.rate * amounts.rates).astype(float)


class Timing(NamedTuple):
    """The time that each outcome takes.

    Attributes
    ----------
    durations : ndarray
        With `exponential`, the mean: 1 over the sum of the pair's rates.
    exponential : bool
        The model has rates. A lump then comes at the end of its step, and otherwise at the start.
    reward : Amounts
    """

    durations: Floats
    exponential: bool
    reward: Amounts

    def taking(self, outcomes: Any) -> "Timing":
        """Return the timing of some outcomes."""
        durations = frozen(self.durations[outcomes], float)
        return Timing(durations, self.exponential, self.reward.taking(outcomes))

    def discounting(self, discount: float) -> Discounting:
        """Return the effect of a discount per unit of time, in long doubles where they exist."""
        times = self.durations.astype(np.longdouble)
        ones = np.ones_like(times)
        if discount == 1:
            return Discounting(ones, 0 * ones, ones, times)
        if discount == 0:
            later = ones * (times == 0)
            return Discounting(later, 1 - later, later if self.exponential else ones, 0 * ones)
        interest = -np.log(np.longdouble(discount))
        if self.exponential:
            later = 1 / (1 + interest * times)
            return Discounting(later, interest * times * later, later, times * later)
        lost = -np.expm1(-interest * times)
        return Discounting(np.longdouble(discount) ** times, lost, ones, lost / interest)


def refuse_timing(model: Any, what: str, way_out: str = "") -> None:
    """Raise if a model has durations or rates, which `what` would pass over."""
    if getattr(model, "timing", None) is not None:
        way_out = way_out or "solve, evaluate, simulate and learn take such a model."
        raise ModelError(f"{what} cannot use this model's durations or rates. {way_out}")


def refuse_time_and_measures(model: Any, what: str, way_out: str = "") -> None:
    """Raise if a model has durations, rates, intervals or measures, which `what` cannot hold."""
    refuse_timing(model, what, way_out)
    if getattr(model, "intervals", None):
        raise ModelError(
            f"{what} cannot hold this model's intervals. Leave them out with "
            f"mdp.replace(intervals=None). {way_out}".rstrip()
        )
    if names := list(getattr(model, "measures", ())):
        raise ModelError(
            f"{what} cannot hold this model's measure {names[0]!r}. Leave the measures out with "
            f"mdp.replace(measures=None). {way_out}".rstrip()
        )
