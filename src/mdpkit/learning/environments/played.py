"""A Gymnasium environment together with the policy that acts in it.

The loop sees a process with one action, so the environment's spaces may be of any kind.
"""

from bisect import bisect
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import accumulate, compress
from typing import Any

import numpy as np

from mdpkit.errors import ConvergenceError, ModelError
from mdpkit.formats.gymnasium import spaces
from mdpkit.learning.environments.gym import listed
from mdpkit.learning.environments.interpreted import InterpretedWorld, Translator
from mdpkit.learning.environments.space import Space
from mdpkit.learning.environments.task import Task
from mdpkit.learning.environments.world import CUT, ENDED, GOING
from mdpkit.models.labels import Labels
from mdpkit.models.observations import as_label
from mdpkit.models.policies.actors import (
    ByStep,
    Function,
    Uniform,
    actor_of,
    chances_of,
    is_mixture,
)
from mdpkit.results.simulation import Transition


@dataclass(frozen=True)
class Played:
    """An environment and a policy.

    Attributes
    ----------
    first_seed : int
        For the environment's first reset.
    verbatim : bool
        Functions and the trajectory get observations as they come, and not as labels.
    patience : int or None
        An episode of this many steps is an error.
    """

    env: Any
    policy: Any
    first_seed: int
    trajectory_length: int
    verbatim: bool = False
    patience: int | None = None

    def task(self, discount: float) -> Task:
        """Return the process that the loop runs."""
        return Task(self, PlayedWorld, discount, Labels(["playing"]), Labels(["act"], "action"))


def _rows(policy: Any) -> int:
    return policy.shape[0] if hasattr(policy, "shape") else len(policy)


def _states_for(policy: Any, space: Any) -> Labels | None:
    """Return the order of a list or a matrix, which may have a model's extra terminal state."""
    if not isinstance(policy, list | tuple | range) and not hasattr(policy, "shape"):
        return None
    states = listed(space, "state")
    if states and isinstance(states.items, range) and _rows(policy) == len(states) + 1:
        return Labels(range(states[0], states[-1] + 2))
    return states


class _Player(Translator):
    def __init__(self, task: Task, space: Space, seed: int) -> None:
        from gymnasium.spaces import Box

        super().__init__(space)
        self.played = played = task.source
        self.env, self.seed = played.env, played.first_seed
        seen, self.action_space = self.env.observation_space, self.env.action_space
        self.actions = listed(self.action_space, "action")
        states = _states_for(played.policy, seen)
        self.actor = actor_of(played.policy, states, self.actions, counts_steps=True)
        self.labels_states = not (played.verbatim or isinstance(seen, Box))
        is_fixed = not isinstance(self.actor, Function | ByStep)
        self.horizon = self.actor.plan.horizon if isinstance(self.actor, ByStep) else None
        self.remembers = is_fixed and spaces.count(seen) is not None
        self.masks, self.menus = spaces.Masks(self.action_space), dict[Any, Any]()
        # The environment may seed its generator with `seed` itself, so this stream must differ.
        self.rng = np.random.default_rng([seed, 1])
        self.trajectory: deque[tuple[Any, ...]] = deque(maxlen=played.trajectory_length)
        if self.actions is None and isinstance(self.actor, Uniform):
            raise ModelError(f"The actions {self.action_space} cannot be listed. Pass a policy.")

    def reset(self) -> int:
        self.arrive(*self.env.reset(seed=self.seed))
        self.seed, self.age = None, 0
        if self.is_stuck:
            raise self.space.fault(f"the episode starts in {self.state!r}, which has no actions.")
        return 0

    def arrive(self, seen: Any, info: Any) -> None:
        self.allowed = None if self.actions is None else self.masks.read(seen, info)
        if self.labels_states and type(seen) is not int:
            seen = as_label(seen)
        # An environment may write each observation into the same array.
        self.state = seen.copy() if isinstance(seen, np.ndarray) else seen
        self.is_stuck = self.allowed is not None and not self.allowed.any()

    def mixture(self) -> tuple[list[Any], Any]:
        """Return the actions that the policy may take now, and their probabilities."""
        actions: Any = self.actions
        if self.allowed is not None:
            actions = list(compress(actions, self.allowed))
        entry = self.actor.decide(self.state, actions, self.age)
        names = getattr(self.action_space, "spaces", None)
        if isinstance(entry, Mapping) and isinstance(names, Mapping) and set(entry) == set(names):
            entry = as_label(entry)
        if actions is None:
            if not is_mixture(entry):
                return [entry], [1.0]
            actions = list(entry.keys())
        elif type(entry) is int and entry in actions:
            return [entry], [1.0]
        chances = chances_of(entry, self.state, actions).tolist()
        return list(compress(actions, chances)), list(filter(None, chances))

    def menu(self) -> tuple[list[Any], list[Any], list[float]]:
        """Return the `mixture` as labels, as members of the space, and as cuts of [0, 1)."""
        labels, chances = self.mixture()
        try:
            members = [spaces.member(self.action_space, label) for label in labels]
        except (TypeError, ValueError):
            text = f"the policy's action {labels[0]!r} does not fit {self.action_space}."
            raise self.space.fault(text) from None
        return labels, members, list(accumulate(chances[:-1]))

    def step(self, place: int, action: int) -> tuple[int, float, int]:
        before, allowed = self.state, self.allowed
        if self.remembers:
            label = before if type(before) is int else as_label(before)
            if (key := (label, None if allowed is None else allowed.tobytes())) not in self.menus:
                self.menus[key] = self.menu()
        labels, members, cuts = self.menus[key] if self.remembers else self.menu()
        choice = bisect(cuts, self.rng.random()) if cuts else 0
        seen, reward, ended, cut, info = self.env.step(members[choice])
        self.arrive(seen, None if ended else info)
        self.age, reward = self.age + 1, self.reward(reward)
        ended, cut = ended or self.is_stuck, cut or self.age == self.horizon
        self.trajectory.append((before, labels[choice], reward, self.state))
        if self.age == self.played.patience and not (ended or cut):
            raise ConvergenceError(
                f"An episode has not ended after {self.age:,} steps, and may never. "
                "Pass max_steps=."
            )
        return 0, reward, ENDED if ended else CUT if cut else GOING


class PlayedWorld(InterpretedWorld):
    """Steps the environment with the policy's actions, and keeps the real states and actions."""

    stepper_class = _Player

    def relabel(self, trajectory: list[Transition]) -> list[Transition]:
        steps = zip(self.stepper.trajectory, trajectory, strict=True)
        return [Transition._make((*own, step.ended, step.cut)) for own, step in steps]
