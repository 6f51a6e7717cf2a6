"""What a POMDP adds to an MDP: observation probabilities, and rewards that depend on them."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Protocol

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.models.building.assembly import Options
from mdpkit.models.building.dead_ends import refuse_dead_ends
from mdpkit.models.building.expectation import weighted_means
from mdpkit.models.building.from_outcomes import Place, number_column
from mdpkit.models.building.validation import Namer, raise_faults, repaired_probabilities
from mdpkit.models.labels import Labels
from mdpkit.models.mdp import MDP
from mdpkit.models.rows import Floats, Ints, Rows, frozen, gather, make_rows, offsets

#: Rewards that depend on the observation are stored for every way that a step can go.
MOST_STEPS = 50_000_000

#: R(s, a, t, o) for arrays of indices. The last is None if the reward does not depend on it.
RewardTable = Callable[[Ints, Ints, Ints, Any], Any]


class Sensor(NamedTuple):
    """Observation probabilities. Row ``t * n_actions + a`` of `rows` is O(· | a, t)."""

    observations: Labels
    rows: Rows
    rescalings: tuple[str, ...]


class Hidden(Protocol):
    """The storage of a `POMDP`, which is all that drawing its steps needs."""

    @property
    def mdp(self) -> MDP:
        """The model with the state in view."""

    @property
    def sensor(self) -> Sensor:
        """The observation probabilities."""

    @property
    def step_rewards(self) -> Floats | None:
        """The rewards, if they depend on the observation."""

    @property
    def pair_table(self) -> Ints:
        """The row of `mdp` for each state and action."""


def transition_columns(mdp: MDP) -> tuple[Ints, Ints, Ints]:
    """Return the indices of the state, action and next state of each outcome."""
    pairs = mdp.rows.outcome_pairs()
    actions = mdp.pair_actions[pairs].astype(np.int64)
    return mdp.rows.pair_states()[pairs], actions, mdp.rows.successors.astype(np.int64)


def step_columns(mdp: MDP, sensor: Rows) -> tuple[Ints, Ints]:
    """Pair each outcome with each observation that may follow it.

    Return where each outcome's steps start, and each step's position among the sensor's entries.
    """
    _, actions, successors = transition_columns(mdp)
    rows = successors * len(mdp.action_labels) + actions
    if (count := int(np.diff(sensor.first_outcome)[rows].sum())) > MOST_STEPS:
        raise ModelError(
            f"This model has {count:,} combinations of a transition and an observation. For a "
            f"learner, or for rewards that depend on the observation, the limit is {MOST_STEPS:,}."
        )
    return gather(sensor.first_outcome, rows)


def pair_table(mdp: MDP) -> Ints:
    """Return the row of each state and action, or −1 where the state lacks the action."""
    table = np.full((len(mdp.states), len(mdp.action_labels)), -1)
    table[mdp.rows.pair_states(), mdp.pair_actions] = np.arange(len(mdp.pair_actions))
    return table


def require_every_action(mdp: MDP, reason: str, excused: Any = False) -> None:
    """Raise, giving `reason`, if a state that is not terminal lacks an action, unless `excused`."""
    if not len(mdp.pair_actions):
        raise ModelError(f"No state has any action. {reason}")
    lacking = (pair_table(mdp) < 0) & ~mdp.is_terminal[:, None] & ~np.asarray(excused)
    if lacking.any():
        state, action = np.argwhere(lacking)[0].tolist()
        raise ModelError(
            f"Action {mdp.action_labels[action]!r} has no transitions in state "
            f"{mdp.states[state]!r}. {reason}"
        )


def build_sensor(
    mdp: MDP,
    observations: Labels,
    columns: Sequence[Any],
    options: Options,
    place: Place | None = None,
) -> Sensor:
    """Validate four arrays: the indices of action, next state and observation; the probability."""
    refuse_dead_ends(mdp, "A POMDP needs finite rewards: use a large penalty, or terminal=.")
    if not len(mdp.pair_actions):
        raise ModelError("No state has any action, so there is nothing to observe.")
    observations.check_distinct()
    n_actions = len(mdp.action_labels)
    n_rows = len(mdp.states) * n_actions
    action, state, seen, chance = (c.ravel() for c in np.broadcast_arrays(*columns))
    origins = np.flatnonzero(chance != 0)
    row = (state.astype(np.int64) * n_actions + action)[origins]
    # An arrival that cannot happen needs no observation, so it is given the first one.
    unused = np.bincount(row, minlength=n_rows) == 0
    _, actions, successors = transition_columns(mdp)
    arrivals = successors * n_actions + actions

    def name(index: Any) -> str:
        state, action = mdp.states[int(index) // n_actions], int(index) % n_actions
        return f"the observations after action {mdp.action_labels[action]!r} in state {state!r}"

    raise_faults(
        f"the probabilities of {name(index)} are missing."
        for index in np.unique(arrivals[unused[arrivals]])
    )
    row = np.append(row, np.flatnonzero(unused))
    seen = np.pad(seen[origins], (0, unused.sum()))
    chance = np.pad(chance[origins].astype(float), (0, unused.sum()), constant_values=1)
    order = np.lexsort((seen, row))
    starts = offsets(np.bincount(row, minlength=n_rows))
    first = np.arange(len(mdp.states) + 1) * n_actions
    rows = make_rows(first, starts, seen[order], chance[order], np.zeros(n_rows))
    where = None if place is None else lambda k: place(origins[order[k]])
    names = Namer(name, where, takes_normalize=True)
    normalize, slack = bool(options.get("normalize")), options.get("slack", 0.0)
    probabilities, rescalings = repaired_probabilities(
        rows, None, len(observations), names, normalize, slack
    )
    return Sensor(
        observations, rows._replace(probabilities=frozen(probabilities, float)), rescalings
    )


def sensor_from_function(
    mdp: MDP, observe: Callable[[Any, Any], Iterable[Any]], options: Options
) -> Sensor:
    """Call ``observe(action, next_state)`` for every arrival that can happen."""
    _, actions, successors = transition_columns(mdp)
    n_actions = len(mdp.action_labels)
    codes: dict[Hashable, int] = {}
    rows, seen, chances = [], [], []

    def call(row: int) -> str:
        return f"observe({mdp.action_labels[row % n_actions]!r}, {mdp.states[row // n_actions]!r})"

    for row in np.unique(successors * n_actions + actions).tolist():
        given = observe(mdp.action_labels[row % n_actions], mdp.states[row // n_actions])
        try:
            for observation, chance in given.items() if hasattr(given, "items") else given:
                seen.append(codes.setdefault(observation, len(codes)))
                rows.append(row)
                chances.append(chance)
        except (TypeError, ValueError) as error:
            raise ModelError(
                f"{call(row)} gave {given!r}, not (observation, probability) pairs: {error}."
            ) from None
    weights = number_column(chances, lambda k: f"A probability from {call(rows[k])}")
    states, actions = np.divmod(np.array(rows, np.int64), n_actions)
    columns = actions, states, np.array(seen, np.int64), weights
    return build_sensor(mdp, Labels(codes, "observation"), columns, options)


def with_rewards(mdp: MDP, table: RewardTable, sensor: Rows | None) -> tuple[MDP, Floats | None]:
    """Return the model with a table's rewards, and the reward of each step if they differ.

    Give `sensor` only if the table depends on the observation.
    """
    columns: list[Any] = [*transition_columns(mdp), None]
    if sensor is not None:
        starts, entries = step_columns(mdp, sensor)
        columns = [np.repeat(column, np.diff(starts)) for column in columns[:3]]
        columns.append(sensor.successors[entries].astype(np.int64))
    rewards = mdp.sign * np.asarray(table(*columns), float) + 0.0
    raise_faults(
        f"the reward of action {mdp.action_labels[int(columns[1][k])]!r} in state "
        f"{mdp.states[int(columns[0][k])]!r} is not a finite number."
        for k in np.flatnonzero(~np.isfinite(rewards))
    )
    by_step = None
    if sensor is not None:
        rewards, by_step = _averaged(starts, sensor.probabilities[entries], rewards)
    rewards, by_outcome = _averaged(mdp.rows.first_outcome, mdp.rows.probabilities, rewards)
    rows = mdp.rows._replace(rewards=frozen(rewards, float))
    return replace(mdp, rows=rows, outcome_rewards=by_outcome), by_step


def _averaged(starts: Ints, weights: Floats, values: Floats) -> tuple[Floats, Floats | None]:
    """Return each group's mean, and the values themselves unless every group is constant."""
    firsts = values[starts[:-1]]
    if (np.repeat(firsts, np.diff(starts)) == values).all():
        return firsts, None
    return weighted_means(starts, weights, values), frozen(values, float)
