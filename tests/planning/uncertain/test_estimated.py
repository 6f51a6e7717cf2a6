"""What is said of a model that was estimated from a log."""

import numpy as np
import pytest
from scipy import stats

import mdpkit as mk

COIN = [("s", "toss", 1, "won", True)] * 12 + [("s", "toss", 0, "lost", True)] * 8
LOG = [("ok", "run", 5, "ok")] * 9 + [("ok", "run", 5, "worn"), ("worn", "fix", -9, "ok")] * 3


def test_the_interval_of_a_coin_is_that_of_the_beta_posterior():
    found = mk.solve(mk.estimate(COIN, discount=1, prior=0, start="s"))
    assert found.interval() == pytest.approx(stats.beta(12, 8).interval(0.95), abs=0.02)
    assert found.interval("s", 0.5) == pytest.approx(stats.beta(12, 8).interval(0.5), abs=0.02)


def test_the_interval_of_a_random_reward_is_students():
    paid = [3.0, 5, 4, 8, 1, 6, 2, 7]
    log = [("s", "go", x, "end", True) for x in paid]
    found = mk.solve(mk.estimate(log, discount=1, prior=0, minimize=True))
    assert found.interval("s") == pytest.approx(
        stats.t(7, 4.5, stats.sem(paid)).interval(0.95), abs=0.3
    )


def test_an_outcome_that_was_never_seen_is_allowed_for():
    log = [("ok", "run", 1, "ok")] * 10 + [("broken", "wait", 0, "broken")]
    low, high = mk.solve(mk.estimate(log, discount=0.9)).interval("ok")
    assert low < 6 and 10 <= high < 15


@pytest.mark.parametrize(
    "answer",
    [
        mk.solve,
        mk.solve_average,
        lambda m: mk.solve_horizon(m, 3, keep="first"),
        lambda m: mk.evaluate(m, mk.Policy.uniform(m)),
        lambda m: mk.evaluate_horizon(m, horizon=3),
    ],
)
def test_every_objective_shows_its_interval_unasked(answer):
    found = answer(mk.estimate(LOG, discount=0.9, start="ok"))
    low, high = found.to_dict()["intervals"]["start"]
    assert low < found.start_value < high and "95% low" in str(found)


def test_a_prior_adds_to_every_count():
    mdp = mk.estimate(LOG, discount=0.9, prior=1)
    assert mdp.outcomes("worn", "fix") == [("ok", 4 / 5, -9), ("worn", 1 / 5, -9)]
    assert mdp.count("worn", "fix", "worn") == 0


def test_declared_states_keep_their_order_even_if_never_seen():
    mdp = mk.estimate(LOG, discount=0.9, states=["scrap", "worn", "ok", "new"], terminal=["scrap"])
    assert list(mdp.states) == ["scrap", "worn", "ok", "new"] and mdp.never_left == ("new",)
    assert mk.solve(mdp).value("ok") == pytest.approx(
        mk.solve(mk.estimate(LOG, discount=0.9)).value("ok")
    )
    with pytest.raises(mk.ModelError, match="'worn', which states="):
        mk.estimate(LOG, discount=0.9, states=["ok"])


def test_a_coins_confidence_bound_fails_as_seldom_as_it_says():
    def bound(wins):
        log = [COIN[0]] * wins + [COIN[-1]] * (20 - wins)
        mdp = mk.estimate(log, discount=1, states=["s", "won", "lost"], terminal=["won", "lost"])
        return mk.solve_robust(mdp, confidence=0.9, reward_range=(0, 1)).value("s")

    bounds = np.array([bound(wins) for wins in range(21)])
    failures = [
        stats.binom(20, p).pmf(np.flatnonzero(bounds > p)).sum() for p in np.linspace(0, 1, 50)
    ]
    assert max(failures) <= 0.1 and bounds[-1] > 0.6


def test_confidence_refuses_a_log_that_lost_steps():
    mdp = mk.estimate([*LOG, ("ok", "run", 0, "gone")], discount=0.9, never_left="drop")
    with pytest.raises(mk.ModelError, match="needs every step"):
        mk.solve_robust(mdp, confidence=0.95)


def test_confidence_allows_for_a_state_that_was_never_seen():
    log = [("ok", "run", 1, "ok")] * 20 + [("ok", "rest", 0, "ok")]
    mdp = mk.estimate(log, discount=0.9)
    found = mk.solve_robust(mdp, confidence=0.95)
    # A trap that pays nothing, entered with chance 0.1, stays hidden in 12% of such logs.
    assert 1 < found.value("ok") < 1 / (1 - 0.9 * 0.9)
    assert mk.evaluate(found.worst_case, found.policy).values == pytest.approx(found.values)
    assert mk.evaluate_robust(mdp, found, confidence=0.95).values == pytest.approx(found.values)
