"""Nature's best reply to given values, pair by pair.

It moves probability from the best outcomes to the worst, until each meets its limit or the budget
is spent (Iyengar 2005; Nilim and El Ghaoui 2005). That is exact for intervals, for an L1 ball, and
for both at once.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mdpkit.compiling import inlined, kernel
from mdpkit.models.rows import Floats, Ints, Rows
from mdpkit.runtime.rounding import EPSILON, UNDERFLOW, allowance


class Limits(NamedTuple):
    """Each outcome's reward and interval, and the most probability that a pair may have moved."""

    paid: Floats
    low: Floats
    high: Floats
    budget: float


class Reply(NamedTuple):
    """Each outcome's probability; each pair's expected reward, and how far its Q may be off."""

    chances: Floats
    rewards: Floats
    errors: Floats


class _Row(NamedTuple):
    """Room for one pair: each outcome's worth and the size of its terms, and their ranking."""

    worths: Floats
    sizes: Floats
    order: Ints


def room_for(length: int) -> _Row:
    """Return the scratch arrays for pairs of up to `length` outcomes."""
    return _Row(np.empty(length), np.empty(length), np.empty(length, np.int64))


@inlined
def _rank(row: _Row, count: int) -> None:
    """Order the outcomes from worst to best, by Shell's sort: for short rows, by insertion."""
    gap = 1
    while gap < count // 9:
        gap = 3 * gap + 1
    while gap:
        for i in range(gap, count):
            own = row.order[np.uint64(i)]
            worth, j = row.worths[np.uint64(own)], i
            while j >= gap and row.worths[np.uint64(row.order[np.uint64(j - gap)])] > worth:
                row.order[np.uint64(j)] = row.order[np.uint64(j - gap)]
                j -= gap
            row.order[np.uint64(j)] = own
        gap //= 3


@inlined
def _move(limits: Limits, row: _Row, start: int, count: int, chances: Floats) -> float:
    """Move probability down the ranking; return the size of the numbers that this summed.

    Typed limits are known only to their last bit, so a remainder at that level counts as 0.
    """
    i, j, left, summed = 0, count - 1, limits.budget, 0.0
    while i < j and left > 0:
        worst, best = np.uint64(row.order[np.uint64(i)]), np.uint64(row.order[np.uint64(j)])
        if not row.worths[worst] < row.worths[best]:
            break
        taker, giver = np.uint64(start) + worst, np.uint64(start) + best
        room, spare = limits.high[taker] - chances[taker], chances[giver] - limits.low[giver]
        step = min(room, spare, left)
        dust = min(count * EPSILON * (chances[giver] + chances[taker] + summed), step / 1024)
        chances[taker] += step
        chances[giver] -= step
        left, summed = left - step if left - step > dust else 0.0, summed + step
        if room - step <= dust:
            chances[taker], i, summed = limits.high[taker], i + 1, summed + limits.high[taker]
        if spare - step <= dust:
            chances[giver], j, summed = limits.low[giver], j - 1, summed + limits.low[giver]
    return min(summed, 1.0)


@inlined
def _doubt(
    limits: Limits, row: _Row, start: int, count: int, chances: Floats, summed: float
) -> float:
    """The size of the terms whose rounding can move Q.

    Beside its own terms, those are an outcome that is left between its limits, and any two that
    are too close to be ranked, unless both are surely better than all that keep more than their
    low limits.
    """
    size = between = tied = spare = 0.0
    edge = -np.inf
    for j in range(np.uint64(count)):
        if chances[np.uint64(start) + j] > limits.low[np.uint64(start) + j]:
            edge = max(edge, row.worths[j] + 2 * EPSILON * row.sizes[j])
    for i in range(count):
        own = np.uint64(row.order[np.uint64(i)])
        k = np.uint64(start) + own
        size += chances[k] * row.sizes[own]
        spare += min(limits.high[k] - limits.low[k], limits.budget)
        if limits.low[k] < chances[k] < limits.high[k]:
            between = max(between, row.sizes[own])
        if i:
            other = np.uint64(row.order[np.uint64(i - 1)])
            both = row.sizes[own] + row.sizes[other]
            is_close = row.worths[own] - row.worths[other] <= 2 * EPSILON * both
            if is_close and row.worths[other] - 2 * EPSILON * both <= edge:
                tied = max(tied, both)
    return size + summed * between + min(spare, 1.0) * tied


