"""Stopping problems that pay only at the end, where a policy may take too long for any residual.

However long it takes, a policy that stops earns at least the worst ending that it can reach, and
none earns more than the best. Where those nearly agree, the graph alone gives the value.
"""

from collections.abc import Callable

import numpy as np

from mdpkit.models.rows import Flags, Floats
from mdpkit.planning.bellman.problem import Answer, Goal, Problem
from mdpkit.planning.bellman.sweeps import EPSILON
from mdpkit.planning.bounds.certificate import ROUND_UP
from mdpkit.planning.graphs.proper_policies import can_stop
from mdpkit.planning.graphs.quotient import keep_only
from mdpkit.planning.graphs.reachability import Graph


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
    solve: Callable[[Problem, Graph], Answer],
) -> Answer:
    """Improve on an answer: stop wherever its policy's ending hardly matters; `solve` the rest."""
    if not can_stop(problem.rows, first.choices).all():
        return first
    taken, endings = ~graph.all_pairs(), problem.final_values
    taken[first.choices[~graph.terminal]] = True
    low = _least_ending(graph, taken, endings)
    high = -_least_ending(graph, graph.all_pairs(), -endings)
    settled = ~graph.terminal & (high - low <= goal.target(float(np.abs(endings).max())) / 4)
    if not settled.any():
        return first
    shorter = problem._replace(final_values=np.where(settled, low, endings))
    rest = keep_only(shorter, graph, np.ones(graph.n, bool), graph.pairs_of(~settled))
    values, chosen, errors, iterations = solve(rest.problem, rest.graph)
    choices = first.choices.copy()
    choices[chosen >= 0] = rest.origins[chosen[chosen >= 0]]
    doubt = (high - low)[settled].max() * (1 + EPSILON)
    errors = np.where(graph.terminal, 0, errors + doubt) * ROUND_UP
    return (
        Answer(values, choices, errors, iterations) if errors.max() < first.errors.max() else first
    )
