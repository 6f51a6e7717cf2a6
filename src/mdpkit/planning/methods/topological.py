"""Stopping problems whose cycles are few or seldom taken, as in protocols and schedules.

Gauss-Seidel sweeps solve one strongly connected component at a time, successors first (Dai and
Goldsmith 2007). They do it twice over, with a small bonus and a small toll per step, which leaves
values that one more sweep proves to be above V* and below what the policy earns.
"""

import numpy as np

from mdpkit.compiling import inlined, kernel
from mdpkit.models.rows import Floats, Ints, Rows
from mdpkit.planning import tuning
from mdpkit.planning.bellman.problem import Answer, Problem
from mdpkit.planning.bellman.progress import LEAST_SLACK
from mdpkit.planning.bellman.stored import StoredOperator
from mdpkit.planning.bounds.certificate import between, brackets
from mdpkit.planning.bounds.scales import judged
from mdpkit.planning.goal import Goal
from mdpkit.planning.graphs.end_components import successors_first
from mdpkit.planning.tuning import (
    BORROWED_SWEEPS,
    COMPONENT_SWEEPS,
    TOPOLOGICAL_STEPS,
)
from mdpkit.runtime.rounding import EPSILON


@inlined
def _back_up(
    rows: Rows, state: int, bounds: Floats, margin: float, share: float, choices: Ints
) -> tuple[float, float, float]:
    """Return a state's next lower and upper value, and its toll.

    The toll is `margin` plus `share` of the size of the terms. A successor that has no value yet
    counts as staying.
    """
    low = high = toll = -np.inf
    for pair in range(np.uint64(rows.first_pair[state]), np.uint64(rows.first_pair[state + 1])):
        below = above = rows.rewards[pair]
        leaving, size, stays = 0.0, abs(below), False
        start, stop = rows.first_outcome[pair], rows.first_outcome[pair + np.uint64(1)]
        for k in range(np.uint64(start), np.uint64(stop)):
            successor, chance = rows.successors[k], rows.probabilities[k]
            if successor == state or bounds[successor, 0] == -np.inf:
                stays = True
            else:
                leaving += chance
                below += chance * bounds[successor, 0]
                above += chance * bounds[successor, 1]
                size += chance * abs(bounds[successor, 0])
        step = margin + share * size
        below, above = below - step, above + step
        if stays:
            below, above = (below / leaving, above / leaving) if leaving else (low, high)
        high = above if above > high else high
        if below > low:
            low, toll, choices[state] = below, step, pair
    return low, high, toll


@kernel
def _sweep_components(
    rows: Rows, order: Ints, ends: Ints, margin: float, share: float, bounds: Floats, choices: Ints
) -> bool:
    """Fill in lower and upper values; give up as soon as the work looks like being too much."""
    budget, start = BORROWED_SWEEPS * len(order), 0
    for stop in ends:
        count, sweeps, change = stop - start, 0, np.inf
        budget += COMPONENT_SWEEPS * count
        while True:
            previous, change = change, 0.0
            for place in range(start, stop):
                state = order[place]
                low, high, toll = _back_up(rows, state, bounds, margin, share, choices)
                if low > -np.inf:
                    moved = abs(low - bounds[state, 0]) + abs(high - bounds[state, 1])
                    bounds[state, 0], bounds[state, 1] = low, high
                    change = moved / toll if moved > change * toll else change
            sweeps, budget = sweeps + 1, budget - count
            if count == 1 or change <= 0.5:
                break
            tried = sweeps * count > BORROWED_SWEEPS * len(order)
            if budget < 0 or (tried and not change * (change / previous) ** (budget / count) < 1):
                return False
        start = stop
    return True


def optimise_topologically(problem: Problem, goal: Goal) -> Answer | None:
    """Return a certified answer, or None if the problem does not suit the method."""
    rows, n = problem.rows, problem.rows.n_states
    if len(rows.successors) > tuning.TOPOLOGICAL_OUTCOMES * n:
        return None
    acting, choices = rows.first_pair[1:] > rows.first_pair[:-1], np.full(n, -1)
    # Where nothing is ever lost, 0 is below every value, and small ones are soon reached from it.
    first = 0.0 if min(rows.rewards.min(), problem.final_values.min()) >= 0 else -np.inf
    bounds = np.repeat(np.where(acting, first, problem.final_values), 2).reshape(n, 2)
    margin = float(goal.target(0.0)) / TOPOLOGICAL_STEPS + LEAST_SLACK
    share = (0.0 if goal.tol else goal.share) / TOPOLOGICAL_STEPS + 64 * EPSILON
    order, ends = successors_first(rows)
    if not _sweep_components(rows, order, ends, margin, share, bounds, choices):
        return None
    goal.iterations += 1
    goal.count("passes over the components")
    (lower, upper), model = bounds.T.copy(), StoredOperator(problem)
    if not ((choices >= 0) == acting).all() or not brackets(model, lower, upper, choices):
        return None
    answer = judged(model, goal, between(lower, upper, choices))
    return answer if answer.is_met else None
