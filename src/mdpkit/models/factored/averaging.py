"""Averaging values over one group of variables at a time.

Groups that share no shock move independently, so the transition matrix is a selection of rows from
the Kronecker product of the groups' own small matrices.
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mdpkit.compiling import inlined, kernel
from mdpkit.models.factored.description import Description
from mdpkit.models.factored.frames import Frame, frame_over, parents_of
from mdpkit.models.factored.rewards import BLOCK
from mdpkit.models.product_labels import ProductLabels, part_of
from mdpkit.models.rows import PIECE, Floats, Ints, frozen, gather, offsets
from mdpkit.runtime.threads import get_threads, parallel_map

#: The most entries in a group's matrix, or in its table of rows.
MOST_ENTRIES = 2**24

#: OpenBLAS does up to the first so many multiplications in one thread. We share out the second.
_ONE_THREAD, _WORTH_SHARING = 2**18, 2**24


class Matrix(NamedTuple):
    """A sparse matrix of chances, by rows. No entry is 0."""

    starts: Ints
    columns: Ints
    chances: Floats

    def taking(self, rows: Ints) -> "Matrix":
        """Return the matrix with some of the rows."""
        starts, places = gather(self.starts, rows)
        return Matrix(starts, self.columns[places], self.chances[places])


class Band(NamedTuple):
    """A matrix whose row i has the chances ``starts[i]:starts[i + 1]`` from column `lowest` on."""

    starts: Ints
    lowest: Ints
    chances: Floats


@inlined(reorder=True)
def row_times(band: Band, row: int, values: Floats, first: int) -> float:
    """Return a row's product with the values from place `first` on."""
    start, place, total = band.starts[row], first + band.lowest[row], 0.0
    for k in range(band.starts[row + 1] - start):
        total += band.chances[np.uint64(start + k)] * values[np.uint64(place + k)]
    return total


@kernel(reorder=True)
def _multiply_band(band: Band, values: Floats, product: Floats) -> None:
    for row in range(len(product)):
        product[row] = row_times(band, row, values, 0)


@kernel
def _merge(targets: Ints, chances: Floats, places: Ints, merged: Matrix) -> None:
    """Make a row of each pair's outcomes, with each target once. A pair with a fault gets none."""
    end = 0
    for pair in range(targets.shape[1]):
        start, is_valid = end, True
        for k in range(targets.shape[0]):
            target, chance = targets[k, pair], chances[k, pair]
            if chance != 0 and (target < 0 or chance != chance):
                is_valid = False
            elif chance != 0:
                if places[target] < 0:
                    places[target], merged.columns[end], merged.chances[end] = end, target, 0.0
                    end += 1
                merged.chances[places[target]] += chance
        for k in range(start, end):
            places[merged.columns[k]] = -1
        merged.starts[pair + 1] = end = end if is_valid else start


@inlined
def _are_alike(matrix: Matrix, row: int, other: int) -> bool:
    starts, columns, chances = matrix
    shift = starts[other] - starts[row]
    is_same = starts[other + 1] - starts[row + 1] == shift
    for k in range(starts[row], starts[row + 1] if is_same else 0):
        is_same &= columns[k] == columns[k + shift] and chances[k] == chances[k + shift]
    return bool(is_same)


@kernel
def _first_alike(matrix: Matrix, bits: Ints, table: Ints, firsts: Ints) -> None:
    """Give each row the first row that equals it, through a hash table."""
    mask, odd = len(table) - 1, 0x1E3779B97F4A7C15
    for row in range(len(firsts)):
        key = 0
        for k in range(matrix.starts[row], matrix.starts[row + 1]):
            key = (key ^ (key >> 29) ^ bits[k]) * odd + matrix.columns[k]
        slot = ((key ^ (key >> 32)) * odd >> 24) & mask
        while table[slot] >= 0 and not _are_alike(matrix, row, table[slot]):
            slot = (slot + 1) & mask
        if table[slot] < 0:
            table[slot] = row
        firsts[row] = table[slot]


def _distinct_rows(matrix: Matrix) -> tuple[Matrix, Ints]:
    """Return a matrix without repeated or empty rows, and each old row's new number, or −1."""
    firsts = np.empty(len(matrix.starts) - 1, np.int64)
    table = np.full(2 << len(firsts).bit_length(), -1)
    _first_alike(matrix, matrix.chances.view(np.int64), table, firsts)
    is_kept = (firsts == np.arange(len(firsts))) & (np.diff(matrix.starts) > 0)
    return matrix.taking(np.flatnonzero(is_kept)), np.where(is_kept, offsets(is_kept)[:-1], -1)[
        firsts
    ]


@kernel(reorder=True)
def _multiply(matrix: Matrix, values: Floats, product: Floats, first: int, last: int) -> None:
    """product[i, j] = Σ_k matrix[j, k]·values[i, k], for the (i, j) numbered from first to last."""
    (starts, columns, chances), (_, n_rows, width) = matrix, product.shape
    i, row = first // n_rows, first % n_rows
    for _ in range(first, last):
        places = range(np.uint64(starts[row]), np.uint64(starts[row + 1]))
        if width == 1:
            total = 0.0
            for k in places:
                total += chances[k] * values[i, np.uint64(columns[k]), 0]
            product[i, row, 0] = total
        else:
            totals = product[i, row]
            for j in range(width):
                totals[j] = 0.0
            for k in places:
                chance, source = chances[k], values[i, np.uint64(columns[k])]
                for j in range(width):
                    totals[j] += chance * source[j]
        i, row = (i, row + 1) if row + 1 < n_rows else (i + 1, 0)


