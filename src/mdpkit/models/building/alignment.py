"""Reading pandas objects by their labels, wherever an array would be read by position."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.models.labels import Labels, name_some, named


def is_labelled(data: Any) -> bool:
    """Whether the data is a pandas Series or frame."""
    return hasattr(data, "iloc") and hasattr(data, "axes")


def _is_default(index: Any) -> bool:
    """Whether an index is the one that pandas gives to data without labels."""
    return type(index).__name__ == "RangeIndex" and (index.start, index.step) == (0, 1)


def _find(index: Any, labels: Labels) -> list[int | None]:
    """Return where each of an index's labels is among `labels`.

    Files turn numbers into text, headings above all, so labels that read the same also match.
    """
    given = index.tolist()
    found = list(map(labels.find, given))
    if None in found:
        texts = {str(label): position for position, label in enumerate(labels)}
        alike = [texts.get(str(label)) for label in given]
        if len(texts) == len(labels) and alike.count(None) < found.count(None):
            return alike
    return found


def _places(index: Any, labels: Labels, what: str, partial: bool) -> Any:
    """Return the position among `labels` of each entry along an axis, or raise."""
    found, kind = _find(index, labels), labels.kind
    if None in found:
        if _is_default(index) and len(index) == len(labels):
            return np.arange(len(labels))
        raise ModelError(
            f"The label {index.tolist()[found.index(None)]!r} in the {what} is not one of the "
            f"{kind}s, which are {name_some(labels)}. Make the labels agree, or pass "
            ".to_numpy() to go by position."
        )
    places = np.array(found, np.int64)
    counts = np.bincount(places, minlength=len(labels))
    if (counts > 1).any():
        raise ModelError(f"The {kind} {labels[int(counts.argmax())]!r} is twice in the {what}.")
    if not partial and not counts.all():
        raise ModelError(f"The {kind} {labels[int(counts.argmin())]!r} is missing from the {what}.")
    return places


def by_label(data: Any, what: str, *axes: Sequence[Any], fill: Any = None) -> Any:
    """Return a Series or frame as an array in the order of some labels, and other data as it is.

    Lists of Series or frames become lists of arrays, and objects or gaps give plain lists. An axis
    with pandas' default index goes by position unless its numbers are labels.

    Parameters
    ----------
    data : any
    what : str
        Its name in messages, such as "initial values".
    *axes : Labels or sequence
        The labels along each axis. Data with fewer axes uses the first ones.
    fill : optional
        The value for labels that the data lacks. Without it they are an error.

    Examples
    --------
    >>> import pandas as pd
    >>> by_label(pd.Series({"b": 2, "a": 1}), "values", ["a", "b"])
    array([1, 2])
    """
    if is_labelled(data):
        if data.ndim > len(axes):
            raise ModelError(f"The {what} must be one column, such as frame[name], not a frame.")
        known = [x if isinstance(x, Labels) else Labels(x) for x in axes[: data.ndim]]
        partial, values = fill is not None, data.to_numpy()
        places = [_places(i, x, what, partial) for i, x in zip(data.axes, known, strict=True)]
        shape = tuple(map(len, known))
        aligned = np.empty_like(values) if values.shape == shape else np.full(shape, fill, object)
        aligned[np.ix_(*places)] = values
        if aligned.dtype != object:
            return aligned
        data, axes = aligned.tolist(), axes[: None if data.ndim == 1 else 0]
    if len(axes) > 1 and _is_list(data) and any(True for _ in _indexes(data, len(axes))):
        return [by_label(part, what, *axes[1:], fill=fill) for part in data]
    return data


def _is_list(data: Any) -> bool:
    return isinstance(data, list | tuple) or (isinstance(data, np.ndarray) and data.dtype == object)


def _indexes(data: Any, depth: int, axis: int = 0) -> Iterator[tuple[int, Any]]:
    """Yield each pandas index along the first `depth` axes of nested data, after its axis."""
    if is_labelled(data):
        yield from enumerate(data.axes, axis)
        data = data.tolist() if data.ndim == 1 and data.dtype == object else None
    if axis + 1 < depth and _is_list(data) and np.iterable(data):
        for part in data:
            yield from _indexes(part, depth, axis + 1)


def axis_labels(names: Any, count: int, kind: str, data: Any, axes: Sequence[int]) -> Labels:
    """Return `names`, or else the labels that the data has on one of `axes`, or else 0, 1, 2, …"""
    labels = named(names, count, kind)
    for axis, index in _indexes(data, max(axes) + 1) if names is None else ():
        if axis in axes and not _is_default(index):
            return labels if None not in _find(index, labels) else named(index, count, kind)
    return labels


def same_rows(columns: Mapping[str, Any]) -> list[Any]:
    """Return named columns, with the rows of Series and frames matched to those of the first."""
    labelled = {what: data for what, data in columns.items() if is_labelled(data)}
    leader = next(iter(labelled), "")
    matched = dict(columns)
    for what, data in labelled.items():
        index = labelled[leader].index
        if data.index.equals(index):
            continue
        places = _places(data.index, Labels(index.tolist(), "row"), what, False)
        if leader != next(iter(columns)) and (np.diff(places) < 0).any():
            raise ModelError(
                f"The {leader} and the {what} list their rows in different orders. Put both in "
                f"the order of the {next(iter(columns))}."
            )
        matched[what] = data.iloc[np.argsort(places)]
    return list(matched.values())


def terminal_states(states: Labels, terminal: Any) -> list[Any] | dict[Any, Any]:
    """Return ``terminal=`` as a list of states, or as a mapping from states to final values.

    It may also be one state, a mask over the states, or a Series of states or of final values.
    """
    if isinstance(terminal, Mapping):
        return dict(terminal)
    if is_labelled(terminal):
        terminal = _terminal_series(states, terminal)
        if isinstance(terminal, dict):
            return terminal
    if isinstance(terminal, str) or not np.iterable(terminal):
        return [terminal]
    listed = list(terminal)
    if listed and all(isinstance(x, bool | np.bool_) for x in listed):
        if any(isinstance(state, bool) for state in states[:1000]):
            return listed
        if len(listed) != len(states):
            raise ModelError(
                f"A mask in terminal= needs {len(states):,} entries, not {len(listed):,}."
            )
        return [states[index] for index in np.flatnonzero(listed).tolist()]
    return listed


def _terminal_series(states: Labels, series: Any) -> Any:
    if series.ndim == 1 and series.dtype.kind == "b":
        return by_label(series, "terminal states", states, fill=False)
    if series.ndim == 1:
        values, places = series.tolist(), _find(series.index, states)
        if all(value in states for value in values):
            if None in places or not values or series.dtype.kind not in "iuf":
                return values
        elif series.dtype.kind in "iuf" and None not in places:
            places = _places(series.index, states, "final values", True).tolist()
            return {states[k]: value for k, value in zip(places, values, strict=True)}
    raise ModelError(
        f"Cannot tell which states this {type(series).__name__} in terminal= means. Pass a list "
        "of states (.tolist()), or a mapping from states to final values (.to_dict())."
    )
