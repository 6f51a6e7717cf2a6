"""The variables that labels are made of: a tuple's parts, or the numbers in a file's text."""

import math
import re
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdpkit.models.field_labels import FieldLabels
from mdpkit.models.labels import Labels
from mdpkit.models.rows import Ints

#: Labels with more different parts than this are taken whole.
_MOST_PARTS = 64

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_PLAIN_NUMBER = re.compile(_NUMBER, re.ASCII)
_NUMBERED = re.compile(r"([^\W\d](?:[^\W\d]| )*?)[ _:-]?(\d+(?:\.\d+)?)")
_BRACKETED = re.compile(r"\w*\((.*)\)|\[(.*)\]", re.DOTALL)
_ASSIGNED = re.compile(r"\s*([^\W\d][\w ]*?)\s*=(.+)", re.DOTALL)


def is_number(value: Any) -> bool:
    """Whether a value has a place on a line: it is finite, and no truth value."""
    number: Any = value
    return isinstance(value, Real) and not isinstance(value, bool) and bool(abs(number) < 2**53)


def _value(text: str) -> Any:
    text = text.strip()
    if _PLAIN_NUMBER.fullmatch(text) and is_number(number := float(text)):
        return int(text) if text.lstrip("+-").isdigit() else number
    return {"True": True, "False": False}.get(text, text.strip("'"))


def _read(text: str) -> dict[int | str | None, Any]:
    """Read "3", "(1, 2)", "x=1, y=2" or "offer_48". Keys are positions, names, or None."""
    if is_number(value := _value(text)):
        return {None: value}
    bracketed = _BRACKETED.fullmatch(text)
    pieces = re.split("[,;&]", (bracketed[1] or bracketed[2] or "") if bracketed else text)
    assigned = [match for piece in pieces if (match := _ASSIGNED.fullmatch(piece))]
    if len(assigned) == len(pieces):
        return {match[1]: _value(match[2]) for match in assigned}
    values = list(map(_value, pieces))
    if len(pieces) > 1 and (text[0] in "([" or all(map(is_number, values))):
        return dict(enumerate(values))
    if numbered := _NUMBERED.fullmatch(text):
        return {numbered[1]: _value(numbered[2])}
    return {None: text}


def parts_of(label: Any) -> dict[Any, Any]:
    """Return a label's parts by name or position; under None, if it has only itself."""
    if isinstance(label, tuple):
        return dict(zip(getattr(label, "_fields", range(len(label))), label, strict=True))
    return _read(label) if isinstance(label, str) else {None: label}


def _coded(column: Sequence[Any]) -> tuple[NDArray[Any], Ints]:
    """Return the distinct values, with numbers first and rising, and which each entry is."""
    distinct = dict.fromkeys(column)
    numbers = sorted(filter(is_number, distinct))
    listed = numbers + [value for value in distinct if not is_number(value)]
    places = {value: place for place, value in enumerate(listed)}
    values = np.array(listed) if len(numbers) == len(listed) else np.fromiter(listed, object)
    return values, np.fromiter(map(places.__getitem__, column), np.int64, len(column))


def _columns(items: Sequence[Any]) -> dict[Any, tuple[Any, Sequence[Any]]]:
    """Return for each part the positions of the labels that have it, and their values."""
    kind, columns = type(items[0]), dict[Any, Any]()
    rest: Sequence[int] = range(len(items))
    if issubclass(kind, tuple):
        # Nearly all labels have the shape of the first, and are split without a Python call each.
        is_alike = np.array([type(x) is kind and len(x) == len(items[0]) for x in items])
        alike, rest = np.flatnonzero(is_alike).tolist(), np.flatnonzero(~is_alike).tolist()
        tuples = [items[k] for k in alike]
        for place, key in enumerate(parts_of(items[0])):
            columns[key] = list(alike), [label[place] for label in tuples]
    for position in rest:
        for key, value in parts_of(items[position]).items():
            positions, values = columns.setdefault(key, ([], []))
            positions.append(position)
            values.append(value)
        if len(columns) > _MOST_PARTS:
            return {}
    return columns


class LabelParts:
    """The variables of listed labels. A label may lack some, as "win" does among tuples.

    Attributes
    ----------
    variables : dict
        Each variable's values: its numbers in rising order, then any others.
    is_named : bool
        Whether the names are the user's, and not "state" or "state[0]".
    """

    def __init__(self, labels: Labels) -> None:
        self.kind, self._size = labels.kind, len(labels)
        whole = labels.fields[0] if len(labels.fields) == 1 else labels.kind
        self.variables: dict[str, NDArray[Any]] = {}
        self._codes: dict[str, Ints] = {}
        self.is_named = bool(labels.fields)
        if isinstance(labels, FieldLabels):
            for name, column in labels.arrays.items():
                values, codes = (
                    np.unique(column, return_inverse=True)
                    if column.dtype != object
                    else _coded(column.tolist())
                )
                self._add(
                    name,
                    values.astype(np.int64) if values.dtype.kind in "iu" else values,
                    codes.astype(np.min_scalar_type(-len(values))),
                )
            return
        if isinstance(items := labels.items, range):
            self._add(whole, labels.take(np.arange(len(items))), np.arange(len(items)))
            return
        columns = _columns(items) if items else {}
        keys = [key for key in columns if key is not None] or [None]
        given = (
            dict(zip(keys, labels.fields, strict=True)) if len(keys) == len(labels.fields) else {}
        )
        self.is_named = bool(given) or any(isinstance(key, str) for key in keys)
        for key, (positions, listed) in columns.items():
            usual = f"{labels.kind}[{key}]" if isinstance(key, int) else key or labels.kind
            if (name := given.get(key, usual)) in self.variables:
                name = f"{name} itself"
            codes = np.full(len(items), -1)
            values, codes[positions] = _coded(listed)
            self._add(name, values, codes)
        if not self._tell_all_apart():
            self.variables, self._codes, self.is_named = {}, {}, False
            self._add(whole, np.fromiter(items, object, len(items)), np.arange(len(items)))

    def _add(self, name: str, values: NDArray[Any], codes: Ints) -> None:
        self.variables[name], self._codes[name] = values, codes

    def _tell_all_apart(self) -> bool:
        """Whether no two labels were read as the same, as "1" and "01" would be."""
        keys, span = np.zeros(self._size, np.int64), 1
        for name, values in self.variables.items():
            if math.log2(span * (len(values) + 1)) > 62:
                keys, span = np.unique(keys, return_inverse=True)[1], self._size
            keys, span = keys * (len(values) + 1) + self._codes[name] + 1, span * (len(values) + 1)
        return bool(self.variables) and bool(np.diff(np.sort(keys)).all())

    def places(self, name: str, positions: Ints) -> Ints:
        """Return which of a variable's values each of some labels has, or −1 for none."""
        return self._codes[name][positions].astype(np.int64, copy=False)
