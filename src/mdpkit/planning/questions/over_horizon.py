"""The questions about a policy, where it or the model depends on the step."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.models.blending import paying
from mdpkit.models.course import Course, final_values_of, is_listed
from mdpkit.models.held import held
from mdpkit.models.mdp import MDP
from mdpkit.models.resting import resting_states
from mdpkit.models.rows import Flags, frozen
from mdpkit.models.timing import Amounts
from mdpkit.planning.goal import Goal
from mdpkit.planning.horizon.evaluate import HorizonEvaluation, evaluate_horizon
from mdpkit.planning.horizon.solve import solve_horizon
from mdpkit.planning.objectives.horizon.following import shares_by_step, sums_by_step
from mdpkit.planning.questions.answers import Distribution, first_chances, shortfall
from mdpkit.planning.refusals import refuse
from mdpkit.results.digits import rounded_up
from mdpkit.results.text import Bounded
from mdpkit.runtime.rounding import EPSILON, ROUND_UP, UNDERFLOW


@dataclass(frozen=True, eq=False, repr=False)
class HorizonAnswer(HorizonEvaluation):
    """The expected steps, or the loss, from each state over a finite horizon."""

    _column: str
    _title: str

    def _shown_measures(self) -> dict[str, Bounded]:
        return {}

    def headline(self) -> str:
        return f"{self._title} (within {rounded_up(self.error_bound)})"

    def columns(self, states: range) -> dict[str, Sequence[Any]]:
        return {self._column: next(iter(super().columns(states).values()))}


def _course(models: Any, policy: Any) -> tuple[Course, Flags]:
    """Return the course, and the states in which nothing more happens at any step."""
    course = Course(list(models) if is_listed(models) else models, policy, None)
    endings, last = np.ones(len(course.first.states), bool), None
    for step in range(course.horizon):
        if (mdp := course.model(step)) is not last:
            last, endings = mdp, endings & (mdp.is_terminal | resting_states(held(mdp)))
    return course, endings


def _checked(result: Any, values: Any, errors: Any, goal: Goal) -> Any:
    if goal.tol and not errors.max() <= goal.tol:
        refuse(result, values, errors, goal)
    return result


def distribution(models: Any, policy: Any, start: Any, goal: Goal, question: str) -> Distribution:
    """Return the endings at the horizon, or the share of the steps that start in each state."""
    course, endings = _course(models, policy)
    mdp, steps = course.first, course.horizon
    shares, error = shares_by_step(course, first_chances(mdp, start, endings))
    goal.using("following the chances forwards")
    if question == "settling":
        found, title = (
            shares[-1] * endings,
            f"Chance of having ended in each state by step {steps:,}",
        )
    else:
        found, title = shares[:-1].mean(axis=0), f"Share of the {steps:,} steps in each state"
        endings, error = np.ones(len(found), bool), error + steps * EPSILON
    errors = frozen(error * found + UNDERFLOW * endings, float)
    answer = frozen(found, float), errors, endings, title, goal.route(), "Not yet ended"
    return _checked(Distribution(mdp, *answer), found, errors, goal)  # type: ignore[no-any-return]


def _answer(course: Course, values: Any, errors: Any, goal: Goal, *words: str) -> Any:
    tables = frozen(values, float), frozen(errors, float), np.zeros(values.shape[1])
    result = HorizonAnswer(
        course.first, course.horizon, goal.route(), course, None, *tables, *words
    )
    return _checked(result, values[0], errors.max(axis=0), goal)


def steps_taken(models: Any, policy: Any, goal: Goal) -> Any:
    """Return how many of the horizon's steps are taken before the end."""
    course, endings = _course(models, policy)

    def counting_steps(mdp: MDP) -> MDP:
        ones: Any = 1.0 * ~endings[mdp.rows.pair_states()[mdp.rows.outcome_pairs()]]
        return paying(
            mdp, Amounts(ones), False, minimize=False, discount=1.0, final_values=0.0 * endings
        )  # type: ignore[no-any-return]

    goal.using("backward induction")
    found = sums_by_step(course, 0.0, None, course.horizon, counting_steps)
    return _answer(course, *found, goal, "steps", f"Expected steps taken, of {course.horizon:,}")


def loss(models: Any, policy: Any, average: bool, goal: Goal) -> Any:
    """Return how far the policy falls short of the best plan for its horizon."""
    if average:
        raise ModelError("A plan or a list of models has a horizon, so leave average= out.")
    final = final_values_of(policy)
    earned = evaluate_horizon(models, policy, final=final, keep="first")
    best = solve_horizon(models, earned.horizon, final=final, keep="first")
    for part in earned, best:
        goal.add(part.route, 0)
    values = shortfall(best.mdp, best.values, earned.values)
    errors = (best.errors + earned.errors + EPSILON * np.nan_to_num(values, posinf=0)) * ROUND_UP
    title = f"Loss against the optimal plan for {earned.horizon:,} steps"
    return _answer(earned._course, values[None], errors[None], goal, "loss", title)
