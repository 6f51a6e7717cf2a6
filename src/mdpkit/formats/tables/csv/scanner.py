"""Compiled splitting of lines into cells.

A label becomes a *token*: a plain whole number is itself, the same text as in the row above is
`REPEAT`, and any other text is −2 minus its offset in the block, for a `Vocabulary` to look up. A
number that is not plain leaves that offset, plus 1, in the low bits of a NaN. Blocks end with a
line feed, and two `WINDOW`s of bytes beyond it may be read.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mdpkit.compiling import inlined, kernel
from mdpkit.compiling.prefetch import prefetch
from mdpkit.formats.tables.csv.digits import read_float, read_index
from mdpkit.formats.tables.csv.windows import WINDOW, Bytes, lowest_bit, places_of, same_text, u64
from mdpkit.models.rows import Floats, Ints

Tokens = NDArray[np.int32]

REPEAT = -1
NAN_BITS = 0x7FF8 << 48
LINE_FEED, _RETURN, _SPACE, _QUOTE, _ZERO = b'\n\r "0'


class Syntax(NamedTuple):
    """How a file is written. `mark` is the decimal mark or −1, and tokens stay below `largest`."""

    separator: int
    mark: int
    label_columns: Ints
    number_columns: Ints
    named_width: int
    largest: int
    powers: Floats


@inlined
def _find_either(data: Bytes, i: int, byte: int) -> int:
    """Return the place of the next `byte` or line feed."""
    places = places_of(data, i, byte, LINE_FEED)
    while not places:
        i += WINDOW
        places = places_of(data, i, byte, LINE_FEED)
    return i + lowest_bit(places)


@inlined
def find_cell(data: Bytes, i: int, separator: int) -> tuple[int, int, int]:
    """Return where a cell's text starts and stops, and where the cell ends (−1 if never).

    Quotes around the text are left out, unless there are more to undo.
    """
    while data[u64(i)] == _SPACE:
        i += 1
    start = i
    while data[u64(i)] == _QUOTE:
        i = _find_either(data, i + 1, _QUOTE)
        if data[u64(i)] == LINE_FEED:
            return start, i, -1
        i += 1
    end = _find_either(data, i, separator)
    stop = end - (end > start and data[u64(end - 1)] == _RETURN)
    if stop == i > start and _find_either(data, start + 1, _QUOTE) == stop - 1:
        return start + 1, stop - 1, end
    return start, stop, end


@kernel
def count_lines(data: Bytes) -> int:
    """Return the number of lines, or −1 if one ends with a lone carriage return."""
    lines, lone = np.int32(1), np.int32(0)
    for i in range(u64(len(data) - 1)):
        lines = np.int32(lines + (data[i] == LINE_FEED))
        lone = np.int32(lone + ((data[i] == _RETURN) & (data[i + u64(1)] != LINE_FEED)))
    return -1 if lone else int(lines)


@inlined
def _marks(data: Bytes, i: int, separator: int) -> tuple[int, Any, Any]:
    """Return the place of a window's first line feed, and its cell ends and quotes up to there."""
    feeds = places_of(data, i, LINE_FEED, LINE_FEED)
    within = feeds ^ (feeds - u64(1))
    ends, quotes = places_of(data, i, separator, LINE_FEED), places_of(data, i, _QUOTE, _QUOTE)
    return lowest_bit(feeds), ends & within, quotes & within


