"""Values and actions laid out as the grid that they belong to."""

import sys
from collections.abc import Callable, Hashable, Sequence
from itertools import zip_longest
from typing import Any

import numpy as np

from mdpkit.cli.output import aligned
from mdpkit.models.layout import Layout
from mdpkit.models.mdp import MDP
from mdpkit.models.rows import Floats
from mdpkit.results.digits import number_texts

#: The largest grid that is drawn, and the widest line that two drawings may share.
MOST_ROWS, MOST_COLUMNS, WIDTH = 40, 20, 100
_ARROWS, _KEYPAD = ("↖↑↗", "←·→", "↙↓↘"), ("7^9", "<.>", "1v3")


def is_drawable(mdp: MDP) -> bool:
    """Whether the model is a grid that fits a screen."""
    if mdp.layout is None:
        return False
    rows, columns = mdp.layout.cells.shape
    return rows <= MOST_ROWS and columns <= MOST_COLUMNS


def _arrow(layout: Layout, action: Hashable) -> str:
    if action not in layout.moves:
        return f"[{action}]"
    signs = _ARROWS if (sys.stdout.encoding or "").lower().startswith("utf") else _KEYPAD
    down, right = np.sign(layout.moves[action])
    return signs[down + 1][right + 1]


def _drawn(layout: Layout, text: Callable[[int], str]) -> list[str]:
    hazards = np.zeros(layout.cells.shape, bool) if layout.hazards is None else layout.hazards
    cells = [
        [
            text(state) if state >= 0 else "~" if bad else "#"
            for state, bad in zip(*row, strict=True)
        ]
        for row in zip(layout.cells.tolist(), hazards.tolist(), strict=True)
    ]
    return aligned(cells, right=range(len(cells[0])), gap=2).splitlines()


def grids(
    mdp: Any,
    values: Floats,
    actions: Callable[[Hashable], Sequence[Hashable]],
    errors: Floats | None = None,
) -> str:
    """Draw the values, and an arrow for each of ``actions(state)``. # is a wall and ~ a cliff."""
    layout = mdp.layout
    numbers = number_texts(values.tolist(), None if errors is None else errors.tolist())

    def arrows(index: int) -> str:
        signs = "".join(_arrow(layout, action) for action in actions(mdp.states[index]))
        return signs or layout.marks.get(index, "end")

    left, right = _drawn(layout, numbers.__getitem__), _drawn(layout, arrows)
    width = max(map(len, left)) + 6
    if width + max(map(len, right)) > WIDTH:
        return "\n".join([*left, "", *right])
    return "\n".join(a.ljust(width) + b for a, b in zip_longest(left, right, fillvalue=""))
