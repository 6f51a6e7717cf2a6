"""`solve_average` and `evaluate_average`: the reward per step in the long run."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar, overload

import numpy as np

from mdpkit.errors import ConvergenceError, PrecisionError
from mdpkit.models.held import held_if_timed, policy_for
from mdpkit.models.kinds import check_known
from mdpkit.models.mdp import MDP
from mdpkit.models.policies.lottery import lottery_of
from mdpkit.models.policies.policy import Policy
from mdpkit.models.posterior import Stack
from mdpkit.models.product_labels import by_variable
from mdpkit.models.rows import Flags, Floats, Ints, frozen
from mdpkit.models.unstored import Model
from mdpkit.planning.bellman.kinds import from_stored
from mdpkit.planning.bellman.problem import Answer, Problem
from mdpkit.planning.goal import Goal
from mdpkit.planning.limits.objectives import Averages
from mdpkit.planning.limits.solution import LimitedSolution
from mdpkit.planning.limits.solve import solve_limited
from mdpkit.planning.lotteries import drawn
from mdpkit.planning.objectives.average.unstored import optimise_unstored_average
from mdpkit.planning.objectives.semi_markov.average import (
    mean_durations,
    optimise_timed,
    policy_biases,
)
from mdpkit.planning.refusals import checked
from mdpkit.planning.solutions import Evaluation, Solution
from mdpkit.results.digits import rounded_up
from mdpkit.results.notes import notes_on_reading
from mdpkit.results.text import Bounded
from mdpkit.runtime.rounding import ROUND_UP

if TYPE_CHECKING:
    import pandas

A = TypeVar("A", bound="AverageEvaluation")


@dataclass(frozen=True, eq=False, repr=False)
class AverageEvaluation(Evaluation):
    """A policy's gain and bias in each state. `values` are the gains, which `errors` bound.

    Attributes
    ----------
    biases : ndarray
        The total by which the rewards exceed the gain. Its long-run mean is 0, except that a
        terminal state keeps its final value.
    """

    biases: Floats

    @cached_property
    def bias_errors(self) -> Floats:
        """A bound on how far each bias is from the policy's exact one. It takes a few solves."""
        with np.errstate(all="ignore"):
            biases, errors = policy_biases(self.policy, Goal())
            errors = (np.abs(self.mdp.sign * self.biases - biases) + errors) * ROUND_UP
        errors = np.where(errors < np.inf, errors, np.inf)
        return frozen(np.where(np.isinf(self.gains), 0, errors), float)

    @property
    def bias_error_bound(self) -> float:
        """A bound on the error of every bias."""
        return float(self.bias_errors.max())

    def _count(self, name: str) -> Bounded:
        policy = self._counting(name)
        values, _, errors, _ = optimise_timed(policy.mdp, policy, Goal())[0]
        return Bounded(values, errors)

    def _followed_in(self, stack: Stack) -> Floats:
        return evaluate_average(stack.mdp, stack.policy(self.policy)).values

    def _at(self, places: Ints) -> dict[str, Any]:
        return super()._at(places) | {"biases": self.biases[places]}

    @property
    def gains(self) -> Floats:
        """The reward, or cost, per step in the long run from each state."""
        return self.values

    @by_variable
    def gain(self, state: Hashable) -> float:
        """Return the reward, or cost, per step in the long run from a state."""
        return self.value(state)

    @by_variable
    def bias(self, state: Hashable) -> float:
        """Return the total by which the rewards from a state exceed the gain."""
        return float(self.biases[self.mdp.states.index(state)])

    @cached_property
    def q_values(self) -> Floats:
        """r(s, a) − g(s)·τ + Σ p(t | s, a) bias(t) for every pair, of time τ."""
        gains = np.nan_to_num(self.gains, posinf=0, neginf=0)[self.mdp.rows.pair_states()]
        excess = self.mdp.sign * self.mdp.rows.rewards - gains * mean_durations(self.mdp)
        return frozen(excess + self._ahead(self.biases, 1), float)

    def to_frame(self) -> "pandas.DataFrame":
        """Return a data frame with a row per state: its label, gain, bias and action."""
        frame = super().to_frame().rename(columns={"value": "gain"})
        frame.insert(frame.columns.get_loc("gain") + 1, "bias", self.biases)
        return frame

    def to_dict(self) -> dict[str, Any]:
        data = super().to_dict()
        del data["discount"], data["time_limit"]
        biases = dict(zip(data["values"], self.biases.tolist(), strict=True))
        more = {"biases": biases, "bias_error_bound": self.bias_error_bound}
        return {**data, "gains": data["values"], **more}

    def headline(self) -> str:
        n = len(self.values)
        return (
            f"{self._subject()} for {n:,} state{'s' * (n > 1)}, average "
            f"{'cost' if self.mdp.minimize else 'reward'} "
            f"{'per unit of time ' * bool(self.mdp.timing)}"
            f"(gains within {rounded_up(self.error_bound)}, "
            f"biases within {rounded_up(self.bias_error_bound)})"
        )

    def columns(self, states: range) -> dict[str, Sequence[Any]]:
        (_, gains), (name, actions) = super().columns(states).items()
        biases = Bounded(self.biases[: len(states)], self.bias_errors[: len(states)])
        return {"gain": gains, "bias": biases, name: actions}

    def notes(self) -> list[str]:
        return (
            self._start_note("Gain at the start")
            + self._measure_notes()
            + notes_on_reading(self.mdp)
            + self._interval_notes()
        )


