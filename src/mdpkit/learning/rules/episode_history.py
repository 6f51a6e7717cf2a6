"""The steps of the current episode, for rules that look back."""

from typing import Any

import numpy as np

from mdpkit.compiling.structs import Struct, in_python
from mdpkit.learning.rules.learner import Step
from mdpkit.learning.storage import enlarge, keys

_ENTRY = np.dtype(
    [
        ("state", "i8"),
        ("action", "i8"),
        ("reward", "f8"),
        ("discount", "f8"),
        ("ratio", "f8"),
        ("total", "f8"),
        ("advantage", "f8"),
        ("counts", "i8"),
        ("step_size", "f8"),
    ]
)


class History(Struct):
    """The latest `span` steps of the episode, or all of them, by their age."""

    saved_keys = keys("entries")
    grows = ("entries",)

    def __init__(self, span: int | None = None) -> None:
        size = 64 if span is None else 1 << span.bit_length()
        super().__init__(entries=np.zeros(size, _ENTRY), keeps_all=span is None)

    def at(self, age: int) -> Any:
        """Return a step's entry, which can be read and written."""
        return self.entries[age & (len(self.entries) - 1)]

    def add(self, step: Step) -> Any:
        """Remember a step, and return its entry."""
        if self.keeps_all and step.age == len(self.entries):
            self.grow()
        entry = self.at(step.age)
        entry.state, entry.action, entry.reward = step.state, step.action, step.reward
        entry.discount, entry.step_size = step.discount, step.step_size
        return entry

    @in_python
    def grow(self) -> None:
        enlarge(self, "entries", 2 * len(self.entries))
