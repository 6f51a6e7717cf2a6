"""Error bounds that take at most a sweep or two. docs/bounds.md derives them."""

import numpy as np

from mdpkit.models.rows import Floats, Ints
from mdpkit.planning.bellman.operator import Change, Operator, Sweep
from mdpkit.planning.bellman.problem import Answer, Problem
from mdpkit.planning.bellman.residuals import residuals
from mdpkit.planning.goal import Goal
from mdpkit.runtime.rounding import EPSILON, ROUND_UP, UNDERFLOW


def span_bound(model: Operator, change: Change) -> float:
    """Bound |Tv + c − V*|, where c is the `shift` of one two-array backup (MacQueen 1966).

    With d = Tv − v, both V* and the value of the greedy policy lie between
    Tv + γ/(1 − γ)·min d and Tv + γ/(1 − γ)·max d.
    """
    discount, (relative, noise) = model.discount, model.rounding()
    if discount == 1 or not change.size < np.inf:
        return np.inf
    noise += relative * (3 * change.size + 3 * change.largest)
    noise += UNDERFLOW if noise or change.size or change.largest else 0.0
    return (discount * (change.most - change.least) / 2 + noise) / (1 - discount) * ROUND_UP


def constant_bound(problem: Problem, values: Floats, choices: Ints) -> float:
    """Bound |v − V*| and |v − V^π| by the largest residual over 1 − γ. This costs one sweep."""
    acting = choices[choices >= 0]
    if problem.discount == 1 and len(acting):
        return np.inf
    deltas, etas = residuals(problem, values)
    worst = np.append(deltas + etas, (etas - deltas)[acting]).max(initial=0)
    return float(worst / (1 - problem.discount) * ROUND_UP) if worst else 0.0


def brackets(model: Operator, lower: Floats, upper: Floats, choices: Ints) -> bool:
    """Whether V* ≤ upper and the policy earns at least lower. Terminal states must be right.

    They do if a backup cannot raise `upper`, and the policy's backup raises `lower`. Without a
    discount that also shows that the policy stops, since no loop can gain.
    """
    spare = np.empty(len(lower))
    above = model.sweep(Sweep.ABOVE, upper, spare, choices)
    if not (above.most <= 0 and above.size < np.inf):
        return False
    below = model.sweep(Sweep.BELOW, lower, spare, choices)
    return below.least >= 0 and below.size < np.inf


def between(lower: Floats, upper: Floats, choices: Ints) -> Answer:
    """Return the answer in the middle of two bounds on the truth."""
    errors = ((upper - lower) / 2 + 2 * EPSILON * (np.abs(upper) + np.abs(lower))) * ROUND_UP
    errors = np.where(choices < 0, 0, np.where(errors < np.inf, errors, np.inf))
    return Answer(lower / 2 + upper / 2, choices, errors)


def proportional_bound(model: Operator, goal: Goal, values: Floats, choices: Ints) -> Floats | None:
    """Return errors nearly in proportion to |v| that meet the goal, if two sweeps prove them.

    Where rewards have one sign, γP|v| ≤ |v| with no room to spare. The concave function
    w·(1 + log(max w / w)) of w = |v| has room for a residual of (1 − γ)·w (Jensen's inequality).
    """
    sizes = np.abs(values) + goal.floor
    stretch = 1 + np.log(sizes.max()) - np.log(sizes)
    errors = np.where(choices < 0, 0, goal.share / 3 / stretch.max() * sizes * stretch)
    if not brackets(model, values - errors, values + errors, choices):
        return None
    return np.where(choices < 0, 0, (errors + EPSILON * sizes) * ROUND_UP)
