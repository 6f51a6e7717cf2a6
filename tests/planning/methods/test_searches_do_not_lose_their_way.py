"""Random models of a few thousand states on which a search can lose its way."""

from itertools import pairwise

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.linalg import spsolve

import mdpkit as mk
from benchmarks.harder import maze
from benchmarks.workloads import _all_pairs, _from_outcomes, long_row
from mdpkit.models import rows
from mdpkit.runtime.threads import at_most
from tests.support.medium import banded, drifting_grid


def model(w, **options):
    return mk.MDP.from_pairs(*w[:4], discount=w.discount, **options)


def best_q(w, values):
    q = w.rewards + w.discount * (w.transitions @ values)
    return q.reshape(len(values), -1).max(axis=1)


@pytest.mark.parametrize("seed", [1, 3, 5])
def test_many_actions_and_a_discount_near_one_do_not_diverge(seed):
    w = banded(seed, 1300, 30, 10, 9, 0.99999)
    solution = mk.solve(model(w, terminal=[1299]), max_iterations=100)
    taken = solution.policy.choices[:-1]
    system = sparse.eye_array(1299) - w.discount * w.transitions[taken][:, :-1]
    earned = np.append(spsolve(sparse.csc_array(system), w.rewards[taken]), 0)
    assert solution.values == pytest.approx(earned, abs=solution.error_bound + 1e-11)
    assert best_q(w, earned)[:-1] == pytest.approx(earned[:-1], abs=3 * solution.error_bound)


@pytest.mark.parametrize("seed", [0, 4, 5])
def test_gains_are_found_where_many_loops_are_free(seed):
    w = banded(seed, 2500, 3, 10, 2, 1, paid=0.5)
    solution = mk.solve_average(model(w), max_iterations=600)
    # For any h, no gain exceeds the largest entry of Th − h; and no reward is positive.
    assert solution.gains.max() <= (best_q(w, solution.biases) - solution.biases).max() + 1e-8
    assert solution.gains.max() == 0


@pytest.mark.parametrize("seed", [12, 13])
def test_gentle_slopes_on_which_a_policy_can_dawdle_are_certified(seed):
    ends = {0: 0, 700: 1, 1275: 0, 2000: 1, 2499: 1}
    mdp = model(drifting_grid(seed, 50, 3, 9), terminal=ends)
    solution = mk.solve(mdp)
    chances = mk.ending_chances(mdp, solution.policy, start=1)
    assert solution.value(1) == pytest.approx(sum(ends[s] * chances[s] for s in ends), abs=2e-6)
    assert (solution.values >= mk.solve_horizon(mdp, 3000, keep="first").values - 1e-8).all()


def against_a_drift(n):
    """The only loop pays 1 a step, and lies against a drift that takes about 9ⁿ steps to cross."""
    table = [(0, "stay", 0, 1, 1)]
    for state in range(1, n):
        table += [(state, "go", state - 1, 0.1, 0), (state, "go", min(state + 1, n - 1), 0.9, 0)]
    return mk.MDP.from_rows(table, discount=1)


