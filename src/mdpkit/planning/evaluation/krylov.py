"""Minimal-residual steps, which make the most of any rough way to solve (I − γP)x = b.

This is GCR (Eisenstat, Elman and Schultz 1983), a form of GMRES that accepts any search direction.
Each half of the vectors has a thread of its own.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from mdpkit.compiling import kernel
from mdpkit.models.rows import Floats
from mdpkit.runtime.threads import halves, parallel_map

#: Vectors are worked on in pieces of this length, which stay in the processor's first cache.
_PIECE = 1024

#: Shorter parts of a vector are not worth a thread.
_SHORTEST_PART = 12_000

#: Given a vector, fills in a rough solution with that as b, and (I − γP) times that solution.
Extend = Callable[[Floats, Floats, Floats], None]


class _Basis(NamedTuple):
    """Orthogonal images, their squared lengths, and the residual that they leave.

    ``triangle[i, j]`` is how much of image j was taken out of image i. `sums` has a row for each
    half, and `amounts` is what to take out next.
    """

    images: Floats
    squares: Floats
    residual: Floats
    triangle: Floats
    sums: Floats
    amounts: Floats


@kernel(reorder=True)
def _measure(basis: _Basis, new: int, part: tuple[int, int]) -> None:
    """Sum the `new` image's products with each image up to itself, and then with the residual."""
    (first, last), image = part, basis.images[new]
    sums = basis.sums[1 if first else 0]
    for j in range(new + 2):
        sums[j] = 0
    for start in range(first, last, _PIECE):
        for j in range(new + 2):
            other, total = basis.images[j] if j <= new else basis.residual, 0.0
            for k in range(np.uint64(start), np.uint64(min(start + _PIECE, last))):
                total += image[k] * other[k]
            sums[j] += total


@kernel
def _weigh(basis: _Basis, new: int) -> tuple[float, float, float]:
    """Find how much of each earlier image the `new` one holds.

    Returns its squared length, what will be left of that, and its product with the residual.
    """
    sums = basis.sums
    left = whole = sums[0, new] + sums[1, new]
    for j in range(new):
        product = sums[0, j] + sums[1, j]
        basis.amounts[j] = amount = product / basis.squares[j]
        basis.triangle[new, j] += amount
        left -= amount * product
    basis.squares[new] = left
    return whole, left, sums[0, new + 1] + sums[1, new + 1]


@kernel(reorder=True)
def _subtract(
    basis: _Basis, new: int, share: float, slack: float, part: tuple[int, int]
) -> tuple[float, int]:
    """Take the earlier images out of the `new` one, and a share of that out of the residual.

    Returns the residual's squared norm, and how many of its entries are above `slack`.
    """
    (first, last), image, residual = part, basis.images[new], basis.residual
    square, above = 0.0, 0
    for start in range(first, last, _PIECE):
        piece = range(np.uint64(start), np.uint64(min(start + _PIECE, last)))
        for j in range(new):
            amount, other = basis.amounts[j], basis.images[j]
            for k in piece:
                image[k] -= amount * other[k]
        for k in piece:
            residual[k] = left = residual[k] - share * image[k]
            square += left * left
            above += abs(left) > slack
    return square, above


@kernel
def _combine(
    directions: Floats, triangle: Floats, shares: Floats, x: Floats, part: tuple[int, int]
) -> None:
    """Add to `x` the mixture of directions whose image is that of the orthogonal ones' `shares`."""
    for j in range(len(shares) - 1, -1, -1):
        share, direction = shares[j], directions[j]
        for i in range(j):
            shares[i] -= triangle[j, i] * share
        for k in range(np.uint64(part[0]), np.uint64(part[1])):
            x[k] += share * direction[k]


def _project(
    basis: _Basis, new: int, slack: float, parts: list[tuple[int, int]]
) -> tuple[float, float, int]:
    """Make an image orthogonal to those before it, and remove it from the residual.

    Returns how much of it was removed, which is 0 if it is not new, the residual's norm, and the
    entries above `slack`. Gram-Schmidt is repeated if most of the image cancelled.
    """
    first = 0.0
    for _ in range(2):
        parallel_map(partial(_measure, basis, new), parts)
        whole, left, product = _weigh(basis, new)
        first = first or whole
        is_clear = left > 1e-4 * whole and left > 1e-24 * first
        share = product / left if is_clear else 0.0
        found = parallel_map(partial(_subtract, basis, new, share, slack), parts)
        if is_clear:
            break
    square, above = map(sum, zip(*found, strict=True))
    return share, math.sqrt(square), above


class Krylov:
    """Solves (I − γP)x = b approximately, in a workspace that is kept between calls."""

    def __init__(self) -> None:
        self._space = np.empty(0)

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
        source = residual = right / scale
        (shares, squares, amounts), triangle = np.empty((3, rank)), np.zeros((rank, rank))
        # The padding keeps the threads' sums out of each other's cache lines.
        basis = _Basis(images, squares, residual, triangle, np.zeros((2, rank + 17)), amounts)
        first_norm = norm = math.sqrt(np.einsum("i,i", residual, residual))
        used, parts = 0, halves(n, _SHORTEST_PART)
        for step in range(0 if level else 1, rank):
            if level and not step:
                directions[0], images[0] = level
            else:
                extend(source, directions[used], images[used])
            share, norm, above = _project(basis, used, slack / scale, parts)
            length = math.sqrt(squares[used]) if share else 0.0
            shares[used], gained = share, abs(share) * length
            source = images[used] / length if step and 0 < gained < 0.3 * norm else residual
            used += gained > 0
            if step and not (above and gained > 0):
                break
        x = np.zeros(n)
        parallel_map(lambda p: _combine(directions, triangle, scale * shares[:used], x, p), parts)
        return x, norm / first_norm, step
