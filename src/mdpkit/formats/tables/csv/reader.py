"""Reading CSV and TSV files."""

import csv
import re
from functools import partial
from typing import Any

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.formats.streams import check_options, decode, map_bytes, recoded
from mdpkit.formats.tables.csv.formulas import unescaped
from mdpkit.formats.tables.csv.head import Head, read_head
from mdpkit.formats.tables.csv.records import Block, split_records
from mdpkit.formats.tables.sheets import HEADING_ROWS, read_model
from mdpkit.models.building.from_outcomes import Place, name_lines
from mdpkit.models.building.tables.headings import Shape
from mdpkit.models.building.tables.numerals import checked_mark
from mdpkit.models.building.tables.table import LISTS, Table, as_texts, table_of_columns
from mdpkit.models.rows import Ints, offsets
from mdpkit.runtime import memory_budget
from mdpkit.runtime.files import PathLike

#: From this size on, Arrow repays the time to import it. The headings are within the first bytes.
LARGE_BYTES, HEAD_BYTES = 2**20, 2**20
#: What `save` writes first in a .tsv file, and a number that it would have written shorter.
_OWN_TOP = re.compile(
    rb'"?state"?\t"?action"?\t"?next_state"?\t"?probability"?\t"?(reward|cost)"?\n'
)
_PADDED = re.compile(rb"\.\d\d0$", re.MULTILINE)


def _point_is_usual(top: bytes, head: Head) -> bool:
    """Whether 1.125 needs no other cell to show that its point is the decimal mark.

    Spreadsheets separate cells by commas only where it is, and `save` always writes it so.
    """
    return head.separator == "," or bool(_OWN_TOP.match(top) and not _PADDED.search(top))


def _place(path: PathLike, head: Head, blocks: list[Block]) -> Place:
    lines = [block.lines for block in blocks]
    first_rows = offsets([len(some) for some in lines])
    first_lines = offsets([block.n_lines for block in blocks]) + head.line + 1

    def place(rows: Ints) -> str:
        owners = zip(rows, np.searchsorted(first_rows, rows, "right") - 1, strict=True)
        found = [first_lines[k] + lines[k][row - first_rows[k]] for row, k in owners]
        return f"{path}, {name_lines('line', np.array(found))}"

    return place


def _read(data: Any, path: PathLike, shape: Shape, decimal: str | None) -> Table:
    top = data[:HEAD_BYTES]
    lines = top.splitlines(keepends=True)[: None if len(top) == len(data) else -1]
    if data and not lines:
        raise ModelError(f"Cannot read {path}: its first line is over 1 MB long. Is it a table?")
    head = read_head(decode(b"".join(lines[: 4 * HEADING_ROWS]), path), path, shape)
    start, cells = sum(map(len, lines[: head.line])), LISTS
    if len(data) < LARGE_BYTES:
        line = head.line + 1
        blocks = [split_records(decode(data[start:], path, line), line, path, head)]
        columns = blocks[0].columns
    else:
        import pyarrow as pa

        from mdpkit.formats.tables.csv.blocks import split_blocks
        from mdpkit.models.building.tables.arrow import ArrowCells

        way_out = "Write the model in blocks (ModelWriter), and map it."
        memory_budget.require(3 * len(data), f"Reading {path}", way_out)
        blocks, cells = list(split_blocks(data, start, path, head)), ArrowCells()
        columns = [
            pa.chunked_array([chunk for chunks in parts for chunk in chunks], pa.string())
            for parts in zip(*(block.columns for block in blocks), strict=True)
        ]
    return table_of_columns(
        str(path),
        head.columns.named,
        dict(zip(head.columns.with_margin(), columns, strict=True)),
        _place(path, head, blocks),
        decimal,
        _point_is_usual(top, head),
        cells,
        head.columns.unused,
    )


def read_table(
    path: PathLike,
    shape: Shape,
    decimal: str | None = None,
    encoding: str | None = None,
    **others: Any,
) -> Table:
    """Read the columns of a shape."""
    check_options(path, others, ())
    decimal, data = checked_mark(decimal), map_bytes(path)
    if encoding is not None:
        data = recoded(data[:], path, encoding)
    elif b"\0" in data[:1000]:
        # Lines are cut at single bytes, which UTF-16 does not allow.
        data = decode(data[:], path).encode()
    try:
        return _read(data, path, shape, decimal).tidied(as_texts).tidied(unescaped)
    except csv.Error as error:
        raise ModelError(f"Cannot read {path}: {error}. Is a quotation never closed?") from None


read = partial(read_model, read_table)
