"""Counting observed choices, from rows, a data frame or a table."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.formats.registry import format_of, is_table
from mdpkit.models.building.from_frame import is_frame, table_of_frame
from mdpkit.models.building.tables.headings import Shape
from mdpkit.models.building.tables.table import BLANK, Table, text_of
from mdpkit.models.labels import Labels
from mdpkit.models.mdp import MDP
from mdpkit.models.product_labels import ProductLabels
from mdpkit.models.rows import Floats

#: A column called count, frequency or weight has the role of a probability.
_SHAPE = Shape(
    ("state", "action"),
    ("probability",),
    "Choices have the columns state and action, and count if a row stands for several.",
)


def _of_table(table: Table) -> dict[tuple[Any, Any], float]:
    states, actions = (table.codes[role].astype(np.int64) for role in ("state", "action"))
    counts = table.numbers.get("probability", np.ones(len(states)))
    used = (states != BLANK) | (actions != BLANK)
    for row in np.flatnonzero(used & ((states == BLANK) | (actions == BLANK) | ~(counts >= 0)))[:1]:
        raise ModelError(f"{table.at(row)}: this needs a state, an action, and no count below 0.")
    keys, places = np.unique((states * len(table.actions) + actions)[used], return_inverse=True)
    found = zip(
        *np.divmod(keys, len(table.actions)), np.bincount(places, counts[used]), strict=True
    )
    return {(table.states[s], table.actions[a]): count for s, a, count in found}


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


def _tally(mdp: MDP, choices: Any, columns: Any) -> Mapping[Any, float]:
    if isinstance(choices, str | os.PathLike):
        if not is_table(choices):
            raise ModelError(f"{choices}: choices are read from a table, such as a .csv file.")
        return _of_table(format_of(choices).read_table(choices, _SHAPE.naming(columns)))
    if is_frame(choices):
        rows = None if columns else _by_variable(mdp, choices)
        return Counter(rows) if rows else _of_table(table_of_frame(choices, _SHAPE.naming(columns)))
    if columns:
        raise ModelError("columns= names the headings of a table, and these rows have none.")
    rows = choices.tolist() if isinstance(choices, np.ndarray) else choices
    try:
        counted = Counter(map(tuple, rows) if isinstance(rows, Iterable) else [()])
    except TypeError:
        counted = Counter([()])
    if isinstance(choices, Mapping) or any(len(row) != 2 for row in counted):
        raise ModelError(
            "The choices must be (state, action) rows, a data frame or a table's path."
        )
    return counted


def _reader(labels: Labels) -> Any:
    """Return what turns a label as observed, perhaps as text, into the model's."""
    by_text: dict[str, Any] = {}

    def read(label: Any) -> Any:
        if label in labels:
            return label
        by_text.update({} if by_text else {text_of(x): x for x in labels})
        return by_text.get(text_of(label), label)

    return read


def count_choices(mdp: MDP, choices: Any, columns: Any = None) -> Floats:
    """Return how often each pair was chosen."""
    counts, state_of, action_of = (
        np.zeros(len(mdp.pair_actions)),
        *map(_reader, (mdp.states, mdp.action_labels)),
    )
    for (state, action), count in _tally(mdp, choices, columns).items():
        try:
            counts[mdp.pair(state_of(state), action_of(action))] += count
        except ModelError as error:
            raise ModelError(
                f"The choices have action {action!r} in state {state!r}. {error} Correct the "
                "model, or leave those rows out."
            ) from None
    if not 0 < counts.sum() < np.inf:
        raise ModelError("There are no choices to fit, or a count is infinite.")
    return counts
