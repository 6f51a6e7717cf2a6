"""Rewards in a table of their own: by state, by state and action, or by transition."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.models.building.tables.headings import LABEL_ROLES, Shape, ignoring, role_of
from mdpkit.models.building.tables.numerals import why_unread
from mdpkit.models.building.tables.sheet import Sheet, is_number
from mdpkit.models.building.tables.table import BLANK, Table, spelling, text_of
from mdpkit.models.building.tables.transitions import TOTAL
from mdpkit.models.building.validation import raise_faults
from mdpkit.models.field_labels import field_names
from mdpkit.models.labels import name_some
from mdpkit.models.rows import Ints

_SHAPE = Shape(("reward",), ("cost", *LABEL_ROLES), "")
#: The columns before the number in a table without headings, by how many there are.
_UNHEADED: dict[int, Any] = {
    2: [("state",)],
    3: [("state", "action"), ("state", "next state")],
    4: [LABEL_ROLES],
}
_TOP = 20


class _Entries(NamedTuple):
    """For each reward, its labels by role, its cell, and its row in the sheet."""

    labels: dict[str, list[Any]]
    cells: list[Any]
    rows: Ints
    role: str = "reward"


def _known(table: Table, role: str) -> dict[str, int]:
    labels = table.actions if role == "action" else table.states
    return {form(x): k for form in (text_of, spelling) for k, x in enumerate(labels)}


def _in_order(table: Table, sheet: Sheet) -> list[Any]:
    """Return the states that the rows stand for, in a table that does not name them."""
    if len(sheet.rows) != len(table.states):
        raise ModelError(
            f"{sheet.name} has {len(sheet.rows):,} rows that name no state, and the model has "
            f"{len(table.states):,} states. Put each state before its reward."
        )
    if all(text_of(state).isdecimal() for state in table.states):
        return sorted(table.states, key=int)
    if "state" in table.headings and "next state" in table.headings:
        raise ModelError(f"{sheet.name} does not name the states. Put each before its reward.")
    return table.states


def _states(table: Table, body: Sheet, headings: list[Any], place: int | None) -> list[Any]:
    """Return each row's state: from a column for each of its fields, from one, or by position."""
    fields, names = getattr(table.states[0], "_fields", ()), field_names(map(text_of, headings))
    if fields and {*fields} <= {*names}:
        return [*zip(*(body.column(names.index(field)) for field in fields), strict=True)]
    return _in_order(table, body) if place is None else body.column(place)


def _spread(body: Sheet, states: list[Any], role: str, columns: Mapping[int, Any]) -> _Entries:
    """Return the entries of a matrix, given the label of each column."""
    labels = {"state": states * len(columns), role: [x for x in columns.values() for _ in states]}
    cells = [cell for k in columns for cell in body.column(k)]
    return _Entries(labels, cells, np.tile(np.arange(len(states)), len(columns)))


def _headed(table: Table, body: Sheet, headings: list[Any]) -> _Entries | None:
    if is_number(headings[0]) or text_of(headings[0]) in _known(table, "state"):
        return None
    for role in "action", "next state":
        known = _known(table, role)
        columns = {k: x for k, x in enumerate(headings) if text_of(x) in known}
        if len(columns) > 1 and (role != "action" or all(map(is_number, _cells(body, columns)))):
            states = _states(table, body, headings, None if 0 in columns else 0)
            return _spread(body, states, role, columns)
    if _SHAPE.missing(_SHAPE.candidates(headings)):
        return None
    found = _SHAPE.match(headings, body.name)
    gain = "cost" if "cost" in found else "reward"
    first = 0 if 0 not in found.values() else None
    labels = {"state": _states(table, body, headings, found.get("state", first))}
    labels |= {role: body.column(found[role]) for role in LABEL_ROLES[1:] if role in found}
    return _Entries(labels, body.column(found[gain]), np.arange(len(body.rows)), gain)


def _cells(body: Sheet, columns: Mapping[int, Any]) -> list[Any]:
    """Return the first row's cells in some columns, where it has any."""
    return [x for k, x in enumerate(body.rows[0]) if k in columns and x not in ("", "-", None)]


