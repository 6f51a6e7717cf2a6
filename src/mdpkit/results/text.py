"""One way to print a result: a headline, a table of the first states, and some notes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mdpkit.models import display
from mdpkit.models.field_labels import FieldLabels
from mdpkit.models.labels import Labels
from mdpkit.models.product_labels import ProductLabels
from mdpkit.models.rows import Floats
from mdpkit.models.variables import digits_of
from mdpkit.results.digits import number_texts, value_text

#: How many states a printed result shows.
SHOWN = 30


class Bounded(NamedTuple):
    """A column of numbers, each with a bound on its error."""

    values: Floats
    errors: Floats


def label_text(labels: Labels, label: Any) -> str:
    """Return a label. A factored model's computed floats keep the digits that tell them apart."""
    if not isinstance(labels, ProductLabels):
        return str(label)

    def text(part: Any) -> str:
        short = value_text(part, digits_of(labels)) if isinstance(part, float) else None
        return repr(part if short is None else float(short))

    if isinstance(label, tuple):
        return f"({', '.join(map(text, label))})"
    return label if isinstance(label, str) else text(label)


def _flush_right(heading: str, column: Sequence[Any]) -> list[str]:
    texts = [*map(str, column)]
    width = max(map(len, [heading, *texts]))
    return [text.rjust(width) for text in texts]


def quoted(labels: Labels, label: Any) -> str:
    """Return `label_text` for use in a sentence, where text needs its quotes."""
    is_short = isinstance(labels, ProductLabels) and not isinstance(label, str)
    return label_text(labels, label) if is_short else repr(label)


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

    def _worded_table(self, limit: int | None) -> tuple[dict[str, Any], list[str]]:
        columns, more = self._table(limit)
        states = getattr(getattr(self, "mdp", None), "states", None)
        if "state" in columns and isinstance(states, ProductLabels):
            columns["state"] = [label_text(states, label) for label in columns["state"]]
        elif "state" in columns and isinstance(states, FieldLabels):
            # Each row would repeat every field's name.
            fields = zip(states.fields, zip(*columns.pop("state"), strict=True), strict=False)
            own = {f"{x} " if x in columns else x: _flush_right(x, parts) for x, parts in fields}
            columns = own | columns
        return columns, more

    def to_text(self, limit: int | None = SHOWN) -> str:
        """Return the result as text, with at most `limit` states."""
        columns, more = self._worded_table(limit)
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

    def _cells(self, limit: int) -> tuple[dict[str, list[str]], list[str], list[str]]:
        """Return the columns as text, the headings of those with numbers, and the lines below."""
        columns, more = self._worded_table(limit)
        numeric = [name for name, x in columns.items() if isinstance(x, np.ndarray | Bounded)]
        return {name: _texts(column) for name, column in columns.items()}, numeric, more

    def _repr_html_(self) -> str:
        columns, _, more = self._cells(SHOWN)
        cells = ([name, *column] for name, column in columns.items())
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
