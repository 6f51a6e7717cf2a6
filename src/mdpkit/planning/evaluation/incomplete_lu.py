"""Solving x = b + γPx by eliminating states, exactly or with unlikely detours left out.

Eliminating states 0 to i − 1 rewrites state i's row as the distribution of the first later state
that the chain reaches. The chance of not returning to i is summed from the ways to leave, never
found by subtraction, so it stays accurate however small it is (Grassmann, Taksar and Heyman 1985).
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mdpkit.compiling import inlined, kernel
from mdpkit.models.rows import Floats, Ints, Rows
from mdpkit.planning.tuning import LEAK
from mdpkit.runtime.heap import pop, rise

#: Rows are stored in groups of this many entries, so that solving has no branch to mispredict.
GROUP = 3


class Factors(NamedTuple):
    """I − γP ≈ LU. Solving starts at `visits`·b; each group adds Σ weight·x[column] to a state.

    The groups of L fill the arrays from the front, and those of U from the back, so both are read
    forwards. State i's row of U is the entries ``bounds[i + 1]:bounds[i]``; ``bounds[-1]`` ends L.
    """

    bounds: Ints
    targets: NDArray[np.uint32]
    columns: NDArray[np.uint32]
    weights: Floats
    visits: Floats

    @property
    def size(self) -> int:
        """How many entries are stored."""
        return int(self.bounds[-1] + self.bounds[0] - self.bounds[-2])


@inlined
def _close_row(factors: Factors, state: int, start: int, stop: int, scale: float) -> int:
    """Scale a row's entries and fill up its last group with zeros; return where it then stops."""
    for k in range(np.uint64(start), np.uint64(stop)):
        factors.weights[k] *= scale
    size = np.uint64(GROUP)
    first, last = np.uint64(start) // size, np.uint64(stop + GROUP - 1) // size
    for group in range(first, last):
        factors.targets[group] = state
    for k in range(np.uint64(stop), last * size):
        factors.columns[k], factors.weights[k] = factors.columns[np.uint64(start)], 0.0
    return np.int64(last) * GROUP  # type: ignore[return-value]


@inlined
def _push(heap: Ints, size: int, state: Any) -> int:
    """Add to a heap whose top is its least state, and return its new size."""
    item: Any = np.int64(state)
    rise(heap, None, None, size, item, -item)
    return size + 1


@kernel
def _eliminate(
    chain: Rows,
    discount: float,
    threshold: float,
    factors: Factors,
    scratch: Floats,
    lists: Ints,
    i: int,
    work: int,
) -> int:
    """Eliminate from state `i` on; return the first state for which room or `work` ran out."""
    n = len(factors.visits)
    apart = (1 - LEAK) / n
    bounds, _, columns, weights, visits = factors
    row, stops, earlier, later = scratch[0], scratch[1], lists[0], lists[1]
    while i < n and work > 0 and bounds[n + 1] + n + 2 * GROUP <= bounds[i]:
        start, stop = chain.first_outcome[i], chain.first_outcome[i + 1]
        n_earlier = n_later = 0
        largest, stopping = 0.0, 1 - discount if start < stop else 1.0
        for k in range(np.uint64(start), np.uint64(stop)):
            j, weight = chain.successors[k], discount * chain.probabilities[k]
            if j != i and weight > 0:
                if row[j] == 0 and j < i:
                    n_earlier = _push(earlier, n_earlier, j)
                elif row[j] == 0:
                    later[n_later] = j
                    n_later += 1
                row[j] += weight
                largest = weight if weight > largest else largest
        cutoff, end = threshold * largest, bounds[n + 1]
        while n_earlier:
            via, n_earlier = pop(earlier, None, None, n_earlier), n_earlier - 1
            columns[end], weights[end], reach = via, row[via], row[via]
            end, row[via] = end + 1, 0.0
            stopping += reach * stops[via]
            work -= bounds[via] - bounds[via + 1] + 1
            for k in range(np.uint64(bounds[via + 1]), np.uint64(bounds[via])):
                j, weight = columns[k], reach * weights[k]
                # An overflow makes NaNs, and they must not get a state listed twice.
                if row[j] != 0:
                    row[j] += weight
                elif j == i:
                    continue
                elif not weight > cutoff:
                    # The further a detour leads, the less alike are the values there.
                    stopping += weight * (LEAK + apart * abs(np.int64(j) - i))
                elif j < i:
                    row[j], n_earlier = weight, _push(earlier, n_earlier, j)
                else:
                    row[j], later[n_later] = weight, j
                    n_later += 1
        leaving = stopping
        for place in range(n_later):
            leaving += row[later[place]]
        visits[i] = 1 / leaving
        bounds[n + 1], kept = _close_row(factors, i, bounds[n + 1], end, visits[i]), 0
        for place in range(n_later):
            target = later[kept] = later[place]
            if row[target] > threshold * leaving / 100:
                kept += 1
            else:
                stopping, row[target] = stopping + row[target], 0.0
        bounds[i + 1] = end = bounds[i] - (kept + GROUP - 1) // GROUP * GROUP
        for place in range(kept):
            target = later[place]
            columns[end + place], weights[end + place], row[target] = target, row[target], 0.0
        _close_row(factors, i, end, end + kept, visits[i])
        stops[i] = stopping * visits[i]
        i += 1
    return i


