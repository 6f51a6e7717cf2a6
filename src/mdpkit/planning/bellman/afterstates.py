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
from mdpkit.planning.bellman.sweeps import expect, largest_allowance, widen


@kernel
def _back_up(
    rows: Rows,
    discount: float,
    values: Floats,
    new_values: Floats,
    choices: Ints,
    kinds: NDArray[np.uint32],
    worth: Floats,
) -> tuple[float, float, float]:
    """v'(s) = max_a Q(s, a), and π(s) = the best pair; a state keeps its pair on a tie."""
    change = (np.inf, -np.inf, 0.0)
    for i in range(len(rows.first_pair) - 1):
        state = np.uint64(rows.first_state + i)
        start, stop = np.uint64(rows.first_pair[i]), np.uint64(rows.first_pair[i + 1])
        best = old = values[state]
        if start < stop:
            choice = np.uint64(choices[state]) if choices[state] >= 0 else start
            best = rows.rewards[choice] + discount * worth[kinds[choice]]
            for pair in range(start, stop):
                q = rows.rewards[pair] + discount * worth[kinds[pair]]
                if q > best:
                    best, choice = q, np.uint64(pair)
            choices[state] = choice
        new_values[state] = best
        change = widen(change, old, best)
    return change


@kernel
def _follow(
    rows: Rows, discount: float, values: Floats, new_values: Floats, choices: Ints, ahead: Floats
) -> tuple[float, float, float]:
    """v'(s) = r(s, π(s)) + γ·ahead(s)."""
    change = (np.inf, -np.inf, 0.0)
    for state in range(rows.first_state, rows.first_state + len(rows.first_pair) - 1):
        old, pair = values[state], choices[state]
        new_values[state] = rows.rewards[pair] + discount * ahead[state] if pair >= 0 else old
        change = widen(change, old, new_values[state])
    return change


class AfterstateOperator(StoredOperator):
    """Reads one row of each kind, and for a policy only the kinds that it uses."""

    def __init__(self, problem: Problem, equal: EqualRows) -> None:
        super().__init__(problem)
        self._kinds, self._all = equal.kinds, np.arange(len(equal.leaders))
        self._rows = with_pairs(problem, equal.leaders).rows
        self._look_ahead = self._expectations(self._all)

    def backup_work(self) -> int:
        return len(self._kinds) + len(self._rows.successors)

    def _allowance(self) -> float:
        return largest_allowance(self._rows)

    def _expectations(self, kinds: Ints) -> Ahead:
        """Return the map from v to W(kind) = Σ_t p(t | kind) v(t), for some kinds in order."""
        rows = self._rows._replace(first_pair=frozen(np.arange(len(kinds) + 1), np.int64))
        each_as_a_state = StoredOperator(self.problem._replace(rows=rows))

        def product(values: Floats) -> Floats:
            # One more entry stays 0, for the states without actions.
            each_as_a_state.run(expect, values, worth := np.zeros(len(kinds) + 1), kinds)
            return worth

        return product

    def ahead(self, choices: Ints) -> Ahead:
        kinds = np.where(choices < 0, np.int64(len(self._all)), self._kinds[choices])
        is_used = np.zeros(len(self._all) + 1, bool)
        is_used[kinds] = True
        used, places = np.flatnonzero(is_used[:-1]), np.empty(len(is_used), np.int64)
        places[used], places[-1] = self._all[: len(used)], len(used)
        product, places = self._expectations(used), places[kinds]
        return lambda x: product(x).take(places)

    def sweep(self, kind: Sweep, values: Floats, new_values: Floats, choices: Ints) -> Change:
        if kind is Sweep.BACKUP:
            worth = self._look_ahead(values)
            return self.run(_back_up, values, new_values, choices, self._kinds, worth)
        if kind is Sweep.FOLLOW:
            return self.run(_follow, values, new_values, choices, self.ahead(choices)(values))
        return super().sweep(kind, values, new_values, choices)