@pytest.mark.parametrize("n", [10, 15, 100])
def test_a_long_way_to_the_only_loop_leaves_its_gain_certain(n):
    solution = mk.solve_average(against_a_drift(n))
    # From k steps below the top, one step down takes 10·(1 + 9 + … + 9ᵏ) steps.
    steps = sum(10 * (9 ** (k + 1) - 1) // 8 for k in range(n - 1))
    assert solution.gains == pytest.approx(np.ones(n), abs=1e-12)
    assert solution.bias(n - 1) == pytest.approx(-steps, rel=1e-9)


@pytest.mark.parametrize("n", [400, 1500])
def test_biases_beyond_float64_are_refused_and_the_gains_kept(n):
    with pytest.raises(mk.PrecisionError, match="cannot find the biases") as refusal:
        mk.solve_average(against_a_drift(n))
    assert refusal.value.partial.gains == pytest.approx(np.ones(n), abs=1e-12)


def test_chances_too_small_to_invert_still_count():
    table = [(0, "a", 0, 1.0, 0), (11, "a", 0, 1.0, -1), (12, "a", "end", 1.0, -1)]
    for state in range(1, 11):
        table += [(0, "a", state, 1e-320, 0), (state, "a", 12, 1.0, -1)]
    assert mk.solve(mk.MDP.from_rows(table, discount=1)).value(0) == pytest.approx(-2)


def test_rows_are_consecutive_however_they_are_shared_out(monkeypatch):
    monkeypatch.setattr(rows, "SMALLEST_BLOCK", 1000)
    matrix = np.eye(1000)
    matrix[:100] = 0.001
    with at_most(20):
        mdp = mk.MDP.from_pairs(range(1000), [0] * 1000, matrix, matrix[0], discount=0.9)
    assert mdp.rows.consecutive


@pytest.mark.parametrize("n", [1100, 3000])
def test_a_queue_whose_cheap_service_never_catches_up_is_emptied(n):
    """Slow service costs less for each customer served, but arrivals outrun it."""
    table = []
    for length in range(1, n):
        for speed, chance, cost in ("slow", 0.03, 0.01), ("fast", 0.3, 0.11):
            moves = (length - 1, chance), (min(length + 1, n - 1), 0.1), (length, 0.9 - chance)
            table += [(length, speed, *move, cost) for move in moves]
    solution = mk.solve(mk.MDP.from_rows(table, discount=1, minimize=True))
    # Far from the top, fast service takes 1/(0.3 − 0.1) steps for each customer.
    assert solution.value(100) == pytest.approx(100 * 0.11 / 0.2)


def test_a_far_reward_reaches_a_whole_maze_within_a_few_policies():
    w = maze(60)
    solution = mk.solve(model(w), max_iterations=8, tol=1e-7)
    assert best_q(w, solution.values) == pytest.approx(solution.values, abs=2e-7)


def test_one_long_row_does_not_pass_for_a_model_of_long_rows():
    """Plain sweeps would need over 1,800 for each eight digits at this discount."""
    assert mk.solve(model(long_row(5000))).route.work["policy sweeps"] < 600


def test_a_protocol_that_starts_again_is_swept_round_by_round():
    """A round has 2,000 steps, numbered at random. Ending it with care succeeds more often."""
    names = np.random.default_rng(0).permutation(2000).tolist()
    table = [(here, "on", there, 1, 1) for here, there in pairwise(names)]
    for action, chance, cost in ("hasty", 0.5, 1), ("careful", 0.6, 101):
        table += [(names[-1], action, -1, chance, cost)]
        table += [(names[-1], action, names[0], 1 - chance, cost)]
    solution = mk.solve(mk.MDP.from_rows(table, discount=1, minimize=True, terminal=[-1]))
    assert solution.route.methods == ("one strong component at a time",)
    assert solution.action(names[-1]) == "careful"
    assert [solution.value(name) for name in names] == pytest.approx(
        2100 / 0.6 - np.arange(2000), rel=1e-8
    )


def test_optimal_stopping_of_a_fair_walk_takes_few_policies():
    """The value is the least concave function above the prize: a tangent, and then the prize."""
    n = 20_000
    states, x = np.arange(1, n), np.arange(1, n) / n
    prize, none = x**2 * (1 - x), np.zeros(n - 1)
    moves = np.r_[states - 1, states + 1, 0 * states], np.repeat([0.5, 0.5, 1], n - 1)
    columns = np.tile(states, 3), np.repeat([0, 0, 1], n - 1), *moves, np.r_[none, none, prize]
    mdp = mk.MDP.from_outcomes(range(n + 1), ["go", "stop"], columns, discount=1, terminal=[0, n])
    solution = mk.solve(mdp, max_iterations=30)
    assert solution.values[1:-1] == pytest.approx(np.where(x < 0.5, x / 4, prize), rel=1e-8)


@pytest.mark.parametrize("seed", [21, 41])
def test_a_policy_that_all_but_never_stops_does_not_turn_costs_into_gains(seed):
    """Some policy on the way takes 10¹⁶ steps, and rounding then gives its values any sign."""
    rng, side = np.random.default_rng(seed), 122
    (s, a), moves = _all_pairs(n := side**2, 3), np.array([1, -1, side, -side])
    ahead = (s[:, None] + np.c_[moves[a], rng.choice(moves, (s.size, 2))]) % n
    chances = rng.dirichlet([1, 0.2, 0.2], s.size) + 1e-9
    chances /= chances.sum(axis=1, keepdims=True)
    w = _from_outcomes(s, a, ahead, chances, -np.abs(rng.normal(size=s.size)), 1)
    ends = rng.choice(n, n // 100, replace=False)
    values = mk.solve(model(w, terminal=ends.tolist()), max_iterations=100).values
    assert np.delete(best_q(w, values), ends) == pytest.approx(np.delete(values, ends), rel=1e-7)
