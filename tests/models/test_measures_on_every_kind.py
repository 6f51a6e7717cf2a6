"""Grids, computed models and finished models take measures and durations; files keep them."""

import numpy as np
import pytest

import mdpkit as mk
from tests.support import HERE

COUNTS = {"measures": {"east": lambda state, action: action == "east"}, "durations": 2}
MOVES = ["north", "east", "south", "west"]


def along(state, action):
    if state < 2:
        yield state + (action == 1), 1.0, 1.0 * (state == 1 and action == 1)


KINDS = {
    "grid": lambda: mk.GridWorld("S . G", discount=0.5, **COUNTS),
    "replaced": lambda: mk.GridWorld("S . G", discount=0.5).replace(**COUNTS),
    "computed": lambda: mk.ComputedMDP(3, MOVES, along, discount=0.5, start=0, **COUNTS),
}


@pytest.mark.parametrize("kind", KINDS)
def test_two_steps_east_that_take_two_units_each(kind, tmp_path):
    mk.save(mdp := KINDS[kind](), tmp_path / "model.npz")
    for model in mdp, mk.load(tmp_path / "model.npz"):
        best = mk.solve(model)
        assert (best.start_value, best.measure("east")) == pytest.approx((1 / 4, 1 + 1 / 4))
    assert mk.solve(mdp, limits={"east": 0.5}).start_value == pytest.approx(0.1)
    assert mk.solve(mdp.weighted(reward=10, east=-1)).start_value == pytest.approx(1.25)
    run = mk.simulate(mdp, mk.solve(mdp), episodes=2)
    assert run.measure("east") == 1.25 and run.times.tolist() == [4, 4]


def test_a_computed_model_counts_a_measure_without_durations(tmp_path):
    mdp = mk.ComputedMDP(3, MOVES, along, discount=0.5, start=0, measures=COUNTS["measures"])
    mk.save(mdp, tmp_path / "model.npz")
    for model in mdp, mk.load(tmp_path / "model.npz"):
        assert mk.solve(model).measure("east") == pytest.approx(1.5)
    assert mk.solve_horizon(mdp, 2).measure("east") == pytest.approx(1.5)
    with pytest.raises(mk.ModelError, match=r"evaluate\(mdp, run\)"):
        mk.learn(mdp.stored(), steps=10).measure("east")


def test_replacing_one_keeps_the_other():
    mdp = KINDS["grid"]()
    assert mk.solve(mdp.replace(durations=1)).measure("east") == pytest.approx(1.5)
    assert mk.solve(mdp.replace(measures={"steps": 1})).measure("steps") == pytest.approx(1.25)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"durations": -1}, "cannot be negative"),
        ({"durations": 0}, "time can stand still"),
        ({"durations": None}, "durations=1"),
        ({"measures": {"x": np.ones(3)}}, "as a number, or as a function"),
        ({"measures": ["x"]}, "maps names to amounts"),
    ],
)
def test_bad_replacements_are_refused(changes, words):
    with pytest.raises(mk.ModelError, match=words):
        KINDS["grid"]().replace(**changes)


def test_a_file_of_version_1_gains_time_and_measures_and_keeps_its_values(tmp_path):
    old = mk.load(HERE.parent / "fixtures" / "machine-v1.npz")
    mk.save(old.replace(durations=1, measures={"steps": 1}), tmp_path / "new.npz")
    assert mk.solve(mk.load(tmp_path / "new.npz")).values == pytest.approx(mk.solve(old).values)


def test_files_of_version_2_open():
    queue = mk.solve_average(mk.load(HERE.parent / "fixtures" / "queue-v2.npz"))
    assert (queue.start_value, queue.measure("busy")) == pytest.approx((14 / 19, 10 / 19))
    assert mk.evaluate_horizon(
        mk.load(HERE.parent / "fixtures" / "steps-v2.npz")
    ).start_value == pytest.approx(2.62)
    plan = mk.load(HERE.parent / "fixtures" / "tiger-plan-v2.npz")
    assert plan.horizon == 3 and plan.value() == pytest.approx(2.72)
