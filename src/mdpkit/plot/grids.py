"""Values and actions on a grid, in as much detail as the part in view has room for."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from mdpkit.models.rows import Ints
from mdpkit.plot import cells, style
from mdpkit.plot.boards import Board
from mdpkit.plot.content import Content

#: The least distance, in points, between two cells that show their arrows.
_ARROW_ROOM = 13


def arrow_steps(board: Board, labels: Any) -> Any:
    """Return each action's direction as a unit (x, y), or zeros if it has none."""
    steps = np.array([board.layout.moves.get(label, (0, 0))[::-1] for label in labels], float)
    steps = steps.reshape(-1, 2)
    return steps / np.maximum(np.hypot(*steps.T), 1)[:, None]


def draw(
    ax: Axes,
    content: Content,
    *,
    limits: Any = None,
    numbers: bool | None = None,
    decimals: int | None = None,
    cmap: Any = None,
    colorbar: bool = True,
    key: bool = True,
) -> None:
    """Draw a grid. Zooming in adds the numbers and arrows that there was no room for."""
    assert content.layout is not None
    board, floor, blank = Board(ax, content.layout, content.terminal), 1.0, None
    if content.values is not None:
        table = board.table(content.values, np.nan)
        label = content.name if colorbar else None
        # A goal is worth 0 because nothing follows it. In colour it would look like the worst cell.
        blank = board.table(content.terminal, False) & (table == 0)
        visible = ~(blank | board.hazards)
        image = cells.paint(ax, table, limits, label, cmap, visible, origin="upper")
        floor = cells.colors_of(image, table)
    inks = style.inks(board.lay_out(floor, blank))
    details = _Details(board, content, inks, numbers, decimals, key)
    details.refresh()
    for event in ("xlim_changed", "ylim_changed"):
        # Matplotlib holds bound methods weakly, so a function has to keep the details alive.
        ax.callbacks.connect(event, lambda _: details.refresh())


@dataclass
class _Details:
    board: Board
    content: Content
    inks: Any
    numbers: bool | None
    decimals: int | None
    key: bool
    drawn: list[Artist] = field(default_factory=list)

    def refresh(self) -> None:
        for artist in self.drawn:
            artist.remove()
        board, notes = self.board, {}
        self.drawn = board.furnish(self.inks, style.FAINT if self.content.values is None else "w")
        texts = self._numbers()
        self.drawn += texts
        if self.content.choices is not None:
            stride = math.ceil(_ARROW_ROOM / board.cell_size())
            self.drawn += self._arrows(stride, around_text=bool(texts))
            if stride > 1:
                sign = Line2D([], [], ls="none", marker=">", color=style.INK, markersize=5)
                notes[f"actions of one cell in each {stride}×{stride}"] = sign
        if self.key:
            if (old := board.ax.get_legend()) is not None:
                old.remove()
            board.key(notes)  # type: ignore[arg-type]

    def _numbers(self) -> list[Artist]:
        values, board = self.content.values, self.board
        if values is None or self.numbers is False:
            return []
        if self.numbers is None and board.cell_size() < 2 * cells.LEGIBLE:
            return []
        states = board.layout.cells[board.view()].ravel()
        states = states[(states >= 0) & ~np.isnan(values[states])]
        options = [self.decimals]
        if self.decimals is None and (usual := cells.decimals_for(values[states])):
            options.append(usual - 1)
        for decimals in options:
            texts = cells.number_texts(values[states], decimals)
            share = cells.font_share(texts, 0.76 if self.content.choices is None else 0.58)
            # Larger digits would touch the cell's mark.
            share = min(share, 0.32 if board.cell_size() > 30 else 0.28)
            if self.numbers or share * board.cell_size() >= cells.LEGIBLE:
                x, y = board.centres(states).T
                return cells.write(board.ax, x, y, texts, share, self.inks[y, x])
        return []

    def _sampled(self, states: Ints, stride: int) -> Ints:
        """Return, of each block of cells in view, the one among `states` nearest its middle."""
        (rows, columns), positions = self.board.view(), self.board.layout.positions
        states = np.unique(states[states < len(positions)])
        offsets = positions[states] - (rows.start, columns.start)
        extent = rows.stop - rows.start, columns.stop - columns.start
        inside = ((offsets >= 0) & (offsets < extent)).all(axis=1)
        blocks, within = np.divmod(offsets[inside], stride)
        order = np.argsort(((within - (stride - 1) / 2) ** 2).sum(axis=1), kind="stable")
        _, first = np.unique((blocks @ (extent[1], 1))[order], return_index=True)
        return states[inside][order[first]]

    def _arrows(self, stride: int, around_text: bool) -> list[Artist]:
        choices, board = self.content.choices, self.board
        assert choices is not None
        shown = np.isin(choices.states, self._sampled(choices.states, stride))
        if not shown.any():
            return []
        centres = board.centres(choices.states[shown])
        steps = arrow_steps(board, choices.labels)[choices.actions[shown]]
        sizes = 0.42 + 0.58 * choices.weights[shown, None]
        length: Any
        if around_text:
            tails, length, width = 0.335 * steps, 0.145, 0.05
        else:
            # An only action is drawn through the centre, which makes it larger.
            alone = (np.bincount(choices.states)[choices.states[shown]] == 1)[:, None]
            tails, length = -0.32 * stride * steps * alone, np.where(alone, 0.64, 0.44) * stride
            width = 0.06 * stride
        arrows = board.ax.quiver(
            *(centres + tails).T,
            *(length * sizes * steps).T,
            color=self.inks[centres[:, 1], centres[:, 0]],
            angles="xy",
            scale_units="xy",
            scale=1,
            units="xy",
            width=width,
            headwidth=3.8,
            headlength=2.9 if around_text else 3.6,
            headaxislength=2.9 if around_text else 3.3,
            minshaft=1.4,
            zorder=4,
            label="actions",
        )
        return [arrows]
