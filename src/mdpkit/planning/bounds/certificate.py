"""Error bounds that are true in float64. docs/bounds.md derives them."""

from typing import Protocol

import numpy as np

from mdpkit.models.rows import Floats, Ints
from mdpkit.planning.bellman.problem import Problem
from mdpkit.planning.bellman.residuals import UNDERFLOW, residuals
from mdpkit.planning.bellman.sweeps import EPSILON, Change, Sweeper
from mdpkit.planning.graphs.proper_policies import can_stop

#: Multiplying by this covers the few roundings in forming a bound.
ROUND_UP = 1 + 8 * EPSILON


class Solver(Protocol):
    """Finds candidates. Nothing that it returns is trusted."""

    def evaluate(self, problem: Problem, values: Floats, choices: Ints, slack: float) -> Floats:
        """Return about the values of a policy, given a guess and the residual to reach."""

    def optimise(
        self, problem: Problem, values: Floats, choices: Ints, slack: float
    ) -> tuple[Floats, Ints]:
        """Return about the optimal values and policy, given a guess and the residual to reach."""


def span_bound(sweeper: Sweeper, change: Change) -> tuple[float, float]:
    """Return a shift c and a bound on |Tv + c − V*|, from one two-array backup (MacQueen 1966).

    With d = Tv − v, both V* and the value of the greedy policy lie between
    Tv + γ/(1 − γ)·min d and Tv + γ/(1 − γ)·max d.
    """
    problem = sweeper.problem
    discount, reward_error = problem.discount, problem.reward_error
    if discount == 1 or not change.size < np.inf:
        return 0.0, np.inf
    noise = sweeper.allowance * (3 * change.size + 3 * change.largest)
    noise += (
        float(reward_error.max(initial=0)) if isinstance(reward_error, np.ndarray) else reward_error
    )
    noise += UNDERFLOW if noise or change.size or change.largest else 0.0
    shift = discount * (change.least + change.most) / 2 / (1 - discount)
    bound = (discount * (change.most - change.least) / 2 + noise) / (1 - discount)
    return shift, bound * ROUND_UP


def _dominate(
    problem: Problem,
    gains: Floats,
    etas: Floats,
    choices: Ints,
    every_pair: bool,
    solver: Solver,
    slack: float,
) -> tuple[Floats, Ints]:
    """Find e with gain + η + γPe ≤ e at every pair, or at the chosen ones; inf if there is none.

    The candidate is the value of a problem that pays gain + η and a margin. The margin grows until
    it covers the candidate's own residual.
    """
    rows = problem.rows
    required = problem.paying(gains + etas)
    checked = slice(None) if every_pair else choices[choices >= 0]
    margins, e = etas + slack, np.zeros(len(choices))
    for _ in range(6):
        padded = problem.paying(required.rows.rewards + margins)
        if every_pair:
            e, choices = solver.optimise(padded, e, choices, slack / 2)
        else:
            e = solver.evaluate(padded, e, choices, slack / 2)
        e[choices < 0] = 0
        excess, noise = residuals(required, e)
        excess += noise
        if (excess[checked] <= 0).all():
            return e, choices
        if not np.isfinite(e).all():
            break
        noise += 8 * EPSILON * np.repeat(np.abs(e), np.diff(rows.first_pair))
        margins = margins + 2 * np.maximum(excess, 0) + 4 * noise
    return np.where(choices < 0, 0, np.inf), choices


class Enclosure:
    """Bounds around given values v, as tight as their residuals allow.

    `slack` is the residual to which the bounds' own equations are solved. Each bound is too wide by
    about `slack` times the expected number of steps. The values of terminal states must be right.
    """

    def __init__(self, problem: Problem, values: Floats, solver: Solver) -> None:
        self.problem, self.solver = problem, solver
        self.deltas, self.etas = residuals(problem, values)

    def above(self, choices: Ints, slack: float) -> tuple[Floats, Ints]:
        """Return e with V* ≤ v + e, and the policy that limits it. `choices` must be proper."""
        return _dominate(self.problem, self.deltas, self.etas, choices, True, self.solver, slack)

    def below(self, choices: Ints, slack: float) -> Floats:
        """Return f such that the policy earns at least v − f."""
        problem = self.problem
        if problem.discount == 1 and not can_stop(problem.rows, choices).all():
            return np.where(choices < 0, 0, np.inf)
        return _dominate(problem, -self.deltas, self.etas, choices, False, self.solver, slack)[0]


def constant_bound(problem: Problem, values: Floats, choices: Ints) -> float:
    """Bound |v − V*| and |v − V^π| by the largest residual over 1 − γ. This costs one sweep."""
    acting = choices[choices >= 0]
    if problem.discount == 1 and len(acting):
        return np.inf
    deltas, etas = residuals(problem, values)
    worst = np.append(deltas + etas, (etas - deltas)[acting]).max(initial=0)
    return float(worst / (1 - problem.discount) * ROUND_UP) if worst else 0.0
