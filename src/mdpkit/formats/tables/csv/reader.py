"""Reading CSV and TSV files."""

import csv
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.formats.streams import check_options, decode, map_bytes, recoded
from mdpkit.formats.tables.csv.formulas import unescaped
from mdpkit.formats.tables.csv.head import Head, read_head, records
from mdpkit.formats.tables.csv.records import Block, split_records
from mdpkit.formats.tables.sheets import HEADING_ROWS
from mdpkit.models.building.from_outcomes import Place, name_lines
from mdpkit.models.building.tables.headings import Shape
from mdpkit.models.building.tables.numerals import checked_mark
from mdpkit.models.building.tables.sheet import Sheet
from mdpkit.models.building.tables.table import LISTS, Table, as_texts, table_of_columns
from mdpkit.models.building.tables.wide import most_rows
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


def _bytes(path: PathLike, encoding: str | None) -> Any:
    data = map_bytes(path)
    if encoding is not None:
        return recoded(data[:], path, encoding)
    # Lines are cut at single bytes, which UTF-16 does not allow.
    return decode(data[:], path).encode() if b"\0" in data[:1000] else data


@contextmanager
def _naming_faults(path: PathLike) -> Iterator[None]:
    try:
        yield
    except csv.Error as error:
        raise ModelError(f"Cannot read {path}: {error}. Is a quotation never closed?") from None


def read_table(
    path: PathLike,
    shape: Shape,
    decimal: str | None = None,
    encoding: str | None = None,
    **others: Any,
) -> Table:
    """Read the columns of a shape."""
    check_options(path, others, ())
    decimal, data = checked_mark(decimal), _bytes(path, encoding)
    with _naming_faults(path):
        return _read(data, path, shape, decimal).tidied(as_texts).tidied(unescaped)


def _separator(text: str) -> tuple[str, int]:
    """Return the least usual separator that most of the top rows have, and the cells in a row."""
    for separator in "\t;|, ":
        with suppress(csv.Error):
            rows = [x for x in islice(records(text, separator), 30) if "".join(x).strip()]
            widths = sorted(len(row) - (not row[-1]) for row in rows if row[0][:2] != "# ")
            if widths and (width := widths[len(widths) // 2]) > 1:
                return separator, width
    return "\t", 1


def read_sheets(
    path: PathLike,
    only_wide: bool = False,
    decimal: str | None = None,
    encoding: str | None = None,
    **others: Any,
) -> dict[str, Sheet]:
    """Return the cells as one sheet without a title; none if it is too long to be a wide table."""
    check_options(path, others, ())
    data = _bytes(path, encoding)
    separator, width = _separator(data[:HEAD_BYTES].decode(errors="replace"))
    if only_wide and np.count_nonzero(np.frombuffer(data, np.uint8) == 10) > most_rows(width):
        return {}
    way_out = "Give it a row for each outcome, without the zeros."
    memory_budget.require(20 * len(data), f"Reading {path}", way_out)
    reader, rows, lines = records(decode(data[:], path), separator), [], [1]
    with _naming_faults(path):
        for row in reader:
            rows.append(row)
            lines.append(reader.line_num + 1)

    def place(some: Ints) -> str:
        return f"{path}, {name_lines('line', np.array(lines)[some])}"

    return {"": Sheet.of(str(path), rows, place, checked_mark(decimal), separator in ", ")}
