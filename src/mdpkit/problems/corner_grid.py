"""The grid with exits in two corners."""

from mdpkit.models.grids.gridworld import GridWorld
from mdpkit.models.settings import whole


def corner_grid(size: int = 4, *, slip: float = 0.0, discount: float = 1.0) -> GridWorld:
    """A square grid with exits in two corners, at −1 a step (Sutton and Barto, example 4.1).

    Parameters
    ----------
    size : int
        The number of rows and of columns.
    slip : float
        The probability that one of the four steps, at random, replaces the chosen one.
    discount : float

    Examples
    --------
    >>> corner_grid().terminal_states
    [1, 16]
    """
    size = whole("size", size, 2, 3000)
    rows = ["G".ljust(size, "."), *["." * size] * (size - 2), "G".rjust(size, ".")]
    return GridWorld(rows, step_reward=-1, slip=slip, discount=discount)
