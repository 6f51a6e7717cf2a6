"""A river with a small reward nearby, and a large one against the current."""

from mdpkit.models.mdp import MDP
from mdpkit.models.settings import real, whole


def river_swim(
    size: int = 6, *, near: float = 5.0, far: float = 10_000.0, discount: float = 0.95
) -> MDP:
    """Drift left for a sure trifle, or swim against the current to a prize that has to be found.

    After Strehl and Littman (2008). The states are 0 to ``size - 1``, and the process starts in 1
    or 2 and never ends. "left" always works, and pays `near` in state 0. "right" gains a state
    with probability 0.3, and loses one with 0.1. In the last state it stays and pays `far` with
    probability 0.3, and is otherwise swept back.

    Examples
    --------
    >>> river_swim().outcomes(5, "right")
    [(4, 0.7, 0.0), (5, 0.3, 10000.0)]
    """
    last, near, far = whole("size", size, 3, 100_000) - 1, real("near", near), real("far", far)
    rows = [(s, "left", max(s - 1, 0), 1.0, near * (s == 0)) for s in range(last + 1)]
    rows += [(0, "right", 0, 0.7, 0.0), (0, "right", 1, 0.3, 0.0)]
    current = {-1: 0.1, 0: 0.6, 1: 0.3}
    rows += [(s, "right", s + move, p, 0.0) for s in range(1, last) for move, p in current.items()]
    rows += [(last, "right", last - 1, 0.7, 0.0), (last, "right", last, 0.3, far)]
    return MDP.from_rows(rows, discount=discount, start={1: 0.5, 2: 0.5})
