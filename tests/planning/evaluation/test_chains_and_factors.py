"""A policy's chain and its factors, against dense linear algebra."""

import numpy as np
import pytest

import mdpkit as mk
from benchmarks import workloads
from mdpkit.planning.evaluation.incomplete_lu import eliminate, solve_factored, solve_transposed
from mdpkit.planning.evaluation.ordering import is_nearly_acyclic
from mdpkit.planning.evaluation.policy_chain import Chain, restrict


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
        kept.append(chain.follow(rows, choices, values, choices))
        core, places = chain.core, np.argsort(chain.order())
        assert np.array_equal(matrix_of(chain.rows), full[choices[core]][:, core])
        assert full[choices[core]][:, core].sum(axis=1) == pytest.approx(1)
        assert np.array_equal(chain.rows.rewards, rows.rewards[choices[core]])
        for state in chain.rest:
            assert (places[np.flatnonzero(full[choices[state]])] <= places[state]).all()
    assert any(kept) and not all(kept[1:])


def test_a_forest_that_is_cut_young_has_few_states_on_cycles():
    rows = rows_of(workloads.forest(1000))
    waiting, ages = rows.first_pair[:-1].copy(), np.arange(1000)
    assert is_nearly_acyclic(rows, waiting + (ages >= 10))
    assert not is_nearly_acyclic(rows, waiting + (ages >= 100))
