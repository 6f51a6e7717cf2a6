"""Tables from data frames: pandas, and whatever speaks Arrow, such as Polars."""

from collections.abc import Callable, Sequence
from typing import Any

from mdpkit.models.building.assembly import Options, Parts
from mdpkit.models.building.from_outcomes import name_lines
from mdpkit.models.building.tables.fields import joined
from mdpkit.models.building.tables.headings import Columns, HeadingsError, Shape
from mdpkit.models.building.tables.numerals import checked_mark
from mdpkit.models.building.tables.quantities import shape_for
from mdpkit.models.building.tables.sheet import Sheet
from mdpkit.models.building.tables.table import Table, holds_numbers, table_of_columns
from mdpkit.models.building.tables.transitions import from_table
from mdpkit.models.building.tables.wide import (
    check_not_turned,
    layout_of,
    most_rows,
    table_of_sheet,
)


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


def table_of_arrow(
    name: str,
    headings: Sequence[Any],
    fetch: Callable[[list[int]], list[Any]],
    shape: Shape,
    decimal: str | None,
) -> Table:
    """Build a table from the Arrow columns that `fetch` returns, given their positions."""
    from mdpkit.models.building.tables.arrow import ArrowCells, floats_if_typed

    found = Columns(headings, shape.match(headings, name))
    fetched = zip(found.positions, fetch(list(found.positions.values())), strict=True)
    return table_of_columns(
        name,
        found.named,
        {role: floats_if_typed(x) if holds_numbers(role) else x for role, x in fetched},
        lambda rows: f"{name}, {name_lines('row', rows + 1)}",
        checked_mark(decimal),
        cells=ArrowCells(),
        unused=found.unused,
    )


def _without_missing(labels: list[Any]) -> list[Any]:
    tidy = [None if x is None or x != x or x == "" else x for x in labels]
    return tidy if None in tidy else labels


def table_of_frame(
    frame: Any, shape: Shape, decimal: str | None = None, name: str = "the data frame"
) -> Table:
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

    table = table_of_arrow(name, headings, fetch, shape, decimal)
    return table.tidied(_without_missing)


def sheet_of_frame(frame: Any, decimal: str | None = None, name: str = "the data frame") -> Sheet:
    """Return a data frame's cells, below its headings. An index that is no mere count is kept."""
    import pyarrow as pa

    frame = frame if _is_pandas(frame) else pa.table(frame).to_pandas()
    rows = [[*frame.columns], *frame.to_numpy(object).tolist()]
    index = frame.index
    if [*index] != [*range(len(index))] or index.name is not None or {*index} <= {*frame.columns}:
        keys = [index.names, *index.to_frame().to_numpy(object).tolist()]
        rows = [[*key, *row] for key, row in zip(keys, rows, strict=True)]
    place = lambda some: f"{name}, {name_lines('row', some)}"  # noqa: E731
    return Sheet.of(name, rows, place, checked_mark(decimal), True, True)


def from_frame(frame: Any, options: Any) -> Parts | list[Parts]:
    """Build a model or each step's, given options with ``columns``, ``ignore`` and ``decimal``."""
    shape, decimal = shape_for(options), options.pop("decimal", None)
    transpose = options.pop("transpose", None)
    try:
        table = joined(table_of_frame(frame, shape, decimal))
    except HeadingsError:
        is_long = len(frame) > most_rows(len(frame.columns)) if hasattr(frame, "columns") else True
        if is_long or not (layout := layout_of(sheet := sheet_of_frame(frame, decimal), shape)):
            raise
        table = table_of_sheet(sheet, layout, shape, transpose, options)
        shape.check_rest(shape.missing(table.headings), table.unused, table.name)
    else:
        check_not_turned(table, transpose)
    return from_table(table, Options(**options), shape)  # type: ignore[typeddict-item]
