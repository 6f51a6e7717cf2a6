"""The columns that matter in a table, with labels as integer codes and numbers as floats."""

import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdpkit.errors import ModelError
from mdpkit.models.building.from_outcomes import Place
from mdpkit.models.building.tables.headings import KEY, LABEL_ROLES, MARGIN
from mdpkit.models.building.tables.numerals import read_numbers
from mdpkit.models.rows import Floats

Codes = NDArray[np.int32]
#: Given labels as they were found, returns them as they are meant, with None for an empty cell.
Tidy = Callable[[list[Any]], list[Any]]

BLANK = -1
#: The one action of a Markov chain.
STEP = "step"
_TRUTHS = {
    **dict.fromkeys(["true", "t", "yes", "y", "x", "1", "1.0", "wahr", "vrai"], 1),
    **dict.fromkeys(["false", "f", "no", "n", "", "0", "0.0", "falsch", "faux"], 0),
}


def holds_numbers(role: str) -> bool:
    """Whether the cells of a role's column are numbers."""
    return role not in (*LABEL_ROLES, "terminal", MARGIN) and not role.startswith(KEY)


@dataclass(frozen=True)
class Table:
    """A table's columns, by role.

    Attributes
    ----------
    name : str
        What to call the table in messages.
    headings : mapping
        The heading of each role's column, from left to right.
    states, actions : list
        The distinct labels in order of first appearance, the state column before the next state's.
    codes : mapping
        For each column of labels, positions in those lists; `BLANK` for an empty cell.
    numbers : mapping
        For each column of numbers, floats; NaN where a cell holds none.
    cell : callable
        ``cell(role, row)`` is a cell that is no label, as it was found.
    flags : mapping
        For the terminal column, and for whether the `MARGIN` starts with "#": 1 for true, 0 for
        false and −1 for neither.
    unused : tuple of str
        The headings of the other columns.
    keys : mapping
        For each further column of labels, its distinct labels and each row's position among them.
    state_rewards : mapping
        What each state pays, where that is how rewards were given. It is a terminal state's value.
    """

    name: str
    headings: Mapping[str, Any]
    states: list[Any]
    actions: list[Any]
    codes: Mapping[str, Codes]
    numbers: Mapping[str, Floats]
    cell: Callable[[str, Any], Any]
    place: Place
    flags: Mapping[str, NDArray[np.int8]] = field(default_factory=dict)
    unused: tuple[str, ...] = ()
    keys: Mapping[str, tuple[list[Any], Codes]] = field(default_factory=dict)
    state_rewards: Mapping[Any, float] = field(default_factory=dict)

    @property
    def gain(self) -> str:
        """The role of what a step pays: "reward" or "cost"."""
        return "cost" if "cost" in self.headings or "cost rate" in self.headings else "reward"

    @cached_property
    def gains(self) -> Floats:
        """What each row pays at once: 0 in a table that has only an amount per unit of time."""
        return (
            self.numbers[self.gain]
            if self.gain in self.numbers
            else np.zeros(len(self.codes["state"]))
        )

    def label(self, role: str, row: Any) -> Any:
        """Return the label in a cell, or None if it is empty."""
        code = self.codes[role][row]
        return None if code == BLANK else (self.actions if role == "action" else self.states)[code]

    def at(self, row: Any) -> str:
        """Say where a row is."""
        return self.place(np.array([row]))

    def probabilities(self) -> Floats:
        """Return the probability column as fractions, also if its heading says per cent."""
        if "rate" in self.numbers:
            return self.numbers["rate"]
        if "probability" not in self.numbers:
            return np.full(len(self.codes["state"]), np.nan)  # Intervals stand in for them.
        return self.fractions("probability")

    def fractions(self, role: str) -> Floats:
        """Return a column of chances, divided by 100 if its heading says per cent."""
        given = self.numbers[role]
        in_percent = "%" in str(self.headings[role]) and (given > 1).any()
        return given / 100 if in_percent else given

    def tidied(self, tidy: Tidy) -> "Table":
        """Return the table with its labels tidied. Those that turn out equal are merged."""
        states, state_map = _merged(self.states, tidy)
        actions, action_map = _merged(self.actions, tidy)
        codes = {}
        for role, old in self.codes.items():
            mapping = action_map if role == "action" else state_map
            codes[role] = old if mapping is None else mapping[old]
        keys = {}
        for role, (labels, old) in self.keys.items():
            labels, mapping = _merged(labels, tidy)
            keys[role] = labels, old if mapping is None else mapping[old]
        return replace(self, states=states, actions=actions, codes=codes, keys=keys)

    def taking(self, rows: NDArray[Any]) -> "Table":
        """Return the table of only these rows, and only the labels in them."""
        codes = {role: column[rows] for role, column in self.codes.items()}
        states = _renumber(self.states, [codes[role] for role in state_roles(codes)])
        actions = _renumber(self.actions, [codes["action"]])
        return replace(
            self,
            states=states,
            actions=actions,
            codes=codes,
            numbers={role: column[rows] for role, column in self.numbers.items()},
            flags={role: column[rows] for role, column in self.flags.items()},
            keys={role: (labels, own[rows]) for role, (labels, own) in self.keys.items()},
            cell=lambda role, row: self.cell(role, int(rows[row])),
            place=lambda positions: self.place(rows[positions]),
        )


