"""What a rule keeps between steps, in the environment's own labels."""

from numbers import Real
from typing import Any

import numpy as np

from mdpkit.learning.runs.reader import Reader
from mdpkit.learning.values.tables import Table, Values


def _by_state(table: Table, reader: Reader) -> dict[Any, Any]:
    space = reader.space
    if not table.per_action:
        return dict(zip(reader.states, table.weights.tolist(), strict=False))

    def row(place: int) -> dict[Any, float]:
        weights = table.weights[space.pairs(place)][space.positions(place)]
        return dict(zip(space.actions(place), weights.tolist(), strict=True))

    return {reader.states[place]: row(place) for place in np.flatnonzero(reader.offering).tolist()}


def memory_of(reader: Reader) -> dict[str, Any]:
    """Return copies of the numbers, arrays and tables of a rule at the end of its run."""
    agent, found = reader.session.agent, dict[str, Any]()
    for name in agent.saved_keys.values():
        value = getattr(agent, name)
        if isinstance(value, Table) and not reader.space.anonymous:
            found[name] = _by_state(value, reader)
        elif isinstance(value, Values):
            weights = value.weights.reshape(-1, getattr(value, "columns", 1))
            found[name] = (weights if value.per_action else weights[:, 0]).copy()
        elif isinstance(value, np.ndarray | Real):
            found[name] = value.copy() if isinstance(value, np.ndarray) else value
    return found
