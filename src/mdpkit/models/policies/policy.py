"""Policies: what to do in each state."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.models import display
from mdpkit.models.kinds import check_known
from mdpkit.models.mdp import MDP
from mdpkit.models.policies.actors import (
    Actor,
    Lookup,
    Matrix,
    Uniform,
    actor_of,
    normalized,
    unavailable,
    weights_of,
)
from mdpkit.models.rows import Floats, Ints, frozen
from mdpkit.models.settings import probability


class Policy(Mapping[Any, Any]):
    """A deterministic or stochastic rule for acting in a model.

    It reads like a dictionary over the states that have actions. An entry is an action, or a
    dictionary of probabilities where the policy mixes several. ``np.array(policy)`` holds each
    state's most likely action, in the order of ``mdp.states``.

    Parameters
    ----------
    mdp : MDP
    rule : mapping, sequence, callable, Series, data frame or result
        For each state that has actions, an action or a mapping of actions to probabilities. A
        sequence follows the order of ``mdp.states``; a matrix holds π(a | s), with a column for
        each of ``mdp.action_labels``. A Series is read by its index. A data frame has the columns
        state, action and perhaps probability; or states down and actions across. A solution or a
        run stands for its policy.

    Attributes
    ----------
    choices : ndarray
        The row of each state's most likely action, or −1 in a terminal state.
    weights : ndarray
        The probability π(a | s) of each row of the model.

    Examples
    --------
    >>> mdp = MDP.from_rows([("s", "go", "s", 1, 1), ("s", "rest", "s", 1, 0)], discount=0.9)
    >>> Policy(mdp, {"s": "go"})["s"], Policy.uniform(mdp)["s"]
    ('go', {'go': 0.5, 'rest': 0.5})
    """

    mdp: MDP

    #: The subclass that holds the policies of each kind of model other than `MDP`.
    _kinds: ClassVar[dict[type, type["Policy"]]] = {}

    def __init_subclass__(cls, model: type | None = None) -> None:
        if model is not None:
            Policy._kinds[model] = cls

    def __init__(self, mdp: MDP, rule: Any) -> None:
        if _kind_for(mdp) is not Policy:
            raise ModelError(
                "Policy takes an MDP. For a computed or factored one, use Policy.of(model, rule)."
            )
        vars(self).update(vars(Policy.of(mdp, rule)))

    @staticmethod
    def of(mdp: MDP, rule: Any) -> "Policy":
        """Return `rule` as a policy of `mdp`, without work if it already is one.

        None is the only policy of a Markov chain.
        """
        kind = _kind_for(mdp)
        if rule is None:
            if not (only := kind._uniform(mdp)).is_deterministic:
                raise ModelError(
                    "There is no policy, and this model has a choice of actions. "
                    "Policy.uniform(mdp) acts at random."
                )
            return only
        if (native := kind._native(mdp, rule)) is not None:
            return native
        actor = actor_of(rule, mdp.states, mdp.action_labels)
        if isinstance(own := getattr(actor, "policy", actor), Policy):
            actor = own
            if own.mdp is mdp:
                return own
        if isinstance(actor, Lookup):
            for state in actor.entries:
                mdp.states.index(state)
        return kind._uniform(mdp) if isinstance(actor, Uniform) else kind._read(mdp, actor)

    @staticmethod
    def uniform(mdp: MDP) -> "Policy":
        """Return the policy that picks each available action equally often."""
        return _kind_for(mdp)._uniform(mdp)

    @staticmethod
    def from_choices(mdp: MDP, choices: Ints) -> "Policy":
        """Return the policy that takes row ``choices[s]`` in state s; the rows are trusted."""
        held = {"choices": frozen(choices, np.int64), "is_deterministic": True}
        return _kind_for(mdp)._holding(mdp, **held)

    @staticmethod
    def from_weights(mdp: MDP, weights: Floats) -> "Policy":
        """Return the policy with the given probability for each row of the model."""
        weights = normalized(weights, mdp.rows.first_pair, mdp.states.__getitem__)
        return Policy._holding(mdp, weights=frozen(weights, float))

    @classmethod
    def _uniform(cls, mdp: Any) -> "Policy":
        counts = np.diff(mdp.rows.first_pair)
        return cls._holding(mdp, weights=frozen(1 / np.repeat(counts, counts), float))

    @classmethod
    def _native(cls, mdp: Any, rule: Any) -> "Policy | None":
        """Read a rule that has a form which only this kind of model knows."""
        return None

    @classmethod
    def _read(cls, mdp: Any, actor: Actor) -> "Policy":
        if isinstance(actor, Policy) and _same_pairs(actor.mdp, mdp):
            return cls._holding(mdp, **vars(actor))
        if isinstance(actor, Matrix):
            return cls.from_weights(mdp, _weights_of_matrix(mdp, actor.matrix))
        weights, first = np.zeros(len(mdp.pair_actions)), mdp.rows.first_pair.tolist()
        labels = mdp.action_labels.take(mdp.pair_actions).tolist()
        for state, start, stop in zip(mdp.states, first, first[1:], strict=False):
            if actions := labels[start:stop]:
                entry = actor.decide(state, actions)
                # Labels may know an action by another name too.
                if (code := mdp.action_labels.find(entry)) is not None:
                    entry = mdp.action_labels[code]
                weights[start:stop] = weights_of(entry, state, actions)
        return cls.from_weights(mdp, weights)

    @classmethod
    def _holding(cls, model: MDP, /, **fields: Any) -> Self:
        policy = cls.__new__(cls)
        vars(policy).update(fields, mdp=model)
        return policy

    @cached_property
    def weights(self) -> Floats:
        weights = np.zeros(len(self.mdp.pair_actions))
        weights[self.choices[self.choices >= 0]] = 1
        return frozen(weights, float)

    @cached_property
    def choices(self) -> Ints:
        first_pair, acting = self.mdp.rows.first_pair, ~self.mdp.is_terminal
        choices = np.full(len(acting), -1)
        if acting.any():
            starts = first_pair[:-1][acting]
            largest = np.repeat(
                np.maximum.reduceat(self.weights, starts), np.diff(first_pair)[acting]
            )
            likeliest = np.flatnonzero(self.weights == largest)
            choices[acting] = likeliest[np.searchsorted(likeliest, starts)]
        return frozen(choices, np.int64)

    @cached_property
    def is_deterministic(self) -> bool:
        """Whether the policy takes one action in every state."""
        return bool(np.count_nonzero(self.weights) == len(self))

    def action(self, state: Hashable) -> Any:
        """Return the most likely action in a state, or None in a terminal one."""
        pair = self.choices[self.mdp.states.index(state)]
        return self.mdp.action_of(pair) if pair >= 0 else None

    def probabilities(self, state: Hashable) -> dict[Any, float]:
        """Return π(a | s) for each action that the policy may take in a state."""
        pairs, weights = self.mdp.pairs(state), self.weights
        return {self.mdp.action_of(k): float(weights[k]) for k in pairs if weights[k] > 0}

    def decide(self, state: Any, actions: Sequence[Any], step: int = 0) -> Any:
        """Return the entry for a state, as every `Actor` does."""
        return Lookup(self).decide(state, actions)

    def softened(self, epsilon: float) -> "Policy":
        """Return the policy that acts uniformly at random with probability `epsilon`."""
        epsilon = probability("epsilon", epsilon)
        mixed = (1 - epsilon) * self.weights + epsilon * Policy.uniform(self.mdp).weights
        return Policy.from_weights(self.mdp, mixed)

    def __getitem__(self, state: Hashable) -> Any:
        if state not in self.mdp.states or not self.mdp.pairs(state):
            raise KeyError(state)
        if self.is_deterministic or len(mixture := self.probabilities(state)) == 1:
            return self.action(state)
        return mixture

    def __iter__(self) -> Iterator[Any]:
        return (self.mdp.states[int(index)] for index in np.flatnonzero(~self.mdp.is_terminal))

    def __len__(self) -> int:
        return int(np.count_nonzero(~self.mdp.is_terminal))

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        """Each state's most likely action, or None. Without this, NumPy would list the states."""
        acting = self.choices >= 0
        chosen = self.mdp.action_labels.take(self.mdp.pair_actions[self.choices[acting]])
        actions = np.empty(len(acting), chosen.dtype if acting.all() else object)
        actions[acting] = chosen
        return actions if dtype is None else actions.astype(dtype)

    def _repr_html_(self) -> str:
        mdp, headline = self.mdp, f"Policy for {len(self):,} states"
        if self.is_deterministic and (layout := mdp.layout) and display.fits_map(mdp):
            return display.html_map(
                headline,
                layout,
                lambda k: [display.arrows(layout, self.probabilities(mdp.states[k]))],
            )
        rows = ((state, *entry) for state in self for entry in self.probabilities(state).items())
        header = "state", "action", "probability"
        return display.html_excerpt(headline, header, rows, int(np.count_nonzero(self.weights)))

    def __repr__(self) -> str:
        shown = [f"{state!r}: {self[state]!r}" for state, _ in zip(self, range(20), strict=False)]
        return f"Policy({{{', '.join(shown)}{', ...' if len(self) > 20 else ''}}})"


def _kind_for(mdp: Any) -> type[Policy]:
    if isinstance(mdp, MDP):
        return Policy
    check_known(mdp)
    return next(kind for model, kind in Policy._kinds.items() if isinstance(mdp, model))


def _same_pairs(a: MDP, b: MDP) -> bool:
    return a is b or (
        isinstance(a, MDP)
        and a.states == b.states
        and a.action_labels == b.action_labels
        and np.array_equal(a.rows.first_pair, b.rows.first_pair)
        and np.array_equal(a.pair_actions, b.pair_actions)
    )


def _weights_of_matrix(mdp: MDP, matrix: Floats) -> Floats:
    available = mdp.rows.pair_states(), mdp.pair_actions
    stray = (matrix != 0) & ~mdp.is_terminal[:, None]
    stray[available] = False
    for state, action in np.argwhere(stray)[:1].tolist():
        label = mdp.states[state]
        raise unavailable(mdp.action_labels[action], label, mdp.actions(label))
    return matrix[available]
