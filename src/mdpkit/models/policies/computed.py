"""Policies for computed models, which hold nothing per pair unless the caller gives that."""

from collections.abc import Hashable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.models.building.assembly import numbers
from mdpkit.models.building.validation import Namer, repaired_probabilities
from mdpkit.models.computed.model import ComputedMDP
from mdpkit.models.policies.policy import Policy
from mdpkit.models.rows import Floats, Ints, Rows, frozen, make_rows
from mdpkit.runtime import memory_budget


class ComputedPolicy(Policy):
    """One pair for each state, a `matrix` of π(a | s), or with neither the uniform policy."""

    mdp: Any

    def __init__(
        self, mdp: ComputedMDP, choices: Ints | None = None, matrix: Floats | None = None
    ) -> None:
        self.mdp, self.matrix, self.is_deterministic = mdp, matrix, choices is not None
        if choices is not None:
            self.choices = frozen(choices, np.int64)

    @cached_property
    def choices(self) -> Ints:
        choices, block = np.full(len(self.mdp.states), -1), self.mdp.block()
        for rows in block.over(range(len(choices))):
            states, pairs = rows.pair_states(), block.pairs[: len(rows.rewards)]
            order = np.lexsort((-self.weights_in(rows, pairs), states))
            likeliest = order[rows.first_pair[:-1][np.diff(rows.first_pair) > 0]]
            choices[states[likeliest]] = pairs[likeliest]
        return frozen(choices, np.int64)

    @cached_property
    def weights(self) -> Floats:
        return self.mdp.rows

    def weights_in(self, rows: Rows, pairs: Ints) -> Floats:
        """Return π(a | s) for some rows, given their pairs, if the policy mixes."""
        counts = np.diff(rows.first_pair)
        if self.matrix is None:
            return 1 / np.repeat(counts, counts)
        weights, given = self.matrix.reshape(-1)[pairs], self.matrix[rows.first_state :]
        stray = (given[: len(counts)] != 0) & (counts > 0)[:, None]
        stray.reshape(-1)[pairs - rows.first_state * stray.shape[1]] = False
        for place, action in np.argwhere(stray)[:1].tolist():
            self.mdp.outcomes(rows.first_state + place, self.mdp.action_labels[action])
        acting, used = np.flatnonzero(counts), np.flatnonzero(weights)
        starts = np.searchsorted(used, np.append(rows.first_pair[acting], len(pairs)))
        mixtures = make_rows([0, len(acting)], starts, 0 * used, weights[used], 0 * acting)
        names = Namer(lambda k: f"the policy in state {rows.first_state + acting[k]}")
        weights[used] = repaired_probabilities(mixtures, None, 1, names, False, 0.0)[0]
        return weights

    def probabilities(self, state: Hashable) -> dict[Any, float]:
        index = self.mdp.states.index(state)
        if self.is_deterministic:
            return {self.action(state): 1.0} if self.choices[index] >= 0 else {}
        rows, pairs, _ = self.mdp.rows_of(index)
        weights = zip(pairs, self.weights_in(rows, pairs).tolist(), strict=True)
        return {self.mdp.action_of(pair): weight for pair, weight in weights if weight}

    def _repr_html_(self) -> Any:
        return None


def _from_positions(mdp: ComputedMDP, positions: Any) -> ComputedPolicy:
    first_pairs = np.arange(len(mdp.states)) * len(mdp.action_labels)
    return ComputedPolicy(mdp, np.where(mdp.is_terminal, -1, first_pairs + positions))


def _from_entries(mdp: ComputedMDP, entry_of: Any) -> ComputedPolicy:
    labels, n, matrix = mdp.action_labels, len(mdp.states), None
    positions = np.zeros(n, np.int64)
    for state in map(int, np.flatnonzero(~mdp.is_terminal)):
        try:
            entry = entry_of(state)
        except KeyError:
            raise ModelError(f"The policy has no action for state {state}.") from None
        if not isinstance(entry, Mapping):
            positions[state] = labels.index(entry)
            continue
        if matrix is None:
            memory_budget.require(
                8 * n * len(labels), "A policy that mixes", "Give one action a state."
            )
            matrix = np.zeros((n, len(labels)))
        positions[state] = -1
        weights = numbers(list(entry.values()), "policy's probabilities")
        matrix[state, [labels.index(action) for action in entry]] = weights
    if matrix is None:
        return _from_positions(mdp, positions)
    matrix[positions >= 0, positions[positions >= 0]] = 1
    return ComputedPolicy(mdp, matrix=matrix)


def policy_of(mdp: ComputedMDP, rule: Any) -> ComputedPolicy:
    """Return whatever `Policy` accepts as a policy of a computed model."""
    n, labels = len(mdp.states), mdp.action_labels
    if isinstance(rule, ComputedPolicy):
        if rule.mdp is mdp:
            return rule
        if rule.mdp.states == mdp.states and rule.mdp.action_labels == labels:
            if not rule.is_deterministic:
                return ComputedPolicy(mdp, matrix=rule.matrix)
            if not (rule.choices[~mdp.is_terminal] < 0).any():
                return _from_positions(mdp, rule.choices % len(labels))
    if isinstance(rule, np.ndarray) and rule.ndim == 2:
        if rule.shape != (shape := (n, len(labels))):
            raise ModelError(f"A policy's matrix must have shape {shape}, not {rule.shape}.")
        return ComputedPolicy(mdp, matrix=numbers(rule, "policy's probabilities").copy())
    if hasattr(rule, "items") or callable(rule):
        return _from_entries(mdp, rule.__getitem__ if hasattr(rule, "items") else rule)
    if not hasattr(rule, "__len__") or len(rule) != n:
        raise ModelError(f"A policy must be a mapping, a function, or a sequence of {n} actions.")
    if isinstance(rule, np.ndarray) and rule.dtype.kind in "iu" and labels == range(len(labels)):
        for action in rule[((rule < 0) | (rule >= len(labels))) & ~mdp.is_terminal][:1].tolist():
            labels.index(action)
        return _from_positions(mdp, rule.astype(np.int64))
    return _from_entries(mdp, rule.__getitem__)
