"""Reading a racetrack's map and settings, in the format of the ZMDP solver."""

import os
import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.models.grids.maps import GridMap
from mdpkit.models.rows import Flags, Ints
from mdpkit.runtime.files import PathLike

WALL, START, FINISH, ROAD = "@#", "sS", "fF", " ."
SYMBOLS = WALL + START + FINISH + ROAD

#: The field that each setting fills. The limits on cost only steer ZMDP's own search.
SETTINGS = {
    "discount": "discount",
    "errorProbability": "error",
    "useErrorIsWind": "wind",
    "useMaxCost": None,
    "maxCost": None,
}
LONGEST_SIDE = 10_000

HAIRPIN = """
    @@@@@@@@@@@@@@@@@@@@@@@@@@@@
    @s...................@@@@@@@
    @s.....................@@@@@
    @s.......................@@@
    @@@@@@@@@@@@@@@@@@........@@
    @@@@@@@@@@@@@@@@@@@@.......@
    @@@@@@@.......@@@@@@.......@
    @f..............@@........@@
    @f.......................@@@
    @f.....@@@@@...........@@@@@
    @@@@@@@@@@@@@@@.....@@@@@@@@
    @@@@@@@@@@@@@@@@@@@@@@@@@@@@
"""


@dataclass(frozen=True, eq=False)
class Track:
    """A map, as flags for each (row, column), and its settings."""

    is_wall: Flags
    is_start: Flags
    is_finish: Flags
    discount: float = 1.0
    error: float = 0.1
    wind: float = 0

    @property
    def starts(self) -> Ints:
        """The (row, column) of each start cell."""
        return np.argwhere(self.is_start)

    def scaled(self, scale: int) -> "Track":
        """Return the track with each cell made `scale` times as wide and high."""
        if max(self.is_wall.shape) * scale > LONGEST_SIDE:
            raise ModelError(f"A racetrack may be at most {LONGEST_SIDE:,} cells wide or high.")
        block = np.ones((scale, scale), bool)
        # A crash has an outcome for every start cell, so their number is kept.
        centre = np.zeros_like(block)
        centre[scale // 2, scale // 2] = True
        return replace(
            self,
            is_wall=np.kron(self.is_wall, block),
            is_start=np.kron(self.is_start, centre),
            is_finish=np.kron(self.is_finish, block),
        )


def read_track(source: PathLike) -> Track:
    """Read a track from its text, or from the file at a path."""
    if isinstance(source, str) and ("\n" in source or set(source) <= set(SYMBOLS)):
        return _parse(source)
    from mdpkit.formats.streams import read_text

    if not isinstance(source, str | os.PathLike):
        raise ModelError(f"track must be a map or the path of one, not {source!r}.")
    text = read_text(source)
    try:
        return _parse(text)
    except ModelError as error:
        raise ModelError(f"{source}: {error}") from None


def _parse(text: str) -> Track:
    lines = text.splitlines()
    header = next((n + 1 for n, line in enumerate(lines) if line.strip().startswith("---")), 0)
    settings = _settings(lines[: max(header - 1, 0)])
    size = re.fullmatch(r"\s*(\d+) *, *(\d+)\s*", lines[0]) if lines and not header else None
    header += bool(size)
    cells = GridMap.read(lines[header:], header + 1, may_be_spaced=False)
    if size and {*map(int, size.groups())} != {*cells.symbols.shape}:
        rows, columns = cells.symbols.shape
        raise ModelError(f"Line 1 says {size[0]}, but the map has {rows} rows of {columns} cells.")
    cells.check_known(SYMBOLS, "Use @ or # for a wall, S, F, and a space or . for the road.")
    for symbols, name in ((START, "start"), (FINISH, "finish")):
        if not cells.where(symbols).any():
            raise ModelError(f"The map has no {name}. Mark its cells with {symbols[0]}.")
    return Track(cells.where(WALL), cells.where(START), cells.where(FINISH), **settings)


def _settings(lines: list[str]) -> dict[str, Any]:
    fields = {name.lower(): field for name, field in SETTINGS.items()}
    settings = {}
    for number, line in enumerate(lines, 1):
        if not (words := line.partition("#")[0].split()):
            continue
        if words[0].lower() not in fields:
            raise ModelError(
                f"Line {number}: {words[0]!r} is not one of the settings {', '.join(SETTINGS)}."
            )
        try:
            value = float(" ".join(words[1:]).replace(",", "."))
        except ValueError:
            raise ModelError(f"Line {number}: {words[0]} must be followed by a number.") from None
        if field := fields[words[0].lower()]:
            if not 0 <= value <= 1:
                raise ModelError(f"Line {number}: {words[0]} must be from 0 to 1, not {value:g}.")
            settings[field] = value
    return settings
