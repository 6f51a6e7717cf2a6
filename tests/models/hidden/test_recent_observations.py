import numpy as np
import pytest

import mdpkit as mk
from tests.support.hidden import random_dense

MAZE = mk.problems.t_maze(2)
BEST = 4 * 0.95**4


def learned(env, seed):
    run = mk.learn(env, mk.QLearning(explore=mk.EpsilonGreedy(0.3)), steps=200_000, seed=seed)
    return mk.simulate(env, run, episodes=2000, seed=seed, max_steps=50)


@pytest.mark.parametrize("seed", range(3))
def test_without_memory_the_t_maze_is_guesswork(seed):
    right_turns = learned(MAZE, seed).totals > 0
    assert right_turns.mean() < 0.5 + 3.5 * 0.5 / np.sqrt(2000)


@pytest.mark.parametrize("seed", range(3))
def test_with_memory_the_t_maze_is_solved(seed):
    np.testing.assert_allclose(learned(mk.Memory(MAZE, 4), seed).returns, BEST)


@pytest.mark.parametrize("actions", [True, False])
@pytest.mark.parametrize("pomdp", [MAZE, random_dense(3, 5, 2, 4, 0.2).model(discount=0.9)])
def test_the_state_is_the_last_steps(pomdp, actions):
    steps = mk.simulate(mk.Memory(pomdp, 3, actions=actions), episodes=40, max_steps=25).trajectory
    history = ()
    for step in steps:
        newest = step.next_state[-1]
        assert step.state == history and step.next_state == (*history, newest)[-3:]
        assert not actions or newest[0] == step.action
        history = () if step.ended or step.cut else step.next_state
    assert len(steps) > 300


def test_rewards_are_drawn_with_their_observations():
    rewards = np.reshape([2.0, 7.0], (1, 1, 1, 2))
    coin = mk.POMDP.from_arrays([[[1]]], [[0.25, 0.75]], rewards, discount=0.5, minimize=True)
    steps = mk.simulate(coin, episodes=1, max_steps=1000).trajectory
    assert {(step.next_state, step.reward) for step in steps} == {(0, 2.0), (1, 7.0)}
    assert np.mean([step.next_state for step in steps]) == pytest.approx(0.75, abs=0.05)


@pytest.mark.parametrize(("length", "message"), [(0, "whole number"), (15, "too many histories")])
def test_a_memory_of_no_steps_or_too_many_is_refused(length, message):
    with pytest.raises(mk.ModelError, match=message):
        mk.Memory(mk.problems.tiger(), length).as_simulator()


@pytest.mark.parametrize("seed", range(4))
def test_the_opening_move_is_learned_where_the_model_never_ends(seed):
    run = mk.learn(mk.Memory(mk.problems.tiger(), 3), steps=200_000, seed=seed)
    assert run.action(()) == "listen"
