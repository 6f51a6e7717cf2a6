"""Minimal-residual steps, which correct what an incomplete elimination leaves out.

This is GCR (Eisenstat, Elman and Schultz 1983), a form of GMRES that accepts any search direction.
"""

import math

import numpy as np

from mdpkit.compiling import inlined, kernel
from mdpkit.models.rows import Floats, Rows
from mdpkit.planning.evaluation.incomplete_lu import Factors, solve_factored


@kernel(reorder=True)
def _apply(chain: Rows, discount: float, x: Floats, product: Floats) -> None:
    """product = (I − γP)x, from differences, which stay accurate as γ nears 1."""
    for state in range(len(x)):
        start, stop = chain.first_outcome[state], chain.first_outcome[state + 1]
        own, fall = x[state], 0.0
        for k in range(np.uint64(start), np.uint64(stop)):
            fall += chain.probabilities[k] * (own - x[chain.successors[k]])
        product[state] = (1 - discount) * own + discount * fall if start < stop else own


@inlined(reorder=True)
def _dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for k in range(len(a)):
        total += a[k] * b[k]
    return total


@inlined(reorder=True)
def _subtract(target: Floats, amount: float, part: Floats, following: Floats) -> float:
    """Take `amount` times `part` from `target`, and return its product with `following`."""
    total = 0.0
    for k in range(len(target)):
        target[k] = left = target[k] - amount * part[k]
        total += left * following[k]
    return total


@kernel(reorder=True)
def _project(
    images: Floats, last: int, column: Floats, squares: Floats, residual: Floats, slack: float
) -> tuple[float, float, int]:
    """Make ``images[last]`` orthogonal to the others, and remove it from the residual.

    `column` gets the image's coefficients, and `squares` its squared length. Returns how much of it
    was removed, which is 0 if it is not new, the residual's norm, and the entries above `slack`.
    """
    image = images[last]
    product, removed, square = _dot(images[0], image), 0.0, 0.0
    for j in range(last):
        column[j] = product / squares[j]
        removed += column[j] * product
        product = _subtract(image, column[j], images[j], images[min(j + 1, last - 1)])
    product = 0.0
    for k in range(len(image)):
        square += image[k] * image[k]
        product += image[k] * residual[k]
    squares[last], norm, above = square, 0.0, 0
    share = product / square if square > 1e-24 * removed else 0.0
    for k in range(len(image)):
        residual[k] = left = residual[k] - share * image[k]
        norm += left * left
        above += abs(left) > slack
    return share, math.sqrt(norm), above


@kernel
def _combine(directions: Floats, triangle: Floats, shares: Floats, x: Floats) -> None:
    """Add to `x` the mixture of directions whose image is that of the orthogonal ones' `shares`."""
    for j in range(len(shares) - 1, -1, -1):
        share, direction = shares[j], directions[j]
        for i in range(j):
            shares[i] -= triangle[j, i] * share
        for k in range(len(x)):
            x[k] += share * direction[k]


class Krylov:
    """Solves (I − γP)x = b approximately, in a workspace that is kept between calls."""

    def __init__(self, most_steps: int) -> None:
        self.most_steps = most_steps
        self._space = np.empty(0)

    def solve(
        self,
        chain: Rows,
        discount: float,
        factors: Factors,
        right: Floats,
        slack: float,
        may_shift: bool,
    ) -> tuple[Floats, float, int]:
        """Return x, the fall in the residual's norm, and the steps taken.

        Stops when no residual is above `slack`, or after `most_steps`. Unless it `may_shift` all
        entries alike, x stays small far from where `right` is large.
        """
        n, rank, scale = len(right), self.most_steps + 1, float(np.abs(right).max())
        if len(self._space) < 2 * rank * n:
            self._space = np.empty(2 * rank * n)
        directions, images = self._space[: 2 * rank * n].reshape(2, rank, n)
        residual, triangle = right / scale, np.empty((rank, rank))
        shares, squares = np.empty((2, rank))
        first_norm = norm = math.sqrt(np.einsum("i,i", residual, residual))
        # Raising all values alike is the slowest direction, so it is searched first.
        directions[0] = may_shift & (chain.first_outcome[1:] > chain.first_outcome[:-1])
        used, source = 0, residual
        for step in range(rank):
            if step:
                solve_factored(factors, source, directions[used])
            _apply(chain, discount, directions[used], images[used])
            shares[used], norm, above = _project(
                images, used, triangle[used], squares, residual, slack / scale
            )
            gained = abs(shares[used]) * math.sqrt(squares[used])
            if step and 0 < gained < 0.3 * norm:
                source = images[used] / math.sqrt(squares[used])
            else:
                source = residual
            used += gained > 0
            if step and not (above and gained > 0):
                break
        x = np.zeros(n)
        _combine(directions, triangle, scale * shares[:used], x)
        return x, norm / first_norm, step
