"""The Bellman operator of a model whose rows are in memory."""

import math
import time
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from mdpkit.models.rows import Floats, Ints, Rows
from mdpkit.planning.bellman import sweeps
from mdpkit.planning.bellman.operator import Ahead, Change, Operator, Sweep, combined
from mdpkit.planning.bellman.problem import Problem
from mdpkit.planning.tuning import MANY_PAIRS, WORTH_SHARING
from mdpkit.runtime.threads import get_threads, parallel_map

#: The kernel for each kind of sweep, and its further arguments.
_KERNELS: dict[Sweep, tuple[Any, ...]] = {
    Sweep.BACKUP: (sweeps.backup, sweeps.NO_CEILINGS, 0.0),
    Sweep.FOLLOW: (sweeps.follow,),
    Sweep.ABOVE: (sweeps.bound, 1.0),
    Sweep.BELOW: (sweeps.bound, -1.0),
    Sweep.WEIGH: (sweeps.weigh,),
}


def over_pairs(function: Callable[[Rows], Any], rows: Rows) -> list[Any]:
    """Apply a function that reads pairs but no outcomes, on all cores if there are many."""
    many = len(rows.rewards) > MANY_PAIRS
    return parallel_map(function, rows.blocks(get_threads()) if many else [rows])


class StoredOperator(Operator):
    """Runs two-array sweeps of a problem on all cores."""

    problem: Problem
    #: Whether a policy's sweep reads a row for each state.
    reads_rows = True
    _rounding: tuple[float, float] | None = None

    def __init__(self, problem: Problem) -> None:
        self.problem, self.discount, self.final_values = problem, *problem[1:3]
        self.blocks = self._policy_blocks = problem.rows.blocks(get_threads())
        self._seconds: dict[Any, float] = {}

    def _is_shared(self, step: Callable[..., Any]) -> bool:
        return len(self.blocks) > 1 and self._seconds.get(step, math.inf) >= WORTH_SHARING

    def run(self, step: Callable[..., Any], *arguments: Any) -> Change:
        """Run a kernel over every state, on all cores unless it was too quick last time to pay."""
        discount, rows, start = self.discount, self.problem.rows, time.perf_counter()
        if not self._is_shared(step):
            change = Change(*step(rows, discount, *arguments))
            self._seconds[step] = time.perf_counter() - start
            return change
        blocks = self._policy_blocks if step in (sweeps.follow, sweeps.expect) else self.blocks
        parts = parallel_map(lambda block: step(block, discount, *arguments), blocks)
        self._seconds[step] = 1.3 * (time.perf_counter() - start)
        return combined(parts)

    def sweep(self, kind: Sweep, values: Floats, new_values: Floats, choices: Ints) -> Change:
        problem, (step, *more) = self.problem, _KERNELS[kind]
        if problem.reward_error is None or kind in (Sweep.BACKUP, Sweep.FOLLOW):
            return self.run(step, values, new_values, choices, *more)
        if kind is Sweep.WEIGH:
            rewards = problem.reward_sizes()
        else:
            rewards = problem.rows.rewards + more[0] * problem.reward_error
        exact = StoredOperator(problem.paying(rewards, self.final_values))
        return exact.sweep(kind, values, new_values, choices)

    def backup_work(self) -> int:
        """Return about how many numbers a backup reads."""
        return len(self.problem.rows.successors)

    def _allowance(self) -> float:
        return max(over_pairs(sweeps.largest_allowance, self.problem.rows))

    def rounding(self) -> tuple[float, float]:
        if self._rounding is None:
            errors = self.problem.reward_error
            largest = 0.0 if errors is None else float(errors.max(initial=0))
            self._rounding = self._allowance(), largest
        return self._rounding

    def policy_rows(self, choices: Ints) -> tuple[Problem, Ints]:
        return self.problem, choices

    def _share_out(self, choices: Ints) -> None:
        """Cut the states into blocks in which a policy has about equally many outcomes."""
        rows, count = self.problem.rows, len(self.blocks)
        stride = rows.n_states // 256 + 1
        pairs = choices[rows.first_state : rows.first_state + rows.n_states : stride]
        work = np.cumsum(rows.first_outcome[pairs + 1] - rows.first_outcome[pairs.clip(0)] + 8)
        cuts = (np.searchsorted(work, work[-1] * np.arange(count) / count) * stride).tolist()
        self._policy_blocks = [rows.block(*ends) for ends in pairwise([*cuts, rows.n_states])]

    def ahead(self, choices: Ints) -> Ahead:
        if self._is_shared(sweeps.follow):
            self._share_out(choices)

        def product(x: Floats) -> Floats:
            self.run(sweeps.expect, x, result := np.empty(len(x)), choices)
            return result

        return product
