"""Environments that are written in plain Python."""

from collections.abc import Callable
from copy import deepcopy
from numbers import Integral
from typing import Any

import numpy as np

from mdpkit.compiling.structs import in_python
from mdpkit.learning.environments.space import Space
from mdpkit.learning.environments.task import Task
from mdpkit.learning.environments.world import ENDED, GOING, World
from mdpkit.models.simulator import Simulator
from mdpkit.runtime.randomness import generator


class Translator:
    """Turns what Python code returns into places and rewards, or into errors that name the step.

    It is a plain class, because the attributes of a struct are slower to set.
    """

    def __init__(self, space: Space) -> None:
        self.space, self.places, self.sign = space, space.places, space.task.sign
        self.observation, self.anonymous, self.latest = space.observation, space.anonymous, None
        space.latest = lambda: self.latest

    def place(self, seen: Any, ended: bool) -> int:
        """Return the place of an observation."""
        self.latest = seen
        if not self.anonymous:
            try:
                return self.places[seen]
            except (KeyError, TypeError):
                pass
            return self.locate(seen, ended)
        if size := len(self.observation):
            try:
                self.observation[:] = np.asarray(seen, float).reshape(size)
            except (TypeError, ValueError):
                if not ended:
                    raise self.space.fault(f"the state {seen!r} is not {size} numbers.") from None
                self.observation[:] = np.nan
        return 0

    def locate(self, seen: Any, ended: bool) -> int:
        return self.space.locate(seen, ended)

    def reward(self, reward: Any) -> float:
        """Return a reward as a float to be maximised."""
        try:
            return float(self.sign * reward)
        except (TypeError, ValueError, OverflowError):
            raise self.space.fault(f"the reward is {reward!r}, not a number.") from None


def named(simulator: Simulator, seen: Any) -> Any:
    """Return the label of what a simulator's functions call `seen`."""
    if not simulator.numbered or (states := simulator.states) is None:
        return seen
    # A position outside the list must not pass for one of its labels.
    inside = isinstance(seen, Integral) and 0 <= int(seen) < len(states)
    return states[int(seen)] if inside else f"number {seen!r}"


def observer(simulator: Simulator) -> Callable[[Any], Any] | None:
    """Return the function from a simulator's state to the label that the learner sees, if any."""
    observe, data = simulator.observe, () if simulator.data is None else (simulator.data,)
    if observe is None and not simulator.numbered:
        return None
    return lambda state: named(simulator, observe(state, *data) if observe else state)


class _Stepper(Translator):
    def __init__(self, task: Task, space: Space, seed: int) -> None:
        super().__init__(space)
        simulator = task.source
        self.simulator, self.rng, self.observe = simulator, generator(seed, 1), observer(simulator)
        self.last = (self.rng,) if simulator.data is None else (self.rng, simulator.data)
        self.state: Any = None
        self.actions: Any = None if callable(simulator.actions) else simulator.actions.items
        if simulator.numbered:
            self.actions = range(len(simulator.actions))

    def reset(self) -> int:
        self.state = state = self.simulator.reset(*self.last)
        return self.place(self.observe(state) if self.observe else state, False)

    def step(self, place: int, action: int) -> tuple[int, float, int]:
        label = (self.actions or self.space.actions(place))[action]
        result = self.simulator.step(self.state, label, *self.last)
        try:
            state, reward, ended = result
            status = ENDED if ended else GOING
        except (TypeError, ValueError):
            raise self.space.fault(
                f"step returned {result!r}, not (next_state, reward, ended)."
            ) from None
        self.state = state
        seen = self.observe(state) if self.observe else state
        return self.place(seen, status == ENDED), self.reward(reward), status

    def checkpoint(self) -> Any:
        return {"rng": self.rng.bit_generator.state, "state": deepcopy(self.state)}

    def restore(self, checkpoint: Any) -> None:
        self.rng.bit_generator.state = checkpoint["rng"]
        self.state = deepcopy(checkpoint["state"])
        if self.anonymous and self.space.clock.age >= 0:
            self.latest = self.observe(self.state) if self.observe else self.state


class InterpretedWorld(World):
    """A `Simulator` whose functions run in the interpreter."""

    is_interpreted = True
    stepper_class: Any = _Stepper

    def __init__(self, task: Task, space: Space, seed: int) -> None:
        super().__init__()
        self.stepper = stepper = self.stepper_class(task, space, seed)
        # Compiled code looks these up by name, and so goes straight to the stepper.
        vars(self).update(reset=stepper.reset, step=stepper.step)

    @in_python
    def reset(self) -> int:
        return self.stepper.reset()

    @in_python
    def step(self, place: int, action: int) -> tuple[int, float, int]:
        return self.stepper.step(place, action)

    @staticmethod
    def example(task: Task) -> Any:
        simulator, observe = task.source, observer(task.source)
        state = simulator.reset(generator(0), *(() if simulator.data is None else [simulator.data]))
        return observe(state) if observe else state

    def checkpoint(self) -> Any:
        return self.stepper.checkpoint()

    def restore(self, checkpoint: Any) -> None:
        self.stepper.restore(checkpoint)
