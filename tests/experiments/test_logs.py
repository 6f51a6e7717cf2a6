"""What a log says about a policy is right about as often as its interval claims."""

import numpy as np
import pandas
import pytest

import mdpkit as mk
from tests.support.learning import random_mdp, random_policy

MDP = random_mdp(4, discount=0.9, ends=0.25, start={0: 0.5, 1: 0.5})
TARGET, BEHAVIOR = random_policy(MDP, 1), mk.Policy.uniform(MDP)


def log(seed, episodes=150):
    return mk.simulate(MDP, episodes=episodes, seed=seed, trajectory_length=10**4).trajectory


@pytest.mark.parametrize("behavior", [None, BEHAVIOR], ids=["counted", "importance"])
def test_intervals_hold_the_true_value(behavior):
    truth = mk.evaluate(MDP, TARGET).start_value
    options = {"discount": 0.9, "behavior": behavior, "confidence": 0.8}
    found = [mk.evaluate_log(log(seed), TARGET, **options) for seed in range(100)]
    assert 0.7 <= np.mean([x.low < truth < x.high for x in found]) <= 0.92


def test_a_learned_policy_is_good_and_its_interval_is_honest():
    best, held, losses = mk.solve(MDP).start_value, [], []
    for seed in range(60):
        learned = mk.learn_from_log(log(seed), discount=0.9, confidence=0.8)
        truth = mk.evaluate(MDP, learned.policy).start_value
        held.append(learned.low < truth < learned.high)
        losses.append(best - truth)
    assert 0.68 <= np.mean(held) <= 0.95
    assert np.mean(losses) < 0.05 * mk.policy_loss(MDP, BEHAVIOR).start_value


def test_a_file_gives_the_same_as_rows_and_the_estimate_is_the_counted_models(tmp_path):
    steps = log(0)
    frame = pandas.DataFrame(steps).rename(columns={"cut": "truncated"})
    frame.to_csv(tmp_path / "log.csv", index=False)
    found = mk.evaluate_log(tmp_path / "log.csv", TARGET, discount=0.9, start=1)
    counted = mk.evaluate(mk.estimate(steps, discount=0.9), dict(TARGET))
    assert found.mean == pytest.approx(counted.value(1))
    assert found.to_frame().high.item() == found.to_dict()["high"] > found.mean


def test_what_the_log_cannot_tell_is_refused():
    steps = [("s", "safe", 1, "end", True)] * 20
    with pytest.raises(mk.ModelError, match=r"never shows, most of all in state 's'"):
        mk.evaluate_log(steps, {"s": "bold"}, discount=1)
    with pytest.raises(mk.ModelError, match="behavior never does"):
        mk.evaluate_log(steps, {"s": "bold"}, behavior={"s": "safe"}, discount=1)
    with pytest.raises(mk.ModelError, match="may never finish"):
        mk.evaluate_log([("s", "stay", 1, "s")] * 9, {"s": "stay"}, discount=1)
    rarely = mk.evaluate_log(steps, {"s": {"safe": 0.99, "bold": 0.01}}, discount=0.5)
    assert (rarely.low, rarely.high) == pytest.approx((0.99, 1.01)) and rarely.notes


def test_a_log_of_many_scattered_states_needs_no_factorisation():
    rng = np.random.default_rng(0)
    states = np.append(np.tile(np.arange(20_000), 2), rng.integers(20_000, size=60_000))
    frame = pandas.DataFrame({"state": states[:-1], "reward": 1.0, "next_state": states[1:]})
    found = mk.evaluate_log(frame.assign(action="go"), lambda state: "go", discount=0.9)
    assert (found.low, found.high) == pytest.approx((10, 10))


def test_a_loop_that_the_policy_never_reaches_does_not_count():
    rows = [("s", "go", 3, "end", True)] * 5 + [("far", "go", 1, "far", False)]
    found = mk.evaluate_log(rows, lambda state: "go", discount=1, start="s")
    assert found.mean == pytest.approx(3)


def test_one_step_says_nothing_of_the_spread_and_unmarked_endings_are_pointed_out():
    found = mk.evaluate_log([("s", "go", 3, "end", True)], {"s": "go"}, discount=1)
    assert (found.low, found.mean, found.high) == (-np.inf, 3, np.inf)
    with pytest.raises(mk.ModelError, match="column called ended"):
        mk.learn_from_log([("s", "go", 3, "end")] * 20, discount=1)
