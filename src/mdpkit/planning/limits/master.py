"""The best lottery among a few policies under limits: a small linear program, solved exactly.

Its coefficients are values that agree to many digits, and its prices must be right to the last of
them, so this is the simplex method in fractions, with Bland's rule against cycling.
"""

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from mdpkit.models.rows import Floats

Vector = list[Fraction]


class Mixture(NamedTuple):
    """A chance for each policy, and a price for each limit.

    If the limits cannot be met, it is the mixture with the least excess over them, and the prices
    are those of that excess. `level` is the most that any of the policies earns at the prices.
    """

    chances: Floats
    prices: Floats
    is_feasible: bool
    level: float


def _dot(a: Sequence[Fraction], b: Sequence[Fraction]) -> Fraction:
    return sum((x * y for x, y in zip(a, b, strict=True) if x and y), Fraction(0))


class Master:
    """Maximise Σ λ·reward, where Σ λ = 1 and Σ λ·use ≤ bound for each limit.

    The columns are each limit's slack, then each limit's excess, and then the policies.
    """

    def __init__(self, bounds: Floats, scales: Floats) -> None:
        size = len(bounds) + 1
        self._units = [[Fraction(i == j) for i in range(size)] for j in range(size)]
        self._columns = self._units[1:] + [[-x for x in unit] for unit in self._units[1:]]
        self._bounds, self._count = [Fraction(1), *map(Fraction, bounds.tolist())], len(bounds)
        self._rewards = [Fraction(0)] * (2 * len(bounds))
        self._penalties = self._rewards[: len(bounds)] + [-1 / Fraction(x) for x in scales.tolist()]
        self._basis: list[int] = []
        self._inverse = [list(unit) for unit in self._units]

    def add(self, reward: float, uses: Floats) -> None:
        """Add a policy."""
        self._columns.append([Fraction(1), *map(Fraction, uses.tolist())])
        self._rewards.append(Fraction(reward))
        self._penalties.append(Fraction(0))
        if not self._basis:
            self._basis = [-1, *range(self._count)]
            self._pivot(0, len(self._columns) - 1)
            for row, amount in enumerate(self._amounts()):
                if amount < 0:
                    self._pivot(row, self._count + row - 1)

    def _amounts(self) -> Vector:
        return [_dot(row, self._bounds) for row in self._inverse]

    def _pivot(self, leaving: int, entering: int) -> None:
        direction = [_dot(row, self._columns[entering]) for row in self._inverse]
        own = [x / direction[leaving] for x in self._inverse[leaving]]
        self._inverse = [
            own if k == leaving else [x - direction[k] * y for x, y in zip(row, own, strict=True)]
            for k, row in enumerate(self._inverse)
        ]
        self._basis[leaving] = entering

    def _optimise(self, costs: Vector, allowed: Sequence[int]) -> Vector:
        """Pivot to the best basis, and return its dual values."""
        while True:
            basic = [costs[column] for column in self._basis]
            duals = [_dot(basic, column) for column in zip(*self._inverse, strict=True)]
            entering = next((k for k in allowed if costs[k] > _dot(duals, self._columns[k])), None)
            if entering is None:
                return duals
            steps = (_dot(row, self._columns[entering]) for row in self._inverse)
            room = zip(self._amounts(), steps, self._basis, strict=True)
            ratios = [(x / step, allowed.index(column)) for x, step, column in room if step > 0]
            leaving = allowed[min(ratios)[1]]
            self._pivot(self._basis.index(leaving), entering)

    def _excess(self) -> Fraction:
        return -_dot([self._penalties[column] for column in self._basis], self._amounts())

    def solve(self) -> Mixture:
        """Return the best mixture of the policies so far."""
        count = self._count
        # The newest policies are the likeliest to enter.
        allowed = [*range(len(self._columns) - 1, 2 * count - 1, -1), *range(count)]
        if self._excess():
            duals = self._optimise(self._penalties, [*allowed, *range(count, 2 * count)])
        if not (excess := self._excess()):
            for row, column in enumerate(self._basis):
                if count <= column < 2 * count:
                    self._pivot(row, column - count)
            duals = self._optimise(self._rewards, allowed)
        chances = np.zeros(len(self._columns))
        chances[self._basis] = self._amounts()
        prices = np.array(duals, float)
        return Mixture(chances[2 * count :], prices[1:], not excess, prices[0])
