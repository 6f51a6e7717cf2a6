"""Robust planning, against enumeration of nature's corners in exact arithmetic."""

import numpy as np
import pytest

import mdpkit as mk
from tests.support import corners
from tests.support.checks import assert_within_bounds
from tests.support.paths import as_if_large

KINDS = {
    "discounted": (0.9, [0, 1, -1, 2.5, -3, 1e-9, 1e4]),
    "total, every step costs": (1, [-1, -2.5, -0.1]),
    "total, some steps are free": (1, [0, 0, -1, -3]),
    "total, gains": (1, [0, 0, 0, 1]),
    "total, both signs": (1, [0, -1, -3, 2.5]),
}
LIMITS = [
    {"interval": 0.05},
    {"interval": 0.3},
    {"l1": 0.2},
    {"l1": 1},
    {"interval": 0.1, "l1": 0.3},
]
BET = [("s", "bet", "won", 0.5, 10), ("s", "bet", "lost", 0.5, 0), ("s", "sell", "won", 1, 4)]


def agrees_with_corners(kind, seed):
    (discount, rewards), rng = KINDS[kind], np.random.default_rng(seed)
    rows, limits, optimistic = corners.random_rows(rng, rewards), LIMITS[seed % 5], seed % 3 == 0
    choices, pick = corners.choices_of(rows, **limits), max if optimistic else min
    if (truth := corners.best_values(choices, discount, pick)) is None:
        return "undefined"
    try:
        with as_if_large(seed % 4 == 1):
            mdp = mk.MDP.from_rows(rows, discount=discount)
            found = mk.solve_robust(mdp, optimistic=optimistic, **limits)
    except mk.PrecisionError as error:
        if error.partial.error_bound < np.inf:
            assert_within_bounds(error.partial, truth)
        return "refused"
    assert_within_bounds(found, truth)
    assert_within_bounds(found, corners.policy_values(choices, dict(found.policy), discount, pick))
    again = mk.evaluate(found.worst_case, found.policy).values
    np.testing.assert_allclose(again, found.values, rtol=1e-7, atol=2 * found.error_bound)
    return "agrees"


@pytest.mark.parametrize("kind", KINDS)
def test_values_and_policies_match_enumeration(kind):
    verdicts = [agrees_with_corners(kind, seed) for seed in range(15)]
    assert "refused" not in verdicts and verdicts.count("agrees") > 10


@pytest.mark.parametrize("seed", range(10))
def test_a_horizon_matches_exact_induction(seed):
    rows = corners.random_rows(np.random.default_rng(seed), [0, 1, -2, 0.1])
    mdp, limits = mk.MDP.from_rows(rows, discount=1), LIMITS[seed % 5]
    plan = mk.solve_robust(mdp, horizon=4, **limits)
    truth = corners.horizon_values(corners.choices_of(rows, **limits), mdp.states, 1, 4)
    assert_within_bounds(plan, truth)
    assert_within_bounds(mk.evaluate_robust(mdp, plan, **limits), truth)
    assert mk.evaluate_horizon(plan.worst_case, plan).values == pytest.approx(plan.values)


def test_nature_answers_each_action_of_a_mixture():
    found = mk.evaluate_robust(
        mk.MDP.from_rows(BET, discount=1), {"s": {"bet": 0.5, "sell": 0.5}}, l1=0.4
    )
    assert found.value("s") == pytest.approx((3 + 4) / 2)


def test_for_costs_the_worst_case_is_the_dearest():
    mdp = mk.MDP.from_rows(BET[:2], discount=1, minimize=True)
    assert mk.solve_robust(mdp, interval=0.1).value("s") == pytest.approx(6)
    assert mk.solve_robust(mdp, interval=0.1, optimistic=True).value("s") == pytest.approx(4)


def test_a_table_brings_its_own_intervals(tmp_path):
    (path := tmp_path / "bet.csv").write_text(
        "state,action,next state,low,high,reward\ns,bet,won,0.3,0.8,10\ns,bet,lost,0.1,0.6,0\n"
    )
    found = mk.solve_robust(mk.load(path, discount=1))
    assert found.value("s") == pytest.approx(4) and str(found).startswith("Worst case")


def test_a_dead_end_counts_unless_nature_helps_to_miss_it():
    rows = [("s", "go", "pit", 0.1, 0), ("s", "go", "end", 0.9, 5), ("s", "stay", "end", 1, 1)]
    mdp = mk.MDP.from_rows([*rows, ("pit", "go", "pit", 1, -np.inf)], discount=0.9)
    assert mk.solve_robust(mdp, interval=0.1).value("s") == pytest.approx(1)
    assert mk.solve_robust(mdp, interval=0.1, optimistic=True).value("s") == pytest.approx(5)


def test_a_large_forest_meets_the_fire_of_its_limit():
    found = mk.solve_robust(mk.problems.forest(2000, fire=0.1), interval=0.05)
    assert found.values == pytest.approx(mk.solve(mk.problems.forest(2000, fire=0.15)).values, 1e-7)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({}, "Say how far"),
        ({"interval": -1}, "interval must be"),
        ({"confidence": 0.9}, "needs the counts"),
        ({"l1": 0.1, "final": 3}, "needs a horizon"),
    ],
)
def test_bad_settings_are_named(settings, words):
    with pytest.raises(mk.ModelError, match=words):
        mk.solve_robust(mk.problems.forest(), **settings)


def test_a_pomdp_is_refused_by_name():
    with pytest.raises(mk.ModelError, match="POMDP"):
        mk.solve_robust(mk.problems.tiger(), l1=0.1)


DRN = """@type: MDP
@value_type: double-interval
@parameters

@reward_models
time steps
@model
state 0 [0, 0] init
	action go [[5, 5], [1, 1]]
		0 : [0.2, 3/4]
		1 : [0.1, 0.9]
state 1 [0, 0] done
	action stay [[0, 0], 0]
		1 : 1
"""


def test_an_interval_file_of_storms_is_read(tmp_path):
    (path := tmp_path / "model.drn").write_text(DRN)
    mdp = mk.load(path, query='R{"steps"}min=? [F "done"]')
    assert mk.solve_robust(mdp).start_value == pytest.approx(4)
    assert mk.solve_robust(mdp, optimistic=True).start_value == pytest.approx(1.25)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("[0.1, 0.9]", "[0.1, 0.2]", "lines 10-11: the intervals of .* hold no distribution"),
        ("[1, 1]", "[1, 2]", "line 9: this reward is an interval"),
        ("[0.1, 0.9]", "[0.1]", "line 11"),
    ],
)
def test_a_fault_in_an_interval_file_is_placed(tmp_path, old, new, words):
    (path := tmp_path / "model.drn").write_text(DRN.replace(old, new))
    with pytest.raises(mk.ModelError, match=words):
        mk.load(path, reward="steps", target="done")


def test_tied_outcomes_at_their_low_limits_leave_a_tiny_chance_its_digits(tmp_path):
    rows = ["s,go,a,1e-12,0.1,1", "s,go,b,1e-12,0.1,1", "s,go,c,0.5,1,0"]
    (path := tmp_path / "rare.csv").write_text(
        "\n".join(["state,action,next,low,high,reward", *rows])
    )
    assert mk.solve_robust(mk.load(path, discount=1)).value("s") == pytest.approx(2e-12, 1e-8, 0)
