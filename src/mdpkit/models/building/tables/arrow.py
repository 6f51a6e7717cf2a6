"""Reading columns that Arrow holds, on all cores and with no Python object per row."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from mdpkit.compiling import kernel
from mdpkit.models.building.tables.numerals import mark_shown, read_numbers
from mdpkit.models.building.tables.table import Cells, Codes
from mdpkit.models.rows import Floats, offsets
from mdpkit.runtime.threads import get_threads, parallel_map

#: From this many labels on, quicker ways to number them repay their setting up.
MANY_LABELS = 200_000
#: The cells at the top of each chunk that are asked for the decimal mark.
_SAMPLE = 20


def _kind(column: Any) -> Any:
    return getattr(column, "type", pa.null())


def _is_text(kind: Any) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))


def _as_list(column: Any) -> list[Any]:
    if getattr(_kind(column), "extension_name", "").startswith("pandas."):
        # Arrow alone would give a period as its serial number.
        series = column.to_pandas()
        return list(series.astype(object).where(series.notna(), None))
    return column if isinstance(column, list) else column.to_pylist()


def _plain(column: Any) -> Any:
    """Return a column of categories or of string views as one of its values."""
    if pa.types.is_dictionary(_kind(column)):
        column = column.cast(column.type.value_type)
    return column.cast(pa.large_string()) if pa.types.is_string_view(_kind(column)) else column


def floats_if_typed(column: Any) -> Any:
    """Return a column of numbers as an array of floats, and any other as it is."""
    if not (pa.types.is_floating(_kind(column)) or pa.types.is_integer(_kind(column))):
        return column
    numbers = column.cast(pa.float64(), safe=False).to_numpy()
    # The model adopts the array, so it must not be a view of the caller's frame.
    return numbers.copy() if column.num_chunks == 1 else numbers


def _hashed_codes(column: Any) -> tuple[Any, Codes]:
    """Return a column's distinct cells in order of first appearance, and each cell's position."""
    chunks = column.dictionary_encode(null_encoding="encode").chunks
    if not chunks:
        return pa.array([], column.type), np.zeros(0, np.int32)
    return chunks[-1].dictionary, np.concatenate([chunk.indices.to_numpy() for chunk in chunks])


def _looked_up(column: Any, known: Any) -> tuple[Any, Codes]:
    """Like `_hashed_codes`, going on from cells that are known. Those are found on all cores."""
    size = -(-len(column) // get_threads())
    found = parallel_map(
        lambda start: pc.index_in(column.slice(start, size), known).fill_null(-1),
        range(0, len(column), size),
    )
    codes = np.concatenate([chunk.to_numpy() for part in found for chunk in part.chunks])
    if (new := codes < 0).any():
        others, positions = _hashed_codes(column.filter(new))
        codes[new], known = positions + len(known), pa.concat_arrays([known, others])
    return known, codes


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


def _cast(chunk: Any, mark: str | None, into: Floats) -> bool:
    """Read texts that are all plain numbers with this decimal mark, or else return false."""
    if mark != "." and pc.match_substring(chunk, ".").true_count:
        return False
    if mark == ",":
        chunk = pc.replace_substring(chunk, ",", ".")
    for tidy in (lambda texts: texts), pc.ascii_trim_whitespace:
        with suppress(pa.ArrowInvalid):
            into[:] = tidy(chunk).cast(pa.float64()).to_numpy(zero_copy_only=False)
            return True
    return False


class ArrowCells(Cells):
    """How to read chunked Arrow arrays. Those of unusual types are read as lists."""

    def encode(self, columns: Sequence[Any]) -> tuple[list[Any], list[Codes]]:
        columns = parallel_map(_plain, columns)
        kind, *others = {_kind(column) for column in columns}
        is_simple = _is_text(kind) or (pa.types.is_primitive(kind) and not pa.types.is_null(kind))
        if others or not is_simple or not len(columns[0]):
            return super().encode(
                [[tuple(x) if type(x) is list else x for x in _as_list(c)] for c in columns]
            )
        if _is_text(kind) and len(columns[0]) >= MANY_LABELS:
            with suppress(ValueError):
                labels, codes = _counted_codes(columns)
                return labels.to_pylist(), codes
        labels, first = _hashed_codes(columns[0])
        codes = [first]
        for column in columns[1:]:
            labels, later = _looked_up(column, labels)
            codes.append(later)
        return labels.to_pylist(), codes

    def numbers(
        self, columns: Sequence[Any], decimal: str | None, point_is_usual: bool
    ) -> list[Floats]:
        if not all(_is_text(_kind(column)) for column in columns):
            return super().numbers([_as_list(x) for x in columns], decimal, point_is_usual)
        results = [np.empty(len(column)) for column in columns]
        chunks = [
            (chunk, result[start : start + len(chunk)])
            for column, result in zip(columns, results, strict=True)
            for chunk, start in zip(
                column.chunks, offsets([*map(len, column.chunks)]), strict=False
            )
        ]
        sample = list({text or "" for chunk, _ in chunks for text in chunk[:_SAMPLE].to_pylist()})
        shown = decimal or mark_shown(sample)
        mark = shown or ("." if point_is_usual else None)
        done = parallel_map(lambda pair: _cast(pair[0], mark, pair[1]), chunks)

        def distinct(pairs: list[Any]) -> tuple[list[str], Codes]:
            texts = [chunk.cast(pa.large_string()).fill_null("") for chunk, _ in pairs]
            found, codes = _hashed_codes(pa.chunked_array(texts, pa.large_string()))
            return found.to_pylist(), codes

        rest = [pair for pair, is_done in zip(chunks, done, strict=True) if not is_done]
        texts, codes = distinct(rest)
        mixed = mark and not decimal and ("." if mark == "," else ",") in "".join(sample + texts)
        if mixed and mark_shown(sample + texts) != mark:
            # The mark is in doubt after all, so no cell may be read without the others.
            texts, codes = distinct(rest := chunks)
        values = read_numbers(texts + sample, decimal, point_is_usual)
        for (_, into), start in zip(rest, offsets([len(x) for x, _ in rest]), strict=False):
            into[:] = values[codes[start : start + len(into)]]
        return results

    def hashed(self, column: Any) -> NDArray[np.bool_]:
        return np.asarray(pc.starts_with(pc.ascii_ltrim_whitespace(column), "#"))

    def cell(self, column: Any, row: int) -> Any:
        return column[row].as_py() if isinstance(column, pa.ChunkedArray) else column[row]
