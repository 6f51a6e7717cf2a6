"""Finding the pairs that have the same outcomes, as when two orders lead to the same stock."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mdpkit.compiling import inlined, kernel
from mdpkit.compiling.prefetch import prefetch
from mdpkit.models.rows import LONG_ROW, Ints, Rows
from mdpkit.runtime.threads import get_threads, parallel_map

#: A row is compared with at most this many others. At worst two equal rows are then kept apart.
_PROBES = 8

#: How many outcomes ahead to fetch.
_AHEAD = 512

_ALL_PAIRS = np.empty(0, np.int64)


class EqualRows(NamedTuple):
    """Pair k has the same outcomes as pair ``leaders[kinds[k]]``. The leaders are in order."""

    kinds: NDArray[np.uint32]
    leaders: Ints


@inlined
def _fetch(rows: Rows, start: int, count: int) -> None:
    """A fingerprint jumps about a row, which would hide from the processor what comes next."""
    for k in range(start, start + min(count, _AHEAD), 8):
        prefetch(rows.probabilities, k)
    prefetch(rows.successors, start)
    prefetch(rows.successors, start + 16)


@inlined
def _fingerprint(rows: Rows, start: int, count: int) -> int:
    """A hash of a row's length and of its first, middle and last outcomes."""
    mixed = np.uint64(count)
    for place in (start, start + count // 2, start + count - 1):
        k = np.uint64(place)
        mixed += np.uint64(np.int64(rows.probabilities[k] * 2.0**61)) + rows.successors[k]
        mixed = (mixed ^ (mixed >> np.uint64(29))) * np.uint64(0x9E3779B97F4A7C15)
    return np.int64(mixed >> np.uint64(33))  # type: ignore[return-value]


@inlined
def _is_same(rows: Rows, start: int, count: int, pair: int) -> bool:
    """Whether a pair's outcomes are the `count` that begin at `start`."""
    other = rows.first_outcome[np.uint64(pair)]
    if rows.first_outcome[np.uint64(pair + 1)] - other != count:
        return False
    mine, theirs, differences = np.uint64(start), np.uint64(other), 0
    for j in range(np.uint64(count)):
        differences += rows.probabilities[mine + j] != rows.probabilities[theirs + j]
    for j in range(np.uint64(1 if rows.consecutive and count > LONG_ROW else count)):
        differences += rows.successors[mine + j] != rows.successors[theirs + j]
    return differences == 0


@kernel
def _match(rows: Rows, pairs: Ints, found: EqualRows, table: NDArray[np.int32]) -> int:
    """Sort pairs into kinds; return how many there are, or −1 if `found` has no room for them.

    Without `pairs`, all of the block's are taken. `table` is a hash table of kinds, each plus 1.
    """
    kinds, leaders = found
    size, mask = 0, len(table) - 1
    for place in range(len(kinds)):
        pair = pairs[place] if len(pairs) else rows.first_pair[0] + place
        start = rows.first_outcome[np.uint64(pair)]
        count = rows.first_outcome[np.uint64(pair + 1)] - start
        _fetch(rows, start + _AHEAD, count)
        slot = _fingerprint(rows, start, count)
        for probe in range(_PROBES):
            spot = np.uint64((slot + probe * (slot >> 15 | 1)) & mask)
            kind = table[spot] - 1
            if kind < 0 or _is_same(rows, start, count, leaders[np.uint64(kind)]):
                break
            kind = -1
        if kind < 0:
            if size == len(leaders):
                return -1
            kind, leaders[size], table[spot], size = size, pair, size + 1, size + 1
        kinds[place] = kind
    return size


def _leaders(rows: Rows, pairs: Ints, kinds: NDArray[np.uint32], most: int) -> Ints | None:
    found = EqualRows(kinds, np.empty(most, np.int64))
    size = _match(rows, pairs, found, np.zeros(2 << most.bit_length(), np.int32))
    return found.leaders[:size] if size >= 0 else None


def _estimate_kinds(rows: Rows) -> tuple[float, float]:
    """Estimate the distinct rows, and their outcomes, from the repeats in a sample (Chao 1984)."""
    n = len(rows.rewards)
    sample = np.unique(np.random.default_rng(0).integers(n, size=4 * math.isqrt(n)))
    leaders = _leaders(rows, sample, kinds := np.empty(len(sample), np.uint32), len(sample))
    assert leaders is not None
    once, twice = np.bincount(np.bincount(kinds), minlength=3)[1:3]
    count = len(leaders) + once**2 / (2 * twice + 1)
    return count, count * rows.count_outcomes(leaders) / len(leaders)


@kernel
def _renumber(kinds: NDArray[np.uint32], numbers: NDArray[np.uint32]) -> None:
    for place in range(len(kinds)):
        kinds[place] = numbers[kinds[place]]


def _sort_into_kinds(rows: Rows, most: int) -> EqualRows | None:
    """Match each block of states on a thread of its own, and then the blocks' leaders."""
    kinds, blocks = np.empty(len(rows.rewards), np.uint32), rows.blocks(get_threads())
    shares = [kinds[block.first_pair[0] : block.first_pair[-1]] for block in blocks]
    places = range(len(blocks))
    found = parallel_map(lambda i: _leaders(blocks[i], _ALL_PAIRS, shares[i], most), places)
    if len(parts := [part for part in found if part is not None]) < len(found):
        return None
    if len(parts) == 1:
        return EqualRows(kinds, parts[0])
    merged = np.empty(sum(map(len, parts)), np.uint32)
    if (leaders := _leaders(rows, np.concatenate(parts), merged, most)) is None:
        return None
    own = np.split(merged, np.cumsum([len(part) for part in parts]))
    parallel_map(lambda i: _renumber(shares[i], own[i]), places[1:])
    return EqualRows(kinds, leaders)


def find_equal_rows(rows: Rows, most_outcomes: float) -> EqualRows | None:
    """Return the kinds of row, unless one of each has well over `most_outcomes` in all."""
    count, outcomes = _estimate_kinds(rows)
    found = _sort_into_kinds(rows, int(8 * count)) if outcomes <= most_outcomes else None
    return found if found and rows.count_outcomes(found.leaders) <= 2 * most_outcomes else None
