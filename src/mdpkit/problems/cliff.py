"""Cliff walking."""

from mdpkit.models.grids.gridworld import GridWorld

MAP = """
    . . . . . . . . . . . .
    . . . . . . . . . . . .
    . . . . . . . . . . . .
    S C C C C C C C C C C G
"""


def cliff(slip: float = 0.0, *, discount: float = 1.0) -> GridWorld:
    """A walk along a cliff, at −1 a step and −100 for a fall (Sutton and Barto, example 6.6).

    A fall returns the agent to the start.

    Parameters
    ----------
    slip : float
        The probability that one of the four steps, at random, replaces the chosen one.
    discount : float

    Examples
    --------
    >>> cliff().outcomes(37, "east")
    [(37, 1.0, -100.0)]
    """
    return GridWorld(MAP, step_reward=-1, slip=slip, discount=discount)
