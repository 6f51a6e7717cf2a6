"""Policies that surely arrive, and soon: Dijkstra's algorithm adapted to chance.

Any policy that follows a path to the targets arrives in the end, but if its other outcomes drift
away it can take 1e30 steps. Here states are settled best first. A pair is valued as if it were
repeated until it reaches a settled state, so pairs that are likely to make progress are preferred.
"""

import numpy as np

from mdpkit.compiling import kernel
from mdpkit.compiling.prefetch import prefetch
from mdpkit.models.rows import Flags, Floats, Ints, Rows, frozen, gather, outcomes_of, sample_of
from mdpkit.planning import tuning
from mdpkit.planning.bellman.problem import Problem
from mdpkit.planning.bellman.stored import StoredOperator
from mdpkit.planning.graphs.proper_policies import keep_stopping
from mdpkit.planning.graphs.reachability import Graph, Incoming
from mdpkit.runtime.heap import pop, rise
from mdpkit.runtime.threads import get_threads, parallel_map


@kernel
def _settle(
    incoming: Incoming,
    rewards: Floats,
    discount: float,
    allowed: Flags,
    seeds: Ints,
    bidders: Ints,
    settled: Flags,
    values: Floats,
    choices: Ints,
    sums: Floats,
    lists: Ints,
    keys: Floats,
) -> None:
    """``sums[pair]`` is Σ p and Σ p·v over settled successors. All seeds count before any bid.

    Seeds are settled from the start, and `bidders` wait for their turn with the values they have.
    """
    heap, places = lists[0], lists[1]
    size = step = 0
    for state in bidders:
        rise(heap, keys, places, size, state, values[state])
        size += 1
    while step < 2 * len(seeds) or size:
        adding, bidding = not len(seeds) <= step < 2 * len(seeds), step >= len(seeds)
        if step < 2 * len(seeds):
            state = seeds[step % len(seeds)]
        else:
            state = pop(heap, keys, places, size)
            settled[state], size = True, size - 1
        step += 1
        start, stop = np.uint64(incoming.starts[state]), np.uint64(incoming.starts[state + 1])
        if size:
            prefetch(incoming.starts, heap[min(1, size - 1)])
            prefetch(incoming.pairs, incoming.starts[heap[0]])
            prefetch(incoming.chances, incoming.starts[heap[0]])
        for k in range(start, stop):
            ahead = np.int64(incoming.pairs[k])
            prefetch(incoming.owners, ahead)
            prefetch(sums, 2 * ahead)
            prefetch(rewards, ahead)
        for k in range(start, stop):
            pair = incoming.pairs[k]
            owner = incoming.owners[pair]
            if settled[owner] or not allowed[pair]:
                continue
            if adding:
                sums[pair, 0] += incoming.chances[k]
                sums[pair, 1] += incoming.chances[k] * values[state]
            if bidding:
                chance, ahead_sum = sums[pair, 0], discount * sums[pair, 1]
                repeated = (rewards[pair] + ahead_sum) / (1 - discount + discount * chance)
                bid = min(repeated, rewards[pair] + ahead_sum / chance)
                if bid > values[owner] or (places[owner] < 0 and len(seeds)):
                    place = places[owner] if places[owner] >= 0 else size
                    size += places[owner] < 0
                    values[owner], choices[owner] = bid, pair
                    rise(heap, keys, places, place, owner, bid)


def _best_first(
    graph: Graph,
    rewards: Floats,
    discount: float,
    allowed: Flags,
    settled: Flags,
    bidders: Ints,
    values: Floats,
    choices: Ints,
) -> None:
    given = graph.incoming, frozen(rewards, float), float(discount), allowed
    scratch = np.zeros((len(rewards), 2)), np.full((2, graph.n + 1), -1), np.empty(graph.n + 1)
    _settle(*given, np.flatnonzero(settled), bidders, settled, values, choices, *scratch)


def estimate(
    graph: Graph, targets: Flags, allowed: Flags, rewards: Floats, values: Floats, choices: Ints
) -> Flags:
    """Fill in rough values, and choices with a path to the targets; return the states reached."""
    settled = targets.copy()
    if targets.any() and allowed.any():
        _best_first(graph, rewards, 1.0, allowed, settled, np.empty(0, np.int64), values, choices)
    return settled


def steer(graph: Graph, targets: Flags, allowed: Flags, choices: Ints) -> Flags:
    """Head for the targets in few steps, wherever allowed pairs can; return the states reached."""
    return estimate(
        graph, targets, allowed, np.full(len(allowed), -1.0), np.zeros(graph.n), choices
    )


