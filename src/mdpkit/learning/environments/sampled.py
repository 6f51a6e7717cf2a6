"""Sampling a model in constant time a step, by Walker's alias method."""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from mdpkit.compiling import kernel
from mdpkit.compiling.prefetch import prefetch
from mdpkit.learning.environments.space import Space
from mdpkit.learning.environments.task import Task
from mdpkit.learning.environments.world import ENDED, GOING, World
from mdpkit.learning.storage import keys
from mdpkit.models.mdp import MDP
from mdpkit.models.resting import resting_states
from mdpkit.models.rows import Floats, Ints, frozen
from mdpkit.models.simulator import start_weights
from mdpkit.runtime.randomness import Random

#: A slot gives its own outcome if 32 random bits are below its threshold, and else its alias.
#: The two successors share a word, the alias in the high half, so that choosing takes no branch.
_SLOT = np.dtype([("threshold", "i8"), ("successors", "i8"), ("rewards", "f8", 2)])
#: More slots than this do not stay in the cache. Up to `_AHEAD` of a state's are prefetched.
_CACHED, _AHEAD = 2**17, 32
_tables: WeakKeyDictionary[MDP, dict[str, Any]] = WeakKeyDictionary()


@kernel
def _fill(
    rows: tuple[Ints, Floats, NDArray[np.uint32], Floats],
    width: int,
    slots: NDArray[Any],
    shares: Floats,
    stack: Ints,
) -> None:
    """Spread each row's outcomes over its slots (Vose 1991): `width` of them, or one for each."""
    first, probabilities, successors, rewards = rows
    for row in range(len(first) - 1):
        source, given = first[row], first[row + 1] - first[row]
        start, count = (row * width, width) if width else (source, given)
        # Outcomes with less than a slot's worth stack up from the left, the others from the right.
        small, large = 0, count
        for k in range(count):
            slot, outcome = slots[start + k], source + min(k, given - 1)
            slot.successors, slot.threshold = successors[outcome], 2**32
            slot.rewards[0] = rewards[outcome]
            shares[k] = probabilities[outcome] * count if k < given else 0.0
            if shares[k] < 1:
                stack[small] = k
                small += 1
            else:
                large -= 1
                stack[large] = k
        while small > 0 and large < count:
            small -= 1
            poor, rich = stack[small], stack[large]
            slot, donor = slots[start + poor], slots[start + rich]
            slot.threshold = shares[poor] * 2.0**32 + 0.5
            slot.successors += donor.successors << 32
            slot.rewards[1] = donor.rewards[0]
            shares[rich] -= 1 - shares[poor]
            if shares[rich] < 1:
                large += 1
                stack[small] = rich
                small += 1


def alias_table(first: Any, chances: Any, successors: Any, rewards: Any) -> tuple[Any, int]:
    """Return the slots and, where padding every row to the longest costs little, that length."""
    columns = first, chances, successors, rewards
    rows: Any = tuple(map(frozen, columns, (np.int64, float, np.uint32, float)))
    longest, count = int(np.diff(first).max()), len(first) - 1
    width = longest if longest * count <= 1.5 * len(successors) + 4096 else 0
    slots = np.zeros(width * count or len(successors), _SLOT)
    _fill(rows, width, slots, np.empty(longest), np.empty(longest, np.int64))
    return frozen(slots, _SLOT), width


def tables_of(mdp: MDP) -> dict[str, Any]:
    """Return the fields of a `SampledWorld`, which all the runs in one model share."""
    if mdp not in _tables:
        rows, rewards, weights = mdp.rows, mdp.outcome_rewards, start_weights(mdp)
        if rewards is None:
            rewards = np.repeat(rows.rewards, np.diff(rows.first_outcome))
        if mdp.final_values.any():
            rewards = rewards + mdp.discount * mdp.final_values[rows.successors]
        if (dead := mdp.is_dead_end).any():
            paid_later = dead[rows.successors] & (mdp.discount > 0)
            in_dead_end = np.isinf(rows.rewards)[rows.outcome_pairs()]
            rewards = np.where(paid_later | in_dead_end, -np.inf, rewards)
        starts = np.flatnonzero(weights)
        chances = weights[starts] / weights.sum()
        slots, width = alias_table(rows.first_outcome, rows.probabilities, rows.successors, rewards)
        resting = resting_states(mdp) | dead
        _tables[mdp] = {
            "resting": frozen(resting if resting.any() else resting[:0], bool),
            "first_outcome": rows.first_outcome,
            "slots": slots,
            "width": width,
            "starts": alias_table([0, len(starts)], chances, starts, np.zeros(len(starts)))[0],
        }
    return _tables[mdp]


class SampledWorld(World):
    """An `MDP` as an environment. A final value is paid, discounted, with the last reward.

    An episode also ends in a state that is never left and pays nothing, where a run would be stuck.
    So it does in a dead end, whose final value is −inf.
    """

    saved_keys = keys("random")

    def __init__(self, task: Task, space: Space, seed: int) -> None:
        super().__init__(space=space, random=Random(seed, 1), **tables_of(task.source))

    def handle(self) -> "SampledWorld":
        # Sampling is so quick that a call through a pointer would be a large share of it.
        return self

    def draw(self, slots: NDArray[Any], start: int, count: int) -> tuple[int, float]:
        bits = self.random.bits()
        slot = slots[start + ((np.int64(bits >> np.uint64(32)) * count) >> 32)]
        is_alias = np.int64(np.int64(np.uint32(bits)) >= slot.threshold)
        return (slot.successors >> (32 * is_alias)) & (2**32 - 1), slot.rewards[is_alias]

    def reset(self) -> int:
        return self.draw(self.starts, 0, len(self.starts))[0]

    def outcome(self, pair: int) -> tuple[int, float]:
        if self.width:
            return self.draw(self.slots, pair * self.width, self.width)
        first = self.first_outcome
        return self.draw(self.slots, first[pair], first[pair + 1] - first[pair])

    def look_ahead(self, place: int) -> None:
        """Fetch a state's slots while the learner waits for its values, and not after."""
        start = self.space.first(place) * self.width
        count = self.space.n_actions(place) * self.width
        for k in range(0, count if count <= _AHEAD else 0, 2):
            prefetch(self.slots, start + k)

    def step(self, place: int, action: int) -> tuple[int, float, int]:
        place, reward = self.outcome(self.space.first(place) + action)
        if len(self.slots) > _CACHED:
            self.look_ahead(place)
        return place, reward, ENDED if len(self.resting) and self.resting[place] else GOING
