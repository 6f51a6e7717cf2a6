"""A priority queue of states, for compiled code."""

import numpy as np

from mdpkit.compiling.structs import Struct
from mdpkit.learning.environments.space import Space
from mdpkit.learning.storage import keys
from mdpkit.runtime.heap import pop, rise


class Queue(Struct):
    """A binary max-heap in which a state stands at most once, and its priority can only rise."""

    length: int

    saved_keys = keys("heap", "keys", "priorities", "slots", "length")

    def __init__(self, space: Space) -> None:
        super().__init__(
            heap=space.zeros(False, np.int64),
            keys=space.zeros(False),
            priorities=space.zeros(False),  # By state, and 0 for one that is not queued.
            slots=space.zeros(False, np.int64),
            length=0,
        )
        space.follow(self, "heap", "keys", "priorities", "slots", per_pair=False)

    def offer(self, state: int, priority: float) -> None:
        """Queue a state, or raise its priority."""
        if priority <= self.priorities[state]:
            return
        slot = self.slots[state]
        if self.priorities[state] == 0:
            slot, self.length = self.length, self.length + 1
        self.priorities[state] = priority
        rise(self.heap, self.keys, self.slots, slot, state, priority)

    def pop(self) -> int:
        """Remove and return the state with the highest priority."""
        top = pop(self.heap, self.keys, self.slots, self.length)
        self.length, self.priorities[top] = self.length - 1, 0
        return top
