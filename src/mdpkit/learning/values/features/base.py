"""What every kind of features provides."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from mdpkit.compiling.structs import Bound, Struct, entry
from mdpkit.errors import ModelError
from mdpkit.learning.keywords import KnownKeywords
from mdpkit.models.rows import Floats, Ints
from mdpkit.models.simulator import checked_ranges

#: The features of all listed states may have this many entries that are not 0.
MOST_ENTRIES = 200_000_000


class Sparse(NamedTuple):
    """Feature vectors of length `size`: row r has ``x[r, k]`` at ``indices[r, k]``, or else 0."""

    indices: Ints
    x: Floats
    size: int


class Encoder(Struct):
    """Turns the numbers in ``observation`` into features, in ``indices`` and ``x``."""

    def __init__(self, size: int, width: int, dimensions: int, **fields: Any) -> None:
        row = {"indices": np.zeros(width, np.int64), "x": np.zeros(width)}
        super().__init__(observation=np.zeros(dimensions), size=size, **row, **fields)

    def encode(self) -> int:
        """Fill the first entries of ``indices`` and ``x``, and return how many they are."""
        return 0

    def bind(self) -> Bound:
        """Return a pointer to `encode`."""
        return Bound(_encode, self)

    def encode_all(self, observations: Any) -> Sparse:
        """Return the features of many observations."""
        points = as_points(observations, len(self.observation))
        indices, x = rows_for(len(points), len(self.x))
        _encode_all(Struct(encoder=self, encode=self.bind()), points, indices, x)
        return Sparse(indices, x, self.size)


@entry
def _encode(encoder: Any) -> int:
    return encoder.encode()


@entry
def _encode_all(holder: Any, points: Floats, indices: Ints, x: Floats) -> None:
    encoder = holder.encoder
    for row in range(len(points)):
        for k in range(points.shape[1]):
            encoder.observation[k] = points[row, k]
        for k in range(holder.encode()):
            indices[row, k], x[row, k] = encoder.indices[k], encoder.x[k]


def rows_for(count: int, width: int) -> tuple[Ints, Floats]:
    """Return empty indices and values for some feature vectors, or raise if they are too many."""
    if count * width > MOST_ENTRIES:
        raise ModelError(
            f"{count:,} states with {width:,} active features each are too many to store. "
            "Use fewer features, or a Simulator that does not list its states."
        )
    return np.zeros((count, width), np.int64), np.zeros((count, width))


def as_points(observations: Any, dimensions: int | None = None) -> Floats:
    """Return a row of coordinates for each observation, or raise."""
    try:
        points = np.array(observations, float, order="C")
        points = points.reshape(len(points), -1 if len(points) else dimensions or 0)
    except (TypeError, ValueError):
        raise ModelError(
            f"These features need states that are numbers or vectors of one length, not "
            f"{next(iter(observations))!r}. Use a function of your own as features."
        ) from None
    if dimensions not in (None, points.shape[1]):
        raise ModelError(f"An observation has {dimensions} coordinates, not {points.shape[1]}.")
    if not np.isfinite(points).all():
        raise ModelError("An observation's coordinates must be finite.")
    return points


@dataclass(frozen=True)
class FeatureMap(KnownKeywords):
    """The base of features: frozen settings, from which a run builds x(s)."""

    #: Whether step sizes are divided by the largest squared length of a feature vector.
    normalize = True

    def encoder(self, example: Any, bounds: Floats | None) -> Encoder:
        """Return an encoder for observations like `example`."""
        raise NotImplementedError

    def of_listed(self, states: Sequence[Any], acting: Ints, bounds: Floats | None) -> Sparse:
        """Return the features of those of the states whose positions are in `acting`."""
        points = as_points([states[k] for k in acting.tolist()])
        if bounds is None:
            low, high = points.min(0), points.max(0)
            bounds = np.stack([low, np.where(high > low, high, low + 1)], 1)
        return self.encoder(points[0], bounds).encode_all(points)

    def constant(self, size: int, x: Floats) -> Floats | None:
        """Return weights that make the value 1 everywhere, given the features `x` of one state."""
        return np.full(size, 1 / x.sum())

    def is_binary(self, x: Floats | None) -> bool:
        """Whether every feature is 0 or 1, given all their values if the states are listed."""
        return x is None or bool(((x == 0) | (x == 1)).all())


def as_ranges(ranges: Any) -> tuple[tuple[float, float], ...] | None:
    """Return a setting's ranges as tuples, in which None stands for the environment's own."""
    if ranges is None:
        return None
    try:
        filled = [(-np.inf, np.inf) if pair is None else pair for pair in ranges]
    except TypeError:
        filled = ranges
    return tuple(map(tuple, checked_ranges(filled, "ranges").tolist()))


def box(name: str, ranges: Any, example: Any, bounds: Floats | None) -> dict[str, Floats]:
    """Return the lower corner and the inverse widths of the box that features cover, or raise."""
    dimensions = as_points([example]).shape[1]
    own = np.tile([-np.inf, np.inf], (dimensions, 1)) if bounds is None else bounds
    if len(own) != dimensions:
        raise ModelError(
            f"The state {example!r} does not have the {len(own)} coordinates of bounds."
        )
    if ranges is not None and len(ranges) != dimensions:
        raise ModelError(
            f"{name} has {len(ranges)} ranges, and the states have {dimensions} coordinates."
        )
    low, high = (own if ranges is None else np.where(np.isfinite(ranges), ranges, own)).T
    if (open_ended := np.flatnonzero(~np.isfinite(high - low))).size:
        example = [None if np.isfinite(width) else (-3, 3) for width in high - low]
        raise ModelError(
            f"Coordinate{'s' * (len(open_ended) > 1)} {', '.join(map(str, open_ended))} of the "
            f"observations {'are' if len(open_ended) > 1 else 'is'} unbounded, so {name} cannot "
            f"tell what to cover. Give the range that matters for each, such as "
            f"{name}(ranges={example}); None keeps the environment's own."
        )
    return {"low": low.copy(), "per_width": 1 / np.where(high > low, high - low, 1)}


class BoxEncoder(Encoder):
    """An encoder with the fields of `box`."""

    def unit(self, k: int) -> float:
        """Return a coordinate on a scale from 0 to 1. Beyond its range it counts as the edge."""
        return min(max((self.observation[k] - self.low[k]) * self.per_width[k], 0.0), 1.0)
