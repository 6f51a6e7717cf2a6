"""Reading a log of observed transitions from a file, a data frame or rows."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence, Sized
from typing import Any, NamedTuple

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.formats.registry import format_of, is_table
from mdpkit.learning.offline.sequences import ID, SEQUENCES, TIME, as_steps
from mdpkit.models.building.from_frame import is_frame, table_of_frame
from mdpkit.models.building.from_outcomes import name_rows
from mdpkit.models.building.misspellings import is_error_cell, lookalikes
from mdpkit.models.building.tables.comments import commented_rows
from mdpkit.models.building.tables.fields import joined
from mdpkit.models.building.tables.headings import HeadingsError, Shape, role_of
from mdpkit.models.building.tables.numerals import why_unread
from mdpkit.models.building.tables.table import BLANK, Table, table_of_columns, text_of
from mdpkit.models.building.validation import raise_faults
from mdpkit.models.observations import as_label
from mdpkit.models.rows import Flags, Floats, Ints

#: Headings that say that the process ended; that an episode is over, for whatever reason; and
#: that it was cut short.
_TERMINATED = ("terminated", "terminal", "terminals", "isterminal", "termination", "terminations")
_DONE = ("ended", "done", "dones", "isdone")
_TRUNCATED = (
    *("truncated", "truncation", "truncations", "istruncated"),
    *("timelimittruncated", "timeout", "timeouts"),
)
#: The options that say how a table is laid out.
_LAYOUT = ("decimal", "encoding", "sheet", "ignore", "gaps")
_COUNTS = ("count", "counts", "frequency", "probability", "prob", "weight")
_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_ROLES = ("state", "action", "reward", "next state")
_STEPS = Shape(
    _ROLES,
    ("cost",),
    "A log has a row per step, with the columns state and next state; or else id, time and state. "
    "It may have an action, and a reward or cost.",
    spare=("action", "reward"),
    words={ID: SEQUENCES.words[ID], TIME: SEQUENCES.words[TIME], "cut": "truncat.*|time ?outs?"},
)


class Observed(NamedTuple):
    """Transitions as positions among labels. A step that ended may have a `BLANK` successor."""

    states: list[Any]
    actions: list[Any]
    state: Ints
    action: Ints
    reward: Floats
    successor: Ints
    ended: Flags
    cut: Flags
    is_cost: bool
    unused_columns: tuple[str, ...]


def _heading(headings: Sequence[Any], keys: tuple[str, ...]) -> Any:
    known = {re.sub(r"[\W_]", "", str(name).casefold()): name for name in headings}
    return next((known[key] for key in keys if key in known), None)


class _Columns(NamedTuple):
    """A log's transitions, and for each step whether the process ended or was cut short."""

    table: Table
    ended: Flags
    cut: Flags
    unused: tuple[str, ...] = ()


def _truths(flags: Table, question: str) -> Flags:
    """Read a column of true and false, which `flags` holds in the place of the actions."""
    truths, codes = [_TRUTH.get(text_of(x).lower()) for x in flags.actions], flags.codes["action"]
    raise_faults(
        f"{flags.at(row)}: {flags.label('action', row)!r} does not say whether the episode "
        f"{question}. Write true or false, or 1 or 0."
        for row in np.flatnonzero(np.array([x is None for x in [*truths, False]])[codes])
    )
    return np.array([*truths, False], bool)[codes]


def _from_columns(log: Any, columns: Any, layout: dict[str, Any]) -> _Columns:
    def read(shape: Shape) -> Table:
        if is_frame(log):
            return table_of_frame(log, shape, **layout)
        if not is_table(log):
            raise ModelError(f"{log}: a log is read from a table, such as a .csv file.")
        return format_of(log).read_table(log, shape, **layout)

    if isinstance(columns, list | tuple):
        columns = {role: k + 1 for k, role in enumerate(columns) if role}
    named, gaps, ignore = dict(columns or {}), layout.pop("gaps", None), layout.pop("ignore", None)
    over, cut = named.pop("ended", None), named.pop("truncated", None)
    shape = SEQUENCES if named.keys() & {"id", "time"} else _STEPS
    try:
        table = read(shape.naming(named, ignore))
    except HeadingsError as error:
        try:
            table = read((shape := SEQUENCES).naming(named, ignore))
        except HeadingsError:
            raise error from None
        except ModelError:
            if any(role_of(role) == "next state" for role in named):
                raise error from None
            raise
    if gaps is not None and shape is not SEQUENCES:
        raise ModelError(f"{table.name} gives each step's next state, so leave out gaps=.")
    comments = commented_rows(table)

    def uncommented(table: Table) -> Table:
        return table if comments is None else table.taking(np.flatnonzero(~comments))

    def flags(heading: Any, question: str) -> Flags:
        own = shape.excusing("reward").naming(named | {"action": heading}, ignore)
        return _truths(uncommented(read(own)), question)

    table = joined(uncommented(table))
    spare = tuple(x for x in table.unused if not shape.naming(None, ignore).ignores(x))
    if (heading := _heading(spare, _COUNTS)) is not None:
        raise ModelError(
            f"{table.name} has a column {heading!r}, so its rows seem to be totals, not single "
            "steps. Read it with load(..., normalize=True), or remove the column."
        )
    over = _heading(spare, _TERMINATED + _DONE) if over is None else over
    cut = _heading(spare, _TRUNCATED) if cut is None else cut
    ended = was_cut = np.zeros(len(table.codes["state"]), bool)
    if over is not None:
        ended = flags(over, "ended")
    if cut is not None:
        was_cut = flags(cut, "was cut short")
        # A step may both terminate and be truncated. "done" only says that it did either.
        ended = ended if _heading([over], _TERMINATED) else ended & ~was_cut
    if shape is SEQUENCES:
        table, ended, was_cut = as_steps(table, ended, was_cut, gaps, layout.get("decimal"))
    unused = tuple(name for name in table.unused if name not in (str(over), str(cut)))
    return _Columns(table, ended, was_cut, unused)


