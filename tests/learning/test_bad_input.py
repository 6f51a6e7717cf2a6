import inspect

import gymnasium
import numba
import numpy as np
import pytest

import mdpkit as mk
from tests.support.learning import random_mdp, ring

MDP = random_mdp(0)


def failing_at_step_3(*result, **options):
    def step(time, action, rng):
        return result if time == 2 else (time + 1, 0.0, False)

    return mk.Simulator(lambda rng: 0, step, 2, discount=0.9, **options)


@pytest.mark.parametrize(
    ("env", "message"),
    [
        (failing_at_step_3(3, float("nan"), False), "the reward in state 2 is nan"),
        (failing_at_step_3(3, -np.inf, True), "the reward in state 2 is -inf"),
        (failing_at_step_3(3, None, False), "the reward is None, not a number"),
        (failing_at_step_3(9, 0.0, False, states=5), "the state 9 is outside its space"),
        (failing_at_step_3([3], 0.0, False), r"the state \[3\] is not hashable"),
        (failing_at_step_3(3, 0.0), "step returned"),
    ],
)
def test_faults_of_a_simulator_name_the_step(env, message):
    with pytest.raises(mk.ModelError, match=f"At step 3, {message}"):
        mk.learn(env, steps=10)


def test_a_compiled_simulator_cannot_leave_its_space():
    step = numba.njit(lambda state, action, rng: (state - 1, 0.0, False))
    env = mk.Simulator(numba.njit(lambda rng: 2), step, 2, discount=0.9, states=3)
    with pytest.raises(mk.ModelError, match="At step 3, the state -1 is outside"):
        mk.learn(env, steps=10)
    with pytest.raises(mk.ModelError, match="numbered=True"):
        mk.learn(mk.Simulator(env.reset, step, ["left", "right"], discount=0.9), steps=10)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: mk.QLearning(step_size=1.5), "step_size must be .* from 0 to 1, not 1.5"),
        (lambda: mk.Sarsa(trace_decay=float("nan")), "trace_decay must"),
        (lambda: mk.EpsilonGreedy(mk.Linear(0.2, -0.1)), "At the last step of Linear.*epsilon"),
        (lambda: mk.Softmax(-1), "temperature must"),
        (lambda: mk.QLearning(explore=0.1), r"explore must be EpsilonGreedy\("),
        (lambda: mk.NStepSarsa(n=0), "n must be a whole number"),
        (lambda: mk.DynaQ(features=mk.Tiles()), "cannot use features"),
        (lambda: mk.learn(MDP), "steps= or episodes="),
        (lambda: mk.learn(MDP, steps=5, seed=-1), "seed must"),
        (lambda: mk.learn(MDP, mk.Sarsa, steps=5), r"Call it: Sarsa\(\)"),
        (lambda: mk.learn("grid", steps=5), "needs an MDP, a Simulator"),
        (lambda: mk.learn(MDP, steps=10**12, record_every=1), "snapshots would need"),
        (lambda: mk.learn(MDP, mk.QLearning(initial=np.nan), steps=5), "initial must be finite"),
        (lambda: mk.learn(gymnasium.make("FrozenLake-v1"), steps=5), "discount is missing"),
        (lambda: mk.learn(gymnasium.make("Pendulum-v1"), steps=5, discount=1), "discrete space"),
        (lambda: mk.learn(mk.problems.mountain_car(), steps=5), "features"),
        (lambda: mk.learn(MDP, mk.DifferentialQLearning(), steps=999), "an episode ended"),
        (lambda: mk.simulate(ring(), {0: 1}), "no action for state"),
        (lambda: mk.simulate(ring(), lambda state: 2), "action 2 is not available in state 0"),
        (lambda: mk.learn(MDP, mk.TD(mk.solve_horizon(MDP, 3)), steps=5), "finite-horizon plan"),
        (lambda: mk.learn(MDP, mk.TD(behavior=lambda s: "a"), steps=5), "behavior never does"),
        (lambda: mk.learn(MDP, mk.TD(), steps=5).q(0), "learns state values"),
        (lambda: mk.Simulator(lambda rng: 0, print, {1, 2}, discount=1), "a list or a count"),
    ],
)
def test_bad_settings_are_refused_with_the_cause(make, message):
    with pytest.raises(mk.ModelError, match=message):
        make()


