"""Parquet files."""

from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from mdpkit.errors import ModelError
from mdpkit.formats.streams import check_options, read_bytes, writing
from mdpkit.formats.tables.export import to_arrow
from mdpkit.formats.tables.sheets import read_model
from mdpkit.models.building.from_frame import table_of_arrow
from mdpkit.models.building.tables.headings import Shape
from mdpkit.models.building.tables.table import Table, as_texts
from mdpkit.runtime.files import PathLike


def _as_text(column: Any) -> Any:
    """Some programs store text as plain bytes."""
    return column.cast(pa.large_string()) if pa.types.is_binary(column.type) else column


def read_table(path: PathLike, shape: Shape, decimal: str | None = None, **others: Any) -> Table:
    """Read the columns of a shape."""
    check_options(path, others, ())
    try:
        file = pq.ParquetFile(pa.BufferReader(read_bytes(path)), page_checksum_verification=True)
        headings = file.schema_arrow.names

        def fetch(columns: list[int]) -> list[Any]:
            stored = file.read([headings[index] for index in columns])
            return [_as_text(stored[headings[index]]) for index in columns]

        return table_of_arrow(str(path), headings, fetch, shape, decimal).tidied(as_texts)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise ModelError(
            f"Cannot read {path} as Parquet; is it cut off or damaged? {error}"
        ) from None


read = partial(read_model, read_table)


def write(thing: Any, path: PathLike) -> None:
    """Write a model, policy or result."""
    table = to_arrow(thing)
    with writing(path) as file:
        # Without Arrow's own schema, other programs see plain text rather than categories.
        pq.write_table(table, file, store_schema=False, write_page_checksum=True)
