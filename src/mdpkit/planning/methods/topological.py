"""Total rewards where cycles are few or seldom taken, as in protocols and schedules.

Gauss-Seidel sweeps solve one strong component at a time, successors first (Dai and Goldsmith
2007), and a state on no cycle takes one backup. The sweeps bracket the values, with a small toll
per step, and so the last one is the proof. It needs no analysis of the model's loops.
"""

import numpy as np

from mdpkit.compiling import inlined, kernel
from mdpkit.models.rows import Floats, Indices, Ints, Rows
from mdpkit.planning import tuning
from mdpkit.planning.bellman.policies import renumbered
from mdpkit.planning.bellman.problem import Answer, Problem
from mdpkit.planning.bellman.stored import StoredOperator
from mdpkit.planning.bounds.bracket import NO_TOLL, Bracket, Toll, answer_in, sweep
from mdpkit.planning.bounds.scales import judged
from mdpkit.planning.goal import Goal
from mdpkit.planning.graphs.strong_components import (
    Order,
    put_likely_successors_first,
    successors_first,
)
from mdpkit.planning.tuning import (
    COMPONENT_SWEEPS,
    FEW_RETURNS,
    LARGE_COMPONENT,
    LONG_TRIAL,
    SHORT_TRIAL,
    STEADY_RATE,
    TOPOLOGICAL_STEPS,
)
from mdpkit.runtime.rounding import EPSILON

TOPOLOGICAL = "one strong component at a time"


@inlined
def _settle(
    rows: Rows, bracket: Bracket, states: Indices, toll: Toll, moves: Floats, trial: int, most: int
) -> int:
    """Sweep a component until its values are proven; return the sweeps, or 0 on giving up.

    After `trial` sweeps, it gives up as soon as more than `most` look like being needed.
    """
    change, total, rate, is_proving = np.inf, np.inf, 0.0, False
    for sweeps in range(1, most + 1):
        last_change, last_total, last_rate = change, total, rate
        total, change, width = sweep(rows, bracket, states, NO_TOLL if is_proving else toll, moves)
        if np.isnan(total):
            return 0
        if is_proving:
            if total == 0:
                return sweeps
        elif change <= 0.5:
            # Around a loop that costs nothing, the two values can settle far apart.
            if width > 100 * TOPOLOGICAL_STEPS:
                return 0
            is_proving = True
        elif sweeps > trial and not change * (change / last_change) ** (most - sweeps) < 1:
            return 0
        else:
            # Moves that shrink at a steady rate are a geometric series: add its tail (Aitken).
            rate = total / last_total
            if 0.3 < rate < 1 and abs(rate - last_rate) < STEADY_RATE * (1 - rate):
                for place in range(len(states)):
                    bracket.bounds[states[place], 0] += moves[place, 0] * rate / (1 - rate)
                    bracket.bounds[states[place], 1] += moves[place, 1] * rate / (1 - rate)
                total = np.inf
    return 0


@kernel
def _sweep_components(
    rows: Rows, bracket: Bracket, order: Order, toll: Toll, moves: Floats, trial: int
) -> bool:
    """Prove a bracket, or give up. A component may borrow the work of `trial` whole sweeps."""
    (states, spans), done = order, 0
    budget = trial * len(states)
    # Each round takes a run of states on no cycle, and then the next component, if there is one.
    for i in range(0, len(spans) + 1, 2):
        start = spans[i] if i < len(spans) else len(states)
        if sweep(rows, bracket, states[done:start], NO_TOLL, moves[:0])[0] != 0:
            return False
        if i < len(spans):
            budget, done = budget + COMPONENT_SWEEPS * (spans[i + 1] - done), spans[i + 1]
            size = done - start
            least, most = min(trial * len(states) // size, LONG_TRIAL), budget // size
            sweeps = _settle(rows, bracket, states[start:done], toll, moves, least, most)
            if not sweeps:
                return False
            budget -= sweeps * size
    return True


def _swept(problem: Problem, goal: Goal, rest: float, order: Order, trial: int) -> Answer | None:
    rows, finals, n = problem.rows, problem.final_values, len(order.states)
    bounds, lowest = np.empty((n, 2)), rows.rewards.min()
    # Where nothing is ever lost, or nothing is paid on the way, small values are near to 0.
    from_zero = lowest >= 0 and (finals.min() >= 0 or rows.rewards.max() == 0)
    first = finals if from_zero else np.where(np.diff(rows.first_pair), -np.inf, finals)
    bounds[:, 0] = bounds[:, 1] = first
    doubts = np.empty(0) if problem.reward_error is None else np.array(problem.reward_error)
    bracket = Bracket(bounds, np.full(n, -1), rest, doubts)
    share = (0.0 if goal.tol else goal.share) / TOPOLOGICAL_STEPS / 2 + 32 * EPSILON
    toll = Toll(float(goal.target(0.0)) / TOPOLOGICAL_STEPS, share)
    moves = np.empty((order.sizes().max(initial=0), 2))
    is_proven = _sweep_components(rows, bracket, order, toll, moves, trial)
    return answer_in(bracket, finals) if is_proven else None


def _swept_in_a_copy(problem: Problem, goal: Goal, rest: float, order: Order) -> Answer | None:
    """Many sweeps are several times as quick where the order is the numbering."""
    copy = renumbered(problem, order.states, places := order.places())
    as_numbered = Order(np.arange(len(places), dtype=np.uint32), order.spans)
    if not (found := _swept(copy, goal, rest, as_numbered, LONG_TRIAL)):
        return None
    # The first pair of a terminal state is −1 in both.
    choices = problem.first_pairs() + (found.choices - copy.first_pairs())[places]
    return Answer(found.values[places], choices, found.errors[places])


def _share_of_returns(rows: Rows, places: Ints) -> float:
    """The share of outcomes that lead to a later state of the order, from a sample."""
    sources, targets = rows.some_moves()
    return float(np.mean(places[targets] > places[sources]))


def optimise_topologically(
    problem: Problem, goal: Goal, rest: float | None = None
) -> Answer | None:
    """Return a certified answer, or None if the problem does not suit the method.

    Given `rest`, the problem may have any loops. It is what staying in one for nothing is worth:
    0 by the usual rules, or ±inf where that is the worth of never stopping at all.
    """
    rows, n = problem.rows, problem.rows.n_states
    if not 0 < len(rows.successors) <= tuning.TOPOLOGICAL_OUTCOMES * n:
        return None
    if rest == np.inf and rows.rewards.min() < 0:
        return None  # A loop that loses would be worth +inf, and the proof lets those pass.
    sizes = (order := successors_first(rows)).sizes()
    is_cyclic = sizes[sizes > LARGE_COMPONENT].sum() > n / 4
    has_rounds = is_cyclic and _share_of_returns(rows, order.places()) <= FEW_RETURNS
    if is_cyclic and not has_rounds and rest is not None:
        return None  # The graph may settle such components, and sweeps seldom do.
    put_likely_successors_first(rows, order)
    arguments = problem, goal, -np.inf if rest is None else float(rest), order
    answer = _swept_in_a_copy(*arguments) if has_rounds else _swept(*arguments, SHORT_TRIAL)
    if not (answer and (answer := judged(StoredOperator(problem), goal, answer)).is_met):
        return None
    goal.using(TOPOLOGICAL)
    goal.iterations += 1
    goal.count("passes over the components")
    return answer
