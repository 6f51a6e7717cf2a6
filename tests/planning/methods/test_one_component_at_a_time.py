"""The pass that solves a model as it stands, and the search that shows an ending to be certain."""

import random
from itertools import pairwise

import numpy as np
import pytest

import mdpkit as mk
from mdpkit.planning.bellman.problem import Problem
from mdpkit.planning.goal import Goal
from mdpkit.planning.methods import topological
from tests.support import exact
from tests.support.checks import assert_within_bounds
from tests.support.paths import as_if_large

ONE_PASS = ("one strong component at a time",)


def random_rows(rng, rewards):
    n, rows = rng.randint(1, 4), []
    for state in range(n):
        for action in "ab"[: rng.randint(1, 2)]:
            weights, reward = rng.choices([1, 2, 7], k=rng.randint(1, 2)), rng.choice(rewards)
            rows += [(state, action, rng.randint(0, n), w / sum(weights), reward) for w in weights]
    return rows


@pytest.mark.parametrize("is_copied", [False, True])
@pytest.mark.parametrize("rewards", [[0, 0, 1], [0, 0, -1], [0, 0, 1, -1, -2.5]])
def test_whatever_the_loops_an_answer_is_true_and_most_models_get_one(
    monkeypatch, rewards, is_copied
):
    monkeypatch.setattr(topological, "LARGE_COMPONENT", 0 if is_copied else 1000)
    monkeypatch.setattr(topological, "FEW_RETURNS", 1)
    rng, finite, answered = random.Random(0), 0, 0
    for rows in (random_rows(rng, rewards) for _ in range(80)):
        mdp, model = mk.MDP.from_rows(rows, discount=1), exact.build(rows)
        truth = exact.optimise(model, "total", 1, None)[0]
        is_finite = truth is not None and np.isfinite([*map(float, truth.values())]).all()
        answer = topological.optimise_topologically(Problem.of(mdp), goal := Goal(), 0.0)
        finite, answered = finite + is_finite, answered + bool(answer)
        if answer:
            assert is_finite
            solution = mk.Solution.of(mdp, answer, goal)
            assert_within_bounds(solution, truth)
            assert_within_bounds(solution, exact.evaluate(model, solution.policy, "total"))
    assert answered > 0.7 * finite > 20


def test_a_loop_that_loses_is_infinite_where_missing_the_target_is():
    rows = [("s", "stay", "s", 1, -1), ("s", "go", "end", 1, 1)]
    with as_if_large():
        solution = mk.solve(mk.MDP.from_rows(rows, discount=1).replace(must_terminate=True))
    assert solution.value("s") == np.inf


def test_a_round_that_seldom_succeeds_is_summed_as_a_geometric_series():
    rows = [(here, "on", there, 1, 1) for here, there in pairwise(range(1300))]
    rows += [(1299, "on", 0, 0.9, 1), (1299, "on", "end", 0.1, 1)]
    solution = mk.solve(mk.MDP.from_rows(rows, discount=1, minimize=True))
    assert solution.route.methods == ONE_PASS
    assert abs(solution.value(0) - 13_000) <= solution.error_bound < 2e-4


def test_a_goal_that_is_certain_has_a_chance_of_exactly_one():
    rows = [(s, "try", t, 0.5, 0) for s in range(2000) for t in (s, s + 1)]
    rows += [(s, "quit", "lost", 1, 0) for s in range(2000)]
    solution = mk.solve(mk.MDP.from_rows(rows, discount=1, terminal={2000: 1, "lost": 0}))
    assert solution.route.methods == ONE_PASS
    assert {solution.value(s) for s in range(2000)} == {1}


@pytest.mark.parametrize("shortcut", [0, 1e-9])
def test_a_policy_that_only_has_to_arrive_does_not_wait_for_rare_luck(shortcut):
    """Both actions can move either way, and may jump to the goal, so paths cannot part them."""
    rows = [
        (s, action, t, chance, 0)
        for s in range(1, 1500)
        for action, down in [("away", 0.2), ("towards", 0.8)]
        for t, chance in [(s - 1, down), (min(s + 1, 1499), 1 - down - shortcut), (0, shortcut)]
    ]
    mdp = mk.MDP.from_rows(rows, discount=1, terminal={0: 1})
    solution = mk.solve(mdp)
    assert (solution.values == 1).all() and solution.error_bound == 0
    assert mk.expected_steps(mdp, solution.policy).values.max() < 1500 / 0.6 + 1
