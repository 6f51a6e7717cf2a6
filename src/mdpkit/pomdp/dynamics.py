"""A POMDP as the solver's kernels see it, and the allowance that they make for rounding."""

from typing import Any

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
    The true r(s, a) lies between ``low_rewards[a, s]`` and ``high_rewards[a, s]``. Both are −inf,
    with no moves, for an action that the state lacks; the kernels need such a model `penalised`.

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


def changed(model: Dynamics, **fields: Any) -> Dynamics:
    """Return the dynamics with some other fields."""
    return Dynamics(**{name: getattr(model, name) for name in Dynamics.__annotations__} | fields)


def least_value(model: Dynamics, horizon: int | None) -> float:
    """Return a value that every plan beats, if it takes only actions that its states have."""
    worst = model.low_rewards.min(initial=0, where=model.low_rewards > -np.inf)
    return float(worst * (horizon or 1 / (1 - model.discount)) * (1 + model.rounding))


def penalised(model: Dynamics, horizon: int | None) -> Dynamics:
    """Return the model in which an action that a state lacks ends it all, at a loss.

    The loss is more than any other play can come to. Where all the possible states lack the same
    actions, the optimal value is therefore unchanged. Elsewhere it can only rise.
    """
    if (has := model.low_rewards > -np.inf).all():
        return model
    loss = 2 * least_value(model, horizon) - np.abs(model.high_rewards[has]).max()
    low, high = np.where(has, model.low_rewards, loss), np.where(has, model.high_rewards, loss)
    return changed(model, low_rewards=low, high_rewards=high)


def check_solvable(pomdp: POMDP, horizon: int | None = None) -> None:
    """Raise unless this is a POMDP whose values are finite."""
    if not isinstance(pomdp, POMDP):
        raise wrong_model(pomdp, "a POMDP")
    if pomdp.discount == 1 and horizon is None:
        raise ModelError(
            "A POMDP needs a discount below 1, or a horizon: else its value cannot be bounded in "
            "general. Pass --horizon N (horizon= of solve_pomdp). Or pass --discount 0.99, or use "
            "load(path, discount=0.99) or pomdp.replace(discount=0.99)."
        )


def ended_states(pomdp: POMDP, final: Any = 0.0) -> Flags:
    """Mark the terminal states, and those in which every action stays put and pays nothing.

    `final` is what each state pays at a horizon.
    """
    mdp, rows = pomdp.mdp, pomdp.mdp.rows
    sources = rows.pair_states()[rows.outcome_pairs()]
    eventful = (rows.successors != sources) | (_reward_sizes(pomdp) != 0)
    ended = np.bincount(sources[eventful], minlength=len(mdp.states)) == 0
    ended &= mdp.is_terminal | ((final == 0) & (pomdp.pair_table >= 0).all(axis=1))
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
    pairs = pomdp.pair_table[states].T
    lacks, pairs = (pairs < 0).ravel(), np.where(pairs < 0, rows.first_pair[states], pairs).ravel()
    starts, outcomes = gather(rows.first_outcome, pairs)
    successors, chances = rows.successors[outcomes], rows.probabilities[outcomes]
    goes_on = (numbers[successors] >= 0) & ~lacks.repeat(np.diff(starts))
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
    rewards[lacks] = -np.inf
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
