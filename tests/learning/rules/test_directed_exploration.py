"""The learners that seek out what they have not seen."""

from dataclasses import dataclass

import numpy as np
import pytest

import mdpkit as mk
from tests.support.learning import random_mdp, ring

PLANNERS = [mk.PosteriorSampling(), mk.UCRL2()]


@pytest.mark.parametrize("learner", [mk.PrioritizedSweeping(), mk.PosteriorSampling()], ids=str)
def test_the_far_reward_is_found_without_a_hint(learner):
    river = mk.problems.river_swim()
    study = mk.compare(river, learner, steps=5000, seeds=range(500, 560), record_every=5000)
    assert (study.columns["loss"] < 1e-6).mean() >= 0.95


@pytest.mark.parametrize("learner", PLANNERS, ids=str)
def test_regret_grows_more_slowly_than_time(learner):
    river, steps = mk.problems.river_swim(), 400_000
    study = mk.compare(river, learner, steps=steps, seeds=4, record_every=steps // 4)
    first, *_, last = study.curves("regret")["mean"]
    assert first < last < 2 * first


@pytest.mark.parametrize("learner", PLANNERS, ids=str)
@pytest.mark.parametrize(("discount", "ends"), [(0.8, 0.1), (0.8, 0), (1, 0.2)])
def test_what_is_reported_is_the_optimum_of_the_counted_model(learner, discount, ends):
    mdp = random_mdp(3, discount, ends, minimize=True)
    run = mk.learn(mdp, learner, steps=3000, trajectory_length=3000, record_every=3000)
    counted = mk.solve(mk.estimate(run.trajectory, discount=discount, minimize=True))
    for state in range(4):
        assert run.value(state) == pytest.approx(counted.value(state), abs=1e-6)


@pytest.mark.parametrize("learner", PLANNERS, ids=str)
def test_without_a_discount_or_an_end_they_seek_the_best_gain(learner):
    river = mk.problems.river_swim(discount=1)
    assert mk.compare(river, learner, steps=30_000, seeds=2).columns["loss"][..., -1].max() < 1e-5


def test_what_they_cannot_use_is_refused():
    with pytest.raises(mk.ModelError, match="cannot use initial"):
        mk.UCRL2(initial=1)
    with pytest.raises(mk.ModelError, match="must know the states"):
        mk.learn(ring(), mk.PosteriorSampling(), steps=10)
    with pytest.raises(mk.ModelError, match=r"reward \S+ is outside reward_range"):
        mk.learn(mk.problems.river_swim(), mk.UCRL2(reward_range=(0, 1)), steps=5000)


def test_a_rule_with_a_bonus_of_its_own_does_not_diverge_before_the_first_reward():
    @dataclass(frozen=True)
    class Curious(mk.Learner):
        def memory(self, q, random):
            return {"paid": q.like(), "steps": 0}

        def update(self, q, step):
            bonus = 0.01 / np.sqrt(step.visits)
            target = step.reward + bonus + step.discount * q.best(step.next_state)
            q.add(step.state, step.action, 0.5 * (target - q.value(step.state, step.action)))
            self.paid.add(step.state, step.action, 1.0)
            self.steps += 1

    run = mk.learn(mk.problems.dyna_maze(), Curious(), steps=2000)
    assert run.memory["steps"] == 2000 and run.values.max() < 1.2
    assert all(counts == run.visits(state) for state, counts in run.memory["paid"].items())


def test_the_gradient_bandit_follows_its_equation():
    run = mk.learn(mk.problems.bandit(arms=3), mk.GradientBandit(), steps=30)
    h, rewards = np.zeros(3), []
    for step in run.trajectory:
        baseline, odds = np.mean(rewards or step.reward), np.exp(h)
        h += 0.1 * (step.reward - baseline) * (np.eye(3)[step.action] - odds / odds.sum())
        rewards.append(step.reward)
    assert list(run.probabilities(0).values()) == pytest.approx(np.exp(h) / np.exp(h).sum())


def test_n_step_prediction_converges_off_policy():
    mdp = random_mdp(2)
    target = mk.solve(mdp).policy.softened(0.5)
    rate = mk.ByVisits(start=0.5, power=0.7)
    learner = mk.NStepTD(target, behavior=mk.Policy.uniform(mdp), n=3, step_size=rate)
    values = mk.learn(mdp, learner, steps=1_000_000).values
    np.testing.assert_allclose(values, mk.evaluate(mdp, target).values, atol=0.06)


@pytest.mark.parametrize(
    "learner",
    [mk.DynaQPlus(), mk.Reinforce(), mk.MonteCarlo(), mk.NStepSarsa(), mk.TrueOnlineSarsa()],
    ids=str,
)
def test_the_defaults_keep_most_of_the_lakes_value(learner):
    lake = mk.from_gymnasium("FrozenLake-v1", discount=0.99)
    study = mk.compare(lake, learner, steps=300_000, seeds=5, record_every=300_000)
    assert np.median(study.columns["loss"]) < 0.25 * mk.solve(lake).start_value


@pytest.mark.parametrize("learner", [mk.ActorCritic(), mk.GradientBandit()], ids=str)
def test_large_rewards_do_not_settle_a_gradient_on_its_first_luck(learner):
    rows = [
        ("s", "safe", "end", 1, 400),
        ("s", "bold", "end", 0.5, 300),
        ("s", "bold", "end", 0.5, 900),
    ]
    bet = mk.MDP.from_rows(rows, discount=1)
    assert {mk.learn(bet, learner, steps=2000, seed=seed).action("s") for seed in range(20)} == {
        "bold"
    }


@pytest.mark.parametrize("learner", [mk.Reinforce(), mk.MonteCarlo()], ids=str)
def test_the_defaults_get_past_the_cliff(learner):
    options = {"steps": 10**6, "record_every": 10**6, "max_steps": 1000, "metrics": "loss"}
    assert (
        np.median(mk.compare(mk.problems.cliff(), learner, seeds=3, **options).columns["loss"]) < 7
    )
