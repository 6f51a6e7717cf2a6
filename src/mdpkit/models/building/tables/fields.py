"""States that are spread over several columns, which become named tuples."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.models.building.tables.comments import commented_rows
from mdpkit.models.building.tables.headings import KEY, MARGIN
from mdpkit.models.building.tables.table import BLANK, Table, state_roles
from mdpkit.models.building.validation import raise_faults
from mdpkit.models.field_labels import field_names, state_type

_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?")


def _as_numbers(labels: list[Any]) -> list[Any]:
    """Return a field's values as numbers, if the texts all spell one. "007" is a name."""
    if not all(isinstance(x, str) and _NUMBER.fullmatch(x) for x in labels):
        return labels
    numbers = [*map(float, labels)]
    return [*map(int, numbers)] if all(x.is_integer() for x in numbers) else numbers


def _field(columns: list[tuple[list[Any], Any]], rows: Any) -> tuple[list[Any], Any]:
    """Return the values of one field in the state and next state, and both columns end to end."""
    labels = [label for own, _ in columns for label in own]
    starts = np.cumsum([0, *(len(own) for own, _ in columns)])
    codes = np.concatenate([x[rows[k]] + starts[k] for k, (_, x) in enumerate(columns)])
    used, known = np.flatnonzero(np.bincount(codes)), {}  # type: ignore[var-annotated]
    places = np.zeros(len(labels), np.int64)
    values = _as_numbers([labels[k] for k in used.tolist()])
    places[used] = [known.setdefault(value, len(known)) for value in values]
    return list(known), places[codes]


def joined(table: Table) -> Table:
    """Return the table with one label for each state, if that is in several columns."""
    roles = state_roles(table.codes)
    parts = [[key for key in table.keys if key.startswith(f"{KEY}{role} ")] for role in roles]
    if not any(parts):
        return table
    if len(parts[0]) != len(parts[-1]):
        raise ModelError(
            f"{table.name}: the state has {len(parts[0]) + 1} columns, and the next state has "
            f"{len(parts[-1]) + 1}. Name as many for each, in the same order."
        )
    if (comments := commented_rows(table)) is not None:
        table = table.taking(np.flatnonzero(~comments))
    columns = [
        [(table.states, table.codes[role]), *(table.keys[key] for key in sorted(own, key=len))]
        for role, own in zip(roles, parts, strict=True)
    ]
    filled = np.array([[codes != BLANK for _, codes in own] for own in columns])
    is_whole = filled.all(axis=1)
    # Words in the first cell alone are a remark, or a total.
    is_remark = (filled.sum(axis=(0, 1)) == 1) & filled[0, 0] & (len(roles) > 1)
    raise_faults(
        f"{table.at(row)}: a part of the {roles[k]} is empty."
        for row, k in np.argwhere((filled.any(axis=1) & ~is_whole & ~is_remark).T)
    )
    fields = [_field([*own], is_whole) for own in zip(*columns, strict=True)]
    numbers = np.zeros(is_whole.sum(), np.int64)
    for values, codes in fields:
        _, first, numbers = np.unique(numbers * len(values) + codes, True, True)
    headings = [str(table.headings[role]) for role in ["state", *sorted(parts[0], key=len)]]
    names = field_names(re.sub(r"(?i)^(from|current)[ _](?=.)", "", x) for x in headings)
    own = ([values[k] for k in codes[first].tolist()] for values, codes in fields)
    states = [*map(state_type(names)._make, zip(*own, strict=True)), *table.states]
    codes = np.full(is_whole.shape, BLANK, np.int32)
    codes[is_whole] = numbers
    codes[0, is_remark] = len(first) + table.codes["state"][is_remark]
    return replace(
        table,
        states=states,
        codes={**table.codes, **dict(zip(roles, codes, strict=True))},
        flags={role: x for role, x in table.flags.items() if role != MARGIN},
    ).taking(np.arange(codes.shape[1]))