def state_roles(roles: Any) -> list[str]:
    """Return those of the roles whose cells are states, in the order that numbers them."""
    return [role for role in ("state", "next state") if role in roles]


def _renumber(labels: list[Any], columns: list[Codes]) -> list[Any]:
    """Number the labels in use by first appearance, in place, and return them."""
    joined = np.concatenate(columns)
    first = np.full(len(labels) + 1, len(joined))
    np.minimum.at(first, joined, np.arange(len(joined)))
    order = np.argsort(first[:-1])[: np.count_nonzero(first[:-1] < len(joined))]
    mapping = np.full(len(labels) + 1, BLANK, np.int32)
    mapping[order] = np.arange(len(order))
    for column in columns:
        column[:] = mapping[column]
    return [labels[index] for index in order.tolist()]


def _merged(labels: list[Any], tidy: Tidy) -> tuple[list[Any], Codes | None]:
    tidy_labels = tidy(labels)
    if tidy_labels is labels:
        return labels, None
    distinct = [label for label in dict.fromkeys(tidy_labels) if label is not None]
    codes = {None: BLANK} | {label: code for code, label in enumerate(distinct)}
    return distinct, np.array([*map(codes.__getitem__, tidy_labels), BLANK], np.int32)


def text_of(cell: Any) -> str:
    """Return a label as a file holds it. A spreadsheet's 7.0 is "7"."""
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e16:
        return str(int(cell))
    return unicodedata.normalize("NFC", str(cell).strip())


def spelling(label: Any) -> str:
    """Return the text by which a label is matched. The state (3, 4) may also be typed 3,4."""
    return ",".join(map(text_of, label)) if isinstance(label, tuple) else text_of(label)


def as_texts(labels: list[Any]) -> list[Any]:
    """The `Tidy` of files: labels are text, without spaces around them, in one Unicode form."""
    try:
        joined = "\0".join(labels)
    except TypeError:
        pass
    else:
        unpadded = joined.split(None, 1) == [joined] or list(map(str.strip, labels)) == labels
        if unpadded and all(labels) and unicodedata.is_normalized("NFC", joined):
            return labels
    return [None if cell is None or cell != cell else text_of(cell) or None for cell in labels]


class Cells:
    """How to read columns that are lists of cells. A column of numbers may be an array already."""

    def encode(self, columns: Sequence[Any]) -> tuple[list[Any], list[Codes]]:
        """Return the distinct cells of some columns, and each column as positions among them."""
        try:
            codes = {cell: code for code, cell in enumerate(dict.fromkeys(chain(*columns)))}
        except TypeError as error:
            raise ModelError(f"Every label must be hashable, like a tuple: {error}.") from None
        return list(codes), [
            np.fromiter(map(codes.__getitem__, column), np.int32, len(column)) for column in columns
        ]

    def numbers(
        self, columns: Sequence[Any], decimal: str | None, point_is_usual: bool
    ) -> list[Floats]:
        """Read columns of one length together, since one may show the decimal mark of another."""
        return np.split(read_numbers(list(chain(*columns)), decimal, point_is_usual), len(columns))

    def hashed(self, column: Any) -> NDArray[np.bool_]:
        """Return which cells start with "#"."""
        return np.array([isinstance(x, str) and x.lstrip()[:1] == "#" for x in column], bool)

    def cell(self, column: Any, row: int) -> Any:
        """Return one cell."""
        return column[row]


LISTS = Cells()


def table_of_columns(
    name: str,
    headings: Mapping[str, Any],
    columns: Mapping[str, Any],
    place: Place,
    decimal: str | None,
    point_is_usual: bool = True,
    cells: Cells = LISTS,
    unused: tuple[str, ...] = (),
) -> Table:
    """Build a table from a column for each role. Without actions, every row has `STEP`."""
    roles = state_roles(columns)
    states, state_codes = cells.encode([columns[role] for role in roles])
    actions, action_codes = [STEP], np.zeros(len(state_codes[0]), np.int32)
    if "action" in columns:
        actions, (action_codes,) = cells.encode([columns["action"]])
    encoded = {role: cells.encode([columns[role]]) for role in columns if role.startswith(KEY)}
    keys = {role: (labels, own) for role, (labels, (own,)) in encoded.items()}
    codes = dict(zip(roles, state_codes, strict=True), action=action_codes)
    others = {role: column for role, column in columns.items() if role not in codes}
    numbers = {role: column for role, column in columns.items() if holds_numbers(role)}
    if unread := [role for role in numbers if not isinstance(numbers[role], np.ndarray)]:
        values = cells.numbers([numbers[role] for role in unread], decimal, point_is_usual)
        numbers.update(zip(unread, values, strict=True))
    flags = {}
    if MARGIN in columns:
        flags[MARGIN] = cells.hashed(columns[MARGIN]).astype(np.int8)
    if "terminal" in columns:
        words, (positions,) = cells.encode([columns["terminal"]])
        truths = [_TRUTHS.get((word or "").lower(), -1) for word in as_texts(words)]
        flags["terminal"] = np.array(truths, np.int8)[positions]

    def cell(role: str, row: Any) -> Any:
        return cells.cell(others[role], int(row))

    return Table(name, headings, states, actions, codes, numbers, cell, place, flags, unused, keys)
