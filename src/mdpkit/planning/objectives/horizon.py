"""A finite horizon: backward induction, with a rule for each step."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mdpkit.errors import ModelError
from mdpkit.models.computed.model import ComputedMDP
from mdpkit.models.kinds import way_to_a_model, wrong_model
from mdpkit.models.mdp import MDP
from mdpkit.models.rows import Flags, Floats, Ints, frozen
from mdpkit.models.settings import whole
from mdpkit.planning.bellman.problem import Answer, Goal
from mdpkit.planning.objectives.backward_induction import Induction, first_pairs
from mdpkit.planning.solutions import Solution, check_bound, rounded_up
from mdpkit.planning.solve import initial_values
from mdpkit.runtime import memory_budget, progress

if TYPE_CHECKING:
    import pandas

Models = Callable[[int], Any]


class Schedule(NamedTuple):
    """For each step that was kept: values to maximise, each state's action by position, a bound.

    `values` and `bounds` also hold the step after those.
    """

    models: Models
    horizon: int
    values: Floats
    rules: NDArray[np.unsignedinteger]
    bounds: Floats

    def plan(self, step: int) -> "Plan":
        """Return the plan for what is left after `step` steps."""
        mdp = self.models(step)
        acting = ~mdp.is_terminal
        choices = np.where(acting, first_pairs(mdp)[:-1] + self.rules[step], -1)
        left = self.horizon - step
        answer = Answer(self.values[step], choices, np.where(acting, self.bounds[step], 0), left)
        return Plan.of(mdp, answer, schedule=self, elapsed=step)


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

    def _place(self, step: int, beyond: bool = False) -> int:
        place = self.elapsed + whole("step", step, 0, self.horizon - 1 + beyond)
        if place >= len(self.schedule.rules) + beyond:
            raise ModelError(f"Only the first step was kept. Pass keep='all' for step {step}.")
        return place

    def at(self, step: int) -> "Plan":
        """Return the plan for the steps that are left after `step`, as a result of its own."""
        return self.schedule.plan(self._place(step)) if step else self

    def value(self, state: Hashable, step: int = 0) -> float:
        """Return what a state is worth after `step` steps, which may be the whole horizon."""
        values = self.schedule.values[self._place(step, beyond=True)]
        return self.mdp.sign * float(values[self.mdp.states.index(state)]) + 0.0

    def action(self, state: Hashable, step: int = 0) -> Any:
        """Return the action to take in a state after `step` steps, or None in a terminal one."""
        place = self._place(step)
        mdp = self.schedule.models(place) if step else self.mdp
        pairs, rule = mdp.pairs(state), int(self.schedule.rules[place, mdp.states.index(state)])
        if not pairs:
            return None
        return mdp.action_of(pairs[rule]) if isinstance(mdp, MDP) else mdp.action_labels[rule]

    def q(self, state: Hashable, step: int = 0) -> dict[Any, float]:
        """Return the worth of each action of a state, if the plan is followed afterwards."""
        return Solution.q(self.at(step), state)

    def optimal_actions(self, state: Hashable, step: int = 0) -> list[Any]:
        """Return every action that cannot be told from the best after `step` steps."""
        return Solution.optimal_actions(self.at(step), state)

    def _at(self, places: Ints) -> dict[str, Any]:
        values = self.schedule.values[self.elapsed : self.elapsed + 2, places]
        schedule = self.schedule._replace(values=values)
        return super()._at(places) | {"schedule": schedule, "elapsed": 0}

    @cached_property
    def q_values(self) -> Floats:
        """Q for every pair at the first step."""
        ahead = self._ahead(self.schedule.values[self.elapsed + 1])
        return frozen(self.mdp.sign * (self.mdp.rows.rewards + ahead) + 0.0, float)

    @cached_property
    def optimal_pairs(self) -> Flags:
        """For every row of the model, whether it cannot be told from the best at the first step."""
        least = self.mdp.sign * self.values - 2 * self.errors
        return frozen(self.mdp.sign * self.q_values >= least[self.mdp.rows.pair_states()], bool)

    def to_frame(self) -> "pandas.DataFrame":
        """Return a data frame with a row per kept step and state: its value and action."""
        import pandas

        steps = range(len(self.schedule.rules) - self.elapsed)
        frames = {step: Solution.to_frame(self.at(step)) for step in steps}
        return pandas.concat(frames, names=["step"]).reset_index(0).reset_index(drop=True)

    def headline(self) -> str:
        mdp = self.mdp
        return (
            f"Optimal first step of {self.horizon:,} for {len(mdp.states):,} "
            f"state{'s' * (len(mdp.states) > 1)}, "
            f"{f'discount {mdp.discount}' if mdp.discount < 1 else 'no discount'} "
            f"({'costs' if mdp.minimize else 'values'} within {rounded_up(self.error_bound)})"
        )

    def notes(self) -> list[str]:
        return [] if self.start_value is None else [f"At the start: {self.start_value:.8g}"]


def _models(given: Any, horizon: int | None) -> tuple[Models, int]:
    """Return the model of each step, and the horizon."""
    if isinstance(given, Sequence) and not isinstance(given, str):
        if not given or horizon not in (None, len(given)):
            raise ModelError(f"There are {len(given)} models for {horizon or 'the'} steps.")
        given, horizon = tuple(given).__getitem__, len(given)
    elif isinstance(given, MDP | ComputedMDP):
        horizon = given.time_limit if horizon is None else horizon
    elif not callable(given):
        raise wrong_model(given, "an MDP, a list of them, or a function of the step")
    if horizon is None:
        raise ModelError("The horizon is missing. Pass the number of steps (--horizon N).")
    models: Any = _Always(given) if isinstance(given, MDP | ComputedMDP) else given
    return models, whole("horizon", horizon, 1)


class _Always(NamedTuple):
    mdp: Any

    def __call__(self, step: int, /) -> MDP:
        return self.mdp


def _check_fits(mdp: Any, step: int, last: Any) -> None:
    if not isinstance(mdp, MDP | ComputedMDP):
        raise ModelError(
            f"The model of step {step} is a {type(mdp).__name__}, not an MDP.{way_to_a_model(mdp)}"
        )
    if mdp.states != last.states:
        raise ModelError(
            f"The model of step {step} has the states {mdp.states}, but the last step's has "
            f"{last.states}. Give every step the same states, in the same order."
        )
    if mdp.minimize != last.minimize:
        raise ModelError(f"The model of step {step} and the last step's differ in minimize=.")


def _final_values(mdp: MDP, final: Any) -> Floats:
    if final is None:
        return mdp.final_values
    try:
        values = initial_values(mdp, final)
    except ModelError as error:
        raise ModelError(str(error).replace("initial value", "final value")) from None
    if isinstance(final, Mapping) or np.ndim(final) == 1:
        for state in mdp.terminal_states:
            index = mdp.states.index(state)
            given = final.get(state, 0) if hasattr(final, "get") else final[index]
            if given not in (0, mdp.sign * values[index]):
                raise ModelError(
                    f"State {state!r} is terminal, so it has its own final value at every step. "
                    f"Build the model with terminal={{{state!r}: {given}}} instead."
                )
    return values


def solve_horizon(
    mdp: MDP | ComputedMDP | Sequence[MDP] | Models,
    horizon: int | None = None,
    *,
    final: Any = None,
    keep: Literal["all", "first"] = "all",
    tol: float | None = None,
) -> Plan:
    """Find the best rule for each of a fixed number of steps, with a true error bound.

    Works backwards from the final values: V_k(s) = max_a [r(s, a) + γ Σ_t p(t | s, a) V_k+1(t)]
    (Bellman 1957), where k is the number of steps elapsed.

    Parameters
    ----------
    mdp : MDP, ComputedMDP, list of MDPs, or function of the step
        The model, or one for each step. They must have the same states in the same order.
    horizon : int, optional
        The number of steps; by default the model's ``time_limit``, or the length of the list.
    final : number, array, mapping or result, optional
        What each state is worth when the steps run out; 0 by default. A terminal state keeps its
        own final value.
    keep : {"all", "first"}
        With "first", only the first step is stored, so memory does not grow with the horizon.
    tol : float, optional
        The absolute error bound to insist on; by default 1e-8 of the largest value.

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
    goal, (models, horizon) = Goal(tol), _models(mdp, horizon)
    if keep not in ("all", "first"):
        raise ModelError(f"keep must be 'all' or 'first', not {keep!r}.")
    last = models(horizon - 1)
    _check_fits(last, horizon - 1, last)
    kept, n = horizon if keep == "all" else 1, len(last.states)
    if (size := (9 * kept + 48) * n) > memory_budget.SMALL:
        way_out = "Pass keep='first'." if kept > 1 else "Use fewer states."
        memory_budget.require(size, f"A plan for {horizon:,} steps of {n:,} states", way_out)
    work = Induction(final := _final_values(last, final), horizon, kept)
    while work.step:
        model = last if work.step == horizon else models(work.step - 1)
        if model is not last:
            _check_fits(model, work.step - 1, last)
        work.advance(model, 0 if mdp is last else work.step - 1)
        progress.report("planning", horizon - work.step, horizon)

    sizes, bounds = work.track.T
    plan = Schedule(models, horizon, frozen(work.values, float), work.rules, bounds).plan(0)
    scale = sizes.max(initial=np.abs(final).max(), where=sizes < np.inf)
    check_bound(plan.error_bound, scale, goal, plan)
    return plan
