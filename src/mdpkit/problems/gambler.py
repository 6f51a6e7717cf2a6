"""The gambler's problem."""

import numpy as np

from mdpkit.models.mdp import MDP
from mdpkit.models.settings import flag, probability, whole


def gambler(
    p: float = 0.4, goal: int = 100, *, allow_zero: bool = False, discount: float = 1.0
) -> MDP:
    """How much to stake on coin flips to reach a goal (Sutton and Barto, example 4.3).

    The state is the capital, from 0 to `goal`; the two ends are terminal and worth 0 and 1, so a
    value is the chance of reaching the goal. The action is the stake, at most what the gambler has
    and at most what is missing.

    Parameters
    ----------
    p : float
        The probability of winning a flip.
    goal : int
    allow_zero : bool
        Allow a stake of 0. It ties with the best stake in every state, yet never finishes.
    discount : float

    Examples
    --------
    >>> gambler(goal=10).actions(7), gambler(p=0.25).outcomes(51, 49)
    ([1, 2, 3], [(100, 0.25, 0.0), (2, 0.75, 0.0)])
    """
    p, goal = probability("p", p), whole("goal", goal, 2, 10_000)
    least = 0 if flag("allow_zero", allow_zero) else 1
    capitals, stakes = np.ogrid[1:goal, least : goal // 2 + 1]
    capital, action = np.nonzero(stakes <= np.minimum(capitals, goal - capitals))
    capital, action = capital[:, None] + 1, action[:, None]
    columns = capital, action, capital + (action + least) * [1, -1], [p, 1 - p], 0.0
    return MDP.from_outcomes(
        range(goal + 1),
        range(least, goal // 2 + 1),
        columns,
        terminal={0: 0, goal: 1},
        discount=discount,
    ).named("capital", "stake")
