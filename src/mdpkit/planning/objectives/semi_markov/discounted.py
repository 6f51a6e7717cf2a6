"""A discount per unit of time, as a stopping problem: time T stops with chance 1 − γ^T."""

import math
from typing import Any

import numpy as np

from mdpkit.models.building.quantities import by_pair
from mdpkit.models.mdp import MDP
from mdpkit.models.rows import make_rows, offsets
from mdpkit.models.timing import Amounts
from mdpkit.planning.bellman.problem import Problem
from mdpkit.runtime.rounding import TYPED

#: The chance of an outcome that is discounted to nothing. It may still lead to a dead end.
_LEAST_CHANCE = 2.0**-1060


def with_stops(problem: Problem, later: Any, lost: Any) -> Problem:
    """Return the problem in which each outcome happens with chance `later`, and else it stops.

    It stops in one more, last state. Pairs keep their numbers.
    """
    rows, n = problem.rows, len(problem.final_values)
    chances = rows.probabilities.astype(np.longdouble)
    stops = np.add.reduceat(chances * lost, rows.first_outcome[:-1]).astype(float)
    places = rows.first_outcome[1:][stops > 0]
    going = np.maximum((chances * later).astype(float), _LEAST_CHANCE)
    stopping = make_rows(
        np.append(rows.first_pair, rows.first_pair[-1]),
        rows.first_outcome + offsets(stops > 0),
        np.insert(rows.successors, places, n),
        np.insert(going, places, stops[stops > 0]),
        rows.rewards,
    )
    return Problem(stopping, 1.0, np.append(problem.final_values, 0), problem.reward_error)


def is_timed_discount(mdp: MDP) -> bool:
    """Whether the discount of a model's steps depends on how long they take."""
    return mdp.timing is not None and mdp.discount < 1


def discounted_problem(mdp: MDP) -> Problem:
    """Return the problem whose values are a stored model's, in its first states."""
    if mdp.timing is None or mdp.discount == 1:
        return Problem.of(mdp)
    rows, reward, effect = mdp.rows, mdp.timing.reward, mdp.timing.discounting(mdp.discount)
    rewards = by_pair(rows, mdp.sign * effect.worth(reward) + 0.0)[0]
    sizes = effect.worth(
        Amounts(np.abs(reward.lumps), None if reward.rates is None else np.abs(reward.rates))
    )
    sizes = np.add.reduceat(rows.probabilities * sizes, rows.first_outcome[:-1])
    # A mean duration has the rounding of a sum of rates.
    errors = np.where(rewards == 0, 0, (np.diff(rows.first_outcome) / 4 + 1) * TYPED * sizes)
    rewards = np.where(rows.rewards == -np.inf, -np.inf, rewards)
    paying = Problem(rows, 1.0, mdp.final_values).paying(rewards, mdp.final_values, errors)
    # The chance of stopping that all steps share stays a discount, for which the search is quicker.
    least = 0.9 * float(effect.lost.min(initial=1))
    shared = 2.0 ** math.floor(math.log2(least)) if least > 2.0**-40 else 0.0
    problem = with_stops(paying, effect.later / (1 - shared), (effect.lost - shared) / (1 - shared))
    return problem._replace(discount=1 - shared)
