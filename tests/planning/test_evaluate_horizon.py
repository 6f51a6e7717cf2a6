"""Following policies over a finite horizon: values, traces, simulation and the questions."""

import json
from fractions import Fraction

import numpy as np
import pytest

import mdpkit as mk
from tests.support.applications import random_arrays

STEPS = 5


def changing(seed, **options):
    rng = np.random.default_rng(seed)
    chances, rewards, measures = zip(
        *(random_arrays(rng, 4, 2, 1) for _ in range(STEPS)), strict=True
    )
    arrays = np.array(chances), np.array(rewards) - 4, np.array([x["m0"] for x in measures])
    options |= {"measures": {"m": arrays[2]}, "discount": 0.75, "start": 0}
    return mk.StepModels.from_arrays(*arrays[:2], **options), arrays, rng


def exact_sums(chances, amounts, rules, weights, final):
    exact = np.vectorize(Fraction, otypes=[object])
    values = exact(final * weights[-1])
    for step in reversed(range(STEPS)):
        worth = (
            exact(weights[step] * amounts[step]) + Fraction(3, 4) * exact(chances[step]) @ values
        )
        values = (exact(rules[step]) * worth).sum(axis=1)
    return values


@pytest.mark.parametrize("as_list", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_values_measures_and_the_trace_agree_with_exact_arithmetic(seed, as_list):
    models, (chances, rewards, spend), rng = changing(seed, minimize=seed == 1)
    rules = rng.multinomial(4, [0.5, 0.5], (STEPS, 4)) / 4
    weights, final = rng.integers(1, 9, STEPS + 1) / 8, np.arange(4.0)
    policies = [mk.Policy(models[0], rule) for rule in rules]
    given = list(models) if as_list else models
    result = mk.evaluate_horizon(given, policies, final=final, weights=weights)
    exact = exact_sums(chances, rewards, rules, weights, final)
    for state in range(4):
        assert abs(Fraction(result.value(state)) - exact[state]) <= result.errors[state] < 1e-12
    counted = result.measure("m")
    exact = exact_sums(chances, spend, rules, weights, 0 * final)[0]
    assert abs(Fraction(counted) - exact) <= counted.error_bound < 1e-12
    shares = [np.eye(4)[0]]
    for step in range(STEPS):
        shares.append(np.einsum("s,sa,sat->t", shares[-1], rules[step], chances[step]))
    assert result.trace().to_numpy() == pytest.approx(np.array(shares))
    assert result.value(3, STEPS) == 3 * weights[-1]
    assert len(result.to_frame()) == 4 * (STEPS + 1)
    assert json.loads(json.dumps(result.to_dict()))["measures"]["m"]["start_value"] == counted


def test_a_plan_earns_what_it_promises_when_evaluated_and_when_simulated():
    models, _, _ = changing(4)
    plan = mk.solve_horizon(models, final=[9, 0, 0, 30])
    result = mk.evaluate_horizon(models, plan)
    assert result.values == pytest.approx(plan.values, abs=1e-12)
    assert plan.measure("m") == pytest.approx(result.measure("m"))
    assert plan.trace().equals(result.trace())
    played = mk.simulate(models, plan, episodes=20_000)
    low, high = played.interval(0.999)
    assert low < plan.start_value < high
    assert abs(played.measure("m") - plan.measure("m")) < 2 * played.measure("m").error_bound
    assert (played.lengths == STEPS).all() and not played.cut.any()
    assert [step.action for step in played.trajectory] == [
        plan.action(step.state, k) for k, step in enumerate(played.trajectory)
    ]
    assert mk.policy_loss(models, plan).values == pytest.approx(0, abs=1e-12)
    loss = mk.policy_loss(models, [0, 0, 0, 0]).values
    own = mk.evaluate_horizon(models, [0, 0, 0, 0]).values
    assert loss == pytest.approx(mk.solve_horizon(models).values - own)


def test_the_questions_are_about_the_horizon():
    def year(dying):
        rows = [("alive", "wait", "alive", 1 - dying, 1), ("alive", "wait", "dead", dying, 1)]
        return mk.MDP.from_rows(rows, discount=0.5, start="alive")

    models = [year(0.1), year(0.2), year(0.5)]
    assert dict(mk.ending_chances(models, None)) == pytest.approx({"dead": 0.64})
    assert "Not yet ended: 0.36" in repr(mk.ending_chances(models, None))
    assert mk.expected_steps(models, None).start_value == pytest.approx(2.62)
    assert mk.long_run_distribution(models, None)["alive"] == pytest.approx(2.62 / 3)
    plan = mk.solve_horizon(models[0], 2)
    assert mk.ending_chances(models[0], plan)["dead"] == pytest.approx(0.19)


def test_one_policy_in_one_model_tends_to_its_value_without_a_horizon():
    for mdp in mk.problems.beam_grid(), mk.problems.perishable_inventory(2, max_order=3):
        mdp = mdp.replace(discount=0.5)
        policy = mk.Policy.uniform(mdp)
        result = mk.evaluate_horizon(mdp, policy, 60, keep="first")
        assert result.values == pytest.approx(mk.evaluate(mdp, policy).values, rel=1e-7)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda m: mk.evaluate_horizon(m), "has a choice of actions"),
        (lambda m: mk.evaluate_horizon(m[0], [0] * 4), "horizon is missing"),
        (lambda m: mk.evaluate_horizon(m, [0] * 4, 9), "5 models for 9 steps"),
        (lambda m: mk.evaluate_horizon(m, mk.solve_horizon(m[0], 3)), "covers 3 steps, not 5"),
        (lambda m: mk.evaluate_horizon(m, [0] * 4, weights=[1, 1]), "each of the 5 steps"),
        (lambda m: mk.evaluate_horizon(m, [{0: 0}] * 5), "no action for state 1"),
        (lambda m: mk.evaluate_horizon(m.replace(start=None), [0] * 4).trace(), "no start"),
        (lambda m: mk.solve(m), "solve_horizon"),
        (lambda m: mk.StepModels.from_arrays(np.ones((2, 1, 1)), [1, 1], discount=1), "first two"),
        (
            lambda m: mk.StepModels.from_arrays([[[1]], [[0.5]]], 0, discount=1),
            "Step 1: The probabilities of action 0 in state 0 sum to 0.5",
        ),
    ],
)
def test_bad_input_is_refused(call, words):
    with pytest.raises(mk.ModelError, match=words):
        call(changing(0)[0])
