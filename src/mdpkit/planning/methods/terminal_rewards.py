"""Stopping problems that pay only at the end, where a policy may take too long for any residual.

However long it takes, a policy that stops earns at least the worst ending that it can reach, and
none earns more than the best. Where those nearly agree, the graph alone gives the value.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from mdpkit.models.rows import Flags, Floats
from mdpkit.planning.bellman.problem import Answer, Problem
from mdpkit.planning.bellman.stored import StoredOperator
from mdpkit.planning.bounds.scales import judged
from mdpkit.planning.goal import Goal
from mdpkit.planning.graphs.proper_policies import can_stop
from mdpkit.planning.graphs.quotient import keep_only
from mdpkit.planning.graphs.reachability import Graph
from mdpkit.runtime.rounding import EPSILON, ROUND_UP


def _least_ending(graph: Graph, allowed: Flags, endings: Floats) -> Floats:
    """Return the least ending that each state can reach. Each must be able to reach one."""
    from scipy import sparse

    n, pairs, ends = graph.n, graph.rows.outcome_pairs(), np.flatnonzero(graph.terminal)
    levels, ranks = np.unique(endings[ends], return_inverse=True)
    used = allowed[pairs]
    tails = np.append(graph.rows.successors[used], np.full(len(ends), n))
    heads = np.append(graph.owners[pairs[used]], ends)
    # Backwards from one more node, a step costs less than any path can save by a lower rank.
    places = tails.astype(np.int32), heads.astype(np.int32)
    edges = sparse.csr_array((np.ones(len(tails)), places), (n + 1, n + 1))
    edges.data[:] = 1
    edges.data[edges.indptr[n] :] += ranks * (n + 1)
    return levels[sparse.csgraph.dijkstra(edges, indices=n)[:n].astype(np.int64) // (n + 1)]


def settle_by_endings(
    problem: Problem,
    graph: Graph,
    goal: Goal,
    first: Answer,
    solve: Callable[[Problem, Goal], Answer],
) -> Answer | None:
    """Improve on an answer: stop wherever its policy's ending hardly matters; `solve` the rest."""
    if not can_stop(problem.rows, first.choices).all():
        return None
    taken, endings = ~graph.all_pairs(), problem.final_values
    taken[first.choices[~graph.terminal]] = True
    low = _least_ending(graph, taken, endings)
    high = -_least_ending(graph, graph.all_pairs(), -endings)
    settled = ~graph.terminal & (high - low <= goal.target(np.abs(np.clip(0, low, high))) / 4)
    if not settled.any():
        return None
    shorter = problem._replace(final_values=np.where(settled, low, endings))
    rest = keep_only(shorter, graph, np.ones(graph.n, bool), graph.pairs_of(~settled))
    with goal.finer(2):
        values, chosen, errors, _ = solve(rest.problem, goal)
    choices = first.choices.copy()
    choices[chosen >= 0] = rest.origins[chosen[chosen >= 0]]
    gaps = (high - low)[settled] * (1 + EPSILON)
    doubts: Any = gaps.max()
    if endings.min() >= 0 and (low[settled] > 0).all():
        # Endings that are each too low by a share make every value too low by at most that share.
        doubts = np.fmin(doubts, (gaps / low[settled]).max() * (values + errors))
    errors = np.where(graph.terminal, 0, errors + doubts) * ROUND_UP
    return judged(StoredOperator(problem), goal, Answer(values, choices, errors))
