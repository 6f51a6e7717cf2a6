"""`evaluate_horizon`: what given policies earn over some steps, and where they lead."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.models.building.arguments import numbers, start_distribution
from mdpkit.models.course import Course, final_values_of
from mdpkit.models.policies.lottery import lottery_of
from mdpkit.models.policies.policy import Policy
from mdpkit.models.posterior import Stack
from mdpkit.models.product_labels import by_variable, columns_of
from mdpkit.models.rows import Floats, frozen
from mdpkit.models.settings import whole
from mdpkit.models.steps import step_naming, with_step_names
from mdpkit.models.variables import field_columns
from mdpkit.planning.explaining.explained import Explained
from mdpkit.planning.explaining.stages import Stage
from mdpkit.planning.first_values import last_values
from mdpkit.planning.goal import Goal, Route
from mdpkit.planning.lotteries import drawn
from mdpkit.planning.objectives.horizon.following import measure_sums, shares_by_step, sums_by_step
from mdpkit.planning.refusals import refuse
from mdpkit.planning.sampling_error import Estimating
from mdpkit.results.data import by_state, keys
from mdpkit.results.digits import number_text
from mdpkit.results.measured import expectation
from mdpkit.results.notes import accuracy_text, discount_text, notes_on_reading
from mdpkit.results.text import Bounded

if TYPE_CHECKING:
    import pandas


def start_of(mdp: Any, start: Any) -> Floats:
    """Return the chance of starting in each state: as given, or else as the model has it."""
    chances = mdp.start if start is None else start_distribution(mdp.states, start)
    if chances is None:
        raise ModelError("The model has no start. Pass start= (--start): a state or a mapping.")
    return chances


def trace_of(course: Course, start: Any) -> "pandas.DataFrame":
    """Return the chance of each state after each number of steps, with the states across."""
    import pandas

    shares = shares_by_step(course, start_of(course.first, start))[0]
    states = pandas.Index(list(course.first.states), tupleize_cols=False, name="state")
    name, first = step_naming(course.first)
    return pandas.DataFrame(
        shares, pandas.RangeIndex(first, first + len(shares), name=name), states
    )


def followed_in(stack: Stack, plan: Any, weights: Floats | None = None) -> Floats:
    """Return what a plan for an estimated model earns in some draws of it."""
    rules = [stack.policy(plan.rule(step)) for step in range(plan.horizon)]
    final = np.tile(plan.final_values, stack.count)
    return evaluate_horizon(stack.mdp, rules, final=final, weights=weights, keep="first").values


@dataclass(frozen=True, eq=False, repr=False)
class HorizonEvaluation(Estimating, Explained):
    """What a policy or a plan earns over a finite horizon. A `step` counts the steps elapsed.

    Attributes
    ----------
    mdp : MDP
        The model of step 0.
    horizon : int
    final_values : ndarray
        What each state is worth at the horizon, before any weight.
    route : Route
    """

    mdp: Any
    horizon: int
    route: Route
    _course: Course
    _weights: Floats | None
    _values: Floats
    _errors: Floats
    final_values: Floats

    @property
    def values(self) -> Floats:
        """The value of each state at step 0. They are costs if the model minimises."""
        return self._values[0]  # type: ignore[no-any-return]

    @property
    def errors(self) -> Floats:
        """A bound on the error of each of those values."""
        return self._errors[0]  # type: ignore[no-any-return]

    @cached_property
    def error_bound(self) -> float:
        """A bound on the error of every value, at every step that was kept."""
        return float(self._errors.max())

    @property
    def start_value(self) -> float | None:
        """The expected value at the start, or None if the model has no start."""
        start = self.mdp.start
        return None if start is None else float(expectation(start, self.values, self.errors))

    @property
    def policy(self) -> Policy:
        """The policy of step 0."""
        return self.rule(0)

    def rule(self, step: int) -> Policy:
        """Return the policy that is followed after `step` steps."""
        return self._course.policy(whole("step", step, 0, self.horizon - 1))

    @by_variable
    def value(self, state: Hashable, step: int = 0) -> float:
        """Return what a state is worth after `step` steps, which may be the whole horizon."""
        if (step := whole("step", step, 0, self.horizon)) >= len(self._values):
            raise ModelError(f"Only the first step was kept. Pass keep='all' for step {step}.")
        return float(self._values[step, self.mdp.states.index(state)])

    @by_variable
    def action(self, state: Hashable, step: int = 0) -> Any:
        """Return the (most likely) action in a state after `step` steps."""
        return self.rule(step).action(state)

    def trace(self, start: Any = None) -> "pandas.DataFrame":
        """Return the chance of being in each state: a row for each step from 0 to the horizon.

        `start` is a state, a mapping or an array; by default the model's.
        """
        return trace_of(self._course, start)

    def _stages(self) -> list[Stage]:
        return [Stage(self.rule(step)) for step in range(self.horizon)]

    def _count(self, name: str) -> Bounded:
        return Bounded(*measure_sums(self._course, name, self._weights))

    def _is_estimate(self) -> bool:
        models = map(self._course.model, range(self.horizon))
        return super()._is_estimate() and all(model is self.mdp for model in models)

    def _followed_in(self, stack: Stack) -> Floats:
        return followed_in(stack, self, self._weights)

    def to_frame(self) -> "pandas.DataFrame":
        """Return a data frame with a row per kept step and state, and its value."""
        import pandas

        steps, states = np.divmod(np.arange(self._values.size), len(self.values))
        labels = columns_of(self.mdp.states, states)
        columns = {"step": steps, **labels, "value": self._values.ravel()}
        frame = pandas.DataFrame(columns | field_columns(self.mdp.states, states))
        return with_step_names(frame, self.mdp)

    def to_dict(self) -> dict[str, Any]:
        """Return the values at step 0 as plain data, with states as text."""
        mdp = self.mdp
        return (
            {
                "values": by_state(keys(mdp.states), self.values),
                "start_value": self.start_value,
                "error_bound": self.error_bound,
                "minimize": mdp.minimize,
                "discount": mdp.discount,
                "horizon": self.horizon,
            }
            | self._measure_data()
            | self._interval_data()
        )

    def headline(self) -> str:
        mdp = self.mdp
        return (
            f"Values of the policy over {self.horizon:,} step{'s' * (self.horizon > 1)}, "
            f"{discount_text(mdp)} {accuracy_text(mdp, self.error_bound)}"
        )

    def columns(self, states: range) -> dict[str, Sequence[Any]]:
        shown = Bounded(self.values[: len(states)], self.errors[: len(states)])
        return {"cost" if self.mdp.minimize else "value": shown}

    def notes(self) -> list[str]:
        notes = self._measure_notes() + notes_on_reading(self.mdp) + self._interval_notes()
        if self.mdp.start is None:
            return notes
        first = expectation(self.mdp.start, self.values, self.errors)
        return [f"At the start: {number_text(first, first.error_bound)}", *notes]


def _checked_weights(weights: Any, horizon: int) -> Floats | None:
    if weights is None:
        return None
    given = numbers(weights, "weights")
    if given.shape not in ((horizon,), (horizon + 1,)) or not np.isfinite(given).all():
        raise ModelError(
            f"weights= needs a finite number for each of the {horizon:,} steps, and perhaps one "
            f"more for the final values. These have shape {given.shape}."
        )
    return frozen(given.copy(), float)


def evaluate_horizon(
    mdp: Any,
    policy: Any = None,
    horizon: int | None = None,
    *,
    final: Any = None,
    weights: Any = None,
    keep: Literal["all", "first"] = "all",
    tol: float | None = None,
) -> HorizonEvaluation:
    """Find what a policy earns over a fixed number of steps, with a true error bound.

    V_k(s) = Σ_a π_k(a | s) [w_k·r(s, a) + γ Σ_t p(t | s, a) V_k+1(t)], where k is the number of
    steps elapsed. The result's ``trace()`` follows a cohort through the states.

    Parameters
    ----------
    mdp, final, keep, tol
        As for `solve_horizon`. A plan's own `final` is the default.
    policy : optional
        Anything that `Policy` takes, a plan, or a list with a policy for each step. A model with
        one action in each state needs none.
    horizon : int, optional
        By default the length of the list of models or of policies, or the plan's.
    weights : array, optional
        A factor for each step's reward and measures, as in a half-cycle correction. One more entry
        is for `final`.

    Examples
    --------
    >>> from mdpkit import MDP
    >>> rows = [("well", "wait", "well", 0.5, 1), ("well", "wait", "gone", 0.5, 1)]
    >>> result = evaluate_horizon(MDP.from_rows(rows, discount=1, start="well"), horizon=3)
    >>> result.start_value, result.trace()["well"].tolist()
    (1.75, [1.0, 0.5, 0.25, 0.125])
    """
    if lottery := lottery_of(policy):
        settings: Any = {"final": final, "weights": weights, "keep": keep, "tol": tol}
        return drawn(lottery, lambda one: evaluate_horizon(mdp, one, horizon, **settings))  # type: ignore[no-any-return]
    goal, course = Goal(tol), Course(mdp, policy, horizon)
    if keep not in ("all", "first"):
        raise ModelError(f"keep must be 'all' or 'first', not {keep!r}.")
    steps, first = course.horizon, course.first
    last = first if course.stack else course.model(steps - 1)
    ends, weights = (
        last_values(last, final_values_of(policy) if final is None else final),
        _checked_weights(weights, steps),
    )
    given = frozen(last.sign * ends + 0.0, float)
    if weights is not None and len(weights) > steps:
        ends = np.where(last.is_terminal, ends, weights[-1] * ends)
    kept = steps + 1 if keep == "all" else 1
    values, errors = (x[:kept] for x in sums_by_step(course, ends, weights, max(kept - 1, 1)))
    goal.using("backward induction")
    goal.count("backups", steps)
    tables = frozen(0.0 - values if first.minimize else values, float), frozen(errors, float)
    result = HorizonEvaluation(first, steps, goal.route(), course, weights, *tables, given)
    if not (result.error_bound <= goal.tol if goal.tol else result.error_bound < np.inf):
        refuse(result, result.values, errors.max(axis=0), goal)
    return result
