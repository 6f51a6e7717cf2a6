"""`frontier`: the best value for every budget of a measure, corner by corner."""

from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from mdpkit.errors import ConvergenceError, ModelError, PrecisionError
from mdpkit.models.course import is_listed
from mdpkit.models.rows import Floats, frozen
from mdpkit.models.settings import flag, real
from mdpkit.planning.average import evaluate_average
from mdpkit.planning.goal import Goal, Route
from mdpkit.planning.horizon.limited import Horizons
from mdpkit.planning.horizon.solve import solve_horizon
from mdpkit.planning.limits.objectives import (
    Averages,
    Candidate,
    Objective,
    Sums,
    finite_candidate,
)
from mdpkit.planning.solve import evaluate
from mdpkit.results.digits import rounded_up
from mdpkit.results.text import Bounded, Tabular
from mdpkit.runtime import progress
from mdpkit.runtime.rounding import ROUND_UP, TYPED

if TYPE_CHECKING:
    import pandas

#: A large model has very many corners. By default, after this many solves, a gap of this share of
#: the range of values is enough.
MANY_SOLVES, COARSE = 200, 1e-4


@dataclass(frozen=True, eq=False, repr=False)
class Frontier(Tabular):
    """The corners of the trade-off between the value and a measure, both from the start.

    Between two corners, a lottery of their policies gets any point on the line.

    Attributes
    ----------
    mdp : MDP
    name : str
        The measure.
    values, amounts : ndarray
        Each corner's value and its measure, from the best measure to the best value.
    errors, amount_errors : ndarray
        Bounds on their errors.
    policies : list
        Each corner's policy; for a horizon, a tuple with one for each step.
    gap : float
        No policy's value is better than the line at its measure by more than this.
    route : Route
    """

    mdp: Any
    name: str
    values: Floats
    amounts: Floats
    errors: Floats
    amount_errors: Floats
    policies: list[Any]
    gap: float
    route: Route
    _objective: str

    @property
    def error_bound(self) -> float:
        """The same as `gap`."""
        return self.gap

    @property
    def slopes(self) -> Floats:
        """The change in value per unit of the measure since the corner before; NaN at the first."""
        return np.append(np.nan, np.diff(self.values) / np.diff(self.amounts))

    def value(self, amount: float) -> float:
        """Return the best value where the measure is limited to `amount`, to within `gap`."""
        sign = -1 if self.amounts[-1] < self.amounts[0] else 1
        if (
            sign * (real("amount", amount) - self.amounts[0])
            < -2 * self.amount_errors[0] - TYPED * abs(amount)
            and len(self.amounts) > 1
        ):
            raise ModelError(
                f"No policy has {self.name} {amount}. The nearest is {self.amounts[0]:.10g}."
            )
        return float(np.interp(sign * amount, sign * self.amounts, self.values))

    def to_frame(self) -> "pandas.DataFrame":
        """Return a data frame with a row per corner: its value, its measure and the slope to it."""
        import pandas

        return pandas.DataFrame(
            {"value": self.values, self.name: self.amounts, "slope": self.slopes}
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the corners as plain data."""
        slopes = [None, *self.slopes[1:].tolist()]
        corners = zip(self.values.tolist(), self.amounts.tolist(), slopes, strict=True)
        return {
            "measure": self.name,
            "corners": [dict(zip(("value", self.name, "slope"), x, strict=True)) for x in corners],
            "gap": self.gap,
            "minimize": self.mdp.minimize,
        }

    def headline(self) -> str:
        count = len(self.values)
        return (
            f"Frontier of {'cost' if self.mdp.minimize else 'value'} against {self.name} from the "
            f"start; {self._objective} ({count:,} corner{'s' * (count > 1)}, within "
            f"{rounded_up(self.gap)})"
        )

    def _table(self, limit: int | None) -> tuple[dict[str, Any], list[str]]:
        count = len(self.values)
        shown = np.linspace(0, count - 1, min(count, limit or count)).round().astype(int)
        own = "cost" if self.mdp.minimize and self.name != "cost" else "value"
        columns = {
            "corner": shown.tolist(),
            own: Bounded(self.values[shown], self.errors[shown]),
            self.name: Bounded(self.amounts[shown], self.amount_errors[shown]),
            "slope": [f"{slope:.6g}" if slope == slope else "" for slope in self.slopes[shown]],
        }
        return columns, [f"... and {count - len(shown):,} corners between these"] * (
            len(shown) < count
        )


class _Trade:
    """Corners in order of x, the measure to keep low, with y the reward (Cohon et al. 1979).

    Every solve gives a line that no policy is above: y ≤ ceiling + slope·x.
    """

    def __init__(self, objective: Objective, name: str, sign: float, goal: Goal) -> None:
        self.objective, self.name, self.sign, self.goal = objective, name, sign, goal
        self.lines: list[tuple[float, float]] = []
        richest = self._solve(0.0)
        self.corners = [self._candidate(np.array([0, -sign]))]
        self._add(richest)

    def _candidate(self, weights: Floats, near: Sequence[Candidate] = ()) -> Candidate:
        leaning = np.array([1, -self.sign])
        found = finite_candidate(self.objective, [self.name], weights, leaning, self.goal, near)
        return found._replace(totals=found.totals * [1, self.sign])

    def _solve(self, slope: float, near: Sequence[Candidate] = ()) -> Candidate:
        found = self._candidate(np.array([1, -self.sign * slope]), near)
        self.lines.append((slope, found.ceiling))
        return found

    def _add(self, corner: Candidate) -> None:
        """Put a corner in its place, and keep those that rise and bend beyond their errors."""
        place = bisect(self.corners, corner.totals[1], key=lambda old: old.totals[1])
        kept, later = self.corners[:place], [corner, *self.corners[place:]]
        for k, new in enumerate(later):
            if k > 2 and len(kept) > 1 and kept[-1] is later[k - 1] and kept[-2] is later[k - 2]:
                # From here on, each has the neighbours that it had before.
                kept += later[k:]
                break
            while kept and self._is_needless(kept, new):
                kept.pop()
            if not kept or new.totals[0] - kept[-1].totals[0] > _noise(new, kept[-1])[0]:
                kept.append(new)
        self.corners = kept

    @staticmethod
    def _is_needless(kept: list[Candidate], new: Candidate) -> bool:
        (rise, run), noise = new.totals - kept[-1].totals, _noise(new, kept[-1])
        if run <= noise[1] or len(kept) == 1:
            return bool(run <= noise[1] and rise > noise[0])
        slope, (own_rise, own_run) = _slope(kept[-2], new), kept[-1].totals - kept[-2].totals
        return bool(rise > noise[0] and own_rise - slope * own_run <= noise[0] + slope * noise[1])

    def gaps(self) -> tuple[Floats, Floats]:
        """Return the segments' slopes, and how far the lines are above each and the last corner."""
        lines = np.array(sorted(self.lines, reverse=True))
        y, x = np.array([corner.totals for corner in self.corners]).T
        slopes = np.diff(y) / np.diff(x)
        # The tightest are the next steeper line and the next flatter one, up to their crossing.
        flatter = np.searchsorted(-lines[:, 0], -slopes)
        tilts, ceilings = lines[[np.maximum(flatter - 1, 0), flatter]].transpose(2, 0, 1)
        with np.errstate(all="ignore"):
            crossings = np.nan_to_num((ceilings[0] - ceilings[1]) / (tilts[1] - tilts[0]))
        ends = np.array([x[:-1], x[1:], crossings.clip(x[:-1], x[1:])])
        tops = (ceilings[:, None] + tilts[:, None] * ends).min(axis=0)
        sizes = np.abs(tops).max(axis=0) + tilts[1] * np.abs(ends).max(axis=0) + np.abs(y[:-1])
        gaps = (tops - y[:-1] - slopes * (ends - x[:-1])).max(axis=0) + TYPED * sizes
        return slopes, np.append(gaps, lines[-1, 1] - y[-1]).clip(0)

    def enough(self) -> float:
        """Return the gap to reach, which by default widens after many solves."""
        values = np.array([self.corners[0].totals[0], self.corners[-1].totals[0]])
        is_coarse = not self.goal.tol and len(self.lines) >= MANY_SOLVES
        coarse = COARSE * np.ptp(values) if is_coarse else 0
        return float(max(self.goal.target(np.abs(values).max()), coarse))

    def refine(self) -> float:
        """Solve at the slope of the most doubtful segment until all are sure; return the gap."""
        while True:
            slopes, gaps = self.gaps()
            tried = {slope for slope, _ in self.lines}
            doubts = gaps[:-1] * [slope not in tried for slope in slopes.tolist()]
            progress.report("finding corners", len(self.corners), note=f"gap {gaps.max():.2g}")
            if doubts.max(initial=0) <= 0.9 * self.enough() or self.goal.exhausted():
                return float(gaps.max() * ROUND_UP)
            worst = int(doubts.argmax())
            self._add(self._solve(float(slopes[worst]), self.corners[worst : worst + 2]))


def _noise(a: Candidate, b: Candidate) -> Floats:
    return a.errors + b.errors + TYPED * (np.abs(a.totals) + np.abs(b.totals))


def _slope(left: Candidate, right: Candidate) -> float:
    rise, run = right.totals - left.totals
    return float(rise / run)


def frontier(
    mdp: Any,
    measure: str,
    *,
    average: bool = False,
    horizon: int | None = None,
    final: Any = None,
    maximize: bool = False,
    tol: float | None = None,
    time_limit: float | None = None,
) -> Frontier:
    """Find the best value from the start for every limit on a measure.

    The trade-off is piecewise linear. Each corner is the best policy for the reward less some price
    on the measure, and each such solve also bounds what any policy can do.

    Parameters
    ----------
    mdp : MDP, FactoredMDP, or a model for each step
        It needs a start.
    measure : str
    average : bool
        Use the long-run averages.
    horizon, final
        Use the sums over this many steps; see `solve_horizon`.
    maximize : bool
        More of the measure is better, as of health. By default less is, as of spending.
    tol : float, optional
        The gap to reach. By default it is 1e-8 of the values, or where that takes over 200 solves,
        1e-4 of their range.
    time_limit : float, optional
        Seconds after which to give up.

    Examples
    --------
    >>> from mdpkit import MDP
    >>> rows = [("s", effort, "end", 1, reward) for effort, reward in enumerate([0, 6, 7, 10])]
    >>> mdp = MDP.from_rows(rows, measures={"spend": [0, 1, 2, 3]}, discount=1, start="s")
    >>> frontier(mdp, "spend").to_frame().round(9)
       value  spend  slope
    0    0.0    0.0    NaN
    1    6.0    1.0    6.0
    2   10.0    3.0    2.0
    """
    goal, sign = Goal(tol, time_limit), -1.0 if flag("maximize", maximize) else 1.0
    if (asked := getattr(mdp, "objective", None)) and horizon is None and not average:
        average, horizon = asked == "average", mdp.time_limit if asked == "horizon" else None
    has_horizon = horizon is not None or is_listed(mdp)
    if (flag("average", average) and has_horizon) or (final is not None and not has_horizon):
        raise ModelError("average=True goes with no horizon, and final= needs one.")
    objective: Objective
    if has_horizon:
        objective = Horizons(mdp, horizon, final, solve_horizon)
    else:
        objective = Averages(mdp, evaluate_average) if average else Sums(mdp, evaluate)
    objective.check([measure])
    goal.using("solving at the slope of each segment")
    trade = _Trade(objective, measure, sign, goal)
    gap, model = trade.refine(), objective.mdp
    totals, errors = (np.array([corner[k] for corner in trade.corners]) for k in (1, 2))
    columns = (frozen(x, float) for x in (*(totals * [model.sign, sign] + 0.0).T, *errors.T))
    policies = [corner.policy for corner in trade.corners]
    result = Frontier(model, measure, *columns, policies, gap, goal.route(), objective.words)  # type: ignore[call-arg, arg-type]
    is_converged = objective.is_met and not (goal.tol or goal.exhausted())
    if is_converged or gap <= trade.enough():
        return result
    reached = f"the gap is {rounded_up(gap)}. The frontier so far is this error's .partial."
    if goal.exhausted():
        raise ConvergenceError(f"The time limit was hit while {reached}", result)
    raise PrecisionError(f"Float64 cannot certify this frontier more closely: {reached}", result)
