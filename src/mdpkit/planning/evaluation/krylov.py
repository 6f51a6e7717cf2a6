"""Minimal-residual steps, which make the most of any rough way to solve (I − γP)x = b.

This is GCR (Eisenstat, Elman and Schultz 1983), a form of GMRES that accepts any search direction.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from mdpkit.compiling import inlined, kernel
from mdpkit.models.rows import Floats
from mdpkit.runtime.threads import halves, parallel_map

#: Vectors are worked on in pieces of this length, which stay in the processor's first cache.
_PIECE = 1024

#: Shorter parts of a vector are not worth a thread.
_SHORTEST_PART = 8000


@inlined(reorder=True)
def _dot(a: Floats, b: Floats, start: int, stop: int) -> float:
    total = 0.0
    for k in range(np.uint64(start), np.uint64(stop)):
        total += a[k] * b[k]
    return total


@kernel(reorder=True)
def _measure(images: Floats, residual: Floats, products: Floats, first: int, last: int) -> None:
    """Add the products of the last image with every image, and then with the residual."""
    image, count = images[len(images) - 1], len(images)
    for start in range(first, last, _PIECE):
        for j in range(count + 1):
            other = images[j] if j < count else residual
            products[j] += _dot(image, other, start, min(start + _PIECE, last))


@kernel(reorder=True)
def _subtract(
    vectors: Floats,
    amounts: Floats,
    target: Floats,
    share: float,
    residual: Floats,
    slack: float,
    part: tuple[int, int],
) -> tuple[float, int]:
    """Take a mixture of vectors from `target`, and a share of what is left from the residual.

    Returns the residual's squared norm, and how many of its entries are above `slack`.
    """
    square, above, (first, last) = 0.0, 0, part
    for start in range(first, last, _PIECE):
        piece = range(np.uint64(start), np.uint64(min(start + _PIECE, last)))
        for j in range(len(amounts)):
            amount, vector = amounts[j], vectors[j]
            for k in piece:
                target[k] -= amount * vector[k]
        for k in piece:
            residual[k] = left = residual[k] - share * target[k]
            square += left * left
            above += abs(left) > slack
    return square, above


@kernel
def _weigh(sums: Floats, squares: Floats, amounts: Floats, column: Floats) -> tuple[float, float]:
    """Find how much of each earlier image the last one holds, from each part's `_measure`.

    Returns the last image's squared length and its product with the residual. `squares` gets the
    squared length that will be left of it, by Pythagoras.
    """
    used = len(amounts)
    for part in range(1, len(sums)):
        for j in range(used + 2):
            sums[0, j] += sums[part, j]
    squares[used] = sums[0, used]
    for j in range(used):
        amounts[j] = sums[0, j] / squares[j]
        squares[used] -= amounts[j] * sums[0, j]
        column[j] += amounts[j]
    return sums[0, used], sums[0, used + 1]


#: Given a vector, fills in a rough solution with that as b, and (I − γP) times that solution.
Extend = Callable[[Floats, Floats, Floats], None]


class Krylov:
    """Solves (I − γP)x = b approximately, in a workspace that is kept between calls."""

    def __init__(self) -> None:
        self._space = np.empty(0)

    def _project(self, used: int, residual: Floats, slack: float) -> tuple[float, float, int]:
        """Make an image orthogonal to the `used` before it, and remove it from the residual.

        Returns how much of it was removed, which is 0 if it is not new, the residual's norm, and
        the entries above `slack`. Gram-Schmidt is repeated if most of the image cancelled.
        """
        images, parts, column = self._images[: used + 1], self._parts, self._triangle[used]
        amounts, first, column[:] = np.empty(used), 0.0, 0.0
        for _ in range(2):
            # The padding keeps the threads' sums out of each other's cache lines.
            sums = np.zeros((len(parts), used + 18))
            tasks = [(row, *part) for row, part in zip(sums, parts, strict=True)]
            parallel_map(lambda task: _measure(images, residual, *task), tasks)
            whole, product = _weigh(sums, self._squares, amounts, column)
            left, first = float(self._squares[used]), first or whole
            is_clear = left > max(1e-4 * whole, 1e-24 * first)
            share = product / left if is_clear else 0.0
            take = partial(_subtract, images, amounts, images[used], share, residual, slack)
            square, above = map(sum, zip(*parallel_map(take, parts), strict=True))
            if is_clear:
                break
        return share, math.sqrt(square), above

    def solve(
        self,
        extend: Extend,
        level: tuple[Floats, Floats] | None,
        right: Floats,
        slack: float,
        most_steps: int,
    ) -> tuple[Floats, float, int]:
        """Return x, the fall in the residual's norm, and the steps taken.

        Stops when no residual is above `slack`, or after `most_steps`. Raising all values alike is
        the slowest direction, so that `level` and its image are searched first. Without them, x
        stays small far from where `right` is large.
        """
        n, rank, scale = len(right), most_steps + 1, float(np.abs(right).max())
        if len(self._space) < 2 * rank * n:
            self._space = np.empty(2 * rank * n)
        directions, images = self._space[: 2 * rank * n].reshape(2, rank, n)
        self._images, self._parts = images, halves(n, _SHORTEST_PART)
        self._triangle, (shares, self._squares) = np.empty((rank, rank)), np.empty((2, rank))
        source = residual = right / scale
        first_norm = norm = math.sqrt(np.einsum("i,i", residual, residual))
        directions[0], images[0] = level or (0, 0)
        used = 0
        for step in range(0 if level else 1, rank):
            if step:
                extend(source, directions[used], images[used])
            shares[used], norm, above = self._project(used, residual, slack / scale)
            length = math.sqrt(self._squares[used]) if shares[used] else 0.0
            gained = abs(shares[used]) * length
            source = images[used] / length if step and 0 < gained < 0.3 * norm else residual
            used += gained > 0
            if step and not (above and gained > 0):
                break
        # The mixture of directions whose image is that of the orthogonal images' shares.
        for j in range(used - 1, 0, -1):
            shares[:j] -= self._triangle[j, :j] * shares[j]
        given = directions, -scale * shares[:used], (x := np.zeros(n)), 0.0, residual, 0.0
        parallel_map(partial(_subtract, *given), self._parts)
        return x, norm / first_norm, step
