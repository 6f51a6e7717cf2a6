"""Evaluating a policy by Krylov steps that need only products with its matrix, and no elimination.

Each direction is the residual r, or a few sweeps of it, Σ_j<m (γP)ʲ·r. That suits chains with a few
slow modes, above all where long rows make elimination costly.
"""

from functools import partial

import numpy as np

from mdpkit.compiling import kernel
from mdpkit.models.rows import Floats, Ints
from mdpkit.planning.bellman.operator import Ahead, Operator
from mdpkit.planning.bellman.progress import residual_of
from mdpkit.planning.evaluation.krylov import Krylov
from mdpkit.planning.goal import Goal
from mdpkit.planning.tuning import SWEEPS_PER_STEP
from mdpkit.runtime.rounding import EPSILON


@kernel
def _accumulate(term: Floats, factor: float, total: Floats) -> None:
    for k in range(len(term)):
        term[k] *= factor
        total[k] += term[k]


def _extend(
    ahead: Ahead, discount: float, sweeps: int, source: Floats, direction: Floats, image: Floats
) -> None:
    """direction = Σ_j<m (γP)ʲ·source, whose image is source − (γP)ᵐ·source."""
    direction[:] = term = source
    for _ in range(sweeps - 1):
        _accumulate(term := ahead(term), discount, direction)
    image[:] = source
    _accumulate(ahead(term), -discount, image)


def correct_by_products(
    model: Operator,
    ahead: Ahead,
    krylov: Krylov,
    goal: Goal,
    values: Floats,
    choices: Ints,
    slack: float,
    patience: float,
) -> bool:
    """Bring the span of a policy's residual to about `slack`, in place.

    Returns False once it looks as if three digits would take more than `patience` sweeps.
    """
    acting, new, discount = choices >= 0, np.empty(len(values)), model.discount
    ones = acting.astype(float)
    level = ones, ones - discount * (1 if acting.all() else ahead(ones))
    sweeps = SWEEPS_PER_STEP if model.problem is None else 1
    extend = partial(_extend, ahead, discount, sweeps)
    while not goal.exhausted():
        change = model.follow(values, new, choices)
        goal.count("policy sweeps")
        if residual_of(discount, change, values, new, slack).is_small_enough:
            np.add(new, change.shift(discount) * (change.least * change.most > 0), out=values)
            break
        wanted = max(slack / 2, 4 * EPSILON * change.size)
        step, fall, steps = krylov.solve(extend, level, new - values, wanted)
        goal.count("policy sweeps", steps * sweeps)
        if not (fall < 1 and np.isfinite(step).all()):
            return False
        values += step
        if steps < krylov.most_steps:
            break
        if fall ** (patience / (steps * sweeps)) > 1e-3:
            return False
    return True
