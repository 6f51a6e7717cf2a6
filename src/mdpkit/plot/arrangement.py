"""Finding out from their labels whether states lie along a line or over a plane."""

import math
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.models.label_parts import is_number
from mdpkit.models.labels import Labels
from mdpkit.models.rows import Floats, Ints
from mdpkit.models.variables import variables_of
from mdpkit.plot.content import Content

Position = Callable[[Any], Any]

#: The most states, or actions, that get a row each.
ROWS = 40
_ORDINALS = "first", "second", "third", "fourth", "fifth", "sixth"


class Places(NamedTuple):
    """The indices of the states that have a place, and a row of coordinates for each."""

    states: Ints
    coordinates: Floats
    #: What the axes are called, and other names for some places along the first.
    names: tuple[str, ...] = ("state",)
    ticks: Mapping[int, str] | None = None


def axis_name(variable: str) -> str:
    """Return a variable's name, or words for a part that has none."""
    if (unnamed := re.fullmatch(r"state\[([0-5])\]", variable)) is None:
        return variable
    return f"{_ORDINALS[int(unnamed[1])]} part of the state"


def coordinates(label: Any) -> tuple[float, ...]:
    """Return a label as numbers, or () if it is none. Labels from files are text: "(1, 2)"."""
    parts = label.strip("()[] ").split(",") if isinstance(label, str) else label
    try:
        found = tuple(
            map(float, parts if isinstance(parts, tuple | list | np.ndarray) else [parts])
        )
    except (TypeError, ValueError, OverflowError):
        return ()
    return found if all(map(math.isfinite, found)) else ()


def as_numbers(labels: Labels) -> Floats | None:
    """Return labels as distinct numbers, or None if they are not."""
    found = [coordinates(label) for label in labels]
    if {len(point) for point in found} != {1} or len(set(found)) < len(found):
        return None
    return np.array(found)[:, 0]


def numbers_of(states: Labels, name: str) -> Floats:
    """Return a variable in each state, with NaN where it is absent or no number."""
    known = variables_of(states)
    values = known.variables[name]
    if values.dtype.kind not in "biuf":
        values = np.array(
            [x if is_number(x) or type(x) is bool else np.nan for x in values.tolist()]
        )
    return np.append(values.astype(float), np.nan)[known.places(name, np.arange(len(states)))]


def common_variables(content: Content) -> list[str]:
    """Return the variables that vary, and that all acting states have; of many, all but a few."""
    known, acting = variables_of(content.states), np.flatnonzero(~content.terminal)
    acting = acting if len(acting) else np.arange(len(content.states))
    spare = 2 * (len(content.states) > ROWS)
    names = [x for x in known.variables if (known.places(x, acting) < 0).sum() <= spare]
    return [name for name in names if len(known.variables[name]) > 1] or names[:1]


def _is_lattice(places: Places) -> bool:
    table_size = math.prod(len(np.unique(column)) for column in places.coordinates.T)
    return table_size <= max(20 * len(places.states), 10_000)


def _by_position(content: Content, position: Position) -> Places:
    points = [coordinates(position(state)) for state in content.states]
    indices = np.flatnonzero([len(point) for point in points])
    placed = [points[index] for index in indices]
    if set(map(len, placed)) not in ({1}, {2}) or len(set(placed)) < len(placed):
        raise ModelError(
            "position must give each state its own number or pair of numbers, "
            "or None to leave the state out."
        )
    known = {x: numbers_of(content.states, x)[indices] for x in common_variables(content)}
    names = (
        next((x for x, own in known.items() if np.array_equal(own, column)), "position")
        for column in np.transpose(placed)
    )
    places = Places(indices, np.array(placed), tuple(map(axis_name, names)))
    if not _is_lattice(places):
        raise ModelError("The pairs from position must lie on a lattice, not be scattered.")
    return places


def places_of(content: Content, position: Position | None = None) -> Places | None:
    """Return the states' places on a line or a plane, or None if they lie on neither.

    Terminal states with other labels, such as "end", are left out.
    """
    if position is not None:
        return _by_position(content, position)
    states, names = content.states, common_variables(content)
    if len(names) not in (1, 2):
        return None
    points = np.column_stack([numbers_of(states, name) for name in names])
    indices = np.flatnonzero(is_placed := ~np.isnan(points).any(axis=1))
    strays, is_few = np.flatnonzero(~is_placed & ~content.terminal), len(states) <= ROWS
    if not len(indices) or len(strays) > 2 * (not is_few):
        return None
    # A few states with names such as "room 2" are better listed.
    if is_few and len(names) == 1 and not coordinates(states[int(indices[0])]):
        return None
    titles = [*map(axis_name, names)]
    if len(strays):
        titles[0] += f" (not drawn: {', '.join(str(states[int(k)])[:20] for k in strays)})"
    places = Places(indices, points[indices], tuple(titles))
    return places if _is_lattice(places) else None
