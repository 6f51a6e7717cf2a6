"""A Gymnasium environment together with the policy that acts in it.

The loop sees a process with one action, so the environment's spaces may be of any kind.
"""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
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
        self.remembers = is_fixed and spaces.count(seen) is not None
        self.masks, self.options = spaces.Masks(self.action_space), dict[Any, Any]()
        # The environment may seed its generator with `seed` itself, so this stream must differ.
        self.rng = np.random.default_rng([seed, 1])
        self.trajectory: deque[Transition] = deque(maxlen=played.trajectory_length)
        if self.actions is None and isinstance(self.actor, Uniform):
            raise ModelError(f"The actions {self.action_space} cannot be listed. Pass a policy.")

    def reset(self) -> int:
        self.arrive(*self.env.reset(seed=self.seed))
        self.seed, self.age = None, 0
        if self.available == []:
            raise self.space.fault(f"the episode starts in {self.state!r}, which has no actions.")
        return 0

    def arrive(self, seen: Any, info: Any) -> None:
        self.state = as_label(seen) if self.labels_states else seen
        self.available: Any = self.actions
        if self.actions and (allowed := self.masks.read(seen, info)) is not None:
            self.available = [self.actions[k] for k in np.flatnonzero(allowed).tolist()]

    def mixture(self) -> tuple[list[Any], Any]:
        """Return the actions that the policy may take now, and their probabilities."""
        entry, actions = self.actor.decide(self.state, self.available, self.age), self.available
        names = getattr(self.action_space, "spaces", None)
        if isinstance(entry, Mapping) and isinstance(names, Mapping) and set(entry) == set(names):
            entry = as_label(entry)
        if actions is None:
            if not is_mixture(entry):
                return [entry], None
            actions = list(entry.keys())
        chances = chances_of(entry, self.state, actions)
        taken = np.flatnonzero(chances)
        return [actions[k] for k in taken.tolist()], chances[taken]

    def choose(self) -> Any:
        if self.remembers:
            offered = tuple(self.available) if self.available is not self.actions else None
            if (key := (as_label(self.state), offered)) not in self.options:
                self.options[key] = self.mixture()
            actions, chances = self.options[key]
        else:
            actions, chances = self.mixture()
        if len(actions) == 1:
            return actions[0]
        return actions[chances[:-1].cumsum().searchsorted(self.rng.random(), "right")]

    def step(self, place: int, action: int) -> tuple[int, float, int]:
        label, played = self.choose(), self.played
        # An environment may write each observation into the same array.
        before = self.state.copy() if isinstance(self.state, np.ndarray) else self.state
        try:
            taken = spaces.member(self.action_space, label)
        except (TypeError, ValueError):
            text = f"the policy's action {label!r} does not fit {self.action_space}."
            raise self.space.fault(text) from None
        seen, reward, ended, cut, info = self.env.step(taken)
        self.arrive(seen, None if ended else info)
        self.age, reward = self.age + 1, self.reward(reward)
        ended = bool(ended or self.available == [])
        cut = cut or (isinstance(self.actor, ByStep) and self.age == self.actor.plan.horizon)
        after = self.state.copy() if isinstance(self.state, np.ndarray) else self.state
        self.trajectory.append(Transition(before, label, reward, after, ended, False))
        if self.age == played.patience and not (ended or cut):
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
        return [own._replace(ended=step.ended, cut=step.cut) for own, step in steps]
