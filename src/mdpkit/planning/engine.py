"""Solving a stopping problem: search for values and a policy, then certify them."""

from functools import partial

import numpy as np

from mdpkit.models.rows import Floats, Ints
from mdpkit.planning.bellman.problem import EXACT_STATES, Answer, Goal, Problem, scale_of
from mdpkit.planning.bellman.residuals import UNDERFLOW
from mdpkit.planning.bellman.sweeps import EPSILON, Change, Sweeper, over_pairs
from mdpkit.planning.bounds.certificate import (
    ROUND_UP,
    Enclosure,
    Solver,
    constant_bound,
    span_bound,
)
from mdpkit.planning.graphs.proper_policies import can_stop
from mdpkit.planning.search.action_search import choose_myopically
from mdpkit.planning.search.dense_small import TINY_STATES, solve_tiny
from mdpkit.planning.search.modified_policy_iteration import IterativeSolver, sweeper_for
from mdpkit.planning.search.policy_iteration import ExactSolver

#: Up to this many states, exact evaluation is also the quickest way to search.
_DIRECT_STATES = 150

#: A first guess at the expected number of steps, where there is no discount to give it.
_TYPICAL_STEPS = 5000.0


def _steps(problem: Problem) -> float:
    return 1 / (1 - problem.discount) if problem.discount < 1 else _TYPICAL_STEPS


def _own_pairs(problem: Problem, choices: Ints) -> Ints:
    """Return a copy of the choices. Every certificate relies on −1 meaning a terminal state."""
    starts, stops = problem.rows.first_pair[:-1], problem.rows.first_pair[1:]
    if not np.where(starts < stops, (starts <= choices) & (choices < stops), choices == -1).all():
        raise ValueError("A policy takes a pair that is not its state's own.")
    return np.array(choices, np.int64)


def _first_guess(
    problem: Problem, values: Floats | None, choices: Ints | None
) -> tuple[Floats, Ints]:
    """Return arrays to work in: the guesses given, or else the best immediate rewards."""
    rows, myopic = problem.rows, problem.final_values.copy()
    if choices is None:
        found = np.empty(rows.n_states, np.int64)
        over_pairs(lambda block: choose_myopically(block, myopic, found), rows)
    else:
        found = _own_pairs(problem, choices)
    if values is None:
        return myopic, found
    values = np.where(found < 0, problem.final_values, values)
    if choices is None:
        Sweeper(problem).backup(values, np.empty(len(values)), found)
    return values, found


def _is_tiny(problem: Problem) -> bool:
    rows, discount, values, reward_error = problem
    small = len(values) <= TINY_STATES and len(rows.successors) <= 20_000
    return small and discount < 1 and isinstance(reward_error, float) and not reward_error


def _centred(values: Floats, below: Floats, above: Floats) -> tuple[Floats, Floats]:
    """Return values and their errors, given that the truth is from v − below to v + above."""
    half_width = (above + below) / 2
    moved = np.isfinite(half_width) & (np.minimum(above, below) < half_width / 2)
    centred = np.where(moved, values + (above - below) / 2, values)
    rounding = EPSILON * (np.abs(centred) + np.abs(above) + np.abs(below))
    errors = np.where(moved, half_width + rounding, np.maximum(above, below)) * ROUND_UP
    return centred, np.where(np.isnan(errors), np.inf, errors)


def _enclosed(
    problem: Problem, values: Floats, choices: Ints, solver: Solver, goal: Goal, slack: float
) -> Answer:
    """Certify each state, and let the certificate correct the values and the policy."""
    enclosure = Enclosure(problem, values, solver)
    above, rival = enclosure.above(choices, slack)
    below = enclosure.below(choices, slack)
    settled = slack and (above + below).max() <= goal.target(float(np.abs(values).max()))
    if not settled and (rival != choices).any():
        rival_below = enclosure.below(rival, slack)
        if (above + below > 4 * (above + rival_below)).any():
            choices, below = rival, rival_below
    values, errors = _centred(values, below, above)
    return Answer(values, choices, errors, goal.iterations)


def meets(problem: Problem, answer: Answer, goal: Goal) -> bool:
    """Whether the answer's bound is as small as the goal asks."""
    bound = float(answer.errors.max(initial=0))
    return bound <= goal.target(0 if goal.tol else scale_of(problem.rows, *answer[:2]))


def _exactly(problem: Problem, goal: Goal, values: Floats, choices: Ints) -> Answer:
    solver = ExactSolver(goal)
    values, choices = solver.optimise(problem, values, choices, 0.0)
    if goal.tol and (bound := constant_bound(problem, values, choices)) <= goal.tol:
        return Answer(values, choices, np.where(choices < 0, 0, bound), goal.iterations)
    return _enclosed(problem, values, choices, solver, goal, 0.0)


