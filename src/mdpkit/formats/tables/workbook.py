"""Spreadsheets: Excel's formats and OpenDocument are read, and .xlsx is written."""

import io
import math
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from mdpkit.errors import ModelError
from mdpkit.formats.streams import check_growth, check_options, read_bytes, suffix_of, writing
from mdpkit.formats.tables.sheets import HEADING_ROWS, Header, SheetsError, find_header
from mdpkit.formats.tables.spans import Package, check_ods_spans, check_span
from mdpkit.models.building.from_outcomes import name_lines
from mdpkit.models.building.tables.headings import LABEL_ROLES, Columns, Shape
from mdpkit.models.building.tables.numerals import checked_mark
from mdpkit.models.building.tables.sheet import Sheet
from mdpkit.models.building.tables.table import Table, as_texts, table_of_columns
from mdpkit.models.building.tables.transitions import TOTAL
from mdpkit.models.building.validation import raise_faults
from mdpkit.models.labels import name_some
from mdpkit.runtime import progress
from mdpkit.runtime.files import PathLike

#: Excel's limits on the rows of a sheet and the characters of a cell.
MOST_ROWS, LONGEST_CELL = 1_048_576, 32_767
_UNCALCULATED = (
    "{}, cell {}: this formula has never been calculated, so the file holds no value for it.\n"
    "Open the workbook in a spreadsheet program, recalculate it and save it."
)


def _merges(path: PathLike) -> bool:
    """Whether the reader can tell which cells are merged."""
    return suffix_of(path) != ".ods"


def _sheet(book: Any, package: Package | None, path: PathLike, name: str) -> Any:
    """Load a sheet, unless it would cost far more than its cells."""
    if package:
        package.check_span(name, f"{path}, sheet {name!r}")
    sheet = book.get_sheet_by_name(name, load_merged_cells=_merges(path))
    if suffix_of(path) == ".xls" and sheet.end:
        filled = sum(len(row) - row.count("") for row in sheet.iter_rows())
        check_span(f"{path}, sheet {name!r}", sheet.end[0] + 1, sheet.end[1] + 1, filled)
    return sheet


def _pages(path: PathLike, wanted: Any) -> tuple[list[Any], Package | None]:
    """Load the named sheet, or else all."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum

    if not (data := read_bytes(path)):
        raise ModelError(f"{path} is empty.")
    package = _checked_package(data, path)
    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    names = [sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    chosen = [name for name in names if wanted is None or name.lower() == str(wanted).lower()]
    if callable(wanted):
        chosen = [*filter(wanted, names)]
    elif not chosen:
        raise ModelError(f"{path} has no sheet {wanted!r}. Its sheets are {name_some(names)}.")
    return [_sheet(book, package, path, name) for name in chosen], package


def _choose_sheet(pages: list[Any], path: PathLike, shape: Shape) -> tuple[Any, Header]:
    """Return the only sheet that has the headings."""
    sheets = [
        (page, find_header(page.to_python(skip_empty_area=False, nrows=HEADING_ROWS), shape))
        for page in pages
    ]
    page, best = max(sheets, key=lambda found: found[1][:2])
    is_whole = best.fit == len(shape.required)
    fitting = [x.name for x, h in sheets if h.is_enough and (h.fit == best.fit or not is_whole)]
    if len(fitting) > 1:
        raise SheetsError.of(path, fitting)
    return page, best


def _columns(
    sheet: Any, first_row: int, found: dict[str, int], merged: Any
) -> dict[str, list[Any]]:
    """Return the cells below the headings. A cell merged downward counts in each of its rows."""
    from python_calamine import CellError

    rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)[first_row:]
    columns = {
        index: [x.value if type(x := row[index]) is CellError else x for row in rows]
        for index in found.values()
    }
    for (top, left), (bottom, _) in merged:
        if left in columns and 0 <= top - first_row < len(rows):
            for row in range(top - first_row, min(bottom - first_row + 1, len(rows))):
                columns[left][row] = columns[left][top - first_row]
    return {role: columns[index] for role, index in found.items()}


@contextmanager
def _naming_damage(path: PathLike) -> Iterator[None]:
    from python_calamine import CalamineError

    malformed = EOFError, ValueError, LookupError, RuntimeError, OSError, SyntaxError
    try:
        yield
    except ModelError:
        raise
    except (CalamineError, zipfile.BadZipFile, zlib.error, *malformed) as error:
        raise ModelError(
            f"Cannot read {path} as a workbook: {error}. Is it cut off or damaged?"
        ) from None


def _checked_package(data: bytes, path: PathLike) -> Package | None:
    """Check a zipped workbook before the reader opens it. Return its parts if it is Excel's."""
    if not data.startswith(b"PK"):
        return None
    archive = zipfile.ZipFile(io.BytesIO(data))
    size = sum(member.file_size for member in archive.infolist())
    check_growth(path, len(data), size, "Save the table as .csv.")
    # The reader stops short of the checksums, and would take damaged cells for true.
    if archive.testzip():
        raise zipfile.BadZipFile("a checksum is wrong")
    if "content.xml" in archive.namelist():
        check_ods_spans(archive.read("content.xml"), str(path))
        return None
    return Package(archive)


