"""Eligibility traces, at the cost of their active entries."""

from typing import Any

import numpy as np

from mdpkit.compiling.structs import Struct
from mdpkit.learning.storage import keys
from mdpkit.learning.values.tables import Values

#: An entry is dropped once it has faded to this share of a fresh one.
CUTOFF = 1e-6
#: A trace that fades slowly is searched for such entries once in so many steps.
PRUNE_EVERY = 16


class NoTrace(Struct):
    """λ = 0: only the latest state learns."""

    is_used = False

    def learn(self, q: Values, step: Any, step_size: float, error: float, decay: float) -> None:
        q.add(step.state, step.action, step_size * error)

    def scale(self, factor: float) -> None:
        pass


class Trace(Struct):
    """The vector e = α·z, kept as a list of its entries that are not 0.

    Holding the step size inside the trace lets it differ between states (van Seijen et al. 2016).
    """

    count: int

    is_used = True
    saved_keys = keys("indices", "amounts", "slots", "count")

    def __init__(self, q: Values, replacing: bool = False) -> None:
        size = len(q.weights)
        super().__init__(
            indices=np.zeros(size, np.int64),
            amounts=np.zeros(size),
            slots=np.zeros(size, np.int64),  # One more than each weight's place in the list, or 0.
            count=0,
            replacing=replacing,
        )
        q.follow(self, "indices", "amounts", "slots")

    def learn(self, q: Values, step: Any, step_size: float, error: float, decay: float) -> None:
        """e ← e + α·x(s, a), then w ← w + δ·e, then e ← γλ·e."""
        self.mark(q, step.state, step.action, step_size)
        self.spend(q, step, error, decay)

    def mark(self, q: Values, state: int, action: int, amount: float) -> None:
        """e ← e + amount·x(s, a). A replacing trace overwrites those entries instead."""
        for k in range(q.n_features(state)):
            index, x = q.feature(state, action, k)
            if self.slots[index] == 0:
                self.indices[self.count], self.amounts[self.count] = index, 0.0
                self.count += 1
                self.slots[index] = self.count
            slot = self.slots[index] - 1
            self.amounts[slot] = amount * x + (0.0 if self.replacing else self.amounts[slot])

    def dot(self, q: Values, state: int, action: int) -> float:
        """e·x(s, a)."""
        total = 0.0
        for k in range(q.n_features(state)):
            index, x = q.feature(state, action, k)
            if self.slots[index]:
                total += self.amounts[self.slots[index] - 1] * x
        return total

    def spend(self, q: Values, step: Any, error: float, decay: float) -> None:
        """w ← w + error·e, then e ← γ·decay·e. The end of an episode clears the trace."""
        weights, indices, amounts = q.weights, self.indices, self.amounts
        for slot in range(self.count):
            weights[indices[slot]] += error * amounts[slot]
        fade = 0.0 if step.last else step.discount * decay
        self.scale(fade)
        if fade < 0.5 or step.age % PRUNE_EVERY == 0:
            self.prune(CUTOFF * step.step_size)

    def prune(self, cutoff: float) -> None:
        """Drop the entries that have faded."""
        indices, amounts, kept = self.indices, self.amounts, 0
        for slot in range(self.count):
            index, amount = indices[slot], amounts[slot]
            indices[kept], amounts[kept], stays = index, amount, abs(amount) > cutoff
            kept += stays
            self.slots[index] = kept * stays
        self.count = kept

    def scale(self, factor: float) -> None:
        """e ← factor·e."""
        for slot in range(self.count):
            self.amounts[slot] *= factor


def trace_for(q: Values, decay: Any, replacing: bool = False) -> Struct:
    """Return a trace, or `NoTrace` if λ is always 0. Only binary features can be replaced."""
    return NoTrace() if decay == 0 else Trace(q, replacing and q.binary)
