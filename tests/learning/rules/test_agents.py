"""Agents in plain Python enter `learn` and `compare` as the built-in learners do."""

from collections import defaultdict

import gymnasium
import numpy as np
import pytest

import mdpkit as mk
from tests.support.learning import assert_same_run, random_mdp, ring
from tests.support.saved_runs import TAXI


class Blind:
    def __init__(self, task, rng):
        self.task, self.rng, self.seen = task, rng, []

    def act(self, state):
        actions = self.task.actions(state)
        return actions[self.rng.integers(len(actions))]

    def observe(self, transition):
        self.seen.append(transition)


class Q(Blind):
    def __init__(self, task, rng, step_size=1.0):
        super().__init__(task, rng)
        self.q, self.step_size = defaultdict(float), step_size

    def greedy(self, state):
        return max(self.task.actions(state), key=lambda a: (self.q[state, a], self.rng.random()))

    def act(self, state):
        return super().act(state) if self.rng.random() < 0.2 else self.greedy(state)

    def observe(self, step):
        target = step.reward
        if not step.ended:
            target += self.task.discount * self.q[step.next_state, self.greedy(step.next_state)]
        self.q[step[:2]] += self.step_size * (target - self.q[step[:2]])


@pytest.mark.parametrize(
    "make",
    [lambda: random_mdp(1), ring, lambda: gymnasium.make(TAXI), mk.problems.mountain_car],
    ids=["model", "found", "masked", "real"],
)
def test_an_agent_observes_the_steps_that_were_taken(make):
    run = mk.learn(make(), Blind, steps=300, discount=0.9, max_steps=40, trajectory_length=300)
    assert run.agent.seen == run.trajectory and run.agent.task.discount == 0.9
    assert "Blind after 300 steps" in repr(run) and "policy" not in run.to_dict()
    with pytest.raises(mk.ModelError, match=r"Blind\.greedy"):
        run.action(0)


def test_an_agent_is_scored_by_its_exact_loss_and_sees_costs_negated():
    rows = [("s", "cheap", "end", 1, 1), ("s", "dear", "end", 1, 5)]
    mdp = mk.MDP.from_rows(rows, discount=1, minimize=True)

    class Spender(Blind):
        def act(self, state):
            return "dear"

        greedy = act

    study = mk.compare(mdp, {"q": Q, "spender": Spender, "blind": Blind}, steps=50, seeds=2)
    np.testing.assert_array_equal(study.summary("loss")["mean"], [0, 4, np.nan])
    assert study.summary("regret")["mean"][1] == pytest.approx(4 * 50)


def test_snapshots_and_pauses_change_no_bit_and_a_grid_passes_keywords():
    cliff = mk.problems.cliff(discount=0.9)
    whole = mk.learn(cliff, Q, steps=600, record_every=600)
    often = mk.learn(cliff, Q, steps=600, record_every=50)
    assert often.agent.q == whole.agent.q | dict.fromkeys(often.agent.q - whole.agent.q.keys(), 0)
    half = mk.learn(cliff, Q, steps=600, record_every=50, pause_at=300)
    assert_same_run(half.resume(), often)
    assert_same_run(half.resume(), often)
    study = mk.compare(cliff, mk.vary(Q, step_size=[0.1, 1.0]), steps=600, seeds=1)
    slow, same = study.columns["accumulated_reward"][:, 0, -1]
    assert study.learners == ["Q"] and slow != same == whole.accumulated_reward


def test_mistakes_with_agents_are_named(tmp_path):
    class Lost(Blind):
        def act(self, state):
            return "up"

    mdp = random_mdp(1)
    with pytest.raises(mk.ModelError, match=r"At step 1, Lost\.act chose 'up' in state"):
        mk.learn(mdp, Lost, steps=5)
    with pytest.raises(mk.ModelError, match="pass the class Blind"):
        mk.learn(mdp, Blind(None, None), steps=5)
    with pytest.raises(mk.ModelError, match="has no method act"):
        mk.learn(mdp, lambda task, rng: 3, steps=5)
    with pytest.raises(mk.ModelError, match="holds no code"):
        mk.learn(mdp, Q, steps=5).save(tmp_path / "run.npz")
