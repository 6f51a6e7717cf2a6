"""Labels that are named tuples, kept as a column for each field, with no object for each."""

import keyword
import re
from collections import namedtuple
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdpkit.models.labels import Labels

#: After this many searches of the columns, a dictionary of all the labels is quicker.
_MOST_SEARCHES = 200
#: How many labels' places are remembered from when they were handed out.
_REMEMBERED = 10_000


def _rebuilt(fields: tuple[str, ...], values: tuple[Any, ...]) -> Any:
    return state_type(fields)._make(values)


@cache
def state_type(fields: tuple[str, ...]) -> Any:
    """Return a class of named tuples that another process can unpickle."""
    kind: Any = namedtuple("State", fields)  # type: ignore[misc]
    setattr(kind, "__reduce__", lambda self: (_rebuilt, (fields, tuple(self))))  # noqa: B010
    return kind


def field_names(names: Iterable[str]) -> tuple[str, ...]:
    """Return distinct names that a named tuple accepts.

    >>> field_names(["Stock level", "lambda", "_loc", "2nd", "loc"])
    ('Stock_level', 'lambda_', 'loc', 'x2nd', 'loc_')
    """
    fields: list[str] = []
    for name in names:
        field = re.sub(r"\W+", "_", name).strip("_")
        field = "".join(x for x in field if f"x{x}".isidentifier())
        field = field if field.isidentifier() else f"x{field}"
        while keyword.iskeyword(field) or field in fields:
            field += "_"
        fields.append(field)
    return tuple(fields)


class FieldLabels(Labels):
    """Distinct named tuples. `arrays` has each field's values, in as small a type as holds them."""

    def __init__(self, arrays: Mapping[str, NDArray[Any]], kind: str = "state") -> None:
        self.fields: tuple[str, ...] = field_names(arrays)
        self.arrays = dict(zip(self.fields, arrays.values(), strict=True))
        self.kind, self._searches = kind, 0
        self._handed_out: dict[Any, int] = {}

    @cached_property
    def items(self) -> tuple[Any, ...]:  # type: ignore[override]
        """Every label."""
        return tuple(self)

    def _labels(self, positions: Any) -> Iterator[Any]:
        columns = (column[positions].tolist() for column in self.arrays.values())
        return map(state_type(self.fields)._make, zip(*columns, strict=True))

    def columns(self, positions: Any) -> dict[str, NDArray[Any]]:
        """Return each field's values at some positions."""
        taken = {name: column[positions] for name, column in self.arrays.items()}
        return {k: x.astype(np.int64) if x.dtype.kind in "iu" else x for k, x in taken.items()}

    def find(self, label: Any) -> int | None:
        if not isinstance(label, tuple):
            label = (label,)
        if len(label) != len(self.fields) or not all(map(np.isscalar, label)):
            return None
        if label in self._handed_out:
            return self._handed_out[label]
        self._searches += 1
        if self._searches > _MOST_SEARCHES:
            return self._positions.get(label)
        places: Any = None
        for column, value in zip(self.arrays.values(), label, strict=True):
            places = np.flatnonzero(column == value) if places is None else places
            places = places[column[places] == value]
        return int(places[0]) if len(places) else None

    def _hint(self, label: Any) -> str:
        return f" Each is a tuple of ({', '.join(self.fields)})."

    def check_distinct(self) -> None:
        """Do nothing: whoever made the columns has seen to that."""

    def take(self, positions: NDArray[Any]) -> NDArray[Any]:
        flat = np.ravel(positions)
        return np.fromiter(self._labels(flat), object, len(flat)).reshape(np.shape(positions))

    def __getitem__(self, position: Any) -> Any:
        if isinstance(position, slice):
            return tuple(self._labels(position))
        label = state_type(self.fields)._make(x.item(position) for x in self.arrays.values())
        if len(self._handed_out) >= _REMEMBERED:
            self._handed_out = {}
        self._handed_out[label] = int(position) % len(self)
        return label

    def __len__(self) -> int:
        return len(self.arrays[self.fields[0]])

    def __iter__(self) -> Iterator[Any]:
        for start in range(0, len(self), _REMEMBERED):
            yield from self._labels(slice(start, start + _REMEMBERED))

    def __eq__(self, other: object) -> bool:
        if isinstance(other, FieldLabels):
            pairs = zip(self.arrays.values(), other.arrays.values(), strict=False)
            same_width = len(self.fields) == len(other.fields)
            return self is other or (same_width and all(np.array_equal(*x) for x in pairs))
        return False if isinstance(other, range) else super().__eq__(other)
