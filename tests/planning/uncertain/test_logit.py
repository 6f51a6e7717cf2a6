"""Logit planning, and fitting rewards to choices."""

from decimal import Decimal, localcontext
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mdpkit as mk
from mdpkit.planning.goal import Goal
from mdpkit.planning.logit.choices import count_choices
from mdpkit.planning.logit.likelihood import Likelihood
from tests.support import corners
from tests.support.paths import as_if_large

BUSES = Path(__file__).parents[4] / "shared/data/applications/rust_group4.csv"
TRIP = [("home", "walk", "work", 1, 0), ("home", "bus", "work", 1, 0)]
RIDES = [("home", "walk")] * 30 + [("home", "bus")] * 10


def engines(n=90, discount=0.9999):
    rises = np.array([1682, 2555, 55]) / 4292
    rows = [
        (s, a, min(s * (1 - a) + rise, n - 1), p, 0)
        for s in range(n)
        for a in (0, 1)
        for rise, p in enumerate(rises)
    ]
    measures = {"RC": lambda s, a: a, "theta": lambda s, a: 0.001 * s * (1 - a)}
    return mk.MDP.from_rows(rows, measures=measures, minimize=True, discount=discount)


def in_forty_digits(mdp, temperature, sweeps):
    with localcontext(prec=40):
        v, t = dict.fromkeys(mdp.states, Decimal(0)), Decimal(temperature)

        def q(s, a):
            own = [
                (Decimal(p), Decimal(r) + Decimal(mdp.discount) * v[x])
                for x, p, r in mdp.outcomes(s, a)
            ]
            return sum(p * worth for p, worth in own) / sum(p for p, _ in own)

        for _ in range(sweeps):
            for s in set(mdp.states) - set(mdp.terminal_states):
                top = max(worths := [q(s, a) for a in mdp.actions(s)])
                v[s] = top + t * sum(((x - top) / t).exp() for x in worths).ln()
    return v


@pytest.mark.parametrize("seed", range(12))
def test_values_are_within_their_bounds(seed):
    rows = corners.random_rows(np.random.default_rng(seed), [0, 0, 1, -2.5, 1e-9, 1e5])
    mdp, temperature = mk.MDP.from_rows(rows, discount=0.5), [1e-3, 1, 50][seed % 3]
    with as_if_large(seed % 2):
        found = mk.solve(mdp, temperature=temperature)
    truth = in_forty_digits(mdp, temperature, 130)
    for state, value, error in zip(mdp.states, found.values, found.errors, strict=True):
        assert abs(Decimal(value) - truth[state]) <= Decimal(error) + Decimal("1e-30")


def test_a_total_is_the_log_of_the_sum_over_paths():
    mdp = mk.MDP.from_rows(
        [("a", "loop", "a", 1, 1), ("a", "go", "end", 1, 2)], discount=1, minimize=True
    )
    found = mk.solve(mdp, temperature=1)
    assert found.value("a") == pytest.approx(2 + np.log(1 - np.exp(-1)), 1e-10)
    assert found.policy["a"]["loop"] == pytest.approx(np.exp(-1))


def test_a_total_that_entropy_makes_infinite_is_refused():
    rows = [("a", x, "a", 1, -0.1) for x in "xy"] + [("a", "go", "end", 1, 0)]
    with pytest.raises(mk.PrecisionError, match="Lower the temperature"):
        mk.solve(mk.MDP.from_rows(rows, discount=1), temperature=1)


def test_a_factored_model_agrees_with_its_stored_copy():
    grid = np.linspace(0, 5, 60)
    mdp = mk.FactoredMDP(
        states={"wealth": grid, "income": mk.tauchen(5, persistence=0.5, deviation=0.3)},
        actions={"saved": grid},
        reward=lambda wealth, income, saved: np.where(
            wealth + income > saved, np.sqrt(abs(wealth + income - saved)), -np.inf
        ),
        transitions={"wealth": lambda saved: saved},
        discount=0.95,
    )
    found, stored = (mk.solve(x, temperature=0.1) for x in (mdp, mdp.stored()))
    assert not mdp.if_small and np.isinf(found.values).any()
    assert found.values == pytest.approx(stored.values, 1e-7)
    assert found.policy[mdp.states[152]] == pytest.approx(stored.policy[mdp.states[152]], abs=1e-5)
    assert "Logit policy" in str(found) and len(found.to_dict()["policy"]) == 300


@pytest.mark.parametrize("large", [False, True])
def test_derivatives_match_finite_differences(large, monkeypatch):
    mdp, at = engines(20, 0.95), np.array([2.0, 50.0])
    counts = count_choices(mdp, np.random.default_rng(0).integers([20, 2], size=(200, 2)))
    if large:
        monkeypatch.setattr("mdpkit.planning.logit.newton._FILL", 0.01)
    with as_if_large(large):
        whole, steps = Likelihood(mdp, counts, Goal()), 1e-3 * np.eye(2)
        gradient, information = (point := whole.at(at)).gradient, point.information
        slopes = [whole.at(at + h).log_likelihood - whole.at(at - h).log_likelihood for h in steps]
        bends = [whole.at(at - h).gradient - whole.at(at + h).gradient for h in steps]
    assert gradient == pytest.approx(np.array(slopes) / 2e-3, 1e-5)
    assert information == pytest.approx(np.array(bends) / 2e-3, 1e-4)


@pytest.mark.skipif(not BUSES.exists(), reason="Rust's data are not part of the project.")
def test_rusts_estimates_are_reproduced():
    fit = mk.fit_rewards(engines(), pd.read_csv(BUSES).query("period > 0"))
    assert fit.weights == pytest.approx({"RC": 10.075, "theta": 2.293}, abs=1e-3)
    assert fit.log_likelihood == pytest.approx(-163.584, abs=1e-3)
    assert fit.solution.error_bound < 1e-5


def test_one_choice_has_the_closed_form_of_a_binary_logit(tmp_path):
    (path := tmp_path / "rides.csv").write_text("state,action,count\nhome,walk,30\nhome,bus,10\n")
    fit = mk.fit_rewards(mk.MDP.from_rows(TRIP, measures={"fare": [0, 2]}, discount=1), path)
    assert fit.weights["fare"] == pytest.approx(np.log(1 / 3) / 2)
    assert fit.standard_errors["fare"] == pytest.approx(np.sqrt(1 / 30 + 1 / 10) / 2)
    assert fit.solution.policy["home"]["bus"] == pytest.approx(0.25)


@pytest.mark.parametrize(
    ("measures", "choices", "words"),
    [
        ({"fare": [0, 2], "seat": [1, 4]}, RIDES, "tell the weights of 'fare', 'seat' apart"),
        ({"fare": [0, 2], "rain": [1, 1]}, RIDES, "nothing of the weight of 'rain'"),
        ({"fare": [0, 2]}, RIDES[:30], "No finite weight of 'fare'"),
        ({"fare": [0, 2]}, [("home", "fly")], "'fly', which is not available in state 'home'"),
        ({"fare": [0, 2]}, [], "no choices"),
        ({}, RIDES, "has none"),
    ],
)
def test_what_cannot_be_fitted_is_named(measures, choices, words):
    with pytest.raises(mk.ModelError, match=words):
        mk.fit_rewards(mk.MDP.from_rows(TRIP, measures=measures, discount=1), choices)
