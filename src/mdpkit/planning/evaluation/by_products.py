"""Evaluating a policy by Krylov steps that need only products with its matrix, and no elimination.

Each direction is the residual r, a few sweeps of it, Σ_j<m (γP)ʲ·r, or one Gauss-Seidel sweep. That
suits chains with a few slow modes, above all where long rows make elimination costly.
"""

from functools import partial

import numpy as np

from mdpkit.compiling import kernel
from mdpkit.models.rows import Floats, Ints, Rows
from mdpkit.planning.bellman.operator import Ahead, Operator
from mdpkit.planning.bellman.progress import residual_of
from mdpkit.planning.bellman.sweeps import expected, prefetch_rows
from mdpkit.planning.evaluation.krylov import Krylov
from mdpkit.planning.evaluation.ordering import way_of_flow
from mdpkit.planning.goal import Goal
from mdpkit.planning.tuning import ORDER_RATE, PRODUCT_STEPS, SWEEPS_PER_STEP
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


@kernel
def _gauss_seidel(
    rows: Rows, discount: float, choices: Ints, way: int, source: Floats, x: Floats
) -> None:
    """x(s) = source(s) + γ Σ_t p(t | s, π(s)) x(t), in place and from 0, forwards or backwards."""
    n = len(x)
    for state in range(n):
        x[state] = 0
    for place in range(n):
        state = place if way > 0 else n - 1 - place
        if place + 16 < n:
            prefetch_rows(rows, choices[state + 8 * way], choices[state + 16 * way])
        if choices[state] >= 0:
            x[state] = source[state] + discount * expected(rows, choices[state], x)


def _extend_in_order(
    model: Operator,
    choices: Ints,
    way: int,
    ahead: Ahead,
    source: Floats,
    direction: Floats,
    image: Floats,
) -> None:
    assert model.problem is not None
    _gauss_seidel(model.problem.rows, model.discount, choices, way, source, direction)
    image[:] = direction
    _accumulate(ahead(direction), -model.discount, image)


class ByProducts:
    """Krylov steps, for as long as three digits look like taking at most `patience` sweeps."""

    def __init__(self, goal: Goal, patience: float) -> None:
        self.goal, self._patience = goal, patience
        self._krylov, self._may_go_in_order = Krylov(), False

    def _way(self, model: Operator, choices: Ints) -> int:
        if model.problem is None or not self._may_go_in_order:
            return 0
        return way_of_flow(model.problem.rows, choices)

    def evaluate(
        self, model: Operator, ahead: Ahead, values: Floats, choices: Ints, slack: float
    ) -> bool:
        """Bring the span of a policy's residual to about `slack`, in place; or return False."""
        goal, discount, acting, new = self.goal, model.discount, choices >= 0, np.empty(len(values))
        ones = acting.astype(float)
        level = ones, ones - discount * (1 if acting.all() else ahead(ones))
        while not goal.exhausted():
            change = model.follow(values, new, choices)
            goal.count("policy sweeps")
            if residual_of(discount, change, values, new, slack).is_small_enough:
                np.add(new, change.shift(discount) * (change.least * change.most > 0), out=values)
                break
            sweeps = SWEEPS_PER_STEP if model.problem is None else 1
            extend = partial(_extend, ahead, discount, sweeps)
            if way := self._way(model, choices):
                extend, sweeps = partial(_extend_in_order, model, choices, way, ahead), 2
            wanted = max(slack / 2, 4 * EPSILON * change.size)
            step, fall, steps = self._krylov.solve(
                extend, level, new - values, wanted, PRODUCT_STEPS
            )
            goal.count("policy sweeps", steps * sweeps)
            if not (fall < 1 and np.isfinite(step).all()):
                return False
            values += step
            rate = fall ** (1 / (steps * sweeps))
            self._may_go_in_order |= rate > ORDER_RATE and steps > 5
            if steps < PRODUCT_STEPS:
                break
            if rate**self._patience > 1e-3 and (way or not self._way(model, choices)):
                return False
        return True
