"""End components and almost-sure reachability (de Alfaro 1997), without recursion.

Both cut pairs until nothing changes, and a long chain would cost a pass over the model for each of
its links. So after each pass, cuts are followed up locally: a state that lost a pair may now lie in
a small closed set, and then no pair into that set can stay (after Chatterjee and Henzinger 2011).
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mdpkit.compiling import inlined, kernel
from mdpkit.models.rows import Flags, Ints, Rows
from mdpkit.planning.graphs.reachability import Graph, Incoming
from mdpkit.planning.graphs.strong_components import strong_components


class Components(NamedTuple):
    """Disjoint sets of states, in each of which a policy can stay and visit every member.

    `leaders` gives the same member for all states of a set, and any other state itself. `inner`
    marks the pairs that stay within a set, and `inside` the states of all sets.
    """

    leaders: Ints
    inner: Flags
    inside: Flags

    def containing(self, states: Flags) -> Flags:
        """Return the given states and all that share a set with one."""
        touched = np.zeros(len(states), bool)
        touched[self.leaders[states]] = True
        return touched[self.leaders]


@kernel
def _cut_crossing(rows: Rows, allowed: Flags, labels: Ints, moves: Ints, hurt: Flags) -> None:
    """Cut the pairs that can change label; count each state's other pairs that can move it."""
    for state in range(len(labels)):
        for pair in range(np.uint64(rows.first_pair[state]), np.uint64(rows.first_pair[state + 1])):
            if allowed[pair]:
                crosses = moving = False
                start, stop = rows.first_outcome[pair], rows.first_outcome[pair + np.uint64(1)]
                for k in range(np.uint64(start), np.uint64(stop)):
                    crosses |= labels[rows.successors[k]] != labels[state]
                    moving |= rows.successors[k] != state
                if crosses:
                    allowed[pair], hurt[state] = False, True
                else:
                    moves[state] += moving


@inlined
def _closure(
    rows: Rows, allowed: Flags, anchors: Flags, members: Ints, marks: Ints, limit: int
) -> tuple[int, int]:
    """Grow ``members[:1]`` to a closed set with no anchor; return its size or 0, and the work."""
    size, done, work, mark = 1, 0, 0, marks[members[0]]
    while done < size:
        for pair in range(rows.first_pair[members[done]], rows.first_pair[members[done] + 1]):
            work += rows.first_outcome[pair + 1] - rows.first_outcome[pair]
            if work > limit:
                return 0, work
            if allowed[pair]:
                for k in range(rows.first_outcome[pair], rows.first_outcome[pair + 1]):
                    successor = rows.successors[k]
                    if anchors[successor]:
                        return 0, work
                    if marks[successor] != mark:
                        marks[successor], members[size] = mark, successor
                        size += 1
        done += 1
    return size, work


@kernel
def _follow_up(
    rows: Rows,
    incoming: Incoming,
    allowed: Flags,
    anchors: Flags,
    moves: Ints,
    hurt: Flags,
    lists: Ints,
    limit: int,
) -> None:
    """Cut the pairs into states that cannot move, and into closed sets of `limit` transitions."""
    stuck, suspects, members, marks = lists[0], lists[1], lists[2], lists[3]
    n_stuck = n_suspects = mark = 0
    for state in range(len(hurt)):
        if hurt[state] and moves[state]:
            suspects[n_suspects], n_suspects = state, n_suspects + 1
        elif hurt[state]:
            stuck[n_stuck], n_stuck = state, n_stuck + 1
    budget = 8 * len(rows.successors) if limit else 0
    while n_stuck or (n_suspects and budget > 0):
        mark += 1
        if n_stuck:
            n_stuck -= 1
            members[0], marks[stuck[n_stuck]], size = stuck[n_stuck], mark, 1
        else:
            n_suspects -= 1
            state = suspects[n_suspects]
            members[0], marks[state], hurt[state] = state, mark, False
            size, work = _closure(
                rows, allowed, anchors, members, marks, limit * (moves[state] > 0)
            )
            budget -= work
        for place in range(size):
            start, stop = incoming.starts[members[place]], incoming.starts[members[place] + 1]
            budget -= stop - start
            for k in range(np.uint64(start), np.uint64(stop)):
                pair = incoming.pairs[k]
                owner = incoming.owners[pair]
                if allowed[pair] and marks[owner] != mark:
                    allowed[pair] = False
                    moves[owner] -= 1
                    if moves[owner] == 0:
                        stuck[n_stuck], n_stuck = owner, n_stuck + 1
                    elif not hurt[owner]:
                        suspects[n_suspects], hurt[owner] = owner, True
                        n_suspects += 1


def _refine(graph: Graph, allowed: Flags, anchors: Flags, label: Callable[[], Ints]) -> Ints:
    """Cut pairs from `allowed` until none can change a state's label; return the last labels."""
    n, limit = graph.n, 0
    while True:
        labels, moves, hurt = label(), np.zeros(n, np.int64), np.zeros(n, bool)
        _cut_crossing(graph.rows, allowed, labels, moves, hurt)
        if not hurt.any():
            return labels
        if moves.any():
            lists = np.zeros((4, n), np.int64)
            _follow_up(graph.rows, graph.incoming, allowed, anchors, moves, hurt, lists, limit)
        limit = min(4 * limit + 32, len(graph.rows.successors))


def end_components(graph: Graph, allowed: Flags) -> Components:
    """Return the maximal end components that use only the allowed pairs."""
    inner, anchors = allowed.copy(), np.zeros(graph.n, bool)
    if not inner.any():
        return Components(np.arange(graph.n), inner, anchors)
    leaders = _refine(graph, inner, anchors, lambda: strong_components(graph.rows, inner))
    return Components(leaders, inner, graph.states_with(inner))


def surely_reach(graph: Graph, targets: Flags, allowed: Flags) -> tuple[Flags, Flags]:
    """Return the states that can surely reach a target, and the pairs that stay among them."""
    usable = allowed & ~graph.pairs_of(targets)
    hopeful = graph.can_reach(targets, usable)
    if hopeful.all():
        return hopeful, allowed
    first = [hopeful]

    def label() -> Ints:
        return (first.pop() if first else graph.can_reach(targets, usable)).astype(np.int64)

    labels = _refine(graph, usable, targets, label)
    safe = allowed & graph.pairs_of(labels > 0)
    _cut_crossing(graph.rows, safe, labels, np.zeros(graph.n, np.int64), np.zeros(graph.n, bool))
    return labels > 0, safe
