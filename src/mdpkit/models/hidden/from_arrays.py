"""A POMDP's parts from dense arrays or lists of sparse matrices."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.models.building.assembly import Options
from mdpkit.models.building.from_arrays import is_action_first, is_sparse, stack_matrices
from mdpkit.models.hidden.sensor import RewardTable, Sensor, build_sensor, with_rewards
from mdpkit.models.labels import named
from mdpkit.models.mdp import MDP
from mdpkit.models.rows import Floats, Ints

Names = Sequence[Hashable] | None


def _entries(stacked: Any, shape: tuple[int, ...], action_first: bool) -> tuple[Any, ...]:
    """Return the state, action, column and value of each entry that is not zero."""
    if is_sparse(stacked):
        found = stacked.tocoo()
        (first, second), column, value = np.divmod(found.row, shape[1]), found.col, found.data
    else:
        first, second, column = np.nonzero(stacked)
        value = stacked[first, second, column]
    return (second, first, column, value) if action_first else (first, second, column, value)


def _reward_table(
    rewards: Any, shape: tuple[int, ...], n_observations: int, action_first: bool
) -> tuple[RewardTable, bool]:
    """Return the rewards as a function, and whether they depend on the observation."""
    stacked, given = stack_matrices(rewards, "rewards")
    n_states, n_actions = shape[2], shape[0 if action_first else 1]
    if given not in (fits := [(n_states,), (n_states, n_actions), shape, (*shape, n_observations)]):
        raise ModelError(
            f"Rewards of shape {given} do not fit. Expected {fits[0]} for states, {fits[1]} for "
            f"states and actions, {fits[2]} for transitions, or {fits[3]} with observations."
        )

    def table(s: Ints, a: Ints, t: Ints, o: Any) -> Any:
        if is_sparse(stacked):
            return stacked[a * n_states + s, t]
        index = (a, s, t, o) if action_first and len(given) > 2 else (s, a, t, o)
        return stacked[index[: len(given)]]

    return table, len(given) == 4


def from_arrays(
    transitions: Any,
    sensor: Any,
    rewards: Any,
    names: tuple[Names, Names, Names],
    action_first: bool | None,
    options: Options,
) -> tuple[MDP, Sensor, Floats | None]:
    """Return the underlying MDP, the sensor, and any rewards that depend on the observation."""
    stacked, shape = stack_matrices(transitions, "transitions")
    action_first = is_action_first(shape, is_sparse(stacked), action_first)
    n_states, n_actions = shape[2], shape[0 if action_first else 1]
    chances, sensed = stack_matrices(sensor, "observation probabilities")
    if len(sensed) == 2 and sensed[0] == n_states:
        sensed = (*shape[:2], sensed[1])
        chances = np.broadcast_to(chances if action_first else chances[:, None], sensed)
    if len(sensed) != 3 or sensed[:2] != shape[:2] or not sensed[2]:
        raise ModelError(
            f"Observation probabilities of shape {sensed} do not fit. Expected "
            f"({shape[0]}, {shape[1]}, observations) as for the transitions, "
            f"or ({n_states}, observations) if they do not depend on the action."
        )
    counts, kinds = (n_states, n_actions, sensed[2]), ("state", "action", "observation")
    states, actions, observations = map(named, names, counts, kinds)
    table, by_observation = _reward_table(rewards, shape, sensed[2], action_first)
    if options.get("terminal") is None:
        options = {**options, "terminal": ()}
    columns = (*_entries(stacked, shape, action_first), 0.0)
    mdp = MDP.from_outcomes(states, actions, columns, place=lambda _: "", **options)
    state, action, *rest = _entries(chances, sensed, action_first)
    built = build_sensor(mdp, observations, (action, state, *rest), options)
    mdp, step_rewards = with_rewards(mdp, table, built.rows if by_observation else None)
    return mdp, built, step_rewards
