"""Reading columns that Arrow holds, on all cores and with no Python object per row."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from mdpkit.models.building.tables import numbering
from mdpkit.models.building.tables.numerals import mark_shown, read_numbers
from mdpkit.models.building.tables.table import Cells, Codes
from mdpkit.models.rows import Floats, offsets
from mdpkit.runtime.threads import parallel_map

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
        labels, codes = numbering.number_labels(columns, _is_text(kind))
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
            found, codes = numbering.hashed_codes(pa.chunked_array(texts, pa.large_string()))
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
