"""Writing a model in the part of the format that every solver reads."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice
from typing import Any

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.formats.cassandra.parser import HEADINGS
from mdpkit.formats.streams import suffix_of, writing
from mdpkit.models.building.dead_ends import refuse_dead_ends
from mdpkit.models.building.expectation import weighted_means
from mdpkit.models.hidden.pomdp import POMDP
from mdpkit.models.hidden.sensor import require_every_action, step_columns, transition_columns
from mdpkit.models.kinds import kind_text, refuse_query
from mdpkit.models.labels import Labels
from mdpkit.models.mdp import MDP
from mdpkit.models.rows import Floats
from mdpkit.models.timing import refuse_time_and_measures
from mdpkit.runtime.files import PathLike

_RESERVED = {*HEADINGS, "start", "include", "exclude", "uniform", "identity", "reset"}
_RESERVED |= {"reward", "cost", "T", "O", "R"}


def write(model: Any, path: PathLike) -> None:
    """Write a `POMDP` as .pomdp, or an `MDP` as .mdp.

    Labels become names that the grammar allows, such as ``s_0_1`` for (0, 1). The format has no
    terminal states, so they become absorbing and keep their values.
    """
    kind = {".pomdp": POMDP, ".mdp": MDP}[suffix_of(path)]
    refuse_time_and_measures(
        getattr(model, "mdp", model), f"The file {path}", "An .npz file or a table holds them."
    )
    if not isinstance(model, kind):
        advice = {
            "POMDP": " Name it .pomdp, or save the underlying MDP, pomdp.mdp.",
            "MDP": " Name it .mdp.",
        }.get(type(model).__name__, "")
        raise ModelError(
            f"Cannot write {path}: such a file holds one {kind.__name__}, and this is "
            f"{kind_text(model)}.{advice}"
        )
    refuse_query(model, f"The file {path}")
    mdp: Any = model.mdp if isinstance(model, POMDP) else model
    refuse_dead_ends(mdp, f"Cannot write {path}: its format has only finite numbers. Use .npz.")
    require_every_action(mdp, f"Cannot write {path}: its format needs every action in every state.")
    if mdp.must_terminate or (mdp.discount == 1 and mdp.final_values.any()):
        raise ModelError(
            f"Cannot write {path}: its format cannot express a target, or final values at "
            "discount 1. Use an .npz file."
        )
    if kind is MDP and mdp.start is not None and np.count_nonzero(mdp.start) > 1:
        raise ModelError(
            f"Cannot write {path}: an .mdp file has one start state, and this model has several. "
            "Choose one with mdp.replace(start=...) or --start, or use an .npz file."
        )
    lines = _lines(mdp, model if isinstance(model, POMDP) else None)
    with writing(path) as file:
        while batch := list(islice(lines, 10_000)):
            file.write("".join(f"{line}\n" for line in batch).encode())


@lru_cache(4096)
def _decimal(value: float) -> str:
    """The shortest digits that read back exactly. The specification has no exponents."""
    return np.format_float_positional(value + 0.0, trim="0")


def _names(labels: Labels) -> list[str]:
    if _is_numbered(labels):
        return [str(index) for index in range(len(labels))]
    names = [re.sub(r"[^A-Za-z0-9_-]+", "_", str(label)).strip("_") for label in labels]
    initial = labels.kind[0]
    names = [x if x[:1].isalpha() and x not in _RESERVED else f"{initial}_{x}" for x in names]
    if len(set(names)) < len(names):
        return [f"{name}_{index}" for index, name in enumerate(names)]
    return names


def _is_numbered(labels: Labels) -> bool:
    return labels == range(len(labels))


def _merged(indices: Sequence[Any], chances: Floats, rewards: Floats) -> tuple[Any, Any, Any]:
    """Join entries with equal indices, since a later line would override an earlier one."""
    order = np.lexsort(indices[::-1])
    table, chances, rewards = np.column_stack(indices)[order], chances[order], rewards[order]
    starts = np.flatnonzero(np.diff(table, axis=0, prepend=-1, append=-1).any(axis=1))
    if len(starts) <= len(table):
        rewards = weighted_means(starts, chances, rewards)
        chances = np.minimum(np.add.reduceat(chances, starts[:-1]), 1)
    return table[starts[:-1]].tolist(), chances.tolist(), rewards.tolist()


def _lines(mdp: MDP, pomdp: POMDP | None) -> Iterator[str]:
    listed = [mdp.states, mdp.action_labels, *([pomdp.observations] if pomdp else [])]
    states, actions, *observations = names = [_names(labels) for labels in listed]
    yield f"discount: {_decimal(mdp.discount)}"
    yield f"values: {'cost' if mdp.minimize else 'reward'}"
    for heading, labels, words in zip(HEADINGS[2:], listed, names, strict=False):
        yield f"{heading}: {len(labels) if _is_numbered(labels) else ' '.join(words)}"
    if (start := pomdp.start if pomdp else mdp.start) is not None:
        yield f"start: {' '.join(map(_decimal, start)) if pomdp else states[start.argmax()]}"

    rows, whatever = mdp.rows, " : *" if pomdp else ""
    rewards = mdp.outcome_rewards
    rewards = mdp.sign * (rows.rewards[rows.outcome_pairs()] if rewards is None else rewards)
    transitions, chances, rewards = _merged(transition_columns(mdp), rows.probabilities, rewards)
    for (s, a, t), chance in zip(transitions, chances, strict=True):
        yield f"T: {actions[a]} : {states[s]} : {states[t]} {_decimal(chance)}"
    for s in np.flatnonzero(mdp.is_terminal):
        yield f"T: * : {states[s]} : {states[s]} 1.0"
    if pomdp:
        sensor = pomdp.sensor.rows
        indices = *np.divmod(sensor.outcome_pairs(), len(actions)), sensor.successors.astype(int)
        emissions, chances, _ = _merged(indices, sensor.probabilities, sensor.probabilities)
        for (t, a, o), chance in zip(emissions, chances, strict=True):
            yield f"O: {actions[a]} : {states[t]} : {observations[0][o]} {_decimal(chance)}"

    if pomdp and pomdp.step_rewards is not None:
        yield from _step_rewards(pomdp, pomdp.step_rewards, names)
    elif mdp.outcome_rewards is not None:
        for (s, a, t), reward in zip(transitions, rewards, strict=True):
            if reward:
                yield f"R: {actions[a]} : {states[s]} : {states[t]}{whatever} {_decimal(reward)}"
    else:
        for s, a, reward in zip(rows.pair_states(), mdp.pair_actions, rows.rewards, strict=True):
            if reward:
                yield f"R: {actions[a]} : {states[s]} : *{whatever} {_decimal(mdp.sign * reward)}"
    for s in np.flatnonzero(mdp.final_values):
        rent = mdp.sign * (1 - mdp.discount) * mdp.final_values[s]
        yield f"R: * : {states[s]} : *{whatever} {_decimal(rent)}"


def _step_rewards(pomdp: POMDP, rewards: Floats, names: list[list[str]]) -> Iterator[str]:
    (states, actions, observations), mdp, sensor = names, pomdp.mdp, pomdp.sensor.rows
    starts, entries = step_columns(mdp, sensor)
    columns = [np.repeat(column, np.diff(starts)) for column in transition_columns(mdp)]
    columns.append(sensor.successors[entries].astype(int))
    steps, _, merged = _merged(columns, sensor.probabilities[entries], mdp.sign * rewards)
    for (s, a, t, o), reward in zip(steps, merged, strict=True):
        if reward:
            where = f"{actions[a]} : {states[s]} : {states[t]} : {observations[o]}"
            yield f"R: {where} {_decimal(reward)}"
