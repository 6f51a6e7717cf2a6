"""A corridor whose sign must be remembered."""

from typing import Any

from mdpkit.models.hidden.pomdp import POMDP
from mdpkit.models.settings import whole


def t_maze(length: int = 2, *, discount: float = 0.95) -> POMDP:
    """A POMDP: remember a sign until the end of a corridor (after Bakker 2002).

    The first action, whichever it is, enters the maze and shows a sign: "goal-north" or
    "goal-south". Going "east" then leads through cells that all look like "corridor" to the
    "junction". Turning there ends the episode, and pays 4 if it follows the sign and −0.1 if not.
    Walking into a wall also pays −0.1. The best return is 4 γ^(length + 2), and a memory of the
    last length + 2 observations is enough to earn it.

    Parameters
    ----------
    length : int
        The number of cells between the sign and the junction.
    discount : float

    Examples
    --------
    >>> t_maze().observations
    ['goal-north', 'goal-south', 'corridor', 'junction', 'end']
    """
    junction = whole("length", length, 0, 100_000) + 1

    def outcomes(state: Any, action: str) -> list[tuple[Any, float, float]]:
        if state == "outside":
            return [((0, "north"), 0.5, 0.0), ((0, "south"), 0.5, 0.0)]
        cell, goal = state
        if cell == junction and action in ("north", "south"):
            return [("end", 1.0, 4.0 if action == goal else -0.1)]
        target = cell + {"east": 1, "west": -1}.get(action, 0)
        moved = target != cell and 0 <= target <= junction
        return [((target, goal), 1.0, 0.0) if moved else (state, 1.0, -0.1)]

    def observe(_action: str, state: Any) -> dict[str, float]:
        if state == "end":
            return {"end": 1.0}
        return {{0: f"goal-{state[1]}", junction: "junction"}.get(state[0], "corridor"): 1.0}

    actions = ["north", "east", "south", "west"]
    return POMDP.from_function(
        "outside", actions, outcomes, observe, terminal=["end"], discount=discount
    )
