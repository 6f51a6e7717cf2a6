"""CSV and TSV files, with whichever separator their headings show."""

from mdpkit.formats.tables.csv.reader import read_sheets, read_table
from mdpkit.formats.tables.csv.writer import write

__all__ = ["read_sheets", "read_table", "write"]
