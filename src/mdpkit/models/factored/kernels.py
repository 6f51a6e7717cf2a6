"""The compiled loops over a block of pairs. But for `first_fault`, they take it to be valid."""

from typing import Any, NamedTuple

import numpy as np

from mdpkit.compiling import inlined, kernel
from mdpkit.models.factored.dynamics import Targets
from mdpkit.models.rows import Floats, Ints


class Pairs(NamedTuple):
    """n states with k actions each. State i has the given rows of the rewards and the lookups."""

    rewards: Floats
    reward_rows: Ints
    targets: Targets
    weights: Floats
    lookup_rows: Ints
    base: Targets


class Chosen(NamedTuple):
    """For each state a reward, and m places in the expected values with weights if m > 1."""

    rewards: Floats
    places: Targets
    weights: Floats


@kernel
def choose(pairs: Pairs, states: Ints, actions: Ints, chosen: Chosen) -> None:
    for i in range(len(states)):
        state, action, row = states[i], actions[i], pairs.lookup_rows[i]
        chosen.rewards[state] = pairs.rewards[pairs.reward_rows[i], action]
        for outcome in range(len(pairs.targets)):
            target = pairs.targets[outcome, row, action]
            chosen.places[state, outcome] = max(pairs.base[i], 0) + max(target, 0)
        for outcome in range(len(pairs.weights)):
            weight = pairs.weights[outcome, row, action]
            chosen.weights[state, outcome] = weight if weight > 0 else 0.0


@kernel
def first_fault(pairs: Pairs) -> int:
    """Return the first available pair whose reward or next states are not valid, or −1."""
    count = pairs.rewards.shape[1]
    for i in range(len(pairs.base)):
        for action in range(count):
            reward, lowest = pairs.rewards[pairs.reward_rows[i], action], pairs.base[i]
            for outcome in range(len(pairs.targets)):
                lowest = min(lowest, pairs.targets[outcome, pairs.lookup_rows[i], action])
            if reward != -np.inf and (lowest < 0 or not reward < np.inf):
                return i * count + action
    return -1


@inlined
def _ahead(pairs: Pairs, row: Any, action: Any, expected: Floats) -> float:
    """Return a pair's expected next value. `expected` starts at its state's base."""
    if not len(pairs.weights):
        return expected[np.uint32(max(pairs.targets[0, row, action], 0))]  # type: ignore[no-any-return]
    total = 0.0
    for outcome in range(len(pairs.weights)):
        target, weight = pairs.targets[outcome, row, action], pairs.weights[outcome, row, action]
        total += weight * expected[np.uint32(max(target, 0))] if weight > 0 else 0.0
    return total


@inlined
def _larger(a: float, b: float) -> float:
    return a if a > b else b


@inlined
def _better_of_two(rewards: Floats, targets: Targets, expected: Floats, action: int) -> float:
    first, second = np.uint64(action), np.uint64(action + 1)
    q = rewards[first] + expected[np.uint32(max(targets[first], 0))]
    return _larger(q, rewards[second] + expected[np.uint32(max(targets[second], 0))])


@inlined
def _best_four(rewards: Floats, targets: Targets, expected: Floats, floor: float) -> int:
    """Return where the four actions start that hold the best Q, or −1 if none is above `floor`.

    One comparison with the best so far for every four lets the processor overlap the others.
    """
    start = -1
    for action in range(0, len(rewards) - 3, 4):
        q = _better_of_two(rewards, targets, expected, action)
        q = _larger(q, _better_of_two(rewards, targets, expected, action + 2))
        start, floor = action if q > floor else start, _larger(q, floor)
    return start


@inlined
def _or_first(rewards: Floats, choice: int) -> int:
    """Return an action if it is available; or else the first that is, or −1."""
    if rewards[choice] == -np.inf:
        choice = -1
        for action in range(len(rewards) - 1, -1, -1):
            choice = action if rewards[action] > -np.inf else choice
    return choice


