"""The best policy under limits, by column generation (Dantzig and Wolfe 1960).

The best lottery among the policies found so far puts a price on each limit. The best policy for the
reward less those prices is the next to be added, and its value bounds the optimum from above.
"""

import math
from collections.abc import Mapping
from contextlib import suppress
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from numbers import Real
from typing import Any

import numpy as np

from mdpkit.errors import ConvergenceError, ModelError, PrecisionError, UndefinedValueError
from mdpkit.models.policies.lottery import Lottery
from mdpkit.models.rows import Floats
from mdpkit.planning.goal import Goal
from mdpkit.planning.limits.master import Master, Mixture
from mdpkit.planning.limits.objectives import Candidate, Objective, finite_candidate
from mdpkit.planning.limits.solution import Limit, LimitedSolution, limit_text
from mdpkit.results.digits import rounded_up
from mdpkit.results.measured import expectation
from mdpkit.runtime import progress
from mdpkit.runtime.rounding import ROUND_UP, TYPED


def checked_limits(limits: Any) -> dict[str, Limit]:
    """Return the least and the most that each measure may be, or raise."""
    if not isinstance(limits, Mapping) or not limits:
        raise ModelError(
            f'limits= maps measures to limits, as in {{"spend": 0.7}}, not {limits!r}.'
        )
    found: dict[str, Limit] = {}
    for name, given in limits.items():
        ends = list(given) if isinstance(given, tuple | list | np.ndarray) else [None, given]
        if len(ends) != 2 or not all(x is None or (isinstance(x, Real) and x == x) for x in ends):
            raise ModelError(
                f"The limit on {name!r} must be a number, the most allowed, or (low, high) with "
                f"None for no limit; not {given!r}."
            )
        low, high = (
            far if x is None else float(x)
            for x, far in zip(ends, (-math.inf, math.inf), strict=True)
        )
        if low > high or low == math.inf or high == -math.inf:
            raise ModelError(
                f"No {name} is from {low:g} to {high:g}. Give the limit as (low, high)."
            )
        found[name] = (low if low > -math.inf else None, high if high < math.inf else None)
    return found


class _Search:
    """Each limit's sides are rows: ``sides @ totals <= bounds``."""

    def __init__(self, objective: Objective, limits: Mapping[str, Limit], goal: Goal) -> None:
        self.objective, self.limits, self.goal, self.names = objective, limits, goal, list(limits)
        units = np.eye(len(limits) + 1)[1:]
        rows = [
            (sign * unit, sign * end)
            for unit, limit in zip(units, limits.values(), strict=True)
            for sign, end in zip((-1, 1), limit, strict=True)
            if end is not None
        ]
        self.sides = np.array([side for side, _ in rows]).reshape(-1, len(limits) + 1)
        self.bounds = np.array([bound for _, bound in rows], float)
        self.reward = np.eye(len(limits) + 1)[0]
        self.leaning = self.reward - self.sides.sum(axis=0)
        self.found: list[Candidate] = []
        first = finite_candidate(objective, self.names, self.reward, self.leaning, goal)
        scales = np.maximum(np.abs(self.bounds), np.abs(self.sides @ first.totals))
        self.master, self.ceiling = (
            Master(self.bounds, np.where(scales > 0, scales, 1)),
            first.ceiling,
        )
        self._add(first)

    def _uses(self, totals: Floats, errors: Floats) -> Floats:
        """Return the least that the totals may be on each side: a tie with a limit meets it."""
        return self.sides @ totals - np.abs(self.sides) @ (errors + TYPED * np.abs(totals))

    def _add(self, new: Candidate) -> None:
        self.found.append(new)
        self.master.add(new.totals[0], self._uses(new.totals, new.errors))

    def means(self, chances: Floats) -> tuple[Floats, Floats]:
        """Return a mixture's totals, and their errors."""
        totals, errors = (np.array([x[k] for x in self.found]) for k in (1, 2))
        return chances @ totals, chances @ (errors + TYPED * np.abs(totals))

    def scale(self, mixture: Mixture) -> float:
        """Return the size of the value, with each limited measure counted at its price."""
        sizes = mixture.chances @ np.abs([x.totals for x in self.found])
        return float(sizes[0] + mixture.prices @ np.abs(self.sides) @ sizes)

    def run(self) -> Mixture:
        """Add policies until none is better at the prices, and return the best mixture."""
        while True:
            mixture = self.master.solve()
            gap = self.ceiling - self.means(mixture.chances)[0][0]
            progress.report("pricing the limits", len(self.found), note="policies")
            enough = self.goal.target(self.scale(mixture)) / 2
            if (mixture.is_feasible and gap <= enough) or self.goal.exhausted():
                return mixture
            weights = mixture.is_feasible * self.reward - mixture.prices @ self.sides
            near = [x for x, chance in zip(self.found, mixture.chances, strict=True) if chance]
            new = finite_candidate(
                self.objective, self.names, weights, self.leaning, self.goal, near
            )
            if mixture.is_feasible:
                allowed = mixture.prices * self.bounds
                rounding = (len(allowed) + 1) * TYPED * (np.abs(allowed).sum() + abs(new.ceiling))
                self.ceiling = min(self.ceiling, new.ceiling + allowed.sum() + rounding)
            earned = weights[0] * new.totals[0] - mixture.prices @ self._uses(*new[1:3])
            noise = np.abs(weights) @ (new.errors + TYPED * np.abs(new.totals))
            is_known = any(np.array_equal(new.totals, old.totals) for old in self.found)
            if is_known or earned <= mixture.level + noise * mixture.is_feasible:
                return mixture
            self._add(new)

    def essential(self, chances: Floats) -> Floats:
        """Return the chances without those that only fill the room that rounding leaves."""
        totals, errors = self.means(chances)
        effects = chances[:, None] * np.abs([x.totals - totals for x in self.found])
        kept = np.where((chances < 1e-6) & (effects <= 2 * errors)[:, 1:].all(axis=1), 0, chances)
        return kept / kept.sum()

    def assessed(self, policy: Any) -> tuple[Any, Floats, Floats]:
        """Evaluate a policy afresh: return its result, its totals and their errors."""
        result, mdp = self.objective.evaluate(policy), self.objective.mdp
        assert mdp.start is not None
        found = [expectation(mdp.start, mdp.sign * result.values, result.errors)]
        found += [result.measure(name) for name in self.names]
        return result, np.array(found), np.array([x.error_bound for x in found])

    def policy(self, mixture: Mixture) -> tuple[Any, Any, Floats, Floats]:
        """Return a policy that does what a mixture does, and its assessment."""
        chances = self.essential(mixture.chances)
        used = np.argsort(-chances, kind="stable")[: np.count_nonzero(chances)]
        policies = [self.found[k].policy for k in used]
        if len(used) == 1:
            return policies[0], *self.assessed(policies[0])
        wanted, doubts = self.means(chances)
        sizes = chances @ np.abs([x.totals for x in self.found])
        slack = float(np.min(doubts / np.maximum(sizes, 1e-300), initial=1e-6, where=sizes > 0))
        with suppress(PrecisionError, UndefinedValueError):
            mixed = self.objective.mixed(policies, chances[used], max(slack, 1e-11) / 30)
            result, totals, errors = self.assessed(mixed)
            if (np.abs(totals - wanted) <= doubts + errors + 1e-11 * sizes).all():
                return mixed, result, totals, errors
        lottery = Lottery(policies, chances[used])
        return lottery, *self.assessed(lottery)


