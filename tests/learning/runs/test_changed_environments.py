"""A run goes on in an environment that has changed."""

import gymnasium
import pytest

import mdpkit as mk
from tests.support.learning import assert_same_run, random_mdp


def test_an_equal_model_changes_no_bit():
    half = mk.learn(random_mdp(1), steps=200, pause_at=77)
    assert_same_run(half.resume(env=random_mdp(1)), mk.learn(random_mdp(1), steps=200))


def test_the_learner_keeps_what_it_knew_and_meets_the_new_rewards():
    def paying(reward):
        return mk.MDP.from_rows([("s", "go", "end", 1, reward)], discount=1)

    run = mk.learn(paying(8), mk.QLearning(step_size=0.5), steps=1).resume(steps=1, env=paying(2))
    assert (run.value("s"), run.accumulated_reward) == (3, 10)


def test_in_gymnasium_a_new_episode_begins():
    learner = mk.Sarsa(trace_decay=0.9)
    run = mk.learn(gymnasium.make("FrozenLake-v1"), learner, steps=50, discount=0.9)
    dry = run.resume(steps=20, env=gymnasium.make("FrozenLake-v1", is_slippery=False))
    lake = mk.from_gymnasium(gymnasium.make("FrozenLake-v1", is_slippery=False), discount=0.9)
    steps = dry.trajectory[-20:]
    assert steps[0].state == 0
    assert all(lake.outcomes(*step[:2])[0][0] == step.next_state for step in steps)


@pytest.mark.parametrize(
    ("text", "discount", "lacks"),
    [("S#.\n..G", 0.5, "discount"), ("S..\n..G", 0.9, "states"), ("S.#\n..G", 0.9, "cells")],
)
def test_an_environment_in_which_the_values_would_mean_something_else_is_refused(
    text, discount, lacks
):
    run = mk.learn(mk.GridWorld("S#.\n..G", discount=0.9), steps=10)
    with pytest.raises(mk.ModelError, match=f"needs the same {lacks}"):
        run.resume(steps=10, env=mk.GridWorld(text, discount=discount))
