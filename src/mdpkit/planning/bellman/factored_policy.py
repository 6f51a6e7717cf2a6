"""The operator of a factored model in which each state's one action is to follow a policy."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from mdpkit.models.building.expectation import weighted_means
from mdpkit.models.policies.actors import normalized
from mdpkit.models.rows import Floats, Ints, offsets
from mdpkit.planning.bellman.factored import FactoredOperator
from mdpkit.planning.bellman.operator import Ahead
from mdpkit.planning.bellman.policies import joined, mixed
from mdpkit.planning.bellman.problem import Answer, Problem
from mdpkit.runtime.rounding import allowance


class FactoredPolicyOperator(FactoredOperator):
    """Follows a policy with one action for each state."""

    def __init__(self, policy: Any) -> None:
        super().__init__(policy.mdp)
        self._policy, self._choices = policy, policy.first_choices()

    def _best(self, values: Floats, pad: float) -> tuple[Floats, Ints]:
        return self._followed(values, self._choices, 1, pad), self._choices % self._width

    def climb(self, values: Floats, choices: Ints) -> None:
        return None

    def lift(self, answer: Answer) -> Answer:
        return self._with_doomed(answer)


class FactoredMixtureOperator(FactoredPolicyOperator):
    """Follows a policy that mixes actions. Each sweep reads every pair."""

    def __init__(self, policy: Any) -> None:
        super().__init__(policy)
        self._relative += allowance(self._width)
        nothing, self._error, size = np.zeros(self._tables.dynamics.size), 0.0, 0
        self._rewards, self._sizes = np.zeros((2, len(self._states)))
        for run, weights, rewards in self._weighted(nothing, 1):
            used, starts = weights > 0, offsets((weights > 0).sum(axis=1)[weights.any(axis=1)])
            acting, paid = run.start + np.flatnonzero(weights.any(axis=1)), rewards[used]
            is_lost = np.add.reduceat(paid, starts[:-1]) == -np.inf if len(paid) else paid > 0
            paid, size = np.nan_to_num(paid, neginf=0), size + len(paid)
            means = weighted_means(starts, weights[used], paid)
            self._rewards[acting] = np.where(is_lost, -np.inf, means)
            self._sizes[acting] = weighted_means(starts, weights[used], np.abs(paid))
        cancels = (self._sizes > 2 * np.abs(self._rewards)) & (self._rewards != 0)
        self._error = self._relative * float(self._sizes.max(initial=0, where=cancels))
        self.policy_size = self.policy_size // len(self._states) * size

    def rounding(self) -> tuple[float, float]:
        return self._relative, self._tables.rewards.error + self._error

    def _weighted(self, expected: Floats, paid: float) -> Iterator[tuple[range, Floats, Floats]]:
        """Yield runs of states, π(a | s) in them, and Q for finite `expected` values."""
        mdp, matrix = self.mdp, self._policy.matrix
        for run in self._runs():
            q = self._tables.q(states := self._states[run.start : run.stop], None, expected, paid)
            is_available, acting = q > -np.inf, ~mdp.is_terminal[states]
            stuck = acting & ~is_available.any(axis=1)
            mdp.note_dead_ends(states, -stuck.astype(np.int64))
            if matrix is None:
                weights = is_available | stuck[:, None]
                weights = weights / weights.sum(axis=1, keepdims=True).clip(1)
            else:
                weights = matrix[run.start : run.stop] * acting[:, None]
                owners, actions = np.nonzero((weights != 0) & ~is_available & ~stuck[:, None])
                mdp.check_dead_ends(states[owners[:1]], actions[:1])
                starts, own = offsets(acting * self._width), weights[acting].reshape(-1)
                own = normalized(own, starts, lambda k, at=run.start: mdp.states[at + k])  # type: ignore[misc]
                weights[acting] = own.reshape(-1, self._width)
            yield run, weights, q

    def _mean(self, expected: Floats) -> Floats:
        """Return the policy's mean of the expected values."""
        if (blocked := expected == -np.inf).any():
            means = self._mean(np.where(blocked, 0, expected))
            return np.where(self._mean(blocked.astype(float)) > 0, -np.inf, means)
        parts = self._weighted(expected, 0)
        return np.concatenate([(w * np.where(q > -np.inf, q, 0)).sum(axis=1) for _, w, q in parts])

    def _followed(self, values: Floats, choices: Ints, paid: float, pad: float) -> Floats:
        ahead = self._mean(self._expected(values, pad if paid else 0.0))
        return ahead + self._rewards + pad * self._sizes if paid else np.abs(ahead) + self._sizes

    def ahead(self, choices: Ints) -> Ahead:
        return lambda values: np.where(
            choices < 0, 0, self._mean(self._tables.dynamics.expected(values))
        )

    def rows_of_policy(self, choices: Ints) -> Problem:
        parts = []
        for run, weights, rewards in self._weighted(np.zeros(self._tables.dynamics.size), 1):
            used = (weights > 0) & (choices[run.start : run.stop, None] >= 0)
            pairs = np.flatnonzero(used) + run.start * self._width
            parts.append(mixed(self._problem(run, pairs, rewards[used]), weights[used]))
        return joined(parts)
