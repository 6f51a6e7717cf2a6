"""Iterative policy evaluation."""

from typing import Any

from mdpkit.models.mdp import MDP
from mdpkit.models.policies.policy import Policy
from mdpkit.models.rows import Floats
from mdpkit.planning.bellman.problem import Problem
from mdpkit.planning.bellman.stored import StoredOperator
from mdpkit.planning.textbook.driver import Limits, run
from mdpkit.planning.textbook.history import WatchedEvaluation
from mdpkit.planning.textbook.steps import InPlace, Iterates
from mdpkit.planning.textbook.task import Task


def _iterates(problem: Problem, values: Floats, in_place: bool) -> Iterates:
    model = InPlace(problem) if in_place else StoredOperator(problem)
    policy = problem.first_pairs()
    while True:
        yield values, policy
        old, values = values, values.copy()
        model.follow(values if in_place else old, values, policy)


def iterative_evaluation(
    mdp: MDP,
    policy: Any,
    *,
    in_place: bool = False,
    initial: Any = None,
    threshold: float | None = None,
    sweeps: int | None = None,
    tol: float | None = None,
    max_iterations: int | None = None,
    history: bool = False,
) -> WatchedEvaluation:
    """Find a policy's values by repeating its Bellman backup (Sutton and Barto, section 4.1).

    Each sweep sets, for every state, v(s) ← Σ_a π(a | s) [r(s, a) + γ Σ_t p(t | s, a) v(t)].

    Parameters
    ----------
    mdp : MDP
    policy : Policy or mapping
        Anything that `Policy` accepts.
    in_place, initial, threshold, sweeps, tol, max_iterations, history
        As for `value_iteration`.

    Examples
    --------
    >>> from mdpkit.problems import corner_grid
    >>> grid = corner_grid()
    >>> iterative_evaluation(grid, Policy.uniform(grid), sweeps=2).values[:4]
    array([ 0.  , -1.75, -2.  , -2.  ])
    """
    limits = Limits(threshold, sweeps, tol, max_iterations)
    task = Task(mdp, initial, policy=Policy.of(mdp, policy), sweeping=True)
    method = "Iterative evaluation" + " in place" * in_place
    iterates = _iterates(task.problem, task.first_values, in_place)
    return run(WatchedEvaluation, method, task, iterates, limits, history)
