"""Policies for models that are not stored. They hold nothing per pair unless that is given."""

from collections.abc import Hashable
from functools import cached_property
from typing import Any, cast

import numpy as np

from mdpkit.models.policies.actors import (
    Actor,
    Function,
    InOrder,
    Lookup,
    Matrix,
    is_mixture,
    normalized,
    weights_of,
)
from mdpkit.models.policies.policy import Policy
from mdpkit.models.rows import Floats, Ints, Rows, frozen
from mdpkit.models.unstored import UnstoredMDP
from mdpkit.runtime import memory_budget


class UnstoredPolicy(Policy, model=UnstoredMDP):
    """One pair for each state, a `matrix` of π(a | s), or with neither the uniform policy."""

    mdp: Any
    matrix: Floats | None = None

    @classmethod
    def _uniform(cls, mdp: Any) -> Policy:
        return cls._mixing(mdp, None)

    @classmethod
    def _mixing(cls, mdp: UnstoredMDP, matrix: Floats | None) -> Policy:
        return cls._holding(cast(Any, mdp), matrix=matrix, is_deterministic=False)

    @classmethod
    def _native(cls, mdp: Any, rule: Any) -> Policy | None:
        positions = mdp.positions_for(rule)
        return None if positions is None else _from_positions(mdp, positions)

    @classmethod
    def _read(cls, mdp: Any, actor: Actor) -> Policy:
        labels, acting = mdp.action_labels, ~mdp.is_terminal
        if isinstance(actor, Matrix):
            return cls._mixing(mdp, actor.matrix.copy())
        if isinstance(actor, Policy) and _same_labels(actor.mdp, mdp):
            if isinstance(actor, cls) and not actor.is_deterministic:
                return cls._mixing(mdp, actor.matrix)
            if actor.is_deterministic and acting.any() and (actor.choices[acting] >= 0).all():
                return _from_positions(mdp, actor.mdp.pair_actions[actor.choices])
        codes = actor.entries if isinstance(actor, InOrder) else None
        is_coded = isinstance(codes, np.ndarray) and codes.dtype.kind in "iu"
        if codes is not None and is_coded and labels == range(len(labels)):
            for action in codes[((codes < 0) | (codes >= len(labels))) & acting][:1].tolist():
                labels.index(action)
            return _from_positions(mdp, codes.astype(np.int64))
        return _from_entries(mdp, actor)

    @cached_property
    def choices(self) -> Ints:
        choices = np.full(len(self.mdp.states), -1)
        for rows, pairs, _ in self.mdp.pieces(range(len(choices))):
            states = rows.pair_states()
            order = np.lexsort((-self.weights_in(rows, pairs), states))
            likeliest = order[rows.first_pair[:-1][np.diff(rows.first_pair) > 0]]
            choices[states[likeliest]] = pairs[likeliest]
        return frozen(choices, np.int64)

    @cached_property
    def weights(self) -> Floats:
        return self.mdp.rows

    def first_choices(self) -> Ints:
        """Return choices to sweep with. If the policy mixes, they only tell which states act."""
        if self.is_deterministic:
            return self.choices.copy()
        return np.where(self.mdp.is_terminal, -1, 0)

    def pairs_taken(self) -> Ints:
        """Return the pairs that have a chance, in order. The policy must not be the uniform one."""
        if self.matrix is None:
            return self.choices[self.choices >= 0]
        return np.flatnonzero((self.matrix != 0) & ~self.mdp.is_terminal[:, None])

    def weights_in(self, rows: Rows, pairs: Ints) -> Floats:
        """Return π(a | s) for some rows, given their pairs, if the policy mixes."""
        counts, states = np.diff(rows.first_pair), self.mdp.states
        if self.matrix is None:
            return 1 / np.repeat(counts, counts)
        weights, given = self.matrix.reshape(-1)[pairs], self.matrix[rows.first_state :]
        stray = (given[: len(counts)] != 0) & (counts > 0)[:, None]
        stray.reshape(-1)[pairs - rows.first_state * stray.shape[1]] = False
        for place, action in np.argwhere(stray)[:1].tolist():
            self.mdp.outcomes(states[rows.first_state + place], self.mdp.action_labels[action])
        return normalized(weights, rows.first_pair, lambda place: states[rows.first_state + place])

    def probabilities(self, state: Hashable) -> dict[Any, float]:
        index = self.mdp.states.index(state)
        if self.is_deterministic:
            return {self.action(state): 1.0} if self.choices[index] >= 0 else {}
        rows, pairs, _ = self.mdp.rows_of(index)
        weights = zip(pairs, self.weights_in(rows, pairs).tolist(), strict=True)
        return {self.mdp.action_of(pair): weight for pair, weight in weights if weight}

    def _repr_html_(self) -> Any:
        return None


def _same_labels(a: Any, b: UnstoredMDP) -> bool:
    return a.states == b.states and a.action_labels == b.action_labels


def _from_positions(mdp: Any, positions: Any) -> Policy:
    first_pairs = np.arange(len(mdp.states)) * len(mdp.action_labels)
    return Policy.from_choices(mdp, np.where(mdp.is_terminal, -1, first_pairs + positions))


def _from_entries(mdp: UnstoredMDP, actor: Actor) -> Policy:
    labels, n, matrix = mdp.action_labels, len(mdp.states), None
    positions = np.zeros(n, np.int64)
    # Listing a state's actions is dear, and these actors do not look at them.
    is_blind = isinstance(actor, Function | InOrder | Lookup | Policy)
    for state in map(int, np.flatnonzero(~mdp.is_terminal)):
        label = mdp.states[state]
        entry = actor.decide(label, labels if is_blind else mdp.actions(label))
        if not is_mixture(entry):
            positions[state] = labels.index(entry)
            continue
        if matrix is None:
            memory_budget.require(
                8 * n * len(labels), "A policy that mixes", "Give one action a state."
            )
            matrix = np.zeros((n, len(labels)))
        positions[state], matrix[state] = -1, weights_of(entry, label, labels)
    if matrix is None:
        return _from_positions(mdp, positions)
    matrix[positions >= 0, positions[positions >= 0]] = 1
    return UnstoredPolicy._mixing(mdp, matrix)
