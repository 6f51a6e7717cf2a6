"""The fixed parts of a grid: its walls, hazards, terminal states, teleports and marks."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_rgba
from matplotlib.lines import Line2D
from matplotlib.patches import FancyArrowPatch, Patch

from mdpkit.models.layout import Layout
from mdpkit.models.rows import Flags, Ints
from mdpkit.plot import style
from mdpkit.plot.cells import CellText, unframe

FLOOR, WALL, HAZARD = "#F7F7F7", "#BDBDBD", "#F6C9AE"
PRIZE, PENALTY, WIND = "#BFE6D8", "#F6C9AE", "#A9D3EE"
#: Cells under this many points wide get markers of a fixed size instead of outlines and marks.
ROOMY = 15
#: More markers of a kind than this would hide the values, so they shrink to their cells.
_FEW = 60
_SQUARE = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
_TELEPORT = style.VERMILION
_DASHES = (0, (1.6, 1.1))


def figure_size(layout: Layout) -> style.Size:
    """Return a figure's size in inches that suits a grid."""
    rows, columns = layout.cells.shape
    cell = min(0.92, 8.6 / columns, 7.0 / rows, max(0.62, 3.9 / max(rows, columns)))
    return max(columns * cell + 1.2, 4.2), max(rows * cell + 0.8, 2.0) + 0.4 * bool(layout.wind)


