"""Two mazes whose wall moves, for what happens when a learned model goes out of date."""

import numpy as np

from mdpkit.models.layout import COMPASS, Layout
from mdpkit.models.mdp import MDP
from mdpkit.models.settings import flag

HEIGHT, WIDTH, WALL_ROW = 6, 9, 3
START, GOAL = 5 * WIDTH + 3, WIDTH - 1


def blocking_maze(changed: bool = False, *, discount: float = 0.95) -> MDP:
    """A wall whose gap moves from the short way to the long one (Sutton and Barto, example 8.2).

    The states are the cells 1 to 54, row by row. Those of the wall are states too, which cannot be
    entered, so that a run can be resumed in the changed maze. The goal pays 1.

    Examples
    --------
    >>> blocking_maze().outcomes(45, "north"), blocking_maze(changed=True).outcomes(45, "north")
    ([(36, 1.0, 0.0)], [(45, 1.0, 0.0)])
    """
    return _maze([0] if flag("changed", changed) else [WIDTH - 1], discount)


def shortcut_maze(changed: bool = False, *, discount: float = 0.95) -> MDP:
    """A wall in which a second gap opens a shorter way (Sutton and Barto, example 8.3).

    The states are as in `blocking_maze`.

    Examples
    --------
    >>> shortcut_maze().outcomes(45, "north"), shortcut_maze(changed=True).outcomes(45, "north")
    ([(45, 1.0, 0.0)], [(36, 1.0, 0.0)])
    """
    return _maze([0, WIDTH - 1] if flag("changed", changed) else [0], discount)


def _maze(gaps: list[int], discount: float) -> MDP:
    cells = np.arange(HEIGHT * WIDTH).reshape(HEIGHT, WIDTH)
    wall = np.delete(cells[WALL_ROW], gaps)
    here = np.delete(cells, GOAL)[:, None]
    aims = np.stack(np.divmod(here, WIDTH), 2) + list(COMPASS.values())
    there = np.clip(aims, 0, [HEIGHT - 1, WIDTH - 1]) @ [WIDTH, 1]
    there = np.where(np.isin(there, wall), here, there)
    columns = here, np.arange(4), there, 1.0, 1.0 * (there == GOAL)
    states = range(1, cells.size + 1)
    maze = MDP.from_outcomes(states, list(COMPASS), columns, start=START + 1, discount=discount)
    marks = {START: "S", GOAL: "G"} | dict.fromkeys(wall.tolist(), "#")
    return maze.replace(layout=Layout(cells, dict(COMPASS), marks=marks))
