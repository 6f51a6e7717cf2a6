"""Modified policy iteration to the goal, for any operator: search, and then certify."""

import numpy as np

from mdpkit.models.rows import Floats, Ints
from mdpkit.planning.bellman.operator import Change, Operator
from mdpkit.planning.bellman.problem import Answer
from mdpkit.planning.bellman.progress import LEAST_SLACK, Slack
from mdpkit.planning.bounds.certificate import constant_bound, proportional_bound, span_bound
from mdpkit.planning.bounds.enclosure import enclosed
from mdpkit.planning.bounds.scales import judged, least_scale, scales_of
from mdpkit.planning.goal import Goal
from mdpkit.planning.search.modified_policy_iteration import Search
from mdpkit.planning.tuning import NARROW, TYPICAL_STEPS
from mdpkit.runtime.rounding import EPSILON


def _steps(model: Operator) -> float:
    return 1 / (1 - model.discount) if model.discount < 1 else TYPICAL_STEPS


class StoppingRule:
    """The residual at which every state should meet the goal, judging by the last sweep.

    That is the tolerance of the state with the least scale, over the expected number of steps.
    Where scales are too far apart for one tolerance, the rule is at first that of a larger scale.
    After `sharpen` it is each state's own rounding level.
    """

    def __init__(self, model: Operator, goal: Goal) -> None:
        self._model, self._goal = model, goal
        self._least, self._is_known, self._is_sharp = np.inf, bool(goal.tol), False

    def sharpen(self) -> None:
        """From now on, ask each state for a residual at its own scale."""
        self._is_sharp = True

    def __call__(self, change: Change, values: Floats, choices: Ints) -> Slack:
        model, steps = self._model, _steps(self._model)
        if self._is_sharp:
            return rounding_level(model, values, choices)
        shift, doubt = change.shift(model.discount), steps * (change.most - change.least)
        size = max(abs(change.size - abs(shift)), change.size / 2)
        if not self._is_known and doubt < size / 30:
            shifted = np.where(choices < 0, values, values + shift)
            self._least = least_scale(scales_of(model, shifted, choices), choices)
            self._is_known = doubt < max(self._least, size / NARROW) / 10
        scale = min(max(0.9 * self._least, size / NARROW), size)
        return float(self._goal.target(scale)) / steps * (1.8 if model.discount < 1 else 1)


def rounding_level(model: Operator, values: Floats, choices: Ints) -> Floats:
    """Return the residual at each state that its own rounding may explain."""
    sizes = model.sizes(values, choices)
    return max(64 * EPSILON, model.rounding()[0]) * sizes + LEAST_SLACK


def searched(search: Search, model: Operator, values: Floats, choices: Ints) -> Answer:
    """Search until the goal looks met, and bound the error by a constant."""
    goal = search.goal
    values, choices, change = search.run(
        model, values, choices, StoppingRule(model, goal), goal.keep
    )
    values += change.shift(model.discount)
    np.copyto(values, model.final_values, where=choices < 0)

    def within(bound: float) -> Answer:
        return judged(model, goal, Answer(values, choices, np.where(choices < 0, 0, bound)))

    answer = within(bound := span_bound(model, change))
    if answer.is_met or model.problem is None or model.discount == 1:
        return answer
    return within(min(bound, constant_bound(model.problem, values, choices)))


def _is_wide(scales: Floats, choices: Ints) -> bool:
    return bool(NARROW * least_scale(scales, choices) < scales.max() < np.inf)


def _sharpened(search: Search, model: Operator, answer: Answer) -> Answer:
    """Go on searching until small values have as many right digits as large ones."""
    goal, (values, choices, errors, _) = search.goal, answer
    noise = np.minimum(errors, 1e-10 * np.abs(values).max())
    # Starting from 0 spares the sweeps in which noise would die away.
    (rule := StoppingRule(model, goal)).sharpen()
    first = np.where(np.abs(values) > noise, values, 0)
    found, chosen, _ = search.run(model, first, choices.copy(), rule, goal.keep)
    if (
        model.discount < 1
        and (proved := proportional_bound(model, goal, found, chosen)) is not None
    ):
        return Answer(found, chosen, proved, True)
    if goal.exhausted() or not np.isfinite(found).all():
        return answer
    bound = np.inf if model.problem is None else constant_bound(model.problem, found, chosen)
    return Answer(found, chosen, np.where(chosen < 0, 0, bound))


def _tightened(search: Search, model: Operator, answer: Answer) -> Answer:
    """Certify state by state, ever more finely, until the goal is met or that stops helping."""
    goal, share, worst = search.goal, 0.25 / _steps(model), np.inf
    for _ in range(4):
        if answer.is_met or goal.exhausted():
            break
        targets = slack = goal.target(scales := scales_of(model, *answer[:2]))
        if not goal.tol and not _is_wide(scales, answer.choices):
            slack = float(goal.target(least_scale(scales, answer.choices)))
        attempt = enclosed(model, search, answer, share * slack + LEAST_SLACK, targets)
        before, worst = worst, (attempt.errors / targets).max()
        if worst < (answer.errors / targets).max():
            answer = judged(model, goal, attempt)
        if before / 2 < worst < np.inf:
            break
        share *= max(1 / worst / 4, 1e-4)
    return answer


def iterate(model: Operator, goal: Goal, values: Floats, choices: Ints) -> Answer:
    """Solve from a first guess, as nearly to the goal as float64 and the goal's limits allow."""
    search = Search(model, goal)
    answer = found = searched(search, model, values, choices)
    if answer.is_met or goal.exhausted():
        return answer
    if not goal.tol and _is_wide(scales_of(model, *answer[:2]), answer.choices):
        goal.using("a tolerance for each state")
        answer = _sharpened(search, model, answer)
    answer = _tightened(search, model, answer)
    return answer if answer.errors.max() < np.inf or found.errors.max() == np.inf else found
