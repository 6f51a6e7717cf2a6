"""A priority queue of states, for compiled code."""

import numpy as np

from mdpkit.compiling.structs import Struct
from mdpkit.learning.environments.space import Space
from mdpkit.learning.storage import keys


class Queue(Struct):
    """A binary max-heap in which a state stands at most once, and its priority can only rise."""

    length: int

    saved_keys = keys("heap", "priorities", "slots", "length")

    def __init__(self, space: Space) -> None:
        super().__init__(
            heap=space.zeros(False, np.int64),
            priorities=space.zeros(False),  # By state, and 0 for one that is not queued.
            slots=space.zeros(False, np.int64),
            length=0,
        )
        space.follow(self, "heap", "priorities", "slots", per_pair=False)

    def offer(self, state: int, priority: float) -> None:
        """Queue a state, or raise its priority."""
        if priority <= self.priorities[state]:
            return
        slot = self.slots[state]
        if self.priorities[state] == 0:
            slot, self.length = self.length, self.length + 1
        self.priorities[state] = priority
        while slot > 0 and self.priorities[self.heap[(slot - 1) // 2]] < priority:
            self.put(self.heap[(slot - 1) // 2], slot)
            slot = (slot - 1) // 2
        self.put(state, slot)

    def pop(self) -> int:
        """Remove and return the state with the highest priority."""
        heap, priorities = self.heap, self.priorities
        self.length -= 1
        top, last, slot = heap[0], heap[self.length], 0
        while 2 * slot + 1 < self.length:
            child = 2 * slot + 1
            if child + 1 < self.length and priorities[heap[child + 1]] > priorities[heap[child]]:
                child += 1
            if priorities[heap[child]] <= priorities[last]:
                break
            self.put(heap[child], slot)
            slot = child
        self.put(last, slot)
        priorities[top] = 0
        return top

    def put(self, state: int, slot: int) -> None:
        self.heap[slot], self.slots[state] = state, slot
