"""Large models whose values span 30 or more orders of magnitude, checked at every state."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy import sparse

import mdpkit as mk
from tests.support import wide
from tests.support.computed import as_if_huge, computed


def assert_right_at_each_state(mdp, result, choices):
    earned, scales, best = wide.reference(mdp, choices)
    scales, acting = np.maximum(scales, 1e-280), ~mdp.is_terminal
    assert scales[acting].max() > 1e30 * scales[acting].min()
    assert (result.errors <= 1e-8 * scales).all()
    for truth in earned, best:
        assert (np.abs(result.values - truth) <= result.errors + 1e-11 * scales).all()


@pytest.mark.parametrize("family", wide.FAMILIES, ids=lambda family: family.__name__)
@settings(max_examples=3)
@given(st.integers(0, 2**32), st.integers(2025, 6000))
@example(1, 50_000)
def test_each_value_is_right_and_the_policy_earns_it(family, seed, n):
    mdp = family(np.random.default_rng(seed), n)
    solution = mk.solve(mdp)
    assert_right_at_each_state(mdp, solution, solution.policy.choices)


@pytest.mark.parametrize("family", wide.FAMILIES, ids=lambda family: family.__name__)
@pytest.mark.parametrize(
    "method", [mk.evaluate, mk.iterative_evaluation, mk.direct_evaluation, mk.policy_iteration]
)
def test_the_other_methods_keep_the_same_promise(family, method):
    mdp = family(np.random.default_rng(5), 2100)
    best = mk.solve(mdp).policy
    result = method(mdp) if method is mk.policy_iteration else method(mdp, best)
    assert_right_at_each_state(mdp, result, result.policy.choices)


@pytest.mark.parametrize("family", [wide.far_goal, wide.steep_rewards])
def test_value_iteration_does_not_stop_before_the_small_values_are_right(family):
    mdp = family(np.random.default_rng(6), 2100)
    solution = mk.value_iteration(mdp)
    assert_right_at_each_state(mdp, solution, solution.policy.choices)


@pytest.mark.parametrize("sign", [np.abs, np.positive], ids=["one sign", "both signs"])
@pytest.mark.parametrize("has_room", [True, False])
def test_a_computed_model_is_right_at_each_state(monkeypatch, sign, has_room):
    as_if_huge(monkeypatch, block=2**14)
    if not has_room:
        monkeypatch.setattr("mdpkit.runtime.memory_budget.available", lambda: 10**5)
    rows, shape = wide.steep_rewards(np.random.default_rng(0), 2100).rows, (2100, 3, 4)
    outcomes = rows.successors.astype(int), rows.probabilities, sign(rows.rewards).repeat(4)
    tables = np.full(shape[:2], 4), *(x.reshape(shape).copy() for x in outcomes)
    solution = mk.solve(model := computed(tables, discount=0.95))
    assert_right_at_each_state(model.stored(), solution, solution.policy.choices)


@pytest.mark.parametrize("keep", ["all", "first"])
def test_a_plan_bounds_each_state_at_its_own_scale(keep):
    """With k steps left, the chance of k more successes in a row is 0.1ᵏ."""
    rows = [(s, "try", t, p, 0) for s in range(60) for t, p in [(s + 1, 0.1), ("lost", 0.9)]]
    rows += [(s, "quit", "lost", 1, 0) for s in range(60)]
    mdp = mk.MDP.from_rows(rows, discount=1, terminal={60: 1, "lost": 0})
    plan = mk.solve_horizon(mdp, 50, keep=keep)
    for state in range(60):
        truth, error = 0.1 ** (60 - state) * (state >= 10), plan.errors[mdp.states.index(state)]
        assert plan.value(state) == pytest.approx(truth, rel=1e-12, abs=0)
        assert error <= max(1e-8 * truth, 1e-288)
        assert plan.optimal_actions(state) == ["try", "quit"][: 1 + (state < 10)]


@pytest.mark.parametrize("n", [200, 3000])
def test_rare_endings_shares_and_gains_have_their_own_digits(n):
    up, states = 1 / (1 + 10 ** (60 / n)), np.arange(n + 1)[:, None]
    ratio = up / (1 - up)
    columns = (
        states,
        0,
        np.clip(states + np.array([1, -1]), 0, n),
        [up, 1 - up],
        1.0 * (states == n),
    )
    queue = mk.MDP.from_outcomes(range(n + 1), "a", columns, discount=1)
    shares = ratio ** np.arange(n + 1) * (1 - ratio) / (1 - ratio ** (n + 1))
    found = mk.long_run_distribution(queue, mk.Policy.uniform(queue))
    assert found.probabilities == pytest.approx(shares, rel=1e-8, abs=0)
    assert mk.solve_average(queue).gain(0) == pytest.approx(shares[n], rel=1e-8, abs=0)
    ruin = mk.MDP.from_outcomes(range(n + 1), "a", columns, discount=1, terminal=[0, n])
    chance = mk.ending_chances(ruin, mk.Policy.uniform(ruin), 1)[n]
    assert chance == pytest.approx((1 / ratio - 1) / (ratio**-n - 1), rel=1e-8, abs=0)


def test_small_values_among_large_ones_of_both_signs_are_certified_on_a_long_chain():
    """Where rewards cancel, a few sweeps show little of a scale, and a first bound is too wide."""
    rng, n = np.random.default_rng(2), 15_000
    ahead, rewards = rng.integers(n, size=n), rng.normal(size=n) * 10.0 ** rng.integers(-4, 5, n)
    moves = sparse.csr_array((np.ones(n), ahead, np.arange(n + 1)), shape=(n, n))
    mdp = mk.MDP.from_pairs(np.arange(n), np.zeros(n, int), moves, rewards, discount=0.95)
    truth, scales = np.zeros(n, np.longdouble), np.zeros(n)
    for _ in range(1200):
        truth, scales = rewards + 0.95 * truth[ahead], np.abs(rewards) + 0.95 * scales[ahead]
    solution = mk.solve(mdp)
    assert (np.abs(solution.values - truth) <= solution.errors + 1e-14 * scales).all()
    assert (solution.errors <= 1e-8 * scales).all()
