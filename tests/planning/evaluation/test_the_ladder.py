"""Sweeps of a copied policy, against SciPy; and the rung on which some kinds of model end."""

import numpy as np
import pytest
from scipy import sparse

import mdpkit as mk
from benchmarks import workloads
from benchmarks.workloads import _all_pairs, _from_outcomes, error_bound
from mdpkit.models.rows import sample_of
from mdpkit.planning.bellman.problem import Problem
from mdpkit.planning.bellman.stored import StoredOperator
from mdpkit.planning.evaluation.fixed_policy import FixedPolicy


def model(w, **options):
    return mk.MDP.from_pairs(*w[:4], discount=w.discount, **options)


def work_for(w, **options):
    solution = mk.solve(model(w), tol=1e-6, **options)
    assert error_bound(w, solution.values) <= 1e-6
    return solution.route.work


@pytest.mark.parametrize("lengths", [(3, 4), (1, 12)], ids=["padded", "ragged"])
def test_a_copy_follows_changes_of_policy_and_rewards_and_leaves_terminal_states(lengths):
    rng, n = np.random.default_rng(0), 300
    s, a = _all_pairs(n, 3)
    p = (np.arange(12) < rng.integers(*lengths, size=(s.size, 1), endpoint=True)).astype(float)
    p /= p.sum(axis=1, keepdims=True)
    w = _from_outcomes(s, a, rng.integers(n, size=p.shape), p, rng.normal(size=s.size), 0.9)
    problem, policy = Problem.of(model(w, terminal=[n - 1])), FixedPolicy()
    choices, result = problem.first_pairs(), np.empty(n)
    for step in range(30):
        states = rng.integers(n - 1, size=10)
        choices[states] = 3 * states + rng.integers(3, size=10)
        if step % 7 == 6:
            problem = problem.paying(rng.normal(size=3 * n - 3))
        moves, x = w.transitions[choices[:-1]], rng.normal(size=n)
        change = policy.fix(StoredOperator(problem), choices).follow(x, result)
        expected = np.append(problem.rows.rewards[choices[:-1]] + 0.9 * (moves @ x), x[-1])
        assert result == pytest.approx(expected)
        assert change[:2] == pytest.approx([(expected - x).min(), (expected - x).max()])
        x[-1] = 0
        assert policy.can_multiply()
        policy.multiply(2 * x, -0.5, x, result)
        assert result == pytest.approx(np.append(2 * x[:-1] - 0.5 * (moves @ x), 0))
    assert policy.is_copied


@pytest.mark.parametrize("period", [2, 3, 4, 12, 50])
@pytest.mark.parametrize("size", [12_000, 120_000, 1_919_992])
def test_a_sample_does_not_fall_in_step_with_a_layout(size, period):
    sample = sample_of(size, 1000)
    assert sample[0] >= 0 and sample[-1] < size and (np.diff(sample) >= 0).all()
    assert np.bincount(sample % period, minlength=period).min() > 1000 / period / 3


def test_short_rows_that_mix_well_need_no_elimination():
    w = workloads.random_sparse(5000, 0, 3, 2, 0.999)
    assert "incomplete eliminations" not in work_for(w)


def test_no_elimination_pays_at_a_low_discount():
    assert "incomplete eliminations" not in work_for(workloads.slippery_grid(70, 0, 0.9))


def corridor(costs, discount):
    """Each step goes left or right, or fails. The last state can be left only by going left."""
    s, a = _all_pairs(n := len(costs), 2)
    ahead = np.clip(s[:, None] + [-1, 0, 1], 0, n - 1)
    chances = np.array([[0.8, 0.1, 0.1], [0.1, 0.1, 0.8]])[a]
    return _from_outcomes(s, a, ahead, chances, -costs[s], discount)


def test_a_goal_behind_uneven_costs_is_found_by_shortest_paths():
    w = corridor(np.append(np.random.default_rng(0).uniform(1, 1.1, 2999), 0), 0.9999)
    moves = sparse.vstack([w.transitions[:-2], sparse.eye_array(3000, format="csr")[[-1, -1]]])
    work = work_for(w._replace(transitions=sparse.csr_matrix(moves)), max_iterations=12)
    assert work["sweeps by shortest paths"] == 1


def test_a_policy_that_is_quick_to_evaluate_is_not_left_to_creep():
    """A backup turns one more state to the right, so backups alone would need thousands."""
    costs = np.append(np.linspace(1, 1.1, 2999), -50)
    work_for(corridor(costs, 0.9995), max_iterations=60)
