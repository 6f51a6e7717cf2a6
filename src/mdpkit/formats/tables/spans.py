"""What a workbook's XML shows and its reader does not: how far cells reach, and their formulas.

The reader lays a sheet out as a full rectangle, so one far cell can cost gigabytes.
"""

import posixpath
import re
import zipfile
from collections.abc import Iterator
from xml.etree import ElementTree

from mdpkit.errors import ModelError

#: Past this many cells from A1, a sheet must have at least one cell filled in every `SPARSEST`.
FREE_SPAN, SPARSEST = 2_000_000, 20

_ROW = re.compile(rb'<(?:\w+:)?row\b[^>]*? r="(\d+)"')
_FAR_COLUMN = re.compile(rb' r="([A-Z]{2,3})\d')
_CELL = rb'<(?:\w+:)?c\b(?=[^>]* r="([A-Z]+)(\d+)")([^>]*)(?<!/)>\s*'
_FILLED = re.compile(_CELL + rb"<(?!/)")
_HAS_FORMULA = re.compile(rb"</(?:\w+:)?f>")
_FORMULA = re.compile(_CELL + rb"<(?:\w+:)?f\b[^>]*(?:/>|>[^<]*<[^>]*>)\s*(?:<(?:\w+:)?v>([^<]*))?")
_TO_BE_CALCULATED = re.compile(rb'fullCalcOnLoad="(?:1|true)"')
_ODS_TAG = re.compile(rb"<table:(table|table-row|table-cell|covered-table-cell)([\s/][^>]*)?>")
_ODS_REPEAT = re.compile(rb'number-(?:rows|columns)-repeated="(\d+)"')


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**k for k, letter in enumerate(reversed(letters)))


def check_span(name: str, height: int, width: int, filled: int) -> None:
    """Raise if a sheet is large and nearly empty."""
    if height * width > max(FREE_SPAN, SPARSEST * filled):
        from xlsxwriter.utility import xl_col_to_name

        raise ModelError(
            f"{name} reaches to row {height:,} and column {xl_col_to_name(width - 1)}, and is "
            f"nearly empty. The limit for such a sheet is {FREE_SPAN:,} cells.\nDelete the stray "
            "cells (Ctrl+End goes to the last), or choose another sheet with --sheet (sheet=)."
        )


def check_ods_spans(content: bytes, name: str) -> None:
    """Apply `check_span` to every sheet of an OpenDocument file, whose empty cells repeat."""
    rows = columns = height = width = filled = 0
    for match in _ODS_TAG.finditer(content + b"<table:table>"):
        tag, attributes = match[1], match[2] or b""
        repeats = int(found[1]) if (found := _ODS_REPEAT.search(attributes)) else 1
        if tag == b"table":
            check_span(f"A sheet of {name}", height, width, filled)
            rows = height = width = filled = 0
        elif tag == b"table-row":
            rows, columns = rows + repeats, 0
        else:
            columns += repeats
            if b"value-type=" in attributes:
                height, width, filled = rows, max(width, columns), filled + 1


class Package:
    """The parts of an .xlsx file (ECMA-376)."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._members = {name.lower().replace("\\", "/"): name for name in archive.namelist()}
        book = self._read("xl/workbook.xml")
        self._is_uncalculated = bool(_TO_BE_CALCULATED.search(book))
        links = ElementTree.fromstring(self._read("xl/_rels/workbook.xml.rels"))
        targets = {link.get("Id"): link.get("Target", "") for link in links}
        self._sheets = {
            sheet.get("name"): posixpath.join("/xl", targets[link])
            for sheet in ElementTree.fromstring(book).iterfind(".//{*}sheet")
            for key, link in sheet.items()
            if key.endswith("}id")
        }

    def _read(self, part: str) -> bytes:
        return self._archive.read(self._members[posixpath.normpath(part).lstrip("/").lower()])

    def check_span(self, sheet: str, name: str) -> None:
        """Apply `check_span` to a sheet. Cells that hold only a style do not count."""
        text = self._read(self._sheets[sheet])
        widest = max(map(_column_number, set(_FAR_COLUMN.findall(text))), default=26)
        if widest * max(map(int, _ROW.findall(text)), default=FREE_SPAN) > FREE_SPAN:
            height, filled, columns = 0, 0, {b"A"}
            for cell in _FILLED.finditer(text):
                height, filled = max(height, int(cell[2])), filled + 1
                columns.add(cell[1])
            check_span(name, height, max(map(_column_number, columns)), filled)

    def uncalculated(self, sheet: str) -> Iterator[tuple[int, int, str]]:
        """Yield the row and column, from 0, and the name of each formula that has no result.

        Programs that cannot calculate store none, or else a 0 and a request to calculate.
        """
        text = self._read(self._sheets[sheet])
        for cell in _FORMULA.finditer(text) if _HAS_FORMULA.search(text) else ():
            letters, row, attributes, value = cell.groups()
            is_missing = not value and b't="str"' not in attributes
            if is_missing or (self._is_uncalculated and value in (b"0", b"")):
                yield int(row) - 1, _column_number(letters) - 1, (letters + row).decode()
