"""The best actions of a factored model in which they do not fall as one variable rises."""

import numpy as np

from mdpkit.compiling import kernel
from mdpkit.errors import ModelError
from mdpkit.models.factored.model import FactoredMDP
from mdpkit.models.rows import Flags, Floats, Ints, offsets


@kernel
def _list_pairs(states: Ints, lowest: Ints, starts: Ints, owners: Ints, actions: Ints) -> None:
    for i in range(len(states)):
        for k in range(starts[i], starts[i + 1]):
            owners[k], actions[k] = states[i], lowest[i] + k - starts[i]


@kernel
def _first_best(q: Floats, starts: Ints, values: Floats, places: Ints) -> None:
    for i in range(len(values)):
        best = starts[i]
        for k in range(starts[i] + 1, starts[i + 1]):
            best = k if q[k] > q[best] else best
        values[i], places[i] = q[best], best


def _best_between(
    mdp: FactoredMDP, states: Ints, lowest: Ints, highest: Ints, expected: Floats, pad: float
) -> tuple[Floats, Ints]:
    """Return each state's best Q and action within a range; or among all, if none there will do."""
    starts = offsets(np.maximum(highest - lowest, 0) + 1)
    owners, actions = np.empty((2, starts[-1]), np.int64)
    _list_pairs(states, lowest, starts, owners, actions)
    values, places = np.empty(len(states)), np.empty(len(states), np.int64)
    q = mdp.tables.q(owners, actions[:, None], expected, pad=pad).reshape(-1)
    _first_best(q, starts, values, places)
    chosen, stuck = actions[places], np.flatnonzero(values == -np.inf)
    chosen[stuck] = -1
    if len(stuck):
        values[stuck], chosen[stuck] = mdp.tables.best(states[stuck], expected, pad)
    return values, chosen


def best_monotone(
    mdp: FactoredMDP, idle: Flags, expected: Floats, pad: float
) -> tuple[Floats, Ints]:
    """Do what `Tables.best` does, by divide and conquer (Gordon and Qiu 2018).

    The best actions at two values of the variable bound those at the value halfway between. All the
    states of one level of that halving are searched together. The `idle` ones get no action.
    """
    assert mdp.monotone is not None
    n, size = len(mdp.states), len(mdp.states.variables[mdp.monotone])
    stride = mdp.states.strides[mdp.monotone]
    lines = np.arange(n).reshape(-1, size, stride).swapaxes(0, 1).reshape(size, -1)
    values, actions = np.full(n, -np.inf), np.full(n, -1)
    # What each state shows: a floor for the states above it, and a ceiling for those below.
    floors, ceilings = np.zeros(n, np.int64), np.full(n, len(mdp.action_labels) - 1)

    def settle(states: Ints, found: tuple[Floats, Ints], lowest: Ints, highest: Ints) -> None:
        values[states], actions[states] = found
        floors[states] = np.where(is_known := found[0] > -np.inf, found[1], lowest)
        ceilings[states] = np.where(is_known, found[1], highest)

    ends = lines[[0, -1]].reshape(-1)
    ends = ends[~idle[ends]]
    settle(ends, mdp.tables.best(ends, expected, pad), floors[ends], ceilings[ends])
    for step in (2**level for level in reversed(range(max(size - 2, 0).bit_length()))):
        middle = np.arange(step, size - 1, 2 * step)
        below, above = middle - step, np.minimum(middle + step, size - 1)
        states = lines[middle].reshape(-1)
        floors[states], ceilings[states] = (
            floors[lines[below].ravel()],
            ceilings[lines[above].ravel()],
        )
        states = states[~idle[states]]
        span = floors[states], ceilings[states]
        settle(states, _best_between(mdp, states, *span, expected, pad), *span)
    return values, actions


def check_monotone(
    mdp: FactoredMDP, states: Ints, expected: Floats, found: tuple[Floats, Ints], noise: Floats
) -> None:
    """Raise if, in some states, an action beats by more than `noise` the one that was `found`."""
    values, actions = mdp.tables.best(states, expected)
    for k in np.flatnonzero(values > found[0][states] + noise)[:1]:
        name, state = mdp.action_labels.describe, states[k]
        raise ModelError(
            f"monotone={mdp.monotone!r} does not hold. In the state {mdp.states.describe(state)} "
            f"the best action is {name(actions[k])}, but those at other values of {mdp.monotone} "
            f"would allow no better than {name(found[1][state])}. Leave out monotone=."
        )
