"""Numbering the distinct texts of a column in order of first appearance, in compiled code."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mdpkit.compiling import inlined, kernel
from mdpkit.compiling.prefetch import prefetch
from mdpkit.formats.tables.csv.scanner import LINE_FEED, REPEAT, find_cell
from mdpkit.formats.tables.csv.windows import WINDOW, Bytes, eight_bytes, same_text, u64
from mdpkit.models.rows import Ints
from mdpkit.runtime.threads import parallel_map

_MIX = u64(0x9E3779B97F4A7C15)
_DIGITS, _BATCH = 11, 256


class _Words(NamedTuple):
    """Word k starts at ``text[starts[k]]`` and ends with a line feed.

    `by_value` holds each whole number's code plus 1. `slots` is a hash table for other words: a
    row holds the hash, and then the code plus 1 in the low half and the start in the high half.
    """

    text: Bytes
    starts: Ints
    by_value: NDArray[np.int32]
    slots: NDArray[np.uint64]


@inlined
def _mixed(digest: Any, piece: Any) -> Any:
    digest = (digest ^ piece) * _MIX
    return digest ^ (digest >> u64(32))


@inlined
def _digest(data: Bytes, start: int, stop: int) -> Any:
    """Hash a text. Up to 24 bytes take three overlapping pieces, with no branch to mispredict."""
    size = stop - start
    last, unused = max(stop - 8, start), u64(4 * max(8 - size, 0))
    digest = _mixed(u64(size), eight_bytes(data, last) << unused << unused)
    digest = _mixed(digest, eight_bytes(data, start) << unused << unused)
    digest = _mixed(digest, eight_bytes(data, min(start + 8, last)) << unused << unused)
    for i in range(start + 16, last, 8):
        digest = _mixed(digest, eight_bytes(data, i))
    return digest * _MIX


@inlined
def _first_slot(slots: Any, digest: Any) -> Any:
    return (digest >> u64(32)) & u64(len(slots) - 1)


@inlined
def _holds(words: _Words, entry: Any, data: Bytes, start: int, size: int) -> bool:
    at = int(np.int64(entry >> u64(32)))
    return same_text(words.text, at, data, start, size) and words.text[u64(at + size)] == LINE_FEED


@inlined
def _add_whole_number(words: _Words, count: int, value: int) -> None:
    size, rest = 1, value // 10
    while rest:
        size, rest = size + 1, rest // 10
    rest, end = value, words.starts[count] + size
    for k in range(1, size + 1):
        words.text[end - k], rest = 48 + rest % 10, rest // 10
    words.text[end], words.starts[count + 1], words.by_value[value] = LINE_FEED, end + 1, count + 1


@inlined
def _find_or_add(words: _Words, count: int, data: Bytes, start: int, size: int, digest: Any) -> int:
    """Return a text's code, which is `count` if the text is new. A count of −1 adds nothing."""
    slots, slot = words.slots, _first_slot(words.slots, digest)
    while slots[slot, 1]:
        if slots[slot, 0] == digest and _holds(words, slots[slot, 1], data, start, size):
            return int(np.int64(slots[slot, 1] & u64(0xFFFFFFFF)) - 1)
        slot = (slot + u64(1)) & u64(len(slots) - 1)
    if count < 0:
        return count
    at = words.starts[count]
    for k in range(size):
        words.text[at + k] = data[start + k]
    words.text[at + size], words.starts[count + 1] = LINE_FEED, at + size + 1
    slots[slot, 0], slots[slot, 1] = digest, u64(at) << u64(32) | u64(count + 1)
    return count


