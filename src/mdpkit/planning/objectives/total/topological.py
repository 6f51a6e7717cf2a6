"""Stopping problems whose cycles are few or seldom taken, as in protocols and schedules.

Gauss-Seidel sweeps solve one strongly connected component at a time, successors first (Dai and
Goldsmith 2007). They do it twice over, with a small bonus and a small toll per step, which leaves
values that one more sweep proves to be above V* and below what the policy earns.
"""

import numpy as np

from mdpkit.compiling import inlined, kernel
from mdpkit.models.rows import Floats, Ints, Rows
from mdpkit.planning.bellman.problem import Answer, Goal, Problem
from mdpkit.planning.bellman.residuals import residuals
from mdpkit.planning.bellman.sweeps import EPSILON
from mdpkit.planning.bounds.certificate import ROUND_UP
from mdpkit.planning.graphs.end_components import successors_first

#: The margin per step is the tolerance over this, which allows for half as many steps.
_STEPS = 2e4

#: The sweeps allowed for each component, and those of the whole model that any may borrow.
_SWEEPS, _TRIAL = 25, 5

#: Beyond this many transitions, or states in a component, a failed attempt would cost too much.
_MOST_TRANSITIONS, _LARGEST_COMPONENT = 3_000_000, 10_000


@inlined
def _back_up(
    rows: Rows, state: int, bounds: Floats, margin: float, share: float, choices: Ints
) -> tuple[float, float]:
    """Return a state's next lower and upper value. A successor with none yet counts as staying."""
    low = high = -np.inf
    for pair in range(np.uint64(rows.first_pair[state]), np.uint64(rows.first_pair[state + 1])):
        below = above = rows.rewards[pair]
        leaving, stays = 0.0, False
        start, stop = rows.first_outcome[pair], rows.first_outcome[pair + np.uint64(1)]
        for k in range(np.uint64(start), np.uint64(stop)):
            successor, chance = rows.successors[k], rows.probabilities[k]
            if successor == state or bounds[successor, 0] == -np.inf:
                stays = True
            else:
                leaving += chance
                below += chance * bounds[successor, 0]
                above += chance * bounds[successor, 1]
        step = margin + share * abs(below)
        below, above = below - step, above + step
        if stays:
            below, above = (below / leaving, above / leaving) if leaving else (low, high)
        high = above if above > high else high
        if below > low:
            low, choices[state] = below, pair
    return low, high


@kernel
def _sweep_components(
    rows: Rows, order: Ints, ends: Ints, margin: float, share: float, bounds: Floats, choices: Ints
) -> bool:
    """Fill in lower and upper values; give up as soon as the work looks like being too much.

    The margin per step is `margin` plus `share` of the largest |value| so far.
    """
    budget, size, start = _TRIAL * len(order), 0.0, 0
    for stop in ends:
        count, sweeps, change = stop - start, 0, np.inf
        budget += _SWEEPS * count
        while True:
            step, previous, change = margin + share * size, change, 0.0
            for place in range(start, stop):
                state = order[place]
                low, high = _back_up(rows, state, bounds, step, share, choices)
                if low > -np.inf:
                    moved = abs(low - bounds[state, 0]) + abs(high - bounds[state, 1])
                    bounds[state, 0], bounds[state, 1] = low, high
                    change = moved if moved > change else change
                    size = abs(low) if abs(low) > size else size
            sweeps, budget = sweeps + 1, budget - count
            if count == 1 or change <= step / 2:
                break
            tried = sweeps * count > _TRIAL * len(order)
            if budget < 0 or (
                tried and not change * (change / previous) ** (budget / count) < step
            ):
                return False
        start = stop
    return True


def optimise_topologically(problem: Problem, goal: Goal) -> Answer | None:
    """Return a certified answer, or None if the problem does not suit the method."""
    rows, n = problem.rows, problem.rows.n_states
    if len(rows.successors) > min(_MOST_TRANSITIONS, 30 * n):
        return None
    acting, choices = rows.first_pair[1:] > rows.first_pair[:-1], np.full(n, -1)
    bounds = np.repeat(np.where(acting, -np.inf, problem.final_values), 2).reshape(n, 2)
    margin = goal.target(0.0) / _STEPS + 2.0**-900
    share = (goal.target(1.0) - goal.target(0.0)) / _STEPS + 16 * EPSILON
    order, ends = successors_first(rows)
    if np.diff(ends, prepend=0).max() > _LARGEST_COMPONENT:
        return None
    if not _sweep_components(rows, order, ends, margin, share, bounds, choices):
        return None
    goal.iterations += 1
    lower, upper = bounds.T
    rises, noise = residuals(problem, lower)
    # A policy under which `lower` strictly rises stops, because every loop loses.
    if not ((choices >= 0) == acting).all() or not (rises > noise)[choices[acting]].all():
        return None
    if not (np.add(*residuals(problem, upper)) <= 0).all():
        return None
    errors = ((upper - lower) / 2 + EPSILON * (np.abs(upper) + np.abs(lower))) * ROUND_UP
    return Answer((lower + upper) / 2, choices, errors * acting, goal.iterations)
