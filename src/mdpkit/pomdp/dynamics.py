"""A POMDP as the solver's kernels see it, and the allowance that they make for rounding."""

import numpy as np
from numpy.typing import NDArray

from mdpkit.compiling import inlined
from mdpkit.compiling.structs import Struct
from mdpkit.errors import ModelError
from mdpkit.models.hidden.pomdp import POMDP
from mdpkit.models.hidden.sensor import step_columns
from mdpkit.models.kinds import wrong_model
from mdpkit.models.rows import Flags, Floats, Ints, gather, offsets

Indices = NDArray[np.uint32]


class Dynamics(Struct):
    """The n states in which something can still happen, with rewards to be maximised.

    Row ``a * n + s`` of the moves is P(· | s, a). It sums to less than 1 where the process may end,
    and what ending is worth is part of the reward. Row ``a * n + t`` of the sights is O(· | a, t).
    The true r(s, a) lies between ``low_rewards[a, s]`` and ``high_rewards[a, s]``.

    `rounding` bounds the relative error of any sum of products over states and observations that
    the kernels form, including the error in the stored probabilities.
    """

    first_move: Ints
    targets: Indices
    chances: Floats
    first_sight: Ints
    sights: Indices
    likelihoods: Floats
    low_rewards: Floats
    high_rewards: Floats
    n_observations: int
    discount: float
    may_end: bool
    rounding: float


@inlined
def allowance(model: Dynamics, ceiling: float, total: float) -> float:
    """The most that rounding can have moved a weighted mean of values that are ≤ `ceiling`.

    With ceiling ≥ 0, Σ w·|x| ≤ |Σ w·x| + 2·ceiling. So a huge penalty costs accuracy only in the
    sums that it is part of.
    """
    return model.rounding * (abs(total) + 2 * ceiling)


def check_solvable(pomdp: POMDP) -> None:
    """Raise unless this is a POMDP whose values are finite."""
    if not isinstance(pomdp, POMDP):
        raise wrong_model(pomdp, "a POMDP")
    if pomdp.discount == 1:
        raise ModelError(
            "A POMDP needs a discount below 1: at 1 its value cannot be bounded in general. Pass "
            "--discount 0.99, or use load(path, discount=0.99) or pomdp.replace(discount=0.99); "
            "a discount of 1 − 1/N looks about N steps ahead."
        )


def ended_states(pomdp: POMDP) -> Flags:
    """Mark the terminal states, and those that are never left and pay nothing."""
    mdp, rows = pomdp.mdp, pomdp.mdp.rows
    sources = rows.pair_states()[rows.outcome_pairs()]
    eventful = (rows.successors != sources) | (_reward_sizes(pomdp) != 0)
    ended = np.bincount(sources[eventful], minlength=len(mdp.states)) == 0
    return mdp.is_terminal if ended.all() else ended


def _reward_sizes(pomdp: POMDP) -> Floats:
    """Return the largest magnitude among the rewards that each outcome may bring."""
    mdp = pomdp.mdp
    if pomdp.step_rewards is not None:
        starts = step_columns(mdp, pomdp.sensor.rows)[0]
        return np.maximum.reduceat(np.abs(pomdp.step_rewards), starts[:-1])
    rewards = mdp.outcome_rewards
    return np.abs(mdp.rows.rewards[mdp.rows.outcome_pairs()] if rewards is None else rewards)


def dynamics_of(pomdp: POMDP, states: Ints) -> Dynamics:
    """Return the dynamics among `states`, numbered in that order. All others must have ended."""
    mdp, rows, sensor = pomdp.mdp, pomdp.mdp.rows, pomdp.sensor.rows
    n_actions = len(pomdp.actions)
    numbers = np.full(len(mdp.states), -1)
    numbers[states] = np.arange(len(states))
    pairs = pomdp.pair_table[states].T.ravel()
    starts, outcomes = gather(rows.first_outcome, pairs)
    successors, chances = rows.successors[outcomes], rows.probabilities[outcomes]
    goes_on = numbers[successors] >= 0
    arrivals = (states * n_actions + np.arange(n_actions)[:, None]).ravel()
    first_sight, entries = gather(sensor.first_outcome, arrivals)

    terms = np.bincount(successors[goes_on], minlength=1).max() + len(pomdp.observations)
    terms += len(states) + 2 * np.diff(starts).max() + 2 * np.diff(first_sight).max()
    rounding = float(terms + 16) * 2.0**-51
    finals, sizes = mdp.discount * mdp.final_values[successors], _reward_sizes(pomdp)[outcomes]
    if max(sizes.max(), np.abs(finals).max()) > 1e200:
        raise ModelError("The rewards are too large to add up. Scale them to below 1e200.")
    rewards = rows.rewards[pairs] + np.add.reduceat(chances * finals, starts[:-1])
    errors = 2 * rounding * np.add.reduceat(chances * (sizes + np.abs(finals)), starts[:-1])
    return Dynamics(
        first_move=offsets(goes_on)[starts],
        targets=numbers[successors[goes_on]].astype(np.uint32),
        chances=chances[goes_on],
        first_sight=first_sight,
        sights=sensor.successors[entries],
        likelihoods=sensor.probabilities[entries],
        low_rewards=(rewards - errors).reshape(n_actions, -1),
        high_rewards=(rewards + errors).reshape(n_actions, -1),
        n_observations=len(pomdp.observations),
        discount=mdp.discount,
        may_end=not goes_on.all(),
        rounding=rounding,
    )
