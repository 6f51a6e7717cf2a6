"""Classroom-sized discounted models in one compiled call, for people who solve inside a loop."""

import numpy as np

from mdpkit.compiling import inlined, kernel
from mdpkit.models.rows import Floats, Ints, Rows
from mdpkit.planning import tuning
from mdpkit.planning.bellman.problem import Answer, Problem
from mdpkit.planning.bellman.residuals import block_residuals, improve
from mdpkit.planning.goal import Goal
from mdpkit.runtime.rounding import ROUND_UP, UNDERFLOW

#: A bound under this share of the smallest |value| counts as rounding level at every state.
_ROUNDING_LEVEL = 2.0**-44


@inlined
def _evaluate(rows: Rows, discount: float, choices: Ints, matrix: Floats, values: Floats) -> None:
    """Solve (I − γP)v = r by elimination; the diagonal dominates, so no rows are swapped."""
    n = len(values)
    for i in range(n):
        for j in range(n):
            matrix[i, j] = i == j
        if choices[i] >= 0:
            values[i] = rows.rewards[choices[i]]
            for k in range(rows.first_outcome[choices[i]], rows.first_outcome[choices[i] + 1]):
                matrix[i, rows.successors[k]] -= discount * rows.probabilities[k]
        for pivot in range(i):
            if matrix[i, pivot] != 0:
                factor = matrix[i, pivot] / matrix[pivot, pivot]
                for j in range(pivot + 1, n):
                    matrix[i, j] -= factor * matrix[pivot, j]
                values[i] -= factor * values[pivot]
    for i in range(n - 1, -1, -1):
        for j in range(i + 1, n):
            values[i] -= matrix[i, j] * values[j]
        values[i] /= matrix[i, i]


@kernel
def _policy_iteration(
    rows: Rows, discount: float, values: Floats, choices: Ints, errors: Floats, work: Floats
) -> tuple[int, float, float]:
    """Return the iterations, the largest residual over 1 − γ, and the smallest |value|."""
    deltas, etas, n = work[-1], work[-2], len(values)
    for state in range(n):
        first = rows.first_pair[state]
        choices[state] = first if first < rows.first_pair[state + 1] else -1
    iterations = 0
    while True:
        block_residuals(rows, discount, values, UNDERFLOW, deltas, etas)
        switched = improve(rows.first_pair, values, deltas, etas, choices)
        if (iterations and not switched) or iterations == 100:
            break
        _evaluate(rows, discount, choices, work, values)
        iterations += 1
    worst, smallest = 0.0, np.inf
    for state in range(n):
        for pair in range(rows.first_pair[state], rows.first_pair[state + 1]):
            residual = (abs(deltas[pair]) if pair == choices[state] else deltas[pair]) + etas[pair]
            worst = worst if residual <= worst else residual if residual < np.inf else np.inf
            smallest = smallest if smallest < abs(values[state]) else abs(values[state])
    bound = worst / (1 - discount) * ROUND_UP
    for state in range(n):
        errors[state] = bound if choices[state] >= 0 else 0
    return iterations, bound, smallest


def is_tiny(problem: Problem) -> bool:
    """Whether a problem is discounted, and small enough for a dense matrix."""
    rows, discount, values, reward_error, _ = problem
    small = len(values) <= tuning.TINY_STATES and len(rows.successors) <= tuning.TINY_TRANSITIONS
    return small and discount < 1 and reward_error is None


def solve_tiny(problem: Problem, goal: Goal) -> Answer | None:
    """Return the answer if the plain residual bound meets the goal, and None if it takes more."""
    rows, n = problem.rows, len(problem.final_values)
    values, choices, errors = problem.final_values.copy(), np.empty(n, np.int64), np.empty(n)
    work = np.empty((n + 2, max(n, len(rows.rewards))))
    iterations, bound, smallest = _policy_iteration(
        rows, problem.discount, values, choices, errors, work
    )
    if not bound <= (goal.tol or _ROUNDING_LEVEL * smallest) or bound == np.inf:
        return None
    goal.iterations += iterations
    goal.count("exact eliminations", iterations)
    return Answer(values, choices, errors, True)
