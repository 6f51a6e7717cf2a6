"""Policy iteration with exact evaluation, for models small enough to factorise whole."""

from collections.abc import Callable

import numpy as np

from mdpkit.compiling import kernel
from mdpkit.models.rows import Floats, Ints, Rows, outcomes_of
from mdpkit.planning.bellman.progress import Slack
from mdpkit.planning.bellman.residuals import improve, residuals
from mdpkit.planning.bellman.stored import StoredOperator
from mdpkit.planning.evaluation.incomplete_lu import eliminate, solve_factored
from mdpkit.planning.evaluation.policy_copy import restrict
from mdpkit.planning.goal import Goal
from mdpkit.planning.graphs.proper_policies import keep_stopping


@kernel
def _subtract_moves(chain: Rows, discount: float, matrix: Floats) -> None:
    for state in range(len(matrix)):
        for k in outcomes_of(chain, state):
            matrix[state, chain.successors[k]] -= discount * chain.probabilities[k]


def direct_solver(chain: Rows, discount: float) -> Callable[[Floats], Floats]:
    """Return a function that solves x = b + γPx for a chain with one row per state."""
    n = chain.n_states
    # Beyond about this many steps of sparse elimination, LAPACK's dense one is quicker.
    budget = max(1.2e6, n**3 / 200)
    is_sparse = len(chain.successors) ** 2 / n < 4 * budget
    if is_sparse and (factors := eliminate(chain, discount, 0.0, budget)):

        def solve(right: Floats) -> Floats:
            x = np.empty(len(right))
            solve_factored(factors, right, x)
            return x

        return solve

    from scipy.linalg import lapack

    matrix = np.zeros((n, n))
    _subtract_moves(chain, discount, matrix)
    np.fill_diagonal(matrix, 0)
    stopping = np.where(np.diff(chain.first_outcome), 1 - discount, 1)
    np.fill_diagonal(matrix, stopping - matrix.sum(axis=1))
    # The transpose has dominant columns, so no rows are swapped and no scales are mixed.
    lu, pivots, _ = lapack.dgetrf(matrix.T, overwrite_a=True)
    return lambda right: lapack.dgetrs(lu, pivots, right, trans=1)[0]


class ExactSolver:
    """Solves problems that share their transitions, and reuses the last factorisation."""

    def __init__(self, goal: Goal) -> None:
        self.goal = goal
        self._policy = b""

    def evaluate(
        self, model: StoredOperator, values: Floats, choices: Ints, slack: Slack
    ) -> Floats:
        """Return V^π, to rounding level whatever the first guess and the `slack`."""
        problem = model.problem
        if choices.tobytes() != self._policy:
            chain = restrict(problem.rows, choices, np.arange(len(choices)))
            self._policy, self._solver = choices.tobytes(), direct_solver(chain, problem.discount)
            self.goal.count("exact eliminations")
        paid = np.where(choices >= 0, problem.rows.rewards[choices], problem.final_values)
        return self._solver(paid)

    def optimise(
        self, model: StoredOperator, values: Floats, choices: Ints, slack: Slack
    ) -> tuple[Floats, Ints]:
        """Howard's policy iteration. Rounding cannot make it cycle: no policy is tried twice."""
        problem, tried = model.problem, set()
        while True:
            tried.add(choices.tobytes())
            values = self.evaluate(model, values, choices, slack)
            deltas, etas = residuals(problem, values)
            better = choices.copy()
            if improve(problem.rows.first_pair, values, deltas, etas, better):
                keep_stopping(problem, better, choices.copy())
            if better.tobytes() in tried or self.goal.exhausted():
                return values, choices
            choices = better
            self.goal.iterations += 1