def eliminate(
    chain: Rows, discount: float, threshold: float, budget: float, spare: Factors | None = None
) -> Factors | None:
    """Factorise a chain that has one row per state.

    A new entry under `threshold` times the largest of its row is left out; 0 gives exact factors.
    Returns None, early, if that would take more than `budget` steps or a tenth as many entries.
    The arrays of `spare` may be written over, which is quicker than filling new ones.
    """
    n = chain.n_states
    groups = int(min(budget / 10 + len(chain.successors), n * n) + n) // GROUP + 2 * n + 3
    if spare is not None and len(spare.targets) >= groups:
        arrays = spare[1:4]
    else:
        room = GROUP * groups
        arrays = np.empty(groups, np.uint32), np.empty(room, np.uint32), np.empty(room)
    factors = Factors(np.zeros(n + 2, np.int64), *arrays, np.empty(n))
    factors.bounds[0] = len(factors.columns)
    scratch, lists = np.zeros((2, n)), np.empty((2, n), np.int64)
    done, chunks = 0, int(budget // 1e8) + 1
    for _ in range(chunks):
        work = int(budget / chunks)
        done = _eliminate(chain, discount, threshold, factors, scratch, lists, done, work)
    return factors if done == n else None


@inlined(reorder=True)
def _add_groups(factors: Factors, start: int, stop: int, x: Floats) -> None:
    for group in range(np.uint64(start // GROUP), np.uint64(stop // GROUP)):
        total = x[factors.targets[group]]
        for place in range(GROUP):
            k = group * np.uint64(GROUP) + np.uint64(place)
            total += factors.weights[k] * x[factors.columns[k]]
        x[factors.targets[group]] = total


@kernel(reorder=True)
def solve_factored(factors: Factors, right: Floats, x: Floats) -> None:
    """Solve LUx = right."""
    n = len(x)
    for i in range(n):
        x[i] = right[i] * factors.visits[i]
    _add_groups(factors, 0, factors.bounds[n + 1], x)
    _add_groups(factors, factors.bounds[n], factors.bounds[0], x)


@kernel
def solve_transposed(factors: Factors, x: Floats) -> None:
    """Replace x by the solution y of (LU)ᵀy = x."""
    bounds, targets, columns, weights, visits = factors
    for start, stop in ((bounds[len(x)], bounds[0]), (0, bounds[len(x) + 1])):
        for k in range(stop - 1, start - 1, -1):
            x[columns[k]] += weights[k] * x[targets[k // GROUP]]
    for i in range(len(x)):
        x[i] *= visits[i]
