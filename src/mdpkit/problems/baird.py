"""Baird's counterexample."""

import numpy as np

from mdpkit.models.mdp import MDP
from mdpkit.models.policies.policy import Policy
from mdpkit.models.rows import Floats


class Baird(MDP):
    """The model, with the features, weights and policies that make TD diverge."""

    @property
    def features(self) -> Floats:
        """States 1 to 6 are worth 2wᵢ + w₈, and state 7 is worth w₇ + 2w₈."""
        return np.column_stack([np.diag([2.0] * 6 + [1]), [1] * 6 + [2]])

    @property
    def weights(self) -> Floats:
        """The weights to start from."""
        return np.array([1.0, 1, 1, 1, 1, 1, 10, 1])

    @property
    def target(self) -> Policy:
        """The policy to evaluate: always solid."""
        return Policy(self, lambda state: "solid")

    @property
    def behavior(self) -> Policy:
        """The policy to follow, which visits all states alike."""
        return Policy(self, lambda state: {"dashed": 6 / 7, "solid": 1 / 7})


def baird(discount: float = 0.99) -> Baird:
    """Seven states with no reward, in which off-policy TD with features diverges.

    The action solid leads to state 7, and dashed to any of the other six (Baird 1995; Sutton and
    Barto 2018, §11.2). The model has ``features``, ``weights``, ``target`` and ``behavior``.

    Examples
    --------
    >>> star = baird()
    >>> star.features @ star.weights
    array([ 3.,  3.,  3.,  3.,  3.,  3., 12.])
    """
    successors = np.arange(7)
    solid = successors == 6
    columns = successors[:, None], solid.astype(int), successors, np.where(solid, 1, 1 / 6), 0.0
    mdp = MDP.from_outcomes(range(1, 8), ("dashed", "solid"), columns, discount=discount)
    return Baird(*mdp.parts())
