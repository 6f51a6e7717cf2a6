"""The bandit testbed."""

import math

import numpy as np

from mdpkit.models.mdp import MDP
from mdpkit.models.settings import real, whole
from mdpkit.models.simulator import Simulator


def bandit(
    seed: int = 0, arms: int = 10, *, mean: float = 0.0, noise: float = 1.0, discount: float = 1.0
) -> Simulator:
    """Slot machines with normal payments, different for every seed (Sutton and Barto, §2.3).

    Each pull is an episode, from state 0 to state 1, and the actions are 0 to ``arms - 1``.
    ``reveal()`` gives the model that pays each arm's true value.

    Parameters
    ----------
    seed, arms : int
    mean : float
        The arms' true values are normal, with this mean and a standard deviation of 1.
    noise : float
        The standard deviation of a payment around its arm's value.
    discount : float

    Examples
    --------
    >>> import mdpkit as mk
    >>> study = mk.compare(bandit, mk.GradientBandit(), steps=1000, seeds=50)
    >>> bool(study.summary("optimal_action")["mean"].item() > 0.6)
    True
    """
    from mdpkit.problems.bandit_dynamics import pull, reset

    rng, arms = np.random.default_rng(whole("seed", seed)), whole("arms", arms, 1, 10**6)
    values = real("mean", mean) + rng.standard_normal(arms)
    columns = 0, np.arange(arms), 1, 1.0, values
    model = MDP.from_outcomes(range(2), range(arms), columns, start=0, discount=discount)
    data = values, real("noise", noise, 0, math.inf)
    return Simulator(reset, pull, arms, discount=discount, data=data, model=model)
