"""Simulators whose functions the user has compiled."""

from numbers import Integral, Real
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numba.extending import is_jitted, register_jitable

from mdpkit.compiling import compiled
from mdpkit.compiling.calls import assign
from mdpkit.compiling.structs import Bound, Struct, allocating_entry, in_python
from mdpkit.errors import ModelError
from mdpkit.learning.environments.interpreted import named
from mdpkit.learning.environments.space import Space
from mdpkit.learning.environments.task import Task
from mdpkit.learning.environments.world import ENDED, GOING, World
from mdpkit.learning.storage import keys
from mdpkit.models.simulator import Simulator
from mdpkit.runtime.randomness import generator

_examples: WeakKeyDictionary[Simulator, tuple[Any, Any, Any]] = WeakKeyDictionary()


def is_compiled(simulator: Simulator) -> bool:
    """Whether a simulator can run without the interpreter."""
    functions = simulator.reset, simulator.step, simulator.observe or simulator.step
    return all(map(is_jitted, functions))


@compiled
def _itself(state: Any, data: Any = None) -> Any:
    return state


def _widened(first: Any, second: Any) -> Any:
    """Return a value of the narrowest type that holds both, with 64-bit numbers."""
    ladder: Any = (bool, bool), (Integral, int), (Real, float)
    for kind, convert in ladder:
        if isinstance(first, kind) and isinstance(second, kind):
            return convert(first)
    if isinstance(first, tuple) and isinstance(second, tuple) and len(first) == len(second):
        parts = [_widened(*pair) for pair in zip(first, second, strict=True)]
        if not any(isinstance(part, np.ndarray) for part in parts):
            return type(first)(*parts) if hasattr(first, "_fields") else tuple(parts)
    if isinstance(first, np.ndarray) and np.shape(second) == first.shape and first.ndim == 1:
        return first.astype(float if np.result_type(first, second).kind == "f" else np.int64)
    raise ModelError(
        "The state of a compiled simulator must be a number, a tuple of numbers or a "
        f"one-dimensional array, of one shape throughout; not {first!r} and then {second!r}."
    )


def _as_floats(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_as_floats, value))
    return value.astype(float) if isinstance(value, np.ndarray) else float(value)


def _fresh(value: Any) -> Any:
    return value.copy() if isinstance(value, np.ndarray) else value


def _label(simulator: Simulator, seen: Any) -> Any:
    return tuple(seen.tolist()) if isinstance(seen, np.ndarray) else named(simulator, seen)


def _action_values(simulator: Simulator, labels: Any) -> Any:
    if simulator.numbered:
        return np.arange(len(labels))
    for label in labels:
        if not isinstance(label, Real):
            raise ModelError(
                f"A compiled simulator's actions must be numbers, not {label!r}. With "
                "numbered=True its functions get each action's position in the list instead."
            )
    return np.array(labels, np.int64 if all(isinstance(x, Integral) for x in labels) else float)


def _examples_of(simulator: Simulator) -> tuple[Any, Any, Any]:
    """Take one step, to learn the types of the state, of what is seen of it and of an action."""
    if simulator not in _examples:
        data = () if simulator.data is None else (simulator.data,)
        observe, rng = simulator.observe or (lambda state, *_: state), generator(0)
        start = simulator.reset(rng, *data)
        start, actions = _widened(start, start), simulator.actions
        if callable(actions):
            actions = actions(_label(simulator, observe(start, *data)))
        if not (actions := _action_values(simulator, list(actions))).size:
            raise ModelError(f"At step 1, the episode starts in {start!r}, which has no actions.")
        result = simulator.step(_fresh(start), actions[0], rng, *data)
        if not isinstance(result, tuple) or len(result) != 3 or not isinstance(result[1], Real):
            raise ModelError(
                f"At step 1, step returned {result!r}, not (next_state, reward, ended)."
            )
        state = _widened(start, result[0])
        seen = observe(state, *data)
        _examples[simulator] = state, _widened(seen, seen), actions[:0]
    return _examples[simulator]


