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
from mdpkit.planning.evaluation.ordering import Layout
from mdpkit.planning.tuning import LEAK
from mdpkit.runtime.heap import pop, rise
from mdpkit.runtime.threads import parallel_map

#: Rows are stored in groups of this many entries, so that solving has no branch to mispredict.
GROUP = 3


class Entries(NamedTuple):
    """The entries of L and U. Each group of them adds Σ weight·x[column] to its target state.

    State i's row of U is the entries ``spans[i, 0]:spans[i, 1]``. Solving starts at `visits`·b.
    """

    spans: Ints
    targets: NDArray[np.uint32]
    columns: NDArray[np.uint32]
    weights: Floats
    visits: Floats


class Part(NamedTuple):
    """The states ``start:stop``, whose L is the entries ``front:l_end`` and U is ``u_start:back``.

    L fills the room from the front and U from the back, so that both are read forwards.
    """

    start: int
    stop: int
    front: int
    l_end: int
    u_start: int
    back: int
    #: The steps that elimination took.
    work: int = 0

    @property
    def size(self) -> int:
        """How many entries are stored."""
        return self.l_end - self.front + self.back - self.u_start


class Factors(NamedTuple):
    """I − γP ≈ LU, for states that are ordered as `Layout` says."""

    entries: Entries
    halves: list[Part]
    last: Part

    @property
    def size(self) -> int:
        """How many entries are stored."""
        return sum(part.size for part in (*self.halves, self.last))

    @property
    def work(self) -> int:
        """How many steps elimination took."""
        return sum(part.work for part in (*self.halves, self.last))


@inlined
def _close_row(entries: Entries, state: int, start: int, stop: int, scale: float) -> int:
    """Scale a row's entries and fill up its last group with zeros; return where it then stops."""
    for k in range(np.uint64(start), np.uint64(stop)):
        entries.weights[k] *= scale
    size = np.uint64(GROUP)
    first, last = np.uint64(start) // size, np.uint64(stop + GROUP - 1) // size
    for group in range(first, last):
        entries.targets[group] = state
    for k in range(np.uint64(stop), last * size):
        entries.columns[k], entries.weights[k] = entries.columns[np.uint64(start)], 0.0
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
    entries: Entries,
    places: Ints,
    stops: Floats,
    row: Floats,
    lists: Ints,
    states: tuple[int, int, int, int],
    room: tuple[int, int],
    work: int,
) -> tuple[int, int, int, int]:
    """Eliminate the states from `i` to `last`, while `room` and `work` last; return what is left.

    A move to the `other` half, which only a change of policy can have added, counts as stopping.
    """
    n, (i, last, other, other_stop), (l_end, u_start) = len(places), states, room
    apart = (1 - LEAK) / n
    spans, _, columns, weights, visits = entries
    earlier, later = lists[0], lists[1]
    while i < last and work > 0 and l_end + n + 2 * GROUP <= u_start:
        start, stop = chain.first_outcome[i], chain.first_outcome[i + 1]
        n_earlier = n_later = 0
        largest, stopping = 0.0, 1 - discount if start < stop else 1.0
        for k in range(np.uint64(start), np.uint64(stop)):
            j, weight = chain.successors[k], discount * chain.probabilities[k]
            if other <= j < other_stop:
                stopping += weight
            elif j != i and weight > 0:
                if row[j] == 0 and j < i:
                    n_earlier = _push(earlier, n_earlier, j)
                elif row[j] == 0:
                    later[n_later] = j
                    n_later += 1
                row[j] += weight
                largest = weight if weight > largest else largest
        cutoff, end = threshold * largest, l_end
        while n_earlier:
            via, n_earlier = pop(earlier, None, None, n_earlier), n_earlier - 1
            columns[end], weights[end], reach = via, row[via], row[via]
            end, row[via] = end + 1, 0.0
            stopping += reach * stops[via]
            work -= spans[via, 1] - spans[via, 0] + 1
            for k in range(np.uint64(spans[via, 0]), np.uint64(spans[via, 1])):
                j, weight = columns[k], reach * weights[k]
                # An overflow makes NaNs, and they must not get a state listed twice.
                if row[j] != 0:
                    row[j] += weight
                elif j == i:
                    continue
                elif not weight > cutoff:
                    # The further a detour leads, the less alike are the values there.
                    stopping += weight * (LEAK + apart * abs(places[j] - places[i]))
                elif j < i:
                    row[j], n_earlier = weight, _push(earlier, n_earlier, j)
                else:
                    row[j], later[n_later] = weight, j
                    n_later += 1
        leaving = stopping
        for place in range(n_later):
            leaving += row[later[place]]
        visits[i] = 1 / leaving
        l_end, kept = _close_row(entries, i, l_end, end, visits[i]), 0
        for place in range(n_later):
            target = later[kept] = later[place]
            if row[target] > threshold * leaving / 100:
                kept += 1
            else:
                stopping, row[target] = stopping + row[target], 0.0
        end = u_start - (kept + GROUP - 1) // GROUP * GROUP
        spans[i, 0], spans[i, 1], u_start = end, end + kept, end
        for place in range(kept):
            target = later[place]
            columns[end + place], weights[end + place], row[target] = target, row[target], 0.0
        _close_row(entries, i, end, end + kept, visits[i])
        stops[i] = stopping * visits[i]
        i += 1
    return i, l_end, u_start, work


