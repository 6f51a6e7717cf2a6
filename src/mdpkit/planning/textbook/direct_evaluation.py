"""Policy evaluation by solving the linear equations."""

from functools import partial
from typing import Any

import numpy as np

from mdpkit.models.mdp import MDP
from mdpkit.models.policies.policy import Policy
from mdpkit.models.rows import Floats
from mdpkit.planning.bellman.problem import Problem
from mdpkit.planning.evaluation.policy_copy import restrict
from mdpkit.planning.textbook.driver import Limits, run
from mdpkit.planning.textbook.history import WatchedEvaluation
from mdpkit.planning.textbook.steps import Iterates, bellman_matrix, policy_values
from mdpkit.planning.textbook.task import Task
from mdpkit.planning.tuning import EXACT_STATES
from mdpkit.runtime.interruptible import interruptible


def _iterates(problem: Problem, values: Floats) -> Iterates:
    policy = problem.first_pairs()
    yield values, policy
    if len(values) <= EXACT_STATES:
        yield policy_values(problem, policy, values), policy
    else:
        from scipy.sparse.linalg import spsolve

        chain = restrict(problem.rows, policy, np.arange(len(policy)))
        matrix = bellman_matrix(chain, problem.discount)
        solve = spsolve if len(values) <= 2000 else partial(interruptible, spsolve)
        solved = solve(matrix, chain.rewards + problem.final_values)
        # Swapping rows mixes scales, so small values may need to be refined.
        yield (
            policy_values(problem, policy, np.where(policy < 0, problem.final_values, solved)),
            policy,
        )


def direct_evaluation(
    mdp: MDP, policy: Any, *, tol: float | None = None, history: bool = False
) -> WatchedEvaluation:
    """Find a policy's values by Gaussian elimination (Puterman, section 6.1).

    Solves (I − γ P_π) v = r_π. On large models with scattered transitions, elimination fills the
    matrix in and takes very long; `evaluate` does not.

    Parameters
    ----------
    mdp : MDP
    policy : Policy or mapping
        Anything that `Policy` accepts.
    tol, history
        As for `value_iteration`. There is only one iteration.

    Examples
    --------
    >>> from mdpkit.problems import sutton_barto_grid
    >>> grid = sutton_barto_grid()
    >>> round(direct_evaluation(grid, Policy.uniform(grid)).value(13), 6)
    0.673113
    """
    limits, task = Limits(tol=tol), Task(mdp, policy=Policy.of(mdp, policy))
    iterates = _iterates(task.problem, task.first_values)
    return run(WatchedEvaluation, "Direct evaluation", task, iterates, limits, history)
