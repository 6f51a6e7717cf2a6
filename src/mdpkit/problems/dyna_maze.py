"""The maze that shows what planning adds to learning."""

from mdpkit.models.grids.gridworld import GridWorld

MAP = """
    . . . . . . . # G
    . . # . . . . # .
    S . # . . . . # .
    . . # . . . . . .
    . . . . . # . . .
    . . . . . . . . .
"""


def dyna_maze(slip: float = 0.0, *, discount: float = 0.95) -> GridWorld:
    """A small maze that pays 1 at its goal and nothing before (Sutton and Barto, example 8.1).

    Parameters
    ----------
    slip : float
        The probability that one of the four steps, at random, replaces the chosen one.
    discount : float

    Examples
    --------
    >>> len(dyna_maze().states)
    47
    """
    return GridWorld(MAP, slip=slip, discount=discount)
