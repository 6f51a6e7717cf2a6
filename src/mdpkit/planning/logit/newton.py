"""Newton's method for a stored model's logit values, which is policy iteration (Rust 1987)."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mdpkit.models.rows import Floats, Ints, frozen, make_rows, offsets
from mdpkit.planning import tuning
from mdpkit.planning.bellman.problem import Problem
from mdpkit.planning.bellman.progress import LEAST_SLACK, Slack
from mdpkit.planning.bellman.stored import StoredOperator
from mdpkit.planning.goal import Goal
from mdpkit.planning.logit.operator import StoredLogit
from mdpkit.planning.search.modified_policy_iteration import Search
from mdpkit.planning.search.policy_iteration import direct_solver
from mdpkit.runtime import progress

#: A chain's rows must keep every outcome, so an action counts at least this much in one.
_LEAST_WEIGHT = 1e-60

#: A large model's step cuts the linear residual to this share.
_FORCING = 1e-3

_MOST_STEPS = 200

#: Solves x = b + γPx, given b and the residual to reach.
Linear = Callable[[Floats, Slack], Floats]


class Newton:
    """Finds candidates for the certificate, in an operator or in it with a bonus."""

    def __init__(self, logit: StoredLogit, goal: Goal) -> None:
        self._logit, self._goal, rows = logit, goal, logit.rows
        self._pairs, n = rows.outcome_pairs(), rows.n_states
        starts = rows.first_outcome[rows.first_pair]
        self._chain = make_rows(np.arange(n + 1), starts, *rows[2:4], np.zeros(n))

    def linearised(self) -> Linear:
        """Return the solver for the chain of the last backup's policy."""
        logit, chain = self._logit, self._chain
        chances = chain.probabilities * np.maximum(logit.weights, _LEAST_WEIGHT)[self._pairs]
        if chain.n_states <= tuning.DIRECT_STATES:
            rows = chain._replace(probabilities=frozen(chances, float))
            exactly = direct_solver(rows, logit.discount)
            return lambda right, _: exactly(right)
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
