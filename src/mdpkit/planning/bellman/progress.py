"""The one measure of a search's progress: the largest residual that is still too large."""

import math
from typing import NamedTuple

import numpy as np

from mdpkit.compiling import kernel
from mdpkit.models.rows import Floats
from mdpkit.planning.bellman.operator import Change
from mdpkit.planning.tuning import (
    DEEPEST,
    FORCING,
    LAG,
    MOST_SLIPS,
    MOST_STALLS,
    MOST_SWEEPS,
    TRIAL_SWEEPS,
)
from mdpkit.runtime.rounding import EPSILON

#: The residual to reach: one for all states, or one for each.
Slack = float | Floats

#: No residual is worth reaching below this, which is just above the allowance for underflow.
LEAST_SLACK = 2.0**-990


class Residual(NamedTuple):
    """The largest residual that matters, and the least slack that is still to be reached."""

    largest: float
    finest: float
    is_small_enough: bool


@kernel
def _unmet(old: Floats, new: Floats, slack: Floats) -> tuple[float, float]:
    largest, finest = 0.0, np.inf
    for state in range(len(new)):
        step = abs(new[state] - old[state])
        if step > slack[state] and step > 16 * EPSILON * abs(new[state]):
            largest, finest = max(largest, step), min(finest, slack[state])
    return largest, min(finest, largest)


def residual_of(
    discount: float, change: Change, old: Floats, new: Floats, slack: Slack
) -> Residual:
    """Judge a sweep.

    With a discount and one slack for all, a constant residual is harmless: only its span matters.
    With a slack for each state, those that meet theirs do not count, so that the rounding of large
    values cannot hide the errors of small ones.
    """
    if isinstance(slack, np.ndarray):
        largest, finest = _unmet(old, new, slack)
        return Residual(largest, finest, not 0 < largest < np.inf)
    largest = change.most - change.least if discount < 1 else change.largest
    return Residual(largest, slack, not largest > max(slack, 16 * EPSILON * change.size))


def _level(values: Floats, slack: Slack) -> tuple[float, float]:
    """Return a number that rises with the values, each at its scale if need be; and its noise."""
    if isinstance(slack, np.ndarray):
        orders = np.log2(np.abs(values) + LEAST_SLACK) - math.log2(LEAST_SLACK)
        return float(np.copysign(orders, values).mean()), 1e-11
    return float(values.mean()), 16 * EPSILON * float(max(values.max(), -values.min()))


class Progress:
    """The course of the Bellman residual, which says how finely to evaluate, and when to give up.

    A backup *slips* if it leaves the residual no lower than the least so far. That is usual while
    a better policy spreads. It *stalls* if the values do not rise either. It *lags* if it cuts the
    last residual only a little, which shows that the policy is still far from the best.
    """

    def __init__(self, residual: float, only_sweeps: bool = False) -> None:
        #: A new least residual must be under this share of the last. Sweeps may gain only γ each.
        self._enough = 1.0 if only_sweeps else 0.9
        self._residual, self.fall, self.halved = residual, 1.0, True
        self._least, self._level = math.inf, -math.inf
        self._slips = self.stalls = self.lags = self.lags_in_a_row = 0
        self._mark = TRIAL_SWEEPS // 4, math.inf

    @property
    def is_stalled(self) -> bool:
        """Whether to end the search."""
        return self.stalls > MOST_STALLS

    def note(self, residual: float, values: Floats, slack: Slack, stuck: bool) -> None:
        """Take in a backup. If `stuck`, rising values are no sign of progress."""
        self.fall = residual / self._residual if self._residual else 1.0
        self._residual, self.halved = residual, residual < self._least / 2
        self.lags += self.fall > LAG
        self.lags_in_a_row = self.lags_in_a_row + 1 if self.fall > LAG else 0
        if residual < self._enough * self._least:
            self._slips = self.stalls = 0
        else:
            before, (self._level, noise) = self._level, _level(values, slack)
            self._slips += 1
            self.stalls += stuck or self._level <= before + noise
        self._least = min(self._least, residual)

    def slacks(self, finest: float, forcing: float = FORCING) -> tuple[float, float]:
        """Return the residual to aim at for the next policy, and the least worth reaching."""
        # Once the residual falls fast the policy is nearly right: evaluate it more fully.
        share = min(forcing / (1 + self.stalls) ** 2, max(self.fall * self.fall, 1e-4))
        # Slack is amplified by 1/(1 − γ), so it must not grow with a residual that jumps.
        slack = max(share * min(self._residual, self._least), finest)
        care = 0.1 ** max(self._slips - MOST_SLIPS, 0)
        return max(care * slack, DEEPEST * finest), max(care, DEEPEST) * finest

    def forecast(self, sweeps: int, wanted: float, discount: float) -> float:
        """Return the sweeps that it will take to reach a residual, if that is too many; else 0."""
        (then, before), now = self._mark, self._residual
        if sweeps < 2 * then:
            return 0.0
        self._mark = sweeps, now
        if sweeps < TRIAL_SWEEPS or not (0 < wanted < now and before):
            return 0.0
        rate = min((now / before) ** (1 / (sweeps - then)), discount)
        needed = sweeps + (math.log(wanted / now) / math.log(rate) if rate else 0)
        return needed if needed > MOST_SWEEPS else 0.0
