"""Stopping problems whose cycles are few or seldom taken, as in protocols and schedules.

Gauss-Seidel sweeps solve one strongly connected component at a time, successors first (Dai and
Goldsmith 2007). They do it twice over, with a small bonus and a small toll per step, which leaves
values that one more sweep proves to be above V* and below what the policy earns.
"""

import numpy as np

from mdpkit.compiling import inlined, kernel
from mdpkit.models.rows import Floats, Ints, Rows, gather, make_rows
from mdpkit.planning import tuning
from mdpkit.planning.bellman.policies import copy_outcomes
from mdpkit.planning.bellman.problem import Answer, Problem
from mdpkit.planning.bellman.progress import LEAST_SLACK
from mdpkit.planning.bellman.stored import StoredOperator
from mdpkit.planning.bounds.certificate import between, brackets
from mdpkit.planning.bounds.scales import judged
from mdpkit.planning.goal import Goal
from mdpkit.planning.graphs.end_components import successors_first
from mdpkit.planning.tuning import (
    COMPONENT_SWEEPS,
    FEW_RETURNS,
    LONG_TRIAL,
    SHORT_TRIAL,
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
    rows: Rows,
    order: Ints,
    ends: Ints,
    trial: int,
    tolls: tuple[float, float],
    bounds: Floats,
    choices: Ints,
) -> bool:
    """Fill in lower and upper values; give up as soon as the work looks like being too much.

    A component is judged only once it has had the work of `trial` sweeps of the whole model.
    """
    budget, start, (margin, share) = trial * len(order), 0, tolls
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
            tried = sweeps * count > trial * len(order)
            if budget < 0 or (tried and not change * (change / previous) ** (budget / count) < 1):
                return False
        start = stop
    return True


def _backward_share(rows: Rows, ranks: Ints) -> float:
    """The share of outcomes that lead to a later state of the order, from a sample."""
    sample = np.arange(0, len(rows.successors), len(rows.successors) // 997 + 1)
    pairs = np.searchsorted(rows.first_outcome, sample, "right") - 1
    owners = np.searchsorted(rows.first_pair, pairs, "right") - 1
    return float(np.mean(ranks[rows.successors[sample]] > ranks[owners]))


def _swept(rows: Rows, tolls: tuple[float, float], bounds: Floats) -> tuple[Floats, Ints] | None:
    """Return the bounds and the choices, if the sweeps settle."""
    order, ends = successors_first(rows)
    choices, ranks = np.full(len(order), -1), np.empty_like(order)
    if is_cyclic := np.diff(ends, prepend=0).max() > len(order) / 4:
        ranks[order] = np.arange(len(order))
    if not is_cyclic or _backward_share(rows, ranks) > FEW_RETURNS:
        settled = _sweep_components(rows, order, ends, SHORT_TRIAL, tolls, bounds, choices)
        return (bounds, choices) if settled else None
    # Many sweeps are to come, and they are several times as quick where the order is the numbering.
    first_pair, pairs = gather(rows.first_pair, order)
    outcomes = copy_outcomes(rows, pairs, ranks, len(rows.successors))
    rows, bounds = make_rows(first_pair, *outcomes, rows.rewards[pairs]), bounds[order]
    if not _sweep_components(rows, np.arange(len(order)), ends, LONG_TRIAL, tolls, bounds, choices):
        return None
    return bounds[ranks], np.append(pairs, -1)[choices[ranks]]


def optimise_topologically(problem: Problem, goal: Goal) -> Answer | None:
    """Return a certified answer, or None if the problem does not suit the method."""
    rows, n = problem.rows, problem.rows.n_states
    if len(rows.successors) > tuning.TOPOLOGICAL_OUTCOMES * n:
        return None
    acting = rows.first_pair[1:] > rows.first_pair[:-1]
    # Where nothing is ever lost, 0 is below every value, and small ones are soon reached from it.
    first = 0.0 if min(rows.rewards.min(), problem.final_values.min()) >= 0 else -np.inf
    bounds = np.repeat(np.where(acting, first, problem.final_values), 2).reshape(n, 2)
    margin = float(goal.target(0.0)) / TOPOLOGICAL_STEPS + LEAST_SLACK
    share = (0.0 if goal.tol else goal.share) / TOPOLOGICAL_STEPS + 64 * EPSILON
    if not (found := _swept(rows, (margin, share), bounds)):
        return None
    goal.iterations += 1
    goal.count("passes over the components")
    (lower, upper), choices, model = found[0].T.copy(), found[1], StoredOperator(problem)
    if not ((choices >= 0) == acting).all() or not brackets(model, lower, upper, choices):
        return None
    answer = judged(model, goal, between(lower, upper, choices))
    return answer if answer.is_met else None
