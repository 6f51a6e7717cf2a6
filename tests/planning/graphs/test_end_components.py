"""The graph algorithms against their textbook definitions, on models too big for the oracle."""

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse import csgraph

import mdpkit as mk
from mdpkit.planning.graphs.end_components import end_components, surely_reach
from mdpkit.planning.graphs.proper_policies import can_stop
from mdpkit.planning.graphs.reachability import Graph
from mdpkit.planning.graphs.shortest_paths import estimate
from mdpkit.planning.graphs.strong_components import put_likely_successors_first, successors_first


@pytest.fixture(params=range(40))
def model(request):
    """A random model with short jumps, so that it has many components; and its edges."""
    rng = np.random.default_rng(request.param)
    n = int(rng.integers(20, 200))
    states = np.repeat(np.flatnonzero(rng.random(n) < 0.95), 4)
    ahead = np.clip(states + rng.integers(-2, 3, len(states)), 0, n - 1)
    columns = states, rng.integers(0, 3, len(states)), ahead, 1.0, rng.normal(size=len(states))
    rows = mk.MDP.from_outcomes(range(n), "abc", columns, discount=1, normalize=True).rows
    pairs = rows.outcome_pairs()
    return Graph(rows), pairs, rows.pair_states()[pairs], rows.successors


def matrix(model, allowed):
    graph, pairs, sources, targets = model
    edges = sources[allowed[pairs]].astype(np.int32), targets[allowed[pairs]].astype(np.int32)
    return sparse.csr_array((np.ones(len(edges[0])), edges), (graph.n, graph.n))


def reaching(model, allowed):
    graph = model[0]
    return np.isfinite(csgraph.shortest_path(matrix(model, allowed))[:, graph.terminal]).any(axis=1)


def test_end_components_are_what_is_left_of_cutting_between_strong_components(model):
    graph, pairs, sources, targets = model
    allowed = graph.all_pairs()
    for _ in allowed:
        labels = csgraph.connected_components(matrix(model, allowed), connection="strong")[1]
        crossing = pairs[labels[sources] != labels[targets]]
        if not allowed[crossing].any():
            break
        allowed[crossing] = False
    found = end_components(graph, graph.all_pairs())
    assert (found.inner == allowed).all()
    assert ((found.leaders[:, None] == found.leaders) == (labels[:, None] == labels)).all()


def test_sure_arrival_is_what_is_left_of_avoiding_the_states_that_cannot_arrive(model):
    graph, pairs, _, targets = model
    allowed = graph.all_pairs()
    while allowed[risky := pairs[~(hopeful := reaching(model, allowed))[targets]]].any():
        allowed[risky] = False
    states, safe = surely_reach(graph, graph.terminal, graph.all_pairs())
    assert (states == hopeful).all()
    assert (safe == allowed & graph.pairs_of(hopeful)).all()


def test_the_first_policy_has_a_path_to_the_end_wherever_there_is_one(model):
    graph = model[0]
    choices = np.where(graph.terminal, -1, graph.rows.first_pair[:-1])
    rewards, values = graph.rows.rewards.copy(), np.zeros(graph.n)
    reached = estimate(graph, graph.terminal, graph.all_pairs(), rewards, values, choices)
    assert (reached == reaching(model, graph.all_pairs())).all()
    assert (can_stop(graph.rows, choices) == reached).all()


@pytest.mark.parametrize("by_chance", [False, True])
def test_no_component_comes_before_one_that_it_leads_to(model, by_chance):
    graph, _, sources, targets = model
    order = successors_first(graph.rows)
    if by_chance:
        put_likely_successors_first(graph.rows, order)
    assert sorted(order.states) == list(range(graph.n))
    ends = np.union1d(np.setdiff1d(range(graph.n), order.on_cycles()) + 1, order.spans[1::2])
    component = np.searchsorted(ends, order.places(), side="right")
    assert (component[sources] >= component[targets]).all()
    everything = matrix(model, graph.all_pairs())
    assert len(ends) == csgraph.connected_components(everything, connection="strong")[0]
