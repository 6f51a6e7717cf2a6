"""Sweeps that take the expectation over equal rows once: Q(s, a) = r(s, a) + γ W(kind of row).

A kind of row is what Sutton and Barto (2018, section 6.8) call an afterstate.
"""

import numpy as np
from numpy.typing import NDArray

from mdpkit.compiling import kernel
from mdpkit.models.rows import Floats, Ints, Rows, frozen
from mdpkit.planning.bellman.equal_rows import EqualRows
from mdpkit.planning.bellman.operator import Ahead, Change, Sweep
from mdpkit.planning.bellman.policies import with_pairs
from mdpkit.planning.bellman.problem import Problem
from mdpkit.planning.bellman.stored import StoredOperator
from mdpkit.planning.bellman.sweeps import expect, widen


@kernel
def _back_up(
    rows: Rows,
    discount: float,
    values: Floats,
    new_values: Floats,
    choices: Ints,
    kinds: NDArray[np.uint32],
    worth: Floats,
    may_switch: bool,
) -> tuple[float, float, float]:
    """v'(s) = Q(s, π(s)), after making π greedy if it `may_switch`."""
    change = (np.inf, -np.inf, 0.0)
    for i in range(len(rows.first_pair) - 1):
        state = np.uint64(rows.first_state + i)
        start, stop = np.uint64(rows.first_pair[i]), np.uint64(rows.first_pair[i + 1])
        best = old = values[state]
        if start < stop:
            choice = np.uint64(choices[state]) if choices[state] >= 0 else start
            best = rows.rewards[choice] + discount * worth[kinds[choice]]
            if may_switch:
                for pair in range(start, stop):
                    q = rows.rewards[pair] + discount * worth[kinds[pair]]
                    if q > best:
                        best, choice = q, pair
                choices[state] = choice
        new_values[state] = best
        change = widen(change, old, best)
    return change


class AfterstateOperator(StoredOperator):
    """Reads one row of each kind, and for a policy only the kinds that it uses."""

    def __init__(self, problem: Problem, equal: EqualRows) -> None:
        super().__init__(problem)
        self._kinds, self._all = equal.kinds, np.arange(count := len(equal.leaders))
        rows = with_pairs(problem, equal.leaders).rows
        rows = rows._replace(first_pair=frozen(np.arange(count + 1), np.int64))
        #: Each kind as a state with one action. Its successors are the model's states.
        self._afterstates = StoredOperator(problem._replace(rows=rows))
        # The last entry stays 0, for the states without actions.
        self._worth = np.zeros(count + 1)

    def backup_work(self) -> int:
        return len(self._kinds) + self._afterstates.backup_work()

    def _allowance(self) -> float:
        return self._afterstates._allowance()

    def _used_by(self, choices: Ints) -> tuple[Ints, Ints]:
        """Return each state's kind of row; and all kinds, with −1 for those that do not occur."""
        kinds = np.where(choices < 0, np.int64(len(self._all)), self._kinds[choices])
        used = np.full(len(self._worth), -1)
        used[kinds] = kinds
        return kinds, used

    def _look_ahead(self, kinds: Ints, values: Floats) -> Floats:
        """W(kind) = Σ_t p(t | kind) v(t)."""
        self._afterstates.run(expect, values, self._worth, kinds)
        return self._worth

    def sweep(self, kind: Sweep, values: Floats, new_values: Floats, choices: Ints) -> Change:
        if kind not in (Sweep.BACKUP, Sweep.FOLLOW):
            return super().sweep(kind, values, new_values, choices)
        may_switch = kind is Sweep.BACKUP
        worth = self._look_ahead(self._all if may_switch else self._used_by(choices)[1], values)
        arguments = values, new_values, choices, self._kinds, worth, may_switch
        if may_switch:
            return self.run(_back_up, *arguments)
        return Change(*_back_up(self.problem.rows, self.discount, *arguments))

    def ahead(self, choices: Ints) -> Ahead:
        kinds, used = self._used_by(choices)
        return lambda x: self._look_ahead(used, x).take(kinds)
