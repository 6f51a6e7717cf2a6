"""Reading a map that is drawn in characters."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mdpkit.errors import ModelError
from mdpkit.models.rows import Flags


@dataclass(frozen=True, eq=False)
class GridMap:
    """A rectangle of characters that remembers where in the text each one stood."""

    symbols: NDArray[np.str_]
    first_line: int = 1
    first_column: int = 1
    spacing: int = 1

    @staticmethod
    def read(
        text: str | Iterable[str], first_line: int = 1, may_be_spaced: bool = True
    ) -> "GridMap":
        """Read rows of equal length, less their margins and any spaces between all cells."""
        is_text = isinstance(text, str)
        text = text.splitlines() if isinstance(text, str) else text
        rows = list(text) if isinstance(text, Iterable) else [text]
        if not all(isinstance(row, str) for row in rows):
            raise ModelError("A map must be text with a line for each row, or a list of rows.")
        rows = [row.rstrip("\r\n").replace("\t", " ") for row in rows]
        is_quoted = rows[:1] == [""]
        span = _drawn_rows(rows, is_quoted)
        rows, first_line = rows[span], first_line + span.start
        indent, spacing, width = _columns(rows, is_text, is_quoted, may_be_spaced)
        lines = [row[indent:width:spacing] for row in rows]
        for number, line in enumerate(lines):
            if len(line) != len(lines[0]):
                raise ModelError(
                    f"Line {first_line + number} of the map has {len(line)} cells, but line "
                    f"{first_line} has {len(lines[0])}. Make every row equally long."
                )
        symbols = np.array(lines).view("U1").reshape(len(lines), -1)
        return GridMap(symbols, first_line, indent + 1, spacing)

    def where(self, characters: Iterable[str]) -> Flags:
        """Return, for each cell, whether it shows one of the characters."""
        return np.isin(self.symbols.view(np.uint32), [ord(c) for c in characters])

    def place(self, cells: Flags) -> str:
        """Return words that point at the first of some cells."""
        row, column = np.argwhere(cells)[0]
        return (
            f"Line {self.first_line + row}, column {self.first_column + self.spacing * column} "
            "of the map"
        )

    def check_known(self, characters: Iterable[str], advice: str) -> None:
        """Raise at the first cell that shows another character."""
        if (unknown := ~self.where(characters)).any():
            symbol = str(self.symbols[unknown][0])
            raise ModelError(f"{self.place(unknown)}: {symbol!r} has no meaning. {advice}")


def _drawn_rows(rows: list[str], is_quoted: bool) -> slice:
    """Return the rows of the map. One of only spaces counts if it is as long as its neighbour."""
    filled = [number for number, row in enumerate(rows) if row.strip()]
    if not filled:
        raise ModelError("The map is empty.")
    # Text that begins with a line break is a block in quotes, whose last line holds their indent.
    first, last, end = filled[0], filled[-1], len(rows) - is_quoted
    while first > 0 and len(rows[first - 1]) == len(rows[first]):
        first -= 1
    while last + 1 < end and len(rows[last + 1]) == len(rows[last]):
        last += 1
    return slice(first, last + 1)


def _columns(
    rows: list[str], is_text: bool, is_quoted: bool, may_be_spaced: bool
) -> tuple[int, int, int]:
    """Return where the cells begin, the step between them, and where they end.

    Spaces at the sides are cells if the rows make a rectangle, and are either items of a list or
    draw their floor with spaces.
    """
    filled = [row for row in rows if row.strip()]
    indent = min(len(row) - len(row.lstrip()) for row in filled)
    width = max(len(row.rstrip()) for row in filled)
    has_dots = any("." in row or "F" in row for row in rows)
    is_rectangle = len({len(row) for row in rows}) == 1
    is_exact = is_rectangle and not is_text and not is_quoted
    if may_be_spaced and width > indent + 1 and not any(r[indent + 1 :: 2].strip() for r in rows):
        has_margin = is_exact and (indent > 0 or width < len(rows[0]))
        if has_dots or not (has_margin or any(" " in row[indent:width:2] for row in rows)):
            return indent, 2, width
    has_spaces = not has_dots or any(" " in row[indent:width] for row in rows)
    if is_exact:
        return 0, 1, len(rows[0])
    if not (is_rectangle and has_spaces):
        return indent, 1, width
    if indent and not is_quoted and any(row[indent] != "#" for row in rows):
        raise ModelError(
            "Every line of the map begins with a space, which may be floor or indentation. "
            "Remove the spaces, write . for floor there, or give the map as a list of rows."
        )
    return indent, 1, len(rows[0])
