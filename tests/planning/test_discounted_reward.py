import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mdpkit as mk
from mdpkit.planning.bellman.problem import Answer, Problem
from mdpkit.planning.goal import Goal
from mdpkit.planning.methods.given_values import certify
from tests.support import TRAPS, exact
from tests.support.checks import assert_promise, assert_within_bounds, small_rows
from tests.support.paths import as_if_large

DISCOUNTED = [trap for trap in TRAPS if trap["criterion"] == "discounted"]
DISCOUNTS = st.sampled_from([0.0, 0.3, 0.9, 0.999, 1 - 1e-7])
MACHINE = next(trap for trap in TRAPS if trap["name"] == "discount_zero")["rows"]


@pytest.mark.parametrize("trap", [t for t in DISCOUNTED if "values" in t], ids=lambda t: t["name"])
def test_discounted_traps_are_solved_to_rounding_level(trap):
    solution = mk.solve(mk.MDP.from_rows(trap["rows"], discount=trap["discount"]))
    assert_promise(solution, trap["rows"])
    for state, value in trap["values"].items():
        assert solution.value(state) == pytest.approx(value, rel=1e-13, abs=0)
    for state, action in trap["policy"].items():
        assert action in solution.optimal_actions(state)


@pytest.mark.parametrize("trap", [t for t in DISCOUNTED if "error" in t], ids=lambda t: t["name"])
def test_invalid_traps_name_their_place(trap):
    with pytest.raises(mk.ModelError) as error:
        mk.MDP.from_rows(trap["rows"], discount=trap["discount"])
    assert all(label in str(error.value) for label in trap["mentions"])


@settings(max_examples=150)
@given(small_rows(), DISCOUNTS)
def test_the_bound_is_true_and_the_policy_earns_it(rows, discount):
    assert_promise(mk.solve(mk.MDP.from_rows(rows, discount=discount)), rows)


@settings(max_examples=150)
@given(small_rows(), DISCOUNTS, st.sampled_from([None, 1.0, 1e-4]))
def test_the_path_for_large_models_keeps_the_promise(rows, discount, tol):
    mdp = mk.MDP.from_rows(rows, discount=discount)
    with as_if_large():
        try:
            solution = mk.solve(mdp, tol=tol)
        except mk.PrecisionError as error:
            solution = error.partial
            assert tol < 1e-13 * np.abs(mdp.rows.rewards).max() / (1 - discount)
    assert_promise(solution, rows)


@settings(max_examples=60)
@given(small_rows(), DISCOUNTS)
def test_a_stochastic_policy_is_evaluated_within_its_bound(rows, discount):
    mdp, model, chain = mk.MDP.from_rows(rows, discount=discount), exact.build(rows), {}
    for state, actions in model.items():
        after = {t: sum(d.get(t, 0) for _, d in actions.values()) / len(actions) for t in model}
        chain[state] = {None: (sum(r for r, _ in actions.values()) / len(actions), after)}
    truth = exact.evaluate(chain, {}, "discounted", discount)
    assert_within_bounds(mk.evaluate(mdp, mk.Policy.uniform(mdp)), truth)


@settings(max_examples=60)
@given(small_rows(), DISCOUNTS, st.data())
def test_any_values_and_policy_get_a_true_bound(rows, discount, data):
    mdp = mk.MDP.from_rows(rows, discount=discount)
    values = np.array([data.draw(st.floats(-20, 20)) for _ in mdp.states])
    choices = mk.Policy.uniform(mdp).choices
    errors = certify(Problem.of(mdp), values, choices)
    assert np.isfinite(errors).all()
    assert_promise(mk.Solution.of(mdp, Answer(values, choices, errors), Goal()), rows)


def test_costs_are_minimised():
    costs = [(s, a, t, p, -r) for s, a, t, p, r in MACHINE]
    cheapest = mk.solve(mk.MDP.from_rows(costs, discount=0.95, minimize=True))
    assert cheapest.value("ok") == pytest.approx(-53.131313131313)
    assert cheapest.q("worn")["service"] == pytest.approx(3 - 0.95 * 53.131313131313)
    assert cheapest.optimal_actions("worn") == ["service"]


def test_a_huge_penalty_that_is_never_paid_loosens_nothing():
    solution = mk.solve(
        mk.MDP.from_rows([*MACHINE, ("ok", "burn", "ok", 1, -1e300)], discount=0.95)
    )
    assert solution.error_bound < 1e-11


def test_a_tolerance_below_rounding_is_refused_with_a_true_partial_result():
    with pytest.raises(mk.PrecisionError, match="Pass tol=") as error:
        mk.solve(mk.MDP.from_rows(MACHINE, discount=0.95), tol=1e-20)
    assert_promise(error.value.partial, MACHINE)


def test_values_that_overflow_are_a_precision_error():
    with pytest.raises(mk.PrecisionError):
        mk.solve(mk.MDP.from_rows([(0, 0, 0, 1, 1e308)], discount=0.99))


def test_an_iteration_limit_gives_a_true_partial_result():
    rows = next(trap for trap in TRAPS if trap["name"] == "corridor_60")["rows"]
    with pytest.raises(mk.ConvergenceError) as error:
        mk.solve(mk.MDP.from_rows(rows, discount=0.99), max_iterations=2)
    assert_promise(error.value.partial, rows)