@inlined
def _answer(rows: Rows, limits: Limits, row: _Row, pair: int, found: Reply) -> None:
    """Make nature's choice for a pair whose outcomes' worths are in `row`."""
    start = rows.first_outcome[np.uint64(pair)]
    count = rows.first_outcome[np.uint64(pair + 1)] - start
    for own in range(np.uint64(count)):
        place = np.uint64(start) + own
        row.order[own], found.chances[place] = own, rows.probabilities[place]
    _rank(row, count)
    summed = _move(limits, row, start, count, found.chances)
    reward = 0.0
    for k in range(np.uint64(start), np.uint64(start + count)):
        reward += found.chances[k] * limits.paid[k]
    size = _doubt(limits, row, start, count, found.chances, summed)
    found.rewards[np.uint64(pair)] = reward
    found.errors[np.uint64(pair)] = allowance(count) * size + (UNDERFLOW if size else 0.0)


@inlined
def _worth(row: _Row, start: int, count: int, chances: Floats) -> tuple[float, float]:
    """The expected worth of a pair's outcomes, and a generous allowance for rounding."""
    total = size = 0.0
    for own in range(np.uint64(count)):
        total += chances[np.uint64(start) + own] * row.worths[own]
        size += row.sizes[own]
    return total, 16 * allowance(count) * size


@kernel
def reply(
    rows: Rows,
    limits: Limits,
    discount: float,
    side: float,
    values: Floats,
    centres: Floats,
    choices: Ints,
    row: _Row,
    found: Reply,
) -> None:
    """Choose q to make Σ_t q(t) [r(t) + γ v(t)] least for a `side` of −1, and greatest for 1.

    Values count from each state's entry of `centres`, which keeps close ones apart. Unless
    `choices` is empty, its pairs are answered first. Another pair then keeps the choice that
    `found` holds, if even that leaves it surely behind. This is for a `side` of −1 only.
    """
    skipping = len(choices) > 0
    for i in range(len(rows.first_pair) - 1):
        state, first, last = rows.first_state + i, rows.first_pair[i], rows.first_pair[i + 1]
        centre, best = centres[state], -np.inf
        leader = max(choices[state], first) if skipping else first
        for turn in range(first, last):
            pair = leader if turn == first else first if turn == leader else turn
            start = rows.first_outcome[np.uint64(pair)]
            count = rows.first_outcome[np.uint64(pair + 1)] - start
            for own in range(np.uint64(count)):
                k = np.uint64(start) + own
                ahead = discount * (values[rows.successors[k]] - centre)
                row.worths[own] = -side * (limits.paid[k] + ahead)
                row.sizes[own] = abs(limits.paid[k]) + abs(ahead)
            if skipping:
                worth, doubt = _worth(row, start, count, found.chances)
                if worth + doubt < best:
                    found.errors[np.uint64(pair)] = 0
                    continue
            _answer(rows, limits, row, pair, found)
            if skipping:
                worth, doubt = _worth(row, start, count, found.chances)
                best = max(best, worth - doubt)


@kernel
def drop_zeros(
    rows: Rows, chances: Floats, starts: Ints, successors: NDArray[np.uint32], kept: Floats
) -> None:
    """Copy the outcomes that can still happen."""
    place = starts[0] = 0
    for pair in range(len(starts) - 1):
        for k in range(rows.first_outcome[pair], rows.first_outcome[pair + 1]):
            successors[np.uint64(place)] = rows.successors[np.uint64(k)]
            kept[np.uint64(place)] = chances[np.uint64(k)]
            place += chances[np.uint64(k)] > 0
        starts[pair + 1] = place
