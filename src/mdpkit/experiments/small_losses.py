"""The loss of many policies of one small discounted model, by one linear solve each."""

import numpy as np

from mdpkit.models.mdp import MDP
from mdpkit.models.rows import Floats

#: From 100 states on, OpenBLAS may use threads, whose number would change the last bits.
MOST_STATES = 99
#: Up to this discount, the solve loses at most about four digits.
LARGEST_DISCOUNT = 0.9999


class SmallLosses:
    """V* − V^π = (I − γ P_π)⁻¹ Σ_a π (V* − Q*) (Kakade and Langford 2002).

    No two values are subtracted, so an optimal policy's loss is exactly 0. A study scores thousands
    of policies, and `evaluate` would spend far longer on an error bound for each.
    """

    def __init__(self, model: MDP, gaps: Floats) -> None:
        rows = model.rows
        self.gaps, self.size = gaps, len(model.states)
        self.states, self.pairs = rows.pair_states(), rows.outcome_pairs()
        self.cells = self.states[self.pairs] * self.size + rows.successors
        self.discounted = model.discount * rows.probabilities

    @staticmethod
    def suits(model: MDP) -> bool:
        """Whether a plain dense solve is quick and accurate for this model."""
        is_plain = not (model.must_terminate or model.is_dead_end.any())
        return is_plain and len(model.states) <= MOST_STATES and model.discount <= LARGEST_DISCOUNT

    def of(self, chances: Floats) -> Floats:
        """Return each state's loss under the policy that takes each pair with these chances."""
        n = self.size
        moves = np.bincount(self.cells, chances[self.pairs] * self.discounted, n * n).reshape(n, n)
        given_up = np.bincount(self.states, chances * self.gaps, n)
        # Transposed, the matrix has dominant columns, so elimination exchanges no rows and keeps
        # the zeros of the states that reach no mistake.
        return given_up @ np.linalg.inv(np.eye(n) - moves.T)