@kernel
def _number(words: _Words, count: int, data: Bytes, separator: int, tokens: Any, batch: Any) -> int:
    """Replace tokens by codes, and return the new count of words.

    With a count of −1, which threads may do at once, it stops at a new word and returns its row.

    The rows of `batch` take each text's start, size and hash. Asking for a whole batch's slots,
    and then for its words, lets their cache misses overlap.
    """
    code = 0
    for first in range(0, len(tokens), _BATCH):
        last, texts = min(first + _BATCH, len(tokens)), 0
        for row in range(u64(first), u64(last)):
            if tokens[row] < REPEAT:
                start, stop, _ = find_cell(data, -2 - tokens[row], separator)
                digest = _digest(data, start, stop)
                batch[texts, 0], batch[texts, 1], batch[texts, 2] = start, stop - start, digest
                prefetch(words.slots, u64(2) * _first_slot(words.slots, digest))
                texts += 1
        for k in range(texts):
            prefetch(
                words.text, words.slots[_first_slot(words.slots, u64(batch[k, 2])), 1] >> u64(32)
            )
        k = 0
        for row in range(u64(first), u64(last)):
            token = int(np.int64(tokens[row]))
            if token >= 0:
                if not words.by_value[u64(token)]:
                    if count < 0:
                        return int(np.int64(row))
                    _add_whole_number(words, count, token)
                    count += 1
                code = words.by_value[u64(token)] - 1
            elif token != REPEAT:
                code = _find_or_add(words, count, data, batch[k, 0], batch[k, 1], u64(batch[k, 2]))
                if code < 0:
                    return int(np.int64(row))
                count, k = count + (code == count), k + 1
            tokens[row] = code
    return count if count >= 0 else len(tokens)


@kernel
def _rehash(old: Any, slots: Any) -> None:
    for k in range(len(old)):
        if old[k, 1]:
            slot = _first_slot(slots, old[k, 0])
            while slots[slot, 1]:
                slot = (slot + u64(1)) & u64(len(slots) - 1)
            slots[slot, 0], slots[slot, 1] = old[k, 0], old[k, 1]


def _with_room(array: Any, size: int) -> Any:
    if size <= len(array):
        return array
    larger = np.empty(2 * size, array.dtype)
    larger[: len(array)] = array
    return larger


class Vocabulary:
    """The distinct cells of some columns. Whole numbers below `largest` need no hashing."""

    def __init__(self, separator: int, largest: int) -> None:
        self._separator, self._count = separator, 0
        self._words = _Words(
            np.empty(WINDOW, np.uint8),
            np.zeros(1, np.int64),
            np.zeros(largest, np.int32),
            np.zeros((2, 2), np.uint64),
        )

    def number(self, data: Bytes, tokens: NDArray[np.int32]) -> None:
        """Replace the tokens of a block by codes."""
        text, starts, by_value, slots = self._words
        most_words = self._count + len(tokens)
        most_bytes = int(starts[self._count]) + len(data) + _DIGITS * len(tokens) + WINDOW
        if most_bytes >= 2**32:
            raise MemoryError
        if 3 * len(slots) < 4 * most_words and tokens.min(initial=0) < 0:
            size = 1 << (most_words * 3 // 2).bit_length()
            _rehash(slots, slots := np.zeros((size, 2), np.uint64))
        self._words = _Words(
            _with_room(text, most_bytes), _with_room(starts, most_words + 1), by_value, slots
        )
        self._count = self._run(self._count, data, tokens)

    def number_all(self, blocks: list[tuple[Bytes, NDArray[np.int32]]]) -> None:
        """Number many blocks. Known words are looked up on all cores, and new ones in order."""
        wave = 1
        while blocks:
            some, blocks = blocks[:wave], blocks[wave:]
            reached = parallel_map(lambda block: self._run(-1, *block), some)
            known = self._count
            for (data, tokens), row in zip(some, reached, strict=True):
                if row < len(tokens):
                    self.number(data, tokens[row:])
            wave = 2 * wave if self._count == known else 1

    def _run(self, count: int, data: Bytes, tokens: NDArray[np.int32]) -> int:
        batch = np.empty((_BATCH, 3), np.int64)
        return _number(self._words, count, data, self._separator, tokens, batch)

    def lines(self) -> bytes:
        """Return the words in the order of their codes, each followed by a line feed."""
        return self._words.text[: self._words.starts[self._count]].tobytes()
