"""Policy iteration with exact evaluation, and a bound at rounding level in each state."""

import numpy as np

from mdpkit.models.rows import Floats, Ints
from mdpkit.planning.bellman.policies import with_pairs
from mdpkit.planning.bellman.problem import Answer, Problem
from mdpkit.planning.bellman.residuals import residuals
from mdpkit.planning.bellman.stored import StoredOperator
from mdpkit.planning.bounds.certificate import constant_bound
from mdpkit.planning.bounds.enclosure import enclosed
from mdpkit.planning.bounds.scales import judged
from mdpkit.planning.goal import Goal
from mdpkit.planning.search.policy_iteration import ExactSolver


def solve_exactly(problem: Problem, goal: Goal, values: Floats, choices: Ints) -> Answer:
    """Solve a small stopping problem from a proper policy."""
    model, solver = StoredOperator(problem), ExactSolver(goal)
    values, choices = solver.optimise(model, values, choices, 0.0)
    if goal.tol and (bound := constant_bound(problem, values, choices)) <= goal.tol:
        return Answer(values, choices, np.where(choices < 0, 0, bound), True)
    return judged(model, goal, enclosed(model, solver, Answer(values, choices, values), 0.0, 0.0))


def solve_among_contenders(problem: Problem, goal: Goal, rough: Answer) -> Answer:
    """Do the same without the pairs that a rough answer proves worse than others (MacQueen 1967).

    Q*(s, a) − V*(s) is within twice the largest error of the pair's residual.
    """
    values, choices, errors, _ = rough
    deltas, etas = residuals(problem, values)
    may_win = ~(deltas + etas < -3 * errors.max())
    may_win[choices[choices >= 0]] = True
    pairs = np.flatnonzero(may_win)
    among = np.where(choices < 0, -1, np.searchsorted(pairs, choices))
    found = solve_exactly(with_pairs(problem, pairs), goal, values, among)
    return found._replace(choices=np.append(pairs, -1)[found.choices])