@kernel
def best(pairs: Pairs, expected: Floats, pad: float, values: Floats, actions: Ints) -> None:
    """Find each state's best Q and action, or −1. A state keeps the action that it has on a tie."""
    count, is_plain = pairs.rewards.shape[1], len(pairs.weights) == 0 and pad == 0
    for i in range(len(values)):
        rewards, row = pairs.rewards[pairs.reward_rows[i]], np.uint64(pairs.lookup_rows[i])
        later, choice, top = expected[max(pairs.base[i], 0) :], max(actions[i], 0), -np.inf
        if rewards[choice] > -np.inf:
            top = rewards[choice] + pad * abs(rewards[choice]) + _ahead(pairs, row, choice, later)
        start = _best_four(rewards, pairs.targets[0, row], later, top) if is_plain else -1
        rest = count - count % 4 if is_plain else 0
        for span in ((start, start + 4 * (start >= 0)), (rest, count)):
            for action in range(span[0], span[1]):
                reward = rewards[np.uint64(action)]
                q = reward + pad * abs(reward) + _ahead(pairs, row, np.uint64(action), later)
                if q > top:
                    top, choice = q, action
        values[i], actions[i] = top, _or_first(rewards, choice)


@inlined
def _rank(q: float) -> int:
    """Return an integer in the same order as the floats. Only integers' maxima are vectorised."""
    bits = np.float64(q).view(np.int64)
    return bits ^ ((bits >> 63) & 0x7FFFFFFFFFFFFFFF)  # type: ignore[return-value]


@kernel
def best_of_sums(pairs: Pairs, ahead: Floats, rows: Ints, values: Floats, actions: Ints) -> None:
    """Do what `best` does, given each state's row of the expected next values, by action."""
    for i in range(len(values)):
        rewards, later = pairs.rewards[pairs.reward_rows[i]], ahead[rows[i]]
        choice = max(actions[i], 0)
        top = own = _rank(rewards[choice] + later[choice])
        for action in range(len(rewards)):
            top = max(top, _rank(rewards[action] + later[action]))
        if top > own:
            choice = count = len(rewards)
            for action in range(count):
                is_top = _rank(rewards[action] + later[action]) == top
                choice = min(choice, action if is_top else count)
        values[i], actions[i] = rewards[choice] + later[choice], _or_first(rewards, choice)


@kernel
def best_unbranched(pairs: Pairs, expected: Floats, values: Floats, actions: Ints) -> None:
    """Do what `best` does for one outcome; or for four, as on two grids, with finite values."""
    targets, weights = pairs.targets, pairs.weights
    for i in range(len(values)):
        rewards, row = pairs.rewards[pairs.reward_rows[i]], np.uint64(pairs.lookup_rows[i])
        later, own = expected[max(pairs.base[i], 0) :], max(actions[i], 0)
        choice, top, kept = 0, -np.inf, -np.inf
        for action in range(len(rewards)):
            ahead = 0.0
            if len(weights):
                for k in range(4):
                    place = np.uint32(max(targets[k, row, action], 0))
                    ahead += weights[k, row, action] * later[place]
            else:
                ahead = later[np.uint32(max(targets[0, row, action], 0))]
            q = rewards[action] + ahead
            choice, kept = action if q > top else choice, q if action == own else kept
            top = _larger(q, top)
        values[i], actions[i] = top, _or_first(rewards, own if kept == top else choice)


@kernel
def every(pairs: Pairs, expected: Floats, paid: float, pad: float, q: Floats) -> None:
    """Fill in Q, with rewards counted `paid` times and their sizes `pad` times."""
    for i in range(q.shape[0]):
        own, row = np.uint64(pairs.reward_rows[i]), np.uint64(pairs.lookup_rows[i])
        later = expected[max(pairs.base[i], 0) :]
        for action in range(q.shape[1]):
            reward, ahead = pairs.rewards[own, action], _ahead(pairs, row, action, later)
            q[i, action] = (
                reward if reward == -np.inf else paid * reward + pad * abs(reward) + ahead
            )
