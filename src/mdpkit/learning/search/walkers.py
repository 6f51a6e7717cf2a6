"""Environments that can be put back in a chosen state, and that tell states apart."""

from copy import deepcopy
from typing import Any

import numpy as np

from mdpkit.compiling.structs import Struct, in_python
from mdpkit.learning.environments.compiled import CompiledWorld
from mdpkit.learning.environments.space import Space
from mdpkit.models.observations import as_label


class Walker(Struct):
    """A world whose state is its place, as a sampled model's is."""

    def __init__(self, world: Any, space: Space, **fields: Any) -> None:
        super().__init__(space=space, world=world.handle(), **fields)
        self.whole_world = world

    def set_root(self, state: Any) -> None:
        """Note the state, as the simulator's functions take it, that `restart` goes back to."""

    def restart(self) -> None:
        pass

    def identity(self, place: int) -> int:
        """Return a number that tells the latest state from others."""
        return place


class CompiledWalker(Walker):
    """Copies the words of a compiled simulator's state, and hashes them."""

    lends_arrays = True

    def __init__(self, world: CompiledWorld, space: Space) -> None:
        words = world.words_of("state")
        super().__init__(world, space, words=words, root=words.copy())

    def set_root(self, state: Any) -> None:
        world = self.whole_world
        if isinstance(world.state, np.ndarray):
            world.state[:] = state
        else:
            world.state = state
        if not np.array_equal(_flat(world.state), _flat(state)):
            raise ValueError
        self.root[:] = self.words

    def restart(self) -> None:
        for k in range(len(self.words)):
            self.words[k] = self.root[k]

    def identity(self, place: int) -> int:
        mixed = np.uint64(0)
        for k in range(len(self.words)):
            mixed = (mixed ^ np.uint64(self.words[k])) * np.uint64(0x9E3779B97F4A7C15)
            mixed ^= mixed >> np.uint64(32)
        return int(np.int64(mixed))


def _flat(state: Any) -> list[Any]:
    label = as_label(state)
    return [x for part in label for x in _flat(part)] if isinstance(label, tuple) else [label]


class InterpretedWalker(Walker):
    """Copies a plain simulator's state, and numbers the states that it meets."""

    def set_root(self, state: Any) -> None:
        self.root, self.numbers = state, dict[Any, int]()

    @in_python
    def restart(self) -> None:
        self.whole_world.stepper.state = deepcopy(self.root)

    @in_python
    def identity(self, place: int) -> int:
        label = as_label(self.whole_world.stepper.state)
        try:
            return self.numbers.setdefault(label, len(self.numbers))
        except TypeError:
            raise self.space.fault(f"the state {label!r} is not hashable. Use a tuple.") from None


def walker_for(world: Any, space: Space) -> Walker:
    """Return the walker that fits a kind of world."""
    if isinstance(world, CompiledWorld):
        return CompiledWalker(world, space)
    return (InterpretedWalker if world.is_interpreted else Walker)(world, space)