def _within_reach(total: float, error: float, limit: Limit) -> str:
    """Return a total in seven digits, rounded so that it can be met as a limit."""
    is_short = limit[0] is not None and total < limit[0]
    digits = Context(prec=7, rounding=ROUND_FLOOR if is_short else ROUND_CEILING)
    # What ties with a limit meets it.
    tie = total + (error if is_short else -error) / 2
    return f"{float(digits.create_decimal(tie)) if abs(total) > error else 0:.7g}"


def _out_of_reach(search: _Search, mixture: Mixture) -> ModelError:
    totals, errors = search.means(mixture.chances)
    asked = " and ".join(
        limit_text(*item) for item in search.limits.items() if any(x is not None for x in item[1])
    )
    nearest = " and ".join(
        f"{name} {_within_reach(float(total), float(error), search.limits[name])}"
        for name, total, error in zip(search.names, totals[1:], errors[1:], strict=True)
    )
    return ModelError(
        f"No policy has {asked} from the start. The nearest that can be met is {nearest}. "
        "Loosen the limits to that."
    )


def solve_limited(objective: Objective, limits: Any, goal: Goal) -> LimitedSolution:
    """Return the best policy from the start that meets the limits, or raise."""
    limits = checked_limits(limits)
    objective.check(list(limits))
    goal.using("column generation")
    search = _Search(objective, limits, goal)
    mixture, mdp = search.run(), objective.mdp
    if not mixture.is_feasible:
        if goal.exhausted():
            raise ConvergenceError(
                "The limit on time or iterations was hit before any policy met the limits."
            )
        raise _out_of_reach(search, mixture)
    policy, result, totals, errors = search.policy(mixture)
    beyond = np.maximum(search.sides @ totals + np.abs(search.sides) @ errors - search.bounds, 0)
    bound = (max(search.ceiling - totals[0], mixture.prices @ beyond) + errors[0]) * ROUND_UP
    slopes = mdp.sign * (mixture.prices @ search.sides)[1:] + 0.0
    prices = dict(zip(limits, slopes.tolist(), strict=True))
    answer = policy, mdp.sign * float(totals[0]) + 0.0, float(bound), prices, limits
    solution = LimitedSolution(mdp, *answer, result, goal.route(), objective.words)
    # Where rewards cancel, the scale is larger than the totals show, and the solves know it.
    is_converged = objective.is_met and not (goal.tol or goal.exhausted())
    if is_converged or bound <= goal.target(search.scale(mixture)):
        return solution
    reached = f"the error bound is {rounded_up(bound)}. The best result is this error's .partial."
    if goal.exhausted():
        raise ConvergenceError(f"The limit on time or iterations was hit while {reached}", solution)
    raise PrecisionError(f"Float64 cannot certify this model more closely: {reached}", solution)
