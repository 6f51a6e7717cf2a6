"""Finding the pairs that have the same outcomes, as when two orders lead to the same stock."""

import math
from typing import NamedTuple

import numpy as np

from mdpkit.compiling import inlined, kernel
from mdpkit.compiling.prefetch import prefetch
from mdpkit.models.rows import Floats, Indices, Ints, Rows
from mdpkit.runtime.threads import get_threads, parallel_map

#: Equal rows are looked for among this many outcomes or more, if one row of each kind seems to hold
#: at most this share of them. Looking costs about as much as the validation that it saves, but
#: several times that if rows are shorter than this (`savings` in benchmarks/workloads.py).
MANY_OUTCOMES, DISTINCT_SHARE, SHARED_LENGTH = 300_000, 0.3, 16

#: A row is compared with at most this many others. At worst two equal rows are then kept apart.
_PROBES = 8

#: How many outcomes ahead to fetch.
_AHEAD = 512

ALL_PAIRS = np.empty(0, np.int64)


class EqualRows(NamedTuple):
    """Pair k has the same outcomes as pair ``leaders[kinds[k]]``. The leaders are in order.

    That holds for the rows whose probabilities are `source`, whatever their rewards.
    """

    kinds: Indices
    leaders: Ints
    source: Floats


@inlined
def _fetch(rows: Rows, start: int, count: int) -> None:
    """Comparing reads from four places, which hides from the processor what comes next."""
    for k in range(start, start + min(count, _AHEAD), 16):
        prefetch(rows.probabilities, k)
        prefetch(rows.probabilities, k + 8)
        prefetch(rows.successors, k)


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
    mine, theirs, differences = np.uint64(start), np.uint64(other), False
    for j in range(np.uint64(count)):
        differences |= rows.probabilities[mine + j] != rows.probabilities[theirs + j]
        differences |= rows.successors[mine + j] != rows.successors[theirs + j]
    return not differences


@kernel
def _match(rows: Rows, pairs: Ints, kinds: Indices, notes: Ints, table: Indices) -> int:
    """Sort pairs into kinds; return how many there are, or −1 if `notes` has no room for them.

    Without `pairs`, all of the block's are taken. `table` is a hash table of kinds, each plus 1.
    A kind's notes are its first pair, and the kind that last came after it, which is tried first.
    """
    size, mask, last = 0, len(table) - 1, np.uint64(0)
    for place in range(len(kinds)):
        pair = pairs[place] if len(pairs) else rows.first_pair[0] + place
        start = rows.first_outcome[np.uint64(pair)]
        count = rows.first_outcome[np.uint64(pair + 1)] - start
        if not count:
            return -1
        _fetch(rows, start + _AHEAD, count)
        kind, slot = notes[last, 1] if size else -1, 0
        for probe in range(_PROBES):
            if kind >= 0 and _is_same(rows, start, count, notes[np.uint64(kind), 0]):
                break
            if not probe:
                slot = _fingerprint(rows, start, count)
            spot = np.uint64((slot + probe * (slot >> 15 | 1)) & mask)
            kind = np.int64(table[spot]) - 1
            if kind < 0 or probe == _PROBES - 1:
                if size == len(notes):
                    return -1
                kind, notes[size, 0], notes[size, 1] = size, pair, -1
                table[spot] = size = size + 1
                break
        kinds[place], notes[last, 1], last = kind, kind, np.uint64(kind)
    return size


def _leaders(rows: Rows, pairs: Ints, kinds: Indices, most: int) -> Ints | None:
    notes, table = np.empty((most, 2), np.int64), np.zeros(2 << most.bit_length(), np.uint32)
    size = _match(rows, pairs, kinds, notes, table)
    return notes[:size, 0].copy() if size >= 0 else None


def _estimate_kinds(rows: Rows) -> tuple[float, float]:
    """Estimate the distinct rows, and their outcomes, from the repeats in a sample (Chao 1984)."""
    n = len(rows.rewards)
    sample = np.unique(np.random.default_rng(0).integers(n, size=4 * math.isqrt(n)))
    leaders = _leaders(rows, sample, kinds := np.empty(len(sample), np.uint32), len(sample))
    if leaders is None:
        return math.inf, math.inf
    once, twice = np.bincount(np.bincount(kinds), minlength=3)[1:3]
    count = len(leaders) + once**2 / (2 * twice + 1)
    return count, count * rows.count_outcomes(leaders) / len(leaders)


@kernel
def _renumber(kinds: Indices, numbers: Indices) -> None:
    for place in range(len(kinds)):
        kinds[place] = numbers[kinds[place]]


def _sort_into_kinds(rows: Rows, most: int) -> EqualRows | None:
    """Match each block of states on a thread of its own, and then the blocks' leaders."""
    kinds, blocks = np.empty(len(rows.rewards), np.uint32), rows.blocks(get_threads())
    shares = [kinds[block.first_pair[0] : block.first_pair[-1]] for block in blocks]
    places = range(len(blocks))
    found = parallel_map(lambda i: _leaders(blocks[i], ALL_PAIRS, shares[i], most), places)
    if len(parts := [part for part in found if part is not None]) < len(found):
        return None
    if len(parts) == 1:
        return EqualRows(kinds, parts[0], rows.probabilities)
    merged = np.empty(sum(map(len, parts)), np.uint32)
    if (leaders := _leaders(rows, np.concatenate(parts), merged, most)) is None:
        return None
    own = np.split(merged, np.cumsum([len(part) for part in parts]))
    parallel_map(lambda i: _renumber(shares[i], own[i]), places[1:])
    return EqualRows(kinds, leaders, rows.probabilities)


def find_equal_rows(rows: Rows) -> EqualRows | None:
    """Return the kinds of row, if there are few enough to save work. Rows need not be valid."""
    if (size := len(rows.successors)) <= max(MANY_OUTCOMES, SHARED_LENGTH * len(rows.rewards)):
        return None
    (count, outcomes), most = _estimate_kinds(rows), DISTINCT_SHARE * size
    found = _sort_into_kinds(rows, int(8 * count)) if outcomes <= most else None
    return found if found and rows.count_outcomes(found.leaders) <= 2 * most else None
