"""Matrices, and wide tables: a row for each state or pair, and a column for each next state."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.models.building.tables.endings import final_value
from mdpkit.models.building.tables.headings import Columns, Shape, bare_key, role_of
from mdpkit.models.building.tables.numerals import why_unread
from mdpkit.models.building.tables.sheet import Sheet, is_empty, is_number
from mdpkit.models.building.tables.table import BLANK, Table, table_of_columns, text_of
from mdpkit.models.building.tables.transitions import TOTAL
from mdpkit.models.building.validation import raise_faults
from mdpkit.models.labels import name_some
from mdpkit.models.rows import Floats, Ints

#: The headings are within this many rows, and the states within this many columns.
_TOP, _LEFT = 20, 4
#: What may stand around a next state's label in its heading, as in "p_low" and "P(low)".
_PREFIX = re.compile(r"(?i)(?:(?:p|pr|prob|probability|to|next|state)[ _.:(\[=]+)+|(?:→|->) *")
_SUFFIX = re.compile(r"(?i) *[(\[]%[)\]]$|[ _](?:prob|probability|next)$")
#: What a matrix may show for a zero.
_NOTHING = {"": 0, "-": 0, "–": 0, "—": 0, ".": 0, None: 0}


class Layout(NamedTuple):
    """Where a wide table's parts are.

    `states` is the column of the rows' labels, if they have any. `targets` gives the label of each
    column that names one of those, and `others` that of each column which is headed alike.
    """

    first_row: int
    headings: Sequence[Any]
    states: int | None
    targets: dict[int, Any]
    others: dict[int, Any]


def most_rows(width: int) -> int:
    """Return the most rows that a wide table has: 1,000 actions in each state, or few in all."""
    return max(20_000, 1000 * width)


def check_not_turned(table: Table, transpose: bool | None) -> None:
    """Raise if the user asked to transpose a table that has a row for each outcome."""
    if transpose:
        raise ModelError(f"{table.name} is no matrix, so leave out --transpose (transpose=).")


def _folded(label: Any) -> str:
    return re.sub(r"[\s_]+", " ", text_of(label).casefold()).removesuffix(".0")


def _split(heading: Any) -> tuple[str, str]:
    """Return what stands before a next state's label in a heading, and the label.

    >>> _split("p_low"), _split("P(on hold)"), _split("AA+ (%)")
    (('p_', 'low'), ('P(', 'on hold'), ('', 'AA+'))
    """
    text = _SUFFIX.sub("", text_of(heading))
    prefix = found[0] if (found := _PREFIX.match(text)) else ""
    label = text[len(prefix) :]
    return prefix, label[:-1] if prefix[-1:] in ("(", "[") else label


def _targets(headings: Sequence[Any], labels: list[Any]) -> tuple[dict[int, Any], dict[int, Any]]:
    """Return the columns whose headings name some labels, and the others that are headed alike."""
    exact = {text_of(label): label for label in labels if label is not None}
    given = {k: x for k, x in enumerate(headings) if x is not None}
    if found := {k: exact[text_of(x)] for k, x in given.items() if text_of(x) in exact}:
        return found, {k: x for k, x in given.items() if k not in found}
    known = {_folded(text): label for text, label in exact.items()}
    parts = {k: _split(heading) for k, heading in given.items()}
    prefixes = Counter(prefix for prefix, text in parts.values() if _folded(text) in known)
    usual = max(prefixes, key=prefixes.__getitem__, default=None)
    texts = {k: text for k, (prefix, text) in parts.items() if prefix == usual}
    named = {k: exact.get(x, known[_folded(x)]) for k, x in texts.items() if _folded(x) in known}
    return named, {k: text for k, text in texts.items() if k not in named}


def _is_numeric(cells: Sequence[Any]) -> bool:
    """Whether a run of cells is numbers, but for a slip."""
    given = [cell for cell in cells[:50] if not is_empty(cell) and cell not in _NOTHING]
    return 2 * sum(map(is_number, given)) > len(given) or not given


def _is_text(cells: Sequence[Any]) -> bool:
    """Whether a column has words, and no number at its top."""
    return not (_is_numeric(cells) or any(map(is_number, cells[:50])))


def _labelled(sheet: Sheet, first: int, shape: Shape) -> Layout | None:
    """Return the layout if the row above `first` has headings that name the labels below it."""
    body, headings = sheet.below(first), sheet.labels(sheet.rows[first - 1])
    if all(len(row) == len(headings) + 1 for row in body.rows[:_TOP]) and headings[0] is not None:
        # R writes no heading above the names of the rows.
        with_corner = _by_column(body, [None, *headings], first, [0])
        if with_corner and (not is_number(body.rows[0][0]) or not with_corner.others):
            return with_corner
    named = shape.candidates([x or "" for x in headings]).get("state", [])
    places = named if "state" in shape.named else [*named, *range(min(_LEFT, len(headings)))]
    return _by_column(body, headings, first, places)


def _by_column(body: Sheet, headings: list[Any], first: int, places: list[int]) -> Layout | None:
    best, top = None, body._replace(rows=body.rows[:_TOP])
    for place in places:
        labels = body.labels(body.column(place))
        if is_number(headings[place]):
            continue
        targets, others = _targets([None] * (place + 1) + headings[place + 1 :], labels)
        if role_of(headings[place]) == "state":
            anywhere = _targets([None if k == place else x for k, x in enumerate(headings)], labels)
            targets, others = anywhere if len(anywhere[0]) > len(targets) else (targets, others)
        fits = all(_is_numeric(top.column(k)) for k in [*targets][:3])
        if fits and len(targets) > (len(best.targets) if best else 0):
            best = Layout(first, headings, place, targets, others)
    return best


def _square(sheet: Sheet, first: int) -> Layout | None:
    """Return the layout of a square of numbers with labels on one side at most."""
    rows = sheet.rows[first:]
    count, widths = len(rows), Counter(map(len, rows))
    width, top = widths.most_common(1)[0][0], rows[0]
    if len(top) != width or not all(_is_numeric(row[1:]) for row in rows[1:3]):
        return None
    if width == count and _is_numeric(top):
        return Layout(first, [], None, {k: k for k in range(count)}, {})
    if width == count - 1 and len({*top}) == width > 1 and is_number(rows[1][0]):
        labels = sheet.labels(top)
        if not any(map(is_number, top)) or all(text_of(x).isdecimal() for x in top):
            return Layout(first + 1, labels, None, dict(enumerate(labels)), {})
    if width == count + 1 > 2 and not is_number(top[0]) and all(map(is_number, top[1:_TOP])):
        labels = sheet.labels([row[0] for row in rows])
        if len({*labels}) == count:
            return Layout(first, [], 0, dict(enumerate(labels, 1)), {})
    return None


def layout_of(sheet: Sheet, shape: Shape) -> Layout | None:
    """Return how a sheet is laid out, if it is a matrix or a wide table."""
    for row in range(min(_TOP, len(sheet.rows))):
        found = _labelled(sheet, row + 1, shape) if row + 1 < len(sheet.rows) else None
        if found := found or _square(sheet, row):
            return found
        if len(sheet.rows[row]) > 1 and all(map(is_number, sheet.rows[row][1:_TOP])):
            break
    return None


def _is_total(label: Any, is_last: bool) -> bool:
    return bool(TOTAL.fullmatch(str(label))) or (is_last and label == "All")


def _body(sheet: Sheet, layout: Layout) -> Sheet:
    """Return the rows of states, without totals and remarks."""
    body, named = sheet.below(layout.first_row), {*layout.targets.values()}
    if layout.states is not None:
        labels, rows = body.labels(body.column(layout.states)), body.rows
        kept = [
            k
            for k, (label, row) in enumerate(zip(labels, rows, strict=True))
            if not _is_total(label, k == len(rows) - 1)
            if len(row) > min(layout.states + 1, *layout.targets) or label in named
        ]
        whole, found = body, np.array(kept, int)
        body = whole._replace(rows=[rows[k] for k in kept], place=lambda x: whole.place(found[x]))
    width = max(len(layout.headings), max(layout.targets) + 1)
    raise_faults(
        f"{body.at(k)} has {len(row)} cells, but the table has {width} columns.\nPut quotes around "
        "any cell that holds the separator, and give every column a heading."
        for k, row in enumerate(body.rows)
        if len(row) > width
    )
    return body


def _roles(body: Sheet, layout: Layout, shape: Shape) -> dict[str, int]:
    """Return the columns that are no next states, by role."""
    if not layout.headings or layout.states is None:
        return {}
    labels = body.column(layout.states)
    has_choice = len({*labels}) < len(labels)

    def may_have_role(k: int, heading: Any) -> bool:
        # "R" and "Done" are likelier to be states than a reward and a flag.
        is_state = role_of(heading) in ("state", "next state", "probability", "rate", "low", "high")
        is_state |= k in layout.others and (
            role_of(heading) == "terminal" or (len(bare_key(heading)) < 3 and not has_choice)
        )
        return k != layout.states and k not in layout.targets and heading and not is_state

    headings = [
        x if may_have_role(k, x) or x in shape.named.values() or shape.ignores(x) else ""
        for k, x in enumerate(layout.headings)
    ]
    needs = replace(shape, required=(), optional=shape.roles, spare=())
    return needs.match(headings, body.name) | {"state": layout.states}


def _block(body: Sheet, columns: list[int]) -> Floats:
    """Return the numbers in some columns."""
    start, stop = columns[0], columns[-1] + 1
    rows = [row if len(row) >= stop else [*row, *[""] * (stop - len(row))] for row in body.rows]
    is_run = columns == [*range(start, stop)]
    picked = (row[start:stop] if is_run else [row[k] for k in columns] for row in rows)
    cells = [*chain.from_iterable(picked)]
    try:
        numbers = body.numbers(cells) if cells[0] not in _NOTHING else np.array([np.nan])
        if np.isnan(numbers).any():
            numbers = body.numbers([0 if x != x else _NOTHING.get(x, x) for x in cells])
    except TypeError as error:
        raise ModelError(f"{body.name}: a cell is no number ({error}).") from None
    return numbers.reshape(len(rows), -1)


def _misses(matrix: Floats, whole: float) -> Floats:
    """Return how far each row that is not all zeros is from summing to a whole."""
    with np.errstate(all="ignore"):
        return np.abs(np.nansum(matrix[(matrix != 0).any(axis=1)], axis=1) / whole - 1)


def _is_whole(matrix: Floats) -> bool:
    return any((_misses(matrix, whole) < 0.005).all() for whole in (1, 100))


def _chances(body: Sheet, layout: Layout, taken: set[int], shape: Shape) -> tuple[Any, Floats]:
    """Return the label of each next state's column, and the numbers in those.

    A column that names no row is a terminal state, unless the rows are complete without it.
    """
    last = len(layout.headings) - 1
    others = {k: x for k, x in layout.others.items() if not _is_text(body.column(k))}
    found = {
        k: label
        for k, label in sorted((layout.targets | others).items())
        if k not in taken and not _is_total(label, k == last)
        if not (layout.headings and shape.ignores(layout.headings[k]))
    }
    if not found or not body.rows:
        raise ModelError(f"{body.name} has no row or no column for a state.")
    matrix = _block(body, [*found])
    own = matrix[:, [k in layout.targets for k in found]]
    if own.shape != matrix.shape and _is_whole(own):
        misses = [min(_misses(x, whole).sum() for whole in (1, 100)) for x in (own, matrix)]
        if misses[0] <= misses[1] + 1e-12 and (own != 0).any(axis=1).all():
            return {k: x for k, x in found.items() if k in layout.targets}, own
    return found, matrix


def table_of_sheet(
    sheet: Sheet, layout: Layout, shape: Shape, transpose: bool | None, options: Any
) -> Table:
    """Return the table with a row for each entry that is not zero."""
    body = _body(sheet, layout)
    roles = _roles(body, layout, shape)
    targets, matrix = _chances(body, layout, {*roles.values()}, shape)
    columns = {role: body.column(k) for role, k in roles.items()}
    own = [*targets.values()] if layout.states is None else body.labels(body.column(layout.states))
    columns["state"], nexts = own, [*targets.values()]
    if "action" in columns:
        columns["action"] = body.labels(columns["action"])
    raise_faults(_faults(body, columns, targets, matrix))
    if options.get("terminal") is None:
        raise_faults(_renamed(body, own, nexts))
    if transpose:
        if len(columns) > 1:
            raise ModelError(f"{sheet.name} has other columns, so it cannot be transposed.")
        columns["state"], nexts, matrix = nexts, own, matrix.T
    elif transpose is None and len(columns) == 1 and _is_whole(matrix.T) and not _is_whole(matrix):
        raise ModelError(
            f"{sheet.name}: the columns sum to 1, and the rows do not.\nIf each column holds the "
            "chances of leaving one state, pass --transpose (transpose=True)."
        )
    named = Columns(layout.headings, roles)
    keys = table_of_columns(
        sheet.name, named.named, columns, body.place, sheet.decimal, sheet.point_is_usual
    )
    used = {**roles, **{str(k): k for k in targets}}
    texts = ["" if x is None or _is_total(x, True) else x for x in layout.headings]
    keys = replace(keys, unused=Columns(texts, used).unused)
    return _unpivoted(keys, nexts, matrix, bool(transpose), bool(options.get("normalize")))


def _renamed(body: Sheet, own: list[Any], nexts: list[Any]) -> Iterator[str]:
    """Find a row and a column that differ in name, where the rest are in the same order."""
    rows = dict.fromkeys(own)
    differing = [(a, b) for a, b in zip(rows, nexts, strict=False) if a != b]
    if len(differing) < len(rows) and not any(a in nexts or b in rows for a, b in differing):
        for row, column in differing:
            yield (
                f"{body.at(own.index(row))}: the row {row!r} stands where the columns have "
                f"{column!r}.\nIf they are one state, spell it alike. If {column!r} is terminal, "
                "say so with --terminal (terminal=)."
            )


def _faults(body: Sheet, columns: Any, targets: dict[int, Any], matrix: Floats) -> Iterator[str]:
    places, seen = [*targets], {}  # type: ignore[var-annotated]
    roles = [role for role in ("state", "action", "step") if role in columns]
    for row, key in enumerate(zip(*(columns[role] for role in roles), strict=False)):
        if row >= len(body.rows):
            yield f"{body.name} has no row for the state {key[0]!r}."
        elif None in key:
            yield f"{body.at(row)}: this row has no {roles[key.index(None)]}. Fill it in."
        elif seen.setdefault(key, row) != row:
            yield (
                f"{body.place(np.array([seen[key], row]))}: there are two rows for "
                f"{name_some(key)}.\nIf a column tells them apart, name it with --column "
                'action=HEADING (columns={"action": "HEADING"}). If these are several matrices, '
                "give each a sheet or file of its own."
            )
        elif len(body.rows[row]) <= places[0]:
            yield f"{body.at(row)}: the row of {key[0]!r} is empty. For a terminal state, write 0."
    for row, k in np.argwhere(np.isnan(matrix)):
        why = why_unread(body.rows[row][places[k]])
        yield f"{body.at(row)}: the chance of going to {targets[places[k]]!r} is {why}"


def _final_values(keys: Table, used: Ints) -> dict[Any, float]:
    """Return the rewards of the states whose rows are all zeros."""
    values: dict[Any, float] = {}
    for row in np.flatnonzero(~np.isin(keys.codes["state"], keys.codes["state"][np.unique(used)])):
        state, value = keys.label("state", row), final_value(keys, row)
        if values.setdefault(state, value) != value:
            raise ModelError(
                f"{keys.at(row)}: the state {state!r} leads nowhere, so it is terminal, but its "
                f"rows differ in their {keys.gain}.\nGive it one row, with its final value."
            )
    return {state: value for state, value in values.items() if value}


def _unpivoted(keys: Table, nexts: list[Any], matrix: Floats, turned: bool, counts: bool) -> Table:
    rows, columns = np.nonzero(matrix)
    entered = np.flatnonzero(np.bincount(columns)).tolist()
    states = {
        x: k for k, x in enumerate(dict.fromkeys([*keys.states, *(nexts[k] for k in entered)]))
    }
    successors = np.array([states.get(label, BLANK) for label in nexts], np.int32)[columns]
    entries, role = matrix[rows, columns], "probability"
    stays = successors == keys.codes["state"][rows]
    if (entries[stays] < 0).any() and (
        np.abs(matrix.sum(axis=1)) <= 0.005 * np.abs(matrix).max(axis=1)
    ).all():
        # A generator: its diagonal only makes each row sum to 0.
        rows, columns, successors, entries = (
            x[~stays] for x in (rows, columns, successors, entries)
        )
        role = "rate"
    elif not counts and len(entries) and np.median(_misses(matrix, 100)) < 0.005:
        entries = entries / 100
    origins = columns if turned else rows
    return replace(
        keys,
        states=[*states],
        codes={**{k: x[rows] for k, x in keys.codes.items()}, "next state": successors},
        headings={**keys.headings, role: role},
        numbers={**{k: x[rows] for k, x in keys.numbers.items()}, role: entries},
        flags={k: x[rows] for k, x in keys.flags.items()},
        cell=lambda role, row: keys.cell(role, rows[row]),
        place=lambda some: keys.place(origins[some]),
        state_rewards=_final_values(keys, rows),
    )
