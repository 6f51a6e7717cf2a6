"""Numbering the labels in Arrow columns in order of first appearance."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mdpkit.compiling import kernel
from mdpkit.models.building.tables.table import Codes
from mdpkit.models.rows import Ints, frozen, offsets
from mdpkit.runtime.threads import parallel_map

#: From this many texts on, quicker ways than Arrow's hash table repay their compiling.
MANY_LABELS = 200_000
_MIX = np.uint64(0x9E3779B97F4A7C15)
_ZERO, _NINE = b"09"


def hashed_codes(column: Any) -> tuple[Any, Codes]:
    """Return a column's distinct cells in order of first appearance, and each cell's position."""
    chunks = column.dictionary_encode(null_encoding="encode").chunks
    if not chunks:
        return pa.array([], column.type), np.zeros(0, np.int32)
    return chunks[-1].dictionary, np.concatenate([chunk.indices.to_numpy() for chunk in chunks])


@kernel
def _hash_texts(data: Any, starts: Any, bits: int, slots: Ints) -> None:
    for k in range(len(slots)):
        digest = _MIX
        for i in range(np.uint64(starts[k]), np.uint64(starts[k + 1])):
            digest = digest * np.uint64(257) + data[i]
        digest = digest * _MIX
        slots[k] = (digest ^ (digest >> np.uint64(32))) * _MIX >> np.uint64(64 - bits)


def _buffers(texts: Any) -> tuple[Any, Any]:
    """Return the bytes of some texts and where each starts, as Arrow's columnar format has them."""
    _, starts, data = texts.buffers()
    kind = np.dtype(np.int32 if texts.type == pa.string() else np.int64)
    starts = np.frombuffer(starts, kind, len(texts) + 1, texts.offset * kind.itemsize)
    return frozen(np.frombuffer(data or b"", np.uint8), np.uint8), frozen(starts, kind)


def _slots(texts: Any, bits: int) -> Ints:
    _hash_texts(*_buffers(texts), bits, slots := np.empty(len(texts), np.int64))
    return slots


def _guessed_codes(column: Any, known: Any) -> Codes:
    """Return the position of most texts among the known ones, and −1 for the others.

    Arrow's lookup waits for memory at every row. Here each hash gives one guess, and all guesses
    are checked together, which is about twice as quick.
    """
    bits = (8 * len(known)).bit_length()
    guesses = np.zeros(2**bits, np.int32)
    guesses[_slots(known, bits)] = np.arange(len(known))

    def checked(chunk: Any) -> Codes:
        codes = guesses.take(_slots(chunk, bits))
        return np.where(pc.equal(known.take(codes), chunk).fill_null(False), codes, -1)

    return np.concatenate(parallel_map(checked, [chunk for chunk in column.chunks if len(chunk)]))


@kernel
def _whole_numbers(data: Any, starts: Any, numbers: Any) -> int:
    """Read texts such as "7", and return the largest; or −1 at any other: "007" is a name."""
    largest = 0
    for k in range(len(starts) - 1):
        number, size = 0, starts[k + 1] - starts[k]
        if not 0 < size < 10 or (size > 1 and data[starts[k]] == _ZERO):
            return -1
        for i in range(np.uint64(starts[k]), np.uint64(starts[k + 1])):
            if not _ZERO <= data[i] <= _NINE:
                return -1
            number = 10 * number + (data[i] - _ZERO)
        numbers[k], largest = number, max(largest, number)
    return largest


@kernel
def _number_in_order(numbers: Any, code_of: Any, distinct: Any) -> int:
    """Replace each number by its position among the `distinct` ones, and return their count."""
    count = 0
    for k in range(len(numbers)):
        number = np.uint32(numbers[k])
        if code_of[number] < 0:
            code_of[number], distinct[count] = count, number
            count += 1
        numbers[k] = code_of[number]
    return count


def _counted_codes(columns: Sequence[Any]) -> tuple[Any, list[Codes]] | None:
    """Number labels such as "0", "1" and "2" without hashing them. Return None for any others."""
    chunks = [chunk for column in columns for chunk in column.chunks if len(chunk)]
    starts = offsets([len(chunk) for chunk in chunks])
    codes = np.empty(starts[-1], np.int32)
    tops = parallel_map(
        lambda k: _whole_numbers(*_buffers(chunks[k]), codes[starts[k] :]), range(len(chunks))
    )
    if min(tops) < 0 or max(tops) > 2 * len(codes) or any(x.null_count for x in columns):
        return None
    code_of, distinct = np.full(max(tops) + 1, -1, np.int32), np.empty(max(tops) + 1, np.int32)
    count = _number_in_order(codes, code_of, distinct)
    return pa.array(distinct[:count]).cast(pa.string()), np.split(codes, len(columns))


def number_labels(columns: Sequence[Any], are_texts: bool) -> tuple[Any, list[Codes]]:
    """Return the distinct cells of some columns of one type, and each cell's position."""
    many_texts = are_texts and len(columns[0]) >= MANY_LABELS
    if many_texts and (counted := _counted_codes(columns)):
        return counted
    known, first = hashed_codes(columns[0])
    columns_codes = [first]
    for column in columns[1:]:
        codes = _guessed_codes(column, known) if many_texts else np.full(len(column), -1, np.int32)
        if (missed := codes < 0).any():
            rest = pa.chunked_array([known, *column.filter(missed).chunks])
            count, (known, positions) = len(known), hashed_codes(rest)
            codes[missed] = positions[count:]
        columns_codes.append(codes)
    return known, columns_codes
