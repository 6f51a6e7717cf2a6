"""Questions about a policy: where it ends, how long it takes, where it lingers, what it loses."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.models.building.assembly import start_distribution
from mdpkit.models.kinds import check_known
from mdpkit.models.mdp import MDP
from mdpkit.models.policies.policy import Policy
from mdpkit.models.rows import Flags, Floats, frozen
from mdpkit.planning.bellman.problem import Goal
from mdpkit.planning.bellman.sweeps import EPSILON
from mdpkit.planning.bounds.certificate import ROUND_UP
from mdpkit.planning.objectives.average.occupancy import Flows
from mdpkit.planning.objectives.total.reduction import Reduction
from mdpkit.planning.solutions import (
    SHOWN,
    Evaluation,
    check_bound,
    number_texts,
    rounded_up,
)
from mdpkit.planning.solve import evaluate, solve, under_policy

if TYPE_CHECKING:
    import pandas


@dataclass(frozen=True, eq=False, repr=False)
class Distribution(Mapping[Any, float]):
    """A probability for each of some states, read like a dictionary.

    Attributes
    ----------
    mdp : MDP
    probabilities : ndarray
        In the order of ``mdp.states``.
    error_bound : float
        A bound on the error of each probability.
    """

    mdp: MDP
    probabilities: Floats
    error_bound: float
    listed: Flags
    title: str

    def __getitem__(self, state: Hashable) -> float:
        index = self.mdp.states.find(state)
        if index is None or not self.listed[index]:
            raise KeyError(state)
        return float(self.probabilities[index])

    def __iter__(self) -> Iterator[Any]:
        return iter(self.mdp.states.take(np.flatnonzero(self.listed)).tolist())

    def __len__(self) -> int:
        return int(self.listed.sum())

    def __array__(self, dtype: Any = None, copy: Any = None) -> Floats:
        """The listed states' probabilities. Without this, NumPy would list the states."""
        return np.asarray(self.probabilities[self.listed], dtype)

    def to_frame(self) -> "pandas.DataFrame":
        """Return a data frame with a row per state: its label and probability."""
        import pandas

        states = self.mdp.states.take(np.flatnonzero(self.listed))
        return pandas.DataFrame({"state": states, "probability": self.probabilities[self.listed]})

    def to_text(self, limit: int | None = SHOWN) -> str:
        """Return the distribution as text, with only the `limit` likeliest states."""
        listed = np.flatnonzero(self.listed)
        shown = np.sort(listed[np.argsort(-self.probabilities[listed], kind="stable")[:limit]])
        labels = ["state", *map(str, self.mdp.states.take(shown))]
        chances = ["probability", *number_texts(self.probabilities[shown].tolist())]
        width = max(map(len, labels))
        lines = [f"{self.title} (within {rounded_up(self.error_bound)})"]
        lines += [f"{a:>{width}}   {b:>11}" for a, b in zip(labels, chances, strict=True)]
        if len(shown) < len(listed):
            lines.append(f"... and {len(listed) - len(shown):,} less likely states")
        if (missing := 1 - self.probabilities.sum()) > 2 * self.error_bound + 1e-12:
            lines.append(f"Never ends: {missing:.5g}")
        return "\n".join(lines)

    def __repr__(self) -> str:
        return self.to_text()


@dataclass(frozen=True, eq=False, repr=False)
class Steps(Evaluation):
    """The expected number of steps before a policy ends, from each state."""

    _sums_rewards = False

    @cached_property
    def q_values(self) -> Floats:
        """The expected steps after taking each pair first."""
        rows = self.mdp.rows
        terms = rows.probabilities * self.values[rows.successors]
        return frozen(1 + np.bincount(rows.outcome_pairs(), terms, len(rows.rewards)), float)

    def headline(self) -> str:
        return f"Expected steps before the policy ends (within {rounded_up(self.error_bound)})"

    def columns(self, states: range) -> dict[str, Sequence[Any]]:
        return dict(zip(("steps", "action"), super().columns(states).values(), strict=True))


@dataclass(frozen=True, eq=False, repr=False)
class Loss(Evaluation):
    """How much worse than the optimum a policy does from each state.

    Attributes
    ----------
    optimal, earned : Evaluation
        The two results whose difference this is.
    """

    optimal: Evaluation
    earned: Evaluation

    @cached_property
    def q_values(self) -> Floats:
        """The loss after taking each pair first."""
        best = self.optimal.values[self.mdp.rows.pair_states()]
        return _shortfall(self.mdp, best, self.earned.q_values)

    def headline(self) -> str:
        return f"Loss against the optimal policy (within {rounded_up(self.error_bound)})"

    def columns(self, states: range) -> dict[str, Sequence[Any]]:
        return dict(zip(("loss", "action"), super().columns(states).values(), strict=True))


def _shortfall(mdp: MDP, best: Floats, earned: Floats) -> Floats:
    gap = np.subtract(best, earned, out=np.zeros(len(best)), where=best != earned)
    return frozen(np.maximum(mdp.sign * gap, 0) + 0.0, float)


