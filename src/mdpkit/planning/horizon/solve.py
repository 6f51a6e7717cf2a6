"""A finite horizon: backward induction, with a rule for each step."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np
from numpy.typing import NDArray

from mdpkit.errors import ModelError
from mdpkit.models.course import Course, InOrder, Models, models_by_step
from mdpkit.models.mdp import MDP
from mdpkit.models.policies.policy import Policy
from mdpkit.models.posterior import Stack
from mdpkit.models.product_labels import by_variable
from mdpkit.models.rows import Flags, Floats, Ints, frozen
from mdpkit.models.settings import whole
from mdpkit.models.steps import with_step_names
from mdpkit.models.unstored import Model
from mdpkit.planning.bellman.kinds import first_pairs
from mdpkit.planning.bellman.problem import Problem
from mdpkit.planning.bellman.stored import StoredOperator
from mdpkit.planning.bounds.scales import are_within
from mdpkit.planning.explaining.stages import Stage
from mdpkit.planning.first_values import last_values
from mdpkit.planning.goal import Goal, Route
from mdpkit.planning.horizon.evaluate import followed_in, trace_of
from mdpkit.planning.horizon.limited import Horizons
from mdpkit.planning.limits.solution import LimitedSolution
from mdpkit.planning.limits.solve import solve_limited
from mdpkit.planning.objectives.horizon.backward_induction import Induction, errors_by_state
from mdpkit.planning.objectives.horizon.following import measure_sums, sums_by_step
from mdpkit.planning.refusals import refuse
from mdpkit.planning.solutions import Solution
from mdpkit.results.data import by_state, policy_entries
from mdpkit.results.notes import accuracy_text, discount_text, notes_on_reading
from mdpkit.results.text import Bounded
from mdpkit.runtime import memory_budget, progress

if TYPE_CHECKING:
    import pandas


@dataclass(frozen=True, eq=False)
class Schedule:
    """For each step that was kept: values to maximise, each state's action by position, a bound.

    `values` and `bounds` also hold the step after those.
    """

    models: Models
    horizon: int
    final: Floats
    values: Floats
    rules: NDArray[np.unsignedinteger]
    bounds: Floats
    route: Route
    is_accurate: bool

    @cached_property
    def by_state(self) -> tuple[Floats, Floats]:
        """Each value's own error bound and scale. They cost a second induction."""
        with np.errstate(all="ignore"):
            return errors_by_state(self.models, self.horizon, self.final, self.values, self.rules)

    def errors(self, step: int, terminal: Flags) -> Floats:
        """Return the bound on each value at a step; one for all, if that is small beside each."""
        errors = np.where(terminal | np.isinf(self.values[step]), 0, self.bounds[step])
        if are_within(errors, self.values[step], Goal()) or not self.bounds[step] < np.inf:
            return errors
        return np.fmin(errors, self.by_state[0][step])

    def plan(self, step: int) -> "Plan":
        """Return the plan for what is left after `step` steps."""
        mdp = self.models(step)
        choices = np.where(mdp.is_terminal, -1, first_pairs(mdp)[:-1] + self.rules[step])
        values, policy = (
            frozen(mdp.sign * self.values[step] + 0.0, float),
            Policy.from_choices(mdp, choices),
        )
        work = self.horizon - step, self.route, self.is_accurate
        return Plan(mdp, values, policy, self.bounds[:0], *work, self, step)


