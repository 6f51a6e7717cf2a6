"""Reading a column that says where the process ends.

People flag either the rows of a terminal state or, as Gymnasium does, the rows that lead to one.
"""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.models.building.from_outcomes import occurring
from mdpkit.models.building.tables.headings import bare_key, ignoring
from mdpkit.models.building.tables.numerals import why_unread
from mdpkit.models.building.tables.table import BLANK, Table
from mdpkit.models.building.validation import raise_faults
from mdpkit.models.rows import Flags

#: The state added for steps that end the process without leading to a terminal state.
END = "(end)"
_OF_STEPS = ("done", "isdone", "terminated", "ended")


def final_value(table: Table, row: Any) -> float:
    """Return the number in the row that declares a terminal state. An empty cell is 0."""
    if not np.isnan(value := table.gains[row]):
        return float(value)
    if not (why := why_unread(table.cell(table.gain, row))).startswith("empty"):
        raise ModelError(f"{table.at(row)}: the final value is {why}")
    return 0.0


def _among(table: Table, role: str, rows: Flags) -> Flags:
    """Return which states a column has in some rows. A last entry, for `BLANK`, is false."""
    found = occurring(table.codes[role][rows], len(table.states) + 1)
    found[BLANK] = False
    return found


def _own_rows(table: Table, ends: Flags) -> tuple[Table, dict[Any, float]]:
    """Read flags that are on the rows of terminal states. Their rewards are final values."""
    values: dict[Any, float] = {}
    for row in np.flatnonzero(ends):
        state, value = table.label("state", row), final_value(table, row)
        if values.setdefault(state, value) != value:
            rows = np.flatnonzero(table.codes["state"] == table.codes["state"][row])
            raise ModelError(
                f"{table.place(rows)}: the state {state!r} is marked as terminal, but its rows "
                f"differ in their {table.gain}.\nGive it one row, with its final value."
            )
    return table.taking(np.flatnonzero(~ends)) if values else table, values


def _last_steps(table: Table, ends: Flags, terminal: Flags) -> tuple[Table, dict[Any, float]]:
    """Read flags that are on the steps that end the process."""
    values = {table.states[k]: 0.0 for k in np.flatnonzero(terminal)}
    successors = table.codes["next state"]
    if (loose := ends & ~terminal[successors]).any():
        if END in table.states:
            raise ModelError(f"{table.name}: the label {END!r} is needed for the end. Rename it.")
        codes = {**table.codes, "next state": np.where(loose, len(table.states), successors)}
        table, values[END] = replace(table, states=[*table.states, END], codes=codes), 0.0
    return table, values


def _read_outcomes(table: Table, listed: Collection[Any]) -> tuple[Table, dict[Any, float]]:
    heading = table.headings["terminal"]
    state, successor = table.codes["state"], table.codes["next state"]
    ends, moves = table.flags["terminal"] > 0, (successor != BLANK) & (successor != state)
    split = _among(table, "state", ends) & _among(table, "state", ~ends)
    entered, goes_on = _among(table, "next state", ends), _among(table, "next state", ~ends)
    if bare_key(heading) in _OF_STEPS:
        # The flag ends a step. It says nothing against the rows of the state that it leads to.
        paying = (table.gains != 0) | (table.numbers.get(f"{table.gain} rate", 0) != 0)
        active = _among(table, "state", moves | paying)
        is_listed = np.array([*(label in listed for label in table.states), False])
        return _last_steps(table, ends, entered & (~goes_on & ~active | is_listed))
    fits_states, fits_steps = not split.any(), not (entered & goes_on).any()
    if fits_states and not (fits_steps and moves[ends].any()):
        return _own_rows(table, ends)
    if fits_steps and not (fits_states and moves[entered[state]].any()):
        return _last_steps(table, ends, entered)
    rows = np.flatnonzero(ends if fits_states else split[state])[:8]
    raise ModelError(
        f"{table.place(rows)}: cannot tell whether the column {heading!r} marks the state or the "
        "next state as terminal.\nHead it 'done' if it marks the steps that end the process. Or "
        f"list the states with --terminal (terminal=), and pass {ignoring(heading)}."
    )


def read_endings(table: Table, listed: Collection[Any]) -> tuple[Table, dict[Any, float]]:
    """Return the table of transitions, and the final value of each state that is flagged.

    `listed` are the states that the user named as terminal.
    """
    heading, flags = table.headings["terminal"], table.flags["terminal"]
    has_state, has_action = table.codes["state"] != BLANK, table.codes["action"] != BLANK
    raise_faults(
        f"{table.at(row)}: the {heading!r} cell is {table.cell('terminal', row)!r}, not true or "
        f"false.\nCorrect it, or pass over the column with {ignoring(heading)}."
        for row in np.flatnonzero((flags < 0) & has_state & has_action)
    )
    table, declared = _own_rows(table, (flags > 0) & has_state & ~has_action)
    table, flagged = _read_outcomes(table, {*listed, *declared})
    return table, flagged | declared
