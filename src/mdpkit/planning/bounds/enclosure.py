"""Error bounds for each state, which take a rough second solve. docs/bounds.md derives them."""

from typing import Any, Protocol

import numpy as np

from mdpkit.models.rows import Floats, Ints
from mdpkit.planning.bellman.cheapest import operator_for
from mdpkit.planning.bellman.operator import Operator, WithBonus
from mdpkit.planning.bellman.problem import Answer, Problem
from mdpkit.planning.bellman.progress import LEAST_SLACK, Slack
from mdpkit.planning.bellman.residuals import residuals
from mdpkit.planning.bounds.certificate import between, brackets
from mdpkit.planning.graphs.proper_policies import can_stop
from mdpkit.runtime.rounding import EPSILON, ROUND_UP


class Solver(Protocol):
    """Finds candidates. Nothing that it returns is trusted."""

    def evaluate(self, model: Any, values: Floats, choices: Ints, slack: Slack) -> Floats:
        """Return about the values of a policy, given a guess and the residual to reach."""

    def optimise(
        self, model: Any, values: Floats, choices: Ints, slack: Slack
    ) -> tuple[Floats, Ints]:
        """Return about the optimal values and policy, given a guess and the residual to reach."""


class Enclosure:
    """Bounds around given values v, as tight as their residuals allow.

    `slack` is the residual to which the bounds' own equations are solved. Each bound is too wide by
    about `slack` times the expected number of steps. The values of terminal states must be right.
    """

    def __init__(self, problem: Problem, values: Floats, solver: Solver) -> None:
        self.problem, self.solver = problem, solver
        self.deltas, self.etas = residuals(problem, values)

    def _dominate(
        self, gains: Floats, choices: Ints, every_pair: bool, slack: Slack
    ) -> tuple[Floats, Ints]:
        """Find e with gain + η + γPe ≤ e at every pair, or at the chosen ones; or else inf.

        The candidate is the value of a problem that pays gain + η and a margin. The margin grows
        until it covers the candidate's own residual.
        """
        problem, required = self.problem, self.problem.paying(gains + self.etas)
        checked = slice(None) if every_pair else choices[choices >= 0]
        margins, e = self.etas + problem.per_pair(slack), np.zeros(len(choices))
        for _ in range(6):
            padded = operator_for(problem.paying(required.rows.rewards + margins))
            if every_pair:
                e, choices = self.solver.optimise(padded, e, choices, slack / 2)
            else:
                e = self.solver.evaluate(padded, e, choices, slack / 2)
            e[choices < 0] = 0
            excess, noise = residuals(required, e)
            excess += noise
            if (excess[checked] <= 0).all():
                return e, choices
            if not np.isfinite(e).all():
                break
            noise += 8 * EPSILON * problem.per_pair(np.abs(e))
            margins = margins + 2 * np.maximum(excess, 0) + 4 * noise
        return np.where(choices < 0, 0, np.inf), choices

    def above(self, choices: Ints, slack: Slack) -> tuple[Floats, Ints]:
        """Return e with V* ≤ v + e, and the policy that limits it. `choices` must be proper."""
        return self._dominate(self.deltas, choices, True, slack)

    def below(self, choices: Ints, slack: Slack) -> Floats:
        """Return f such that the policy earns at least v − f."""
        if self.problem.discount == 1 and not can_stop(self.problem.rows, choices).all():
            return np.where(choices < 0, 0, np.inf)
        return self._dominate(-self.deltas, choices, False, slack)[0]


def _centred(values: Floats, below: Floats, above: Floats) -> tuple[Floats, Floats]:
    """Return values and their errors, given that the truth is from v − below to v + above."""
    half_width = (above + below) / 2
    moved = np.isfinite(half_width) & (np.minimum(above, below) < half_width / 2)
    centred = np.where(moved, values + (above - below) / 2, values)
    rounding = EPSILON * (np.abs(centred) + np.abs(above) + np.abs(below))
    errors = np.where(moved, half_width + rounding, np.maximum(above, below)) * ROUND_UP
    return centred, np.where(np.isnan(errors), np.inf, errors)


def _by_bonus_and_toll(model: Operator, solver: Solver, answer: Answer, slack: Slack) -> Answer:
    """Solve with a bonus per step for an upper bound, and with a toll for a lower one."""
    values, choices = answer[:2]
    margins = np.where(choices < 0, 0, slack + 2 * model.rounding()[0] * model.sizes(*answer[:2]))
    each = margins / 4 + LEAST_SLACK
    upper, choices = solver.optimise(WithBonus(model, margins), values, choices, each)
    lower = solver.evaluate(WithBonus(model, -margins), values, choices, each)
    lower[choices < 0] = upper[choices < 0] = model.final_values[choices < 0]
    return between(lower, upper, choices) if brackets(model, lower, upper, choices) else answer


def enclosed(
    model: Operator, solver: Solver, answer: Answer, slack: Slack, enough: Slack
) -> Answer:
    """Certify each state, and correct the values; and the policy, unless errors are small `enough`.

    Stored rows allow a solve for the errors themselves, which are then as fine as the residuals.
    """
    if model.problem is None:
        return _by_bonus_and_toll(model, solver, answer, slack)
    values, choices = answer[:2]
    enclosure = Enclosure(model.problem, values, solver)
    above, rival = enclosure.above(choices, slack)
    below = enclosure.below(choices, slack)
    if not (above + below <= enough).all() and (rival != choices).any():
        rival_below = enclosure.below(rival, slack)
        if (above + below > 4 * (above + rival_below)).any():
            choices, below = rival, rival_below
    values, errors = _centred(values, below, above)
    return Answer(values, choices, errors)
