import numpy as np
import pytest
from scipy import sparse
from scipy.sparse import csgraph

import mdpkit as mk
from mdpkit.planning.graphs.reachability import Graph
from mdpkit.planning.graphs.shortest_paths import estimate
from tests.support.checks import assert_promise
from tests.support.paths import as_if_large, best_effort


def test_on_deterministic_graphs_the_estimates_are_shortest_paths():
    rng = np.random.default_rng(0)
    for n in rng.integers(3, 40, size=300):
        ahead = np.array([rng.choice(n, 3, replace=False) for _ in range(n)])
        costs, states = rng.uniform(1, 9, ahead.shape), np.arange(n)[:, None]
        columns = states, np.arange(3), ahead, 1, -costs
        mdp = mk.MDP.from_outcomes(range(n), "abc", columns, discount=1, terminal=[0])
        graph, values = Graph(mdp.rows), np.zeros(n)
        reached = estimate(
            graph,
            graph.terminal,
            graph.all_pairs(),
            mdp.rows.rewards.copy(),
            values,
            np.full(n, -1),
        )
        edges = sparse.csr_array((costs.ravel(), (ahead.ravel(), states.repeat(3))), (n, n))
        distances = csgraph.dijkstra(edges.toarray(), indices=0)
        assert reached.tolist() == np.isfinite(distances).tolist()
        assert -values[reached] == pytest.approx(distances[reached])


def test_no_state_is_lost_on_the_way_to_a_first_policy():
    rows = [(0, "a", 0, 0.5, 0), (0, "a", 4, 0.5, 0), (1, "a", 0, 1, -1), (4, "a", 4, 1, 0)]
    rows += [(2, "a", 5, 0.5, 0), (2, "a", 4, 0.5, 0), (3, "a", 0, 0.5, 1), (3, "a", 4, 0.5, 0)]
    rows = sorted([*rows, *[(3, "b", t, 1 / 3, 0) for t in (4, 3, 5)]], key=lambda row: row[0])
    assert_promise(mk.solve(mk.MDP.from_rows(rows, discount=1)), rows, "total")


@pytest.mark.parametrize("penalty", [-1, -1e9])
@pytest.mark.parametrize("prize", [0, 1])
def test_a_losing_loop_that_is_left_does_not_loosen_the_bound_on_the_gain(penalty, prize):
    rows = [(0, "burn", 0, 1, penalty), (0, "go", 1, 0.5, 0), (0, "go", 0, 0.5, 0)]
    solution = mk.solve_average(mk.MDP.from_rows([*rows, (1, "stay", 1, 1, prize)], discount=1))
    assert solution.gain(0) == pytest.approx(prize) and solution.error_bound <= 1e-12 * prize


def test_the_search_ends_on_a_loop_that_loses_less_than_the_certificates_margin():
    rare = 1e-9
    outcomes = {
        (0, "a"): [(3, 1, -1), (3, rare, -1)],
        (1, "a"): [(4, rare, -1), (3, 1, 1), (0, rare, 0)],
        (1, "b"): [(0, 1, 0), (3, 1, 0), (3, 1, 0)],
        (2, "a"): [(2, 1, -1), (3, rare, -1)],
        (2, "b"): [(3, 1, 0), (0, rare, 0)],
        (3, "a"): [(2, 1, 0), (0, rare, 0), (3, 1, 0)],
        (3, "b"): [(1, 1, 0)],
        (3, "c"): [(5, 1, 0), (4, 1, 0)],
    }
    rows = [
        (*pair, t, weight / sum(w for _, w, _ in listed), reward)
        for pair, listed in outcomes.items()
        for t, weight, reward in listed
    ]
    with as_if_large():
        solution = best_effort(mk.solve, mk.MDP.from_rows(rows, discount=1))
    assert_promise(solution, rows, "total")
