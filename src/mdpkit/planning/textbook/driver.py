"""Running a textbook method: when to stop, what to keep, and what can be promised then."""

import math
from dataclasses import dataclass
from itertools import islice
from typing import TypeVar

import numpy as np

from mdpkit.errors import ConvergenceError, ModelError
from mdpkit.models.rows import Flags, Floats, Ints
from mdpkit.models.settings import real, whole
from mdpkit.planning.bellman.problem import Answer
from mdpkit.planning.bellman.stored import StoredOperator
from mdpkit.planning.goal import SMALLEST_SCALE, Goal, Route
from mdpkit.planning.refusals import checked
from mdpkit.planning.textbook.history import History, WatchedEvaluation
from mdpkit.planning.textbook.steps import Iterates, Step
from mdpkit.planning.textbook.task import Task
from mdpkit.planning.tuning import EXACT_STATES
from mdpkit.results.digits import rounded_up
from mdpkit.runtime import progress
from mdpkit.runtime.rounding import EPSILON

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
        """Take the next Δ and the size of the values; say whether more iterations are in vain."""
        self._count += 1
        if change < self._least or change > 1e-11 * size + 1e-300:
            self._least, self._last_fall = change, self._count
        return not 0 < change < math.inf or self._count > 1.1 * self._last_fall + 20


class _Judge:
    """Certifies iterates, but only when their changes suggest that they meet the goal."""

    def __init__(self, task: Task, goal: Goal, first_values: Floats) -> None:
        self.task, self.goal, self._model = task, goal, StoredOperator(task.problem)
        discount = task.problem.discount
        self._error_per_change = discount / (1 - discount) if discount < 1 else 1.0
        self._to_rounding = goal.tol is None and len(task.mdp.states) <= EXACT_STATES
        self._peaks = np.abs(first_values)

    def change(self, values: Floats, policy: Ints, changes: Floats) -> tuple[float, float]:
        """Return Δ and the size of the values; or near the end, the largest Δ over its own size."""
        change, size = float(changes.max()), float(np.abs(values).max())
        if self.goal.tol:
            return change, size
        np.maximum(self._peaks, np.abs(values), out=self._peaks)
        if change * self._error_per_change > self.goal.target(max(size, self._peaks.max())):
            return change / max(size, SMALLEST_SCALE), 1.0
        sizes = self._model.sizes(values, policy) + SMALLEST_SCALE
        return float((changes / sizes).max(initial=0, where=~self._has_vanished(values))), 1.0

    def _has_vanished(self, values: Floats) -> Flags:
        """Values that tend to 0 never get within a relative tolerance of it, so 0 is tried."""
        return (np.abs(values) < EPSILON * self._peaks) & (self.goal.tol is None)

    def accept(self, values: Floats, policy: Ints, change: float, is_stable: bool) -> Answer | None:
        """Return the certified answer, if it is good enough."""
        if change * self._error_per_change > self.goal.target(1.0):
            return None
        if self._to_rounding and (change > EPSILON or not is_stable):
            return None
        vanished = self._has_vanished(values)
        answer = self.task.answer(np.where(vanished, 0, values), policy, final=True)
        if (answer := self.task.judged(answer, self.goal)).is_met:
            return answer
        if vanished.any():
            self._peaks[vanished] = np.abs(values[vanished])
        elif change:
            # Waiting for Δ to fall by half at least keeps the number of certificates small.
            self._error_per_change = 2 * self.goal.target(1.0) / change
        return None


def _follow(
    method: str, task: Task, iterates: Iterates, limits: Limits, kept: list[Step] | None
) -> tuple[Answer, int]:
    """Return the answer where the method stops, and the iterations that it took."""
    values, policy = next(iterates)
    judge, stall, count = _Judge(task, limits.goal, values), Stall(), 0
    _keep(kept, values, policy)
    is_judged = limits.promises or limits.tol is not None
    allowed = min(limits.most, math.inf if limits.sweeps is None else limits.sweeps)
    # Without a discount the graph alone may have settled every state, leaving nothing to iterate.
    for new_values, new_policy in islice(iterates, int(allowed) if (policy >= 0).any() else 0):
        changes, is_stable = np.abs(new_values - values), np.array_equal(new_policy, policy)
        values, policy, count = new_values, policy if is_stable else new_policy, count + 1
        _keep(kept, values, policy)
        progress.report(method, count, limits.sweeps, f"Δ {changes.max():.1e}")
        if limits.threshold is not None and changes.max() < limits.threshold:
            break
        change, size = judge.change(values, policy, changes)
        if is_judged and (answer := judge.accept(values, policy, change, is_stable)):
            return answer, count
        # A policy that has just changed may yet move values that stood still.
        if (
            limits.sweeps is None
            and stall.at(change or changes.max(), size)
            and (is_stable or change)
        ):
            break
    return task.judged(task.answer(values, policy, final=True), limits.goal), count


def run(
    kind: type[R], method: str, task: Task, iterates: Iterates, limits: Limits, keep: bool
) -> R:
    """Follow a method's iterates until a limit or the goal is reached, and return the result."""
    kept: list[Step] = []
    with np.errstate(all="ignore"):
        answer, count = _follow(method, task, iterates, limits, kept if keep else None)
        if not answer.is_met and (limits.promises or task.mdp.discount == 1):
            answer = task.tightened(answer, limits.goal)
    exhausted = limits.gave_up or limits.most <= count != limits.sweeps
    history = History(method, task, kept) if keep else None
    limits.goal.add(Route((method,), {"iterations": count}), count)
    is_iterate = not (limits.promises or answer.is_met)
    result = task.result(
        kind, answer, limits.goal, method=method, history=history, _is_iterate=is_iterate
    )
    if not exhausted or (limits.promises and answer.is_met):
        return checked(result, answer, limits.goal) if limits.promises else result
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
