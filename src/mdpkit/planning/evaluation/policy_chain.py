"""The Markov chain that a policy makes of a model, and a good order in which to solve it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mdpkit.compiling import kernel
from mdpkit.models.rows import Floats, Ints, Rows, make_rows, outcomes_of
from mdpkit.planning.bellman.sweeps import prefetch_chosen, prefetch_next, settled_q
from mdpkit.planning.graphs.reachability import Indices
from mdpkit.planning.tuning import BAND, DRIFT, SMALL_CORE_SHARE
from mdpkit.runtime.threads import get_threads, parallel_map

#: The rank of a state that is left out of a copy.
_OUTSIDE = 2**32 - 1


@kernel
def _peel(rows: Rows, choices: Ints, entries: NDArray[np.int32], order: Ints) -> int:
    """Fill `order` from its end with the states that no cycle leads to; return where they start.

    Each comes after its successors (Kahn 1962). `entries` is left positive at the other states.
    """
    n = len(choices)
    scattered = len(rows.successors) > 16 * n
    for state in range(n):
        if scattered:
            prefetch_next(rows, choices, state)
        for k in outcomes_of(rows, choices[state]):
            entries[rows.successors[k]] += rows.successors[k] != state
    start = done = n
    for seed in range(n):
        if entries[seed] == 0:
            start -= 1
            order[start], entries[seed] = seed, -1
        # A short queue keeps to one part of memory, and lets rows be fetched ahead.
        while done - start > (32 if seed < n - 1 else 0):
            done -= 1
            if scattered and done - start >= 24:
                prefetch_chosen(rows, choices, order, done, -1)
            for k in outcomes_of(rows, choices[np.uint64(order[np.uint64(done)])]):
                successor = rows.successors[k]
                entries[successor] -= 1
                if entries[successor] == 0 and successor <= seed:
                    start -= 1
                    order[start], entries[successor] = successor, -1
    return start


def is_nearly_acyclic(rows: Rows, choices: Ints) -> bool:
    """Whether few states lie on or below a cycle, so that one pass evaluates nearly all."""
    n = len(choices)
    return _peel(rows, choices, np.zeros(n, np.int32), np.empty(n, np.int64)) < n * SMALL_CORE_SHARE


@kernel
def _far_share(rows: Rows, choices: Ints, states: Ints) -> float:
    """The chance of leaving the band about a state's number, averaged over a sample."""
    total, stride = 0.0, len(states) // 500 + 1
    for place in range(stride // 2, len(states), stride):
        state = states[place]
        for k in outcomes_of(rows, choices[state]):
            total += rows.probabilities[k] * (abs(np.int64(rows.successors[k]) - state) > BAND)
    return total * stride / len(states)


def _by_value(states: Ints, values: Floats) -> Ints:
    """Sort states by value, nearly. With its state in a key's last bits, no argsort is needed."""
    keys, mask = values[states], (1 << len(values).bit_length()) - 1
    keys -= keys.min()
    bits = keys.view(np.int64)
    bits &= ~mask
    bits |= states
    bits.sort()
    return bits & mask


@kernel
def substitute(rows: Rows, discount: float, values: Floats, choices: Ints, order: Ints) -> None:
    """Give each state in turn its value under the policy, from the values of its successors."""
    for place in range(len(order)):
        if place + 24 < len(order):
            prefetch_chosen(rows, choices, order, place, 1)
        state = order[place]
        if choices[state] >= 0:
            values[state] = settled_q(rows, state, choices[state], discount, values)


class _Copy(NamedTuple):
    """Rows that are being written. State s of the model has row ``ranks[s]``."""

    ranks: Indices
    starts: Ints
    successors: Indices
    probabilities: Floats
    rewards: Floats


@kernel
def _lay_out(
    rows: Rows, choices: Ints, core: Ints, members: Ints, ranks: Indices, starts: Ints
) -> None:
    for rank in range(len(core)):
        ranks[core[rank]] = rank
    for state in members:
        starts[np.int64(ranks[state]) + 1] = len(outcomes_of(rows, choices[state]))
    for rank in range(len(core)):
        starts[rank + 1] += starts[rank]


@kernel
def _write_rows(rows: Rows, choices: Ints, states: Ints, copy: _Copy) -> bool:
    """Copy the states' rows, padded with zeros; return whether all of them fit."""
    ranks, starts, successors, probabilities, rewards = copy
    for i in range(len(states)):
        if i + 24 < len(states):
            prefetch_chosen(rows, choices, states, i, 1)
        state = states[i]
        if choices[state] < 0:
            continue
        rank, pair = ranks[state], np.uint64(choices[state])
        if rank == _OUTSIDE:
            return False
        place, stop = np.uint64(starts[rank]), np.uint64(starts[rank + np.uint32(1)])
        first, last = rows.first_outcome[pair], rows.first_outcome[pair + np.uint64(1)]
        if np.uint64(last - first) > stop - place:
            return False
        rewards[rank] = rows.rewards[pair]
        for k in range(np.uint64(first), np.uint64(last)):
            successors[place] = successor = ranks[rows.successors[k]]
            if successor == _OUTSIDE:
                return False
            probabilities[place] = rows.probabilities[k]
            place += np.uint64(1)
        for k in range(place, stop):
            successors[k], probabilities[k] = rank, 0.0
    return True


class Chain:
    """A policy's chain in a good order, which follows changes of the policy and of its rewards.

    Attributes
    ----------
    core : ndarray
        The states on or below a cycle, which no transition leaves. Chains flow towards high
        values, so these are sorted by value, unless the model is banded as it is numbered.
    rows : Rows
        A row for each state of the core, renumbered. A terminal state's is empty.
    rest : ndarray
        The other states. Each depends only on itself, on earlier ones and on the core.
    drift : int
        How many actions have changed since the states were ordered.
    """

    def __init__(self) -> None:
        self._room = np.empty(0, np.uint32), np.empty(0)
        self.core = self.rest = self._choices = np.empty(0, np.int64)
        self.drift, self._rewards = 0, np.empty(0)

    def _write(self, model: Rows, choices: Ints, states: Ints) -> bool:
        parts = np.array_split(states, get_threads()) if len(states) > 40_000 else [states]
        return all(parallel_map(lambda part: _write_rows(model, choices, part, self._copy), parts))

    def hold(self, model: Rows, choices: Ints, core: Ints, members: Ints) -> None:
        """Copy the rows of a closed set of states, in the order of `core`, over the earlier ones.

        `members` are the same states in the order in which the model is quickest to read.
        """
        n, self.core = len(core), core
        ranks, starts = np.full(len(choices), _OUTSIDE, np.uint32), np.zeros(n + 1, np.int64)
        _lay_out(model, choices, core, members, ranks, starts)
        if (size := int(starts[-1])) > len(self._room[1]):
            self._room = np.empty(size + size // 4, np.uint32), np.empty(size + size // 4)
        self._copy = _Copy(ranks, starts, self._room[0][:size], self._room[1][:size], np.zeros(n))
        self._write(model, choices, members)
        self.rows = make_rows(np.arange(n + 1), *self._copy[1:])

    def _arrange(self, model: Rows, choices: Ints, values: Floats) -> None:
        order, entries = np.empty(len(choices), np.int64), np.zeros(len(choices), np.int32)
        n = _peel(model, choices, entries, order)
        self.core, self.rest = order[:n], order[n:]
        if not n:
            return
        members = np.flatnonzero(entries > 0)
        is_banded = _far_share(model, choices, members) < 0.01
        self.hold(model, choices, members if is_banded else _by_value(members, values), members)

    def follow(self, model: Rows, choices: Ints, values: Floats, pairs: Ints) -> bool:
        """Become the chain of a policy; return whether the order is as it was.

        `choices` are its rows in `model`, and `pairs` their numbers in the whole model.
        """
        kept = len(self.core) > 0 and len(self._choices) > 0
        if kept:
            changed = pairs != self._choices
            self.drift += int(np.count_nonzero(changed))
            if model.rewards is not self._rewards:
                changed[self.core] = True
            near = self.drift <= DRIFT * len(self.core)
            kept = near and self._write(model, choices, np.flatnonzero(changed))
        if not kept:
            self.drift = 0
            self._arrange(model, choices, values)
        self._choices, self._rewards = pairs.copy(), model.rewards
        return kept

    def order(self) -> Ints:
        """Return all states, with successors first as far as may be."""
        return np.append(self.core[::-1], self.rest)


def restrict(rows: Rows, choices: Ints, states: Ints) -> Rows:
    """Return the chosen rows of a closed set of states, renumbered in the given order."""
    chain = Chain()
    chain.hold(rows, choices, states, states)
    return chain.rows
