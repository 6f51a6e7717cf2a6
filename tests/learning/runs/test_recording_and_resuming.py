import pickle
import signal
import threading
import tracemalloc
import zipfile
from dataclasses import dataclass
from pathlib import Path

import gymnasium
import numpy as np
import pytest

import mdpkit as mk
from tests.support import needs_signals
from tests.support.learning import assert_same_run, random_mdp, ring

MDP = random_mdp(5)
LAB = mk.QLearning(explore=mk.EpsilonGreedy(mk.Linear(0.2, 0.0)), initial=0.1)


def test_snapshots_agree_with_the_steps_and_with_shorter_runs():
    run = mk.learn(MDP, steps=1050, record_every=500, trajectory_length=1050)
    rewards = np.array([step.reward for step in run.trajectory])
    ends = np.flatnonzero([step.ended for step in run.trajectory]) + 1
    frame = run.to_frame()
    assert frame["step"].tolist() == [500, 1000, 1050]
    assert frame["accumulated_reward"].tolist() == pytest.approx(rewards.cumsum()[[499, 999, -1]])
    assert run.snapshots[1].average_reward == pytest.approx(rewards[500:1000].mean())
    closed = ends[ends <= 500]
    assert frame["episode_reward"][0] == pytest.approx(rewards[: closed[-1]].sum() / len(closed))
    assert frame["episode_length"][0] == closed[-1] / len(closed)
    shorter = mk.learn(MDP, steps=500, trajectory_length=12)
    assert run.snapshots[0].values.tolist() == shorter.values.tolist()
    assert run.snapshots[0].policy == shorter.policy
    assert run.trajectory[488:500] == shorter.trajectory


def test_memory_follows_the_snapshots_and_not_the_steps():
    mk.learn(MDP, steps=10)
    tracemalloc.start()
    mk.learn(MDP, steps=5_000_000, record_every=1_000_000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200_000


def test_a_seed_fixes_the_run():
    assert_same_run(mk.learn(MDP, steps=300, seed=7), mk.learn(MDP, steps=300, seed=7))
    assert mk.learn(MDP, steps=300, seed=7).trajectory != mk.learn(MDP, steps=300).trajectory


TILED = mk.Sarsa(features=mk.Tiles(), trace_decay=0.9)
CASES = [
    *((lambda: MDP, x) for x in (LAB, mk.Sarsa(trace_decay=0.8), mk.NStepSarsa(), mk.DynaQ())),
    *((lambda: MDP, x) for x in (mk.MonteCarlo(), mk.PrioritizedSweeping(), mk.CrossEntropy())),
    (ring, LAB),
    (lambda: gymnasium.make("FrozenLake-v1"), LAB),
    (lambda: gymnasium.make("MountainCar-v0"), TILED),
    (mk.problems.mountain_car, TILED),
]


@pytest.mark.parametrize(("make", "learner"), CASES)
def test_a_saved_run_resumes_with_the_bits_of_an_unbroken_one(make, learner, tmp_path):
    options = {"steps": 1000, "seed": 4, "record_every": 300, "discount": 0.8}
    whole = mk.learn(make(), learner, **options)
    part = mk.learn(make(), learner, pause_at=437, **options)
    part.save(tmp_path / "run.npz")
    assert_same_run(part.resume(steps=163).resume(), whole)
    loaded = mk.load_run(tmp_path / "run.npz", make())
    assert_same_run(loaded, part)
    assert_same_run(loaded.resume(), whole)


def test_a_run_can_be_sent_to_another_process():
    run = mk.learn(MDP, LAB, steps=400, pause_at=100)
    assert_same_run(pickle.loads(pickle.dumps(run)).resume(), run.resume())


def test_the_saved_format_still_opens():
    path = Path(__file__).parents[2] / "fixtures" / "run-v1.npz"
    cliff = mk.problems.cliff()
    assert_same_run(
        mk.load_run(path, cliff).resume(), mk.learn(cliff, LAB, steps=60, record_every=30)
    )


def test_a_saved_run_refuses_what_it_does_not_belong_to(tmp_path):
    path, learner = tmp_path / "run.npz", mk.QLearning(initial=lambda state: 1.0)
    mk.save(run := mk.learn(MDP, learner, steps=50), path)
    assert_same_run(mk.load_run(path, MDP, learner), run)
    for arguments, message in [
        ((MDP,), "Pass the same learner"),
        ((MDP, mk.Sarsa()), "another learner"),
        ((mk.problems.cliff(), learner), "another environment"),
    ]:
        with pytest.raises(mk.ModelError, match=message):
            mk.load_run(path, *arguments)
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(tmp_path / "edited.npz", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b'"clock.steps":50', b'"clock.steps":51'))
    with pytest.raises(mk.ModelError, match="changed since it was saved"):
        mk.load_run(tmp_path / "edited.npz", MDP, learner)


@needs_signals
@pytest.mark.parametrize("env", [MDP, ring()], ids=["compiled", "interpreted"])
def test_ctrl_c_leaves_a_run_that_can_be_resumed(env):
    mk.learn(env, steps=1)
    timer = threading.Timer(0.2, signal.raise_signal, [signal.SIGINT])
    timer.start()
    with pytest.raises(KeyboardInterrupt) as caught:
        mk.learn(env, steps=10**12)
    timer.join()
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    run = caught.value.partial
    unbroken = mk.learn(env, steps=10**12, pause_at=run.step + 100)
    assert_same_run(run.resume(steps=100), unbroken)


def test_a_users_rule_runs_in_the_loop_with_its_own_memory():
    @dataclass(frozen=True)
    class Averaging(mk.Learner):
        scale: float = 1.0

        def memory(self, q, random):
            return {"count": q.like()}

        def update(self, q, step):
            self.count.add(step.state, step.action, 1.0)
            error = self.scale * step.reward - q.value(step.state, step.action)
            q.add(step.state, step.action, error / self.count.value(step.state, step.action))

    run = mk.learn(MDP, Averaging(scale=2), steps=300, trajectory_length=300)
    rewards = [step.reward for step in run.trajectory if step[:2] == (0, run.action(0))]
    assert run.value(0) == pytest.approx(2 * np.mean(rewards))


def test_a_run_prints_as_an_answer():
    text = repr(mk.learn(mk.problems.cliff(), mk.QLearning(step_size=1), episodes=400))
    assert text.startswith("QLearning(step_size=1.0) after ")
    assert "400 episodes, seed 0\nstate" in text
