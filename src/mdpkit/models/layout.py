"""Where the states of a model lie, for printing and plotting."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from mdpkit.models.rows import Flags, Ints

#: Steps as (rows down, columns right), clockwise.
COMPASS: Mapping[Hashable, tuple[int, int]] = {
    "north": (-1, 0),
    "east": (0, 1),
    "south": (1, 0),
    "west": (0, -1),
}
KING: Mapping[Hashable, tuple[int, int]] = {
    **COMPASS,
    "north-east": (-1, 1),
    "south-east": (1, 1),
    "south-west": (1, -1),
    "north-west": (-1, -1),
}


@dataclass(frozen=True, eq=False)
class Layout:
    """The geometry of a model whose states are cells.

    Attributes
    ----------
    cells : ndarray of shape (rows, columns)
        The index in ``mdp.states`` of each cell's state, or −1 for a wall. Row 0 is at the top.
    moves : mapping
        Each action's step as (rows down, columns right).
    teleports : mapping
        For each teleporting state's index, the index of the state that it leads to.
    marks : mapping
        A short text to show in a state's cell, by state index.
    hazards : ndarray of bool, optional
        Cells to be drawn as dangerous, such as holes, or a cliff (which need not be a state).
    wind : tuple of int
        For each column, how many cells north the wind carries; or nothing.
    payoffs : mapping
        What a state pays whatever is done in it, by state index.
    is_secret : bool
        Whether the teleports, marks and payoffs are for a learner to discover.
    """

    cells: Ints
    moves: Mapping[Any, tuple[int, int]]
    teleports: Mapping[int, int] = field(default_factory=dict)
    marks: Mapping[int, str] = field(default_factory=dict)
    hazards: Flags | None = None
    wind: tuple[int, ...] = ()
    payoffs: Mapping[int, float] = field(default_factory=dict)
    is_secret: bool = False

    def for_learners(self) -> "Layout":
        """Return what may be shown beside a learner's results."""
        return Layout(self.cells, self.moves) if self.is_secret else self

    @cached_property
    def positions(self) -> Ints:
        """The (row, column) of each state, up to the last one that has a cell."""
        positions = np.full((self.cells.max() + 1, 2), -1)
        positions[self.cells[self.cells >= 0]] = np.argwhere(self.cells >= 0)
        return positions


@dataclass(frozen=True, eq=False)
class Chart:
    """How best to draw a model whose states have several named variables.

    Attributes
    ----------
    x, y : str
        The variables that run across and up.
    slices : tuple of dict
        For each panel, the values at which the other variables are fixed.
    ticks : mapping
        Other names for some values of `x`, such as "A" for the card 1.
    track : tuple of str
        A map's rows from the top, if `x` and `y` are its column and row: "#" is a wall, "S" a
        start and "F" a finish.
    """

    x: str
    y: str
    slices: tuple[dict[str, Any], ...] = ()
    ticks: Mapping[int, str] = field(default_factory=dict)
    track: tuple[str, ...] = ()
