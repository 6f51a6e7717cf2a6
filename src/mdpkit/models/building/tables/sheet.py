"""A table's cells as they stand, before anything is known of its shape."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mdpkit.models.building.from_outcomes import Place
from mdpkit.models.building.tables.numerals import MARKS, parse, read_numbers
from mdpkit.models.building.tables.table import as_texts
from mdpkit.models.rows import Floats


def is_number(cell: Any) -> bool:
    """Whether a cell holds a number, under either decimal mark."""
    if isinstance(cell, str):
        return any(parse(cell, mark) == parse(cell, mark) for mark in MARKS)
    return isinstance(cell, int | float) and not isinstance(cell, bool) and cell == cell


def is_empty(cell: Any) -> bool:
    """Whether a cell holds nothing but spaces."""
    return not cell.strip() if isinstance(cell, str) else cell is None or cell != cell


class Sheet(NamedTuple):
    """Rows of cells, none of them empty, and with no empty cell at the end.

    `place` says where some rows are. In a data frame, labels keep their types.
    """

    name: str
    rows: list[Sequence[Any]]
    place: Place
    decimal: str | None = None
    point_is_usual: bool = True
    is_frame: bool = False

    @staticmethod
    def of(name: str, rows: Sequence[Sequence[Any]], place: Place, *more: Any) -> "Sheet":
        """Return the sheet without its empty rows, comments and margins."""
        kept, lines = [], []
        for line, row in enumerate(rows):
            stop = len(row)
            while stop and is_empty(row[stop - 1]):
                stop -= 1
            if stop and not str(row[0]).startswith(("# ", "##", "sep=", "```")):
                kept.append(row if stop == len(row) else row[:stop])
                lines.append(line)
        margin = 0
        while kept and all(is_empty(row[margin]) for row in kept):
            margin += 1
        kept, found = [row[margin:] for row in kept] if margin else kept, np.array(lines, int)
        return Sheet(name, kept, lambda some: place(found[some]), *more)

    def below(self, first: int) -> "Sheet":
        """Return the rows from one on."""
        return self._replace(rows=self.rows[first:], place=lambda some: self.place(some + first))

    def at(self, row: Any) -> str:
        """Say where a row is."""
        return self.place(np.array([row]))

    def column(self, k: int) -> list[Any]:
        """Return a column's cells."""
        return [row[k] if k < len(row) else "" for row in self.rows]

    def labels(self, cells: Sequence[Any]) -> list[Any]:
        """Return cells as labels, with None for an empty one."""
        return [None if is_empty(x) else x for x in cells] if self.is_frame else as_texts([*cells])

    def numbers(self, cells: Sequence[Any]) -> Floats:
        """Return cells as numbers, with NaN for any other."""
        return read_numbers(cells, self.decimal, self.point_is_usual)
