"""Policies that are given to a run, to be followed or to have their values estimated."""

from typing import Any

import numpy as np

from mdpkit.compiling.structs import Struct, in_python
from mdpkit.errors import ModelError
from mdpkit.learning.environments.space import Space
from mdpkit.learning.environments.task import Task
from mdpkit.learning.storage import keys
from mdpkit.models.mdp import MDP
from mdpkit.models.policies.actors import Actor, Uniform, actor_of, chances_of
from mdpkit.models.policies.policy import Policy
from mdpkit.models.rows import Floats
from mdpkit.runtime.randomness import Random


def policy_on(mdp: MDP, policy: Any) -> Policy:
    """Return a given policy, or by default the uniform one, as a `Policy` of a model."""
    return Policy.of(mdp, actor_of(policy, mdp.states, mdp.action_labels))


def actor_in(task: Task, policy: Any) -> Actor:
    """Return a given policy, ready to act in a task."""
    has_order = task.states is not None or not callable(task.actions)
    return actor_of(policy, task.states, task.pairs.labels if has_order else None)


class Given(Struct):
    """A target policy π and the behaviour b that is followed in its stead, which may be π itself.

    Each state's probabilities are asked for when it is first met; or at every step, if states are
    anonymous.
    """

    saved_keys = keys("target", "behavior", "known", "ratio")

    def __init__(self, space: Space, random: Random, policy: Any, behavior: Any = None) -> None:
        super().__init__(
            space=space,
            random=random,
            target=space.zeros(),
            behavior=space.zeros(),
            known=space.zeros(False, bool),
            ratio=1.0,
        )
        space.follow(self, "target", "behavior")
        space.follow(self, "known", per_pair=False)
        self.actors = [actor_in(space.task, policy)]
        if behavior is not None:
            self.actors.append(actor_in(space.task, behavior))
        if isinstance(mdp := space.task.source, MDP):
            self._store(slice(None), [Policy.of(mdp, actor).weights for actor in self.actors])
            self.known[:] = True

    def choose(self, place: int) -> int:
        """Sample b, and set `ratio` to ρ = π(A | S) / b(A | S)."""
        if not self.known[place]:
            self.ask(place)
        space, left, chosen = self.space, self.random.uniform(), 0
        for action in range(space.n_actions(place)):
            chance = self.behavior[space.pair(place, action)]
            if chance > 0 and left >= 0:
                chosen, left = action, left - chance
        pair = space.pair(place, chosen)
        self.ratio = self.target[pair] / self.behavior[pair]
        return chosen

    @in_python
    def ask(self, place: int) -> None:
        space, pairs = self.space, self.space.pairs(place)
        state, actions = space.label(place), space.actions(place)
        found = np.zeros((len(self.actors), pairs.stop - pairs.start))
        for row, actor in zip(found, self.actors, strict=True):
            row[space.positions(place)] = chances_of(actor.decide(state, actions), state, actions)
        self._store(pairs, list(found))
        is_constant = not space.masked and all(isinstance(x, Uniform) for x in self.actors)
        self.known[place] = not space.anonymous or is_constant

    def _store(self, pairs: slice, weights: list[Floats]) -> None:
        space = self.space
        self.target[pairs], self.behavior[pairs] = weights[0], weights[-1]
        if len(weights) == 1:
            return
        for pair in np.flatnonzero((weights[0] > 0) & (weights[1] == 0)) + (pairs.start or 0):
            place = np.searchsorted(space.first_pair[: space.n_states + 1], pair, "right") - 1
            raise ModelError(
                f"The policy takes action {space.action_labels[space.pair_actions[pair]]!r} in "
                f"state {space.label(int(place))!r}, and the behavior never does, so its values "
                "cannot be learned. Use a behavior that explores, such as policy.softened(0.1)."
            )
