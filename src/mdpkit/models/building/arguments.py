"""Checking the arguments that constructors share: the discount, the start and arrays of numbers."""

from collections.abc import Hashable, Mapping
from numbers import Real
from typing import Any

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.models.building.alignment import by_label
from mdpkit.models.building.validation import Namer, repaired_probabilities
from mdpkit.models.labels import Labels
from mdpkit.models.rows import (
    Floats,
    frozen,
    make_rows,
)
from mdpkit.models.settings import flag


def checked_discount(discount: Any) -> float:
    """Return the discount as a float, or raise."""
    if discount is None:
        raise ModelError(
            "The discount is missing. Pass discount= (--discount on the command line): "
            "a number from 0 to 1, where 1 means the total reward."
        )
    if not isinstance(discount, float | Real) or not 0 <= float(discount) <= 1:
        raise ModelError(f"The discount must be a number from 0 to 1, not {discount!r}.")
    return float(discount)


def is_minimized(minimize: Any, cost_rate: Any) -> bool:
    """Return whether a model with these keywords has costs, or raise."""
    if cost_rate is not None and minimize is False:
        raise ModelError("A cost rate means minimising. To maximise, give reward_rate=.")
    return flag("minimize", minimize or False) or cost_rate is not None


def numbers(data: Any, what: str) -> Floats:
    """Return the user's data as an array of floats, with NaN where it is masked; or raise."""
    if type(data) is np.ndarray and data.dtype == np.float64:
        return data
    try:
        if np.iscomplexobj(data):
            raise TypeError("they are complex")
        if hasattr(data, "filled") and hasattr(data, "mask"):
            return np.where(data.mask, np.nan, np.asarray(data, np.float64))
        return np.asarray(data, np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise ModelError(f"The {what} must be real numbers in a regular array: {error}.") from None


def start_distribution(states: Labels, start: Any) -> Floats | None:
    """Return a probability per state, given a state, a mapping, a Series or an array."""
    if start is None:
        return None
    weights = np.zeros(len(states))
    if isinstance(start, Mapping):
        weights[[states.index(s) for s in start]] = numbers(list(start.values()), "start weights")
    elif isinstance(start, Hashable) and (
        start in states or not isinstance(start, tuple) or len(start) != len(states)
    ):
        weights[states.index(start)] = 1
        return frozen(weights, float)
    else:
        weights = numbers(by_label(start, "start", states, fill=0), "start probabilities")
    if weights.shape != (len(states),):
        raise ModelError(
            f"The start must be a state, a mapping, or {len(states)} probabilities; "
            f"this one has shape {weights.shape}."
        )
    support = np.flatnonzero(weights)
    rows = make_rows([0, 1], [0, len(support)], support, weights[support], [0.0])
    names = Namer(lambda _: "the start")
    result = np.zeros(len(states))
    result[support] = repaired_probabilities(rows, None, len(states), names, False, 1e-5)[0]
    return frozen(result, float)
