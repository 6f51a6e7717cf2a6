"""Evaluating a policy by repeating its backup, which is quickest where the chain mixes fast."""

from collections.abc import Callable

import numpy as np

from mdpkit.compiling import kernel
from mdpkit.models.rows import Floats
from mdpkit.planning.bellman.progress import Slack, residual_of
from mdpkit.planning.evaluation.fixed_policy import FixedPolicy
from mdpkit.planning.goal import Goal
from mdpkit.planning.tuning import DAMPING
from mdpkit.runtime import progress


@kernel
def _damp(old: Floats, new: Floats) -> None:
    for state in range(len(new)):
        new[state] += DAMPING * (old[state] - new[state])


def sweep_policy(
    policy: FixedPolicy,
    goal: Goal,
    values: Floats,
    slack: Slack,
    is_too_slow: Callable[[float, int], bool],
) -> None:
    """Sweep in place until the residual is under `slack`, or that looks too slow.

    `is_too_slow` is given the rate at which the residual falls, and the sweeps so far.
    """
    model, old, new, damped = policy.model, np.empty(len(values)), values, False
    residuals: list[float] = []
    while True:
        old, new = new, old
        change = policy.follow(old, new)
        goal.count("policy sweeps")
        if model.problem is None:
            progress.report(
                "solving", goal.iterations, note=f"sweep {goal.work['policy sweeps']:,}"
            )
        residual = residual_of(model.discount, change, old, new, slack)
        residuals.append(residual.largest)
        count, is_done = len(residuals), residual.is_small_enough or goal.exhausted()
        if is_done:
            break
        if count >= 4:
            rate = (residuals[-1] / residuals[count // 2 - 1]) ** (1 / ((count + 1) // 2))
            if is_too_slow(rate, count):
                break
            # The chain may be nearly periodic, and then values swing until they are damped.
            damped = damped or (model.problem is None and residuals[-1] > 0.6 * residuals[-4])
        if damped:
            _damp(old, new)
    # What is left may be mostly a constant, which sweeps would shrink only by γ each.
    is_constant = change.most - change.least < change.largest * (1 if is_done else 0.5)
    np.add(new, change.shift(model.discount) if is_constant and not np.ndim(slack) else 0, values)