def test_a_rate_that_leaves_its_range_names_the_step():
    with pytest.raises(mk.ModelError, match=r"At step 12, step_size must .* not 1\.1"):
        mk.learn(MDP, mk.TD(step_size=lambda time: time / 10), steps=20)


def test_episodes_that_may_never_end_need_max_steps():
    beam, cliff = mk.problems.beam_grid(), mk.problems.cliff()
    for run in (
        lambda: mk.learn(beam, episodes=1),
        lambda: mk.learn(beam, mk.MonteCarlo(), steps=100),
        lambda: mk.simulate(cliff, lambda state: "north"),
    ):
        with pytest.raises(mk.ModelError, match=r"may never end. Pass max_steps="):
            run()
    assert mk.simulate(cliff, lambda state: "north", episodes=2, max_steps=7).cut.all()


def test_an_unknown_episode_that_does_not_end_is_given_up(monkeypatch):
    monkeypatch.setattr("mdpkit.learning.engine.session.LONGEST_EPISODE", 100)
    env = mk.Simulator(lambda rng: 0, lambda s, a, rng: (0, 1.0, False), 2, discount=0.9)
    with pytest.raises(mk.ModelError, match=r"At step 100, .*max_steps="):
        mk.learn(env, episodes=1)


def test_endless_rewards_need_a_discount():
    with pytest.raises(mk.ModelError, match="would diverge"):
        mk.learn(mk.problems.beam_grid(), steps=100, discount=1)


def test_values_that_diverge_name_the_step_and_keep_the_run():
    learner = mk.TD(step_size=1, trace_decay=1)
    with pytest.raises(mk.DivergenceError, match=r"At step [\d,]+, the values diverged") as caught:
        mk.learn(mk.problems.random_walk(), learner, episodes=1000)
    assert f"At step {caught.value.partial.step:,}," in str(caught.value)


def test_a_users_rule_cannot_write_to_the_actions_of_another_state():
    class Overreaching(mk.Learner):
        def update(self, q, step):
            q.add(0, q.n_actions(0), 1.0)

    with pytest.raises(IndexError, match="At step 1, compiled code used a state, an action"):
        mk.learn(MDP, Overreaching(), steps=1)


def test_a_run_is_not_archived_under_the_name_of_a_table(tmp_path):
    with pytest.raises(mk.ModelError, match=r"mk\.save\(run"):
        mk.learn(mk.problems.beam_grid(), steps=9).save(tmp_path / "run.csv")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("kind", "keyword", "advice"),
    [
        (mk.QLearning, "epsilon", r"Write explore=EpsilonGreedy\(epsilon=\.\.\.\)"),
        (mk.Sarsa, "tau", r"Write explore=Softmax\(temperature="),
        (mk.Sarsa, "alpha", "Did you mean step_size"),
        (mk.TD, "lambda_", "Did you mean trace_decay"),
        (mk.TD, "epsilon", r"'epsilon'\. It has policy"),
        (mk.DynaQ, "gamma", "Give discount=.* to learn"),
        (mk.EpsilonGreedy, "eps", "Did you mean epsilon"),
        (mk.Tiles, "n_tilings", "Did you mean tilings"),
        (mk.Linear, "stop", "It has start, end, over"),
    ],
)
def test_an_unknown_keyword_is_answered_with_the_right_one(kind, keyword, advice):
    with pytest.raises(mk.ModelError, match=advice) as caught:
        kind(**{keyword: 0.1})
    assert isinstance(caught.value, TypeError)
    assert "keywords" not in inspect.signature(kind).parameters
