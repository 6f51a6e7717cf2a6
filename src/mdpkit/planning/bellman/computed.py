"""The Bellman operator of a computed model: each thread fills a block of rows, and sweeps it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mdpkit.compiling import kernel
from mdpkit.models.computed.blocks import Block
from mdpkit.models.computed.model import ComputedMDP
from mdpkit.models.policies.unstored import UnstoredPolicy
from mdpkit.models.rows import Flags, Floats, Ints
from mdpkit.planning.bellman.checksum import digest
from mdpkit.planning.bellman.operator import Change, Sweep, combined
from mdpkit.planning.bellman.policies import joined, mixed, with_pairs
from mdpkit.planning.bellman.problem import Problem
from mdpkit.planning.bellman.residuals import residuals
from mdpkit.planning.bellman.stored import StoredOperator
from mdpkit.planning.bellman.unstored import UnstoredOperator
from mdpkit.planning.goal import Goal
from mdpkit.runtime.threads import parallel_map


@kernel
def _name_pairs(pairs: Ints, choices: Ints) -> None:
    for i in range(len(choices)):
        choices[i] = pairs[choices[i]] if choices[i] >= 0 else -1


class ComputedOperator(UnstoredOperator):
    """Sweeps some states of a computed model, by default all. Choices are the model's pairs."""

    def __init__(self, model: ComputedMDP, states: range | None = None) -> None:
        self.model, self.discount, self.final_values = model, model.discount, model.final_values
        self.shares = model.shares(range(len(model.states)) if states is None else states)
        self._rounding = 0.0, 0.0

    def each(self, work: Callable[[Block, Problem], Any], *selection: Any) -> list[Any]:
        """Apply `work` to block after block, on all cores; `selection` is as for `Block.over`."""

        def over(block: Block, states: range) -> list[Any]:
            return [
                work(block, Problem(rows, self.discount, self.final_values))
                for rows in block.over(states, *selection)
            ]

        parts = parallel_map(lambda s: self.model.with_block(lambda b: over(b, s)), self.shares)
        return [result for part in parts for result in part]

    def _rows_to_sweep(self, block: Block, part: Problem) -> tuple[Problem, Ints]:
        """Return a block as it is to be swept, and each of its states' chosen row."""
        return part, block.choices[: part.rows.n_states]

    def _selection(self, kind: Sweep, choices: Ints) -> tuple[Any, ...]:
        return choices, kind not in (Sweep.BACKUP, Sweep.ABOVE)

    def sweep(self, kind: Sweep, values: Floats, new_values: Floats, choices: Ints) -> Change:
        def work(block: Block, part: Problem) -> tuple[Change, tuple[float, float], int]:
            # Kernels name a choice by its row, so for their run these states' choices do too.
            own = choices[part.rows.first_state :][: part.rows.n_states]
            part, own[:] = self._rows_to_sweep(block, part)
            change = (stored := StoredOperator(part)).sweep(kind, values, new_values, choices)
            _name_pairs(block.pairs, own)
            return change, stored.rounding(), len(part.rows.successors)

        if not (parts := self.each(work, *self._selection(kind, choices))):
            return combined([])
        changes, roundings, sizes = zip(*parts, strict=True)
        self._rounding = tuple(map(max, zip(self._rounding, *roundings, strict=True)))  # type: ignore[assignment]
        self.policy_size = sum(sizes) if kind is Sweep.FOLLOW else self.policy_size
        return combined(changes)

    def rounding(self) -> tuple[float, float]:
        return self._rounding

    def rows_of_policy(self, choices: Ints) -> Problem:
        def copied(block: Block, part: Problem) -> Problem:
            part = self._rows_to_sweep(block, part)[0]
            return with_pairs(part, np.arange(len(part.rows.rewards)))

        return joined(self.each(copied, *self._selection(Sweep.FOLLOW, choices)))

    def near_best(
        self, gains: Floats, biases: Floats, choices: Ints, tie: float
    ) -> list[tuple[Problem, Ints]]:
        def select(block: Block, part: Problem) -> tuple[Problem, Ints]:
            rows, owners = part.rows, part.rows.pair_states()
            pairs, counts = block.pairs[: len(owners)], np.diff(rows.first_pair)

            def is_near(scores: Floats) -> Flags:
                best = np.maximum.reduceat(scores, rows.first_pair[:-1][counts > 0])
                return scores >= np.repeat(best, counts[counts > 0]) - tie

            keeps_gain = is_near(residuals(part.paying(np.zeros(len(pairs)), gains), gains)[0])
            deltas = np.where(keeps_gain, residuals(part, biases)[0], -np.inf)
            kept = np.flatnonzero(is_near(deltas) | (pairs == choices[owners]))
            return with_pairs(part, kept), pairs[kept]

        return self.each(select)

    def checksum(self) -> int:
        return sum(self.each(lambda _, part: digest(part.rows)))

    def first_guess(self, values: Floats, goal: Goal) -> tuple[Floats, Ints]:
        values, choices = super().first_guess(values, goal)
        # This saves the model a pass of its own.
        vars(self.model).setdefault("is_terminal", choices < 0)
        return values, choices


class PolicyOperator(ComputedOperator):
    """Sweeps the model in which each state's one action is to follow a policy."""

    def __init__(self, policy: UnstoredPolicy) -> None:
        super().__init__(policy.mdp)
        self.policy = policy

    def first_guess(self, values: Floats, goal: Goal) -> tuple[Floats, Ints]:
        return values, self.policy.first_choices()

    def _selection(self, kind: Sweep, choices: Ints) -> tuple[Any, ...]:
        return (choices, True) if self.policy.is_deterministic else ()

    def _rows_to_sweep(self, block: Block, part: Problem) -> tuple[Problem, Ints]:
        if self.policy.is_deterministic:
            return super()._rows_to_sweep(block, part)
        part = mixed(part, self.policy.weights_in(part.rows, block.pairs[: len(part.rows.rewards)]))
        return part, part.first_pairs()
