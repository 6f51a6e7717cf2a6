"""Numbering the labels in Arrow columns in order of first appearance."""

from collections.abc import Sequence
from contextlib import suppress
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


def _slots(texts: Any, bits: int) -> Ints:
    """Return a hash of each text, from the buffers that Arrow's columnar format describes."""
    _, starts, data = texts.buffers()
    kind = np.dtype(np.int32 if texts.type == pa.string() else np.int64)
    starts = np.frombuffer(starts, kind, len(texts) + 1, texts.offset * kind.itemsize)
    slots = np.empty(len(texts), np.int64)
    _hash_texts(
        frozen(np.frombuffer(data or b"", np.uint8), np.uint8),
        frozen(starts, np.int64),
        bits,
        slots,
    )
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


def _whole_numbers(chunk: Any) -> Codes:
    """Return the numbers that texts spell in the one usual way, or raise: "007" is a name."""
    numbers = chunk.cast(pa.int32()).to_numpy()
    powers = range(1, len(str(numbers.max(initial=0))))
    digits = len(numbers) + sum(np.count_nonzero(numbers >= 10**power) for power in powers)
    if pc.sum(pc.binary_length(chunk)).as_py() != digits or pc.ascii_is_decimal(chunk).false_count:
        raise ValueError("The labels are not plain whole numbers.")
    return np.asarray(numbers)


@kernel
def _number_in_order(numbers: Any, code_of: Any, distinct: Any, count: int, codes: Any) -> int:
    """Give each number its position in `distinct`, adding those that are new. Return the count."""
    for k in range(len(numbers)):
        if code_of[numbers[k]] < 0:
            code_of[numbers[k]], distinct[count] = count, numbers[k]
            count += 1
        codes[k] = code_of[numbers[k]]
    return count


def _counted_codes(columns: Sequence[Any]) -> tuple[Any, list[Codes]]:
    """Number labels such as "0", "1" and "2" without hashing them. Raise for any others."""
    chunks = parallel_map(
        _whole_numbers, [x for column in columns for x in column.chunks if len(x)]
    )
    starts = offsets([len(chunk) for chunk in chunks])
    if (size := max(int(chunk.max()) for chunk in chunks) + 1) > 2 * starts[-1]:
        raise ValueError("The numbers are too far apart for a table of them all.")
    code_of, distinct = np.full(size, -1, np.int32), np.empty(size, np.int32)
    codes, count = np.empty(starts[-1], np.int32), 0
    for chunk, start in zip(chunks, starts, strict=False):
        count = _number_in_order(chunk, code_of, distinct, count, codes[start:])
    return pa.array(distinct[:count]).cast(pa.string()), np.split(codes, len(columns))


def number_labels(columns: Sequence[Any], are_texts: bool) -> tuple[Any, list[Codes]]:
    """Return the distinct cells of some columns of one type, and each cell's position."""
    many_texts = are_texts and len(columns[0]) >= MANY_LABELS
    if many_texts:
        with suppress(ValueError):
            return _counted_codes(columns)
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
