"""Newton's method for a stored model's logit values, which is policy iteration (Rust 1987)."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from mdpkit.models.rows import Floats, Ints, Rows, frozen, make_rows, offsets
from mdpkit.planning import tuning
from mdpkit.planning.bellman.problem import Problem
from mdpkit.planning.bellman.progress import LEAST_SLACK, Slack
from mdpkit.planning.bellman.stored import StoredOperator
from mdpkit.planning.evaluation.incomplete_lu import Factors, eliminate, solve_factored
from mdpkit.planning.goal import Goal
from mdpkit.planning.logit.operator import StoredLogit
from mdpkit.planning.search.modified_policy_iteration import Search
from mdpkit.planning.search.policy_iteration import direct_solver
from mdpkit.runtime import progress

#: A chain's rows must keep every outcome, so an action counts at least this much in one.
_LEAST_WEIGHT = 1e-60

#: A large model's step cuts the linear residual to this share.
_FORCING = 1e-3

#: Exact elimination is used if it takes at most this many steps for each transition, as it does
#: where states wear in order and are renewed.
_FILL = 8

_MOST_STEPS = 200

#: Solves x = b + γPx, given b and the residual to reach.
Linear = Callable[[Floats, Slack], Floats]


class _Chain(NamedTuple):
    """Each state's pairs as one row, with the states in order (a `way` of 1) or backwards (−1)."""

    rows: Rows
    pairs: Ints
    way: int

    @classmethod
    def of(cls, rows: Rows, way: int) -> "_Chain":
        n, starts, ahead = rows.n_states, rows.first_outcome[rows.first_pair], rows.successors
        if way < 0:
            starts, ahead = starts[-1] - starts[::-1], n - 1 - ahead[::-1]
        chain = make_rows(np.arange(n + 1), starts, ahead, rows.probabilities[::way], np.zeros(n))
        return cls(chain, rows.outcome_pairs()[::way].copy(), way)

    def under(self, weights: Floats) -> Rows:
        rows = self.rows
        return Rows(
            *rows[:3], frozen(rows.probabilities * weights[self.pairs], float), rows.rewards
        )

    def solved(self, factors: Factors, right: Floats, _slack: Slack) -> Floats:
        solve_factored(factors, right[:: self.way].copy(), x := np.empty(len(right)))
        return x[:: self.way].copy()


class Newton:
    """Finds candidates for the certificate, in an operator or in it with a bonus."""

    def __init__(self, logit: StoredLogit, goal: Goal) -> None:
        self._logit, self._goal = logit, goal
        self._chain = _Chain.of(logit.rows, 1)
        #: The orders of the states in which elimination may still turn out to add few entries.
        self._orders = [self._chain, _Chain.of(logit.rows, -1)]

    def linearised(self) -> Linear:
        """Return the solver for the chain of the last backup's policy."""
        logit, weights = self._logit, np.maximum(self._logit.weights, _LEAST_WEIGHT)
        while self._orders:
            chain = (order := self._orders[0]).under(weights)
            if factors := eliminate(chain, logit.discount, 0.0, _FILL * len(chain.successors)):
                return partial(order.solved, factors)
            self._orders.pop(0)
        if (chain := self._chain.under(weights)).n_states <= tuning.DIRECT_STATES:
            exactly = direct_solver(chain, logit.discount)
            return lambda right, _: exactly(right)
        chances = chain.probabilities
        starts = np.append(chain.first_outcome[:-1][logit.acting], len(chances))
        rows = make_rows(offsets(logit.acting), starts, chain.successors, chances, starts[1:])
        problem = Problem(rows, logit.discount, np.zeros(chain.n_states))
        search = Search(StoredOperator(problem), self._goal)

        def solve(right: Floats, slack: Slack) -> Floats:
            model = StoredOperator(problem.paying(right[logit.acting]))
            return search.optimise(model, 0 * right, problem.first_pairs(), slack + LEAST_SLACK)[0]

        return solve

    def optimise(
        self, model: Any, values: Floats, choices: Ints, slack: Slack
    ) -> tuple[Floats, Ints]:
        """Return values whose residual is within `slack`, or as near as rounding allows."""
        new, least, slips = np.empty(len(values)), np.inf, 0
        for step in range(_MOST_STEPS):
            change = model.backup(values, new, choices)
            self._goal.count("backups")
            residual, largest = new - values, change.largest
            if not change.size < np.inf or (np.abs(residual) <= slack).all():
                break
            slips += least / 2 <= largest <= 1e-12 * change.size
            if slips > (8 if np.ndim(slack) else 0) or self._goal.exhausted():
                break
            least, sizes = min(least, largest), np.abs(residual) if np.ndim(slack) else largest
            values = values + self.linearised()(residual, np.maximum(slack / 4, _FORCING * sizes))
            self._goal.iterations += 1
            progress.report("solving", step, note=f"residual {largest:.1e}")
        return values, choices

    def evaluate(self, model: Any, values: Floats, choices: Ints, slack: Slack) -> Floats:
        """The same: the operator has one action."""
        return self.optimise(model, values, choices, slack)[0]
