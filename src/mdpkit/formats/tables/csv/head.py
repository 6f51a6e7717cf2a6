"""The top of a CSV file: its separator and its headings."""

import csv
import io
from collections.abc import Iterable
from typing import Any, NamedTuple

from mdpkit.errors import ModelError
from mdpkit.formats.tables.sheets import find_header
from mdpkit.models.building.tables.headings import Columns, Shape
from mdpkit.runtime.files import PathLike

SEPARATORS = ",;\t| "


class Head(NamedTuple):
    """The separator, the columns, and the line where the headings end."""

    separator: str
    columns: Columns
    line: int

    @property
    def width(self) -> int:
        """The number of cells in the row of headings."""
        return len(self.columns.headings)

    @property
    def named_width(self) -> int:
        """The number of columns up to the last that has a heading."""
        return max(k for k, heading in enumerate(self.columns.headings) if heading.strip()) + 1


def records(lines: Iterable[str] | str, separator: str) -> Any:
    """Return a reader of the cells in a text or its lines."""
    source = io.StringIO(lines, newline="") if isinstance(lines, str) else lines
    return csv.reader(source, delimiter=separator, skipinitialspace=True)


def read_head(text: str, path: PathLike, shape: Shape) -> Head:
    """Find the headings, with the separator under which they make most sense."""
    tries = []
    for separator in SEPARATORS:
        header = find_header(records(text, separator), shape)
        # Any title splits at its spaces, so they count only if they give all the headings.
        if separator != " " or header.is_enough:
            tries.append((header, separator))
        if header.fit == len(shape.required):
            break
    header, separator = max(tries, key=lambda found: (*found[0][:2], len(found[0].cells)))
    if header.fit < 0:
        raise ModelError(f"{path} is empty.")
    reader = records(text, separator)
    for _ in range(header.row + 1):
        next(reader)
    columns = shape.match(header.cells, f"{path}, line {reader.line_num}")
    return Head(separator, Columns(header.cells, columns), reader.line_num)