def wanted_residual(sweeper: Sweeper, goal: Goal, change: Change) -> float:
    """Return the residual at which the goal should be met, judging by the last sweep."""
    problem = sweeper.problem
    size = max(abs(change.size - abs(span_bound(sweeper, change)[0])), change.size / 2)
    return goal.target(size) / _steps(problem) * (1.8 if problem.discount < 1 else 1)


def _searched(problem: Problem, solver: IterativeSolver, values: Floats, choices: Ints) -> Answer:
    """Search until the goal looks met, and bound the error by a constant."""
    sweeper, goal = sweeper_for(problem), solver.goal
    wanted = partial(wanted_residual, sweeper, goal)
    values, choices, change = solver.search(sweeper, values, choices, wanted, goal.keep)
    shift, bound = span_bound(sweeper, change)
    values += shift
    terminal = np.flatnonzero(choices < 0)
    values[terminal] = problem.final_values[terminal]
    if not bound <= goal.target(change.size / 2):
        bound = min(bound, constant_bound(problem, values, choices))
    errors = np.full(len(values), bound)
    errors[terminal] = 0
    return Answer(values, choices, errors, goal.iterations)


def _tightened(problem: Problem, solver: IterativeSolver, answer: Answer) -> Answer:
    """Certify state by state, ever more finely, until the goal is met or that stops helping."""
    goal, share = solver.goal, 0.25 / _steps(problem)
    for _ in range(4):
        if meets(problem, answer, goal) or goal.exhausted():
            break
        values, choices, errors, _ = answer
        target = goal.target(scale_of(problem.rows, values, choices))
        attempt = _enclosed(problem, values, choices, solver, goal, share * target)
        bound = attempt.errors.max()
        answer = attempt if bound < errors.max() else answer
        if errors.max() / 2 < bound < np.inf:
            break
        share *= max(target / bound / 4, 1e-4)
    return answer


def optimise(
    problem: Problem, goal: Goal, values: Floats | None = None, choices: Ints | None = None
) -> Answer:
    """Solve a stopping problem as nearly to `goal` as float64 and the goal's limits allow.

    The answer's bounds are always true; the caller checks whether they are good enough. `values`
    and `choices` are optional first guesses. Without a discount, proper `choices` are required.
    """
    rows, n = problem.rows, problem.rows.n_states
    if not len(rows.rewards):
        return Answer(problem.final_values.copy(), np.full(n, -1), np.zeros(n), goal.iterations)
    if _is_tiny(problem) and not goal.max_iterations and (answer := solve_tiny(problem, goal)):
        return answer
    values, choices = _first_guess(problem, values, choices)
    with np.errstate(all="ignore"):
        if n > _DIRECT_STATES:
            solver = IterativeSolver(problem, goal)
            answer = _searched(problem, solver, values, choices)
            if n > EXACT_STATES:
                return _tightened(problem, solver, answer)
            if goal.tol and meets(problem, answer, goal):
                return answer
            values, choices = answer[:2]
        return _exactly(problem, goal, values, choices)


def certify(problem: Problem, values: Floats, choices: Ints) -> Floats:
    """Return, for each state, a bound on |value − V*| and |value − V^π|, for any values and policy.

    The bounds are close to the true errors. They are infinite for a policy that may never stop.
    """
    choices = _own_pairs(problem, choices)
    values = np.asarray(values, float)
    wrong_ends = np.where(choices < 0, np.abs(values - problem.final_values), 0)
    improper = problem.discount == 1 and not can_stop(problem.rows, choices).all()
    if improper or not np.isfinite(values).all():
        return np.where(choices < 0, wrong_ends, np.inf)
    if not len(problem.rows.rewards):
        return wrong_ends
    with np.errstate(all="ignore"):
        small = len(values) <= EXACT_STATES
        solver = ExactSolver(Goal()) if small else IterativeSolver(problem, Goal())
        enclosure = Enclosure(problem, np.where(choices < 0, problem.final_values, values), solver)
        residual = (np.abs(enclosure.deltas) + enclosure.etas)[choices[choices >= 0]].max()
        if not residual and (enclosure.deltas + enclosure.etas).max() <= 0:
            return wrong_ends * ROUND_UP  # Values of exactly 0 leave no room for any slack.
        slack = 0.0 if small else float(residual) / 4 + UNDERFLOW
        errors = np.maximum(enclosure.above(choices, slack)[0], enclosure.below(choices, slack))
    return np.where(choices < 0, wrong_ends, np.maximum(errors, 0)) * ROUND_UP
