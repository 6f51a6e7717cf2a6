"""What the search and the certificate need of a model: its Bellman operator.

Stored, computed and distributed models implement it. Nothing here says how Q(s, a) is found, only
that it rises with the values and moves by at most γ times a constant that is added to them all. So
the same protocol can serve factored transitions, and robust or logit backups.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from enum import Enum
from typing import NamedTuple

import numpy as np

from mdpkit.models.rows import Floats, Ints
from mdpkit.planning.bellman.problem import Problem
from mdpkit.runtime.rounding import EPSILON

#: Gives Σ_t p(t | s, π(s)) x(t) for each s in a new array, given an x that is 0 at terminal states.
Ahead = Callable[[Floats], Floats]


class Sweep(Enum):
    """What a sweep gives each state that has actions. The other states keep their values."""

    BACKUP = "max_a Q(s, a), and π(s) becomes the best pair"
    FOLLOW = "Q(s, π(s))"
    ABOVE = "at least the exact max_a Q(s, a), whatever the rounding"
    BELOW = "less than the exact Q(s, π(s))"
    WEIGH = "Q(s, π(s)), with each reward counted by its size"


class Change(NamedTuple):
    """What a sweep did: the range of new − old, and the largest |new|."""

    least: float
    most: float
    size: float

    @property
    def largest(self) -> float:
        """The book's Δ."""
        return max(self.most, -self.least)

    def shift(self, discount: float) -> float:
        """Return the constant that further sweeps would add, judging by the middle of the range."""
        if discount == 1 or not self.size < math.inf:
            return 0.0
        return discount * (self.least + self.most) / 2 / (1 - discount)


def combined(parts: Iterable[Sequence[float]]) -> Change:
    """Return the change over all states, given its fields for each of their blocks."""
    least, most, size = zip((math.inf, -math.inf, 0.0), *parts, strict=True)
    return Change(min(least), max(most), max(size))


class Operator:
    """A model as its sweeps. A policy is an array with each state's pair, or −1 if it has none."""

    #: γ; or the largest γ, for a model in which it varies.
    discount: float
    final_values: Floats
    #: The whole model, if this process holds it. More methods apply then.
    problem: Problem | None = None
    #: What a policy's rows cost, in sweeps, if its product (`ahead`) is far cheaper; else 0.
    cost_of_rows = 0.0

    def sweep(self, kind: Sweep, values: Floats, new_values: Floats, choices: Ints) -> Change:
        """Fill `new_values` from `values`."""
        raise NotImplementedError

    def rounding(self) -> tuple[float, float]:
        """Return the relative error of any backup so far, and the largest error of a reward."""
        raise NotImplementedError

    def policy_rows(self, choices: Ints) -> tuple[Problem, Ints] | None:
        """Return a stored problem with a policy's rows and where they are, if they can be had."""
        return None

    def ahead(self, choices: Ints) -> Ahead | None:
        """Return the product with a policy's matrix, if that is no dearer than a sweep."""
        return None

    def climb(self, values: Floats, choices: Ints) -> float | None:
        """Improve both in place by a local search among actions, if it pays; return the gain."""
        return None

    def backup(self, values: Floats, new_values: Floats, choices: Ints) -> Change:
        """Apply the Bellman optimality operator, and make `choices` greedy."""
        return self.sweep(Sweep.BACKUP, values, new_values, choices)

    def follow(self, values: Floats, new_values: Floats, choices: Ints) -> Change:
        """Apply a policy's Bellman operator."""
        return self.sweep(Sweep.FOLLOW, values, new_values, choices)

    def applied(self, kind: Sweep, values: Floats, choices: Ints) -> Floats:
        """Return the result of a sweep as a new array."""
        self.sweep(kind, values, new_values := np.empty(len(values)), choices)
        return new_values

    def sizes(self, values: Floats, choices: Ints) -> Floats:
        """Return the size of the terms in each state's equation: |r| + γ Σ p·|v|."""
        return self.applied(Sweep.WEIGH, np.abs(values), choices)


class WithBonus(Operator):
    """Another model, in which each state pays a bonus at every step. For searching only."""

    def __init__(self, model: Operator, bonus: Floats) -> None:
        self._model, self._bonus = model, bonus
        self.discount, self.final_values = model.discount, model.final_values

    def sweep(self, kind: Sweep, values: Floats, new_values: Floats, choices: Ints) -> Change:
        size = self._model.sweep(kind, values, new_values, choices).size
        new_values += self._bonus
        steps = new_values - values
        return Change(float(steps.min()), float(steps.max()), size)

    def rounding(self) -> tuple[float, float]:
        relative, absolute = self._model.rounding()
        return relative + EPSILON, absolute

    def ahead(self, choices: Ints) -> Ahead | None:
        return self._model.ahead(choices)

    def policy_rows(self, choices: Ints) -> tuple[Problem, Ints] | None:
        if not (found := self._model.policy_rows(choices)):
            return None
        problem, rows = found
        rewards = problem.rows.rewards + problem.per_pair(self._bonus)
        return problem.paying(rewards, problem.final_values), rows