class CompiledWorld(World):
    """Calls the user's compiled functions, and finds each state's place in a hash table.

    The table only remembers what `Space.locate` has answered, so it may be emptied at any time.
    """

    action_values: np.ndarray

    lends_arrays = True
    saved_keys = keys("state", "seen", "reals")

    def __init__(self, task: Task, space: Space, seed: int) -> None:
        simulator = task.source
        state, seen, no_actions = _examples_of(simulator)
        items = getattr(task.states, "items", None)
        listed = range(len(items)) if items and simulator.numbered else items
        direct = isinstance(listed, range) and listed.step == 1 and isinstance(seen, int)
        try:
            super().__init__(
                space=space,
                reset_function=simulator.reset,
                step_function=simulator.step,
                observe=simulator.observe or _itself,
                rng=generator(seed, 1),
                data=() if simulator.data is None else (simulator.data,),
                sign=task.sign,
                action_values=no_actions,
                state=_fresh(state),
                seen=_fresh(seen),
                reals=_as_floats(seen),
                words=np.zeros(0, np.int64),
                real_words=np.zeros(0),
                anonymous=space.anonymous,
                first=listed[0] if direct and listed else 0,
                count=len(listed) if direct and listed else 0,
                keys=np.zeros((0, 0), np.int64),
                answers=np.zeros(0, np.int64),
                filled=0,
            )
        except TypeError as error:
            raise ModelError(f"data must hold numbers and contiguous arrays: {error}.") from None
        self.words, self.real_words = self.words_of("seen"), self.words_of("reals").view(float)
        self.simulator, space.latest = simulator, lambda: _fresh(self.seen)
        self._empty_table(256)
        self._name_actions(0)
        space.when_found(self._name_actions)

    def handle(self) -> Struct:
        return Struct(reset=Bound(_reset, self), step=Bound(_step, self))

    def locate(self, ended: bool) -> int:
        words = self.words
        if self.anonymous:
            for k in range(len(self.space.observation)):
                self.space.observation[k] = self.real_words[k]
            return 0
        if 0 <= words[0] - self.first < self.count:
            return words[0] - self.first
        # The last column of a key is 0 in an empty slot, and else says whether the episode ended.
        mark, width, mixed = 1 + ended, len(words), np.uint64(0)
        for k in range(width):
            mixed = (mixed ^ np.uint64(words[k])) * np.uint64(0x9E3779B97F4A7C15)
            mixed ^= mixed >> np.uint64(32)
        mask = len(self.answers) - 1
        slot = int(np.int64(mixed)) & mask
        while self.keys[slot, width]:
            same = self.keys[slot, width] == mark
            for k in range(width):
                same &= self.keys[slot, k] == words[k]
            if same:
                return self.answers[slot]
            slot = (slot + 1) & mask
        return self.ask(slot, ended)

    @in_python
    def ask(self, slot: int, ended: bool) -> int:
        place = self.space.locate(_label(self.simulator, self.seen), ended)
        if place != -1:
            self.keys[slot, :-1], self.keys[slot, -1] = self.words, 1 + ended
            self.answers[slot] = place
            self.filled += 1
            if 2 * self.filled > len(self.answers):
                self._empty_table(4 * len(self.answers))
        return place

    def _empty_table(self, size: int) -> None:
        self.keys = np.zeros((size, len(self.words) + 1), np.int64)
        self.answers, self.filled = np.zeros(size, np.int64), 0

    def _name_actions(self, _place: int) -> None:
        if len(labels := self.space.action_labels) > len(self.action_values):
            values = _action_values(self.simulator, labels)
            if not np.can_cast(values.dtype, self.action_values.dtype):
                raise self.space.fault("whole-number actions meet fractions. Make them all floats.")
            self.action_values = values.astype(self.action_values.dtype)

    @staticmethod
    def example(task: Task) -> Any:
        return _fresh(_examples_of(task.source)[1])

    def checkpoint(self) -> Any:
        return self.rng.bit_generator.state

    def restore(self, checkpoint: Any) -> None:
        self.rng.bit_generator.state = checkpoint


@register_jitable(forceinline=True)
def _enter(world: Any, state: Any) -> None:
    assign(world, "state", state)
    seen = world.observe(world.state, *world.data)
    assign(world, "seen", seen)
    assign(world, "reals", seen)


@allocating_entry
def _reset(world: Any) -> int:
    _enter(world, world.reset_function(world.rng, *world.data))
    return world.locate(False)


@allocating_entry
def _step(world: Any, place: int, action: int) -> tuple[int, float, int]:
    space = world.space
    label = world.action_values[space.pair_actions[space.first_pair[place] + action]]
    state, reward, ended = world.step_function(world.state, label, world.rng, *world.data)
    _enter(world, state)
    return world.locate(bool(ended)), world.sign * reward, ENDED if ended else GOING
