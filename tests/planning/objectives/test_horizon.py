import pickle
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mdpkit as mk
from tests.support import TRAPS, exact
from tests.support.checks import assert_within_bounds, small_rows

TRAP = next(trap for trap in TRAPS if trap["criterion"] == "finite")
MACHINE = mk.MDP.from_rows(TRAP["rows"], discount=1)


def selling(price, **options):
    rows = [("own", "hold", "own", 1, 0), ("own", "sell", "sold", 1, price)]
    return mk.MDP.from_rows(rows, **{"discount": 1, **options})


def test_the_rule_changes_as_the_end_nears():
    plan = mk.solve_horizon(MACHINE, TRAP["horizon"])
    assert {state: plan.value(state) for state in MACHINE.states} == TRAP["values"]
    assert [dict(plan.at(step).policy) for step in range(6)] == TRAP["policy"]
    frame = plan.to_frame()
    assert list(frame) == ["step", "state", "value", "action"]
    assert list(frame["action"]) == [a for rule in TRAP["policy"] for a in rule.values()]
    assert plan.q("worn", 5) == {"run": 2, "service": -3}
    assert pickle.loads(pickle.dumps(plan)).action("worn", 1) == "service"


@settings(max_examples=100)
@given(small_rows(), st.sampled_from([0, 0.9, 1]), st.integers(1, 12))
def test_the_bound_is_true_at_every_step_and_the_plan_earns_it(rows, discount, horizon):
    plan = mk.solve_horizon(mk.MDP.from_rows(rows, discount=discount), horizon)
    model = exact.build(rows)
    best = earned = dict.fromkeys(model, Fraction(0))
    for step in reversed(range(horizon)):
        q = exact.q_values(model, best, discount)
        best = {s: max(q[s].values()) for s in model}
        for s in plan.policy:
            assert {a for a in q[s] if q[s][a] == best[s]} <= set(plan.optimal_actions(s, step))
        q = exact.q_values(model, earned, discount)
        earned = {s: q[s][plan.action(s, step)] for s in model}
        assert_within_bounds(plan.at(step), best)
        assert_within_bounds(plan.at(step), earned)


def test_many_actions_with_long_rows_match_plain_backward_induction():
    rng = np.random.default_rng(0)
    moves, rewards = rng.dirichlet(np.ones(12), (12, 300)), rng.normal(size=(12, 300))
    values = final = 5 * rng.normal(size=12)
    mdp = mk.MDP.from_arrays(moves, rewards, discount=0.9, minimize=True)
    plan = mk.solve_horizon(mdp, 20, final=final)
    for step in reversed(range(20)):
        q = rewards + 0.9 * moves @ values
        values = q.min(axis=1)
        assert plan.at(step).values == pytest.approx(values, abs=1e-12)
        assert [plan.action(s, step) for s in range(12)] == q.argmin(axis=1).tolist()


def test_the_inventory_has_its_published_values():
    plan = mk.solve_horizon(mk.problems.inventory(discount=1), 3)
    assert plan.values == pytest.approx([4.1875, 8.0625, 12.125, 14.1875])


def test_each_step_can_have_its_own_model():
    prices = [3, 5, 9, 4]
    for models in [selling(price) for price in prices], lambda step: selling(prices[step]):
        plan = mk.solve_horizon(models, 4)
        assert [plan.action("own", step) for step in range(4)] == ["hold", "hold", "sell", "sell"]
        assert [plan.value("own", step) for step in range(5)] == [9, 9, 9, 4, 0]


def test_final_values_are_discounted_and_terminal_states_keep_their_own():
    plan = mk.solve_horizon(selling(1, discount=0.5, terminal={"sold": 2}), 3, final={"own": 24})
    assert (plan.value("own"), plan.action("own"), plan.value("sold", 3)) == (3, "hold", 2)


@pytest.mark.parametrize("horizon", [1, 2, 5, 6])
def test_keeping_the_first_step_gives_the_same_first_step(horizon):
    first, whole = (mk.solve_horizon(MACHINE, horizon, keep=keep) for keep in ("first", "all"))
    assert first.to_frame().equals(whole.to_frame()[:2])
    assert (first.q("worn"), first.error_bound) == (whole.q("worn"), whole.error_bound)


def test_the_horizon_defaults_to_the_time_limit_of_the_environment():
    pytest.importorskip("gymnasium")
    plan = mk.solve_horizon(mk.from_gymnasium("FrozenLake8x8-v1", discount=1))
    assert (plan.horizon, round(plan.start_value, 4)) == (200, 0.9132)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: mk.solve_horizon(MACHINE), "horizon is missing"),
        (lambda: mk.solve_horizon(MACHINE, 2.5), "whole number"),
        (lambda: mk.solve_horizon([MACHINE] * 2, 3), "2 models for 3 steps"),
        (lambda: mk.solve_horizon([selling(1), MACHINE]), "step 0 has the states"),
        (lambda: mk.solve_horizon([selling(1), selling(1, minimize=True)]), "minimize"),
        (lambda: mk.solve_horizon(MACHINE, 2, final=[1, 2, 3]), "final values must have shape"),
        (lambda: mk.solve_horizon(selling(1), 2, final={"sold": 5}), "'sold' is terminal"),
        (lambda: mk.solve_horizon(MACHINE, 10**9, keep="first"), "from 1 to 100,000,000"),
        (lambda: mk.solve_horizon(MACHINE, 3).action("ok", 3), "from 0 to 2"),
        (lambda: mk.solve_horizon(MACHINE, 3, keep="first").action("ok", 1), "keep='all'"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(mk.ModelError, match=message):
        mistake()


def test_rounding_beyond_the_tolerance_and_overflow_are_refused():
    with pytest.raises(mk.PrecisionError):
        mk.solve_horizon(MACHINE, 50, tol=1e-18)
    with pytest.raises(mk.PrecisionError):
        mk.solve_horizon(mk.MDP.from_rows([(0, 0, 0, 1, 1e308)], discount=1), 3)


@pytest.mark.parametrize("keep", ["all", "first"])
def test_final_values_count_towards_the_tolerance_whatever_is_kept(keep):
    mdp = mk.MDP.from_rows([("s", "go", "end", 1, 0)], discount=1)
    assert mk.solve_horizon(mdp, 5, final={"s": 2}, keep=keep).value("s") == 0
