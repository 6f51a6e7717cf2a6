"""Running a textbook method: when to stop, what to keep, and what can be promised then."""

import math
from dataclasses import dataclass
from itertools import islice
from typing import TypeVar

import numpy as np

from mdpkit.errors import ConvergenceError, ModelError, PrecisionError
from mdpkit.models.rows import Floats, Ints
from mdpkit.models.settings import real, whole
from mdpkit.planning.bellman.problem import EXACT_STATES, Answer, Goal
from mdpkit.planning.bellman.sweeps import EPSILON
from mdpkit.planning.engine import meets
from mdpkit.planning.solutions import checked, rounded_up
from mdpkit.planning.textbook.history import History, WatchedEvaluation
from mdpkit.planning.textbook.steps import Iterates, Step
from mdpkit.planning.textbook.task import Task
from mdpkit.runtime import progress

R = TypeVar("R", bound=WatchedEvaluation)

MOST_ITERATIONS = 100_000

#: How many values a history may hold.
MOST_KEPT = 200_000_000


@dataclass
class Limits:
    """The caller's rules for stopping. With `ends_itself`, the method applies one of its own."""

    threshold: float | None = None
    sweeps: int | None = None
    tol: float | None = None
    max_iterations: int | None = None
    ends_itself: bool = False
    #: Set by a method whose own inner loop ran out of iterations.
    gave_up: bool = False

    def __post_init__(self) -> None:
        if self.threshold is not None:
            real("threshold", self.threshold, 0)
        if self.sweeps is not None:
            self.sweeps = whole("sweeps", self.sweeps)
        self.goal = Goal(self.tol, None, self.max_iterations)
        self.most = self.max_iterations or max(MOST_ITERATIONS, self.sweeps or 0)
        #: Whether the result must meet the goal.
        self.promises = self.threshold is None and self.sweeps is None and not self.ends_itself


class Stall:
    """Tells when only rounding still moves the values, as it may for ever in a periodic chain."""

    def __init__(self) -> None:
        self._least, self._count, self._last_fall = math.inf, 0, 0

    def at(self, change: float, size: float) -> bool:
        """Take the next Δ and largest value; return whether further iterations are in vain."""
        self._count += 1
        if change < self._least or change > 1e-11 * size + 1e-300:
            self._least, self._last_fall = change, self._count
        return not 0 < change < math.inf or self._count > 1.1 * self._last_fall + 20


class _Judge:
    """Certifies iterates, but only when Δ suggests that they meet the goal."""

    def __init__(self, task: Task, goal: Goal, first_values: Floats) -> None:
        self.task, self.goal = task, goal
        discount = task.problem.discount
        self._error_per_change = discount / (1 - discount) if discount < 1 else 1.0
        self._to_rounding = goal.tol is None and len(task.mdp.states) <= EXACT_STATES
        self._first_size = np.abs(first_values).max(initial=0)
        self._vanishing = EPSILON * self._first_size

    def accept(
        self, values: Floats, policy: Ints, changes: Floats, size: float, is_stable: bool
    ) -> Answer | None:
        """Return the certified answer, if it is good enough."""
        if 0 < size < self._vanishing:
            # Values that tend to 0 never get within a relative tolerance of it, so 0 is tried.
            self._vanishing = size * EPSILON
            zero = self.task.answer(np.zeros(len(values)), policy, final=True)
            if not zero.errors.any():
                return zero
        change = float(changes.max())
        if change * self._error_per_change > self.goal.target(size):
            return None
        if self._to_rounding:
            moving = changes > EPSILON * (np.abs(values) + self._first_size)
            if moving.any() or not is_stable:
                return None
        answer = self.task.answer(values, policy, final=True)
        if meets(self.task.original, answer, self.goal):
            return answer
        if change:
            bound = float(answer.errors.max())
            seen = bound / change if bound < math.inf else 0.0
            # Waiting for Δ to halve at least keeps the number of certificates small.
            self._error_per_change = max(seen, 2 * self.goal.target(size) / change)
        return None


def _follow(
    method: str, task: Task, iterates: Iterates, limits: Limits, kept: list[Step] | None
) -> Answer:
    """Return the answer where the method stops."""
    values, policy = next(iterates)
    judge, stall, count = _Judge(task, limits.goal, values), Stall(), 0
    _keep(kept, values, policy)
    judged = limits.promises or limits.tol is not None
    allowed = min(limits.most, math.inf if limits.sweeps is None else limits.sweeps)
    # Without a discount the graph alone may have settled every state, leaving nothing to iterate.
    for new_values, new_policy in islice(iterates, int(allowed) if (policy >= 0).any() else 0):
        changes, is_stable = np.abs(new_values - values), np.array_equal(new_policy, policy)
        values, policy, count = new_values, policy if is_stable else new_policy, count + 1
        _keep(kept, values, policy)
        change, size = float(changes.max()), float(np.abs(values).max())
        progress.report(method, count, limits.sweeps, f"Δ {change:.1e}")
        if limits.threshold is not None and change < limits.threshold:
            break
        if judged and (answer := judge.accept(values, policy, changes, size, is_stable)):
            return answer._replace(iterations=count)
        # A policy that has just changed may yet move values that stood still.
        if limits.sweeps is None and stall.at(change, size) and (is_stable or change != 0):
            break
    return task.answer(values, policy, final=True)._replace(iterations=count)


def run(
    kind: type[R], method: str, task: Task, iterates: Iterates, limits: Limits, keep: bool
) -> R:
    """Follow a method's iterates until a limit or the goal is reached, and return the result."""
    kept: list[Step] = []
    with np.errstate(all="ignore"):
        answer = _follow(method, task, iterates, limits, kept if keep else None)
        if not meets(task.original, answer, limits.goal):
            answer = task.tightened(answer)
    exhausted = limits.gave_up or limits.most <= answer.iterations != limits.sweeps
    history = History(method, task, kept) if keep else None
    result = task.result(kind, answer, method=method, history=history)
    try:
        if limits.promises:
            return checked(result, limits.goal)
        if not exhausted:
            return result
    except PrecisionError:
        if not exhausted:
            raise
    raise ConvergenceError(
        f"{method} has not finished within {limits.most:,} iterations; its error bound is "
        f"{rounded_up(result.error_bound)}. Raise max_iterations, use this error's .partial "
        "result, or call solve or evaluate, which need far fewer.",
        result,
    )


def _keep(kept: list[Step] | None, values: Floats, policy: Ints) -> None:
    if kept is not None:
        if len(kept) * len(values) > MOST_KEPT:
            raise ModelError(
                f"After {len(kept):,} iterations the history holds more than {MOST_KEPT:,} values. "
                "Pass sweeps= to stop earlier, or history=False."
            )
        kept.append((values, policy))
