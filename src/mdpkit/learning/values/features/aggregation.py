"""State aggregation."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.learning.values.features.base import Encoder, FeatureMap, Sparse, as_ranges
from mdpkit.learning.values.features.tiles import Tiles
from mdpkit.models.building.alignment import is_labelled
from mdpkit.models.rows import Floats, Ints
from mdpkit.models.settings import whole


@dataclass(frozen=True)
class Aggregation(FeatureMap):
    """States in one group share one value (Sutton and Barto 2018, §9.3).

    Parameters
    ----------
    groups : int, mapping, Series or function
        A number splits listed states, in their order, into that many equal runs; and real
        observations into that many cells along each coordinate. A mapping or a function gives each
        listed state's group.
    ranges : sequence of (low, high), optional
        For real observations; see `Tiles`.

    Examples
    --------
    >>> import mdpkit as mk
    >>> run = mk.learn(mk.problems.long_walk(), mk.TD(features=Aggregation(10)), episodes=50)
    >>> run.value(1) == run.value(100) != run.value(101)
    True
    """

    groups: Any = 10
    ranges: Any = None

    def __post_init__(self) -> None:
        vars(self).update(ranges=as_ranges(self.ranges))
        if is_labelled(series := self.groups):
            if series.ndim != 1 or series.index.has_duplicates:
                raise ModelError("groups must be one column, with each state once in its index.")
            vars(self).update(groups=series.dropna().to_dict())
        if not (callable(self.groups) or isinstance(self.groups, Mapping)):
            vars(self).update(groups=whole("groups", self.groups, 1, 10**6))

    def encoder(self, example: Any, bounds: Floats | None) -> Encoder:
        if not isinstance(self.groups, int):
            raise ModelError(
                "Groups of your own need listed states. List them with states=, or let the "
                "simulator's observe= return the group."
            )
        return Tiles(1, self.groups, self.ranges, 2**22).encoder(example, bounds)

    def of_listed(self, states: Sequence[Any], acting: Ints, bounds: Floats | None) -> Sparse:
        if isinstance(self.groups, int):
            groups = np.arange(len(acting)) * min(self.groups, len(acting)) // len(acting)
        else:
            codes: dict[Hashable, int] = {}
            names = (self._group(states[k]) for k in acting.tolist())
            groups = np.array([codes.setdefault(name, len(codes)) for name in names])
        return Sparse(groups[:, None], np.ones((len(acting), 1)), int(groups.max()) + 1)

    def _group(self, state: Hashable) -> Hashable:
        if isinstance(self.groups, Mapping) and state not in self.groups:
            raise ModelError(f"Aggregation has no group for state {state!r}.")
        group = self.groups[state] if isinstance(self.groups, Mapping) else self.groups(state)
        if not isinstance(group, Hashable):
            raise ModelError(f"The group of state {state!r} must be hashable, not {group!r}.")
        return group