def _from_rows(log: Any) -> _Columns:
    try:
        rows = list(log)
    except TypeError:
        raise ModelError(f"The log must be a file, a data frame or rows, not {log!r}.") from None
    for k, row in enumerate(rows):
        if isinstance(row, str | Mapping) or not isinstance(row, Sized) or not 4 <= len(row) <= 6:
            raise ModelError(
                f"row {k + 1}: expected (state, action, reward, next_state[, ended]), not {row!r}."
            )
    cells = {role: [as_label(row[k]) for row in rows] for k, role in enumerate(_ROLES)}
    endings = cells | {"action": [as_label(row[4]) if len(row) > 4 else False for row in rows]}
    headings = dict(zip(_ROLES, _ROLES, strict=True))
    table, flags = (
        table_of_columns("the log", headings, columns, name_rows, ".").tidied(
            lambda labels: [None if label != label else label for label in labels]
        )
        for columns in (cells, endings)
    )
    cut = np.array([len(row) > 5 and bool(row[5]) for row in rows], bool)
    return _Columns(table, _truths(flags, "ended"), cut)


def _error_cells(table: Table) -> Iterator[str]:
    for role, codes in table.codes.items():
        labels = table.actions if role == "action" else table.states
        broken = [code for code, label in enumerate(labels) if is_error_cell(label)]
        for row in np.flatnonzero(np.isin(codes, broken)).tolist():
            yield f"{table.at(row)}: the {role} is {labels[codes[row]]}. Correct its formula."


def _respellings(table: Table) -> Iterator[str]:
    """Find "Run" beside "run". A log has no sums to give it away, and its counts would be split."""
    for role, labels in (("state", table.states), ("action", table.actions)):
        for first, second, *_ in lookalikes(labels):
            rows = [np.flatnonzero(table.codes[role] == code) for code in (first, second)]
            if all(map(len, rows)):
                yield (
                    f"{table.at(min(rows, key=len)[0])}: the {role}s {labels[first]!r} and "
                    f"{labels[second]!r} look like one label typed in two ways.\nCorrect it. If "
                    "both are meant, pass the log as a data frame, whose labels are taken as given."
                )


def read_log(log: Any, columns: Mapping[str, Any] | None = None, **layout: Any) -> Observed:
    """Read and check a log; see `estimate`."""
    if isinstance(log, Observed):
        return log
    is_file = isinstance(log, str | os.PathLike)
    for name in layout:
        if name not in _LAYOUT:
            raise ModelError(
                f"There is no keyword {name!r}." + " Did you mean minimize?" * (name == "minimise")
            )
        if not is_file and (name in ("encoding", "sheet") or not is_frame(log)):
            raise ModelError(f"{name}= does not apply to a log that is a {type(log).__name__}.")
    if is_file or is_frame(log):
        table, ended, cut, unused = _from_columns(log, columns, layout)
    elif columns:
        raise ModelError("columns= names the headings of a table, and these rows have none.")
    else:
        table, ended, cut, unused = _from_rows(log)
    role = "cost" if "cost" in table.numbers else "reward"
    state, action, successor = (table.codes[r] for r in ("state", "action", "next state"))
    used, reward = (state != BLANK) | (successor != BLANK), table.gains
    used |= (action != BLANK) & ("action" in table.headings)
    used |= ~np.isnan(reward) & (role in table.numbers)

    def fault(row: int) -> str:
        if np.isfinite(reward[row]):
            empty = [name for name in table.codes if table.label(name, row) is None]
            return f"{table.at(row)}: this row has no {' or '.join(empty)}."
        why = why_unread(table.cell(role, row)) if np.isnan(reward[row]) else "not finite."
        return f"{table.at(row)}: the {role} is {why}"

    blank = (state == BLANK) | (action == BLANK) | ((successor == BLANK) & ~ended)
    raise_faults(map(fault, np.flatnonzero(used & (blank | ~np.isfinite(reward))).tolist()))
    raise_faults(_error_cells(table))
    if is_file:
        raise_faults(_respellings(table))
    if not used.any():
        raise ModelError(f"There are no transitions in {table.name}.")
    state, action, successor = (
        column[used].astype(np.int64) for column in (state, action, successor)
    )
    steps = state, action, reward[used], successor, ended[used], cut[used]
    return Observed(list(table.states), list(table.actions), *steps, role == "cost", unused)
