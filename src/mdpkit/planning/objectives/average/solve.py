"""`solve_average` and `evaluate_average`: the reward per step in the long run."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from mdpkit.errors import ConvergenceError, PrecisionError
from mdpkit.models.kinds import check_known
from mdpkit.models.mdp import MDP
from mdpkit.models.policies.policy import Policy
from mdpkit.models.rows import Flags, Floats, frozen
from mdpkit.planning.bellman.problem import Goal, Problem
from mdpkit.planning.bellman.residuals import residuals
from mdpkit.planning.objectives.average.multichain import optimise_average
from mdpkit.planning.solutions import Evaluation, Solution, checked, rounded_up
from mdpkit.planning.solve import under_policy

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

    _is_local = False

    @property
    def gains(self) -> Floats:
        """The reward, or cost, per step in the long run from each state."""
        return self.values

    def gain(self, state: Hashable) -> float:
        """Return the reward, or cost, per step in the long run from a state."""
        return self.value(state)

    def bias(self, state: Hashable) -> float:
        """Return the total by which the rewards from a state exceed the gain."""
        return float(self.biases[self.mdp.states.index(state)])

    def _ahead(self, values: Floats) -> Floats:
        rows = self.mdp.rows
        terms = rows.probabilities * values[rows.successors]
        return np.asarray(np.bincount(rows.outcome_pairs(), terms, len(rows.rewards)), float)

    @cached_property
    def q_values(self) -> Floats:
        """r(s, a) − g(s) + Σ p(t | s, a) bias(t) for every pair, in the order of the rows."""
        excess = self.mdp.sign * self.mdp.rows.rewards - self.gains[self.mdp.rows.pair_states()]
        return frozen(excess + self._ahead(self.biases), float)

    def to_frame(self) -> "pandas.DataFrame":
        """Return a data frame with a row per state: its label, gain, bias and action."""
        frame = super().to_frame().rename(columns={"value": "gain"})
        frame.insert(2, "bias", self.biases)
        return frame

    def headline(self) -> str:
        n = len(self.values)
        return (
            f"{self._subject()} for {n:,} state{'s' * (n > 1)}, average "
            f"{'cost' if self.mdp.minimize else 'reward'} "
            f"(gains within {rounded_up(self.error_bound)})"
        )

    def columns(self, states: range) -> dict[str, Sequence[Any]]:
        (_, gains), (name, actions) = super().columns(states).items()
        noise = 1e-12 * np.abs(self.biases).max()
        biases: Any = np.where(np.abs(self.biases) > noise, self.biases, 0)[: len(states)]
        return {"gain": gains, "bias": biases, name: actions}

    def notes(self) -> list[str]:
        return [] if self.start_value is None else [f"Gain at the start: {self.start_value:.8g}"]


@dataclass(frozen=True, eq=False, repr=False)
class AverageSolution(AverageEvaluation, Solution):
    """Optimal gains, and a policy that earns them with the best bias."""

    @cached_property
    def optimal_pairs(self) -> Flags:
        """For every row, whether taking it once loses neither gain nor bias, as far as is known."""
        mdp, states = self.mdp, self.mdp.rows.pair_states()
        chosen = self.policy.choices[states]
        gains, totals = mdp.sign * self._ahead(self.gains), mdp.sign * self.q_values
        doubt = 2 * self.error_bound + 1e-13 * np.abs(self.gains).max()
        keeps_gain = gains >= gains[chosen] - doubt
        doubt += 1e-12 * np.abs(self.biases).max()
        return frozen(keeps_gain & (totals >= totals[chosen] - doubt), bool)

    def columns(self, states: range) -> dict[str, Sequence[Any]]:
        # Tied actions are not listed: always taking one can cost bias.
        columns = super().columns(states)
        del columns["best actions"]
        return {**columns, "action": Evaluation.columns(self, states)["action"]}


def _with_true_biases(result: A, goal: Goal) -> A:
    """Return a result whose gains meet the goal and whose biases solve their equation, or raise."""
    mdp, rows, biases = checked(result, goal).mdp, result.mdp.rows, result.biases
    problem = under_policy(result.policy)._replace(discount=1.0)
    acting = ~mdp.is_terminal
    with np.errstate(all="ignore"):
        gaps = residuals(problem, mdp.sign * biases)[0] - mdp.sign * result.gains[acting]
        allowed = 1e-3 * np.abs(rows.rewards).max(initial=0) + 1e-6 * np.abs(biases).max()
    if np.abs(gaps).max(initial=0) <= allowed + 10 * result.error_bound < np.inf:
        return result
    rest = "This error's .partial has certified gains and a policy that earns them."
    if goal.exhausted():
        raise ConvergenceError(f"The limit was hit before the biases were found. {rest}", result)
    raise PrecisionError(
        f"Float64 cannot find the biases: some states take too many steps to settle. {rest}", result
    )


def solve_average(
    mdp: MDP,
    *,
    tol: float | None = None,
    time_limit: float | None = None,
    max_iterations: int | None = None,
) -> AverageSolution:
    """Find the best reward per step in the long run, with a true error bound.

    Solves g(s) = max_a Σ_t p(t | s, a) g(t) and, among the actions that attain that,
    g(s) + h(s) = max_a [r(s, a) + Σ_t p(t | s, a) h(t)] (Howard 1960). Of the policies with the
    best gain g, it returns one with the best bias h (Veinott 1966). The model may be periodic and
    have several recurrent classes. Its discount is ignored, and a terminal state's gain is 0.

    Parameters
    ----------
    mdp : MDP
    tol, time_limit, max_iterations
        As for `solve`. The tolerance applies to the gains.

    Examples
    --------
    >>> rows = [("a", "go", "b", 1, 6), ("b", "back", "a", 1, 0), ("b", "stay", "b", 1, 2)]
    >>> solution = solve_average(MDP.from_rows(rows, discount=1))
    >>> solution.action("b"), round(solution.gain("a"), 9), round(solution.bias("a"), 9)
    ('back', 3.0, 1.5)
    """
    check_known(mdp)
    goal = Goal(tol, time_limit, max_iterations)
    answer, biases = optimise_average(Problem.of(mdp), goal)
    biases = frozen(mdp.sign * biases + 0.0, float)
    return _with_true_biases(AverageSolution.of(mdp, answer, biases=biases), goal)


def evaluate_average(
    mdp: MDP, policy: Any, *, tol: float | None = None, time_limit: float | None = None
) -> AverageEvaluation:
    """Find a policy's reward per step in the long run, with a true error bound, and its bias.

    Parameters
    ----------
    mdp : MDP
    policy : Policy or mapping
    tol, time_limit
        As for `solve`. The tolerance applies to the gains.

    Examples
    --------
    >>> rows = [("a", "go", "b", 1, 6), ("b", "back", "a", 1, 0), ("b", "stay", "b", 1, 2)]
    >>> result = evaluate_average(MDP.from_rows(rows, discount=1), {"a": "go", "b": "stay"})
    >>> round(result.gain("a"), 9), round(result.bias("a"), 9)
    (2.0, 4.0)
    """
    goal, policy = Goal(tol, time_limit), Policy.of(mdp, policy)
    answer, biases = optimise_average(under_policy(policy), goal)
    biases = frozen(mdp.sign * biases + 0.0, float)
    return _with_true_biases(AverageEvaluation.of(mdp, answer, policy, biases=biases), goal)
