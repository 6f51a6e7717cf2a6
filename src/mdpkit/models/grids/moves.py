"""Where steps on a grid end, for all cells at once. Cells are numbered row by row from 0."""

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.models.rows import Flags, Floats, Ints


def slips(steps: Ints, slip: float, slip_to: str) -> tuple[Ints, Floats]:
    """Return, for each action, the steps that it may turn out as and their probabilities."""
    if slip_to not in ("any", "sideways"):
        raise ModelError(f"slip_to must be 'any' or 'sideways', not {slip_to!r}.")
    others = steps @ steps.T == 0 if slip_to == "sideways" else np.ones((len(steps),) * 2)
    odds = (1 - slip) * np.eye(len(steps)) + slip * others / others.sum(axis=1, keepdims=True)
    taken = np.nonzero(odds)[1].reshape(len(steps), -1)
    return taken, np.take_along_axis(odds, taken, axis=1)


def _fenced(walls: Flags, origins: Ints) -> tuple[Flags, Ints, int]:
    """Put a wall around the grid; return it flat, the origins in it, and its width."""
    width = walls.shape[1] + 2
    rows, columns = np.divmod(origins, walls.shape[1])
    return np.pad(walls, 1, constant_values=True).ravel(), (rows + 1) * width + columns + 1, width


def bumps(walls: Flags, origins: Ints, steps: Ints) -> Flags:
    """Return, for each origin and step, whether it points off the grid or into a wall."""
    blocked, here, width = _fenced(walls, origins)
    return blocked[here[:, None] + steps[:, 0] * width + steps[:, 1]]


def landings(
    walls: Flags, origins: Ints, steps: Ints, winds: Ints, gusts: float
) -> tuple[Ints, Floats]:
    """Return the cell reached for each origin, step and gust, and each origin's chance of the gust.

    The wind adds to the step, and the sum is followed cell by cell as far as the walls allow.
    """
    blocked, start, width = _fenced(walls, origins)
    changes = [0, -1, 1] if gusts else [0]
    chances = np.where(winds[:, None] != 0, [1 - 2 * gusts, gusts, gusts], [1, 0, 0])
    cell_at = np.pad(np.arange(walls.size).reshape(walls.shape), 1).ravel()
    reached = np.empty((len(origins), len(steps), len(changes)), np.int64)
    for step, (down, right) in enumerate(steps.tolist()):
        for gust, change in enumerate(changes):
            drift = down - (winds + change)
            stride = np.sign(drift) * width
            here = start
            # The last of these that is open wins: the whole step, else a slide along a wall.
            for target in (start + stride, start + right, start + stride + right):
                here = np.where(blocked[target] | (target == start), here, target)
            left = np.abs(drift) - (here // width != start // width)
            moving = np.flatnonzero(left)
            while (moving := moving[~blocked[here[moving] + stride[moving]]]).size:
                here[moving] += stride[moving]
                left[moving] -= 1
                moving = moving[left[moving] > 0]
            reached[:, step, gust] = cell_at[here]
    return reached, chances[:, : len(changes)]
