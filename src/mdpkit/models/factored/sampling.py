"""Drawing the next states of a factored model."""

from functools import lru_cache
from typing import Any

import numpy as np

from mdpkit.models.factored.faults import explain
from mdpkit.models.factored.frames import Frame
from mdpkit.models.rows import Floats, Ints
from mdpkit.models.simulator import Simulator, start_weights


def step(model: Any, states: Ints, actions: Ints, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """Return a next state for each of some available pairs; and their rewards, then measures."""
    known, n, drawn = model.description, len(states), {}
    is_valid, reached = np.ones(n, bool), np.zeros(n, np.int64)
    for name in known.shocks:
        sums = Frame(known, states, actions, [name]).chances(name).cumsum(axis=0)
        drawn[name] = (sums <= rng.random(n) * sums[-1]).sum(axis=0).clip(max=len(sums) - 1)
        is_valid &= sums[-1] > 0
    frame = Frame(known, states, actions, drawn=drawn)
    for name, stride in known.states.strides.items():
        places, shares = frame.next_places(name)
        is_valid &= places >= 0
        reached += stride * (places if shares is None else places + (rng.random(n) < shares))
    with np.errstate(all="ignore"):
        counted = known.reward, *known.quantities.values()
        amounts = np.array([sum(map(frame.numbers, terms), np.zeros(n)) for terms in counted])
    for place in np.flatnonzero(~(is_valid & np.isfinite(amounts).all(axis=0)))[:1]:
        raise explain(known, model.sign, int(states[place]), int(actions[place]))
    return reached, amounts


def simulator_of(model: Any) -> Simulator:
    """Return a simulator that calls the model's functions at each step."""
    states, labels, starts = model.states, model.action_labels, np.cumsum(start_weights(model))

    @lru_cache(maxsize=max(1, 2**22 // len(labels)))
    def available(index: int) -> list[Any]:
        return list(labels.take(model.available_at(index)).tolist())

    def actions(state: Any) -> list[Any]:
        index = states.index(state)
        return [] if model.is_terminal[index] else available(index) or [labels[0]]

    def reset(rng: np.random.Generator) -> Any:
        return states[int(np.searchsorted(starts, rng.random() * starts[-1], "right"))]

    def one_step(state: Any, action: Any, rng: np.random.Generator) -> tuple[Any, float, bool]:
        if not available(index := states.index(state)):
            return state, -model.sign * np.inf, True
        (reached,), ((reward,), *_) = step(
            model, np.array([index]), np.array([labels.index(action)]), rng
        )
        final = model.discount * model.sign * model.final_values[reached]
        return states[int(reached)], float(reward + final), bool(model.is_terminal[reached])

    return Simulator(reset, one_step, actions, discount=model.discount, minimize=model.minimize)
