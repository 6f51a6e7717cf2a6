"""The one table of methods for a stopping problem, tried in order until the goal is met."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mdpkit.models.rows import Floats, Ints
from mdpkit.planning import tuning
from mdpkit.planning.bellman.cheapest import operator_for
from mdpkit.planning.bellman.problem import Answer, Problem
from mdpkit.planning.bellman.stored import StoredOperator, over_pairs
from mdpkit.planning.bounds.scales import are_within, tied_problem
from mdpkit.planning.digits.elimination import is_small
from mdpkit.planning.goal import Goal
from mdpkit.planning.graphs.reachability import Graph
from mdpkit.planning.graphs.shortest_paths import first_guess, steer
from mdpkit.planning.methods.dense_small import is_tiny, solve_tiny
from mdpkit.planning.methods.exact import solve_among_contenders, solve_exactly
from mdpkit.planning.methods.iteration import iterate, searched
from mdpkit.planning.methods.more_digits import solve_in_more_digits
from mdpkit.planning.methods.one_signed_rewards import has_one_sign, optimise_one_signed
from mdpkit.planning.methods.terminal_rewards import settle_by_endings
from mdpkit.planning.methods.topological import TOPOLOGICAL, optimise_topologically
from mdpkit.planning.methods.zero_reward_cycles import (
    can_linger,
    can_linger_long,
    optimise_with_tolls,
)
from mdpkit.planning.search.action_search import choose_myopically
from mdpkit.planning.search.modified_policy_iteration import Search


class Attempt:
    """A problem, what is known of it, and the best answer so far."""

    best: Answer | None = None
    was_tolled = False

    def __init__(
        self, problem: Problem, goal: Goal, values: Floats | None, choices: Ints | None
    ) -> None:
        self.problem, self.goal, self._values, self._choices = problem, goal, values, choices
        self.n, self.is_total = len(problem.final_values), problem.discount == 1
        self.is_large = self.n > tuning.EXACT_STATES

    @cached_property
    def graph(self) -> Graph:
        return Graph(self.problem.rows)

    def guess(self) -> tuple[Floats, Ints]:
        """Return first values and a proper policy, in arrays that a method may work in.

        They are those that were given; or else shortest paths, or the best immediate rewards.
        """
        problem, values = self.problem, self.problem.final_values.copy()
        if self._choices is not None:
            choices = problem.checked_policy(self._choices)
        elif self.is_total:
            values, choices = first_guess(problem, self.graph)
        else:
            choices = np.empty(self.n, np.int64)
            over_pairs(lambda block: choose_myopically(block, values, choices), problem.rows)
        if self._values is not None:
            values = np.where(choices < 0, problem.final_values, self._values)
            if self._choices is None and not self.is_total:
                StoredOperator(problem).backup(values, np.empty(self.n), choices)
        return values, choices

    def latest(self) -> tuple[Floats, Ints]:
        """Return the same from the best answer so far, if there is one."""
        if self.best is None:
            return self.guess()
        return self.best.values.copy(), self.best.choices.copy()

    @cached_property
    def can_linger(self) -> bool:
        return self.is_total and can_linger(self.problem, self.graph)

    def has_bound(self) -> bool:
        return self.best is not None and bool(self.best.errors.max() < np.inf)


def _iterate(a: Attempt) -> Answer:
    model = operator_for(a.problem)
    if a.is_large:
        return iterate(model, a.goal, *a.latest())
    # By default a small model goes on to be solved to rounding level.
    answer = searched(Search(model, a.goal), model, *a.latest())
    return answer._replace(is_met=answer.is_met and bool(a.goal.tol))


def _exactly(a: Attempt) -> Answer:
    if a.best and a.has_bound():
        return solve_among_contenders(a.problem, a.goal, a.best)
    return solve_exactly(a.problem, a.goal, *a.latest())


def _with_tolls(a: Attempt) -> Answer:
    a.was_tolled = True
    return optimise_with_tolls(a.problem, a.graph, a.goal, *a.guess())


def _restart(a: Attempt) -> Answer | None:
    """Cheap steps against a drift can make a first policy too slow for float64 to evaluate."""
    choices, model = np.full(a.n, -1), StoredOperator(a.problem)
    steer(a.graph, a.graph.terminal, a.graph.all_pairs(), choices)
    slack = 1e-3 * float(np.abs(a.problem.rows.rewards).mean())
    values = Search(model, a.goal).evaluate(model, a.problem.final_values, choices, slack)
    return _try(SEARCHES, Attempt(a.problem, a.goal, values, choices))


def _by_endings(a: Attempt) -> Answer | None:
    return a.best and settle_by_endings(a.problem, a.graph, a.goal, a.best, optimise)


def _by_full_scale(a: Attempt) -> Answer | None:
    """Where rewards cancel over many steps, or actions tie, only a solve shows the scale."""
    assert a.best is not None
    sizes, choices = tied_problem(a.problem, a.best)
    with a.goal.aiming_at(share=0.1, is_rough=True, keep=None):
        found = optimise(sizes, a.goal, None, choices)
    scales = np.fmax(found.values - found.errors, np.abs(a.best.values))
    return a.best._replace(is_met=are_within(a.best.errors, scales, a.goal))


class Method(NamedTuple):
    """A way to solve a stopping problem. It may decline by returning None."""

    name: str
    suits: Callable[[Attempt], bool]
    run: Callable[[Attempt], Answer | None]


#: The methods that improve on a first guess.
SEARCHES = (
    Method(
        "policy iteration for rewards of one sign",
        lambda a: a.is_total and a.is_large and has_one_sign(a.problem),
        lambda a: optimise_one_signed(a.problem, a.goal, *a.guess()),
    ),
    Method(
        "a falling toll per step",
        lambda a: a.is_large and a.can_linger and can_linger_long(a.problem),
        _with_tolls,
    ),
    Method("modified policy iteration", lambda a: a.n > tuning.DIRECT_STATES, _iterate),
    Method(
        "policy iteration with exact solves",
        lambda a: not a.is_large,
        _exactly,
    ),
    Method("a falling toll per step", lambda a: a.can_linger and not a.was_tolled, _with_tolls),
)

METHODS = (
    Method(
        "dense policy iteration",
        lambda a: is_tiny(a.problem) and not a.goal.max_iterations,
        lambda a: solve_tiny(a.problem, a.goal),
    ),
    Method(
        TOPOLOGICAL,
        lambda a: a.is_total and a.is_large,
        lambda a: optimise_topologically(a.problem, a.goal),
    ),
    *SEARCHES,
    Method(
        "a restart from the quickest policy",
        lambda a: a.is_total and not a.has_bound() and bool(a.problem.rows.rewards.any()),
        _restart,
    ),
    Method(
        "the best and worst endings in reach",
        lambda a: a.is_total and bool(a.problem.free_pairs().all()),
        _by_endings,
    ),
    Method(
        "a solve for the scales",
        lambda a: not (a.goal.tol or a.goal.is_rough) and a.has_bound(),
        _by_full_scale,
    ),
    Method(
        "policy iteration in more digits",
        lambda a: not a.goal.is_rough and is_small(a.problem.rows),
        lambda a: solve_in_more_digits(a.problem, a.goal, a.latest()[1]),
    ),
)


def _try(methods: Sequence[Method], attempt: Attempt) -> Answer | None:
    for name, suits, run in methods:
        if suits(attempt):
            attempt.goal.using(name)
            if (answer := run(attempt)) is None:
                continue
            best = attempt.best
            if answer.is_met or not best or not answer.errors.max() > 2 * best.errors.max():
                attempt.best = answer
            if answer.is_met or attempt.goal.exhausted():
                break
    return attempt.best


def optimise(
    problem: Problem,
    goal: Goal,
    values: Floats | None = None,
    choices: Ints | None = None,
    graph: Graph | None = None,
) -> Answer:
    """Solve a stopping problem as nearly to `goal` as the methods and the goal's limits allow.

    The answer's bounds are always true, and it says whether they are good enough. `values` and
    proper `choices` are optional first guesses, and `graph` saves building the problem's again.
    """
    if not len(problem.rows.rewards):
        n = len(problem.final_values)
        return Answer(problem.final_values.copy(), np.full(n, -1), np.zeros(n), True)
    attempt = Attempt(problem, goal, values, choices)
    if graph is not None:
        attempt.graph = graph
    with np.errstate(all="ignore"):
        answer = _try(METHODS, attempt)
    assert answer is not None
    return answer
