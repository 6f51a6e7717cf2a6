"""Finding where next values lie among a variable's own."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdpkit.compiling import kernel
from mdpkit.models.product_labels import NEAR
from mdpkit.models.rows import Floats, Ints, frozen
from mdpkit.runtime.rounding import EPSILON


@kernel
def _bracket(points: Floats, values: Floats, places: Ints, shares: Floats) -> None:
    """Find the interval of each value, or the nearest one; and how far along it the value is."""
    last = len(points) - 2
    scale = (last + 1) / (points[last + 1] - points[0])
    for k in range(len(values)):
        value = values[k]
        if value != value:
            places[k], shares[k] = -1, 0.0
            continue
        # Even spacing is the usual case, and then this first guess is right.
        low = int(min(max((value - points[0]) * scale, 0.0), last))
        if (value < points[low] and low > 0) or (value > points[low + 1] and low < last):
            low, high = 0, last
            while low < high:
                middle = (low + high + 1) // 2
                low, high = (middle, high) if points[middle] <= value else (low, middle - 1)
        below, above = points[low], points[low + 1]
        # Rounding must not give a chance to a neighbour, which may be a dead end.
        noise = 4 * EPSILON * max(abs(below), abs(above))
        share = 1.0 if abs(value - above) <= noise else (value - below) / (above - below)
        places[k], shares[k] = low, 0.0 if abs(value - below) <= noise else share


def _bracketed(points: Floats, values: NDArray[Any]) -> tuple[Ints, Floats]:
    places, shares = np.empty(values.shape, np.int64), np.empty(values.shape)
    flat = frozen(values, float).reshape(-1)
    _bracket(frozen(points, float), flat, places.reshape(-1), shares.reshape(-1))
    return places, shares


def interpolated(points: Floats, values: Floats) -> tuple[Ints, Floats]:
    """Return the grid point below each value, or −1 for NaN, and the share of the point above."""
    places, shares = _bracketed(points, values)
    return places, shares.clip(0, 1, out=shares)


def located(listed: NDArray[Any], values: NDArray[Any]) -> Ints:
    """Return each value's place in a list, or −1."""
    if (listed.dtype.kind == "U") != (values.dtype.kind == "U"):
        return np.full(values.shape, -1)
    if listed.dtype.kind == values.dtype.kind == "i" and (np.diff(listed) == 1).all():
        places = values - listed[0]
        is_inside = places.min(initial=0) >= 0 and places.max(initial=0) < len(listed)
        return places if is_inside else np.where((places < 0) | (places >= len(listed)), -1, places)
    order = np.argsort(listed, kind="stable")
    if "f" not in (listed.dtype.kind, values.dtype.kind):
        places = order[np.searchsorted(listed[order], values).clip(max=len(listed) - 1)]
        return np.where(listed[places] == values, places, -1)
    if len(listed) == 1:
        return np.where(np.isclose(values, listed[0], NEAR, 0), 0, -1)
    lower, shares = _bracketed(listed[order].astype(float), values)
    is_upper = shares > 0.5
    return np.where((np.abs(shares - is_upper) <= NEAR) & (lower >= 0), order[lower + is_upper], -1)
