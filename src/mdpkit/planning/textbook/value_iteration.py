"""Value iteration."""

from typing import Any

import numpy as np

from mdpkit.models.mdp import MDP
from mdpkit.models.rows import Floats
from mdpkit.planning.bellman.problem import Problem
from mdpkit.planning.bellman.stored import StoredOperator
from mdpkit.planning.textbook.driver import Limits, run
from mdpkit.planning.textbook.history import WatchedSolution
from mdpkit.planning.textbook.steps import InPlace, Iterates, greedy
from mdpkit.planning.textbook.task import Task


def _iterates(problem: Problem, values: Floats, in_place: bool) -> Iterates:
    model = InPlace(problem) if in_place else StoredOperator(problem)
    yield values, greedy(model, values)
    while True:
        old, values, policy = values, values.copy(), np.full(len(values), -1)
        model.backup(values if in_place else old, values, policy)
        yield values, policy


def value_iteration(
    mdp: MDP,
    *,
    in_place: bool = False,
    initial: Any = None,
    threshold: float | None = None,
    sweeps: int | None = None,
    tol: float | None = None,
    max_iterations: int | None = None,
    history: bool = False,
) -> WatchedSolution:
    """Find the optimum by repeating the Bellman backup (Sutton and Barto, section 4.4).

    Each sweep sets, for every state, v(s) ← max_a [r(s, a) + γ Σ_t p(t | s, a) v(t)], and π(s) to
    the first action that attains the maximum.

    Parameters
    ----------
    mdp : MDP
    in_place : bool
        Use each new value at once, in the order of ``mdp.states``, rather than keep two arrays.
    initial : float, array, mapping or result, optional
        The first values; 0 by default.
    threshold : float, optional
        Stop after the first sweep whose largest change Δ is under this θ.
    sweeps : int, optional
        Stop after this many sweeps. With this or `threshold`, the result carries whatever bound is
        true at that point. Without either, it keeps the promise of `solve`.
    tol : float, optional
        The absolute error bound to reach, as for `solve`.
    max_iterations : int, optional
        Sweeps after which to give up with a `ConvergenceError`; 100,000 by default.
    history : bool
        Keep every iteration, as the result's `History`.

    Examples
    --------
    >>> from mdpkit.problems import beam_grid
    >>> result = value_iteration(beam_grid(), history=True)
    >>> round(result.value(1), 6), result.history.optimal_after
    (29.07822, 17)
    """
    limits = Limits(threshold, sweeps, tol, max_iterations)
    task = Task(mdp, initial, sweeping=True)
    method = "Value iteration" + " in place" * in_place
    iterates = _iterates(task.problem, task.first_values, in_place)
    return run(WatchedSolution, method, task, iterates, limits, history)
