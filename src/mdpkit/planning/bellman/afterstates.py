"""Sweeps that take the expectation over equal rows once: Q(s, a) = r(s, a) + γ W(kind of row).

A kind of row is what Sutton and Barto (2018, section 6.8) call an afterstate.
"""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from mdpkit.compiling import kernel
from mdpkit.models.equal_rows import EqualRows
from mdpkit.models.rows import SMALLEST_BLOCK, Floats, Ints, Rows, frozen
from mdpkit.planning.bellman.operator import Ahead, Change, Sweep
from mdpkit.planning.bellman.problem import Problem
from mdpkit.planning.bellman.stored import StoredOperator
from mdpkit.planning.bellman.sweeps import expect, widen
from mdpkit.runtime.rounding import allowance
from mdpkit.runtime.threads import parallel_map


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


@kernel
def _list_used(
    choices: Ints, kinds: NDArray[np.uint32], leaders: Ints, ranks: Ints, places: Ints
) -> int:
    """Move the leaders that a policy needs to the front, count them, and give states a place."""
    for pair in choices:
        if pair >= 0:
            ranks[kinds[pair]] = 1
    count = 0
    for kind in range(len(leaders)):
        leaders[count], ranks[kind], count = leaders[kind], count, count + ranks[kind]
    for state in range(len(choices)):
        places[state] = ranks[kinds[choices[state]]] if choices[state] >= 0 else count
    return count


class AfterstateOperator(StoredOperator):
    """Reads one row of each kind, and for a policy only the kinds that it uses."""

    reads_rows = False

    def __init__(self, problem: Problem, equal: EqualRows) -> None:
        super().__init__(problem)
        self._kinds, self._leaders = equal.kinds, equal.leaders
        self._look_ahead = self._expectations(self._leaders)
        self._policy, self._ahead = np.empty(0, np.int64), self._look_ahead

    def backup_work(self) -> int:
        return len(self._kinds) + self.problem.rows.count_outcomes(self._leaders)

    def _allowance(self) -> float:
        starts = self.problem.rows.first_outcome
        return allowance(int((starts[self._leaders + 1] - starts[self._leaders]).max()))

    def _expectations(self, pairs: Ints) -> Ahead:
        """Return the map from v to W(k) = Σ_t p(t | pair k) v(t), and one more entry that is 0."""
        rows = self.problem.rows
        cuts = np.linspace(0, len(pairs), len(self.blocks) + 1).astype(int).tolist()
        # Each pair stands for a state of its own, of which a sweep needs only the number.
        each = rows._replace(first_pair=frozen(np.arange(len(pairs) + 1), np.int64))
        shares = [each.block(start, stop) for start, stop in pairwise(cuts)]
        blocks = shares if rows.count_outcomes(pairs) > SMALLEST_BLOCK else [each]

        def product(values: Floats) -> Floats:
            worth = np.zeros(len(pairs) + 1)
            parallel_map(lambda block: expect(block, 1.0, values, worth, pairs), blocks)
            return worth

        return product

    def ahead(self, choices: Ints) -> Ahead:
        if not np.array_equal(choices, self._policy):
            places, used = np.empty(len(choices), np.int64), self._leaders.copy()
            count = _list_used(choices, self._kinds, used, np.zeros(len(used), np.int64), places)
            product = self._expectations(used[:count])
            self._policy, self._ahead = choices.copy(), lambda x: product(x).take(places)
        return self._ahead

    def sweep(self, kind: Sweep, values: Floats, new_values: Floats, choices: Ints) -> Change:
        if kind is Sweep.BACKUP:
            worth = self._look_ahead(values)
            return self.run(_back_up, values, new_values, choices, self._kinds, worth)
        if kind is Sweep.FOLLOW:
            return self.run(_follow, values, new_values, choices, self.ahead(choices)(values))
        return super().sweep(kind, values, new_values, choices)
