import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mdpkit as mk
from tests.support import TRAPS, exact
from tests.support.checks import assert_within_bounds, small_rows
from tests.support.paths import PATHS, as_if_large, best_effort

AVERAGE = [trap for trap in TRAPS if trap["criterion"] == "average"]


@st.composite
def tied_rows(draw):
    """Rows with few rewards and even chances, so that gains tie often and never nearly."""
    n, rows = draw(st.integers(1, 5)), []
    for state in range(n):
        for action in "abc"[: draw(st.integers(1, 3 if n < 5 else 2))]:
            ahead = draw(st.lists(st.integers(0, n), min_size=1, max_size=2))
            reward = draw(st.sampled_from([0, 1, 1, 2]))
            rows += [(state, action, t, 1 / len(ahead), reward) for t in ahead]
    return rows


def assert_gains(solution, rows):
    model = exact.build(rows)
    best = exact.optimise(model, "average", 1, None)[0]
    earned = exact.evaluate(model, solution.policy, "average")
    for worth in best, earned:
        assert_within_bounds(solution, {state: gain for state, (gain, _) in worth.items()})
    return best, earned


@pytest.mark.parametrize("trap", AVERAGE, ids=lambda trap: trap["name"])
def test_traps_get_their_gains_and_the_policy_with_the_best_bias(trap):
    solution = mk.solve_average(mk.MDP.from_rows(trap["rows"], discount=1))
    assert_gains(solution, trap["rows"])
    assert {s: solution.gain(s) for s in trap["gains"]} == pytest.approx(trap["gains"], 1e-13)
    assert dict(solution.policy) == trap["policy"]


@settings(max_examples=150)
@given(small_rows(), PATHS)
def test_the_bound_on_the_gains_is_true_and_the_policy_earns_them(rows, large):
    mdp = mk.MDP.from_rows(rows, discount=1)
    with as_if_large(large):
        assert_gains(best_effort(mk.solve_average, mdp) if large else mk.solve_average(mdp), rows)


@settings(max_examples=150)
@given(tied_rows())
def test_the_policy_has_the_best_bias_and_reports_it(rows):
    solution = mk.solve_average(mk.MDP.from_rows(rows, discount=1))
    best, earned = assert_gains(solution, rows)
    assert earned == best
    for state, (_, bias) in best.items():
        assert solution.bias(state) == pytest.approx(float(bias), abs=1e-10)


@settings(max_examples=60)
@given(tied_rows())
def test_a_given_policy_gets_its_own_gain_and_bias(rows):
    mdp = mk.MDP.from_rows(rows, discount=0.5)
    policy = {row[0]: "a" for row in rows}
    result = mk.evaluate_average(mdp, policy)
    for state, truth in exact.evaluate(exact.build(rows), policy, "average").items():
        assert (result.gain(state), result.bias(state)) == pytest.approx(truth, abs=1e-10)


def test_the_classic_problems_have_their_reference_gains():
    assert mk.solve_average(mk.problems.access_control()).gains == pytest.approx(
        2.7476419506, 1e-10
    )
    inventory = mk.solve_average(mk.problems.inventory())
    assert inventory.gains == pytest.approx(2.204545, 1e-6)
    assert list(inventory.policy.values()) == [3, 0, 0, 0]


def test_costs_are_minimised_and_shown():
    rows = [("a", "go", "b", 1, 6), ("b", "back", "a", 1, 0), ("b", "stay", "b", 1, 2)]
    solution = mk.solve_average(mk.MDP.from_rows(rows, discount=1, minimize=True))
    assert solution.to_frame().round(9).values.tolist() == [["a", 2, 4, "go"], ["b", 2, 0, "stay"]]
    assert solution.q("b") == pytest.approx({"back": 2, "stay": 0})
    assert solution.optimal_actions("b") == ["stay"]
    assert repr(solution).splitlines()[2].split() == ["a", "2.000", "4.000", "go"]


def test_a_costly_loop_that_is_never_entered_loosens_nothing():
    rows = [("a", "quit", "end", 1, 0), ("a", "on", "b", 1, -0.1), ("b", "on", "a", 1, -1e6)]
    solution = mk.solve_average(mk.MDP.from_rows([*rows, ("b", "quit", "end", 1, 0)], discount=1))
    assert (solution.gains.tolist(), solution.error_bound) == ([0, 0, 0], 0)


def test_regimes_that_switch_once_in_a_billion_steps_are_averaged():
    rows = [(s, "a", t, 1e-9 if s != t else 1 - 1e-9, s) for s in (0, 1) for t in (0, 1)]
    solution = mk.solve_average(mk.MDP.from_rows(rows, discount=1))
    assert (solution.gain(0), solution.bias(1)) == pytest.approx((0.5, 0.25e9))


def test_long_periodic_rings_of_different_worth_each_keep_their_gain():
    """Each ring pays once a lap. Only its first state can leave, to the ring below."""
    n, states = 5000, np.arange(3 * 5000)
    doors, laps = np.array([n, 2 * n]), states - states % n + (states + 1) % n
    columns = (
        np.append(states, doors),
        np.repeat([0, 1], [3 * n, 2]),
        np.append(laps, doors - n),
        1.0,
        np.append(np.where(states % n == 0, np.repeat([2, 1, 3], n) * n, 0), [0, 0]),
    )
    solution = mk.solve_average(mk.MDP.from_outcomes(range(3 * n), "ab", columns, discount=1))
    assert solution.gains == pytest.approx(
        np.repeat([2, 2, 3], n), abs=solution.error_bound + 1e-12
    )
    assert (solution.action(n), solution.action(2 * n)) == ("b", "a")
    assert (solution.bias(0), solution.bias(n)) == pytest.approx((n - 1, n - 3))


def test_a_slowly_mixing_queue_has_its_closed_form():
    states = np.arange(20_001)[:, None]
    columns = states, 0, np.clip(states + np.array([1, -1]), 0, 20_000), 0.5, states / 1e4
    solution = mk.solve_average(mk.MDP.from_outcomes(range(20_001), ["a"], columns, discount=1))
    assert np.abs(solution.gains - 1).max() <= solution.error_bound + 1e-15


def test_a_limit_on_iterations_gives_a_true_partial_result():
    with pytest.raises(mk.ConvergenceError) as error:
        mk.solve_average(mk.problems.access_control(), max_iterations=1)
    assert abs(error.value.partial.gains[0] - 2.7476419506) <= error.value.partial.error_bound


def test_rounding_in_a_slow_part_does_not_add_up_in_the_biases():
    """State 1 takes 10¹² steps to leave, and then pays −2."""
    rows = [(0, "a", 2, 1, -2), (1, "a", 2, 1e-12, -2), (1, "a", 1, 1 - 1e-12, 0)]
    rows += [(2, "a", 4, 1, 0), (2, "b", 0, 1, 0), (2, "b", 3, 1e-25, -2)]
    rows += [(3, "a", 2, 1, 0), (3, "c", 1, 1, -1)]
    rows += [(4, "a", 4, 1, 0)]
    solution = mk.solve_average(mk.MDP.from_rows(rows, discount=1))
    assert [solution.bias(s) for s in range(5)] == pytest.approx([-2, -2, 0, 0, 0], abs=1e-9)
    assert solution.bias_error_bound < 1e-9
