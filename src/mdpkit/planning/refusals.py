"""What is said when an answer is not as accurate as the goal asks."""

from typing import Any, NoReturn, TypeVar

import numpy as np

from mdpkit.errors import ConvergenceError, PrecisionError
from mdpkit.models.rows import Floats
from mdpkit.planning.bellman.problem import Answer
from mdpkit.planning.goal import Goal
from mdpkit.results.digits import rounded_up
from mdpkit.results.text import quoted

R = TypeVar("R")


def _shortfall(states: Any, values: Floats, errors: Floats, goal: Goal) -> str:
    if goal.tol:
        return f"the error bound is {rounded_up(errors.max())}, not the {goal.tol:.2g} wanted"
    with np.errstate(all="ignore"):
        shares = np.nan_to_num(errors / goal.target(np.abs(values)), nan=np.inf)
    worst = int(np.where(errors > 0, shares, 0).argmax())
    return (
        f"state {quoted(states, states[worst])} has {values[worst]:.3g} with an error bound of "
        f"{rounded_up(errors[worst])}, which is over {goal.share:g} of its scale"
    )


def _way_out(values: Floats, errors: Floats, goal: Goal) -> str:
    """Advise a tolerance only if it is small beside every value, so that the policy stays good."""
    if not errors.max() < np.inf:
        return "The values overflow, or stopping takes too many steps. "
    least = np.abs(values).min(initial=np.inf, where=errors > 0)
    if 2 * errors.max() <= 1e-6 * least:
        return f"Pass tol={rounded_up(2 * errors.max())} (--tol) to accept that. "
    return "Leave out tol= (--tol) to get each state at its own scale. " if goal.tol else ""


def refuse(partial: Any, values: Floats, errors: Floats, goal: Goal) -> NoReturn:
    """Raise the error that fits, with `partial` as the best result."""
    reached = _shortfall(partial.mdp.states, values, errors, goal)
    rest = "The best result is this error's .partial."
    if goal.needed:
        raise ConvergenceError(
            f"This model mixes too slowly for sweeps: {reached}, and it would take about "
            f"{goal.needed:.0e} of them to finish. Other methods need one process with room for a "
            f"policy's transitions. Set time_limit= (--time-limit) to go on regardless. {rest}",
            partial,
        )
    if goal.exhausted():
        raise ConvergenceError(
            f"The limit on time or iterations was hit while {reached}. Raise the limit. {rest}",
            partial,
        )
    raise PrecisionError(
        f"Float64 cannot certify this model more closely: {reached}. "
        f"{_way_out(values, errors, goal)}{rest}",
        partial,
    )


def checked(result: R, answer: Answer, goal: Goal) -> R:
    """Return a result if its `answer` meets the goal, or raise with it as the partial one."""
    if not answer.is_met:
        refuse(result, result.values, answer.errors, goal)  # type: ignore[attr-defined]
    return result
