"""Questions about a policy: where it ends, how long it takes, where it lingers, what it loses."""

from dataclasses import replace
from typing import Any

import numpy as np

from mdpkit.models.course import has_steps
from mdpkit.models.held import policy_for
from mdpkit.models.mdp import MDP
from mdpkit.models.policies.lottery import lottery_of
from mdpkit.models.resting import resting_states
from mdpkit.models.rows import Flags, Floats, frozen
from mdpkit.models.unstored import Model
from mdpkit.planning.average import evaluate_average, solve_average
from mdpkit.planning.bellman.policies import with_pairs
from mdpkit.planning.bellman.problem import Answer, Problem
from mdpkit.planning.bellman.under_policy import under_policy
from mdpkit.planning.bounds.scales import are_within
from mdpkit.planning.goal import Goal
from mdpkit.planning.lotteries import drawn, mean_of, route_of
from mdpkit.planning.objectives.loops.flows import follow_flows
from mdpkit.planning.objectives.semi_markov.average import EvenSteps, mean_durations
from mdpkit.planning.objectives.total.reduction import Reduction
from mdpkit.planning.questions import over_horizon
from mdpkit.planning.questions.answers import (
    Distribution,
    Loss,
    Steps,
    Times,
    first_chances,
    shortfall,
)
from mdpkit.planning.refusals import checked, refuse
from mdpkit.planning.solve import evaluate, solve
from mdpkit.runtime.rounding import EPSILON, ROUND_UP

_TITLES = {
    "settling": "Chance of ending in each state",
    "long_run": "Share of time in each state in the long run",
}


def chain_until_the_end(mdp: Any, policy: Any) -> tuple[Problem, Flags]:
    """Return a policy's chain and its endings, which include states where nothing more happens."""
    chain = under_policy(policy)._replace(discount=1.0)
    stored = mdp if isinstance(mdp, MDP) else mdp.if_small
    resting = resting_states(stored) if stored else _resting_in_unstored(mdp, chain)
    if resting.any():
        chain = with_pairs(chain, np.flatnonzero(~resting[chain.rows.pair_states()]))
    return chain, mdp.is_terminal | resting


def _resting_in_unstored(mdp: Any, chain: Problem) -> Flags:
    """Look at all the actions of only those states that the policy never leaves."""
    rows, resting = chain.rows, np.zeros(len(mdp.states), bool)
    states = rows.pair_states()
    moves = np.bincount(rows.outcome_pairs(), rows.successors != states[rows.outcome_pairs()])
    for state in states[(moves == 0) & (rows.rewards == 0)].tolist():
        own, _, rewards = mdp.rows_of(state)
        resting[state] = (own.successors == state).all() and not rewards.any()
    return resting


def _distribution(
    mdp: Any, policy: Any, start: Any, tol: float | None, question: str
) -> Distribution:
    if lottery := lottery_of(policy):
        parts = [_distribution(mdp, one, start, tol, question) for one in lottery.policies]
        shares, errors = mean_of(lottery.chances, [(x.probabilities, x.errors) for x in parts])
        route = route_of(parts)
        return replace(parts[0], probabilities=shares, errors=errors, route=route, _policy=None)
    goal = Goal(tol)
    if has_steps(mdp, policy):
        return over_horizon.distribution(mdp, policy, start, goal, question)
    mdp = (policy := policy_for(mdp, policy)).mdp
    chain, endings = chain_until_the_end(mdp, policy)
    weights = first_chances(mdp, start, endings)
    if mdp.timing and question == "long_run":
        steps = EvenSteps.under(policy)
        answer, own = (
            follow_flows(steps.problem.rows, goal, question, weights),
            steps.by_state(steps.own),
        )
        slips = own * (answer.errors + (4 * steps.slip + EPSILON) * answer.values) * ROUND_UP
        answer = answer._replace(values=own * answer.values, errors=slips)
    else:
        answer = follow_flows(chain.rows, goal, question, weights)
    listed = endings if question == "settling" else np.ones(len(endings), bool)
    shares, errors = (frozen(np.where(listed, x, 0), float) for x in (answer.values, answer.errors))
    title, acting = _TITLES[question], policy if question == "long_run" else None
    result = Distribution(mdp, shares, errors, listed, title, goal.route(), _policy=acting)
    if not are_within(errors, shares, goal):
        refuse(result, shares, errors, goal)
    return result


def ending_chances(
    mdp: Model, policy: Any = None, start: Any = None, *, tol: float | None = None
) -> Distribution:
    """Find the chance that a policy ends in each terminal state.

    The expected visits x solve x = start + Pᵀx, and the chances are what then flows into the
    terminal states (Kemeny and Snell 1960). They sum to less than 1 if the policy may never end.
    A state that no action leaves and that pays nothing is an ending too. The discount is ignored.

    Parameters
    ----------
    mdp : MDP, ComputedMDP or FactoredMDP
    policy : Policy, mapping, Lottery or plan
        A Markov chain needs none.
        For a plan, or a list of models or of policies, each question is about its horizon.
    start : state, mapping or array, optional
        By default the model's start, or else a uniformly random state that is not terminal.
    tol : float, optional
        The absolute error bound to reach. By default each chance has eight right digits.

    Examples
    --------
    >>> rows = [("s", "go", "won", 0.1, 1), ("s", "go", "lost", 0.3, 0), ("s", "go", "s", 0.6, 0)]
    >>> round(ending_chances(MDP.from_rows(rows, discount=1), {"s": "go"})["won"], 9)
    0.25
    """
    return _distribution(mdp, policy, start, tol, "settling")


