"""Stopping problems in which every step costs, or every step pays: a bound from one sweep.

If each residual is at most a share ρ of its pair's |reward|, the values are exact for rewards that
are wrong by that share. Those change a total of one sign by that share at most, and no policy with
such residuals can go on for ever.
"""

from typing import Any

import numpy as np

from mdpkit.compiling import kernel
from mdpkit.models.rows import Floats, Ints, Rows
from mdpkit.planning.bellman.cheapest import operator_for
from mdpkit.planning.bellman.operator import Change
from mdpkit.planning.bellman.problem import Answer, Problem
from mdpkit.planning.bellman.residuals import residuals
from mdpkit.planning.bounds.scales import judged
from mdpkit.planning.goal import Goal
from mdpkit.planning.search.modified_policy_iteration import Search
from mdpkit.runtime.rounding import ROUND_UP


def has_one_sign(problem: Problem) -> bool:
    """Whether all rewards have one sign, and none is next to nothing."""
    rewards = problem.rows.rewards
    if not len(rewards):
        return False
    return bool(max(rewards.min(), -rewards.max()) > 1e3 * np.max(problem.doubts))


@kernel
def _largest_share(rows: Rows, deltas: Floats, etas: Floats, choices: Ints) -> float:
    """The most that any pair's residual exceeds 0, or a chosen one's falls short, over |reward|."""
    share = 0.0
    for state in range(len(choices)):
        for pair in range(rows.first_pair[state], rows.first_pair[state + 1]):
            residual = etas[pair] + (abs(deltas[pair]) if pair == choices[state] else deltas[pair])
            size = abs(rows.rewards[pair]) - etas[pair]
            if not residual <= 0:
                ratio = residual / size if residual < size else np.inf
                share = ratio if ratio > share else share
    return share


def one_signed_bound(problem: Problem, values: Floats, choices: Ints) -> Floats:
    """Bound |v − V*| and |v − V^π| at each state. Terminal states must have their final values."""
    rewards, acting = problem.rows.rewards, choices >= 0
    deltas, etas = residuals(problem, values)
    share = _largest_share(problem.rows, deltas, etas, choices)
    if not share < 0.5:
        return np.where(acting, np.inf, 0)
    ends = problem.final_values[~acting]
    totals = np.abs(values - (ends.min() if rewards[0] > 0 else ends.max()))
    return np.where(acting, share / (1 - share) * totals * ROUND_UP**2, 0)


def optimise_one_signed(problem: Problem, goal: Goal, values: Floats, choices: Ints) -> Answer:
    """Search until the residual is a small enough share of the least |reward|."""
    least, ends = float(np.abs(problem.rows.rewards).min()), float(np.ptp(problem.final_values))

    def wanted(change: Change, *_: Any) -> float:
        return least * min(float(goal.target(change.size)) / (change.size + ends + least), 0.1) / 2

    model = operator_for(problem)
    values, choices, _ = Search(model, goal).run(model, values, choices, wanted, goal.keep)
    return judged(model, goal, Answer(values, choices, one_signed_bound(problem, values, choices)))
