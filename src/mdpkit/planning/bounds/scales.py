"""Whether errors are small enough: each state's against its own scale.

The scale is what the policy collects from a state when each reward counts by its size. It is at
least |value|, and each sweep with the rewards' sizes turns a lower bound on it into a better one.
"""

import numpy as np

from mdpkit.compiling import kernel
from mdpkit.models.rows import Floats, Ints, frozen
from mdpkit.planning.bellman.operator import Operator, Sweep
from mdpkit.planning.bellman.policies import with_pairs
from mdpkit.planning.bellman.problem import Answer, Problem
from mdpkit.planning.bellman.residuals import residuals
from mdpkit.planning.goal import Goal

#: The sweeps that are spent on finding the scale of values that cancel.
_SWEEPS = 3


@kernel
def _are_within(errors: Floats, scales: Floats, share: float, floor: float) -> bool:
    for state in range(len(errors)):
        if not (errors[state] <= share * max(abs(scales[state]), floor) and errors[state] < np.inf):
            return False
    return True


def are_within(errors: Floats, scales: Floats, goal: Goal) -> bool:
    """Whether errors meet a goal, given numbers whose sizes are about the scales, or less."""
    if goal.tol:
        return bool(errors.max() <= goal.tol)
    return _are_within(frozen(errors, float), frozen(scales, float), 0.99 * goal.share, goal.floor)


def scales_of(model: Operator, values: Floats, choices: Ints) -> Floats:
    """Return about a lower bound on each state's scale, with no sweep if the values are alike."""
    scales = np.abs(values)
    if scales.min(initial=np.inf, where=choices >= 0) * 30 > scales.max():
        return scales
    return model.applied(Sweep.WEIGH, scales, choices)


def least_scale(scales: Floats, choices: Ints) -> float:
    """Return the least scale of any state that has actions."""
    return float(scales.min(initial=np.inf, where=choices >= 0))


def judged(model: Operator, goal: Goal, answer: Answer) -> Answer:
    """Return an answer that says whether it meets the goal."""
    scales, choices, errors, _ = answer
    for sweeps_left in range(_SWEEPS, -1, -1):
        if is_met := are_within(errors, scales, goal):
            break
        if goal.tol or not sweeps_left or not errors.max() < np.inf:
            break
        scales = model.sizes(scales, choices)
    return answer._replace(is_met=is_met)


def tied_problem(problem: Problem, answer: Answer) -> tuple[Problem, Ints]:
    """Return the problem whose values are the scales where tied actions count too, and a policy."""
    values, choices = answer[:2]
    deltas, etas = residuals(problem, values)
    tied = deltas + 1000 * etas >= problem.per_pair(np.append(deltas, 0)[choices])
    tied[choices[choices >= 0]] = True
    sizes = problem.paying(problem.reward_sizes(), np.abs(problem.final_values))
    pairs = np.flatnonzero(tied)
    return with_pairs(sizes, pairs), np.where(choices < 0, -1, np.searchsorted(pairs, choices))
