"""One small job for each kind of compiled code and each dependency; see .ci/variants."""

import json

import gymnasium
import numba
import numpy as np
import pytest

import mdpkit as mk
from mdpkit.cli import main
from tests.support.computed import as_if_huge, computed, random_tables, stored

# Working pays 2 and ends the job one time in four.
JOB = [("on", "work", "on", 0.75, 2), ("on", "work", "off", 0.25, 2), ("on", "quit", "off", 1, 1)]


def walk(n, discount):
    """A fair walk between two ends, which pays 1 a step: from k it lasts k·(n − k) steps."""
    rows = [(k, "go", k + move, 0.5, 1) for k in range(1, n) for move in (-1, 1)]
    return mk.MDP.from_rows(rows, discount=discount)


def test_each_objective():
    assert mk.solve(walk(400, 1)).value(100) == pytest.approx(100 * 300)
    assert mk.solve_horizon(walk(400, 0.5), 3).value(100) == pytest.approx(1.75)
    ring = mk.MDP.from_rows([(k, "go", (k + 1) % 99, 1, k) for k in range(99)], discount=1)
    assert mk.solve_average(ring).value(0) == pytest.approx(49)


def test_a_computed_model_agrees_with_a_stored_one(monkeypatch):
    as_if_huge(monkeypatch)
    tables = random_tables()
    assert mk.solve(computed(tables)).values == pytest.approx(mk.solve(stored(tables)).values)


@pytest.mark.parametrize("suffix", ["csv", "csv.gz", "xlsx", "parquet", "npz"])
def test_a_file_is_solved_and_drawn_by_the_command(tmp_path, capsys, suffix):
    mk.save(mk.MDP.from_rows(JOB, discount=0.8), path := tmp_path / f"job.{suffix}")
    picture = tmp_path / "job.png"
    assert main(["solve", str(path), "--discount", "0.8", "--json", "--plot", str(picture)]) == 0
    assert json.loads(capsys.readouterr().out)["values"]["on"] == pytest.approx(5)
    assert picture.read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("learner", [mk.Sarsa(trace_decay=0.5), mk.PrioritizedSweeping()])
def test_learning_from_a_table(learner):
    assert mk.learn(mk.MDP.from_rows(JOB, discount=0.8), learner, steps=5000).action("on") == "work"


def test_learning_with_features_in_a_compiled_simulator():
    reset = numba.njit(lambda rng: (rng.random(),))
    step = numba.njit(lambda state, action, rng: (state, 1.0 * (action == (state[0] > 0.5)), True))
    env = mk.Simulator(reset, step, [0, 1], discount=1, bounds=[(0, 1)])
    run = mk.learn(env, mk.QLearning(features=mk.Tiles()), steps=5000)
    assert [run.action((x,)) for x in (0.1, 0.9)] == [0, 1]


def test_learning_in_gymnasium():
    env = gymnasium.make("FrozenLake-v1", is_slippery=False)
    run = mk.learn(env, mk.QLearning(step_size=1, initial=1), steps=20_000, discount=0.9)
    assert np.isclose(run.value(0), 0.9**5)
