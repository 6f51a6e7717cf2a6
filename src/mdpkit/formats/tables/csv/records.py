"""Splitting untidy lines into cells: comments, short rows, and line breaks within quotes."""

import io
import math
import re
from collections.abc import Sequence
from itertools import chain
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.formats.tables.csv.head import Head, records
from mdpkit.models.building.tables.headings import is_notes
from mdpkit.models.building.tables.numerals import MARKS, parse
from mdpkit.models.building.tables.table import holds_numbers
from mdpkit.runtime.files import PathLike

#: What is left of 1,250.5 after the comma.
THOUSANDS = r"^ *\d{3}(\.\d+)?\)?$"


class Block(NamedTuple):
    """Some rows: a column for each of ``with_margin()``, and the line where each row starts.

    Lines count from 0, and `n_lines` includes those that hold no row.
    """

    columns: Sequence[Any]
    lines: Any
    n_lines: int


class OpenQuotationError(ModelError):
    """The text ends within quotes."""


def spill_columns(head: Head) -> list[int]:
    """Return the unused columns that would take the rest of a number with a separator in it."""
    found = head.columns.positions
    after = [found[role] + 1 for role in found if holds_numbers(role) and head.separator in ", "]
    return [k for k in after if k < head.width and k not in found.values()]


def _check_spills(rows: list[list[str]], lines: list[int], path: PathLike, head: Head) -> None:
    """Raise where two cells spell one number, in a row that is too long or ends in notes."""
    for k in spill_columns(head):
        heading, action = head.columns.headings[k], head.columns.positions.get("action", 0)
        outcomes = [x for x in rows if len(x) > max(k - 1, action) and x[k - 1] and x[action]]
        usual = min([head.width, *(len(row) for row in outcomes if row[0][:1] != "#")])
        in_notes = is_notes(heading)
        for row, line in zip(rows, lines, strict=True):
            if len(row) <= k or not row[k][:1].isdigit() or row[0].startswith("# "):
                continue
            text = row[k - 1] + head.separator + row[k]
            is_odd = len(row) > usual or (in_notes and re.match(THOUSANDS, row[k]))
            if is_odd and row[k - 1] and not all(math.isnan(parse(text, x)) for x in MARKS):
                raise ModelError(
                    f"{path}, line {line}: {text} looks like one number, whose end would fall into "
                    f"the column {heading!r}.\nPut quotes around it. If these are two cells, write "
                    f"the first with a decimal point, as in {row[k - 1]}.0"
                )


def split_records(text: str, first_line: int, path: PathLike, head: Head) -> Block:
    """Split any text that starts at the start of a row."""
    # An added empty line is an empty row, unless a quotation was left open and swallows it.
    reader = records(chain(io.StringIO(text, newline=""), ["\n"]), head.separator)
    width, named_width = head.width, head.named_width
    rows, lines, ended = [], [], first_line - 1
    for row in reader:
        line, ended = ended + 1, first_line - 1 + reader.line_num
        if row:
            rows.append(row)
            lines.append(line)
    is_open = bool(row)
    for row, line in zip(rows, lines[: -1 if is_open else None], strict=False):
        if len(row) > width and any(map(str.strip, row[named_width:])):
            if not row[0].startswith(("# ", "##")):
                raise ModelError(
                    f"{path}, line {line} has {len(row)} cells, but there are {width} headings.\n"
                    f"Put quotes around any cell that holds a {head.separator!r}."
                )
            row.clear()
    if is_open:
        raise OpenQuotationError(
            f"{path}, line {lines[-1]}: a quotation is never closed. Is the file cut off?"
        )
    _check_spills(rows, lines, path, head)
    rows = [row if len(row) >= width else row + [""] * width for row in rows]
    columns = [list(map(itemgetter(k), rows)) for k in head.columns.with_margin().values()]
    return Block(columns, np.array(lines, np.int64) - first_line, reader.line_num - 1)
