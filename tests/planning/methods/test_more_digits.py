"""Small models on which float64 fails, against exact arithmetic."""

from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mdpkit as mk
from tests.support import exact
from tests.support.checks import assert_promise, assert_within_bounds


@st.composite
def sticky_rows(draw, rewards):
    """Small models whose exits, and the links between whose parts, are all but never taken."""
    n, rows = draw(st.integers(2, 4)), []
    for state in range(n):
        for action in "ab"[: draw(st.integers(1, 2))]:
            reward, usual = draw(st.sampled_from(rewards)), st.integers(0, n - 1)
            rare = draw(st.sampled_from([1e-18, 3e-30, 1e-60]))
            outcomes = (draw(usual), 0.25), (draw(usual), 0.75), (draw(st.integers(0, n)), rare)
            rows += [(state, action, *outcome, reward) for outcome in outcomes]
    return rows


@settings(max_examples=60)
@given(sticky_rows([0, 0, -1, -2.5]) | sticky_rows([0, 1, 3]))
def test_totals_over_astronomically_many_steps_are_answered(rows):
    assert_promise(mk.solve(mk.MDP.from_rows(rows, discount=1)), rows, "total")


@settings(max_examples=30)
@given(sticky_rows([0, 1, -1, 2.5]))
def test_the_last_discount_below_one_is_answered(rows):
    assert_promise(mk.solve(mk.MDP.from_rows(rows, discount=1 - 2**-53)), rows)


@settings(max_examples=60)
@given(sticky_rows([0, 1, -2, 7]))
def test_gains_and_biases_of_chains_that_hardly_mix_are_within_their_bounds(rows):
    solution, model = mk.solve_average(mk.MDP.from_rows(rows, discount=1)), exact.build(rows)
    earned = exact.evaluate(model, solution.policy, "average")
    for worth in exact.optimise(model, "average", 1, None)[0], earned:
        assert_within_bounds(solution, {state: gain for state, (gain, _) in worth.items()})
    for state, bias, error in zip(
        solution.mdp.states, solution.biases, solution.bias_errors, strict=True
    ):
        assert abs(Fraction(bias) - earned[state][1]) <= error < float("inf")


def test_a_loop_that_hardly_mixes_still_has_a_sign():
    """The process is three times as long in the part that loses 1 as in the part that gains 2."""
    rows = [("up", "go", "up2", 1, 2), ("up2", "go", "up", 1, 2), ("up2", "go", "down", 3e-30, 2)]
    rows += [("down", "go", "down2", 1, -1), ("down2", "go", "down", 1, -1)]
    rows += [("down2", "go", "up", 1e-30, -1)]
    assert mk.solve(mk.MDP.from_rows(rows, discount=1)).value("up") == -float("inf")


def test_the_route_names_the_method():
    rows = [(0, "a", 1, 1, 1), (1, "a", 0, 1, 1), (1, "a", "end", 1e-30, 1)]
    solution = mk.solve(mk.MDP.from_rows(rows, discount=1))
    assert solution.value(0) == pytest.approx(2e30, rel=1e-12)
    assert solution.route.methods[-1] == "policy iteration in more digits"
    assert solution.route.work["eliminations in more digits"] >= 1
