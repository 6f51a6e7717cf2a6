"""A description whose reward is a blend of another's reward and measures."""

import copy
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from mdpkit.models.building.quantities import REWARD_RATE
from mdpkit.models.factored.description import Description
from mdpkit.models.factored.functions import Function


def _times(weight: float, may_bar: bool, call: Callable[..., Any], /, *at: Any, **by: Any) -> Any:
    """An infinite reward bars its action at any weight. An infinite measure is a fault."""
    amounts = np.ma.filled(call(*at, **by), np.nan) + 0.0
    return np.where(np.isinf(amounts), amounts if may_bar else np.nan, weight * amounts)


def _scaled(terms: list[Function], weight: float, may_bar: bool = False) -> list[Function]:
    return [term._replace(call=partial(_times, weight, may_bar, term.call)) for term in terms]


def blend(known: Description, own: float, weights: Mapping[str, float]) -> Description:
    """Return the description that pays `own` times the reward, and each measure by its weight."""
    twin, given = copy.copy(known), known.quantities
    twin.reward, rate = _scaled(known.reward, own, True), _scaled(given.get(REWARD_RATE, []), own)
    for name, weight in weights.items():
        twin.reward += _scaled(given.get(("measures", name), []), weight)
        rate += _scaled(given.get(("measure_rates", name), []), weight)
    twin.quantities = given | ({REWARD_RATE: rate} if rate else {})
    twin.final = known.final and _scaled([known.final], own)[0]
    return twin
