"""Arrays and labels as the lists, dictionaries, numbers and text that `json` can write."""

from collections.abc import Mapping
from typing import Any

import numpy as np


def plain_data(thing: Any) -> Any:
    """Return nested data with text for keys, None for NaN, and `str` of any other object.

    Examples
    --------
    >>> plain_data({(0, 1): np.array([0.5, np.nan]), "rest": range(2)})
    {'(0, 1)': [0.5, None], 'rest': 'range(0, 2)'}
    """
    if isinstance(thing, np.ndarray | np.generic):
        thing = thing.tolist()
    if isinstance(thing, Mapping):
        return {str(key): plain_data(value) for key, value in thing.items()}
    if isinstance(thing, list | tuple):
        return [plain_data(part) for part in thing]
    if isinstance(thing, int | float | str | None):
        return None if thing != thing else thing
    return str(thing)
