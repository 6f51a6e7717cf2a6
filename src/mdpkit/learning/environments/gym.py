"""Gymnasium environments."""

from array import array
from dataclasses import replace
from typing import Any

import numpy as np

from mdpkit.errors import Error, ModelError
from mdpkit.formats.gymnasium import spaces
from mdpkit.formats.gymnasium.reader import from_gymnasium
from mdpkit.learning.environments.interpreted import InterpretedWorld, Translator
from mdpkit.learning.environments.space import Space
from mdpkit.learning.environments.task import Task
from mdpkit.learning.environments.world import CUT, ENDED, GOING
from mdpkit.models.labels import Labels
from mdpkit.models.mdp import MDP
from mdpkit.models.observations import as_label
from mdpkit.models.rows import frozen
from mdpkit.runtime.randomness import seed_sequence

#: Observations are listed beforehand if there are at most this many, and else found as they occur.
MOST_LISTED = 200_000


def listed(space: Any, kind: str) -> Labels | None:
    """Return the members of a space, unless it is not discrete or they are too many."""
    count = spaces.count(space)
    return Labels(spaces.members(space), kind) if count and count <= MOST_LISTED else None


def first_seed(seed: int) -> int:
    """Return what a run's seed becomes for the environment's first reset."""
    return int(seed_sequence(seed, 1).generate_state(1, np.uint64)[0])


def gymnasium_task(env: Any, discount: float) -> Task:
    """Describe an environment from its spaces."""
    from gymnasium.spaces import Box

    seen, states, bounds = env.observation_space, None, None
    if (actions := listed(env.action_space, "action")) is None:
        raise ModelError(
            f"The actions must be a discrete space of at most {MOST_LISTED:,} members, not "
            f"{env.action_space}. Wrap the environment in an ActionWrapper that offers a few."
        )
    if isinstance(seen, Box):
        bounds = np.stack([seen.low.ravel(), seen.high.ravel()], 1).astype(float)
        # The largest float32 is a common way to write "unbounded".
        bounds = frozen(np.where(np.abs(bounds) < 1e37, bounds, np.copysign(np.inf, bounds)), float)
    elif spaces.count(seen) is None:
        raise ModelError(
            f"The observations must be discrete or a Box, not {seen}. "
            "Wrap the environment in gymnasium.wrappers.FlattenObservation."
        )
    else:
        states = listed(seen, "state")
    return Task(env, GymWorld, discount, states, actions, bounds, reads_masks=True)


class _Stepper(Translator):
    """Keeps the episode's first random state and its actions, from which it can be replayed."""

    def __init__(self, task: Task, space: Space, seed: int) -> None:
        super().__init__(space)
        self.env, self.core = task.source, task.source.unwrapped
        self.seed = first_seed(seed)
        self.actions = [spaces.member(self.env.action_space, label) for label in task.actions]
        self.masks = spaces.Masks(self.env.action_space) if task.reads_masks else None
        self.everything, self.has_masked = np.ones(len(self.actions), bool), False
        self.taken = array("B" if len(self.actions) < 256 else "I")
        self.episodes, self.first_bits = 0, None

    def locate(self, seen: Any, ended: bool) -> int:
        return self.space.locate(as_label(seen), ended)

    def arrive(self, seen: Any, info: Any, ended: bool) -> int:
        place = self.place(seen, ended)
        if self.masks and not ended:
            allowed = self.masks.read(seen, info)
            if allowed is not None or self.has_masked:
                self.has_masked = True
                self.space.restrict(place, self.everything if allowed is None else allowed)
        return place

    def reset(self) -> int:
        if self.episodes:
            self.first_bits = self.core.np_random.bit_generator.state
        del self.taken[:]
        seen, info = self.env.reset(seed=None if self.episodes else self.seed)
        self.episodes += 1
        return self.arrive(seen, info, False)

    def step(self, place: int, action: int) -> tuple[int, float, int]:
        seen, reward, ended, cut, info = self.env.step(self.actions[action])
        self.taken.append(action)
        status = ENDED if ended else CUT if cut else GOING
        return self.arrive(seen, info, ended), self.reward(reward), status

    def checkpoint(self) -> Any:
        return {
            "episodes": self.episodes,
            "bits": self.first_bits,
            "taken": self.taken.tolist(),
            "seen": as_label(self.latest),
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
        if as_label(self.latest) != as_label(checkpoint["seen"]):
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

    @staticmethod
    def published_model(task: Task) -> MDP | None:
        try:
            return from_gymnasium(task.source, discount=task.discount)
        except Error:
            return None

    @staticmethod
    def tabular(task: Task) -> Task:
        seen = task.source.observation_space
        if task.bounds is None or spaces.count(seen) is None:
            return task
        return replace(task, states=listed(seen, "state"), bounds=None)
