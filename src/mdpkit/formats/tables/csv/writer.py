"""Writing CSV and TSV files."""

from typing import Any

from mdpkit.formats.streams import suffix_of, writing
from mdpkit.formats.tables.csv.formulas import escaped
from mdpkit.runtime import progress
from mdpkit.runtime.files import PathLike
from mdpkit.runtime.threads import get_threads, parallel_map

_BATCH_ROWS = 100_000


def write(thing: Any, path: PathLike) -> None:
    """Write a model, policy or result as UTF-8, with every digit of its numbers."""
    import pyarrow as pa
    import pyarrow.csv

    from mdpkit.formats.tables.export import to_arrow

    table = to_arrow(thing).combine_chunks()
    separator = "\t" if suffix_of(path) == ".tsv" else ","
    table = table.rename_columns([escaped(name) for name in table.column_names])
    all_text = "".join(table.column_names)
    for index, column in enumerate(table.columns):
        if pa.types.is_dictionary(column.type) and column.num_chunks:
            texts = [escaped(text) for text in column.chunk(0).dictionary.to_pylist()]
            all_text += "".join(texts)
            safe = pa.DictionaryArray.from_arrays(
                column.chunk(0).indices, pa.array(texts, pa.string())
            )
            table = table.set_column(index, table.column_names[index], safe)
    # Arrow quotes all text or none. Some spreadsheets also split cells at a semicolon.
    quoted = any(character in all_text for character in ',;\t"\r\n')

    def lines(start: int) -> Any:
        options = pyarrow.csv.WriteOptions(
            include_header=quoted and start == 0,
            delimiter=separator,
            quoting_style="needed" if quoted else "none",
        )
        pyarrow.csv.write_csv(
            table.slice(start, _BATCH_ROWS), sink := pa.BufferOutputStream(), options
        )
        return sink.getvalue()

    starts, threads = range(0, len(table) or 1, _BATCH_ROWS), get_threads()
    with writing(path) as file:
        if not quoted:
            file.write(f"{separator.join(table.column_names)}\n".encode())
        for first in range(0, len(starts), threads):
            progress.report("Writing rows", starts[first], len(table))
            file.writelines(parallel_map(lines, starts[first : first + threads]))
