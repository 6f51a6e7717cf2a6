"""When to cut a forest that may burn."""

import numpy as np

from mdpkit.models.mdp import MDP
from mdpkit.models.settings import probability, real, whole


def forest(
    size: int = 3,
    *,
    fire: float = 0.1,
    wait_reward: float = 4.0,
    cut_reward: float = 2.0,
    discount: float = 0.96,
) -> MDP:
    """When to cut a forest that may burn down first (the MDP Toolbox's example).

    The state is the forest's age, from 0. "wait" adds a year, unless a fire resets the age. "cut"
    resets it and pays 1, or nothing at age 0.

    Parameters
    ----------
    size : int
        The number of ages. The oldest forest ages no further.
    fire : float
        The probability of a fire in a year.
    wait_reward, cut_reward : float
        What each action pays at the oldest age.
    discount : float

    Examples
    --------
    >>> forest().outcomes(2, "wait")
    [(0, 0.1, 4.0), (2, 0.9, 4.0)]
    """
    size, fire = whole("size", size, 2, 50_000_000), probability("fire", fire)
    ages = np.arange(size)
    # Each age has three outcomes: waiting and burning, waiting and growing, and cutting.
    successors, rewards = np.zeros((size, 3), np.int32), np.zeros((size, 3))
    successors[:, 1] = np.minimum(ages + 1, size - 1)
    rewards[1:, 2] = 1
    rewards[-1] = [real("wait_reward", wait_reward)] * 2 + [real("cut_reward", cut_reward)]
    columns = ages[:, None], [0, 0, 1], successors, [fire, 1 - fire, 1], rewards
    mdp = MDP.from_outcomes(range(size), ["wait", "cut"], columns, discount=discount, start=0)
    return mdp.named("age")
