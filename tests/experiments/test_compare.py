import os
import signal
from concurrent.futures import ThreadPoolExecutor

import gymnasium
import numpy as np
import pytest
from scipy import stats

import mdpkit as mk
from mdpkit.experiments import jobs, scheduling
from mdpkit.learning.runs.fingerprint import fingerprint
from mdpkit.runtime.progress import listening
from tests.support import needs_signals
from tests.support.learning import random_mdp, ring

MDP = random_mdp(8, minimize=True)
LEARNERS = {
    "plain": mk.QLearning(),
    "grid": mk.vary(mk.Sarsa(), step_size=[0.1, 0.5], epsilon=[0.3]),
}
OPTIONS = {"steps": 200, "seeds": 6, "record_every": 50}


@pytest.fixture
def made(monkeypatch):
    """The seeds of the runs that this process makes."""
    seeds, run = [], jobs.Job.run
    monkeypatch.setattr(
        jobs.Job, "run", lambda job, seed, *x: seeds.append(seed) or run(job, seed, *x)
    )
    return seeds


def test_the_table_is_tidy_and_holds_the_runs_of_learn_with_their_true_loss():
    frame = mk.compare(MDP, LEARNERS, **OPTIONS).to_frame()
    assert list(frame.columns[:5]) == ["learner", "step_size", "epsilon", "seed", "step"]
    assert len(frame) == 3 * 6 * 4
    rows = frame.query("step_size == 0.5 and seed == 4")
    learner = mk.Sarsa(step_size=0.5, explore=mk.EpsilonGreedy(0.3))
    run, best = mk.learn(MDP, learner, steps=200, seed=4, record_every=50), mk.solve(MDP).values
    assert rows["average_reward"].tolist() == run.to_frame()["average_reward"].tolist()
    losses = [(mk.evaluate(MDP, x.policy).values - best)[:4].mean() for x in run.snapshots]
    assert rows["loss"].tolist() == pytest.approx(losses)
    assert max(losses) > 0.01
    assert rows["value_error"].iloc[-1] == pytest.approx(
        np.mean((run.values - best)[:4] ** 2) ** 0.5
    )


def test_a_simulator_is_scored_against_a_model_that_is_given():
    def outcomes(state, action):
        for move, chance in ((action, 0.8), (-action, 0.2)):
            if (following := (state + move) % 6) == 3:
                yield from [(3, chance / 2, 1), ("end", chance / 2, 1)]
            else:
                yield following, chance, -0.1

    model = mk.MDP.from_function(0, lambda s: [] if s == "end" else [1, -1], outcomes, discount=0.9)
    study = mk.compare(ring(), mk.QLearning(), steps=6, seeds=5, model=model)
    for seed, loss in enumerate(study.columns["loss"][0, :, -1]):
        own = mk.evaluate(model, mk.learn(ring(), steps=6, seed=seed).action).start_value
        assert loss == pytest.approx(mk.solve(model).start_value - own)
    assert "loss" not in mk.compare(ring(), mk.QLearning(), steps=6, seeds=2).metrics


def test_the_average_reward_is_scored_by_its_gain():
    mdp, learner = random_mdp(8, discount=1, ends=0), mk.DifferentialQLearning()
    loss = mk.compare(mdp, learner, steps=10, seeds=[3]).columns["loss"][0, 0, -1]
    own = mk.evaluate_average(mdp, mk.learn(mdp, learner, steps=10, seed=3).policy)
    assert 0 < loss == pytest.approx(mk.solve_average(mdp).gain(0) - own.gain(0))


def test_intervals_are_students_and_differences_are_paired():
    study = mk.compare(MDP, {"q": mk.QLearning(), "sarsa": mk.Sarsa()}, **OPTIONS)
    q, sarsa = study.columns["accumulated_reward"][..., 1]
    row = study.summary("accumulated_reward", 0.9, at=100).iloc[0]
    assert (row.low, row.high) == pytest.approx(stats.ttest_1samp(q, 0).confidence_interval(0.9))
    gap = study.difference("q", "sarsa", "accumulated_reward", at=100)
    assert gap[1:] == pytest.approx(stats.ttest_rel(q, sarsa).confidence_interval())


def test_threads_and_executors_change_no_result():
    for env, discount in [(MDP, None), (gymnasium.make("FrozenLake-v1"), 0.9)]:
        frames = []
        for threads in (1, 3):
            mk.set_threads(threads)
            frames.append(mk.compare(env, mk.QLearning(), discount=discount, **OPTIONS).to_frame())
        mk.set_threads(None)
        with ThreadPoolExecutor(4) as pool:
            study = mk.compare(env, mk.QLearning(), discount=discount, executor=pool, **OPTIONS)
        assert frames[0].equals(frames[1])
        assert frames[0].equals(study.to_frame())


def test_a_python_simulator_is_spread_over_processes(monkeypatch, made):
    def step(state, action, rng):
        return int(rng.integers(3)), float(state == action), False

    env = mk.Simulator(lambda rng: 0, step, 2, discount=0.9)
    alone = mk.compare(env, mk.QLearning(), **OPTIONS).to_frame()
    made.clear()
    monkeypatch.setattr(scheduling, "WORTH_PROCESSES", 0)
    monkeypatch.setattr(scheduling, "get_threads", lambda: 2)
    assert mk.compare(env, mk.QLearning(), **OPTIONS).to_frame().equals(alone)
    assert made == [0, 1]


