"""Reading a large CSV file with `pyarrow.csv`, a block of lines on each core.

Arrow takes the blocks in which every line is one full row. Any other goes to `split_records`, so a
comment or a total slows only its own block.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from mdpkit.errors import ModelError
from mdpkit.formats.streams import decode
from mdpkit.formats.tables.csv.head import Head
from mdpkit.formats.tables.csv.records import (
    THOUSANDS,
    Block,
    OpenQuotationError,
    spill_columns,
    split_records,
)
from mdpkit.models.building.tables.headings import is_notes
from mdpkit.runtime import progress
from mdpkit.runtime.files import PathLike
from mdpkit.runtime.threads import parallel_map

BLOCK_BYTES = 2**23
_LINE_END = re.compile(rb"\r\n?|\n")


def _cuts(data: Any, start: int) -> Iterator[int]:
    yield start
    while (end := _LINE_END.search(data, start + BLOCK_BYTES)) and end.end() < len(data):
        yield (start := end.end())
    yield len(data)


def _split_tidy(data: bytes, path: PathLike, head: Head) -> Block | None:
    """Return the rows of a block, or None unless each of its lines is a full row."""
    has_quotes = b'"' in data
    # Arrow does not skip spaces, before a quotation or as one separator.
    if head.separator == " " or (has_quotes and b' "' in data):
        return None
    data = data if data.isascii() else decode(data, path).encode()
    data = data if data.endswith(b"\n") else data + b"\n"
    codes = np.frombuffer(data, np.uint8)
    count = int(np.count_nonzero(feeds := codes == ord("\n")))
    # A lone carriage return ends a line too, and would be missing from the count.
    if b"\r" in data and ((codes[:-1] == ord("\r")) & ~feeds[1:]).any():
        return None
    if has_quotes:
        # A quotation that is left open swallows this row, and so shows in the count.
        data += head.separator.encode() * (head.width - 1) + b"\n"
    wanted = [str(k) for k in head.columns.with_margin().values()]
    notes = [str(k) for k in spill_columns(head) if is_notes(head.columns.headings[k])]
    kinds = dict.fromkeys(wanted + notes, pa.string())
    table = pyarrow.csv.read_csv(
        pa.BufferReader(data),
        pyarrow.csv.ReadOptions(
            use_threads=False, block_size=len(data) + 1, column_names=[*map(str, range(head.width))]
        ),
        pyarrow.csv.ParseOptions(
            delimiter=head.separator, quote_char=has_quotes and '"', newlines_in_values=has_quotes
        ),
        pyarrow.csv.ConvertOptions(check_utf8=False, column_types=kinds, include_columns=[*kinds]),
    )
    if len(table) != count + has_quotes or (has_quotes and table[0][-1].as_py()):
        return None
    if any(pc.any(pc.match_substring_regex(table[k], THOUSANDS)).as_py() for k in notes):
        return None
    return Block([table[k][:count].chunks for k in wanted], range(count), count)


def split_blocks(data: Any, start: int, path: PathLike, head: Head) -> Iterator[Block]:
    """Yield the rows from byte `start` on. Each column of a block is a list of Arrow arrays."""

    def try_tidy(span: tuple[int, int]) -> Block | None:
        progress.report("Reading", span[0] // 10**6, len(data) // 10**6, "MB")
        with suppress(pa.ArrowInvalid, ModelError):
            return _split_tidy(data[span[0] : span[1]], path, head)
        return None

    spans, line = list(pairwise(_cuts(data, start))), head.line + 1
    for (first, stop), block in zip(spans, parallel_map(try_tidy, spans), strict=True):
        if block is None or first != start:
            progress.report("Reading untidy lines", line)
            try:
                block = split_records(decode(data[start:stop], path, line), line, path, head)
            except OpenQuotationError:
                if stop == len(data):
                    raise
                continue
            block = block._replace(columns=[[pa.array(x, pa.string())] for x in block.columns])
        yield block
        start, line = stop, line + block.n_lines
