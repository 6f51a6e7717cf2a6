"""Counting observed choices, from rows, a data frame or a table."""

import os
from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.formats.registry import format_of, is_table
from mdpkit.formats.tables.policies import pairs_at
from mdpkit.models.building.from_frame import is_frame, table_of_frame
from mdpkit.models.building.tables.headings import Shape
from mdpkit.models.building.tables.table import BLANK, Table, text_of
from mdpkit.models.labels import Labels, name_some
from mdpkit.models.mdp import MDP
from mdpkit.models.product_labels import ProductLabels
from mdpkit.models.rows import Floats, Ints
from mdpkit.models.settings import reals

#: A column called count, frequency or weight has the role of a probability.
_SHAPE = Shape(
    ("state", "action"),
    ("probability",),
    "Choices have the columns state and action, and count if a row stands for several.",
)


class _Choices(NamedTuple):
    """Some labels, and for each row its state and action among them and its count."""

    states: list[Any]
    actions: list[Any]
    state: Ints
    action: Ints
    count: Floats  # type: ignore[assignment]


def _of_table(table: Table) -> _Choices:
    state, action = table.codes["state"], table.codes["action"]
    counts = table.numbers.get("probability", np.ones(len(state)))
    used = (state != BLANK) | (action != BLANK)
    for row in np.flatnonzero(used & ((state == BLANK) | (action == BLANK) | ~(counts >= 0)))[:1]:
        raise ModelError(f"{table.at(row)}: this needs a state, an action, and no count below 0.")
    rows: Any = state[used], action[used], counts[used]
    return _Choices(list(table.states), list(table.actions), *rows)


def _of_rows(rows: Any) -> _Choices:
    if isinstance(rows, np.ndarray) and rows.shape[1:] == (2,) and rows.dtype != object:
        (first, state), (second, action) = (np.unique(x, return_inverse=True) for x in rows.T)
        return _Choices(first.tolist(), second.tolist(), state, action, np.ones(len(rows)))
    try:
        counted = Counter(map(tuple, rows))
    except TypeError:
        counted = Counter([()])
    if isinstance(rows, Mapping) or any(len(row) != 2 for row in counted):
        raise ModelError("The choices must be (state, action) rows, a data frame or a file's path.")
    states, actions = ([row[k] for row in counted] for k in (0, 1))
    places = np.arange(len(counted))
    return _Choices(states, actions, places, places, np.array([*counted.values()], float))


def _by_variable(mdp: MDP, frame: Any) -> list[tuple[Any, Any]] | None:
    """Return a frame's rows, if it has a column for each variable of a factored model."""
    sides = []
    for labels in mdp.states, mdp.action_labels:
        if not isinstance(labels, ProductLabels):
            return None
        headings = [labels.heading(name) for name in labels.variables]
        if not set(headings) <= set(frame.columns):
            return None
        columns = [list(frame[heading]) for heading in headings]
        sides.append(columns[0] if len(columns) == 1 else list(zip(*columns, strict=True)))
    return list(zip(*sides, strict=True))


def _read(mdp: MDP, choices: Any, columns: Any) -> _Choices:
    if isinstance(choices, str | os.PathLike):
        if not is_table(choices):
            raise ModelError(f"{choices}: choices are read from a table, such as a .csv file.")
        return _of_table(format_of(choices).read_table(choices, _SHAPE.naming(columns)))
    if is_frame(choices):
        if rows := None if columns else _by_variable(mdp, choices):
            if "count" not in choices.columns:
                return _of_rows(rows)
            states, actions = map(list, zip(*rows, strict=True))
            places, counts = np.arange(len(rows)), reals("count", choices["count"], low=0)
            return _Choices(states, actions, places, places, np.array(counts))
        return _of_table(table_of_frame(choices, _SHAPE.naming(columns)))
    if columns:
        raise ModelError("columns= names the headings of a table, and these rows have none.")
    return _of_rows(choices)


def _places(labels: Labels, observed: list[Any]) -> Ints:
    """Return where some labels are among a model's, by value or else by text; or −1."""
    known = dict(zip(labels, range(len(labels)), strict=True))
    if any(label not in known for label in observed):
        by_text = {text_of(label): place for label, place in known.items()}
        known = {x: known.get(x, by_text.get(text_of(x), -1)) for x in observed}
    return np.array([known[label] for label in observed], np.int64)


def count_choices(mdp: MDP, choices: Any, columns: Any = None) -> Floats:
    """Return how often each pair was chosen."""
    seen = _read(mdp, choices, columns)
    if not 0 < seen.count.sum() < np.inf:
        raise ModelError("There are no choices to fit, or a count is infinite.")
    states = _places(mdp.states, seen.states)[seen.state]
    pairs = pairs_at(mdp, states, _places(mdp.action_labels, seen.actions)[seen.action])
    for row in np.flatnonzero((pairs < 0) & (seen.count > 0))[:1]:
        state, action = seen.states[seen.state[row]], seen.actions[seen.action[row]]
        if states[row] < 0:
            fault = f"the state {state!r}, and the model has only {name_some(mdp.states)}"
        else:
            known = name_some(mdp.actions(mdp.states[int(states[row])])) or "no action"
            fault = f"{action!r}, which is not available in state {state!r}. It has {known}"
        raise ModelError(f"The choices have {fault}. Correct the model, or leave those rows out.")
    return np.bincount(pairs.clip(0), seen.count, len(mdp.pair_actions)).astype(float)
