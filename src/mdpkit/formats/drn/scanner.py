"""Splitting the body of a DRN file into arrays with an entry per line.

A file repeats a few names and numbers very many times. The scan therefore only collects the
distinct words, and each of them is then read once.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mdpkit.compiling import inlined, kernel
from mdpkit.formats.drn.header import Header, excerpt, fault
from mdpkit.formats.drn.numbers import Bytes, read_intervals, read_numbers
from mdpkit.models.rows import Floats, Ints
from mdpkit.runtime import progress

Codes = NDArray[np.int32]

BLANK, STATE, ACTION, OUTCOME, UNREADABLE, EXTRA_REWARDS = range(6)

_NEWLINE, _SPACE, _SLASH, _COLON, _COMMA, _OPEN, _CLOSE, _ZERO, _QUOTE = b'\n /:,[]0"'
_STATE_WORD, _ACTION_WORD = tuple(b"state"), tuple(b"action")
_SLOTS, _CHUNK_BYTES = 2**13, 2**20


class Lines(NamedTuple):
    """For each line: its kind, its state or successor, its reward or probability, and its text.

    The text, an index into `words`, is a state's labels or an action's name. In a file with
    intervals, `values` are their low limits; in any other, `highs` is empty.
    """

    kinds: Bytes
    states: Ints
    values: Floats
    texts: Codes
    highs: Floats
    words: list[bytes]


class _Words(NamedTuple):
    """Word k is ``text[starts[k]:starts[k + 1] - 1]``; word 0 is empty.

    `slots` remembers the last word of each hash, so a collision only stores a word again.
    """

    text: Bytes
    starts: Ints
    slots: Codes
    used: Ints

    @staticmethod
    def empty(size: int, lines: int) -> "_Words":
        text, starts = np.empty(size + 2, np.uint8), np.empty(lines + 2, np.int64)
        text[0], starts[:2] = _NEWLINE, (0, 1)
        return _Words(text, starts, np.zeros(_SLOTS, np.int32), np.ones(1, np.int64))

    def split(self) -> list[bytes]:
        return self.text[: self.starts[self.used[0]] - 1].tobytes().split(b"\n")


@inlined
def _at(data: Bytes, i: int) -> int:
    return data[np.uint64(i)]


@inlined
def _skip_spaces(data: Bytes, start: int, stop: int) -> int:
    while start < stop and _at(data, start) <= _SPACE:
        start += 1
    return start


@inlined
def _find(data: Bytes, start: int, stop: int, byte: int) -> int:
    """Return where a byte is next, outside the brackets of any interval."""
    inside = False
    while start < stop and (inside or _at(data, start) != byte):
        inside = _at(data, start) == _OPEN or (inside and _at(data, start) != _CLOSE)
        start += 1
    return start


@inlined
def _begins_with(data: Bytes, start: int, stop: int, word: tuple[int, ...]) -> bool:
    """Whether the text is `word` in either letter case, then a space."""
    if stop - start <= len(word):
        return False
    same = _at(data, start + len(word)) <= _SPACE
    for k in range(len(word)):
        same &= _at(data, start + k) | 32 == word[k]
    return same


@inlined
def _whole_number(data: Bytes, start: int, stop: int) -> tuple[int, int]:
    """Return the number, or −1 if there is none, and where the next word begins."""
    number, i = 0, start
    while i < min(stop, start + 18) and _ZERO <= _at(data, i) <= _ZERO + 9:
        number = 10 * number + (_at(data, i) - _ZERO)
        i += 1
    return number if i > start else -1, i


@inlined
def _code(words: _Words, data: Bytes, start: int, stop: int) -> int:
    """Return the number of a word, without the spaces around it."""
    start = _skip_spaces(data, start, stop)
    while stop > start and _at(data, stop - 1) <= _SPACE:
        stop -= 1
    if start == stop:
        return 0
    free, size, mixed = words.starts[words.used[0]], stop - start, 0
    for k in range(size):
        words.text[np.uint64(free + k)] = _at(data, start + k)
        mixed = (mixed + _at(data, start + k)) * 0x2545F4914F6CDD1D
    slot = (mixed >> 40) & (_SLOTS - 1)
    code = np.int64(words.slots[slot])
    known, k = words.starts[code], 0
    while k < size and _at(words.text, known + k) == _at(data, start + k):
        k += 1
    if k < size or _at(words.text, known + k) != _NEWLINE:
        code = words.slots[slot] = words.used[0]
        words.text[free + size] = _NEWLINE
        words.starts[code + 1] = free + size + 1
        words.used[0] += 1
    return int(code)


@inlined
def _field(data: Bytes, start: int, stop: int, column: int) -> tuple[int, int, int]:
    """Return where a field of a comma-separated list begins and ends, and how many there are."""
    first, last, count = stop, stop, 0
    while start <= stop:
        end = _find(data, start, stop, _COMMA)
        if count == column:
            first, last = start, end
        start, count = end + 1, count + 1
    return first, last, count


@kernel
def _scan(
    data: Bytes,
    ends: Ints,
    column: int,
    n_rewards: int,
    out: tuple[Bytes, Ints, Codes, Codes],
    numbers: _Words,
    words: _Words,
) -> None:
    """Read ``state 3 [rewards] labels``, ``action name [rewards]`` and ``3 : probability``."""
    kinds, states, values, texts = out
    for line in range(len(ends)):
        i = stop = _skip_spaces(data, ends[line - 1] + 1 if line else 0, ends[line])
        quoted = False
        while stop < ends[line]:
            byte = _at(data, stop)
            quoted ^= byte == _QUOTE
            if byte == _SLASH and not quoted and stop + 1 < ends[line] and data[stop + 1] == _SLASH:
                break
            stop += 1
        kind, state, value, text = UNREADABLE, 0, (stop, stop), (stop, stop)
        if i == stop:
            kind = BLANK
        elif _begins_with(data, i, stop, _STATE_WORD):
            state, i = _whole_number(data, _skip_spaces(data, i + 5, stop), stop)
            if state >= 0 and (i == stop or _at(data, i) <= _SPACE or _at(data, i) == _OPEN):
                kind, text = STATE, (i, stop)
        elif _begins_with(data, i, stop, _ACTION_WORD):
            first = i = _skip_spaces(data, i + 6, stop)
            while i < stop and _at(data, i) > _SPACE and _at(data, i) != _OPEN:
                i += 1
            kind, text = ACTION, (first, i)
        else:
            state, i = _whole_number(data, i, stop)
            i = _skip_spaces(data, i, stop)
            if state >= 0 and i < stop and _at(data, i) == _COLON:
                kind, value = OUTCOME, (i + 1, stop)

        if STATE <= kind <= ACTION:
            i, count = _skip_spaces(data, i, stop), 0
            if i < stop and _at(data, i) == _OPEN:
                close = _find(data, i + 1, stop, _CLOSE)
                first, last, count = _field(data, i + 1, close, column)
                value, i = (first, last), _skip_spaces(data, close + 1, stop)
            if i > stop or (kind == ACTION and i < stop):
                kind = UNREADABLE
            elif count > n_rewards:
                kind = EXTRA_REWARDS
            elif kind == STATE:
                text = (i, stop)
        kinds[line], states[line] = kind, state
        values[line] = _code(numbers, data, value[0], value[1])
        texts[line] = _code(words, data, text[0], text[1])


def _scan_chunk(data: Bytes, header: Header, column: int, file: str, first_line: int) -> Lines:
    ends = np.flatnonzero(data == _NEWLINE)
    if data[-1] != _NEWLINE:
        ends = np.append(ends, len(data))
    n, n_rewards = len(ends), len(header.reward_names)
    kinds, states = np.empty(n, np.uint8), np.empty(n, np.int64)
    codes, texts = np.empty((2, n), np.int32)
    numbers, words = _Words.empty(len(data), n), _Words.empty(len(data), n)
    _scan(data, ends, column, n_rewards, (kinds, states, codes, texts), numbers, words)
    starts = numbers.starts[: numbers.used[0] + 1]
    placeholders = {**header.placeholders, b"": b"0"}
    if header.has_intervals:
        values, highs = read_intervals(numbers.split(), placeholders).take(codes, axis=1)
        values[~np.isfinite(highs)] = np.nan
        for k in np.flatnonzero((kinds < OUTCOME) & (np.abs(highs - values) > 0))[:1].tolist():
            cause = "this reward is an interval, and only probabilities may be. Give one number."
            raise fault(file, first_line + k, cause)
    else:
        values = read_numbers(numbers.text[: starts[-1]], starts, placeholders).take(codes)
        highs = np.empty(0)

    wrong = (kinds >= UNREADABLE) | ~np.isfinite(values) | ((kinds == OUTCOME) & (codes == 0))
    if wrong.any():
        k = int(wrong.argmax())
        line = excerpt(data[ends[k - 1] + 1 if k else 0 : ends[k]].tobytes())
        if kinds[k] == EXTRA_REWARDS:
            cause = f"{line} has more rewards than the {n_rewards} named under '@reward_models'."
        elif kinds[k] != UNREADABLE and codes[k]:
            word = excerpt(numbers.split()[codes[k]])
            cause = f"{word} is not a finite number, such as 0.25 or 1/4."
        else:
            cause = (
                f"cannot read {line}. Expected 'state 3 [rewards] labels', "
                "'action name [rewards]' or '3 : probability'."
            )
        advice = " Is the file cut off?" if ends[k] == len(data) else ""
        raise fault(file, first_line + k, cause + advice)
    return Lines(kinds, states, values, texts, highs, words.split())


def scan(data: bytes, header: Header, column: int, file: str) -> Lines:
    """Read the lines after the header, keeping the rewards in `column` (none if it is −1)."""
    chunks, start, line = [], header.offset, header.first_line
    codes: dict[bytes, int] = {b"": 0}
    while start < len(data):
        stop = data.find(b"\n", start + _CHUNK_BYTES) + 1 or len(data)
        piece = np.frombuffer(data, np.uint8, stop - start, start)
        chunk = _scan_chunk(piece, header, column, file, line)
        shared = np.array([codes.setdefault(word, len(codes)) for word in chunk.words], np.int32)
        chunks.append((*chunk[:3], shared.take(chunk.texts), chunk.highs))
        start, line = stop, line + len(chunk.kinds)
        progress.report("reading", start, len(data))
    if not chunks:
        raise fault(file, line - 1, "the file ends before its first state. Is it cut off?")
    return Lines._make([*map(np.concatenate, zip(*chunks, strict=True)), list(codes)])
