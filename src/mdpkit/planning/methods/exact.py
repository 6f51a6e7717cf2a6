"""Policy iteration with exact evaluation, and a bound at rounding level in each state."""

import numpy as np

from mdpkit.models.rows import Floats, Ints
from mdpkit.planning.bellman.problem import Answer, Problem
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
