"""A file as a stream of words that know their lines."""

import io
import math
import re
from collections.abc import Iterator
from typing import Any, NoReturn

from mdpkit.errors import ModelError
from mdpkit.runtime import progress
from mdpkit.runtime.files import PathLike

#: What follows the last word.
END = ""

_RUNS_ON = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?(?=[-+]|[TOR]$)")


def to_number(word: str) -> float | None:
    """Return the finite number that a word spells, or None."""
    try:
        value = float(word)
    except ValueError:
        return None
    return value if math.isfinite(value) and "_" not in word else None


def to_count(word: str) -> int | None:
    """Return the number that a word of digits spells, or None."""
    return int(word) if word.isascii() and word.isdigit() and len(word) < 100 else None


class Words:
    """Words are separated by white space, ``:`` and ``*`` are words, and ``#`` starts a comment.

    Line ends mean nothing else. Only a few lines are held at a time.
    """

    def __init__(self, text: str, path: PathLike) -> None:
        self.path = path
        self._source: Iterator[tuple[int, str]] = enumerate(io.StringIO(text, newline=None), 1)
        self._words: list[str] = []
        self._lines: list[int] = []
        self._at, self._last_line = 0, 1

    def _read_ahead(self, count: int) -> None:
        """Hold at least `count` words, filling up with `END`."""
        self._words, self._lines = self._words[self._at :], self._lines[self._at :]
        self._at = 0
        for number, line in self._source:
            if words := line.partition("#")[0].replace(":", " : ").replace("*", " * ").split():
                self._words += words
                self._lines += [number] * len(words)
                self._last_line = number
                if len(self._words) > count + 10_000:
                    progress.report("reading", number, note="lines")
                    return
        self._words += [END] * 8
        self._lines += [self._last_line] * 8

    def peek(self, ahead: int = 0) -> str:
        """Return a coming word without taking it."""
        if self._at + ahead >= len(self._words):
            self._read_ahead(ahead)
        return self._words[self._at + ahead]

    def take(self) -> str:
        """Take the next word."""
        word = self.peek()
        self._at += 1
        return word

    def skip(self, word: str) -> bool:
        """Take the next word if it is this one, in any letter case."""
        found = self.peek().lower() == word
        self._at += found
        return found

    @property
    def line(self) -> int:
        """The line of the next word."""
        self.peek()
        return self._lines[self._at]

    def numbers(self, count: int, what: str) -> tuple[list[float], list[int]]:
        """Take `count` numbers, and return them with their lines."""
        if self._at + count > len(self._words):
            self._read_ahead(count)
        span = slice(self._at, self._at + count)
        values: list[Any] = list(map(to_number, self._words[span]))
        if None not in values:
            self._at += count
            return values, self._lines[span]
        values, lines = [], []
        while len(values) < count:
            lines.append(self.line)
            if (value := self._signed_number()) is None:
                self.expected(f"{count:,} {what} (found {len(values):,})" if count > 1 else what)
            values.append(value)
        return values, lines

    def end_number(self) -> None:
        """Make two words of the next one if a number runs into a sign or a T, O or R: ``2-1``."""
        if match := _RUNS_ON.match(word := self.peek()):
            self._words[self._at : self._at + 1] = match[0], word[match.end() :]
            self._lines.insert(self._at, self._lines[self._at])

    def _signed_number(self) -> float | None:
        """Take a number, whose sign may stand apart from it."""
        sign = self.take() if self.peek() in ("-", "+") else ""
        self.end_number()
        value = to_number(sign + self.peek())
        self._at += value is not None
        return value

    def fail(self, message: str, line: int | None = None) -> NoReturn:
        """Raise an error at a line, by default that of the next word."""
        raise ModelError(f"{self.path}, line {line or self.line}: {message}")

    def expected(self, what: str, advice: str = "") -> NoReturn:
        """Raise because the next word is not `what`."""
        word = self.peek()
        if "," in word or ";" in word:
            advice = "This format has decimal points, and only spaces between items."
        found = repr(word[:40]) if word else "the end of the file"
        self.fail(f"expected {what}, not {found}. {advice}".rstrip())
