"""Strong components, the largest sets of states that can all reach each other; and their order."""

from typing import NamedTuple

import numpy as np

from mdpkit.compiling import kernel
from mdpkit.models.rows import Flags, Indices, Ints, Rows, frozen, gather, outcomes_of

#: The rank of a state that is in a finished component, or is left out of the search.
_FINISHED = 2**32 - 1


class Links(NamedTuple):
    """A plain graph, in which state s leads to ``successors[starts[s]:starts[s + 1]]``."""

    starts: Ints
    successors: Indices


class Order(NamedTuple):
    """States by strong component, each component after all that it can reach.

    The ith component that has several states is ``states[spans[2 * i]:spans[2 * i + 1]]``.
    """

    states: Indices
    spans: Ints

    def sizes(self) -> Ints:
        """Return the sizes of those components."""
        return self.spans[1::2] - self.spans[::2]

    def on_cycles(self) -> Ints:
        """Return the places of their states."""
        return gather(self.spans, np.arange(0, len(self.spans), 2))[1]

    def places(self) -> Ints:
        """Return each state's place."""
        places = np.empty(len(self.states), np.int64)
        places[self.states] = np.arange(len(places))
        return places


@kernel
def _link(rows: Rows, allowed: Flags, least: float, ranks: Indices, links: Links) -> None:
    """Keep the outcomes of allowed pairs whose chance is over `least`, from states of rank 0."""
    size = np.uint64(0)
    for state in range(len(ranks)):
        if not ranks[state]:
            for pair in range(rows.first_pair[state], rows.first_pair[state + 1]):
                if allowed[np.uint64(pair)]:
                    for k in outcomes_of(rows, pair):
                        links.successors[size] = rows.successors[k]
                        size += np.uint64(rows.probabilities[k] > least)
        links.starts[state + 1] = size


@kernel
def _tarjan(
    links: Links, roots: Indices, ranks: Indices, order: Order, stack: Indices, path: Ints
) -> int:
    """Tarjan's algorithm (1972) on the states of rank 0; return how much of `spans` it filled.

    A row of `path` is a state, its next link, and the lowest rank that it reaches.
    """
    (starts, successors), one = links, np.uint64(1)
    finished = waiting = filled = 0
    for root in roots:
        if ranks[root]:
            continue
        depth, size, low, state = 0, 1, 1, np.uint64(root)
        k, ranks[root] = np.uint64(starts[root]), 1
        while depth >= 0:
            while k < np.uint64(starts[state + one]):
                successor, k = successors[k], k + one
                if ranks[successor]:
                    low = ranks[successor] if ranks[successor] < low else low
                    continue
                path[depth, 0], path[depth, 1], path[depth, 2] = state, k, low
                depth, size, state = depth + 1, size + 1, np.uint64(successor)
                k, low, ranks[state] = np.uint64(starts[state]), size, size
            stack[np.uint64(waiting)], waiting, depth = state, waiting + 1, depth - 1
            if low == ranks[state]:
                count, size = size - low + 1, low - 1
                if count > 1:
                    order.spans[filled], order.spans[filled + 1] = finished, finished + count
                    filled += 2
                for place in range(np.uint64(waiting - count), np.uint64(waiting)):
                    order.states[np.uint64(finished)] = member = stack[place]
                    ranks[member], finished = _FINISHED, finished + 1
                waiting -= count
            if depth >= 0:
                state, k = np.uint64(path[depth, 0]), np.uint64(path[depth, 1])
                low = low if low < path[depth, 2] else path[depth, 2]
    return filled


def _some_links(rows: Rows, allowed: Flags, least: float, ranks: Indices) -> Links:
    links = Links(np.zeros(len(ranks) + 1, np.int64), np.empty(len(rows.successors), np.uint32))
    _link(rows, allowed, least, ranks, links)
    return links


def _search(links: Links, roots: Indices, ranks: Indices) -> Order:
    n, links = len(roots), Links(links.starts, frozen(links.successors, np.uint32))
    order = Order(np.empty(n, np.uint32), np.empty(n, np.int64))
    filled = _tarjan(links, roots, ranks, order, np.empty(n, np.uint32), np.empty((n, 3), np.int64))
    return Order(order.states, order.spans[:filled])


def successors_first(rows: Rows, allowed: Flags | None = None) -> Order:
    """Order the states by strong component, and depth first in each."""
    ranks = np.zeros(rows.n_states, np.uint32)
    if allowed is None or allowed.all():
        links = Links(rows.first_outcome.take(rows.first_pair), rows.successors)
    else:
        links = _some_links(rows, allowed, 0.0, ranks)
    # States are often numbered as they were found. From the last, the search then stays shallow.
    return _search(links, np.arange(rows.n_states - 1, -1, -1, dtype=np.uint32), ranks)


def put_likely_successors_first(rows: Rows, order: Order) -> None:
    """Reorder each component so that no outcome with a chance over ½ leads to a later state.

    A cycle must do so somewhere, and the less likely that step, the more a sweep in order achieves.
    The order stays as it is if most states are on cycles of likely outcomes alone.
    """
    if len(places := order.on_cycles()):
        members, ranks = order.states[places], np.full(rows.n_states, _FINISHED, np.uint32)
        ranks[members] = 0
        links = _some_links(rows, np.ones(len(rows.rewards), bool), 0.5, ranks)
        likely = _search(links, members, ranks)
        if likely.sizes().sum() < len(members) / 2:
            order.states[places] = likely.states


def strong_components(rows: Rows, allowed: Flags) -> Ints:
    """Give each state a leader, shared by those that it can reach and be reached from."""
    leaders = np.arange(rows.n_states)
    if allowed.any() and len((order := successors_first(rows, allowed)).spans):
        last = order.states[order.spans[1::2] - 1]
        leaders[order.states[order.on_cycles()]] = last.repeat(order.sizes())
    return leaders
