"""`rtdp`."""

import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from mdpkit.errors import ConvergenceError, ModelError, PrecisionError
from mdpkit.models.building.dead_ends import refuse_dead_ends
from mdpkit.models.kinds import check_stored, refuse_query
from mdpkit.models.mdp import MDP
from mdpkit.models.rows import gather
from mdpkit.models.settings import real, whole
from mdpkit.models.timing import refuse_timing
from mdpkit.planning.goal import Route
from mdpkit.planning.real_time.solution import StartSolution
from mdpkit.planning.real_time.trials import Trials, play_round
from mdpkit.planning.solve import solve
from mdpkit.runtime.rounding import EPSILON

#: The default bound, relative to the largest value among the states that are reached.
ACCURACY = 1e-8


def _guesser(mdp: MDP, heuristic: Any) -> Callable[[int], float]:
    """Return a function from a state's index to a value that it cannot exceed."""
    if callable(heuristic):
        return lambda k: mdp.sign * real(f"heuristic({mdp.states[k]!r})", heuristic(mdp.states[k]))
    if heuristic is not None:
        raise ModelError(f"heuristic must be a function of the state, not {heuristic!r}.")
    largest, bound = float(mdp.rows.rewards.max()), float(mdp.final_values.max(initial=0))
    if mdp.discount < 1:
        bound = max(bound, largest / (1 - mdp.discount) * (1 + 8 * EPSILON))
    elif largest >= 0:
        raise ModelError(
            "With discount 1, rtdp needs every step to cost something, or a heuristic that no "
            "state's value is better than. Use solve, or pass heuristic=."
        )
    return lambda k: bound


def _certified(mdp: MDP, trials: Trials, tol: float, began: float) -> StartSolution:
    """Evaluate the greedy policy where it goes. The optimum lies between that and the values."""
    rows, places = mdp.rows, np.sort(trials.reached[: trials.n_reached])
    choices, upper = trials.choices[places], trials.values[places]
    acting = np.flatnonzero(choices >= 0)
    lower, errors = upper, np.zeros(len(places))
    if len(acting):
        first, outcomes = gather(rows.first_outcome, choices[acting])
        owners = np.repeat(acting, np.diff(first))
        ahead = np.searchsorted(places, rows.successors[outcomes])
        columns = owners, 0, ahead, rows.probabilities[outcomes], rows.rewards[choices[owners]]
        ends = {k: upper[k] for k in np.flatnonzero(choices < 0).tolist()}
        labels = range(len(places)), range(1)
        chain = MDP.from_outcomes(*labels, columns, discount=mdp.discount, terminal=ends)
        earned = solve(chain, tol=tol / 8 or None)
        lower, errors = earned.values, earned.errors
    if (wrong := lower - errors > upper + ACCURACY * np.abs(upper)).any():
        raise ModelError(
            f"From {mdp.states[int(places[wrong.argmax()])]!r} a policy does better than the "
            "heuristic allows, so it is not optimistic. Correct it, or leave it out."
        )
    work = {"trials": trials.trials, "checks": trials.checks, "backups": trials.backups}
    route = Route(("real-time dynamic programming",), work, time.perf_counter() - began)
    errors = (np.abs(upper - lower) + errors) * (1 + 4 * EPSILON)
    touched = int(np.count_nonzero(trials.choices >= 0))
    return StartSolution(mdp, places, choices, mdp.sign * lower + 0.0, errors, touched, route)


def rtdp(
    mdp: MDP,
    *,
    heuristic: Callable[[Any], float] | None = None,
    tol: float | None = None,
    max_iterations: int = 100_000,
    seed: int = 0,
) -> StartSolution:
    """Solve a model from its start, backing up only states that the best policy might reach.

    Real-time dynamic programming (Barto, Bradtke and Singh 1995) follows the greedy policy of
    optimistic values, and backs up each state on the way. Between trials, a pass over all that the
    policy can reach attends to rare states. The policy is then evaluated where it goes, and the
    optimum lies between what it earns and the optimistic values.

    Parameters
    ----------
    mdp : MDP
        It needs a start. With discount 1 and no heuristic, every step must cost something.
    heuristic : function, optional
        For a state, a value at least as good as its optimal one. The closer, the fewer states are
        touched. The bound rests on it.
    tol : float, optional
        The bound to reach. By default 1e-8 of the largest value among the states reached.
    max_iterations : int
        The most rounds of trials and a pass.
    seed : int

    Examples
    --------
    >>> import mdpkit as mk
    >>> result = rtdp(mk.problems.cliff())
    >>> round(result.start_value, 6), len(result.states)
    (-13.0, 14)
    """
    check_stored(mdp)
    refuse_timing(mdp, "rtdp")
    refuse_query(mdp, "rtdp")
    refuse_dead_ends(mdp, "Use solve.")
    if mdp.start is None:
        raise ModelError(
            "rtdp plans from the start, and this model has none. Use model.replace(start=...)."
        )
    if mdp.must_terminate:
        raise ModelError("rtdp cannot keep to policies that must terminate. Use solve.")
    tol = None if tol is None else real("tol", tol, 1e-300)
    began, share, result = time.perf_counter(), 0.01, None
    trials = Trials(mdp, mdp.start, _guesser(mdp, heuristic), seed)
    # Values that tend to 0 never settle relative to themselves.
    floor = 1e-6 * float(np.abs(mdp.rows.rewards).max())
    for _ in range(whole("max_iterations", max_iterations, 1)):
        if (change := play_round(trials)) == math.inf:
            continue
        size = float(np.abs(trials.values[trials.reached[: trials.n_reached]]).max())
        if change > share * (target := tol or ACCURACY * max(size, floor)):
            continue
        result = _certified(mdp, trials, target, began)
        if result.error_bound <= target:
            return result
        if change == 0:
            raise PrecisionError(
                f"The optimistic values no longer fall, and the bound is {result.error_bound:.2g}, "
                f"not {target:.2g}. A free loop can do that. Raise tol, or use solve.",
                result,
            )
        share /= 16
    raise ConvergenceError(
        f"rtdp has not settled after {max_iterations:,} rounds. Check that the start can reach an "
        "end, raise max_iterations, or use solve.",
        result,
    )
