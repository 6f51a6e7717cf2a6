"""Minimal-residual steps, which make the most of any rough way to solve (I − γP)x = b.

This is GCR (Eisenstat, Elman and Schultz 1983), a form of GMRES that accepts any search direction.
"""

import math
from collections.abc import Callable

import numpy as np

from mdpkit.compiling import inlined, kernel
from mdpkit.models.rows import Floats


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


#: Given a vector, fills in a rough solution with that as b, and (I − γP) times that solution.
Extend = Callable[[Floats, Floats, Floats], None]


class Krylov:
    """Solves (I − γP)x = b approximately, in a workspace that is kept between calls."""

    def __init__(self, most_steps: int) -> None:
        self.most_steps = most_steps
        self._space = np.empty(0)

    def solve(
        self, extend: Extend, level: tuple[Floats, Floats] | None, right: Floats, slack: float
    ) -> tuple[Floats, float, int]:
        """Return x, the fall in the residual's norm, and the steps taken.

        Stops when no residual is above `slack`, or after `most_steps`. Raising all values alike is
        the slowest direction, so that `level` and its image are searched first. Without them, x
        stays small far from where `right` is large.
        """
        n, rank, scale = len(right), self.most_steps + 1, float(np.abs(right).max())
        if len(self._space) < 2 * rank * n:
            self._space = np.empty(2 * rank * n)
        directions, images = self._space[: 2 * rank * n].reshape(2, rank, n)
        residual, triangle = right / scale, np.empty((rank, rank))
        shares, squares = np.empty((2, rank))
        first_norm = norm = math.sqrt(np.einsum("i,i", residual, residual))
        directions[0], images[0] = level or (0, 0)
        used, source = 0, residual
        for step in range(rank):
            if step:
                extend(source, directions[used], images[used])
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
