"""Learning where steps take time, against closed forms and the planner."""

import math

import numpy as np
import pytest

import mdpkit as mk
from tests.support.applications import MAINTENANCE, QUEUE, random_arrays

SETTLING = {"step_size": mk.Exponential(0.2, 1 - 1e-5, end=2e-4), "explore": mk.EpsilonGreedy(1)}


def table(tmp_path, text):
    (path := tmp_path / "model.csv").write_text(text)
    return mk.load(path, discount=1)


def test_a_step_is_discounted_over_its_duration():
    mdp = mk.MDP.from_rows(
        [("a", "go", "b", 1, 3)],
        durations=2,
        cost_rate=5,
        terminal={"b": 8},
        discount=0.5,
        start="a",
    )
    run = mk.learn(mdp, mk.QLearning(step_size=1.0), steps=1)
    assert run.value("a") == pytest.approx(3 + 5 * 0.75 / math.log(2) + 8 / 4)
    assert run.accumulated_reward == 3 + 5 * 2 + 8


@pytest.mark.parametrize("rates", [False, True])
def test_q_learning_finds_the_planners_values_and_resumes(rates, tmp_path):
    rng = np.random.default_rng(1)
    chances, rewards, _ = random_arrays(rng)
    options = {"reward_rate": rewards[::-1], "discount": 0.5}
    options |= {"rates": True} if rates else {"durations": rng.integers(1, 8, chances.shape) / 4}
    mdp, learner = mk.MDP.from_arrays(chances, rewards, **options), mk.QLearning(**SETTLING)
    run = mk.learn(mdp, learner, steps=1_000_000)
    assert run.values == pytest.approx(mk.solve(mdp).values, rel=0.02)
    mk.learn(mdp, learner, steps=1_000_000, pause_at=999).save(tmp_path / "run.npz")
    assert (mk.load_run(tmp_path / "run.npz", mdp).resume().values == run.values).all()
    with pytest.raises(mk.ModelError, match="another environment"):
        mk.load_run(tmp_path / "run.npz", mk.MDP.from_arrays(chances, rewards, discount=0.5))


@pytest.mark.parametrize(("text", "gain"), [(MAINTENANCE, 95 / 219), (QUEUE, 14 / 19)])
def test_the_learned_gain_is_per_unit_of_time(text, gain, tmp_path):
    run = mk.learn(table(tmp_path, text), mk.DifferentialQLearning(**SETTLING), steps=2_000_000)
    assert run.gain == pytest.approx(gain, rel=0.03)


@pytest.mark.parametrize("learner", [mk.DynaQ(), mk.PrioritizedSweeping(), mk.UCRL2()])
def test_learners_that_count_steps_refuse(learner, tmp_path):
    with pytest.raises(
        mk.ModelError, match="counts steps, so it cannot use this model's durations"
    ):
        mk.learn(table(tmp_path, QUEUE).replace(discount=0.9), learner, steps=10)
