"""Evaluating a policy by Krylov steps that need only products with its matrix, and no elimination.

Each direction is the residual r, a few sweeps of it, Σ_j<m (γP)ʲ·r, or one Gauss-Seidel sweep. That
suits chains with a few slow modes, above all where elimination would be costly.
"""

import math
from functools import partial

import numpy as np

from mdpkit.compiling import kernel
from mdpkit.models.rows import Floats, Ints, Rows
from mdpkit.planning.bellman.progress import residual_of
from mdpkit.planning.bellman.sweeps import expected, prefetch_rows
from mdpkit.planning.evaluation.fixed_policy import FixedPolicy
from mdpkit.planning.evaluation.krylov import Extend, Krylov
from mdpkit.planning.evaluation.ordering import way_of_flow
from mdpkit.planning.goal import Goal
from mdpkit.planning.tuning import (
    FIRST_ROUND,
    ORDER_RATE,
    PRODUCT_STEPS,
    ROUND,
    STEP_WORK,
    SWEEPS_PER_STEP,
)
from mdpkit.runtime.rounding import EPSILON


def _extend(
    policy: FixedPolicy, sweeps: int, source: Floats, direction: Floats, image: Floats
) -> None:
    """direction = Σ_j<m (γP)ʲ·source, by Horner's rule; `image` is at first the spare array."""
    discount, last = policy.model.discount, source
    for left in range(sweeps - 1, 0, -1):
        policy.multiply(source, discount, last, last := direction if left % 2 else image)
    if sweeps == 1:
        direction[:] = source
    policy.multiply(direction, -discount, direction, image)


@kernel
def _gauss_seidel(
    rows: Rows, choices: Ints, discount: float, way: int, source: Floats, x: Floats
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
    policy: FixedPolicy, way: int, source: Floats, direction: Floats, image: Floats
) -> None:
    stored, discount = policy.stored(), policy.model.discount
    assert stored is not None
    _gauss_seidel(*stored, discount, way, source, direction)
    policy.multiply(direction, -discount, direction, image)


class ByProducts:
    """Rounds of Krylov steps, for as long as they look cheaper than elimination."""

    def __init__(self, goal: Goal) -> None:
        self.goal, self._is_new = goal, True
        self._krylov, self._may_go_in_order = Krylov(), False

    def _way(self, policy: FixedPolicy) -> int:
        stored = (self._may_go_in_order or policy.is_copied) and policy.stored()
        return way_of_flow(*stored) if stored else 0

    def _directions(self, policy: FixedPolicy, way: int) -> tuple[Extend, int]:
        """Return how to find a direction, and about how many sweeps that costs."""
        sweeps = math.ceil(STEP_WORK / (policy.length + 3)) or SWEEPS_PER_STEP
        if way:
            return partial(_extend_in_order, policy, way), max(sweeps, 2)
        return partial(_extend, policy, sweeps), sweeps

    def evaluate(self, policy: FixedPolicy, values: Floats, slack: float, is_moving: bool) -> bool:
        """Bring the span of a policy's residual to about `slack`, in place; or return False.

        One round on a copy costs a few backups, and is enough while the policy `is_moving`.
        """
        goal, discount, new = self.goal, policy.model.discount, np.empty(len(values))
        level = (ones := (policy.choices >= 0).astype(float)), (1 - discount) * ones
        if not ones.all():
            policy.multiply(ones, -discount, ones, level[1])
        while not goal.exhausted():
            change = policy.follow(values, new)
            goal.count("policy sweeps")
            if residual_of(discount, change, values, new, slack).is_small_enough:
                np.add(new, change.shift(discount) * (change.least * change.most > 0), out=values)
                break
            extend, sweeps = self._directions(policy, way := self._way(policy))
            allowed = FIRST_ROUND if self._is_new and policy.is_copied else ROUND
            most, self._is_new = min(PRODUCT_STEPS, allowed // sweeps), False
            wanted = max(slack / 2, 4 * EPSILON * change.size)
            step, fall, steps = self._krylov.solve(extend, level, new - values, wanted, most)
            goal.count("policy sweeps", steps * sweeps)
            if not (fall < 1 and np.isfinite(step).all()):
                return False
            values += step
            rate = fall ** (1 / (steps * sweeps))
            self._may_go_in_order |= rate > ORDER_RATE and steps * sweeps > 5
            if steps == most and policy.is_slow(rate) and (way or not self._way(policy)):
                return False
            if steps < most or (is_moving and policy.is_copied):
                break
        return True
