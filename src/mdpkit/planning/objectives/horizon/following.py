"""Following given policies for a fixed number of steps: values backwards, and states forwards."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from mdpkit.compiling import kernel
from mdpkit.models.blending import counting
from mdpkit.models.course import Course
from mdpkit.models.held import held, held_chain
from mdpkit.models.mdp import MDP
from mdpkit.models.rows import Floats, Rows, frozen, outcomes_of
from mdpkit.planning.bellman.problem import Problem
from mdpkit.planning.bellman.under_policy import under_policy
from mdpkit.runtime import memory_budget, progress
from mdpkit.runtime.rounding import ROUND_UP, UNDERFLOW, allowance

_NONE = frozen(np.empty(0), float)
#: One compiled call makes about this many transitions, so that Ctrl-C is seen promptly.
_WORK = 20_000_000

#: Gives the model whose rewards are to be summed.
Paying = Callable[[MDP], MDP]


class Stretch(NamedTuple):
    """Steps `start` to `stop`, in which state s at step k is state ``k * stride + s`` of `rows`.

    `chances` is the policy's for each pair, and `doubts` is empty or each reward's error.
    """

    rows: Rows
    chances: Floats
    doubts: Floats
    ends: Floats
    discount: float
    stride: int
    start: int
    stop: int


@kernel
def _look_back(stretch: Stretch, weights: Floats, values: Floats, errors: Floats) -> None:
    """V_k(s) = Σ_a π(a | s) [w_k·r(s, a) + γ Σ_t p(t | s, a) V_k+1(t)], in rings of rows."""
    rows, discount = stretch.rows, stretch.discount
    for step in range(stretch.stop - 1, stretch.start - 1, -1):
        now, later = step % len(values), (step + 1) % len(values)
        weight = weights[step] if len(weights) else 1.0
        for state in range(values.shape[1]):
            place = step * stretch.stride + state
            first, last = rows.first_pair[place], rows.first_pair[place + 1]
            total, size, error, terms = stretch.ends[place], 0.0, 0.0, 0
            for pair in range(first, last):
                chance = stretch.chances[pair]
                if chance > 0:
                    reward = rows.rewards[pair]
                    worth = reward if reward == -np.inf else weight * reward
                    own_size = abs(worth)
                    slip = abs(weight) * stretch.doubts[pair] if len(stretch.doubts) else 0.0
                    for k in outcomes_of(rows, pair if discount else -1):
                        share, target = discount * rows.probabilities[k], rows.successors[k]
                        worth += share * values[later, target]
                        own_size += share * abs(values[later, target])
                        slip += share * errors[later, target]
                        terms += 1
                    total, size = total + chance * worth, size + chance * own_size
                    error, terms = error + chance * slip, terms + 1
            rounding = allowance(terms + last - first)
            error = (
                error * (1 + rounding) + rounding * size + (UNDERFLOW if size else 0)
            ) * ROUND_UP
            values[now, state] = total
            errors[now, state] = 0.0 if total == -np.inf else error if error < np.inf else np.inf


@kernel
def _look_ahead(stretch: Stretch, shares: Floats, ended: Floats) -> None:
    """Move the chance of each state on by a step at a time. What has `ended` stays where it is."""
    rows = stretch.rows
    for step in range(stretch.start, stretch.stop):
        for state in range(shares.shape[1]):
            place, share = step * stretch.stride + state, shares[step, state]
            first, last = rows.first_pair[place], rows.first_pair[place + 1]
            if first == last:
                ended[state] = share
            shares[step + 1, state] += ended[state]
            for pair in range(first, last):
                flow = (share - ended[state]) * stretch.chances[pair]
                if flow > 0:
                    for k in outcomes_of(rows, pair):
                        shares[step + 1, rows.successors[k]] += flow * rows.probabilities[k]


def _stretch(problem: Problem, chances: Any, stride: int, start: int, stop: int) -> Stretch:
    rows, discount, ends, doubts, _ = problem
    chances = np.ones(len(rows.rewards)) if chances is None else chances
    arrays = (frozen(x, float) for x in (chances, _NONE if doubts is None else doubts, ends))
    return Stretch(rows, *arrays, discount, stride, start, stop)  # type: ignore[call-arg, arg-type]


def _stretches(course: Course, paying: Paying | None, backwards: bool) -> Iterator[Stretch]:
    """Yield all the steps, in as few stretches as the course allows."""
    horizon, own = course.horizon, paying or (lambda mdp: mdp)
    if course.stack:
        problem = Problem.of(own(course.stack))
        yield _stretch(problem, course.stacked_weights, len(course.first.states), 0, horizon)
        return
    done = 0
    last: Any = None, None
    while done < horizon:
        policy = course.policy(horizon - 1 - done if backwards else done)
        if paying and not isinstance(policy.mdp, MDP):
            policy = held_chain(policy)
        if isinstance(mdp := policy.mdp, MDP):
            problem = last[1] if last[0] is mdp else Problem.of(own(mdp))
            last, chances = (mdp, problem), policy.weights
        else:
            problem = last[1] if last[0] is policy else under_policy(policy)
            last, chances = (policy, problem), None
        count = 1 + _WORK // (len(problem.rows.successors) + len(mdp.states))
        count = min(count if course.is_constant else 1, horizon - done)
        start = horizon - done - count if backwards else done
        yield _stretch(problem, chances, 0, start, start + count)
        progress.report("following the policy", done := done + count, horizon)


def _require(rows: int, n: int, way_out: str) -> None:
    if (size := 8 * rows * n) > memory_budget.SMALL:
        memory_budget.require(size, f"A table of {rows:,} steps by {n:,} states", way_out)


def sums_by_step(
    course: Course, final: Any, weights: Floats | None, kept: int, paying: Paying | None = None
) -> tuple[Floats, Floats]:
    """Return the values to maximise, and their errors, at steps 0 to `kept`."""
    n = len(course.first.states)
    _require(2 * (kept + 1), n, "Pass keep='first'.")
    values, errors = np.empty((kept + 1, n)), np.zeros((kept + 1, n))
    values[course.horizon % (kept + 1)] = final
    for stretch in _stretches(course, paying, backwards=True):
        _look_back(stretch, _NONE if weights is None else weights, values, errors)
    return values, errors


def measure_sums(course: Course, name: str, weights: Floats | None = None) -> tuple[Floats, Floats]:
    """Return the sum of a measure from each state at step 0, and its error."""
    values, errors = sums_by_step(course, 0.0, weights, 1, lambda mdp: counting(held(mdp), name))
    return values[0], errors[0]


def shares_by_step(course: Course, start: Floats) -> tuple[Floats, float]:
    """Return the chance of each state after each number of steps, and their relative error."""
    _require(course.horizon + 1, len(start), "Use fewer steps.")
    shares, error = np.zeros((course.horizon + 1, len(start))), 0.0
    shares[0], ended = start, np.zeros(len(start))
    for stretch in _stretches(course, None, backwards=False):
        _look_ahead(stretch, shares, ended)
        rows = stretch.rows
        counts = np.diff(rows.first_outcome), np.diff(rows.first_pair), np.bincount(rows.successors)
        terms = sum(int(x.max(initial=0)) for x in counts)
        error += (stretch.stop - stretch.start) * allowance(terms)
    return shares, error * (1 + error) + allowance(int(np.count_nonzero(start)))