def read_table(
    path: PathLike,
    shape: Shape,
    decimal: str | None = None,
    sheet: str | None = None,
    **others: Any,
) -> Table:
    """Read the columns of a shape. Formulas give the values that were last calculated."""
    check_options(path, others, ())
    with _naming_damage(path):
        pages, package = _pages(path, sheet)
        page, header = _choose_sheet(pages, path, shape)
    name = f"{path}, sheet {page.name!r}"
    if header.fit < 0:
        raise ModelError(f"{name} is empty.")
    found = Columns(header.cells, shape.match(header.cells, f"{name}, row {header.row + 1}"))
    merged = page.merged_cell_ranges if _merges(path) else ()
    columns = _columns(page, header.row + 1, found.with_margin(page.start[1]), merged)
    height = len(columns["state"])

    def is_total(row: int) -> bool:
        cells = [columns[role][row] for role in LABEL_ROLES if role in columns and row < height]
        return bool(TOTAL.fullmatch("".join(map(str, cells)).strip()))

    raise_faults(
        _UNCALCULATED.format(name, cell)
        for row, column, cell in (package.uncalculated(page.name) if package else ())
        if row > header.row and column in found.positions.values()
        if not is_total(row - header.row - 1)
    )
    return table_of_columns(
        name,
        found.named,
        columns,
        lambda rows: f"{name}, {name_lines('row', rows + header.row + 2)}",
        checked_mark(decimal),
        point_is_usual=False,
        unused=found.unused,
    ).tidied(as_texts)


def _cells(page: Any, package: Package | None, path: PathLike, decimal: str | None) -> Sheet:
    name, width = f"{path}, sheet {page.name!r}", page.end[1] + 1 if page.end else 0
    merged = page.merged_cell_ranges if _merges(path) else ()
    columns = _columns(page, 0, {str(k): k for k in range(width)}, merged)
    rows = [[*row] for row in zip(*columns.values(), strict=True)]
    for row, column, cell in package.uncalculated(page.name) if package else ():
        if row < len(rows) and column < width:
            rows[row][column] = f"the formula in {cell}, which was never calculated"
    return Sheet.of(name, rows, lambda x: f"{name}, {name_lines('row', x + 1)}", decimal, False)


def read_sheets(
    path: PathLike,
    only_wide: bool = False,
    decimal: str | None = None,
    sheet: Any = None,
    **others: Any,
) -> dict[str, Sheet]:
    """Return the cells by title: of all sheets, of one, or of those that a function accepts."""
    check_options(path, others, ())
    with _naming_damage(path):
        pages, package = _pages(path, sheet)
        return {x.name: _cells(x, package, path, checked_mark(decimal)) for x in pages}


def _write_cell(sheet: Any, row: int, column: int, cell: Any) -> None:
    if isinstance(cell, bool):
        sheet.write_boolean(row, column, cell)
    elif isinstance(cell, float | int) and math.isfinite(cell):
        sheet.write_number(row, column, cell)
    elif cell is not None:
        if len(text := str(cell)) > LONGEST_CELL:
            raise ModelError(f"A cell holds {LONGEST_CELL:,} characters; {text[:40]!r}… has more.")
        if text.startswith("<r>") and text.endswith("</r>"):
            # XlsxWriter takes this for the markup of rich text, unless it is given in pieces.
            sheet.write_rich_string(row, column, text[0], text[1], text[2:])
        else:
            sheet.write_string(row, column, text)


def write(thing: Any, path: PathLike) -> None:
    """Write a model, policy or result. Text is stored as text, never as a formula."""
    from xlsxwriter import Workbook

    from mdpkit.formats.tables.export import to_arrow

    if suffix_of(path) != ".xlsx":
        raise ModelError(f"Cannot write {path}: of the workbook formats, only .xlsx is written.")
    table = to_arrow(thing)
    if len(table) >= MOST_ROWS:
        raise ModelError(
            f"Cannot write {path}: a sheet holds {MOST_ROWS - 1:,} rows below its headings, and "
            f"this table has {len(table):,}. Use .csv or .parquet."
        )
    buffer = io.BytesIO()
    book = Workbook(buffer, {"in_memory": True})
    sheet = book.add_worksheet()
    sheet.freeze_panes(1, 0)
    sheet.set_row(0, None, book.add_format({"bold": True}))
    sheet.set_column(0, table.num_columns - 1, 16)
    for index, heading in enumerate(table.column_names):
        progress.report("Writing columns", index, table.num_columns)
        for row, cell in enumerate([heading, *table[index].to_pylist()]):
            _write_cell(sheet, row, index, cell)
    book.close()
    with writing(path) as file:
        file.write(buffer.getbuffer())
