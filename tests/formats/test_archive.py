"""Whole models in .npz files."""

import json

import numpy as np
import pytest

import mdpkit as mk
from tests.support.tables import FIXTURES, MACHINE_ROWS, rows_of


def machine():
    options = {"minimize": True, "start": {"good": 0.75, "worn": 0.25}, "terminal": {"sold": 2.5}}
    mdp = mk.MDP.from_rows(MACHINE_ROWS, discount=0.9, **options)
    return mdp.replace(time_limit=7, must_terminate=True)


def assert_is_machine(mdp):
    assert rows_of(mdp) == MACHINE_ROWS
    assert (mdp.discount, mdp.minimize, mdp.time_limit, mdp.must_terminate) == (0.9, True, 7, True)
    assert mdp.start.tolist() == [0.75, 0.25, 0, 0]
    assert (mdp.sign * mdp.final_values).tolist() == [0, 0, 0, 2.5]


@pytest.mark.parametrize("name", ["m.npz", "m.npz.gz"])
def test_everything_in_a_model_is_kept(tmp_path, name):
    mk.save(machine(), tmp_path / name)
    assert_is_machine(mk.load(tmp_path / name))


def test_version_1_still_opens():
    assert_is_machine(mk.load(FIXTURES / "machine-v1.npz"))


def test_options_override_the_file():
    path = FIXTURES / "machine-v1.npz"
    mdp = mk.load(path, discount=0.5, start="worn", minimize=False, terminal=["sold", "broken"])
    assert (mdp.discount, mdp.start.tolist()) == (0.5, [0, 1, 0, 0])
    assert (rows_of(mdp), mdp.final_values[3]) == (MACHINE_ROWS[:7], 2.5)


def test_labels_keep_their_types(tmp_path):
    labels = ["1", 2, 2.5, np.inf, True, None, (), (1, ("a", None)), 2**70, "é\0"]
    mk.save(mk.MDP.from_rows([(x, x, x, 1, 0) for x in labels], discount=0), tmp_path / "m.npz")
    mdp = mk.load(tmp_path / "m.npz")
    assert repr(list(mdp.states)) == repr(list(mdp.action_labels)) == repr(labels)


def test_a_label_that_needs_a_pickle_is_refused_and_the_old_file_stays(tmp_path):
    mk.save(machine(), path := tmp_path / "m.npz")
    with pytest.raises(mk.ModelError, match="Cannot save the label frozenset"):
        mk.save(mk.MDP.from_rows([(frozenset(), 0, 0, 1, 0)], discount=0), path)
    assert_is_machine(mk.load(path))


def test_a_grid_keeps_its_layout_and_its_numbered_states(tmp_path):
    grid = mk.GridWorld("SA.#\n.CaG", teleports={"A": ("a", 1)}, discount=0.9)
    mk.save(grid, tmp_path / "m.npz")
    mdp = mk.load(tmp_path / "m.npz")
    assert mdp.states.items == grid.states.items
    for name in "cells", "moves", "teleports", "marks", "hazards":
        np.testing.assert_equal(getattr(mdp.layout, name), getattr(grid.layout, name))


def test_arrays_are_aligned_for_memory_mapping(tmp_path):
    mk.save(mdp := machine(), tmp_path / "m.npz")
    assert (tmp_path / "m.npz").read_bytes().index(mdp.rows.probabilities.tobytes()) % 64 == 0


def with_header(**changes):
    def change(data):
        return np.frombuffer(json.dumps(json.loads(data.tobytes()) | changes).encode(), np.uint8)

    return change


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("header", with_header(version=3), "format version 3"),
        ("header", with_header(kind="Cake"), "holds a saved Cake"),
        ("header", with_header(states=["a"]), "damaged"),
        ("header", with_header(states=["a"] * 4), "listed twice"),
        ("header", with_header(discount=2), "discount must be"),
        ("header", None, "not saved by mdpkit"),
        ("successors", lambda x: x + 3, "out of range"),
        ("successors", lambda x: x[:-1], "damaged"),
        ("successors", lambda x: x.astype(object), "damaged"),
        ("first_outcome", lambda x: x[[0, 2, 1, 3, 4, 5, 6]], "damaged"),
        ("pair_actions", lambda x: x * 0, "damaged"),
        ("probabilities", lambda x: x / 2, "sum to 0.5"),
        ("outcome_rewards", lambda x: x * np.nan, "not a number"),
        ("final_values", lambda x: x + 1, "damaged"),
        ("rewards", None, "damaged"),
    ],
)
def test_an_altered_file_is_refused(tmp_path, name, change, message):
    with np.load(FIXTURES / "machine-v1.npz") as stored:
        arrays = dict(stored)
    old = arrays.pop(name)
    np.savez(tmp_path / "m.npz", **arrays, **({name: change(old)} if change else {}))
    with pytest.raises(mk.ModelError, match=message):
        mk.load(tmp_path / "m.npz")
