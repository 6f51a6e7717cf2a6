"""The names of states and actions, and their translation to the integers that kernels see."""

import copy
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdpkit.errors import ModelError


def name_some(labels: Sequence[Any], most: int = 8, text: Callable[[Any], str] = repr) -> str:
    """List labels for a message, shortened if there are many."""
    more = f" and {len(labels) - most:,} more" if len(labels) > most else ""
    return ", ".join(map(text, labels[:most])) + more


def plain(label: Any) -> Any:
    """Return a label with Python's numbers in place of NumPy's, which print as np.int64(3)."""
    if isinstance(label, np.generic):
        return label.item() if label.dtype.kind in "biufU" else label
    if type(label) is tuple:
        return tuple(map(plain, label))
    if isinstance(label, tuple) and hasattr(label, "_make"):
        return label._make(map(plain, label))
    return label


def plain_labels(labels: Iterable[Any]) -> list[Any]:
    """Return `plain` of each label, without a Python call each where they are plain already."""
    labels = list(labels)
    kinds = set(map(type, labels))
    if kinds == {tuple}:
        kinds = set(map(type, chain.from_iterable(labels)))
    return labels if kinds <= {int, str, float, bool} else list(map(plain, labels))


class Labels(Sequence[Any]):
    """An immutable sequence of distinct labels with a fast `index`.

    A ``range`` is kept as it is, so a large numbered model has no Python object per state.
    """

    #: The names that were given to the labels' parts.
    given_fields: tuple[str, ...] = ()

    def __init__(
        self, labels: Iterable[Hashable], kind: str = "state", fields: Sequence[str] = ()
    ) -> None:
        self.given_fields = tuple(fields)
        if isinstance(labels, Labels):
            self.given_fields, labels = self.given_fields or labels.given_fields, labels.items
        elif isinstance(labels, np.ndarray):
            labels = labels.tolist()
        self.items: range | tuple[Any, ...] = labels if isinstance(labels, range) else tuple(labels)
        self.kind = kind

    @cached_property
    def fields(self) -> tuple[str, ...]:
        """The names of a label's parts: as given, or those of named tuples. One names it whole."""
        if self.given_fields or isinstance(self.items, range):
            return self.given_fields
        kinds = [kind for kind in set(map(type, self.items)) if issubclass(kind, tuple)]
        return tuple(getattr(kinds[0], "_fields", ())) if len(kinds) == 1 else ()

    def with_fields(self, names: Any) -> "Labels":
        """Return the same labels with a name for each part, or one name for the whole."""
        names = (names,) if isinstance(names, str) else names
        if not (isinstance(names, tuple | list) and all(isinstance(x, str) and x for x in names)):
            raise ModelError(f"The {self.kind}s take a name or a list of names, not {names!r}.")
        twin = copy.copy(self)
        vars(twin).pop("_parts", None)
        twin.given_fields = twin.fields = tuple(names)
        return twin

    @cached_property
    def _positions(self) -> dict[Hashable, int]:
        return {label: position for position, label in enumerate(self.items)}

    def find(self, label: Any) -> int | None:
        """Return the position of a label, or None."""
        if not isinstance(self.items, range):
            try:
                return self._positions.get(label)
            except TypeError:
                return None
        if isinstance(label, Real) and float(label).is_integer():
            number = int(float(label))
            return self.items.index(number) if number in self.items else None
        return None

    def index(self, label: Any, *_: Any) -> int:
        """Return the position of a label, or raise a `ModelError` that shows the known ones."""
        position = self.find(label)
        if position is None:
            raise ModelError(
                f"There is no {self.kind} {plain(label)!r}. "
                f"The {self.kind}s are {name_some(self)}.{self._hint(label)}"
            )
        return position

    def _hint(self, label: Any) -> str:
        if (text := str(plain(label))) in self:
            return f" Labels from files are text: use {text!r}."
        if isinstance(label, list | np.ndarray):
            return " A label of several parts is a tuple."
        if isinstance(label, str) and len(self) <= 10_000:
            from difflib import get_close_matches

            known = {str(item).lower(): item for item in self}
            for close in get_close_matches(label.lower(), known, 1, 0.75):
                return f" Did you mean {known[close]!r}?"
        return ""

    def check_distinct(self) -> None:
        """Raise if a label occurs twice."""
        if not isinstance(self.items, range) and len(self._positions) < len(self):
            twice = next(x for i, x in enumerate(self.items) if self._positions[x] != i)
            raise ModelError(f"The {self.kind} {twice!r} is listed twice.")

    def take(self, positions: NDArray[Any]) -> NDArray[Any]:
        """Return the labels at many positions, as an array of integers or objects."""
        if isinstance(self.items, range):
            return self.items.start + self.items.step * positions.astype(np.int64)
        return np.fromiter(self.items, object, len(self))[positions]

    def __getitem__(self, position: Any) -> Any:
        return self.items[position]

    def __len__(self) -> int:
        return len(self.items)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.items)

    def __contains__(self, label: object) -> bool:
        return self.find(label) is not None

    def __eq__(self, other: object) -> bool:
        items = other.items if isinstance(other, Labels) else other
        if not isinstance(items, Sequence):
            return NotImplemented
        if items is self.items or type(items) is type(self.items):
            return items is self.items or items == self.items
        return len(items) == len(self) and tuple(items) == tuple(self.items)

    def __repr__(self) -> str:
        return f"[{name_some(self, 30)}]"


def counted_or_listed(given: Any, kind: str) -> Labels:
    """Return the labels of states or actions, given them or their number; or raise."""
    if isinstance(given, Integral):
        given = range(int(given))
    if isinstance(given, set | frozenset | str) or not isinstance(given, Iterable):
        raise ModelError(f"The {kind}s must be a list or a count, not a {type(given).__name__}.")
    labels = Labels(given if isinstance(given, range | Labels) else plain_labels(given), kind)
    if not labels:
        raise ModelError(f"There must be at least one {kind}.")
    try:
        labels.check_distinct()
    except TypeError as error:
        raise ModelError(f"Every {kind} must be hashable, like a tuple: {error}.") from None
    return labels


def named(names: Any, count: int, kind: str) -> Labels:
    """Return the labels along an axis of the user's arrays: `names`, or else the positions."""
    names = list(names) if isinstance(names, str) else names
    labels = Labels(range(count), kind) if names is None else counted_or_listed(names, kind)
    if len(labels) != count:
        raise ModelError(f"The arrays have {count} {kind}s, but {len(labels)} are named.")
    return labels