def test_a_restarted_study_does_only_what_is_missing(tmp_path, made):
    first = mk.compare(MDP, mk.QLearning(), folder=tmp_path, **OPTIONS).to_frame()
    next(tmp_path.glob("*seed1.npz")).unlink()
    next(tmp_path.glob("*seed4.npz")).write_bytes(b"cut off")
    made.clear()
    again = mk.compare(random_mdp(8, minimize=True), mk.QLearning(), folder=tmp_path, **OPTIONS)
    assert sorted(made) == [1, 4]
    assert again.to_frame().equals(first)
    for env, learner in [(random_mdp(9), mk.QLearning()), (MDP, mk.QLearning(step_size=0.2))]:
        made.clear()
        mk.compare(env, learner, folder=tmp_path, **OPTIONS)
        assert len(made) == 6


def test_kept_runs_of_gymnasium_are_reused_only_for_the_same_environment(tmp_path, made):
    for settings, count in [
        ({}, 6),
        ({}, 6),
        ({"is_slippery": False}, 12),
        ({"max_episode_steps": 5}, 18),
    ]:
        env = gymnasium.make("FrozenLake-v1", **settings)
        for _ in range(2):
            mk.compare(env, mk.QLearning(), discount=0.9, folder=tmp_path, **OPTIONS)
        assert len(made) == count


def test_the_fingerprint_follows_code_globals_and_closures():
    def function(source, **names):
        exec(f"def outer(c):\n def f(s): return {source}\n return f", names)
        return names["outer"]

    prints = [
        fingerprint(function(source, g=g)(c))
        for source, g, c in [
            ("g + c", 1, 1),
            ("g + c", 1, 1),
            ("g - c", 1, 1),
            ("g + c", 2, 1),
            ("g + c", 1, 2),
        ]
    ]
    assert prints[0] == prints[1]
    assert len(set(prints)) == 4


@needs_signals
def test_a_dask_worker_killed_mid_study_changes_no_result(tmp_path):
    distributed = pytest.importorskip("distributed")
    options = {"steps": 500_000, "seeds": 40, "record_every": 100_000}
    alone = mk.compare(MDP, mk.QLearning(), **options).to_frame()
    cluster = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(tmp_path)}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **cluster) as workers,
        distributed.Client(workers) as client,
    ):
        victim, killed = next(iter(client.run(os.getpid).values())), []

        def kill_once(task, done, total, note):
            if task == "comparing" and done == 5:
                os.kill(victim, signal.SIGKILL)
                killed.append(victim)

        with listening(kill_once):
            executor = client.get_executor()
            study = mk.compare(
                MDP, mk.QLearning(), executor=executor, folder=tmp_path / "runs", **options
            )
    assert killed
    assert study.to_frame().equals(alone)
    assert len(list((tmp_path / "runs").iterdir())) == 40


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (
            lambda: mk.vary(mk.QLearning(), alpha=[0.1]),
            "no setting 'alpha'. Did you mean step_size",
        ),
        (lambda: mk.vary(mk.QLearning(), step_size=0.1), "a list of different values"),
        (lambda: mk.compare(MDP, [mk.Sarsa(), mk.Sarsa()], steps=5), "Two learners"),
        (lambda: mk.compare(MDP, {}, steps=5), "no learners"),
        (lambda: mk.compare(MDP, mk.Sarsa(), steps=5, seeds=[1, 1]), "different whole numbers"),
        (lambda: mk.compare(MDP, mk.Sarsa(), steps=5, executor=4), "concurrent.futures"),
        (lambda: mk.compare(MDP, mk.Sarsa(), steps=5, seeds=1).curves("luck"), "no metric"),
        (
            lambda: mk.compare(ring(states=2), {"mine": mk.QLearning()}, steps=99, seeds=1),
            "mine, seed 0: At step",
        ),
    ],
)
def test_bad_studies_are_refused(make, message):
    with pytest.raises(mk.ModelError, match=message):
        make()


@pytest.mark.parametrize("learner", [mk.QLearning(), mk.ActorCritic()], ids=str)
@pytest.mark.parametrize("discount", [0, 0.9999, 1])
def test_the_loss_is_that_of_policy_loss_with_costs_and_final_values(learner, discount):
    mdp = random_mdp(3, discount, minimize=True, terminal={"end": 4}, start={0: 0.7, "end": 0.3})
    options = {"steps": 60, "record_every": 3}
    run, study = mk.learn(mdp, learner, **options), mk.compare(mdp, learner, seeds=1, **options)
    losses = [mk.policy_loss(mdp, x.policy).start_value for x in run.snapshots]
    assert study.columns["loss"].ravel() == pytest.approx(losses, rel=1e-9, abs=1e-12)
    assert max(losses) > 0


def test_a_number_replaces_a_default_schedule_and_starts_a_given_one():
    given = mk.NStepSarsa(step_size=mk.ByVisits(power=0.7))
    plain, started = (mk.vary(x, step_size=[0.5])[0].learner for x in (mk.NStepSarsa(), given))
    assert (plain.step_size, started.step_size) == (0.5, mk.ByVisits(0.5, 0.7))
    assert mk.NStepSarsa(features=mk.Tiles()).step_size == 0.1
