"""Tile coding."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mdpkit.compiling.fields import Fixed
from mdpkit.learning.values.features.base import BoxEncoder, Encoder, FeatureMap, as_ranges, box
from mdpkit.models.rows import Floats
from mdpkit.models.settings import whole

_MIXER = np.uint64(0x9E3779B97F4A7C15)


class _Tiler(BoxEncoder):
    def encode(self) -> int:
        tilings, tiles, cells = self.tilings, self.tiles, self.indices
        for tiling in range(tilings):
            cells[tiling] = tiling
        for k in range(len(self.observation)):
            scaled = min(self.unit(k) * tiles, tiles - 1e-9)
            for tiling in range(tilings):
                # Unsigned arithmetic wraps around, as hashing needs.
                along = np.uint64(int(scaled + self.shifts[k, tiling]))
                cells[tiling] = np.uint64(cells[tiling]) * self.stride + along
        for tiling in range(tilings if self.hashed else 0):
            cell = np.uint64(cells[tiling])
            cell = (cell ^ (cell >> np.uint64(32))) * _MIXER
            cells[tiling] = ((cell >> np.uint64(32)) * np.uint64(self.size)) >> np.uint64(32)
        return tilings


@dataclass(frozen=True)
class Tiles(FeatureMap):
    """Several grids over the observations, each shifted a little; one tile of each is 1.

    The shifts are the asymmetric ones of Sutton and Barto (2018, §9.5.4).

    Parameters
    ----------
    tilings : int, optional
        The number of grids. By default the first power of two that is at least four times the
        number of coordinates, and at least 8.
    tiles : int, optional
        The number of tiles across each coordinate. By default 8 for one or two coordinates, 6 for
        three or four, and 4 for more.
    ranges : sequence of (low, high), optional
        What the grids cover; beyond it, observations count as the edge. By default, and wherever
        an entry is None, the environment's own bounds.
    size : int
        The most features. If there would be more, tiles are hashed into this many.

    Examples
    --------
    >>> import mdpkit as mk
    >>> run = mk.learn(mk.problems.mountain_car(), mk.Sarsa(features=Tiles()), steps=10)
    >>> run.weights.shape
    (648, 3)
    """

    tilings: int | None = None
    tiles: int | None = None
    ranges: Any = None
    size: int = 2**16

    def __post_init__(self) -> None:
        vars(self).update(ranges=as_ranges(self.ranges), size=whole("size", self.size, 1, 2**28))
        for name, most in (("tilings", 4096), ("tiles", 10**6)):
            if (value := getattr(self, name)) is not None:
                vars(self)[name] = whole(name, value, 1, most)

    def encoder(self, example: Any, bounds: Floats | None) -> Encoder:
        covered = box("Tiles", self.ranges, example, bounds)
        dimensions = len(covered["low"])
        tilings = self.tilings or max(8, 1 << (4 * dimensions - 1).bit_length())
        tiles = self.tiles or (8 if dimensions <= 2 else 6 if dimensions <= 4 else 4)
        # A shifted grid needs one more tile to reach across.
        across = tiles + (tilings > 1)
        cells = tilings * across**dimensions
        shifts = np.outer(2 * np.arange(dimensions) + 1, np.arange(tilings)) % tilings / tilings
        encoder = _Tiler(
            min(cells, self.size),
            tilings,
            dimensions,
            tilings=Fixed(tilings),
            tiles=float(tiles),
            hashed=cells > self.size,
            stride=_MIXER if cells > self.size else np.uint64(across),
            shifts=shifts,
            **covered,
        )
        encoder.x[:] = 1
        return encoder