def _in_blocks(lines: Floats, dense: Floats, product: Floats) -> None:
    """product = lines @ dense, by calls too small for BLAS's threads, which would fight ours."""
    count, step = lines.shape[1], max(8, _ONE_THREAD // dense.size // 8 * 8)
    whole = count - count % step
    if whole < count:
        np.matmul(lines[:, whole:], dense, product[:, whole:])
    if whole:
        left, out = (x[:, :whole].reshape(len(x), -1, step, x.shape[2]) for x in (lines, product))
        parts = min(get_threads(), 1 + lines.size * dense.shape[1] // _WORTH_SHARING)
        runs = [slice(k, None, parts) for k in range(parts)]
        parallel_map(lambda run: np.matmul(left[:, run], dense, out[:, run]), runs)


class Average:
    """The distinct distributions of a group's next values, as the rows of a matrix.

    ``rows[i, j]`` is the row for the i-th combination of `states` and the j-th of `actions`, the
    variables that the group depends on; or −1 at a fault.
    """

    def __init__(
        self, matrix: Matrix, size: int, rows: Ints, states: ProductLabels, actions: ProductLabels
    ) -> None:
        self.matrix, self.rows, self.states, self.actions = matrix, rows, states, actions
        self.n_columns, self.n_rows = size, len(matrix.starts) - 1

    @cached_property
    def band(self) -> Band | None:
        """The matrix as one run of columns for each row, unless those would be mostly zeros."""
        starts, columns, chances = self.matrix
        lowest = np.minimum.reduceat(columns, starts[:-1])
        runs = offsets(np.maximum.reduceat(columns, starts[:-1]) - lowest + 1)
        if runs[-1] > 4 * len(chances):
            return None
        filled = np.zeros(runs[-1])
        filled[columns + np.repeat(runs[:-1] - lowest, np.diff(starts))] = chances
        return Band(runs, lowest, filled)

    @cached_property
    def _dense(self) -> Floats:
        """The matrix's transpose."""
        dense = np.zeros((self.n_columns, self.n_rows))
        owners = np.repeat(np.arange(self.n_rows), np.diff(self.matrix.starts))
        dense[self.matrix.columns, owners] = self.matrix.chances
        return dense

    def _is_dense(self, width: int) -> bool:
        """Whether BLAS should be quicker. Both sides are nanoseconds for an entry, as measured."""
        length = len(self.matrix.chances) / self.n_rows
        sparse = 0.14 * length + (2 + length / 2) / width
        return 0.3 + self.n_columns / 30 + 4 / width * (width > 1) < sparse

    @staticmethod
    def of(known: Description, group: tuple[str, ...], most_rows: int) -> "Average | None":
        """Return a group's matrix, unless it has over `most_rows` rows or is too large to keep."""
        functions, own = [known.transitions[name] for name in group], part_of(known.states, group)
        parents, shocks = parents_of(known, functions), known.shocks_of(functions)
        if math.prod(map(len, parents)) > (MOST_ENTRIES if shocks else most_rows):
            return None
        states, actions, kinds = frame_over(known, *parents).distinct(functions)
        step, places = max(1, BLOCK // known.outcome_count(group)), np.full(len(own), -1)
        parts, numbers, n_rows, size = [], [], 0, 0
        for k in range(0, len(states), step):
            frame = Frame(known, states[k : k + step], actions[k : k + step], shocks)
            targets, chances = frame.outcomes(own.strides)
            room = np.zeros(targets.shape[1] + 1, np.int64), np.empty(targets.size, np.int64)
            merged = Matrix(*room, np.empty(targets.size))
            _merge(frozen(targets, np.int64), frozen(chances, float), places, merged)
            part, rows = _distinct_rows(merged)
            parts.append((np.diff(part.starts), *part[1:]))
            numbers.append(np.where(rows < 0, -1, rows + n_rows))
            n_rows, size = n_rows + len(part.starts) - 1, size + len(part.chances)
            if size > MOST_ENTRIES:
                return None
        counts, columns, weights = map(np.concatenate, zip(*parts, strict=True))
        matrix, rows = _distinct_rows(Matrix(offsets(counts), columns, weights))
        if not 0 < len(matrix.starts) - 1 <= most_rows:
            return None
        return Average(
            matrix, len(own), np.append(rows, -1)[np.concatenate(numbers)][kinds], *parents
        )

    def applied(self, values: Floats, width: int) -> Floats:
        """Multiply along the axis of some values that has `width` entries after it."""
        tensor = values.reshape(-1, self.n_columns, width)
        if values.size == self.n_columns and self.band:
            _multiply_band(self.band, values, product := np.empty(self.n_rows))
            return product
        product = np.empty((len(tensor), self.n_rows, width))
        if self.n_columns < values.size and self._is_dense(width):
            axes = (2, 0, 1) if width == 1 else (0, 2, 1)
            _in_blocks(tensor.transpose(axes), self._dense, product.transpose(axes))
            return product.reshape(-1)
        work, count = len(tensor) * len(self.matrix.chances) * width, len(tensor) * self.n_rows
        step = -(-count // max(1, min(get_threads(), work // PIECE)))
        parallel_map(
            lambda k: _multiply(self.matrix, tensor, product, k, min(k + step, count)),
            range(0, count, step),
        )
        return product.reshape(-1)
