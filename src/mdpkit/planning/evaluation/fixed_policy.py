"""The sweeps of one policy after another: on the model itself, or on a copy of the policy's rows.

In the model, a policy's rows lie among those of the other actions. Where rows are short, most of
what a sweep fetches from memory is then of no use, and a copy is two to four times as quick.
"""

from typing import Any

import numpy as np

from mdpkit.compiling import kernel
from mdpkit.models.rows import Floats, Ints, Rows, sample_of
from mdpkit.planning.bellman.operator import Ahead, Change, Operator, combined
from mdpkit.planning.bellman.stored import StoredOperator
from mdpkit.planning.bellman.sweeps import widen
from mdpkit.planning.evaluation.policy_copy import PolicyCopy
from mdpkit.planning.tuning import (
    COPIED_LENGTH,
    COPY_AFTER,
    PADDING,
    PATIENCE,
    PATIENCE_PER_ENTRY,
    UNSTORED_PATIENCE,
)
from mdpkit.runtime.threads import get_threads, parallel_map


@kernel
def _add_scaled(base: Floats, factor: float, x: Floats, result: Floats) -> None:
    for state in range(len(x)):
        result[state] = base[state] + factor * x[state]


@kernel
def _sweep(
    rows: Rows, base: Floats, factor: float, x: Floats, result: Floats, is_measured: bool
) -> tuple[float, float, float]:
    """result = base + factor·Px, where each state has one row. An empty row keeps its x."""
    change, first = (np.inf, -np.inf, 0.0), np.uint64(rows.first_state)
    for state in range(first, first + np.uint64(len(rows.first_pair) - 1)):
        start, stop = rows.first_outcome[state], rows.first_outcome[state + np.uint64(1)]
        total = 0.0
        for k in range(np.uint64(start), np.uint64(stop)):
            total += rows.probabilities[k] * x[rows.successors[k]]
        result[state] = base[state] + factor * total if start < stop else x[state]
    if is_measured:
        for state in range(first, first + np.uint64(len(rows.first_pair) - 1)):
            change = widen(change, x[state], result[state])
    return change


class FixedPolicy:
    """A model under the policy that was last fixed.

    Attributes
    ----------
    length : float
        About how many outcomes the policy has for each state, or inf if they are not stored.
    suits_a_copy : bool
        Whether sweeps are of a copy, but for the first few.
    """

    def __init__(self) -> None:
        self._copy, self._sweeps = PolicyCopy(), 0
        self._held = self._states = np.empty(0, np.int64)
        self._rewards = np.empty(0)
        self._blocks: list[Rows] = []

    def fix(self, model: Operator, choices: Ints) -> "FixedPolicy":
        """Turn to a policy, of a model with the same transitions as before."""
        self.model, self.choices, self.length = model, choices, np.inf
        if model.problem is not None:
            pairs = choices[sample_of(len(choices), 200)]
            self.length = model.problem.rows.count_outcomes(pairs[pairs >= 0]) / len(pairs)
        is_short = self.length <= COPIED_LENGTH
        self.suits_a_copy = is_short and isinstance(model, StoredOperator) and model.reads_rows
        self._blocks = []
        self._ahead: Ahead | None = None
        return self

    def _update(self, rows: Rows) -> None:
        """Copy the rows that have changed, or all if that is not enough."""
        copy, choices, is_same = self._copy, self.choices, rows.rewards is self._rewards
        if not (is_same and copy.rewrite(rows, choices, np.flatnonzero(choices != self._held))):
            # Rows of one length are quicker to sweep, and leave room for any other action.
            pairs = sample_of(len(rows.rewards), 200)
            lengths = rows.first_outcome[pairs + 1] - rows.first_outcome[pairs]
            least = int(lengths.max()) * bool(lengths.max() <= (1 + PADDING) * self.length)
            self._states = np.arange(len(choices))
            copy.hold(rows, choices, self._states, least=least)
        self._held, self._rewards = choices.copy(), rows.rewards
        self._blocks = copy.rows.blocks(get_threads())

    def _use_copy(self) -> bool:
        """Count a sweep, and say whether it is to be of the copy, which is then up to date."""
        self._sweeps += 1
        is_due = self.suits_a_copy and not self.is_copied and self._sweeps > COPY_AFTER
        if is_due and self.model.problem:
            self._update(self.model.problem.rows)
        return self.is_copied

    def _run(self, *arguments: Any) -> list[tuple[float, float, float]]:
        return parallel_map(lambda rows: _sweep(rows, *arguments), self._blocks)

    def follow(self, values: Floats, new_values: Floats) -> Change:
        """v'(s) = Q(s, π(s))."""
        if self._use_copy():
            return combined(
                self._run(self._copy.rewards, self.model.discount, values, new_values, True)
            )
        return self.model.follow(values, new_values, self.choices)

    @property
    def patience(self) -> float:
        """About how many sweeps it would cost to evaluate the policy by elimination."""
        if self.model.problem is None:
            return UNSTORED_PATIENCE + self.model.cost_of_rows
        patience, rows = PATIENCE + PATIENCE_PER_ENTRY * self.length, self.model.problem.rows
        # A Markov chain has one policy, so one elimination serves for all of its nine digits.
        return patience if len(rows.rewards) > rows.n_states else patience / 3

    @property
    def is_copied(self) -> bool:
        """Whether sweeps are of a copy, and so far cheaper than backups."""
        return bool(self._blocks)

    def is_slow(self, rate: float = 1.0) -> bool:
        """Whether elimination beats sweeps that cut the residual at this rate, or at worst by γ."""
        return bool(min(rate, self.model.discount) ** self.patience > 1e-3)

    def can_multiply(self) -> bool:
        """Whether `multiply` can be had, at no more than the cost of a sweep."""
        self._ahead = self._ahead or self.model.ahead(self.choices)
        return self._ahead is not None

    def multiply(self, base: Floats, factor: float, x: Floats, result: Floats) -> None:
        """result = base + factor·Px, for vectors that are 0 at terminal states."""
        if self._use_copy():
            self._run(base, factor, x, result, False)
        else:
            assert self._ahead is not None
            _add_scaled(base, factor, self._ahead(x), result)

    def stored(self) -> tuple[Rows, Ints] | None:
        """Return rows that hold the policy, and its choices among them, if they are at hand."""
        if self.is_copied:
            return self._copy.rows, self._states
        return self.model.problem and (self.model.problem.rows, self.choices)
