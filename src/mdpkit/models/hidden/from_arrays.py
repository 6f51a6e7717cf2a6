"""A POMDP's parts from dense arrays or lists of sparse matrices."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.models.building.alignment import axis_labels
from mdpkit.models.building.assembly import Options
from mdpkit.models.building.axes import (
    Axes,
    is_sparse,
    read_rewards,
    read_stack,
    read_transitions,
    stack_matrices,
)
from mdpkit.models.hidden.sensor import (
    RewardTable,
    Sensor,
    build_sensor,
    require_every_action,
    with_rewards,
)
from mdpkit.models.labels import Labels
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


def _reward_table(rewards: Any, axes: Axes, observations: Labels) -> tuple[RewardTable, bool]:
    """Return the rewards as a function, and whether they depend on the observation."""
    stacked, given = read_rewards(rewards, axes, observations)

    def table(s: Ints, a: Ints, t: Ints, o: Any) -> Any:
        if is_sparse(stacked):
            return stacked[a * len(axes.states) + s, t]
        index = (a, s, t, o) if axes.action_first and len(given) > 2 else (s, a, t, o)
        return stacked[index[: len(given)]]

    return table, len(given) == 4


def _by_entry(amounts: Any, axes: Axes, observations: Labels, indices: Sequence[Ints]) -> Any:
    """Return a measure that is shaped like the rewards as one for each transition."""
    if callable(amounts) or np.isscalar(amounts):
        return amounts
    table, by_observation = _reward_table(amounts, axes, observations)
    if by_observation:
        raise ModelError("A measure cannot depend on the observation. Give its mean over them.")
    return table(indices[0], indices[1], indices[2], None)


def _read_sensor(sensor: Any, axes: Axes, names: Names) -> tuple[Labels, tuple[Any, ...]]:
    """Return the observations, and the `_entries` of their probabilities."""
    what = "observation probabilities"
    _, shape = stack_matrices(sensor, what)
    if shape[:-1] not in (axes.shape[:2], axes.shape[2:]) or not shape[-1]:
        raise ModelError(
            f"Observation probabilities of shape {shape} do not fit. Expected "
            f"({axes.shape[0]}, {axes.shape[1]}, observations) as for the transitions, "
            f"or ({len(axes.states)}, observations) if they do not depend on the action."
        )
    labels = axis_labels(names, shape[-1], "observation", sensor, [len(shape) - 1])
    chances, _ = read_stack(sensor, what, (axes.states, labels), (*axes.leading, labels))
    if len(shape) == 2:
        shape = (*axes.shape[:2], len(labels))
        chances = np.broadcast_to(chances if axes.action_first else chances[:, None], shape)
    return labels, _entries(chances, shape, axes.action_first)


def from_arrays(
    transitions: Any,
    sensor: Any,
    rewards: Any,
    names: tuple[Names, Names, Names],
    action_first: bool | None,
    options: Options,
) -> tuple[MDP, Sensor, Floats | None]:
    """Return the underlying MDP, the sensor, and any rewards that depend on the observation."""
    stacked, axes = read_transitions(transitions, action_first, names[0], names[1])
    observations, (arrival, taken, *rest) = _read_sensor(sensor, axes, names[2])
    table, by_observation = _reward_table(rewards, axes, observations)
    if options.get("terminal") is None:
        options = {**options, "terminal": ()}
    state, action, target, chances = _entries(stacked, axes.shape, axes.action_first)
    indices = state, action, target
    barred = np.inf if options.get("minimize") else -np.inf
    columns = *indices, chances, np.where(table(state, action, target, 0) == barred, barred, 0.0)
    settings: Any = {**options, "place": lambda _: ""}
    if isinstance(measures := options.get("measures"), Mapping):
        settings["measures"] = {
            name: _by_entry(amounts, axes, observations, indices)
            for name, amounts in measures.items()
        }
    mdp = MDP.from_outcomes(axes.states, axes.actions, columns, **settings)
    pairs = np.indices((len(axes.states), len(axes.actions))).reshape(2, -1)
    excused = table(pairs[0], pairs[1], pairs[0], 0) == barred
    excused[(state * len(axes.actions) + action)[columns[4] != 0]] = True
    require_every_action(
        mdp, f"To make it unavailable, give it {barred}.", excused.reshape(len(axes.states), -1)
    )
    built = build_sensor(mdp, observations, (taken, arrival, *rest), options)
    mdp, step_rewards = with_rewards(mdp, table, built.rows if by_observation else None)
    return mdp, built, step_rewards