@dataclass(frozen=True)
class Board:
    """A grid on some axes, where the cell (row, column) is centred on x = column, y = row."""

    ax: Axes
    layout: Layout
    terminal: Flags
    #: Whether there are no values or actions, which leaves the marks more room.
    is_bare: bool = False

    @cached_property
    def hazards(self) -> Flags:
        hazards = self.layout.hazards
        return np.zeros(self.layout.cells.shape, bool) if hazards is None else hazards

    @cached_property
    def walls(self) -> Flags:
        return (self.layout.cells < 0) & ~self.hazards

    def table(self, entries: Any, missing: Any) -> Any:
        """Arrange an array with an entry per state as the grid."""
        return np.where(self.layout.cells >= 0, entries[self.layout.cells], missing)

    def centres(self, states: Any) -> Ints:
        """Return the x and y of the cells of some states' indices."""
        return self.layout.positions[np.asarray(states, int)][..., ::-1]

    def lay_out(self, floor: Any = 1.0, blank: Flags | None = None) -> Any:
        """Draw walls, hazards and `blank` cells (by default the rest) over the colours `floor`.

        Returns the RGBA colour that shows in each cell.
        """
        ax, cover = self.ax, np.zeros((*self.layout.cells.shape, 4))
        cover[... if blank is None else blank] = to_rgba(FLOOR)
        if blank is None and (wind := self.layout.wind):
            strengths = np.abs(wind)[:, None] / np.abs(wind).max()
            cover += strengths * np.subtract(to_rgba(WIND), to_rgba(FLOOR))
        for state, pay in self.layout.payoffs.items() if blank is None else ():
            cover[tuple(self.layout.positions[state])] = to_rgba(PRIZE if pay > 0 else PENALTY)
        cover[self.walls], cover[self.hazards] = to_rgba(WALL), to_rgba(HAZARD)
        ax.imshow(cover, interpolation="nearest", origin="upper", aspect="equal", label="walls")
        ax.set_autoscale_on(False)
        unframe(ax)
        if self.numbered:
            style.describe(ax, x="column", y="row")
            style.count_ticks(ax.xaxis)
            style.count_ticks(ax.yaxis)
        else:
            ax.set(xticks=[], yticks=[])
        if wind := self.layout.wind:
            # Along a run of many columns, one sign stands for several.
            columns = range(0, len(wind), len(wind) // 21 + 1)
            signs = [
                f"{'↑' if wind[k] > 0 else '↓'}{abs(wind[k])}" if wind[k] else "0" for k in columns
            ]
            ax.set_xticks(
                columns,
                signs,
                color=style.BLUE,
                weight="bold",
                fontsize=min(260 / len(columns), 13) * 0.9,
            )
            ax.tick_params(axis="x", length=0)
            style.describe(ax, x="wind, in cells a step")
        return np.where(cover[..., 3:] > 0, cover, floor)

    @property
    def numbered(self) -> bool:
        """Whether the grid is too large to count its rows and columns by eye."""
        return max(self.layout.cells.shape) > 20

    def view(self) -> tuple[slice, slice]:
        """Return the rows and columns that are in view."""
        height, width = self.layout.cells.shape
        rows, columns = (
            slice(
                *np.clip([np.floor(min(ends) + 0.51), np.ceil(max(ends) + 0.49)], 0, n).astype(int)
            )
            for ends, n in ((self.ax.get_ylim(), height), (self.ax.get_xlim(), width))
        )
        return rows, columns

    def cell_size(self) -> float:
        """Return about how many points wide a cell is."""
        spans = np.ptp(self.ax.get_xlim()), np.ptp(self.ax.get_ylim())
        return float(np.divide(style.room(self.ax), spans).min())

    def furnish(self, inks: Any, lines: str = "white") -> list[Artist]:
        """Mark what is special in the cells in view, in a colour from `inks` for each cell."""
        in_view = np.zeros(self.layout.cells.shape, bool)
        in_view[self.view()] = True
        teleports = self.layout.teleports
        kinds = {
            "terminal": self.table(self.terminal, False) & ~self.hazards,
            "teleport": np.isin(self.layout.cells, list(teleports)),
            "arrival": np.isin(self.layout.cells, list(teleports.values())),
        }
        places = {name: np.argwhere(cells & in_view)[:, ::-1] for name, cells in kinds.items()}
        if self.cell_size() < ROOMY:
            return [self._pins(name, xy) for name, xy in places.items() if len(xy)]
        ends = self.table(self.terminal, False) & in_view
        width = min(self.cell_size() / 26, 2.4)
        drawn = [
            self._outlines("wall", self.walls & in_view, 0.5, "white", 0, hatch="////"),
            self._outlines("terminal", ends, 0.43, inks[ends], 0.6 * width),
            self._outlines("teleport", kinds["teleport"] & in_view, 0.47, _TELEPORT, width),
            self._outlines("arrival", kinds["arrival"] & in_view, 0.47, _TELEPORT, width),
            self._rules(lines, 0.5 * width),
        ]
        drawn[3].set_linestyle(_DASHES)
        return drawn + self._marks(in_view, inks)

    def _outlines(
        self, name: str, cells: Flags, half: float, colors: Any, width: float, **look: Any
    ) -> Any:
        squares = np.argwhere(cells)[:, None, ::-1] + half * _SQUARE
        shapes = PolyCollection(
            list(squares), facecolors="none", edgecolors=colors, linewidths=width, **look
        )
        shapes.set(label=name, zorder=3 if width else 1, joinstyle="miter")
        return self.ax.add_collection(shapes, autolim=False)

    def _rules(self, color: str, width: float) -> Any:
        top, bottom, left, right = (e - 0.5 for s in self.view() for e in (s.start, s.stop))
        segments = [[(left, y), (right, y)] for y in np.arange(top, bottom + 1)]
        segments += [[(x, top), (x, bottom)] for x in np.arange(left, right + 1)]
        rules = LineCollection(segments, colors=color, linewidths=width, zorder=2, clip_on=False)
        rules.set_in_layout(False)
        return self.ax.add_collection(rules, autolim=False)

    def _pins(self, name: str, xy: Ints) -> Any:
        size = 8 if len(xy) <= _FEW else max(0.6 * self.cell_size(), 1)
        pins = _pin(name, size)
        pins.set(data=xy.T, label=name, zorder=6, clip_on=False, in_layout=False)
        return self.ax.add_line(pins)

    def _marks(self, in_view: Flags, inks: Any) -> list[Artist]:
        form = "+g" if self.is_bare else "+.0f"
        payoffs = {k: format(pay, form).replace("-", "−") for k, pay in self.layout.payoffs.items()}
        marks = {k: style.short(text, 3) for k, text in self.layout.marks.items()} | payoffs
        size, drawn = self.cell_size(), []
        for state in self.layout.cells[in_view & np.isin(self.layout.cells, list(marks))].tolist():
            text, (x, y) = marks[state], self.centres(state)
            target = self.layout.teleports.get(state, -1)
            if target in marks and size >= 48 and not payoffs:
                text += f"→{marks[target]}"
            share = 0.125 if len(text) > 1 else max(0.19, 6.5 / size)
            share = 0.2 if payoffs and self.is_bare else share
            look = {"ha": "left", "va": "top", "weight": "bold", "color": tuple(inks[y, x])}
            drawn.append(
                self.ax.add_artist(
                    CellText(x - 0.39, y - 0.38, text, share, 13 if payoffs else 10, **look)
                )
            )
        return drawn

    def jumps(self) -> None:
        """Draw an arrow for each teleport, if they are few."""
        look: Any = {"arrowstyle": "-|>", "connectionstyle": "arc3,rad=0.18", "mutation_scale": 13}
        look |= {"shrinkA": 0.3 * self.cell_size(), "shrinkB": 0.3 * self.cell_size(), "lw": 1.3}
        for ends in self.layout.teleports.items() if len(self.layout.teleports) <= 8 else ():
            tail, head = map(tuple, self.centres(ends))
            self.ax.add_patch(
                FancyArrowPatch(tail, head, color=_TELEPORT, label="jump", zorder=4, **look)
            )

    def key(self, more: dict[str, Artist] | None = None) -> None:
        """Explain, under the grid, the signs that are on it."""
        roomy, teleports = self.cell_size() >= ROOMY, bool(self.layout.teleports)
        ends = self.table(self.terminal, False)
        outline: dict[str, Any] = {"facecolor": "none", "edgecolor": _TELEPORT, "linewidth": 1.6}
        signs: dict[str, tuple[Any, Artist]] = {
            "wall": (self.walls.any(), Patch(fc=WALL, ec="white", hatch="////" * roomy)),
            "hazard": (self.hazards.any(), Patch(facecolor=HAZARD)),
            "terminal": (ends.any(), Patch(facecolor="none", edgecolor=style.INK)),
            "teleport": (teleports, Patch(**outline)),
            "arrival": (teleports, Patch(**outline, linestyle=_DASHES)),
        }
        if not roomy:
            signs["terminal"] = (ends & ~self.hazards).any(), _pin("terminal", 8)
            signs |= {name: (teleports, _pin(name, 8)) for name in ("teleport", "arrival")}
        entries = {name: sign for name, (present, sign) in signs.items() if present} | (more or {})
        if entries:
            below = 0.5 if self.numbered or self.layout.wind else 0.06
            style.legend(self.ax, list(entries.values()), entries, below=below)


def _pin(name: str, size: float) -> Line2D:
    marker, face, edge = {
        "terminal": ("s", "white", style.INK),
        "teleport": ("o", _TELEPORT, "white"),
        "arrival": ("o", "white", _TELEPORT),
    }[name]
    return Line2D([], [], ls="none", marker=marker, ms=size, mfc=face, mec=edge, mew=size / 6)
