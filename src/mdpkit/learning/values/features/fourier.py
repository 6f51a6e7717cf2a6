"""The Fourier cosine basis."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.learning.values.features.base import BoxEncoder, Encoder, FeatureMap, as_ranges, box
from mdpkit.models.rows import Floats
from mdpkit.models.settings import whole

#: Every feature is computed at every step, so there may not be more than this many.
MOST_TERMS = 100_000


class _Cosines(BoxEncoder):
    def encode(self) -> int:
        # exp(iπ c·s) is a product over the coordinates, so one sine and cosine of each suffice.
        waves, count = self.waves, 1
        waves[0] = 1
        for k in range(len(self.observation)):
            angle = math.pi * self.unit(k)
            turn = complex(math.cos(angle), math.sin(angle))
            for term in range(count * self.order):
                waves[count + term] = waves[term] * turn
            count *= self.order + 1
        for term in range(count):
            self.indices[term], self.x[term] = term, waves[term].real * self.heights[term]
        return count


@dataclass(frozen=True)
class Fourier(FeatureMap):
    """cos(π c·s) / √‖c‖ for every vector c of whole numbers up to `order`, with s scaled to [0, 1].

    The divisor gives each term the step size α/‖c‖ of Konidaris, Osentoski and Thomas (2011).

    Parameters
    ----------
    order : int
        There are (order + 1)^d features for d coordinates.
    ranges : sequence of (low, high), optional
        See `Tiles`.

    Examples
    --------
    >>> import mdpkit as mk
    >>> mk.learn(mk.problems.long_walk(), mk.TD(features=Fourier(5)), episodes=1).weights.shape
    (6,)
    """

    order: int = 3
    ranges: Any = None

    def __post_init__(self) -> None:
        vars(self).update(order=whole("order", self.order, 1), ranges=as_ranges(self.ranges))

    def encoder(self, example: Any, bounds: Floats | None) -> Encoder:
        covered = box("Fourier", self.ranges, example, bounds)
        dimensions = len(covered["low"])
        if (size := (self.order + 1) ** dimensions) > MOST_TERMS:
            raise ModelError(
                f"Fourier({self.order}) on {dimensions} coordinates has more than {MOST_TERMS:,} "
                "features. Lower the order, or use Tiles."
            )
        frequencies = np.indices([self.order + 1] * dimensions).reshape(dimensions, -1)
        heights = np.maximum(np.linalg.norm(frequencies, axis=0), 1) ** -0.5
        own = {"order": self.order, "heights": heights, "waves": np.zeros(size, complex)}
        return _Cosines(size, size, dimensions, **own, **covered)

    def constant(self, size: int, x: Floats) -> Floats:
        return np.eye(1, size)[0]

    def is_binary(self, x: Floats | None) -> bool:
        return False
