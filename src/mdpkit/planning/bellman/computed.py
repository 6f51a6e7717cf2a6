"""The Bellman operator of a computed model: each thread fills a block of rows, and sweeps it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mdpkit.compiling import kernel
from mdpkit.models.computed.blocks import Block
from mdpkit.models.computed.model import ComputedMDP
from mdpkit.models.mdp import MDP
from mdpkit.models.policies.computed import ComputedPolicy
from mdpkit.models.rows import Floats, Ints
from mdpkit.planning.bellman.operator import Change, Operator, Sweep, combined
from mdpkit.planning.bellman.policies import joined, mixed, with_pairs
from mdpkit.planning.bellman.problem import Answer, Problem
from mdpkit.planning.bellman.stored import StoredOperator
from mdpkit.runtime import memory_budget
from mdpkit.runtime.threads import parallel_map

#: The memory for each transition of a policy: its rows, their reordered copy, and their factors.
#: And for each state: mostly the vectors of the Krylov steps.
_BYTES_PER_TRANSITION, _BYTES_PER_STATE = 80, 600


@kernel
def _name_pairs(pairs: Ints, choices: Ints) -> None:
    for i in range(len(choices)):
        choices[i] = pairs[choices[i]] if choices[i] >= 0 else -1


def as_computed(mdp: ComputedMDP, small: MDP, answer: Answer) -> Answer:
    """Turn an answer to a computed model's stored copy into one to the model itself."""
    first_pairs = np.arange(len(mdp.states)) * len(mdp.action_labels)
    actions = np.append(small.pair_actions, 0)[answer.choices]
    return answer._replace(choices=np.where(answer.choices < 0, -1, first_pairs + actions))


class ComputedOperator(Operator):
    """Sweeps some states of a computed model, by default all. Choices are the model's pairs."""

    def __init__(self, model: ComputedMDP, states: range | None = None) -> None:
        self.model, self.discount, self.final_values = model, model.discount, model.final_values
        self.shares = model.shares(range(len(model.states)) if states is None else states)
        self._rounding, self._size = (0.0, 0.0), 0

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
        self._size = sum(sizes) if kind is Sweep.FOLLOW else self._size
        return combined(changes)

    def rounding(self) -> tuple[float, float]:
        return self._rounding

    def rows_of_policy(self, choices: Ints) -> Problem:
        """Return the problem in which each state has only its chosen row."""

        def copied(block: Block, part: Problem) -> Problem:
            part = self._rows_to_sweep(block, part)[0]
            return with_pairs(part, np.arange(len(part.rows.rewards)))

        return joined(self.each(copied, *self._selection(Sweep.FOLLOW, choices)))

    def bytes_for(self, transitions: int | None = None) -> int:
        """Return the memory for solving a chain; by default that of the policy last followed."""
        size = self._size if transitions is None else transitions
        return _BYTES_PER_TRANSITION * size + _BYTES_PER_STATE * len(self.final_values)

    def policy_rows(self, choices: Ints) -> tuple[Problem, Ints] | None:
        if self.bytes_for() > memory_budget.available():
            return None
        problem = self.rows_of_policy(choices)
        return problem, problem.first_pairs()


class PolicyOperator(ComputedOperator):
    """Sweeps the model in which each state's one action is to follow a policy."""

    def __init__(self, policy: ComputedPolicy) -> None:
        super().__init__(policy.mdp)
        self.policy = policy

    def first_choices(self) -> Ints:
        """Return choices to sweep with. If the policy mixes, they only tell which states act."""
        if self.policy.is_deterministic:
            return self.policy.choices.copy()
        return np.where(self.model.is_terminal, -1, 0)

    def _selection(self, kind: Sweep, choices: Ints) -> tuple[Any, ...]:
        return (choices, True) if self.policy.is_deterministic else ()

    def _rows_to_sweep(self, block: Block, part: Problem) -> tuple[Problem, Ints]:
        if self.policy.is_deterministic:
            return super()._rows_to_sweep(block, part)
        part = mixed(part, self.policy.weights_in(part.rows, block.pairs[: len(part.rows.rewards)]))
        return part, part.first_pairs()
