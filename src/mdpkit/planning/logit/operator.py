"""The logit Bellman operator, V(s) = T log Σ_a exp(Q(s, a) / T), for stored and factored models.

To the search and the certificate it is a model with one action in each state. A backup makes that
action the logit mixture, which pays T times its entropy beside the rewards.
"""

import math
from typing import Any

import numpy as np

from mdpkit.compiling import kernel
from mdpkit.models.rows import Floats, Ints, Rows, frozen
from mdpkit.planning.bellman.factored import FactoredOperator
from mdpkit.planning.bellman.operator import Ahead, Change, Operator, Sweep
from mdpkit.planning.bellman.problem import Problem
from mdpkit.planning.bellman.stored import StoredOperator
from mdpkit.planning.bellman.sweeps import expected, widen
from mdpkit.runtime import memory_budget
from mdpkit.runtime.rounding import EPSILON, UNDERFLOW
from mdpkit.runtime.threads import get_threads, parallel_map

#: exp(x) has up to 2|x| times the relative error of x, and it is 0 for x under −745.
_EXP_ROUNDINGS = 1600

_SIDES = {Sweep.ABOVE: 1.0, Sweep.BELOW: -1.0}


@kernel
def soft_maximum(
    first_pair: Ints,
    q: Floats,
    temperature: float,
    side: float,
    values: Floats,
    new_values: Floats,
    weights: Floats,
    bonuses: Floats,
) -> tuple[float, float, float]:
    """v'(s) = T log Σ exp(Q / T), rounded to one `side`; π(a | s); and T times π's entropy."""
    change = (np.inf, -np.inf, 0.0)
    for state in range(len(values)):
        first, last, new = first_pair[state], first_pair[state + 1], values[state]
        best, top = -np.inf, first
        for pair in range(first, last):
            if q[pair] > best or q[pair] != q[pair]:
                best, top = q[pair], pair
        if best != -np.inf:
            rest = shortfall = 0.0
            for pair in range(first, last):
                weights[pair] = weight = math.exp((q[pair] - best) / temperature)
                if pair != top and weight > 0:
                    rest, shortfall = rest + weight, shortfall + weight * (best - q[pair])
            for pair in range(first, last):
                weights[pair] /= 1 + rest
            extra = temperature * math.log1p(rest)
            doubt = EPSILON * (2 * abs(best) + (last - first + _EXP_ROUNDINGS) * extra) + UNDERFLOW
            new, bonuses[state] = best + extra + side * doubt, extra + shortfall / (1 + rest)
        change = widen(change, values[state], new)
        new_values[state] = new
    return change


@kernel
def _mean(first_pair: Ints, weights: Floats, amounts: Floats, means: Floats) -> None:
    for state in range(len(means)):
        total = 0.0
        for pair in range(np.uint64(first_pair[state]), np.uint64(first_pair[state + 1])):
            total += weights[pair] * amounts[pair] if weights[pair] > 0 else 0.0
        means[state] = total


@kernel
def _q_values(rows: Rows, rewards: Floats, discount: float, values: Floats, q: Floats) -> None:
    for pair in range(rows.first_pair[0], rows.first_pair[len(rows.first_pair) - 1]):
        q[pair] = rewards[pair] + discount * expected(rows, pair, values)


