"""Which states can lead to which: the questions that need no arithmetic."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mdpkit.compiling import inlined, kernel
from mdpkit.compiling.prefetch import prefetch
from mdpkit.models.rows import Flags, Floats, Indices, Ints, Rows


class Incoming(NamedTuple):
    """The transitions reversed: ``pairs[starts[t]:starts[t + 1]]`` can lead to state t.

    `chances` holds their rough probabilities, and `owners` the state of each pair.
    """

    starts: Ints
    pairs: Indices
    chances: NDArray[np.float32]
    owners: Indices


@kernel
def _find_owners(rows: Rows, owners: Indices) -> None:
    for state in range(len(rows.first_pair) - 1):
        for pair in range(np.uint64(rows.first_pair[state]), np.uint64(rows.first_pair[state + 1])):
            owners[pair] = state


@kernel
def _reverse(rows: Rows, incoming: Incoming) -> None:
    starts, pairs, chances, _ = incoming
    for successor in rows.successors:
        starts[successor] += 1
    for state in range(len(starts) - 1):
        starts[state + 1] += starts[state]
    for pair in range(len(rows.rewards) - 1, -1, -1):
        for k in range(
            np.uint64(rows.first_outcome[pair]), np.uint64(rows.first_outcome[pair + 1])
        ):
            starts[rows.successors[k]] -= 1
            place = np.uint64(starts[rows.successors[k]])
            pairs[place], chances[place] = pair, rows.probabilities[k] + 1e-30


@inlined
def _fetch(incoming: Incoming, clear: Flags, queue: Indices, place: int) -> None:
    """Fetch, in three stages, what the states further on in the queue will need."""
    prefetch(incoming.starts, np.int64(queue[place + 16]))
    prefetch(incoming.pairs, incoming.starts[queue[place + 8]])
    soon = np.int64(queue[place + 3])
    for k in range(np.uint64(incoming.starts[soon]), np.uint64(incoming.starts[soon + 1])):
        prefetch(clear, np.int64(incoming.pairs[k]))
        prefetch(incoming.owners, np.int64(incoming.pairs[k]))


@kernel
def _attract(
    incoming: Incoming, inside: Flags, clear: Flags, needed: Ints, choices: Ints, queue: Indices
) -> None:
    """Add each state to `inside` once `needed` of its `clear` pairs can lead there.

    The search is breadth first. An added state is left needing one less than the state that
    brought it in: minus its distance, if the first ones need 0.
    """
    size = done = 0
    for state in range(len(inside)):
        queue[size] = state
        size += inside[state]
    while done < size < len(inside):
        target = queue[done]
        done += 1
        if done + 16 < size:
            _fetch(incoming, clear, queue, done)
        for k in range(np.uint64(incoming.starts[target]), np.uint64(incoming.starts[target + 1])):
            pair = incoming.pairs[k]
            owner = incoming.owners[pair]
            if clear[pair] and not inside[owner]:
                clear[pair] = False
                needed[owner] -= 1
                if needed[owner] == 0:
                    inside[owner], choices[owner], queue[size] = True, pair, owner
                    needed[owner], size = needed[target] - 1, size + 1


@kernel
def _choose_first(first_pair: Ints, pairs: Flags, choices: Ints, found: Flags) -> None:
    for state in range(len(found)):
        for pair in range(np.uint64(first_pair[state]), np.uint64(first_pair[state + 1])):
            if pairs[pair]:
                choices[state], found[state] = pair, True
                break


@kernel
def _take_flags(states: Flags, owners: Indices, pairs: Flags) -> None:
    for pair in range(len(pairs)):
        pairs[pair] = states[owners[pair]]


class Graph:
    """The possible transitions of a model. Sets of states and of pairs are arrays of flags."""

    def __init__(self, rows: Rows) -> None:
        self.rows, self.n = rows, rows.n_states
        self.counts = rows.first_pair[1:] - rows.first_pair[:-1]
        self.terminal = self.counts == 0
        self.owners = np.empty(len(rows.rewards), np.uint32)
        _find_owners(rows, self.owners)

    @cached_property
    def incoming(self) -> Incoming:
        """The transitions reversed."""
        size = len(self.rows.successors)
        starts = np.zeros(self.n + 1, np.int64)
        incoming = Incoming(
            starts, np.empty(size, np.uint32), np.empty(size, np.float32), self.owners
        )
        _reverse(self.rows, incoming)
        return incoming

    def all_pairs(self) -> Flags:
        """Return the set of every pair."""
        return np.ones(len(self.owners), bool)

    def pairs_of(self, states: Flags) -> Flags:
        """Return the pairs of the given states."""
        pairs = np.empty(len(self.owners), bool)
        _take_flags(states, self.owners, pairs)
        return pairs

    def per_pair(self, numbers: Floats) -> Floats:
        """Return each pair's entry of an array that has one for each state."""
        return numbers.take(self.owners)

    def states_with(self, pairs: Flags) -> Flags:
        """Return the states that own one of the given pairs."""
        return self.choose(pairs, np.empty(self.n, np.int64))

    def choose(self, pairs: Flags, choices: Ints) -> Flags:
        """Let each state that owns some of the given pairs choose the first; return them."""
        found = np.zeros(self.n, bool)
        if pairs.any():
            _choose_first(self.rows.first_pair, pairs, choices, found)
        return found

    def _grow(self, targets: Flags, clear: Flags, needed: Ints, choices: Ints | None) -> Flags:
        inside = targets.copy()
        if inside.any() and not inside.all():
            choices = np.empty(self.n, np.int64) if choices is None else choices
            _attract(self.incoming, inside, clear, needed, choices, np.empty(self.n + 1, np.uint32))
        return inside

    def can_reach(self, targets: Flags, allowed: Flags, choices: Ints | None = None) -> Flags:
        """Return the states with a path of allowed pairs to a target; `choices` get on one."""
        return self._grow(targets, allowed.copy(), np.ones(self.n, np.int64), choices)

    def distances(self, targets: Flags, allowed: Flags) -> Ints:
        """Return the steps on each state's shortest path of allowed pairs to a target, or −1."""
        self._grow(targets, allowed.copy(), needed := 1 - targets.astype(np.int64), None)
        return -needed

    def cannot_avoid(self, targets: Flags, allowed: Flags) -> Flags:
        """Return the states from which every policy may reach a target, by whichever pairs.

        The pairs that may lead to those states are struck from `allowed`, which must hold all the
        pairs of the other states.
        """
        return self._grow(targets, allowed, self.counts.copy(), None)

    def endless(self, allowed: Flags, havens: Flags | None = None) -> Flags:
        """Return the pairs with which a policy can go on for ever, using only allowed ones.

        Arriving in one of the `havens`, which have no allowed pairs, counts as going on.
        """
        if not allowed.any():
            return allowed.copy()
        clear = allowed.copy()
        needed = (
            self.counts.copy() if clear.all() else np.bincount(self.owners[clear], None, self.n)
        )
        stuck = needed == 0 if havens is None else (needed == 0) & ~havens
        caught = self._grow(stuck, clear, needed, None)
        return clear & ~self.pairs_of(caught)