@dataclass(frozen=True, eq=False, repr=False)
class AverageSolution(AverageEvaluation, Solution):
    """Optimal gains, and a policy that earns them with the best bias."""

    def _best_in(self, stack: Stack) -> Floats:
        return solve_average(stack.mdp).values

    @cached_property
    def optimal_pairs(self) -> Flags:
        """For every row, whether taking it once loses neither gain nor bias, as far as is known."""
        mdp, states = self.mdp, self.mdp.rows.pair_states()
        chosen = self.policy.choices[states]
        gains, totals = mdp.sign * self._ahead(self.gains, 1), mdp.sign * self.q_values
        gain_sizes, bias_sizes = (
            np.abs(np.nan_to_num(x, posinf=0, neginf=0)) for x in (self.gains, self.biases)
        )
        doubts = self._ahead(self.errors + 1e-13 * gain_sizes, 1)
        keeps_gain = gains + doubts >= (gains - doubts)[chosen]
        doubts += self._ahead(1e-12 * bias_sizes, 1) + Problem.of(mdp).doubts
        return frozen(keeps_gain & (totals + doubts >= (totals - doubts)[chosen]), bool)

    def _worths(self) -> Floats:
        chosen = self.policy.choices[self.mdp.rows.pair_states()]
        gains = self.mdp.sign * self._ahead(self.gains, 1)
        doubts = self._ahead(self.errors + 1e-13 * np.abs(np.nan_to_num(self.gains)), 1)
        return np.where(gains + doubts < (gains - doubts)[chosen], -np.inf, super()._worths())

    def _later(self) -> tuple[Floats, float]:
        return self.mdp.sign * self.biases, 1.0

    def _earned(self, policies: Sequence[Policy]) -> Bounded:
        values, _, errors, _ = optimise_timed(self.mdp, policies[0], Goal())[0]
        return Bounded(values, errors)

    def columns(self, states: range) -> dict[str, Sequence[Any]]:
        # Tied actions are not listed: always taking one can cost bias.
        columns = super().columns(states)
        del columns["best actions"]
        return {**columns, "action": Evaluation.columns(self, states)["action"]}


def _result(
    kind: type[A], mdp: Any, found: tuple[Answer, Floats, bool], goal: Goal, policy: Any = None
) -> A:
    """Return a result whose gains meet the goal and whose biases were found, or raise."""
    answer, biases, is_best = found
    result = kind.of(mdp, answer, goal, policy, biases=frozen(mdp.sign * biases + 0.0, float))
    checked(result, answer, goal)
    if is_best and (np.isfinite(biases) | np.isinf(answer.values)).all():
        return result
    rest = "This error's .partial has certified gains and a policy that earns them."
    if goal.exhausted():
        raise ConvergenceError(f"The limit was hit before the biases were found. {rest}", result)
    raise PrecisionError(
        f"Float64 cannot find the biases: some states take too many steps to settle. {rest}", result
    )