@inlined
def _split_line(data: Bytes, i: int, syntax: Syntax, edges: Ints, row: int, wide: bool) -> int:
    """Note where each cell of a line starts. Return where the next line does, or −1.

    A line within one window, or two if lines are `wide`, is split without a branch to mispredict.
    """
    width, separator = edges.shape[1] - 1, syntax.separator
    length, ends, quotes = _marks(data, i, separator)
    edges[row, 0] = i
    if wide:
        goes_on = u64(0) - u64(length == WINDOW)
        rest, later, more = _marks(data, i + WINDOW, separator)
        length, later, quotes = (
            length + rest * (length == WINDOW),
            later & goes_on,
            quotes | more & goes_on,
        )
        for column in range(u64(1), u64(width + 1)):
            edges[row, column] = i + lowest_bit(ends) + lowest_bit(later) * (ends == 0) + 1
            ends, later = ends & (ends - u64(1)), later & (later - u64(ends == 0))
    else:
        for column in range(u64(1), u64(width + 1)):
            edges[row, column] = i + lowest_bit(ends) + 1
            ends &= ends - u64(1)
    if length < WINDOW << wide and edges[row, width] == i + length + 1 and not quotes:
        return i + length + 1
    # The line is long, has quotes, or has too few or too many cells.
    column, ended, spilt = 0, False, False
    while not ended:
        start, stop, end = find_cell(data, i, separator)
        if end < 0:
            return -1
        spilt |= (column >= syntax.named_width) & (stop > start)
        column, i, ended = column + 1, end + 1, data[u64(end)] == LINE_FEED
        if column <= width:
            edges[row, u64(column)] = i
    for missing in range(column + 1, width + 1):
        edges[row, missing] = i
    return -1 if spilt and column > width else i


@inlined
def _inside(data: Bytes, start: int, end: int) -> tuple[int, int]:
    """Leave out the spaces before a cell, a carriage return after it, and quotes around it."""
    while data[u64(start)] == _SPACE:
        start += 1
    if end > start and data[u64(end - 1)] == _RETURN:
        end -= 1
    if data[u64(start)] == _QUOTE and data[u64(end - 1)] == _QUOTE:
        return start + 1, end - 1
    return start, end


@inlined
def _read_labels(data: Bytes, edges: Ints, column: int, largest: int, tokens: Tokens) -> None:
    above = -1
    for row in range(u64(len(tokens))):
        # A missing cell starts beyond its end, and reads as the empty one at the line feed.
        end = edges[row, u64(column + 1)] - 1
        first = min(edges[row, u64(column)], end)
        token = read_index(data, *_inside(data, first, end))
        if 0 <= token < largest:
            tokens[row], above = token, -1
        else:
            repeats = above >= 0 and same_text(data, above, data, first, end - first + 1)
            tokens[row], above = REPEAT if repeats else -2 - first, first


@inlined
def _read_numbers(data: Bytes, edges: Ints, column: int, syntax: Syntax, numbers: Floats) -> None:
    above, value = -1, 0.0
    for row in range(u64(len(numbers))):
        end = edges[row, u64(column + 1)] - 1
        first = min(edges[row, u64(column)], end)
        if above < 0 or not same_text(data, above, data, first, end - first + 1):
            start, stop = _inside(data, first, end)
            value, after = read_float(data, start, syntax.mark, syntax.powers)
            if (after != stop) | (value != value):
                value = np.int64(NAN_BITS + first + 1).view(np.float64)
            above = first
        numbers[row] = value


@kernel
def scan(
    data: Bytes, syntax: Syntax, rows: tuple[int, int], edges: Ints, tokens: Tokens, numbers: Floats
) -> bool:
    """Fill a span of rows from as many lines. Return false if they need the general reader.

    Lines are split into `edges` a batch at a time, so that each column is read in a tight loop.
    """
    i, wide = 0, len(data) > 0.85 * WINDOW * (rows[1] - rows[0])
    for first in range(rows[0], rows[1], len(edges)):
        last = min(first + len(edges), rows[1])
        for row in range(u64(last - first)):
            prefetch(data, i + 2048)
            i = _split_line(data, i, syntax, edges, row, wide)
            if i < 0:
                return False
        for k, column in enumerate(syntax.label_columns):
            _read_labels(data, edges, column, syntax.largest, tokens[k, first:last])
        for k, column in enumerate(syntax.number_columns):
            _read_numbers(data, edges, column, syntax, numbers[k, first:last])
    return True


def tokens_of_nans(numbers: Floats) -> tuple[Any, Tokens]:
    """Return the rows whose number `scan` left unread, and tokens for their texts."""
    rows = np.flatnonzero(np.isnan(numbers))
    return rows, (NAN_BITS - 1 - numbers.view(np.int64)[rows]).astype(np.int32)
