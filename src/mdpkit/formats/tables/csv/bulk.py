"""Reading a large CSV file on all cores, with no Python object per row.

It gives the same table as the general reader, or declines: for a line break within quotes, a row
with too many cells, or two kinds of decimal mark.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mdpkit.formats.streams import decode
from mdpkit.formats.tables.csv import scanner
from mdpkit.formats.tables.csv.digits import powers_of_ten
from mdpkit.formats.tables.csv.head import Head, records
from mdpkit.formats.tables.csv.vocabulary import Vocabulary
from mdpkit.formats.tables.csv.windows import WINDOW, Bytes
from mdpkit.models.building.from_outcomes import name_lines
from mdpkit.models.building.tables.numerals import mark_shown, read_numbers
from mdpkit.models.building.tables.table import NUMBER_ROLES, Table, state_roles
from mdpkit.models.rows import Floats, frozen, offsets
from mdpkit.runtime import progress
from mdpkit.runtime.files import PathLike
from mdpkit.runtime.threads import parallel_map

BLOCK_BYTES, LONGEST_LINE = 2**21, 2**24
_SAMPLE_BYTES, _MARGIN, _BATCH_ROWS = 2**13, 2 * WINDOW, 256


class _Block(NamedTuple):
    data: Bytes
    rows: slice


def _blocks(data: Any, start: int) -> list[_Block] | None:
    """Cut the rows at line feeds. The last block is a copy, so that it can be padded."""
    end, pieces = len(data), []
    while end > start and data[end - 1] in b"\r\n":
        end -= 1
    whole = frozen(np.frombuffer(data, np.uint8), np.uint8)
    while stop := data.find(b"\n", start + BLOCK_BYTES, max(end - _MARGIN, 0)) + 1:
        pieces.append(whole[start:stop])
        start = stop
    last = data[start:end] + b"\n"
    pieces.append(np.frombuffer(last + bytes(_MARGIN), np.uint8)[: len(last)])
    if max(map(len, pieces)) > LONGEST_LINE:
        return None
    if min(counts := parallel_map(scanner.count_lines, pieces)) < 0:
        return None
    firsts = offsets(counts).tolist()
    return [_Block(piece, slice(*firsts[k : k + 2])) for k, piece in enumerate(pieces)]


def _mark_of_first_rows(data: Any, start: int, head: Head, roles: Sequence[str]) -> str | None:
    lines = data[start : start + _SAMPLE_BYTES].decode("latin-1").split("\n")[:-1]
    rows = [row for row in records(lines, head.separator) if len(row) >= head.named_width]
    return mark_shown({row[head.columns[role]] for row in rows for role in roles})


def _words(vocabulary: Vocabulary, path: PathLike, separator: str) -> list[str]:
    text = decode(vocabulary.lines(), path)
    words = text.split("\n")[:-1]
    if '"' not in text:
        return words
    # The space makes the label untidy, so that it is merged with any unquoted twin.
    return [next(records([w], separator))[0] + " " if w.startswith('"') else w for w in words]


def _other_numbers(
    numbers: Floats, blocks: list[_Block], vocabulary: Vocabulary
) -> tuple[Any, Any]:
    """Return the rows that the scanner left unread, and the codes of their texts."""
    found = [(np.zeros(0, np.int64), np.zeros(0, np.int32))]
    for block in blocks if np.isnan(numbers.max()) else ():
        rows, tokens = scanner.tokens_of_nans(numbers[block.rows])
        vocabulary.number(block.data, tokens)
        found.append((rows + block.rows.start, tokens))
    rows, codes = map(np.concatenate, zip(*found, strict=True))
    return rows, codes


def read_in_bulk(
    data: Any, start: int, path: PathLike, head: Head, decimal: str | None
) -> Table | None:
    """Read the rows that begin at byte `start`, or return None."""
    if head.separator == " " or (blocks := _blocks(data, start)) is None:
        return None
    label_roles = ["action", *state_roles(head.columns)]
    number_roles = [role for role in NUMBER_ROLES if role in head.columns]
    known_mark = decimal or _mark_of_first_rows(data, start, head, number_roles)
    mark = known_mark or ("." if head.point_is_usual else None)

    count, separator = blocks[-1].rows.stop, ord(head.separator)
    largest = min(2 * count + 1000, 2**31 - 1)
    tokens = np.empty((len(label_roles), count), np.int32)
    numbers = np.empty((len(number_roles), count))
    syntax = scanner.Syntax(
        separator,
        ord(mark) if mark else -1,
        np.array([head.columns[role] for role in label_roles], np.int64),
        np.array([head.columns[role] for role in number_roles], np.int64),
        head.named_width,
        largest,
        powers_of_ten(),
    )

    def scan(block: _Block) -> bool:
        progress.report("Reading rows", block.rows.start, count)
        edges = np.empty((_BATCH_ROWS, len(head.headings) + 1), np.int64)
        rows = block.rows.start, block.rows.stop
        return scanner.scan(block.data, syntax, rows, edges, tokens, numbers)

    def labels(columns: Any) -> list[str]:
        vocabulary = Vocabulary(separator, largest)
        for column in columns:
            vocabulary.number_all([(block.data, column[block.rows]) for block in blocks])
        return _words(vocabulary, path, head.separator)

    if not all(parallel_map(scan, blocks)):
        return None
    states, actions = parallel_map(labels, [tokens[1:], tokens[:1]])

    vocabulary = Vocabulary(separator, 0)
    others = [_other_numbers(column, blocks, vocabulary) for column in numbers]
    texts = _words(vocabulary, path, head.separator)
    mixed = mark and not decimal and ("." if mark == "," else ",") in "".join(texts)
    if mixed and not (known_mark and mark_shown([*texts, f"0{mark}5"]) == mark):
        return None
    values = read_numbers(texts, decimal or mark, head.point_is_usual)
    for column, (rows, codes) in zip(numbers, others, strict=True):
        column[rows] = values[codes]

    def cell(role: str, row: int) -> Any:
        rows, codes = others[index := number_roles.index(role)]
        at = np.searchsorted(rows, row)
        return texts[codes[at]] if at < len(rows) and rows[at] == row else numbers[index, row]

    return Table(
        str(path),
        head.named,
        states,
        actions,
        dict(zip(label_roles, tokens, strict=True)),
        dict(zip(number_roles, numbers, strict=True)),
        cell,
        lambda rows: f"{path}, {name_lines('line', rows + head.line + 1)}",
    )
