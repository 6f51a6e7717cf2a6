"""One way to print a result: a headline, a table of the first states, and some notes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mdpkit.models import display
from mdpkit.models.rows import Floats
from mdpkit.results.digits import number_texts

#: How many states a printed result shows.
SHOWN = 30


class Bounded(NamedTuple):
    """A column of numbers, each with a bound on its error."""

    values: Floats
    errors: Floats


def _texts(column: Any) -> list[str]:
    if isinstance(column, Bounded):
        return number_texts(column.values.tolist(), column.errors.tolist())
    return number_texts(column.tolist()) if isinstance(column, np.ndarray) else [*map(str, column)]


class Listing:
    """Prints as a headline, a table and some notes, in text and in Jupyter."""

    def headline(self) -> str:
        """Return what this result is, and how accurate."""
        raise NotImplementedError

    def notes(self) -> list[str]:
        """Return the lines that follow the table."""
        return []

    def _table(self, limit: int | None) -> tuple[dict[str, Any], list[str]]:
        """Return the columns of at most `limit` rows, and a line on those that are left out."""
        raise NotImplementedError

    def to_text(self, limit: int | None = SHOWN) -> str:
        """Return the result as text, with at most `limit` states."""
        columns, more = self._table(limit)
        padded = []
        for name, column in columns.items():
            cells = [name, *_texts(column)]
            width = max(map(len, cells))
            to_right = name == "state" or isinstance(column, np.ndarray | Bounded)
            padded.append([cell.rjust(width) if to_right else cell.ljust(width) for cell in cells])
        lines = ["   ".join(row).rstrip() for row in zip(*padded, strict=True)]
        return "\n".join([self.headline(), *lines, *more, *self.notes()])

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        columns, more = self._table(SHOWN)
        cells = ([name, *_texts(column)] for name, column in columns.items())
        return display.html_table(self.headline(), zip(*cells, strict=True), more + self.notes())


class Tabular(Listing):
    """Prints as a table with a row per state."""

    mdp: Any

    def columns(self, states: range) -> dict[str, Sequence[Any]]:
        """Return the columns to show beside some states; arrays are formatted as numbers."""
        raise NotImplementedError

    def _table(self, limit: int | None) -> tuple[dict[str, Any], list[str]]:
        """Return the columns of at most `limit` states, and a line on those that are left out."""
        n = len(self.mdp.states)
        states = range(n if limit is None else min(n, limit))
        columns = {"state": self.mdp.states[: len(states)], **self.columns(states)}
        return columns, [f"... and {n - len(states):,} more states"] * (len(states) < n)
