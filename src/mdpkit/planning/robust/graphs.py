"""What nature can make certain, where it may take an outcome's whole probability away."""

from typing import NamedTuple

import numpy as np

from mdpkit.models.rows import Flags, Floats
from mdpkit.planning.graphs.end_components import end_components
from mdpkit.planning.graphs.reachability import Graph
from mdpkit.planning.graphs.strong_components import strong_components
from mdpkit.planning.robust.sets import Sets


class Resting(NamedTuple):
    """The end components in which the process can be kept for ever for nothing.

    With `chances`, the marked `rows` stay within their component. `outcomes` marks all that do.
    """

    chances: Floats
    rows: Flags
    states: Flags
    outcomes: Flags


def find_resting(sets: Sets) -> Resting | None:
    """Split the states into ever smaller components, until nature can stay in each."""
    mdp, ahead = sets.mdp, sets.mdp.rows.successors
    free = (sets.limits.paid == 0) | (sets.endless > 0)
    if mdp.discount < 1 or not free.any():
        return None
    labels, count = np.where(mdp.is_terminal, -1, 0), -1
    while True:
        stays = free & (labels[ahead] == labels[sets.owners]) & (labels[ahead] >= 0)
        chances, rows = sets.avoiding(~stays)
        rows &= (problem := sets.problem(chances)).rows.rewards > -np.inf
        graph = Graph(problem.rows)
        if sets.keeps_graph:
            leaders, rows, inside = end_components(graph, rows)
        else:
            # A row that leaves its component may yet be made to stay, so none is cut here.
            leaders, inside = strong_components(problem.rows, rows), graph.states_with(rows)
        if not inside.any():
            return None
        if count == (count := int(stays.sum())):
            return Resting(chances, rows, inside, stays)
        labels = np.where(inside, leaders, -1)


def find_escapes(sets: Sets, lost: Flags) -> tuple[Floats, Flags]:
    """Return choices that surely save some of the `lost` states from −inf, and their outcomes."""
    mdp = sets.mdp
    hopeful = ~mdp.is_dead_end
    while True:
        chances, rows = sets.avoiding(~hopeful[mdp.rows.successors])
        graph = Graph(sets.problem(chances).rows)
        rows &= graph.pairs_of(hopeful & lost)
        safe = (
            graph.can_reach(~lost, rows) if mdp.discount == 1 else ~lost | graph.states_with(rows)
        )
        if np.array_equal(safe, hopeful):
            return chances, sets.by_outcome(rows)
        hopeful = safe
