"""A tiger behind one of two doors."""

import numpy as np

from mdpkit.models.hidden.pomdp import POMDP
from mdpkit.models.settings import probability


def tiger(accuracy: float = 0.85, *, discount: float = 0.95) -> POMDP:
    """A POMDP: listen for the tiger, then open the other door (Kaelbling et al. 1998).

    Listening costs 1. Opening the tiger's door costs 100 and the other door pays 10; then the tiger
    is hidden again at random.

    Parameters
    ----------
    accuracy : float
        The probability of hearing the tiger on the side where it is.
    discount : float

    Examples
    --------
    >>> tiger().observation_probabilities("tiger-left", "listen")
    {'hear-left': 0.85, 'hear-right': 0.15...}
    """
    right = probability("accuracy", accuracy)
    either = np.full((2, 2), 0.5)
    return POMDP.from_arrays(
        [np.eye(2), either, either],
        [[[right, 1 - right], [1 - right, right]], either, either],
        [[-1, -100, 10], [-1, 10, -100]],
        states=["tiger-left", "tiger-right"],
        actions=["listen", "open-left", "open-right"],
        observations=["hear-left", "hear-right"],
        action_first=True,
        discount=discount,
    )
