"""Tables from data frames: pandas, and whatever speaks Arrow, such as Polars."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mdpkit.models.building.assembly import Options, Parts
from mdpkit.models.building.from_outcomes import name_lines
from mdpkit.models.building.tables.headings import TRANSITIONS, Shape
from mdpkit.models.building.tables.numerals import checked_mark
from mdpkit.models.building.tables.table import (
    NUMBER_ROLES,
    Codes,
    Table,
    encode_cells,
    table_of_columns,
)
from mdpkit.models.building.tables.transitions import from_table
from mdpkit.runtime.threads import parallel_map


def _is_pandas(frame: Any) -> bool:
    return hasattr(frame, "iloc") and hasattr(frame, "columns")


def is_frame(data: Any) -> bool:
    """Whether the data is a table with named columns."""
    return _is_pandas(data) or hasattr(data, "__arrow_c_stream__")


def _from_series(series: Any) -> Any:
    """Return a pandas column in Arrow's form, or as a list if it holds arbitrary objects."""
    import pandas as pd
    import pyarrow as pa

    if series.dtype.kind in "iuf" or pd.api.types.infer_dtype(series, skipna=True) == "string":
        column = pa.array(series, from_pandas=True)
        return column if isinstance(column, pa.ChunkedArray) else pa.chunked_array([column])
    return series.astype(object).where(series.notna(), None).tolist()


def _as_list(column: Any) -> list[Any]:
    return column if isinstance(column, list) else column.to_pylist()


def _as_numbers(column: Any) -> Any:
    import pyarrow as pa

    kind = getattr(column, "type", pa.null())
    if pa.types.is_floating(kind) or pa.types.is_integer(kind):
        numbers = column.cast(pa.float64(), safe=False).to_numpy()
        # The model adopts the array, so it must not be a view of the caller's frame.
        return numbers.copy() if column.num_chunks == 1 else numbers
    return _as_list(column)


def _encode(columns: list[Any]) -> tuple[list[Any], list[Codes]]:
    import pyarrow as pa

    kinds = {getattr(column, "type", pa.null()) for column in columns}
    kind = kinds.pop()
    if kinds or pa.types.is_null(kind) or pa.types.is_nested(kind) or not len(columns[0]):
        return encode_cells(
            [[tuple(x) if type(x) is list else x for x in _as_list(c)] for c in columns]
        )
    if pa.types.is_dictionary(kind):
        columns = parallel_map(lambda column: column.cast(kind.value_type), columns)
    joined = pa.chunked_array([chunk for column in columns for chunk in column.chunks])
    chunks = joined.dictionary_encode(null_encoding="encode").chunks
    codes = np.concatenate([chunk.indices.to_numpy() for chunk in chunks])
    return chunks[-1].dictionary.to_pylist(), np.split(codes, len(columns))


def table_of_arrow(
    name: str,
    headings: Sequence[Any],
    fetch: Callable[[list[int]], list[Any]],
    shape: Shape,
    decimal: str | None,
) -> Table:
    """Build a table from the Arrow columns that `fetch` returns, given their positions."""
    found = shape.match(headings, name)
    columns = {
        role: _as_numbers(column) if role in NUMBER_ROLES else column
        for role, column in zip(found, fetch(list(found.values())), strict=True)
    }
    return table_of_columns(
        name,
        {role: headings[index] for role, index in found.items()},
        columns,
        lambda rows: f"{name}, {name_lines('row', rows + 1)}",
        checked_mark(decimal),
        encode=_encode,
    )


def _without_missing(labels: list[Any]) -> list[Any]:
    tidy = [None if x is None or x != x or x == "" else x for x in labels]
    return tidy if None in tidy else labels


def table_of_frame(frame: Any, shape: Shape, decimal: str | None = None) -> Table:
    """Build a table from a data frame. Its labels keep their types."""
    import pyarrow as pa

    if _is_pandas(frame):
        if levels := [n for n in frame.index.names if n is not None and n not in frame.columns]:
            frame = frame.reset_index(levels)
        headings = list(frame.columns)
    else:
        frame = pa.table(frame)
        headings = frame.column_names

    def fetch(columns: list[int]) -> list[Any]:
        return [_from_series(frame.iloc[:, i]) if _is_pandas(frame) else frame[i] for i in columns]

    table = table_of_arrow("the data frame", headings, fetch, shape, decimal)
    return table.tidied(_without_missing)


def from_frame(frame: Any, options: Any) -> Parts:
    """Build a model from a data frame. The options are a model's, ``columns`` and ``decimal``."""
    shape = TRANSITIONS.naming(options.pop("columns", None), options.get("terminal"))
    table = table_of_frame(frame, shape, options.pop("decimal", None))
    return from_table(table, Options(**options))  # type: ignore[typeddict-item]