@kernel
def _descend(rows: Rows, allowed: Flags, distances: Ints, choices: Ints) -> float:
    """Of the pairs that can get nearer, choose the one that does so most on average.

    Returns the least chance that a chosen pair has of getting nearer.
    """
    least = 1.0
    for i in range(len(rows.first_pair) - 1):
        state, best, nearer = np.uint64(rows.first_state + i), -np.inf, 1.0
        for pair in range(rows.first_pair[i], rows.first_pair[i + 1]):
            if distances[state] > 0 and allowed[np.uint64(pair)]:
                gain = chance = 0.0
                for k in outcomes_of(rows, pair):
                    ahead = distances[rows.successors[k]]
                    step = distances[state] - ahead if ahead >= 0 else 0
                    gain += rows.probabilities[k] * step
                    chance += rows.probabilities[k] * (step > 0)
                if chance and gain > best:
                    best, nearer, choices[state] = gain, chance, pair
        least = min(least, nearer)
    return least


def walk(graph: Graph, targets: Flags, allowed: Flags, choices: Ints) -> Flags:
    """Do what `steer` does. In a large model, try the far cheaper breadth-first search first.

    That ignores chances, and so is trusted only if its policy relies on no rare outcome.
    """
    if graph.n > tuning.EXACT_STATES and targets.any():
        distances, blocks = graph.distances(targets, allowed), graph.rows.blocks(get_threads())
        chances = parallel_map(lambda rows: _descend(rows, allowed, distances, choices), blocks)
        if min(chances) > tuning.RARE:
            return distances >= 0
    return steer(graph, targets, allowed, choices)


def first_guess(problem: Problem, graph: Graph) -> tuple[Floats, Ints]:
    """Return rough values of a stopping problem, and a policy that stops soon."""
    values, choices, rewards = (
        problem.final_values.copy(),
        np.full(graph.n, -1),
        problem.rows.rewards,
    )
    # A small toll on every step breaks ties in favour of stopping sooner.
    unit = np.abs(values).max(initial=0) or np.abs(rewards).min(initial=1, where=rewards != 0)
    estimate(graph, graph.terminal, graph.all_pairs(), rewards - 1e-10 * unit, values, choices)
    return np.where(np.isfinite(values), values, 0), choices


def greedy_but_proper(problem: Problem, graph: Graph, values: Floats) -> Ints:
    """Return choices that are greedy for `values` wherever that lets them stop."""
    proper = first_guess(problem, graph)[1]
    choices = proper.copy()
    if len(problem.rows.rewards):
        StoredOperator(problem).backup(values, values.copy(), choices)
        keep_stopping(problem, choices, proper)
    return choices


def _is_small_world(rows: Rows) -> bool:
    """Whether a few steps from a few states reach very many, so that no route is long."""
    starts, seen = rows.first_pair, np.zeros(rows.n_states, bool)
    front, room = sample_of(rows.n_states, 4), min(rows.n_states // 3, tuning.SMALL_WORLD)
    for _ in range(tuning.FEW_STEPS):
        seen[front] = True
        ends = rows.first_outcome[np.stack([starts[front], starts[front + 1]], 1).ravel()]
        ahead = rows.successors[gather(ends, np.arange(0, len(ends), 2))[1]]
        front = np.unique(ahead[~seen[ahead]]).astype(np.int64)
        if (room := room - len(front)) < 0:
            return True
    return False


def _goals(problem: Problem, paid: Floats, choices: Ints) -> Flags:
    """Return the states that pay the most, if the process stays in the first of them."""
    rows, ends = problem.rows, problem.final_values * (1 - problem.discount)
    paid = np.where(choices < 0, ends, paid)
    pair = choices[best := paid.argmax()]
    ahead = rows.successors[rows.first_outcome[max(pair, 0)] : rows.first_outcome[pair + 1]]
    return ((paid == paid[best]) | (choices < 0)) & (ahead == best).all()


def spread(problem: Problem, values: Floats, choices: Ints) -> bool:
    """Lead states to the few where a discounted policy pays more, as if it could stay there.

    Where nearly all states pay the same, those are all that pay more. Otherwise they are goals, in
    which it does stay. Returns False if there are none, or if they are near to every state.
    """
    paid = problem.rows.rewards[choices]
    sample = np.sort(paid[sample_of(len(choices), 500)])
    if np.mean(sample == (usual := sample[len(sample) // 2])) >= 0.9:
        leads = (paid > usual) | (choices < 0)
    else:
        leads = _goals(problem, paid, choices)
    if not len(bidders := np.flatnonzero(leads)) or _is_small_world(problem.rows):
        return False
    graph = Graph(problem.rows)
    np.copyto(values, np.where(leads, paid, usual) / (1 - problem.discount), where=choices >= 0)
    arguments = problem.rows.rewards, problem.discount, graph.all_pairs()
    _best_first(graph, *arguments, np.zeros(graph.n, bool), bidders, values, choices)
    return True
