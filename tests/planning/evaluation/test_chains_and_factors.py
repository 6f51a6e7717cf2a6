"""A policy's chain and its factors, against dense linear algebra."""

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.linalg import spsolve

import mdpkit as mk
from benchmarks import workloads
from mdpkit.planning.evaluation import ordering
from mdpkit.planning.evaluation.incomplete_lu import eliminate, solve_factored, solve_transposed
from mdpkit.planning.evaluation.krylov import Krylov
from mdpkit.planning.evaluation.ordering import is_nearly_acyclic
from mdpkit.planning.evaluation.policy_chain import Chain
from mdpkit.planning.evaluation.policy_copy import restrict
from mdpkit.runtime.threads import at_most


def rows_of(w):
    return mk.MDP.from_pairs(*w[:4], discount=w.discount).rows


def matrix_of(chain):
    matrix = np.zeros((chain.n_states, chain.n_states))
    np.add.at(matrix, (chain.outcome_pairs(), chain.successors), chain.probabilities)
    return matrix


@pytest.mark.parametrize("branching", [1, 2, 3, 4, 7])
def test_exact_factors_solve_the_equations_and_their_transpose(branching):
    w = workloads.random_sparse(60, branching, 1, branching, 0.95)
    factors = eliminate(restrict(rows_of(w), np.arange(60), np.arange(60)), 0.95, 0.0, 1e7)
    system, x, y = np.eye(60) - 0.95 * w.transitions.toarray(), np.empty(60), w.rewards.copy()
    solve_factored(factors, w.rewards, x)
    solve_transposed(factors, y)
    assert x == pytest.approx(np.linalg.solve(system, w.rewards), abs=1e-12)
    assert y == pytest.approx(np.linalg.solve(system.T, w.rewards), abs=1e-12)


@pytest.mark.parametrize(
    "w",
    [
        workloads.random_sparse(400, branching=2),
        workloads.tandem_queue(20),
        workloads.deterministic(400),
        workloads.long_row(400),
    ],
    ids=["random", "queue", "deterministic", "banded"],
)
def test_a_chain_follows_small_changes_of_policy_and_rewards(w):
    rows, rng, full = rows_of(w), np.random.default_rng(0), w.transitions.toarray()
    chain, choices, values = Chain(), rows.first_pair[:-1].copy(), rng.normal(size=400)
    kept = []
    for step in range(40):
        state = rng.integers(400)
        if step % 3:
            choices[state] = rng.integers(*rows.first_pair[state : state + 2])
        else:
            rows = rows._replace(rewards=rows.rewards[::-1].copy())
        values = rng.permutation(values) if step % 10 == 9 else values
        kept.append(chain.follow(rows, choices, values, choices))
        core, places = chain.core, np.argsort(chain.order())
        assert np.array_equal(matrix_of(chain.rows), full[choices[core]][:, core])
        assert full[choices[core]][:, core].sum(axis=1) == pytest.approx(1)
        assert np.array_equal(chain.rows.rewards, rows.rewards[choices[core]])
        for state in chain.rest:
            assert (places[np.flatnonzero(full[choices[state]])] <= places[state]).all()
    assert any(kept) and not all(kept[1:])


def split_queue(monkeypatch):
    monkeypatch.setattr(ordering, "SMALLEST_HALF", 100)
    w = workloads.tandem_queue(40, discount=0.99)
    rows, chain = rows_of(w), Chain()
    choices = rows.first_pair[:-1].copy()
    chain.follow(rows, choices, -np.add(*np.divmod(np.arange(1600.0), 40)), choices)
    return chain


def test_no_move_joins_the_halves_of_a_chain(monkeypatch):
    chain = split_queue(monkeypatch)
    (_, middle, shared), matrix = chain.layout, matrix_of(chain.rows)
    assert 700 < middle < 900 and shared > 1500
    assert sorted(chain.core) == list(range(1600))
    assert not matrix[:middle, middle:shared].any() and not matrix[middle:shared, :middle].any()


@pytest.mark.parametrize("threads", [1, 2])
def test_halves_that_are_eliminated_side_by_side_solve_the_equations(monkeypatch, threads):
    chain, right, x = split_queue(monkeypatch), np.sin(np.arange(1600.0)), np.empty(1600)
    with at_most(threads):
        solve_factored(
            factors := eliminate(chain.rows, 0.99, 0.0, 1e8, None, chain.layout), right, x
        )
    assert len(factors.halves) == 2
    system = np.eye(1600) - 0.99 * matrix_of(chain.rows)
    assert x == pytest.approx(np.linalg.solve(system, right), abs=1e-11)


@pytest.mark.parametrize("n", [50, 20_000])
def test_krylov_steps_solve_a_system_with_few_eigenvalues_in_as_many_steps(n):
    diagonal, right = np.resize([1.0, 0.3, 1e-2, 1e-5], n), np.cos(np.arange(n))

    def extend(source, direction, image):
        direction[:], image[:] = source, diagonal * source

    x, _, steps = Krylov().solve(extend, None, right, 1e-8, 20)
    assert steps <= 5 and x == pytest.approx(right / diagonal, rel=1e-7)


@pytest.mark.parametrize("way", [1, -1])
def test_a_policy_that_flows_one_way_is_swept_that_way(way):
    """Ages rise by 1 to 8 and start over: plain steps need a product for each stride."""
    n, rng = 3000, np.random.default_rng(0)
    later = (np.arange(n)[:, None] - way * np.arange(1, 9)) % n
    matrix = sparse.csr_array((np.full(8 * n, 1 / 8), later.ravel(), 8 * np.arange(n + 1)))
    rewards = rng.normal(size=n)
    mdp = mk.MDP.from_pairs(np.arange(n), np.zeros(n, int), matrix, rewards, discount=0.999)
    assert ordering.way_of_flow(mdp.rows, np.arange(n)) == way
    solution = mk.solve(mdp, tol=1e-8)
    exact = spsolve(sparse.csc_array(sparse.eye(n) - 0.999 * matrix), rewards)
    assert solution.values == pytest.approx(exact, abs=1e-8)
    assert "incomplete eliminations" not in solution.route.work


def test_a_forest_that_is_cut_young_has_few_states_on_cycles():
    rows = rows_of(workloads.forest(1000))
    waiting, ages = rows.first_pair[:-1].copy(), np.arange(1000)
    assert is_nearly_acyclic(rows, waiting + (ages >= 10))
    assert not is_nearly_acyclic(rows, waiting + (ages >= 100))