@overload
def solve_average(mdp: Model, *, limits: None = ..., **settings: Any) -> AverageSolution: ...
@overload
def solve_average(mdp: Model, *, limits: Mapping[str, Any], **settings: Any) -> LimitedSolution: ...
def solve_average(  # type: ignore[misc]
    mdp: Model,
    *,
    tol: float | None = None,
    time_limit: float | None = None,
    max_iterations: int | None = None,
    limits: Mapping[str, Any] | None = None,
) -> AverageSolution | LimitedSolution:
    """Find the best reward per step in the long run, with a true error bound.

    Solves g(s) = max_a Σ_t p(t | s, a) g(t) and, among the actions that attain that,
    g(s) + h(s) = max_a [r(s, a) + Σ_t p(t | s, a) h(t)] (Howard 1960). Of the policies with the
    best gain g, it returns one with the best bias h (Veinott 1966). The model may be periodic and
    have several recurrent classes. Its discount is ignored, and a terminal state's gain is 0. With
    durations or rates, the gain is per unit of time.

    Parameters
    ----------
    mdp : MDP, ComputedMDP or FactoredMDP
    tol, time_limit, max_iterations
        As for `solve`. The tolerance is for the gains, whose scale is the mean absolute reward.
    limits : mapping, optional
        As for `solve`, on the measures' long-run averages.

    Examples
    --------
    >>> rows = [("a", "go", "b", 1, 6), ("b", "back", "a", 1, 0), ("b", "stay", "b", 1, 2)]
    >>> solution = solve_average(MDP.from_rows(rows, discount=1))
    >>> solution.action("b"), round(solution.gain("a"), 9), round(solution.bias("a"), 9)
    ('back', 3.0, 1.5)
    """
    check_known(mdp)
    goal = Goal(tol, time_limit, max_iterations)
    if limits is not None:
        return solve_limited(Averages(mdp, evaluate_average), limits, goal)
    mdp, found = held_if_timed(mdp), None
    if not isinstance(mdp, MDP) and not mdp.if_small:
        found = optimise_unstored_average(mdp, goal)
    if found is None:
        stored = mdp if isinstance(mdp, MDP) else mdp.if_small or mdp.stored()
        found = optimise_timed(stored, None, goal)
        if not isinstance(mdp, MDP):
            found = from_stored(mdp, stored, found[0]), *found[1:]
    return _result(AverageSolution, mdp, found, goal)


def evaluate_average(
    mdp: Model,
    policy: Any = None,
    *,
    tol: float | None = None,
    time_limit: float | None = None,
) -> AverageEvaluation:
    """Find a policy's reward per step in the long run, with a true error bound, and its bias.

    Parameters
    ----------
    mdp : MDP, ComputedMDP or FactoredMDP
    policy : Policy, mapping or Lottery
    tol, time_limit
        As for `solve`. The tolerance is for the gains, whose scale is the mean absolute reward.

    Examples
    --------
    >>> rows = [("a", "go", "b", 1, 6), ("b", "back", "a", 1, 0), ("b", "stay", "b", 1, 2)]
    >>> result = evaluate_average(MDP.from_rows(rows, discount=1), {"a": "go", "b": "stay"})
    >>> round(result.gain("a"), 9), round(result.bias("a"), 9)
    (2.0, 4.0)
    """
    if lottery := lottery_of(policy):
        settings = {"tol": tol, "time_limit": time_limit}
        return drawn(lottery, lambda one: evaluate_average(mdp, one, **settings))  # type: ignore[no-any-return]
    goal, policy = Goal(tol, time_limit), policy_for(mdp, policy)
    found = optimise_timed(policy.mdp, policy, goal)
    return _result(AverageEvaluation, policy.mdp, found, goal, policy)