class LogitOperator(Operator):
    """A model's logit operator. `weights` is the policy of the last backup."""

    def __init__(self, model: Operator, first_pair: Ints, temperature: float) -> None:
        self.discount, self.final_values = model.discount, model.final_values
        self.first_pair, self.temperature = frozen(first_pair, np.int64), temperature
        self.weights, self._bonuses = np.zeros(first_pair[-1]), np.zeros(len(first_pair) - 1)
        self.acting, self._plain = np.diff(first_pair) > 0, model

    def q(self, values: Floats, paid: float = 1.0, side: float = 0.0) -> Floats:
        """Return `paid` × r + γ Σ p·v for each pair, rounded to one `side`."""
        raise NotImplementedError

    def choices(self) -> Ints:
        """Return what stands for the policy in a search: −1 where nothing is chosen."""
        return np.where(self.acting, 0, -1)

    def mean(self, amounts: Floats) -> Floats:
        """Return Σ_a π(a | s) amounts(s, a) for each state."""
        _mean(self.first_pair, self.weights, amounts, means := np.empty(len(self.acting)))
        return means

    def sweep(self, kind: Sweep, values: Floats, new_values: Floats, choices: Ints) -> Change:
        values, side = np.require(values, float, ["C", "W"]), _SIDES.get(kind, 0.0)
        if side or kind is Sweep.BACKUP:
            kept = self.weights, self._bonuses
            policy = map(np.empty_like, kept) if side else kept
            given = self.first_pair, self.q(values, 1.0, side), self.temperature, side
            return Change(*soft_maximum(*given, values, new_values, *policy))
        q = (
            self.q(values)
            if kind is Sweep.FOLLOW
            else np.abs(self.q(0 * values)) + self.q(values, 0.0)
        )
        found = np.where(self.acting, self.mean(q) + self._bonuses, values)
        steps, new_values[:] = found - values, found
        return Change(float(steps.min()), float(steps.max()), float(np.abs(found).max()))

    def rounding(self) -> tuple[float, float]:
        (relative, error), most = self._plain.rounding(), int(np.diff(self.first_pair).max())
        entropy = self.temperature * math.log(max(most, 1))
        return relative + 2 * EPSILON, error + (
            relative + (most + _EXP_ROUNDINGS) * EPSILON
        ) * 2 * entropy


class StoredLogit(LogitOperator):
    """The logit operator of a stored problem with no dead ends. Its `rewards` may be replaced."""

    def __init__(self, problem: Problem, temperature: float) -> None:
        super().__init__(StoredOperator(problem), problem.rows.first_pair, temperature)
        self.rows, self.rewards, self._doubts = problem.rows, problem.rows.rewards, problem.doubts
        self._blocks = self.rows.blocks(get_threads())

    def q(self, values: Floats, paid: float = 1.0, side: float = 0.0) -> Floats:
        rewards, q = paid * self.rewards, np.empty(len(self.rewards))
        if side:
            pad = 2 * side * self._plain.rounding()[0]
            rewards = rewards + pad * np.abs(rewards) + 2 * side * self._doubts
            values = values + pad * np.abs(values)
        parallel_map(lambda rows: _q_values(rows, rewards, self.discount, values, q), self._blocks)
        return q


class FactoredLogit(LogitOperator):
    """The logit operator of a factored model with a discount. It holds a few numbers a pair."""

    def __init__(self, mdp: Any, temperature: float) -> None:
        n, width = len(mdp.states), len(mdp.action_labels)
        what = f"A logit policy for {n:,} states and {width:,} actions"
        memory_budget.require(48 * n * width, what, "Use fewer of either, or no temperature.")
        super().__init__(FactoredOperator(mdp), np.arange(n + 1) * width, temperature)
        self._tables, self._states, self.cost_of_rows = mdp.tables, np.arange(n), 1000.0
        self._barred = np.empty(0, np.int64)
        usable = self.q(np.zeros(n)).reshape(n, width) > -np.inf
        mdp.note_dead_ends(self._states, np.where(usable.any(axis=1), 0, -1))
        #: The states that cannot avoid a dead end. They take no part in the sweeps.
        self.doomed = np.zeros(n, bool)
        while ((stuck := ~usable.any(axis=1) & ~mdp.is_terminal) & ~self.doomed).any():
            self.doomed = stuck
            risks = self._tables.dynamics.expected(stuck.astype(float))
            usable &= self._tables.q(self._states, None, risks, 0.0) == 0
        self.acting = ~(self.doomed | mdp.is_terminal)
        if self.doomed.any():
            self._barred = np.flatnonzero(~usable)

    def q(self, values: Floats, paid: float = 1.0, side: float = 0.0) -> Floats:
        relative, error = self._plain.rounding()
        pad = 2 * side * relative
        later = self._tables.dynamics.expected(self.discount * (values + pad * np.abs(values)))
        q: Floats = self._tables.q(self._states, None, later, paid, pad).reshape(-1)
        q[self._barred] = -np.inf
        return q + 2 * side * error if side else q

    def ahead(self, choices: Ints) -> Ahead | None:
        return (lambda x: self.mean(self.q(x, 0.0)) / self.discount) if self.discount else None