@dataclass(frozen=True, eq=False, repr=False)
class Plan(Solution):
    """An optimal rule for each step of a finite horizon. A `step` counts the steps elapsed.

    It has the attributes of a `Solution`, which describe the first step.
    """

    schedule: Schedule
    elapsed: int

    @property
    def horizon(self) -> int:
        """How many steps the plan covers."""
        return self.schedule.horizon - self.elapsed

    @cached_property
    def error_bound(self) -> float:
        """A bound on the error of every value, at every step, and on the plan's shortfall."""
        return float(self.schedule.bounds[self.elapsed :].max())

    @cached_property
    def errors(self) -> Floats:
        """A bound on each value's error at the first step."""
        return frozen(self.schedule.errors(self.elapsed, self.mdp.is_terminal), float)

    def _place(self, step: int, beyond: bool = False) -> int:
        place = self.elapsed + whole("step", step, 0, self.horizon - 1 + beyond)
        if place >= len(self.schedule.rules) + beyond:
            raise ModelError(f"Only the first step was kept. Pass keep='all' for step {step}.")
        return place

    def at(self, step: int) -> "Plan":
        """Return the plan for the steps that are left after `step`, as a result of its own."""
        return self.schedule.plan(self._place(step)) if step else self

    def rule(self, step: int) -> Policy:
        """Return the policy to follow after `step` steps."""
        return self.at(step).policy

    @property
    def final_values(self) -> Floats:
        """What each state is worth at the horizon."""
        return frozen(self.mdp.sign * self.schedule.final + 0.0, float)

    def _course(self) -> Course:
        return Course(lambda step: self.schedule.models(self.elapsed + step), self, self.horizon)

    def trace(self, start: Any = None) -> "pandas.DataFrame":
        """Return the chance of being in each state: a row for each step from 0 to the horizon."""
        return trace_of(self._course(), start)

    def _count(self, name: str) -> Bounded:
        return Bounded(*measure_sums(self._course(), name))

    def _stages(self) -> list[Stage]:
        return [Stage(plan.policy, plan) for plan in map(self.at, range(self.horizon))]

    def _later(self) -> tuple[Floats, float]:
        return self.schedule.values[self.elapsed + 1], self.mdp.discount

    def _earned(self, policies: Sequence[Policy]) -> Bounded:
        course = Course(self._course().model, list(policies), self.horizon)
        values, errors = sums_by_step(course, self.schedule.final, None, 1)
        return Bounded(values[0], errors[0])

    def _rules_in_brief(self) -> list[str]:
        return (
            super()._rules_in_brief() if len(self.schedule.rules) == self.schedule.horizon else []
        )

    def _is_estimate(self) -> bool:
        return super()._is_estimate() and all(
            self.schedule.models(self.elapsed + step) is self.mdp for step in range(self.horizon)
        )

    def _followed_in(self, stack: Stack) -> Floats:
        is_whole = len(self.schedule.rules) == self.schedule.horizon
        plan = self if is_whole else solve_horizon(self.mdp, self.horizon, final=self.final_values)
        return followed_in(stack, plan)

    def _best_in(self, stack: Stack) -> Floats:
        final = np.tile(self.final_values, stack.count)
        return solve_horizon(stack.mdp, self.horizon, final=final, keep="first").values

    def _shown_measures(self) -> dict[str, Bounded]:
        is_whole = len(self.schedule.rules) == self.schedule.horizon
        return super()._shown_measures() if is_whole else {}

    @by_variable
    def value(self, state: Hashable, step: int = 0) -> float:
        """Return what a state is worth after `step` steps, which may be the whole horizon."""
        values = self.schedule.values[self._place(step, beyond=True)]
        return self.mdp.sign * float(values[self.mdp.states.index(state)]) + 0.0

    @by_variable
    def action(self, state: Hashable, step: int = 0) -> Any:
        """Return the action to take in a state after `step` steps, or None in a terminal one."""
        place = self._place(step)
        mdp = self.schedule.models(place) if step else self.mdp
        rule = int(self.schedule.rules[place, index := mdp.states.index(state)])
        if isinstance(mdp, MDP):
            return mdp.action_of(pairs[rule]) if (pairs := mdp.pairs(state)) else None
        return None if mdp.is_terminal[index] else mdp.action_labels[rule]

    @by_variable
    def q(self, state: Hashable, step: int = 0) -> dict[Any, float]:
        """Return the worth of each action of a state, if the plan is followed afterwards."""
        return Solution.q(self.at(step), state)

    @by_variable
    def optimal_actions(self, state: Hashable, step: int = 0) -> list[Any]:
        """Return every action that cannot be told from the best after `step` steps."""
        return Solution.optimal_actions(self.at(step), state)

    def _at(self, places: Ints) -> dict[str, Any]:
        steps, whole = slice(self.elapsed, self.elapsed + 2), self.schedule
        near = replace(whole, values=whole.values[steps, places], bounds=whole.bounds[steps])
        vars(near)["by_state"] = [[errors[places] for errors in self._two_errors]]
        return {"values": self.values[places], "schedule": near, "elapsed": 0}

    @cached_property
    def _two_errors(self) -> tuple[Floats, Floats]:
        """The errors at the first step, and at the next."""
        if self.horizon == 1:
            return self.errors, np.zeros(len(self.values))
        # A state may be terminal now and not later, so only a final value can count as exact.
        is_final = self.schedule.values[self.elapsed + 1] == self.mdp.final_values
        return self.errors, self.schedule.errors(self.elapsed + 1, self.mdp.is_terminal & is_final)

    @cached_property
    def q_values(self) -> Floats:
        """Q for every pair at the first step."""
        ahead = self._ahead(self.schedule.values[self.elapsed + 1])
        return frozen(self.mdp.sign * (self.mdp.rows.rewards + ahead) + 0.0, float)

    @cached_property
    def optimal_pairs(self) -> Flags:
        """For every row of the model, whether it cannot be told from the best at the first step."""
        mdp, (errors, later_errors) = self.mdp, self._two_errors
        later = np.nan_to_num(self.schedule.values[self.elapsed + 1], neginf=0)
        sizes = np.abs(np.nan_to_num(mdp.rows.rewards, neginf=0)) + self._ahead(np.abs(later))
        doubts = self._ahead(later_errors) + StoredOperator(Problem.of(mdp)).rounding()[0] * sizes
        least = (mdp.sign * self.values - errors)[mdp.rows.pair_states()]
        return frozen(mdp.sign * self.q_values + doubts >= least, bool)

    def to_dict(self, rules: bool = False) -> dict[str, Any]:
        """Return the first step as plain data, and with `rules` the policy of every step."""
        data: dict[str, Any] = super().to_dict() | {"horizon": self.horizon}
        if rules:
            names, steps = list(data["values"]), map(self.at, range(self.horizon))
            data["rules"] = [by_state(names, policy_entries(step.policy)) for step in steps]
        return data

    def to_frame(self) -> "pandas.DataFrame":
        """Return a data frame with a row per kept step and state: its value and action."""
        import pandas

        steps = range(len(self.schedule.rules) - self.elapsed)
        frames = {step: self.at(step)._frame() for step in steps}
        frame = pandas.concat(frames, names=["step"]).reset_index(0).reset_index(drop=True)
        return with_step_names(frame, self.mdp)

    def headline(self) -> str:
        mdp = self.mdp
        return (
            f"{'Optimal' if self._is_optimal else 'Best'} "
            f"first step of {self.horizon:,} for {len(mdp.states):,} "
            f"state{'s' * (len(mdp.states) > 1)}, "
            f"{discount_text(mdp)} {accuracy_text(mdp, self.error_bound)}"
        )

    def notes(self) -> list[str]:
        return (
            self._start_note()
            + self._measure_notes()
            + notes_on_reading(self.mdp)
            + self._interval_notes()
        )


