import json
from dataclasses import dataclass
from pathlib import Path

import gymnasium
import numpy as np
import pytest

import mdpkit as mk
from mdpkit.compiling.structs import Struct
from mdpkit.learning.storage import keys
from tests.support.learning import assert_same_run
from tests.support.saved_runs import CASES, CASES_2, OPTIONS, PAUSE, model

VERSION_1 = Path(__file__).parents[2] / "fixtures" / "runs-v1"
VERSION_2 = VERSION_1.with_name("runs-v2")
NEEDS_CODE = ("Fading", "shaped", "function")


class Unmasked(gymnasium.Wrapper):
    def reset(self, **options):
        return self.env.reset(**options)[0], {}

    def step(self, action):
        return *self.env.step(action)[:4], {}


@pytest.mark.parametrize("name", CASES)
def test_a_run_of_version_1_resumes_with_the_same_bits_and_is_saved_again(name, tmp_path):
    """The fixtures also pin the keys: a key that changed would be missing from them."""
    make, learner = CASES[name]
    given = learner if name in NEEDS_CODE else None
    # Version 1 read no masks.
    env = Unmasked(make()) if name == "taxi" else make()
    whole = mk.learn(env, learner, max_steps=60 if name == "fourier" else None, **OPTIONS)
    old = mk.load_run(VERSION_1 / f"{name}.npz.gz", make(), given)
    assert old.step == PAUSE
    old.save(tmp_path / "run.npz")
    assert_same_run(old.resume(), whole)
    assert_same_run(mk.load_run(tmp_path / "run.npz", make(), given).resume(), whole)


@pytest.mark.parametrize(
    "name", ["MonteCarlo", "DynaQPlus", "PrioritizedSweeping", "Reinforce", "ActorCritic"]
)
def test_a_run_of_version_1_keeps_its_defaults_when_the_same_call_names_its_learner(name):
    old = mk.load_run(VERSION_1 / f"{name}.npz.gz", model(), getattr(mk, name)())
    assert_same_run(old.resume(), mk.learn(model(), CASES[name][1], **OPTIONS))


@pytest.mark.parametrize("name", CASES_2)
def test_runs_of_version_2_resume_with_the_same_bits_as_released_and_as_saved_now(name, tmp_path):
    make, learner = CASES_2[name]
    whole = mk.learn(make(), learner, **OPTIONS)
    mk.learn(make(), learner, pause_at=PAUSE, **OPTIONS).save(tmp_path / "run.npz")
    for path in VERSION_2 / f"{name}.npz.gz", tmp_path / "run.npz":
        paused = mk.load_run(path, make(), learner if name in NEEDS_CODE else None)
        assert paused.step == PAUSE
        assert_same_run(paused.resume(), whole)


def learner_whose_field_is_called(name):
    class Store(Struct):
        saved_keys = keys(sums=name)

    @dataclass(frozen=True)
    class Keeper(mk.QLearning):
        def memory(self, q, random):
            store = Store(**{name: np.zeros(2, [(name, "f8")])})
            return super().memory(q, random) | {"store": store}

    return Keeper()


def test_renaming_a_field_changes_nothing_in_the_file(tmp_path):
    run = mk.learn(model(), learner_whose_field_is_called("before"), steps=10)
    run._session.agent.store.before["before"] = 3, 4
    run.save(tmp_path / "run.npz")
    assert (
        "agent.store.sums"
        in json.loads(np.load(tmp_path / "run.npz")["header"].tobytes())["arrays"]
    )
    loaded = mk.load_run(tmp_path / "run.npz", model(), learner_whose_field_is_called("after"))
    assert loaded._session.agent.store.after["after"].tolist() == [3, 4]
