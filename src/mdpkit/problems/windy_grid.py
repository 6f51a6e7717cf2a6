"""The windy grid."""

from mdpkit.models.grids.gridworld import GridWorld

MAP = """
    . . . . . . . . . .
    . . . . . . . . . .
    . . . . . . . . . .
    S . . . . . . G . .
    . . . . . . . . . .
    . . . . . . . . . .
    . . . . . . . . . .
"""
WIND = (0, 0, 0, 1, 1, 1, 2, 2, 1, 0)


def windy_grid(king_moves: bool = False, *, gusts: float = 0.0, discount: float = 1.0) -> GridWorld:
    """A grid to cross through a wind from the south, at −1 a step (Sutton and Barto, example 6.5).

    Parameters
    ----------
    king_moves : bool
        Allow diagonal steps too (exercise 6.9).
    gusts : float
        The probability that a wind is one cell stronger, and also that it is one weaker
        (exercise 6.10 has 1/3).
    discount : float

    Examples
    --------
    >>> grid = windy_grid()
    >>> [(next_state, _, _)] = grid.outcomes(grid.state_at(3, 6), "east")
    >>> grid.cell(next_state)
    (1, 7)
    """
    return GridWorld(
        MAP, step_reward=-1, wind=WIND, gusts=gusts, king_moves=king_moves, discount=discount
    )
