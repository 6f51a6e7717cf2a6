"""The 4×4 grid with two beams."""

from mdpkit.models.grids.gridworld import GridWorld
from mdpkit.problems.lab_actions import with_numbers

MAP = """
    A . B .
    . . . .
    . . b .
    a . . .
"""


def beam_grid(slip: float = 0.0, *, discount: float = 0.9) -> GridWorld:
    """A 4×4 grid where two cells beam the agent away, for rewards of 10 and 5.

    Every action in state 1 leads to state 13 and pays 10; in state 3 it leads to state 11 and pays
    5. A step off the grid pays −1. From Hoffmann and Ekeberg's reinforcement learning lab (2004).
    Its numbers 1 to 4 may stand for north, east, south and west.

    Parameters
    ----------
    slip : float
        The probability that one of the four steps, at random, replaces the chosen one.
    discount : float

    Examples
    --------
    >>> beam_grid().outcomes(1, "west"), beam_grid().outcomes(8, "east")
    ([(13, 1.0, 10.0)], [(8, 1.0, -1.0)])
    """
    teleports = {"A": ("a", 10), "B": ("b", 5)}
    grid = GridWorld(MAP, teleports=teleports, edge_penalty=1, slip=slip, discount=discount)
    return with_numbers(grid)
