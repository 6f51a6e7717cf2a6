"""Metrics of the steps taken, fresh environments, and runs that diverge."""

import numpy as np
import pytest

import mdpkit as mk
from tests.support.learning import ring

RANDOM = mk.QLearning(explore=mk.EpsilonGreedy(1))


def test_each_seed_gets_its_own_bandit_and_the_regret_of_its_own_pulls(tmp_path):
    options = {"steps": 30, "seeds": [3, 8], "record_every": 10, "folder": tmp_path}
    for _ in range(2):
        study = mk.compare(lambda seed: mk.problems.bandit(seed=seed), RANDOM, **options)
        for k, seed in enumerate([3, 8]):
            env = mk.problems.bandit(seed)
            values = env.reveal().rows.rewards
            arms = np.array(
                [s.action for s in mk.learn(env, RANDOM, steps=30, seed=seed).trajectory]
            )
            regret = np.cumsum(values.max() - values[arms])[9::10]
            np.testing.assert_allclose(study.columns["regret"][0, k], regret)
            best = (arms == values.argmax()).reshape(3, 10).mean(1)
            np.testing.assert_allclose(study.columns["optimal_action"][0, k], best)


def test_a_problem_that_was_not_called_does_not_get_the_seed():
    with pytest.raises(mk.ModelError, match="call it"):
        mk.compare(mk.problems.gambler, RANDOM, steps=5)


def test_in_an_endless_process_regret_is_the_gain_that_was_missed():
    river, steps = mk.problems.river_swim(), 20_000
    # The best policy's chain has the weights 1, 3, 9, 27, 81 and 243/7, and pays 3,000 in the last.
    gain = 3000 * (243 / 7) / (121 + 243 / 7)
    idle = mk.QLearning(initial=lambda s: {"left": 1e9}, step_size=0, explore=mk.EpsilonGreedy(0))
    study = mk.compare(river, idle, steps=steps, seeds=1)
    assert study.summary("regret")["mean"].item() == pytest.approx(steps * (gain - 5), rel=0.002)
    assert study.summary("optimal_action")["mean"].item() == 0


def test_regret_follows_states_that_are_found_as_they_occur():
    moves = [
        (s, a, (s + k * a) % 6, p)
        for s in range(6)
        for a in (-1, 1)
        for k, p in ((1, 0.8), (-1, 0.2))
    ]
    rows = [(s, a, t, p / (1 + (t == 3)), 1 if t == 3 else -0.1) for s, a, t, p in moves]
    rows += [(s, a, "end", p / 2, 1) for s, a, t, p in moves if t == 3]
    best = mk.solve(mk.MDP.from_rows(rows, discount=0.9, start=0))
    steps = mk.learn(ring(), RANDOM, steps=30).trajectory
    gaps = np.cumsum([best.value(s.state) - best.q(s.state)[s.action] for s in steps])
    study = mk.compare(ring(), RANDOM, steps=30, seeds=1, model=best.mdp, metrics="regret")
    np.testing.assert_allclose(study.columns["regret"].ravel(), gaps, atol=1e-6)
    assert "loss" not in study.columns


def test_a_diverged_run_is_recorded_at_its_worst_and_drawn(tmp_path):
    baird = mk.problems.baird()
    options = {"behavior": baird.behavior, "features": baird.features, "initial": baird.weights}
    grid = mk.vary(mk.TD(baird.target, **options), step_size=[1e-4, 0.5])
    study = mk.compare(baird, grid, steps=5000, seeds=3, folder=tmp_path)
    assert study.summary("diverged")["mean"].tolist() == [0, 1]
    assert "diverged in 3 of 3 seeds" in repr(study)
    frame = study.to_frame()
    assert (np.isinf(frame.value_error) == frame.diverged).all() and not frame.diverged[150]
    assert frame.step.tolist() == list(range(100, 5001, 100)) * 6

    ax = mk.plot.curves(study, "value_error")
    (marks,) = [line for line in ax.lines if line.get_marker() == "^"]
    assert marks.get_xdata()[-1] == 5000 and marks.get_color() == ax.lines[1].get_color()
    assert "infinite in some seeds" in [text.get_text() for text in ax.get_legend().get_texts()]
