"""The Markov chain that a policy makes of a model, copied in a good order for solving it."""

from typing import NamedTuple

import numpy as np

from mdpkit.compiling import kernel
from mdpkit.models.rows import Floats, Ints, Rows, make_rows, outcomes_of
from mdpkit.planning.bellman.sweeps import prefetch_chosen, settled_q
from mdpkit.planning.evaluation.ordering import Layout, ordered, peeled
from mdpkit.planning.graphs.reachability import Indices
from mdpkit.planning.tuning import DISORDER, DRIFT, LARGE_CORE
from mdpkit.runtime.threads import get_threads, parallel_map

#: The rank of a state that is left out of a copy.
_OUTSIDE = 2**32 - 1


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
        The states on or below a cycle, which no transition leaves; or all, if most are such. They
        are ordered as `layout` says.
    rows : Rows
        A row for each state of the core, renumbered. A terminal state's is empty.
    rest : ndarray
        The other states. Each depends only on itself, on earlier ones and on the core.
    drift : int
        How many actions have changed since the states were ordered.
    """

    _may_split = True

    def __init__(self) -> None:
        self._room = np.empty(0, np.uint32), np.empty(0)
        self.core = self.rest = self._choices = self._members = np.empty(0, np.int64)
        self.drift, self._rewards, self.layout = 0, np.empty(0), Layout(self.core)

    def _write(self, model: Rows, choices: Ints, states: Ints) -> bool:
        parts = np.array_split(states, get_threads()) if len(states) > 10_000 else [states]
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
        self._members, self.rest = peeled(model, choices)
        if len(self._members) >= LARGE_CORE * len(choices):
            self._members, self.rest = np.arange(len(choices)), self.rest[:0]
        self.core = self._members
        if len(self._members):
            core, self.layout = ordered(model, choices, self._members, values, self._may_split)
            self.hold(model, choices, core, self._members)
        if not len(self.rest):
            self._probes = self.order()[:: len(self.core) // 500 + 1]
            self._falls = np.diff(values[self._probes]) < 0

    def _is_in_order(self, values: Floats) -> bool:
        """Whether a sample of the states stand by value as they did when they were ordered."""
        return bool(np.mean((np.diff(values[self._probes]) < 0) != self._falls) <= DISORDER)

    def follow(self, model: Rows, choices: Ints, values: Floats, pairs: Ints) -> bool:
        """Become the chain of a policy; return whether the order is as it was.

        `choices` are its rows in `model`, and `pairs` their numbers in the whole model.
        """
        if kept := len(self.core) > 0 and len(self._choices) > 0:
            changed, is_whole = pairs != self._choices, not len(self.rest)
            self.drift += int(np.count_nonzero(changed))
            if model.rewards is not self._rewards:
                changed[self.core] = True
            kept = self.drift <= DRIFT * len(self.core) or (is_whole and self._is_in_order(values))
            fits = kept and self._write(model, choices, np.flatnonzero(changed))
            if (kept := kept and (fits or is_whole)) and not fits:
                self.hold(model, choices, self.core, self._members)
        if not kept:
            self.drift = 0
            self._arrange(model, choices, values)
        self._choices, self._rewards = pairs.copy(), model.rewards
        return kept

    def stop_splitting(self) -> None:
        """From the next policy on, order the states in one run."""
        self._may_split, self._choices = False, self._choices[:0]

    def order(self) -> Ints:
        """Return all states, with successors first as far as may be."""
        core = np.empty_like(self.core)
        core[self.layout.places[: len(core)]] = self.core
        return np.append(core[::-1], self.rest)


def restrict(rows: Rows, choices: Ints, states: Ints) -> Rows:
    """Return the chosen rows of a closed set of states, renumbered in the given order."""
    chain = Chain()
    chain.hold(rows, choices, states, states)
    return chain.rows