def _unheaded(table: Table, sheet: Sheet) -> _Entries | None:
    width, rows = max(map(len, sheet.rows)), np.arange(len(sheet.rows))
    if width == 1:
        return _Entries({"state": _in_order(table, sheet)}, sheet.column(0), rows)
    is_numbered = all(text_of(action).isdecimal() for action in table.actions)
    is_matrix = len(rows) == len(table.states) and all(map(is_number, sheet.rows[0]))
    by_action = is_matrix and is_numbered and width == len(table.actions)
    for roles in _UNHEADED.get(width, ()):
        labels = {role: sheet.column(k) for k, role in enumerate(roles)}
        keys = [*zip(*labels.values(), strict=True)]
        shares = [
            np.mean([*map(_known(table, role).__contains__, map(text_of, column))])
            for role, column in labels.items()
        ]
        if min(shares) > 0.7 and len({*keys}) > 0.7 * len(keys):
            # The first column could also be the rewards of the first action.
            return None if by_action else _Entries(labels, sheet.column(width - 1), rows)
    if len(rows) == 1 and width == len(table.states):
        column = sheet._replace(rows=[[x] for x in sheet.rows[0]])
        return _Entries({"state": _in_order(table, column)}, [*sheet.rows[0]], rows.repeat(width))
    if by_action:
        actions = dict(enumerate(sorted(table.actions, key=int)))
        return _spread(sheet, _in_order(table, sheet), "action", actions)
    if is_matrix and width == len(rows) != len(table.actions):
        states = _in_order(table, sheet)
        return _spread(sheet, states, "next state", dict(enumerate(states)))
    return None


def _entries(table: Table, sheet: Sheet) -> tuple[Sheet, _Entries]:
    for row in range(min(_TOP, len(sheet.rows))):
        body, cells = sheet.below(row + 1), [*sheet.rows[row]]
        if body.rows and (found := _headed(table, body, cells)):
            return body, found
        if is_number(cells[-1]) or text_of(cells[0]) in _known(table, "state"):
            if found := _unheaded(table, body := sheet.below(row)):
                return body, found
            break
    raise ModelError(
        f"Cannot tell how the rewards in {sheet.name} are laid out. Head its columns state, action "
        f"(if that matters) and reward; or state and then each action. The states are "
        f"{name_some(table.states)}, and the actions are {name_some(table.actions)}."
    )


def _named(labels: Mapping[str, Any]) -> str:
    return ", ".join(f"{role} {label!r}" for role, label in labels.items())


def with_rewards(table: Table, sheet: Sheet, title: str = "") -> Table:
    """Return the transitions with the rewards that a sheet gives. Its `title` may say "costs"."""
    if (heading := table.headings.get(table.gain)) is not None:
        raise ModelError(
            f"{table.name} has the column {heading!r}, and {sheet.name} gives rewards too. Leave "
            f"that out, or pass {ignoring(heading)}."
        )
    body, entries = _entries(table, sheet)
    values, codes = body.numbers(entries.cells), {}
    for role, column in entries.labels.items():
        known = _known(table, role)
        codes[role] = np.array([known.get(spelling(label), BLANK) for label in column], np.int64)
    is_known = np.logical_and.reduce([x != BLANK for x in codes.values()])

    def labels(k: Any) -> str:
        return _named({role: column[k] for role, column in entries.labels.items()})

    def keys(columns: Mapping[str, Any]) -> Ints:
        sizes = [len(table.actions if role == "action" else table.states) for role in codes]
        return np.ravel_multi_index([columns[role] for role in codes], sizes, "clip")  # type: ignore[return-value]

    raise_faults(
        f"{body.at(entries.rows[k])}: {table.name} has no {labels(k)}. Its states are "
        f"{name_some(table.states)}."
        for k in np.flatnonzero(~is_known & ~np.isnan(values) & (values != 0))
        if not TOTAL.fullmatch(text_of(entries.labels["state"][k]))
    )
    given = keys(codes)
    order = np.flatnonzero(is_known)[np.argsort(given[is_known], kind="stable")]
    raise_faults(
        f"{body.place(entries.rows[order[k : k + 2]])}: there are two rewards for "
        f"{labels(order[k])}.\nKeep one. If the action tells them apart, head its column 'action'."
        for k in np.flatnonzero(np.diff(given[order]) == 0)
        if values[order[k]] != values[order[k + 1]]
    )
    wanted = keys(table.codes)
    found = np.append(order, -1)[np.searchsorted(given[order], wanted)]
    found[np.append(given, -1)[found] != wanted] = -1
    paid = np.append(values, np.nan)[found]
    is_outcome = np.logical_and.reduce([x != BLANK for x in table.codes.values()])
    is_outcome &= table.probabilities() > 0
    unpaid = np.flatnonzero(is_outcome & np.isnan(paid))
    raise_faults(
        f"{sheet.name} has no reward for {_named({r: table.label(r, row) for r in codes})}.\n"
        "Add one, even if it is 0."
        if (k := found[row]) < 0
        else f"{body.at(entries.rows[k])}: the reward of {labels(k)} is "
        + why_unread(entries.cells[k])
        for row in unpaid[np.unique(wanted[unpaid], return_index=True)[1]]
    )
    role = "cost" if "cost" in (entries.role, role_of(title)) else "reward"
    by_state = order[~np.isnan(values[order])] if len(codes) == 1 else order[:0]
    return replace(
        table,
        headings={**table.headings, role: role},
        numbers={
            **table.numbers,
            role: np.where(np.isnan(paid) & (table.codes["state"] != BLANK), 0, paid),
        },
        state_rewards={table.states[codes["state"][k]]: values[k] for k in by_state},
    )
