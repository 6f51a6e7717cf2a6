"""Reward per unit of time, as reward per step in a model whose steps are all equally long.

A pair that takes the time τ is left with chance τ₀/τ at each step of τ₀, and pays r/τ (Schweitzer
1971). The search solves its equations by elimination, so its work does not grow with τ/τ₀.

Instant pairs first borrow time from the steps before them. Adding Σ p·w(t) − w(s) to every duration
changes the length of no loop, and w can be chosen so that every duration becomes positive.
"""

import math

import numpy as np

from mdpkit.errors import PrecisionError
from mdpkit.models.mdp import MDP
from mdpkit.models.policies.policy import Policy
from mdpkit.models.rows import Floats, make_rows
from mdpkit.planning.bellman.policies import with_pairs
from mdpkit.planning.bellman.problem import Answer, Problem
from mdpkit.planning.bellman.residuals import residuals
from mdpkit.planning.bellman.under_policy import under_policy
from mdpkit.planning.dispatch import optimise
from mdpkit.planning.goal import Goal
from mdpkit.planning.objectives.average.multichain import optimise_average
from mdpkit.planning.objectives.dead_ends import WithoutDeadEnds
from mdpkit.planning.objectives.loops.renewal import Renewal
from mdpkit.results.text import Bounded
from mdpkit.runtime.rounding import EPSILON, ROUND_UP


def mean_durations(mdp: MDP, policy: Policy | None = None) -> Floats:
    """Return the mean time of each pair; or under a policy, of each state that acts."""
    rows = mdp.rows
    if mdp.timing is None:
        times = np.ones(len(rows.rewards))
    else:
        times = np.add.reduceat(rows.probabilities * mdp.timing.durations, rows.first_outcome[:-1])
    if policy is None:
        return times
    return np.add.reduceat(policy.weights * times, rows.first_pair[:-1][~mdp.is_terminal])


def _borrowed(problem: Problem, times: Floats) -> tuple[Floats, Floats]:
    """Return what to add to each duration so that all are positive, and its error."""
    unpaid = problem.paying(np.zeros(len(times)))
    counting = with_pairs(problem.paying(np.ones(len(times))), np.flatnonzero(times == 0))
    instants = optimise(counting, Goal()).values
    share = times.min(initial=1.0 if not times.any() else np.inf, where=times > 0) / 2
    return residuals(unpaid, -share / instants.max() * instants)


class EvenSteps:
    """A problem whose pairs take some `times`, as one with steps of `tick`.

    Attributes
    ----------
    problem : Problem
        Its gains are per unit of time, and its biases are in units of `tick`.
    times : ndarray
        Each pair's time after any borrowing.
    own : ndarray
        Each pair's own time, as a share of that.
    slip : float
        The relative error of any time.
    """

    def __init__(self, problem: Problem, times: Floats) -> None:
        problem = problem._replace(discount=1.0)
        rows, counts = problem.rows, np.diff(problem.rows.first_outcome)
        errors, self.times = (2 * counts + 6) * EPSILON * times, times
        self.has_instants = not times.all()
        if self.has_instants:
            more, doubts = _borrowed(problem, times)
            self.times, errors = times + more, errors + doubts + EPSILON * np.abs(more)
        if not (self.times > 2 * errors).all():
            raise PrecisionError("Float64 cannot tell whether time passes among the instant steps.")
        self.slip, self.own = float((errors / self.times).max(initial=0)), times / self.times
        self.tick = 2.0 ** math.floor(math.log2(0.9 * self.times.min())) if len(times) else 1.0
        moving, places = self.tick / self.times, rows.first_outcome[1:]
        even = make_rows(
            rows.first_pair,
            rows.first_outcome + np.arange(len(times) + 1),
            np.insert(rows.successors, places, rows.pair_states()),
            np.insert(rows.probabilities * np.repeat(moving, counts), places, 1 - moving),
            rows.rewards / self.times,
        )
        sizes = np.abs(np.nan_to_num(even.rewards, neginf=0))
        doubts = (problem.doubts / self.times + (2 * self.slip + EPSILON) * sizes) * ROUND_UP
        self.problem = Problem(even, 1.0, problem.final_values / self.tick, doubts)

    @classmethod
    def under(cls, policy: Policy) -> "EvenSteps":
        """Return the chain of a stored model's policy."""
        return cls(under_policy(policy), mean_durations(policy.mdp, policy))

    def by_state(self, numbers: Floats) -> Floats:
        """Return the number of each state's one pair, and 1 for a terminal state."""
        whole = np.ones(len(self.problem.final_values))
        whole[self.problem.rows.pair_states()] = numbers
        return whole


def policy_biases(policy: Policy, goal: Goal) -> Bounded:
    """Return a policy's biases, whose mean over time is 0, from its cycles."""
    if policy.mdp.timing is None:
        cycles = Renewal(WithoutDeadEnds(under_policy(policy)._replace(discount=1.0)).problem, goal)
        return cycles.biases(cycles.means(cycles.rewards))
    steps = EvenSteps.under(policy)
    cycles, own = Renewal(WithoutDeadEnds(steps.problem).problem, goal), steps.by_state(steps.own)

    def in_own_time(numbers: Bounded) -> Bounded:
        values, errors = numbers
        return Bounded(own * values, own * (errors + (2 * steps.slip + EPSILON) * np.abs(values)))

    biases, errors = cycles.biases(in_own_time(cycles.means(cycles.rewards)))
    means = cycles.means(in_own_time(Bounded(biases, errors)))
    errors = (errors + means.errors + EPSILON * np.abs(means.values)) * ROUND_UP
    return Bounded(steps.tick * (biases - means.values), steps.tick * errors)


def optimise_timed(mdp: MDP, policy: Policy | None, goal: Goal) -> tuple[Answer, Floats, bool]:
    """Do what `optimise_average` does, for a stored model or for a policy of any model."""
    if mdp.timing is None:
        return optimise_average(Problem.of(mdp) if policy is None else under_policy(policy), goal)
    goal.using("steps of equal length")
    steps = (
        EvenSteps(Problem.of(mdp), mean_durations(mdp))
        if policy is None
        else EvenSteps.under(policy)
    )
    answer, biases, is_best = optimise_average(steps.problem, goal)
    if not steps.has_instants:
        return answer, steps.tick * biases, is_best
    with np.errstate(all="ignore"):
        followed = Policy.from_choices(mdp, answer.choices) if policy is None else policy
        found = policy_biases(followed, goal).values
    return answer, np.where(np.isinf(biases), biases, found), is_best
