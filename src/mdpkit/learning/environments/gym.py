"""Gymnasium environments."""

import math
from array import array
from itertools import product
from typing import Any

import numpy as np

from mdpkit.errors import Error, ModelError
from mdpkit.learning.environments.interpreted import InterpretedWorld, Translator
from mdpkit.learning.environments.space import Space
from mdpkit.learning.environments.task import Task
from mdpkit.learning.environments.world import CUT, ENDED, GOING
from mdpkit.models.labels import Labels
from mdpkit.models.mdp import MDP
from mdpkit.models.rows import frozen
from mdpkit.runtime.randomness import seed_sequence

#: Observations are listed beforehand if there are at most this many, and else found as they occur.
MOST_LISTED = 200_000


def _parts(space: Any) -> list[Any] | None:
    """Return the spaces of a product's coordinates, or None if this is no product."""
    from gymnasium import spaces

    if isinstance(space, spaces.Tuple):
        return list(space.spaces)
    if isinstance(space, spaces.MultiDiscrete) and space.nvec.ndim == 1:
        return [spaces.Discrete(n, start=s) for n, s in zip(space.nvec, space.start, strict=True)]
    if isinstance(space, spaces.MultiBinary) and len(space.shape) == 1:
        return [spaces.Discrete(2)] * space.shape[0]
    return None


def _count(space: Any) -> float:
    """Return how many members a space has, or inf unless it is discrete."""
    from gymnasium.spaces import Discrete

    if (parts := _parts(space)) is not None:
        return math.prod(_count(part) for part in parts)
    return float(space.n) if isinstance(space, Discrete) else math.inf


def _members(space: Any) -> Any:
    if (parts := _parts(space)) is not None:
        return tuple(product(*map(_members, parts)))
    return range(int(space.start), int(space.start + space.n))


def hashable(observation: Any) -> Any:
    """Return a discrete observation as Python numbers and tuples."""
    if isinstance(observation, np.ndarray | np.generic):
        observation = observation.tolist()
    if isinstance(observation, list | tuple):
        return tuple(map(hashable, observation))
    return observation


def gymnasium_task(env: Any, discount: float) -> Task:
    """Describe an environment from its spaces."""
    from gymnasium.spaces import Box

    seen, states, bounds = env.observation_space, None, None
    if _count(env.action_space) > MOST_LISTED:
        raise ModelError(
            f"The actions must be a discrete space of at most {MOST_LISTED:,} members, not "
            f"{env.action_space}. Wrap the environment in an ActionWrapper that offers a few."
        )
    if isinstance(seen, Box):
        bounds = np.stack([seen.low.ravel(), seen.high.ravel()], 1).astype(float)
        # The largest float32 is a common way to write "unbounded".
        bounds = frozen(np.where(np.abs(bounds) < 1e37, bounds, np.copysign(np.inf, bounds)), float)
    elif _count(seen) <= MOST_LISTED:
        states = Labels(_members(seen))
    elif _count(seen) == math.inf:
        raise ModelError(
            f"The observations must be discrete or a Box, not {seen}. "
            "Wrap the environment in gymnasium.wrappers.FlattenObservation."
        )
    actions = Labels(_members(env.action_space), "action")
    return Task(env, GymWorld, discount, states, actions, bounds)


def published_model(task: Task) -> MDP | None:
    """Return the model in the environment's own table, if it has one that can be trusted."""
    from mdpkit.formats.gymnasium.reader import from_gymnasium

    try:
        return from_gymnasium(task.source, discount=task.discount)
    except Error:
        return None


class _Stepper(Translator):
    """Keeps the episode's first random state and its actions, from which it can be replayed."""

    def __init__(self, task: Task, space: Space, seed: int) -> None:
        super().__init__(space)
        self.env, self.core = task.source, task.source.unwrapped
        self.seed = int(seed_sequence(seed, 1).generate_state(1, np.uint64)[0])
        self.actions = list(task.actions)
        if (dtype := self.env.action_space.dtype) is not None and _parts(self.env.action_space):
            self.actions = [np.array(action, dtype) for action in self.actions]
        self.taken = array("B" if len(self.actions) < 256 else "I")
        self.episodes, self.first_bits = 0, None

    def locate(self, seen: Any, ended: bool) -> int:
        return self.space.locate(hashable(seen), ended)

    def reset(self) -> int:
        if self.episodes:
            self.first_bits = self.core.np_random.bit_generator.state
        del self.taken[:]
        seen = self.env.reset(seed=None if self.episodes else self.seed)[0]
        self.episodes += 1
        return self.place(seen, False)

    def step(self, place: int, action: int) -> tuple[int, float, int]:
        seen, reward, ended, cut, _ = self.env.step(self.actions[action])
        self.taken.append(action)
        status = ENDED if ended else CUT if cut else GOING
        return self.place(seen, ended), self.reward(reward), status

    def checkpoint(self) -> Any:
        return {
            "episodes": self.episodes,
            "bits": self.first_bits,
            "taken": self.taken.tolist(),
            "seen": hashable(self.latest),
        }

    def restore(self, checkpoint: Any) -> None:
        if not checkpoint["episodes"]:
            return
        self.reset()
        if checkpoint["bits"] is not None:
            self.core.np_random.bit_generator.state = checkpoint["bits"]
            self.reset()
        for action in checkpoint["taken"]:
            self.step(0, action)
        self.episodes = checkpoint["episodes"]
        if hashable(self.latest) != hashable(checkpoint["seen"]):
            raise ModelError(
                "The run cannot be resumed: replaying its last episode led to another state. The "
                "environment differs, or draws random numbers from outside its np_random."
            )


class GymWorld(InterpretedWorld):
    """A Gymnasium environment. Its first reset is seeded, and later ones follow on."""

    stepper_class = _Stepper

    @staticmethod
    def example(task: Task) -> Any:
        return task.source.reset(seed=0)[0]
