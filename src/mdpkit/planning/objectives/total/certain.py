"""Models that only ask whether the end is reached, where one search may show that it surely is."""

import numpy as np

from mdpkit.planning.bellman.problem import Answer, Problem
from mdpkit.planning.graphs.reachability import Graph
from mdpkit.planning.graphs.shortest_paths import walk


def _only_ending(problem: Problem) -> float | None:
    """Return what every ending pays, if nothing else does and no state plainly stays for ever."""
    rows = problem.rows
    if not problem.free_pairs().all():
        return None
    starts = rows.first_outcome.take(rows.first_pair)
    endings = problem.final_values[(outcomes := np.diff(starts)) == 0]
    if not len(endings) or endings.min() < endings.max():
        return None
    lone = np.flatnonzero(outcomes == 1)
    return None if (rows.successors.take(starts.take(lone)) == lone).any() else float(endings[0])


def certain_ending(problem: Problem, rest: float) -> Answer | None:
    """Return the answer if all states are worth one ending. Never stopping is worth `rest`."""
    if (ending := _only_ending(problem)) is None:
        return None
    graph, choices = Graph(problem.rows), problem.first_pairs()
    if ending >= rest:
        is_certain = bool(walk(graph, graph.terminal, graph.all_pairs(), choices).all())
    else:
        is_certain = not graph.endless(graph.all_pairs()).any()
    return (
        Answer(np.full(graph.n, ending), choices, np.zeros(graph.n), True) if is_certain else None
    )
