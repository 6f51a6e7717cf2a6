"""Models beyond the size that is solved exactly, checked by other means."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.linalg import spsolve

import mdpkit as mk
from benchmarks import harder, workloads
from mdpkit.models import rows
from mdpkit.planning.evaluation.incomplete_lu import eliminate
from mdpkit.planning.evaluation.policy_copy import restrict
from tests.support import needs_fork

SIZES = {
    "random_sparse": 2000,
    "slippery_grid": 45,
    "inventory": 300,
    "savings": 180,
    "tandem_queue": 40,
    "forest": 5000,
    "dense": 200,
    "shuffled_queue": 40,
    "long_row": 3000,
    "deterministic": 3000,
    "patient": 12,
    "tiny": 4,
}


def model(w):
    return mk.MDP.from_pairs(*w[:4], discount=w.discount)


@pytest.mark.parametrize("name", SIZES)
def test_workloads_pass_an_independent_residual_check(name):
    w = workloads.WORKLOADS[name](SIZES[name], seed=3)
    solution = mk.solve(model(w), tol=1e-6)
    assert solution.error_bound <= 1e-6
    assert workloads.error_bound(w, solution.values) <= 1e-6


@pytest.mark.parametrize("name", ["slippery_grid", "tandem_queue", "savings", "patient"])
def test_the_policy_earns_the_values_by_a_sparse_direct_solve(name):
    w = workloads.WORKLOADS[name](SIZES[name], seed=4)
    solution = mk.solve(model(w))
    chosen, scale = solution.policy.choices, np.abs(solution.values).max()
    system = sparse.identity(len(chosen)) - w.discount * w.transitions[chosen]
    earned = spsolve(system.tocsc(), w.rewards[chosen])
    assert solution.error_bound <= 1e-8 * scale
    assert np.abs(earned - solution.values).max() <= solution.error_bound + 1e-10 * scale
    assert mk.evaluate(solution.mdp, solution.policy).values == pytest.approx(
        earned, abs=2e-8 * scale
    )


@pytest.mark.parametrize(
    "w", [harder.job_search(700), harder.components(4, 6)], ids=["dense rows", "many actions"]
)
@pytest.mark.parametrize("terminal", [None, [5]])
def test_long_rows_are_solved_by_products_without_elimination(w, terminal):
    solution = mk.solve(mk.MDP.from_pairs(*w[:4], discount=w.discount, terminal=terminal), tol=1e-6)
    q = w.rewards + w.discount * (w.transitions @ solution.values)
    best = np.maximum.reduceat(q, np.flatnonzero(np.diff(w.states, prepend=-1)))
    assert np.abs(best - solution.values)[~solution.mdp.is_terminal].max() <= 2e-6
    work = solution.route.work
    assert "incomplete eliminations" not in work and work["policy sweeps"] < 400


def test_a_shuffled_corridor_does_not_take_a_round_per_state():
    n, discount = 5000, 0.9999
    place = np.random.default_rng(0).permutation(n)
    ahead = place[np.minimum(np.arange(n) + 1, n - 1)]
    rewards = np.where(np.arange(n) == n - 1, 1, [[0.01], [0]])
    columns = place, [[0], [1]], np.stack([place, ahead]), 1, rewards
    solution = mk.solve(mk.MDP.from_outcomes(range(n), ["stay", "go"], columns, discount=discount))
    truth = discount ** np.arange(n)[::-1] / (1 - discount)
    assert np.abs(solution.values[place] - truth).max() <= solution.error_bound + 1e-9
    assert solution.iterations < 60


def test_a_policy_that_swings_under_sweeps_in_place_is_found_in_few_rounds():
    w = workloads.patient(19)
    solution = mk.solve(model(w), tol=1e-6, max_iterations=12)
    assert workloads.error_bound(w, solution.values) <= 1e-6


def test_a_discount_next_to_one_is_certified():
    solution = mk.solve(model(workloads.slippery_grid(40, discount=1 - 1e-9)))
    assert solution.error_bound <= 1e-8 * np.abs(solution.values).max()


@pytest.mark.parametrize("name", ["random_sparse", "slippery_grid", "dense", "patient"])
def test_the_number_of_threads_changes_no_bit(monkeypatch, name):
    monkeypatch.setattr(rows, "SMALLEST_BLOCK", 1000)
    w, found = workloads.WORKLOADS[name](SIZES[name]), []
    try:
        for threads in (1, 3):
            mk.set_threads(threads)
            found.append(mk.solve(model(w)).values)
    finally:
        mk.set_threads(None)
    assert np.array_equal(*found)


def test_an_earlier_solution_shortens_the_search():
    w = workloads.tandem_queue(40)
    first = mk.solve(model(w))
    changed = w._replace(rewards=w.rewards * 1.001)
    again = mk.solve(model(changed), initial=first)
    assert again.iterations < first.iterations
    assert again.values == pytest.approx(first.values * 1.001, rel=1e-7)


def test_a_factorisation_that_fills_in_is_abandoned():
    mdp = model(workloads.random_sparse(3000))
    chain = restrict(mdp.rows, mdp.rows.first_pair[:-1].copy(), np.arange(3000))
    assert eliminate(chain, 0.99, 0.0, 1e6) is None
    assert eliminate(chain, 0.99, 0.1, 1e7).size < 3 * len(chain.successors)


def first_value(seed):
    return mk.solve(model(workloads.random_sparse(9000, seed))).values[0]


def test_many_threads_may_solve_at_once():
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(first_value, [0, 1] * 3)) == [first_value(0), first_value(1)] * 3


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@needs_fork
def test_solving_works_after_a_fork():
    context, expected = multiprocessing.get_context("fork"), first_value(0)
    answers = context.Queue()
    context.Process(target=lambda: answers.put(first_value(0)), daemon=True).start()
    assert answers.get(timeout=60) == expected


def test_values_that_overflow_get_no_finite_bound():
    w = workloads.tandem_queue(40)
    rewards = np.where(w.states % 2, 1e308, -1e308) * (w.states < 800) + 1e307
    with pytest.raises(mk.PrecisionError) as error:
        mk.solve(model(w._replace(rewards=rewards)))
    assert error.value.partial.error_bound == np.inf
