"""A computed model as a simulator."""

from typing import Any

import numpy as np

from mdpkit.compiling.structs import allocating_entry
from mdpkit.models.simulator import Simulator, start_weights

#: Up to this many pairs, learners keep a table of all states. Beyond it, of those that they meet.
_LISTED_PAIRS = 20_000_000


@allocating_entry
def _reset(rng: np.random.Generator, model: Any) -> int:
    point, low, high = rng.random() * model.starts[model.n_states - 1], 0, model.n_states - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if point < model.starts[middle] else (middle + 1, high)
    return low


@allocating_entry
def _step(state: int, action: int, rng: np.random.Generator, model: Any) -> tuple[Any, float, bool]:
    total = 0.0
    for outcome in model.outcomes(state, action, *model.data):
        total += outcome[1]
    left, reached, paid = rng.random() * total, np.int64(state), 0.0
    for successor, probability, reward in model.outcomes(state, action, *model.data):
        if left >= 0 and probability > 0:
            left, reached, paid = left - probability, np.int64(successor), np.float64(reward)
    return reached, paid, model.is_terminal[reached]


def simulator_of(model: Any) -> Simulator:
    """Return a simulator with a `ComputedMDP`'s states, actions and start."""
    if small := model.if_small:
        return Simulator.from_mdp(small.replace(measures=None))
    labels, (is_terminal, n_pairs, _) = model.action_labels, model.survey
    dynamics = model.dynamics(np.cumsum(start_weights(model)), is_terminal)
    settings: Any = {"discount": model.discount, "minimize": model.minimize, "data": dynamics}
    if n_pairs == len(labels) * np.count_nonzero(~is_terminal):
        states = model.states if n_pairs <= _LISTED_PAIRS else None
        return Simulator(_reset, _step, labels, states=states, numbered=True, **settings)
    if labels == range(len(labels)):
        return Simulator(_reset, _step, model.actions, **settings)

    def step(state: int, action: Any, rng: np.random.Generator, data: Any) -> Any:
        return _step(state, labels.index(action), rng, data)

    return Simulator(_reset, step, model.actions, **settings)
