"""Reading CSV and TSV files."""

import csv
import io
from functools import partial
from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.formats.streams import check_options, decode, map_bytes
from mdpkit.formats.tables.csv.formulas import unescaped
from mdpkit.formats.tables.csv.head import Head, read_head, records
from mdpkit.formats.tables.sheets import HEADING_ROWS, read_model
from mdpkit.models.building.from_outcomes import name_lines
from mdpkit.models.building.tables.headings import Shape
from mdpkit.models.building.tables.numerals import checked_mark
from mdpkit.models.building.tables.table import Table, as_texts, table_of_columns
from mdpkit.runtime import progress
from mdpkit.runtime.files import PathLike

#: From this size on, compiled code repays its loading. The headings are within the first bytes.
LARGE_BYTES, HEAD_BYTES = 2**20, 2**18


def _read_rows(text: str, path: PathLike, head: Head, decimal: str | None) -> Table:
    """Read any file, a row at a time."""
    # An added empty line is an empty row, unless a quotation was left open and swallows it.
    reader = records(chain(io.StringIO(text, newline=""), ["\n"]), head.separator)
    width, pick = len(head.headings), itemgetter(*head.columns.values())
    named_width = head.named_width
    cells: list[str] = []
    lines, ended = [], 0
    for row in reader:
        line, ended = ended + 1, reader.line_num
        if line <= head.line or not row:
            continue
        if len(row) > width and any(map(str.strip, row[named_width:])):
            raise ModelError(
                f"{path}, line {line} has {len(row)} cells, but there are {width} headings.\n"
                f"Put quotes around any cell that holds a {head.separator!r}."
            )
        cells += pick(row if len(row) >= width else row + [""] * width)
        lines.append(line)
        if not line % 65536:
            progress.report("Reading lines", line)
    if row:
        raise ModelError(f"{path}, line {line}: a quotation is never closed. Is the file cut off?")
    numbers = np.array(lines, np.int64)
    return table_of_columns(
        str(path),
        head.named,
        {role: cells[k :: len(head.columns)] for k, role in enumerate(head.columns)},
        lambda rows: f"{path}, {name_lines('line', numbers[rows])}",
        decimal,
        head.point_is_usual,
    )


def _read_large(data: Any, path: PathLike, shape: Shape, decimal: str | None) -> Table | None:
    from mdpkit.formats.tables.csv.bulk import read_in_bulk

    if b"\0" in data[:8]:
        # The scanner needs separators of one byte, which UTF-16 does not have.
        data = decode(data[:], path).encode()
    lines = data[:HEAD_BYTES].splitlines(keepends=True)[:-1]
    if not lines:
        return None
    head = read_head(decode(b"".join(lines[: 4 * HEADING_ROWS]), path), path, shape)
    return read_in_bulk(data, sum(map(len, lines[: head.line])), path, head, decimal)


def read_table(path: PathLike, shape: Shape, decimal: str | None = None, **others: Any) -> Table:
    """Read the columns of a shape."""
    check_options(path, others, ())
    decimal, data = checked_mark(decimal), map_bytes(path)
    try:
        table = _read_large(data, path, shape, decimal) if len(data) >= LARGE_BYTES else None
        if table is None:
            text = decode(data[:], path)
            table = _read_rows(text, path, read_head(text[: 4 * HEAD_BYTES], path, shape), decimal)
    except csv.Error as error:
        raise ModelError(f"Cannot read {path}: {error}. Is a quotation never closed?") from None
    return table.tidied(as_texts).tidied(unescaped)


read = partial(read_model, read_table)
