"""Sweeps of a computed model: each thread fills a block of rows, and the usual kernels read it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mdpkit.compiling import kernel
from mdpkit.models.computed.blocks import Block
from mdpkit.models.computed.model import ComputedMDP
from mdpkit.models.policies.computed import ComputedPolicy
from mdpkit.models.rows import Floats, Ints, Rows, make_rows
from mdpkit.planning.bellman.problem import Problem
from mdpkit.planning.bellman.sweeps import (
    EPSILON,
    NO_CEILINGS,
    Change,
    Sweeper,
    backup,
    combined,
    follow,
    q_value,
)
from mdpkit.planning.large.checkpoints import digest
from mdpkit.runtime.threads import parallel_map


class ComputedSweeper(Sweeper):
    """Sweeps some states of a computed model, by default all. Choices are the model's pairs.

    `allowance` and the problem's `reward_error` cover the rows that have been computed so far.
    """

    def __init__(self, model: ComputedMDP, states: range | None = None) -> None:
        self.model, self.allowance = model, 0.0
        self.shares = model.shares(range(len(model.states)) if states is None else states)
        self.problem = Problem(make_rows([0], [0], [], [], []), model.discount, model.final_values)

    def _each(self, work: Callable[[Block, Rows], Any], *selection: Any) -> list[Any]:
        """Apply `work` to block after block, on all cores."""

        def sweep(block: Block, states: range) -> tuple[list[Any], int, float]:
            block.longest, block.cancelled = 0, 0.0
            results = [work(block, rows) for rows in block.over(states, *selection)]
            return results, block.longest, block.cancelled

        parts = parallel_map(lambda s: self.model.with_block(lambda b: sweep(b, s)), self.shares)
        for _, longest, cancelled in parts:
            self._allow(longest, cancelled)
        return [result for results, _, _ in parts for result in results]

    def _allow(self, terms: int, cancelled: float) -> None:
        # A reward summed from terms of one sign is as accurate as the rest of a backup.
        self.allowance = max(self.allowance, (2 * terms + 8) * EPSILON)
        error = max(self.allowance * cancelled, float(self.problem.reward_error))
        self.problem = self.problem._replace(reward_error=error)

    def _sweep(self, step: Any, values: Floats, new_values: Floats, choices: Ints) -> Change:
        discount, more = self.problem.discount, (NO_CEILINGS, 0.0) if step is backup else ()

        def work(block: Block, rows: Rows) -> Any:
            # Kernels name a choice by its row, so for their run these states' choices do too.
            own = choices[rows.first_state : rows.first_state + rows.n_states]
            own[:] = block.choices[: len(own)]
            change = step(rows, discount, values, new_values, choices, *more)
            _name_pairs(block.pairs, own)
            return change

        return combined(self._each(work, choices, step is follow))

    def backup(self, values: Floats, new_values: Floats, choices: Ints) -> Change:
        return self._sweep(backup, values, new_values, choices)

    def follow(self, values: Floats, new_values: Floats, choices: Ints) -> Change:
        return self._sweep(follow, values, new_values, choices)

    def digest(self) -> int:
        """Return the sum of these states' checksums."""
        return sum(self._each(lambda _, rows: digest(rows)))


@kernel
def _name_pairs(pairs: Ints, choices: Ints) -> None:
    for i in range(len(choices)):
        choices[i] = pairs[choices[i]] if choices[i] >= 0 else -1


@kernel
def _blend(
    rows: Rows, discount: float, values: Floats, new_values: Floats, weights: Floats
) -> float:
    """v'(s) = Σ_a π(a | s) Q(s, a), for one block's `new_values`; return the largest Σ π·|r|."""
    largest = 0.0
    for i in range(len(new_values)):
        total = size = 0.0
        for pair in range(rows.first_pair[i], rows.first_pair[i + 1]):
            total += weights[pair] * q_value(rows, pair, discount, values)
            size += weights[pair] * abs(rows.rewards[pair])
        new_values[i], largest = total, max(largest, size)
    return largest


class PolicySweeper(ComputedSweeper):
    """Sweeps the model in which each state's one action is to follow a policy."""

    def __init__(self, policy: ComputedPolicy) -> None:
        super().__init__(policy.mdp)
        self.policy = policy

    def follow(self, values: Floats, new_values: Floats, choices: Ints) -> Change:
        if self.policy.is_deterministic:
            return super().follow(values, new_values, choices)

        def work(block: Block, rows: Rows) -> Any:
            own = slice(rows.first_state, rows.first_state + rows.n_states)
            weights = self.policy.weights_in(rows, block.pairs[: len(rows.rewards)])
            size = _blend(rows, self.problem.discount, values, new_values[own], weights)
            steps, largest = new_values[own] - values[own], np.abs(new_values[own]).max()
            change = steps.min(), steps.max(), largest if largest < np.inf else np.inf
            return change, block.longest + len(block.actions), size + block.cancelled

        changes, terms, sizes = zip(*self._each(work), strict=True)
        self._allow(max(terms), max(sizes))
        return combined(changes)

    backup = follow
