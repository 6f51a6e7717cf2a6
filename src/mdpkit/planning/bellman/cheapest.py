"""Choosing among the Bellman operators of a stored problem."""

from mdpkit.models.equal_rows import find_equal_rows
from mdpkit.planning.bellman.action_elimination import SkippingOperator
from mdpkit.planning.bellman.afterstates import AfterstateOperator
from mdpkit.planning.bellman.problem import Problem
from mdpkit.planning.bellman.stored import StoredOperator


def operator_for(problem: Problem) -> StoredOperator:
    """Return the operator whose backups should read the least."""
    rows, equal = problem.rows, problem.equal_rows
    if not (equal and equal.source is rows.probabilities):
        equal = find_equal_rows(rows) if rows.n_states == len(problem.final_values) else None
    if equal:
        return AfterstateOperator(problem, equal)
    # Skipping pairs pays only where there are several, and rows are longer than their ceilings.
    worthwhile = len(rows.successors) > 5 * len(rows.rewards) > 10 * rows.n_states
    return SkippingOperator(problem) if worthwhile else StoredOperator(problem)