def _room(n: int, groups: int, spare: Factors | None) -> Entries:
    """The arrays of `spare` may be written over, which is quicker than filling new ones."""
    if spare is not None and len(spare.entries.targets) >= groups:
        arrays = spare.entries[1:4]
    else:
        size = GROUP * groups
        arrays = np.empty(groups, np.uint32), np.empty(size, np.uint32), np.empty(size)
    return Entries(np.empty((n, 2), np.int64), *arrays, np.empty(n))


def eliminate(
    chain: Rows,
    discount: float,
    threshold: float,
    budget: float,
    spare: Factors | None = None,
    layout: Layout | None = None,
) -> Factors | None:
    """Factorise a chain that has one row per state, and its halves side by side.

    A new entry under `threshold` times the largest of its row is left out; 0 gives exact factors.
    Returns None, early, if a part takes more than `budget` steps or all a tenth as many entries.
    """
    n, stops = chain.n_states, np.empty(chain.n_states)
    places, middle, shared = layout or Layout(np.arange(n))
    groups = int(min(budget / 10 + len(chain.successors), n * n) + 2 * n) // GROUP + 2 * n + 6
    entries = _room(n, groups, spare)

    def factorise(part: Part, other: tuple[int, int] = (0, 0)) -> Part | None:
        done, front, back, work = part.start, part.front, part.back, 0
        scratch = places, stops, np.zeros(n), np.empty((2, n), np.int64)
        for _ in range(chunks := int(budget // 1e8) + 1):
            task = (done, part.stop, *other), (front, back), (allowed := int(budget / chunks))
            done, front, back, left = _eliminate(
                chain, discount, threshold, entries, *scratch, *task
            )
            work += allowed - left
        return part._replace(l_end=front, u_start=back, work=work) if done == part.stop else None

    halves, front, back = [], 0, len(entries.columns)
    if shared:
        cut = back // GROUP // 2 * GROUP
        first, second = Part(0, middle, 0, 0, 0, cut), Part(middle, shared, cut, 0, 0, back)
        found = parallel_map(lambda p: factorise(*p), [(first, second[:2]), (second, first[:2])])
        if len(halves := [half for half in found if half]) < 2:
            return None
        front, back = halves[1].l_end, halves[1].u_start
    last = factorise(Part(shared, n, front, 0, 0, back))
    return last and Factors(entries, halves, last)


@inlined(reorder=True)
def _add_groups(entries: Entries, start: int, stop: int, x: Floats) -> None:
    for group in range(np.uint64(start // GROUP), np.uint64(stop // GROUP)):
        total = x[entries.targets[group]]
        for place in range(GROUP):
            k = group * np.uint64(GROUP) + np.uint64(place)
            total += entries.weights[k] * x[entries.columns[k]]
        x[entries.targets[group]] = total


@kernel(reorder=True)
def _substitute(
    entries: Entries, part: Part, right: Floats, x: Floats, with_l: bool, with_u: bool
) -> None:
    if with_l:
        for i in range(np.uint64(part.start), np.uint64(part.stop)):
            x[i] = right[i] * entries.visits[i]
        _add_groups(entries, part.front, part.l_end, x)
    if with_u:
        _add_groups(entries, part.u_start, part.back, x)


def solve_factored(factors: Factors, right: Floats, x: Floats) -> None:
    """Solve LUx = right: inward through both halves, through the last states, and outward again."""
    entries, halves, last = factors
    parallel_map(lambda half: _substitute(entries, half, right, x, True, False), halves)
    _substitute(entries, last, right, x, True, True)
    parallel_map(lambda half: _substitute(entries, half, right, x, False, True), halves)


@kernel
def _substitute_transposed(entries: Entries, part: Part, x: Floats) -> None:
    _, targets, columns, weights, visits = entries
    for start, stop in ((part.u_start, part.back), (part.front, part.l_end)):
        for k in range(stop - 1, start - 1, -1):
            x[columns[k]] += weights[k] * x[targets[k // GROUP]]
    for i in range(len(x)):
        x[i] *= visits[i]


def solve_transposed(factors: Factors, x: Floats) -> None:
    """Replace x by the solution y of (LU)ᵀy = x, for factors that have no halves."""
    assert not factors.halves
    _substitute_transposed(factors.entries, factors.last, x)
