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
        """Read rows of equal length, less their indentation and any spaces between all cells."""
        text = text.splitlines() if isinstance(text, str) else text
        rows = list(text) if isinstance(text, Iterable) else [text]
        if not all(isinstance(row, str) for row in rows):
            raise ModelError("A map must be text with a line for each row, or a list of rows.")
        filled = [number for number, row in enumerate(rows) if row.strip()]
        if not filled:
            raise ModelError("The map is empty.")
        first_line += filled[0]
        rows = [row.replace("\t", " ") for row in rows[filled[0] : filled[-1] + 1]]
        indent = min(len(row) - len(row.lstrip()) for row in rows if row.strip())
        is_spaced = may_be_spaced and not any(row[indent + 1 :: 2].strip() for row in rows)
        spacing = 2 if is_spaced else 1
        lines = [row.rstrip()[indent::spacing] for row in rows]
        if any(" " in line for line in lines):
            # Spaces are cells in this map, so those at the end of a row are too.
            width = max(map(len, lines))
            lines = [row.rstrip("\r\n")[indent::spacing][:width] for row in rows]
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
