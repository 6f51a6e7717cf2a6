"""Parquet files, and folders of them."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from mdpkit.errors import ModelError
from mdpkit.formats.streams import check_options, read_bytes, writing
from mdpkit.formats.tables.export import to_arrow
from mdpkit.models.building.from_frame import sheet_of_frame, table_of_arrow, table_of_frame
from mdpkit.models.building.tables.headings import Shape
from mdpkit.models.building.tables.sheet import Sheet
from mdpkit.models.building.tables.table import Table, as_texts
from mdpkit.models.building.tables.wide import most_rows
from mdpkit.runtime import memory_budget
from mdpkit.runtime.files import PathLike

#: About what a row takes while it becomes part of a model. A few packed bytes may hold billions.
_ROW_BYTES = 64


def _as_text(column: Any) -> Any:
    """Some programs store text as plain bytes. Others, such as a UUID, are given in hexadecimal."""
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    if "binary" not in str(kind) or pa.types.is_nested(kind):
        return column
    column = column.cast(kind).cast(pa.large_binary())
    try:
        texts = column.cast(pa.large_string())
    except pa.ArrowInvalid:
        return pa.chunked_array([[x and x.hex() for x in column.to_pylist()]], pa.large_string())
    # Text of a fixed size is padded.
    return pc.ascii_rtrim(texts, "\0") if pa.types.is_fixed_size_binary(kind) else texts


def _open_file(path: PathLike) -> tuple[Any, int, Callable[[list[str]], Any]]:
    """Return the schema, the number of rows, and a function that reads some columns."""
    file = pq.ParquetFile(pa.BufferReader(read_bytes(path)), page_checksum_verification=True)
    return file.schema_arrow, file.metadata.num_rows, file.read


def _open_folder(path: PathLike) -> tuple[Any, int, Callable[[list[str]], Any]]:
    """Like `_open_file`. Folders named as in "action=sell" each give a column's value."""
    import pyarrow.dataset as ds

    kind = ds.ParquetFileFormat(page_checksum_verification=True)
    found = ds.dataset(str(path), format=kind, partitioning="hive")
    stored = [part.physical_schema for part in found.get_fragments()]
    schema = pa.unify_schemas(stored, promote_options="permissive")
    # Left to itself, Arrow would read the label 007 as the number 7.
    keys = [pa.field(name, pa.string()) for name in found.schema.names if name not in schema.names]
    folder = ds.dataset(
        str(path),
        pa.schema([*schema, *keys], schema.metadata),
        kind,
        partitioning=ds.partitioning(pa.schema(keys), flavor="hive"),
    )
    return folder.schema, folder.count_rows(), folder.to_table


def _is_from_pandas(field: Any) -> bool:
    """Whether a column holds periods or intervals, which only pandas can name."""
    name = (field.metadata or {}).get(b"ARROW:extension:name", b"").decode()
    return str(getattr(field.type, "extension_name", name)).startswith("pandas.")


@contextmanager
def _naming_damage(path: PathLike) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise ModelError(
            f"Cannot read {path} as Parquet; is it cut off or damaged? {error}"
        ) from None


def read_table(path: PathLike, shape: Shape, decimal: str | None = None, **others: Any) -> Table:
    """Read the columns of a shape."""
    check_options(path, others, ())
    with _naming_damage(path):
        is_folder = Path(path).is_dir()
        schema, count, read_columns = (_open_folder if is_folder else _open_file)(path)
        memory_budget.require(_ROW_BYTES * count, f"Reading {path}", f"It has {count:,} rows.")
        if any(map(_is_from_pandas, schema)):
            import pandas as pd

            frame = pd.read_parquet(path if is_folder else io.BytesIO(read_bytes(path)))
            return table_of_frame(frame, shape, decimal, str(path)).tidied(as_texts)
        headings = schema.names

        def fetch(columns: list[int]) -> list[Any]:
            stored = read_columns([headings[index] for index in columns])
            return [_as_text(stored[headings[index]]) for index in columns]

        return table_of_arrow(str(path), headings, fetch, shape, decimal).tidied(as_texts)


def read_sheets(
    path: PathLike, only_wide: bool = False, decimal: str | None = None, **others: Any
) -> dict[str, Sheet]:
    """Return the cells as one sheet without a title; none if it is too long to be a wide table."""
    check_options(path, others, ())
    with _naming_damage(path):
        schema, count, read_columns = (_open_folder if Path(path).is_dir() else _open_file)(path)
        if only_wide and count > most_rows(len(schema)):
            return {}
        memory_budget.require(_ROW_BYTES * count * len(schema), f"Reading {path}", "")
        sheet = sheet_of_frame(read_columns(schema.names), decimal, str(path))
    return {"": sheet._replace(is_frame=False)}


def write(thing: Any, path: PathLike) -> None:
    """Write a model, policy or result."""
    table = to_arrow(thing)
    with writing(path) as file:
        # Without Arrow's own schema, other programs see plain text rather than categories.
        pq.write_table(table, file, store_schema=False, write_page_checksum=True)
