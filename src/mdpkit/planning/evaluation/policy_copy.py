"""A copy of the rows that a policy takes, side by side in memory and in any order."""

from typing import NamedTuple

import numpy as np

from mdpkit.compiling import kernel
from mdpkit.models.rows import Floats, Indices, Ints, Rows, make_rows, outcomes_of
from mdpkit.planning.bellman.sweeps import prefetch_chosen
from mdpkit.planning.evaluation.ordering import AS_NUMBERED
from mdpkit.runtime.threads import get_threads, parallel_map

#: The rank of a state that is left out of a copy.
_OUTSIDE = 2**32 - 1


class _Slots(NamedTuple):
    """Rows that are being written. State s has row ``ranks[s]``, or row s if `ranks` is empty."""

    ranks: Indices
    starts: Ints
    successors: Indices
    probabilities: Floats
    rewards: Floats


@kernel
def _lay_out(
    rows: Rows, choices: Ints, order: Ints, members: Ints, least: int, ranks: Indices, starts: Ints
) -> None:
    for rank in range(len(order)):
        ranks[order[rank]] = rank
    for state in members:
        if choices[state] >= 0:
            row = np.int64(ranks[state]) if len(ranks) else state
            starts[row + 1] = max(len(outcomes_of(rows, choices[state])), least)
    for rank in range(len(members)):
        starts[rank + 1] += starts[rank]


@kernel
def _write_rows(rows: Rows, choices: Ints, states: Ints, slots: _Slots) -> bool:
    """Copy the states' rows, padded with zeros; return whether all of them fit."""
    ranks, starts, successors, probabilities, rewards = slots
    for i in range(len(states)):
        if i + 24 < len(states):
            prefetch_chosen(rows, choices, states, i, 1)
        state = states[i]
        if choices[state] < 0:
            continue
        rank, pair = ranks[state] if len(ranks) else np.uint32(state), np.uint64(choices[state])
        if rank == _OUTSIDE:
            return False
        place, stop = np.uint64(starts[rank]), np.uint64(starts[rank + np.uint32(1)])
        first, last = rows.first_outcome[pair], rows.first_outcome[pair + np.uint64(1)]
        if np.uint64(last - first) > stop - place:
            return False
        rewards[rank] = rows.rewards[pair]
        for k in range(np.uint64(first), np.uint64(last)):
            successor = ranks[rows.successors[k]] if len(ranks) else rows.successors[k]
            if successor == _OUTSIDE:
                return False
            successors[place], probabilities[place] = successor, rows.probabilities[k]
            place += np.uint64(1)
        for k in range(place, stop):
            successors[k], probabilities[k] = rank, 0.0
    return True


class PolicyCopy:
    """`rows` has one row for each state that is held. A terminal state's is empty."""

    def __init__(self) -> None:
        self._room = np.empty(0, np.uint32), np.empty(0)

    def rewrite(self, model: Rows, choices: Ints, states: Ints) -> bool:
        """Copy some states' rows again, in place; return whether all of them fit."""
        parts = np.array_split(states, get_threads()) if len(states) > 10_000 else [states]
        return all(parallel_map(lambda part: _write_rows(model, choices, part, self._slots), parts))

    def hold(
        self, model: Rows, choices: Ints, members: Ints, order: Ints = AS_NUMBERED, least: int = 0
    ) -> None:
        """Copy the rows of a closed set of states, over the earlier ones.

        The states are renumbered by `order`, if one is given. `members` are the same states as the
        model is quickest to read. Each row gets room for at `least` so many outcomes.
        """
        n, ranks = len(members), np.full(len(choices) if len(order) else 0, _OUTSIDE, np.uint32)
        _lay_out(model, choices, order, members, least, ranks, starts := np.zeros(n + 1, np.int64))
        if (size := int(starts[-1])) > len(self._room[1]):
            self._room = np.empty(size + size // 4, np.uint32), np.empty(size + size // 4)
        self.rewards = np.zeros(n)
        self._slots = _Slots(
            ranks, starts, self._room[0][:size], self._room[1][:size], self.rewards
        )
        self.rewrite(model, choices, members)
        self.rows = make_rows(np.arange(n + 1), *self._slots[1:])


def restrict(rows: Rows, choices: Ints, states: Ints) -> Rows:
    """Return the chosen rows of a closed set of states, renumbered in the given order."""
    (copy := PolicyCopy()).hold(rows, choices, states, states)
    return copy.rows
