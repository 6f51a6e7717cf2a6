"""The optimal values as the solution of a linear program."""

from functools import partial

import numpy as np

from mdpkit.errors import PrecisionError
from mdpkit.models.mdp import MDP
from mdpkit.models.rows import Floats
from mdpkit.planning.bellman.problem import Problem
from mdpkit.planning.textbook.driver import Limits, run
from mdpkit.planning.textbook.history import ProgramSolution
from mdpkit.planning.textbook.policy_iteration import howard
from mdpkit.planning.textbook.steps import bellman_matrix
from mdpkit.planning.textbook.task import Task
from mdpkit.runtime.interruptible import interruptible


def _least_upper_values(problem: Problem) -> Floats:
    """Minimise Σ v(s), subject to v(s) ≥ r(s, a) + γ Σ_t p(t | s, a) v(t) for every pair."""
    from scipy.optimize import linprog

    rows, values = problem.rows, problem.final_values.copy()
    if not (acting := np.flatnonzero(np.diff(rows.first_pair))).size:
        return values
    matrix = bellman_matrix(rows, problem.discount)
    rewards = rows.rewards - matrix @ problem.final_values
    matrix = matrix[:, acting]
    # HiGHS's tolerances are absolute, so each constraint and then the rewards are scaled to 1.
    scales = 1 / np.maximum(abs(matrix).max(axis=1).toarray().ravel(), 1e-100)
    unit = np.abs(scales * rewards).max() or 1.0
    constraints = matrix * -scales[:, None], -scales * rewards / unit
    solve = linprog if len(rewards) <= 1000 else partial(interruptible, linprog)
    # The interior-point method is usually quicker; the simplex method copes with more.
    for method in ("highs-ipm", "highs-ds"):
        outcome = solve(np.ones(len(acting)), *constraints, bounds=(None, None), method=method)
        if outcome.success:
            values[acting] = unit * outcome.x
            return values
    raise PrecisionError(
        "The linear program is too ill-conditioned for HiGHS, though it has a solution. "
        f"Use solve or policy_iteration. HiGHS says: {outcome.message}"
    )


def linear_program(mdp: MDP, *, tol: float | None = None, history: bool = False) -> ProgramSolution:
    """Find the optimum by linear programming (d'Epenoux 1963; Puterman, section 6.9).

    V* is the least v with v(s) ≥ r(s, a) + γ Σ_t p(t | s, a) v(t) for every state and action.
    SciPy's HiGHS finds it to about seven digits. Its basis, which is a policy, is then solved again
    in full precision, and improved where HiGHS's tolerance hid a better action. The result's
    ``occupancies`` are the variables of the dual program.

    Parameters
    ----------
    mdp : MDP
    tol, history
        As for `value_iteration`. Entry 0 of the history is HiGHS's own answer.

    Examples
    --------
    >>> from mdpkit.problems import forest
    >>> round(linear_program(forest()).value(0), 6)
    74.6496
    """
    limits, task = Limits(tol=tol), Task(mdp)
    values = _least_upper_values(task.problem)
    iterates = howard(task.problem, values, task.first_policy(values))
    return run(ProgramSolution, "Linear program", task, iterates, limits, history)