@overload
def solve_horizon(
    mdp: Any, horizon: int | None = ..., *, limits: None = ..., **settings: Any
) -> Plan: ...
@overload
def solve_horizon(
    mdp: Any, horizon: int | None = ..., *, limits: Mapping[str, Any], **settings: Any
) -> LimitedSolution: ...
def solve_horizon(  # type: ignore[misc]
    mdp: Model | Sequence[MDP] | Models,
    horizon: int | None = None,
    *,
    final: Any = None,
    keep: Literal["all", "first"] = "all",
    tol: float | None = None,
    limits: Mapping[str, Any] | None = None,
) -> Plan | LimitedSolution:
    """Find the best rule for each of a fixed number of steps, with a true error bound.

    Works backwards from the final values: V_k(s) = max_a [r(s, a) + γ Σ_t p(t | s, a) V_k+1(t)]
    (Bellman 1957), where k is the number of steps elapsed.

    Parameters
    ----------
    mdp : MDP, ComputedMDP, FactoredMDP, list of MDPs, or function of the step
        The model, or one for each step. They must have the same states; arrays follow the order of
        the last step's.
    horizon : int, optional
        The number of steps; by default the model's ``time_limit``, or the length of the list.
    final : number, array, mapping or result, optional
        What each state is worth when the steps run out; 0 by default. A terminal state keeps its
        own final value.
    keep : {"all", "first"}
        With "first", only the first step is stored, so memory does not grow with the horizon.
    tol : float, optional
        The absolute error bound to insist on; by default 1e-8 of each state's own scale.
    limits : mapping, optional
        As for `solve`, on the measures' sums over the horizon.

    Raises
    ------
    PrecisionError
        If rounding may have added up to more than the tolerance.

    Examples
    --------
    >>> rows = [("s", "stay", "s", 1, 1), ("s", "quit", "end", 1, 8)]
    >>> plan = solve_horizon(MDP.from_rows(rows, discount=1), 3)
    >>> plan.value("s"), [plan.action("s", step) for step in range(3)]
    (10.0, ['stay', 'stay', 'quit'])
    """
    if limits is not None:
        if keep != "all":
            raise ModelError("Limits need the policy of every step, so leave keep= out.")
        return solve_limited(Horizons(mdp, horizon, final, solve_horizon), limits, Goal(tol))
    goal, (models, horizon) = Goal(tol), models_by_step(mdp, horizon)
    if keep not in ("all", "first"):
        raise ModelError(f"keep must be 'all' or 'first', not {keep!r}.")
    last = (models := InOrder(models, horizon)).last
    kept, n = horizon if keep == "all" else 1, len(last.states)
    if (size := (9 * kept + 48) * n) > memory_budget.SMALL:
        way_out = "Pass keep='first'." if kept > 1 else "Use fewer states."
        memory_budget.require(size, f"A plan for {horizon:,} steps of {n:,} states", way_out)
    work = Induction(final := last_values(last, final), horizon, kept)
    while work.step:
        model = last if work.step == horizon else models(work.step - 1)
        work.advance(model, 0 if mdp is last else work.step - 1)
        progress.report("planning", horizon - work.step, horizon)

    goal.using("backward induction")
    goal.count("backups", horizon)
    tables = frozen(work.values, float), work.rules, work.track[:, 1]
    schedule = Schedule(models, horizon, final, *tables, goal.route(), is_accurate=not tol)
    plan = schedule.plan(0)
    if not _is_met(plan, goal, 2 * horizon * work.allowance):
        partial = replace(schedule, is_accurate=False).plan(0)
        refuse(partial, plan.values, np.full(n, plan.error_bound) if tol else plan.errors, goal)
    return plan


def _is_met(plan: Plan, goal: Goal, rounding: float) -> bool:
    """Whether a plan meets the goal. Its errors are at most `rounding` of their scales anyway."""
    if goal.tol or not plan.error_bound < np.inf:
        return plan.error_bound <= (goal.tol or 0)
    if rounding <= goal.share or are_within(plan.errors, plan.values, goal):
        return True
    return are_within(plan.errors, plan.schedule.by_state[1][0], goal)
