"""Policies that are given to a run, to be followed or to have their values estimated."""

from collections.abc import Hashable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from mdpkit.compiling.structs import Struct, in_python
from mdpkit.errors import ModelError
from mdpkit.learning.environments.space import Space
from mdpkit.models.labels import name_some
from mdpkit.models.mdp import MDP
from mdpkit.models.policies.policy import Policy
from mdpkit.models.rows import Floats
from mdpkit.runtime.randomness import Random


def chances(policy: Any, state: Any, actions: Sequence[Hashable], states: Any = None) -> Floats:
    """Return π(a | state) for each action. A policy of None is uniform."""
    if policy is None:
        return np.full(len(actions), 1 / len(actions))
    if hasattr(policy, "probabilities"):
        entry = policy.probabilities(state)
    elif hasattr(policy, "action"):
        entry = policy.action(state)
    elif callable(policy):
        entry = policy(state)
    elif hasattr(policy, "items") and isinstance(state, Hashable):
        if state not in policy:
            raise ModelError(f"The policy has no action for state {state!r}.")
        entry = policy[state]
    elif states is not None and hasattr(policy, "__len__") and len(policy) == len(states):
        entry = policy[states.index(state)]
    else:
        raise ModelError("The policy must be a mapping, a function, a run or a solution.")
    result = np.zeros(len(actions))
    for action, weight in entry.items() if isinstance(entry, Mapping) else [(entry, 1.0)]:
        if not isinstance(weight, Real) or not 0 <= float(weight) <= 1:
            raise ModelError(f"In state {state!r}, the policy's probabilities are {entry!r}.")
        if weight and (not isinstance(action, Hashable) or action not in actions):
            raise ModelError(
                f"The policy takes action {action!r} in state {state!r}, where the actions are "
                f"{name_some(actions)}."
            )
        if weight:
            result[actions.index(action)] = weight
    if abs(result.sum() - 1) > 1e-6:
        raise ModelError(f"In state {state!r}, the policy's probabilities sum to {result.sum():g}.")
    return result / result.sum()


def policy_on(mdp: MDP, policy: Any) -> Policy:
    """Return a given policy as a `Policy` of a model."""
    if policy is None:
        return Policy.uniform(mdp)
    return Policy.of(mdp, policy)


class Given(Struct):
    """A target policy π and the behaviour b that is followed in its stead, which may be π itself.

    Each state's probabilities are asked for when it is first met; or at every step, if states are
    anonymous.
    """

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
        self.policies = [policy] if behavior is None else [policy, behavior]
        if any(hasattr(given, "horizon") for given in self.policies):
            raise ModelError(
                "A finite-horizon plan acts differently at each step, so it is not one policy. "
                "Pass plan.policy to follow its first step throughout."
            )
        if isinstance(mdp := space.task.source, MDP):
            self._store(slice(None), [policy_on(mdp, given).weights for given in self.policies])
            self.known[:] = True

    def choose(self, place: int) -> int:
        """Sample b, and set `ratio` to ρ = π(A | S) / b(A | S)."""
        if not self.known[place]:
            self.ask(place)
        first, left, chosen = self.space.first(place), self.random.uniform(), 0
        for action in range(self.space.n_actions(place)):
            if self.behavior[first + action] > 0 and left >= 0:
                chosen, left = action, left - self.behavior[first + action]
        self.ratio = self.target[first + chosen] / self.behavior[first + chosen]
        return chosen

    @in_python
    def ask(self, place: int) -> None:
        space = self.space
        state, actions = space.label(place), space.actions(place)
        found = [chances(given, state, actions, space.task.states) for given in self.policies]
        self._store(space.pairs(place), found)
        self.known[place] = not space.anonymous or all(x is None for x in self.policies)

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