def _follow(mdp: MDP, policy: Any, start: Any) -> tuple[Flows, Floats]:
    check_known(mdp)
    weights = mdp.start if start is None else start_distribution(mdp.states, start)
    if weights is None:
        acting = ~mdp.is_terminal
        if not acting.any():
            raise ModelError("Every state is terminal, so there is no default start. Pass start=.")
        weights = acting / acting.sum()
    return Flows(under_policy(Policy.of(mdp, policy)).rows), weights


def _distribution(
    mdp: MDP, found: tuple[Floats, float], listed: Flags, title: str, tol: float
) -> Distribution:
    bound = found[1] * ROUND_UP if found[1] < 1 else 1.0
    result = Distribution(mdp, frozen(np.where(listed, found[0], 0), float), bound, listed, title)
    check_bound(bound, 1.0, Goal(tol), result)
    return result


def ending_chances(mdp: MDP, policy: Any, start: Any = None, *, tol: float = 1e-6) -> Distribution:
    """Find the chance that a policy ends in each terminal state.

    The expected visits x solve x = start + Pᵀx, and the chances are what then flows into the
    terminal states (Kemeny and Snell 1960). They sum to less than 1 if the policy may never end.
    The discount plays no part.

    Parameters
    ----------
    mdp : MDP
    policy : Policy or mapping
    start : state, mapping or array, optional
        By default the model's start, or else a uniformly random state that is not terminal.
    tol : float
        The error bound to insist on. The one reached is usually far smaller.

    Examples
    --------
    >>> rows = [("s", "go", "won", 0.1, 1), ("s", "go", "lost", 0.3, 0), ("s", "go", "s", 0.6, 0)]
    >>> round(ending_chances(MDP.from_rows(rows, discount=1), {"s": "go"})["won"], 9)
    0.25
    """
    flows, weights = _follow(mdp, policy, start)
    with np.errstate(all="ignore"):
        found = flows.settling(weights)
    return _distribution(mdp, found, mdp.is_terminal, "Chance of ending in each state", tol)


def long_run_distribution(
    mdp: MDP, policy: Any, start: Any = None, *, tol: float = 1e-6
) -> Distribution:
    """Find the share of time that a policy spends in each state in the long run.

    This is lim (1/N) Σ_k<N start·Pᵏ, which exists for periodic chains too. It depends on the start
    only if there are several recurrent classes. A process that has ended stays where it ended.

    Parameters
    ----------
    mdp, policy, start, tol
        As for `ending_chances`.

    Examples
    --------
    >>> rows = [("a", "go", "b", 1, 0), ("b", "go", "a", 0.25, 0), ("b", "go", "b", 0.75, 0)]
    >>> mdp = MDP.from_rows(rows, discount=1)
    >>> round(long_run_distribution(mdp, Policy.uniform(mdp))["a"], 9)
    0.2
    """
    flows, weights = _follow(mdp, policy, start)
    with np.errstate(all="ignore"):
        found = flows.long_run(weights)
    everywhere = np.ones(len(mdp.states), bool)
    return _distribution(mdp, found, everywhere, "Share of time in each state in the long run", tol)


def expected_steps(mdp: MDP, policy: Any, *, tol: float | None = None) -> Steps:
    """Find how many steps a policy takes to end from each state: inf if it may never.

    Solves n(s) = 1 + Σ_t p(t | s) n(t). The discount plays no part.

    Parameters
    ----------
    mdp : MDP
    policy : Policy or mapping
    tol : float, optional
        As for `solve`.

    Examples
    --------
    >>> rows = [("s", "try", "done", 0.25, 0), ("s", "try", "s", 0.75, 0)]
    >>> round(expected_steps(MDP.from_rows(rows, discount=1), {"s": "try"}).value("s"), 9)
    4.0
    """
    goal, policy = Goal(tol), Policy.of(mdp, policy)
    chain = under_policy(policy)._replace(discount=1.0)
    with np.errstate(all="ignore"):
        costs = chain.paying(np.full(len(chain.rows.rewards), -1.0))
        values, _, errors, iterations = Reduction(costs, mdp.states, goal, -np.inf).solve()
    steps = Steps(mdp, frozen(0.0 - values, float), policy, frozen(errors, float), iterations)
    check_bound(steps.error_bound, -values.min(initial=0, where=values > -np.inf), goal, steps)
    return steps


def policy_loss(mdp: MDP, policy: Any, *, tol: float | None = None) -> Loss:
    """Find how far a policy falls short of the optimum in each state: V*(s) − V^π(s).

    For costs it is the extra cost, so a loss is never negative.

    Parameters
    ----------
    mdp : MDP
    policy : Policy or mapping
    tol : float, optional
        As for `solve`.

    Examples
    --------
    >>> rows = [("s", "stay", "s", 1, 1), ("s", "quit", "end", 1, 8)]
    >>> round(policy_loss(MDP.from_rows(rows, discount=0.9), {"s": "quit"}).value("s"), 9)
    2.0
    """
    share = None if tol is None else Goal(tol).target(0) / 3
    earned, optimal = evaluate(mdp, policy, tol=share), solve(mdp, tol=share)
    values = _shortfall(mdp, optimal.values, earned.values)
    errors = (optimal.errors + earned.errors + EPSILON * np.nan_to_num(values, posinf=0)) * ROUND_UP
    iterations = optimal.iterations + earned.iterations
    return Loss(mdp, values, earned.policy, frozen(errors, float), iterations, optimal, earned)
