"""Sutton and Barto's 5×5 grid."""

from mdpkit.models.grids.gridworld import GridWorld

MAP = """
    . A . B .
    . . . . .
    . . . b .
    . . . . .
    . a . . .
"""


def sutton_barto_grid(slip: float = 0.0, *, discount: float = 0.9) -> GridWorld:
    """The 5×5 grid with two teleports (Sutton and Barto, example 3.5).

    Every action in state 2 leads to state 22 and pays 10; in state 4 it leads to state 14 and pays
    5. A step off the grid pays −1.

    Parameters
    ----------
    slip : float
        The probability that one of the four steps, at random, replaces the chosen one.
    discount : float

    Examples
    --------
    >>> sutton_barto_grid().outcomes(4, "north")
    [(14, 1.0, 5.0)]
    """
    teleports = {"A": ("a", 10), "B": ("b", 5)}
    return GridWorld(MAP, teleports=teleports, edge_penalty=1, slip=slip, discount=discount)
