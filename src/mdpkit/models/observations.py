"""Observations and actions as labels: values that can be compared, hashed and saved."""

from collections.abc import Mapping
from typing import Any

import numpy as np


class Fields(tuple[Any, ...]):
    """A dictionary as a label: its values in the order of its sorted keys, which index it too."""

    names: tuple[Any, ...] = ()

    def __getitem__(self, key: Any) -> Any:
        return super().__getitem__(self.names.index(key) if isinstance(key, str) else key)


def as_label(observation: Any) -> Any:
    """Return NumPy's numbers as Python's, and arrays, lists and dictionaries as tuples.

    Examples
    --------
    >>> label = as_label({"place": np.array([2, 3]), "key": np.int64(1)})
    >>> label, label["place"]
    ((1, (2, 3)), (2, 3))
    """
    if isinstance(observation, np.ndarray | np.generic):
        observation = observation.tolist()
    if isinstance(observation, list | tuple) and not isinstance(observation, Fields):
        return tuple(map(as_label, observation))
    if isinstance(observation, Mapping):
        names = tuple(sorted(observation, key=str))
        fields = Fields(as_label(observation[name]) for name in names)
        fields.names = names
        return fields
    return observation