def long_run_distribution(
    mdp: Model, policy: Any = None, start: Any = None, *, tol: float | None = None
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
    >>> round(long_run_distribution(mdp, ["go", "go"])["a"], 9)
    0.2
    """
    return _distribution(mdp, policy, start, tol, "long_run")


def expected_steps(mdp: Model, policy: Any = None, *, tol: float | None = None) -> Steps:
    """Find how many steps a policy takes to end from each state: inf if it may never.

    Solves n(s) = 1 + Σ_t p(t | s) n(t). The discount plays no part.

    Parameters
    ----------
    mdp : MDP, ComputedMDP or FactoredMDP
    policy : Policy or mapping
    tol : float, optional
        As for `solve`.

    Examples
    --------
    >>> rows = [("s", "try", "done", 0.25, 0), ("s", "try", "s", 0.75, 0)]
    >>> round(expected_steps(MDP.from_rows(rows, discount=1), {"s": "try"}).value("s"), 9)
    4.0
    """
    return _until_it_ends(Steps, mdp, policy, tol)  # type: ignore[no-any-return]


def expected_time(mdp: Model, policy: Any = None, *, tol: float | None = None) -> Steps:
    """Find how long a policy takes to end from each state, in a model with durations or rates.

    In any other model a step takes 1. The parameters are those of `expected_steps`.

    Examples
    --------
    >>> machine = MDP.from_rates([("up", "run", "down", 0.25)], discount=1)
    >>> round(expected_time(machine, {"up": "run"}).value("up"), 9)
    4.0
    """
    return _until_it_ends(Times, mdp, policy, tol)  # type: ignore[no-any-return]


def _until_it_ends(kind: type[Steps], mdp: Any, policy: Any, tol: float | None) -> Any:
    if lottery := lottery_of(policy):
        return drawn(lottery, lambda one: _until_it_ends(kind, mdp, one, tol))
    goal = Goal(tol)
    if has_steps(mdp, policy):
        return over_horizon.steps_taken(mdp, policy, goal)
    mdp = (policy := policy_for(mdp, policy)).mdp
    chain, endings = chain_until_the_end(mdp, policy)
    costs = chain.paying(np.full(len(chain.rows.rewards), -1.0))
    if kind is Times and mdp.timing:
        times = mean_durations(mdp, policy)[~endings[~mdp.is_terminal]]
        costs = chain.paying(
            -times, None, (2 * np.diff(chain.rows.first_outcome) + 6) * EPSILON * times
        )
    with np.errstate(all="ignore"):
        answer = Reduction(costs, mdp.states, goal, -np.inf).solve()
    answer = answer._replace(values=0.0 - answer.values)
    return checked(kind.of(mdp, answer, goal, policy), answer, goal)


def _endless_loss(mdp: Any, policy: Any) -> tuple[Floats, Floats]:
    """Return the limit of the loss over ever more steps, and its error, where totals are infinite.

    A lower gain loses without limit. With the same gain, what is lost is the difference in bias.
    """
    best, own = solve_average(mdp), evaluate_average(mdp, policy)
    is_lower = shortfall(mdp, best.gains, own.gains) > best.errors + own.errors
    if is_lower.all():
        return np.full(len(is_lower), np.inf), np.zeros(len(is_lower))
    losses, errors = shortfall(mdp, best.biases, own.biases), best.bias_errors + own.bias_errors
    return np.where(is_lower, np.inf, losses), np.where(is_lower, 0, errors)


def policy_loss(
    mdp: Model, policy: Any, *, average: bool = False, tol: float | None = None
) -> Loss:
    """Find how far a policy falls short of the optimum in each state: V*(s) − V^π(s).

    For costs it is the extra cost, so a loss is never negative. Where both totals are infinite, it
    is the limit of the loss over ever more steps: infinite if the policy earns less per step.

    Parameters
    ----------
    mdp : MDP, ComputedMDP or FactoredMDP
    policy : Policy or mapping
    average : bool
        Compare the rewards per step in the long run.
    tol : float, optional
        As for `solve`.

    Examples
    --------
    >>> rows = [("s", "stay", "s", 1, 1), ("s", "quit", "end", 1, 8)]
    >>> round(policy_loss(MDP.from_rows(rows, discount=0.9), {"s": "quit"}).value("s"), 9)
    2.0
    """
    if lottery := lottery_of(policy):
        return drawn(lottery, lambda one: policy_loss(mdp, one, average=average, tol=tol))  # type: ignore[no-any-return]
    goal, share = Goal(tol), tol and tol / 3
    if (asked := getattr(mdp, "objective", None)) and not (average or has_steps(mdp, policy)):
        average = asked == "average"
        mdp = mdp if average else [mdp] * mdp.time_limit  # type: ignore[assignment, operator]
    if has_steps(mdp, policy):
        return over_horizon.loss(mdp, policy, average, goal)  # type: ignore[no-any-return]
    earned = (evaluate_average if average else evaluate)(mdp, policy, tol=share)
    optimal = (solve_average if average else solve)(mdp, tol=share)
    values, errors = shortfall(mdp, optimal.values, earned.values), optimal.errors + earned.errors
    endless = np.isinf(optimal.values) & (optimal.values == earned.values)
    if endless.any() and mdp.discount == 1 and not (average or mdp.must_terminate):
        limits, doubts = _endless_loss(mdp, earned.policy)
        values, errors = np.where(endless, limits, values), np.where(endless, doubts, errors)
    errors = (errors + EPSILON * np.nan_to_num(values, posinf=0)) * ROUND_UP
    for part in earned, optimal:
        goal.add(part.route, part.iterations)
    answer = Answer(values, earned.policy.choices, errors)
    return Loss.of(earned.mdp, answer, goal, earned.policy, optimal=optimal, earned=earned)
