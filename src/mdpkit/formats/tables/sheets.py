"""What the table formats share: finding the headings."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any, NamedTuple

from mdpkit.errors import ModelError
from mdpkit.models.building.tables.headings import Shape
from mdpkit.models.building.tables.sheet import is_number
from mdpkit.models.building.tables.table import holds_numbers, text_of
from mdpkit.models.labels import name_some

#: The headings must be within this many rows of the top.
HEADING_ROWS = 100


class SheetsError(ModelError):
    """Several sheets of a workbook hold a table of the shape that is wanted."""

    titles: Sequence[str] = ()

    @staticmethod
    def of(path: Any, titles: list[str]) -> "SheetsError":
        """Return the error for some sheets."""
        error = SheetsError(
            f"{path}: the sheets {name_some(titles)} each hold such a table. "
            "Choose one with --sheet (sheet=)."
        )
        error.titles = titles
        return error


class Header(NamedTuple):
    """The row most like a table's headings. `fit` is how many required columns it has.

    Where columns are given by position, the cells are their numbers, above the first row.
    """

    is_enough: bool
    fit: int
    row: int
    cells: Sequence[Any]


def _numbered(rows: list[Sequence[Any]], shape: Shape) -> Header | None:
    """Find the first row of a table whose columns are given by position."""
    if (positions := shape.positions) is None:
        return None
    base = int(str(shape.named["state"])) - positions["state"]
    places = [k for role, k in positions.items() if holds_numbers(role)]
    for number, cells in enumerate(rows):
        texts = [text_of(cell) for cell in cells]
        if len(texts) > 1 and texts in ([str(k + x) for k in range(len(texts))] for x in (0, 1)):
            return None  # These numbers are the headings.
        if len(cells) > max(positions.values()):
            read = [is_number(cells[k]) for k in places]
            if any(read) or not places:
                headings = [str(k + base) if text else "" for k, text in enumerate(texts)]
                headings = [
                    str(k + base) if k in positions.values() else x for k, x in enumerate(headings)
                ]
                return Header(True, len(shape.required) - (not all(read)), number - 1, headings)
    return None


def find_header(rows: Iterable[Sequence[Any]], shape: Shape) -> Header:
    """Return the first row with all the headings, or else the nearest thing to one."""
    best, rows = Header(False, -1, 0, []), islice(rows, HEADING_ROWS)
    if shape.positions and (numbered := _numbered(rows := list(rows), shape)):
        return numbered
    for number, cells in enumerate(rows):
        if any(str(cell).strip() for cell in cells):
            # Asking each cell of a large matrix for its role would take longer than reading it.
            is_matrix = len(cells) > 50 and all(map(is_number, cells[1:6]))
            found = shape.candidates(cells) if len(cells) > 1 and not is_matrix else {}
            fit = len(shape.required) - len(shape.missing(found))
            # One match may be chance: "a" is a label as well as a heading.
            header = Header(not shape.lacking(found), fit if fit > 1 else 0, number, cells)
            if fit == len(shape.required):
                return header._replace(fit=fit)
            best = max(best, header, key=lambda x: x[:2])
    return best
