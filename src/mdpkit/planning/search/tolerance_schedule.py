"""Judging from a search's residuals how finely to evaluate the next policy, and when to give up."""

import math

from mdpkit.models.rows import Floats

#: Each policy is evaluated until its residual is this share of the last Bellman residual.
FORCING = 0.01

#: After this many slips, errors of evaluation may be what keeps the policy changing. Each further
#: one cuts the slack tenfold, down to `DEEPEST` of the finest that the goal needs.
MOST_SLIPS, DEEPEST = 10, 1e-4

MOST_STALLS = 20


class Pace:
    """The course of the Bellman residual.

    A backup *slips* if it leaves the residual no lower than the least so far. That is usual while
    news of a better policy spreads. It *stalls* if there is no other sign of progress either.
    """

    def __init__(self, residual: float) -> None:
        self.residual, self.fall, self.halved = residual, 1.0, True
        self._least, self._level = math.inf, -math.inf
        self._slips = self._stalls = 0

    @property
    def is_stalled(self) -> bool:
        """Whether to end the search."""
        return self._stalls > MOST_STALLS

    def note(self, residual: float, values: Floats, noise: float, stuck: bool) -> None:
        """Take in a backup. If `stuck`, rising values are no sign of progress."""
        self.fall = residual / self.residual if self.residual else 1.0
        self.residual, self.halved = residual, residual < self._least / 2
        if residual < 0.9 * self._least:
            self._slips = self._stalls = 0
        else:
            before, self._level = self._level, float(values.mean())
            self._slips += 1
            self._stalls += stuck or self._level <= before + noise
        self._least = min(self._least, residual)

    def slacks(self, finest: float) -> tuple[float, float]:
        """Return the residual to aim at for the next policy, and the least worth reaching."""
        # Once the residual falls fast the policy is nearly right: evaluate it more fully.
        share = min(FORCING / (1 + self._stalls) ** 2, max(self.fall * self.fall, 1e-4))
        # Slack is amplified by 1/(1 − γ), so it must not grow with a residual that jumps.
        slack = max(share * min(self.residual, self._least), finest)
        care = 0.1 ** max(self._slips - MOST_SLIPS, 0)
        return max(care * slack, DEEPEST * finest), max(care, DEEPEST) * finest
