"""Stopping problems in which a policy can dawdle, for free, where the values are flat.

On a big frozen lake a policy can hide from the holes for 1e30 steps and lose nothing that float64
can see. A search that tries it cannot evaluate it, and a bound that allows a rounding error per
step is useless. So the search pays a toll per step, lowered in stages until it no longer matters,
and the upper bound comes from a model in which moving about a plateau is free and instant. That
model is worth at least as much, and hardly more.
"""

import numpy as np

from mdpkit.models.rows import Flags, Floats, Ints, make_rows
from mdpkit.planning.bellman.problem import Answer, Goal, Problem, scale_of
from mdpkit.planning.bellman.residuals import residuals
from mdpkit.planning.bellman.sweeps import EPSILON
from mdpkit.planning.bounds.certificate import ROUND_UP, Enclosure
from mdpkit.planning.engine import meets
from mdpkit.planning.graphs.end_components import end_components, strong_components
from mdpkit.planning.graphs.quotient import merge
from mdpkit.planning.graphs.reachability import Graph
from mdpkit.planning.graphs.shortest_paths import greedy_but_proper
from mdpkit.planning.search.modified_policy_iteration import IterativeSolver

#: Tolls as shares of the largest value: the first, and the least that float64 can register.
_FIRST_TOLL, _LEAST_TOLL = 1e-6, 16 * EPSILON

#: The bound is first tried at a toll of this share of the tolerance.
_NEGLIGIBLE = 2e-4

#: Values that differ by up to this many tolls count as flat. The wider ones are tried if a policy
#: can still dawdle on the gentle slopes that the narrower ones leave.
_FLATS = 30, 1e3, 1e4, 1e5, 1e6


def free_pairs(problem: Problem) -> Flags:
    """Return the pairs whose expected reward is exactly 0."""
    free, errors = problem.rows.rewards == 0, problem.reward_error
    return free & (errors == 0) if np.any(errors) else free


def _search(
    problem: Problem, solver: IterativeSolver, values: Floats, choices: Ints, toll: float
) -> tuple[Floats, Ints]:
    tolled = problem.paying(problem.rows.rewards - toll)._replace(final_values=problem.final_values)
    return solver.optimise(tolled, values, choices, toll / 4, solver.goal.keep)


def _ceiling(
    problem: Problem,
    graph: Graph,
    solver: IterativeSolver,
    values: Floats,
    choices: Ints,
    toll: float,
    flat: float,
) -> Floats:
    """Return values that are at least V*, given the solution under a toll."""
    rows = problem.rows
    sources = graph.owners[rows.outcome_pairs()]
    level = np.abs(values[rows.successors] - values[sources]) <= flat
    moves = make_rows(*rows[:2], np.where(level, rows.successors, sources), *rows[3:5])
    tied = free_pairs(problem) & (residuals(problem, values)[0] >= -flat)
    joined = merge(problem, graph, strong_components(moves, tied), graph.all_pairs())
    nodes = joined.nodes
    if joined.graph is not graph:
        loops = end_components(joined.graph, free_pairs(joined.problem))
        merged = merge(joined.problem, joined.graph, loops.leaders, ~loops.inner)
        problem, nodes = merged.problem, merged.nodes[nodes]
        values, solver = (
            values[joined.members[merged.members]],
            IterativeSolver(problem, solver.goal),
        )
        choices = greedy_but_proper(problem, merged.graph, values)
        values, choices = _search(problem, solver, values, choices, toll)
    return (values + Enclosure(problem, values, solver).above(choices, toll / 3)[0])[nodes]


def optimise_with_tolls(
    problem: Problem, graph: Graph, goal: Goal, values: Floats, choices: Ints
) -> Answer:
    """Solve a stopping problem from rough values and a proper policy."""
    solver, counting = IterativeSolver(problem, goal), np.ones(len(problem.rows.rewards))
    steps = solver.evaluate(problem.paying(counting), np.zeros(graph.n), choices, 0.3).max()
    # A toll that ate up the values would pose a different problem, and perhaps a harder one.
    share = max(min(_FIRST_TOLL, 0.05 / max(steps, 1)), _LEAST_TOLL)
    best = Answer(values, choices, np.where(graph.terminal, 0, np.inf), goal.iterations)
    ceiling = np.full(graph.n, np.inf)
    while 0 < (scale := scale_of(problem.rows, values, choices)) < np.inf:
        enough = max(_NEGLIGIBLE * goal.target(scale) / scale, _LEAST_TOLL)
        values, choices = _search(problem, solver, values, choices, share * scale)
        if share > 2 * enough and not goal.exhausted():
            share = max(share * 1e-4, enough)
            continue
        floor = values - Enclosure(problem, values, solver).below(choices, share * scale / 4)
        before, toll = best.errors.max(), share * scale
        for flat in _FLATS:
            found = _ceiling(problem, graph, solver, values, choices, toll, flat * toll)
            ceiling = np.fmin(ceiling, found)
            rounding = 2 * EPSILON * (np.abs(ceiling) + np.abs(floor))
            errors = np.where(graph.terminal, 0, ((ceiling - floor) / 2 + rounding) * ROUND_UP)
            if errors.max() < best.errors.max():
                best = Answer((floor + ceiling) / 2, choices, errors, goal.iterations)
            if is_done(problem, best, goal):
                break
            # Merging steeper slopes would cost about as much as is left to gain.
            if best.errors.max() < 10 * flat * toll:
                break
        if is_done(problem, best, goal) or not best.errors.max() < before or share <= _LEAST_TOLL:
            break
        share = max(share / 30, _LEAST_TOLL)
    if best.errors.max() == np.inf and np.isfinite(values).all():
        return best._replace(values=values, choices=choices)
    return best


def is_done(problem: Problem, answer: Answer, goal: Goal) -> bool:
    """Whether an answer is good enough, or the goal allows no more work."""
    return meets(problem, answer, goal) or goal.exhausted()


def can_dawdle(problem: Problem, graph: Graph) -> bool:
    """Whether there is a choice of actions, and a cycle of several states that costs nothing."""
    if graph.counts.max(initial=0) <= 1:
        return False
    return bool((strong_components(problem.rows, free_pairs(problem)) != np.arange(graph.n)).any())
