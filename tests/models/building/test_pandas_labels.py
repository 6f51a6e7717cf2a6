"""Every argument that takes a Series or a frame reads it by label, or refuses."""

import io

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import mdpkit as mk
from mdpkit.models.reordering import reordered

#: Up stays up with 0.9 and down stays down with 0.6; V(up) = 92/11 if up pays 1.
MOVES = pd.DataFrame([[0.1, 0.9], [0.6, 0.4]], index=["up", "down"], columns=["down", "up"])
PAY = pd.Series({"down": 0, "up": 1})
ROWS = [("a", "x", "a", 1, 1), ("a", "y", "b", 1, 0), ("b", "x", "b", 1, 5)]


def table(mdp):
    return {(s, a): sorted(mdp.outcomes(s, a)) for s in mdp.states for a in mdp.actions(s)}


def chain(moves=MOVES, rewards=PAY, **options):
    return mk.MDP.from_arrays([moves], rewards, action_first=True, discount=0.9, **options)


@pytest.mark.parametrize(
    "build",
    [
        lambda: chain(rewards=[1, 0], states=["up", "down"]),
        lambda: chain(states=["down", "up"]),
        lambda: chain(),
        lambda: chain([MOVES.loc["up"], MOVES.loc["down"][::-1]], states=["up", "down"]),
        lambda: chain(rewards=pd.Series([1, 0])),
        lambda: chain(rewards=[pd.DataFrame({"up": PAY, "down": PAY})]),
        lambda: mk.MDP.from_pairs(MOVES.index, [0, 0], MOVES, PAY, discount=0.9),
        lambda: mk.MDP.from_pairs([1, 0], [0, 0], MOVES, PAY, discount=0.9),
    ],
)
def test_a_labelled_matrix_is_read_by_label(build):
    assert mk.solve(build()).value("up") == approx(92 / 11)


def test_numbers_match_the_headings_that_a_file_made_of_them():
    moves = pd.read_csv(io.StringIO(",20,10\n10,0.1,0.9\n20,0.6,0.4\n"), index_col=0)
    assert mk.solve(chain(moves, [1, 0])).value(10) == approx(92 / 11)


def test_shuffled_positions_are_labels_too():
    moves = MOVES.rename(index={"up": 1, "down": 0}, columns={"up": 1, "down": 0})
    mdp = chain(moves, [0, 1])
    assert mdp.states == [0, 1] and mk.solve(mdp).value(1) == approx(92 / 11)


def test_actions_are_matched_by_label_and_never_guessed():
    rewards = pd.DataFrame({"cut": {"down": 1, "up": 2}, "wait": {"down": 3, "up": 4}})
    options = {"action_first": True, "discount": 0.5}
    mdp = mk.MDP.from_arrays([MOVES, MOVES], rewards, actions=["wait", "cut"], **options)
    assert mdp.outcomes("up", "wait") == [("up", 0.9, 4), ("down", 0.1, 4)]
    with pytest.raises(mk.ModelError, match="'cut' in the rewards is not one of the actions"):
        mk.MDP.from_arrays([MOVES, MOVES], rewards, **options)


@pytest.mark.parametrize(
    ("rewards", "message"),
    [
        (pd.Series({"up": 1, "dwn": 0}), "'dwn' in the rewards is not one of the states"),
        (pd.Series({"up": 1}), "'down' is missing from the rewards"),
        (pd.Series([1, 0], ["up", "up"]), "'up' is twice"),
        (np.ma.array([1, 0], mask=[False, True]), "state 'down' is missing"),
    ],
)
def test_what_does_not_fit_is_named(rewards, message):
    with pytest.raises(mk.ModelError, match=message):
        chain(rewards=rewards)


@pytest.mark.parametrize("start", [{"b": 1.0, "a": 0.0}, {"b": 1}])
def test_a_start_is_read_by_label(start):
    mdp = mk.MDP.from_rows(ROWS, discount=0.5).replace(start=pd.Series(start))
    assert mk.solve(mdp).start_value == approx(10)


@pytest.mark.parametrize(
    ("terminal", "worth"),
    [
        (pd.Series({"b": 8}), 8),
        (pd.Series(["b"]), 0),
        (pd.Series({"b": True, "a": False}), 0),
        (pd.Series({"b": True}), 0),
        ([False, True], 0),
    ],
)
def test_terminal_states_may_be_values_labels_or_a_mask(tmp_path, terminal, worth):
    mk.save(mk.MDP.from_rows(ROWS, discount=0.5), path := tmp_path / "model.npz")
    built = mk.MDP.from_rows(ROWS, discount=0.5, terminal=terminal)
    for mdp in built, mk.load(path, terminal=terminal):
        assert mdp.terminal_states == ["b"] and mdp.final_values.tolist() == [0, worth]


def test_a_series_that_may_be_states_or_their_values_is_refused():
    with pytest.raises(mk.ModelError, match="to_dict"):
        mk.GridWorld("...", terminal=pd.Series({3: 1}), discount=0.9)


def test_columns_are_matched_by_their_rows():
    frame = pd.DataFrame([(0, 0, 1, 1.0, 2.0), (1, 0, 0, 1.0, 3.0)], ["p", "q"])
    columns = [frame[0], 0, frame[2], 1.0, frame[4][::-1]]
    mdp = mk.MDP.from_outcomes("ab", ["go"], columns, discount=0.5)
    assert mdp.outcomes("a", "go") == [("b", 1, 2)]
    with pytest.raises(mk.ModelError, match="different orders"):
        mk.MDP.from_pairs(frame[0], [0, 0], np.eye(2), frame[4][::-1], discount=0.5)
    with pytest.raises(mk.ModelError, match="five arrays"):
        mk.MDP.from_outcomes("ab", ["go"], [*columns, 7.0], discount=0.5)


def test_a_writer_reads_frames_by_label(tmp_path):
    with mk.ModelWriter(tmp_path / "model.npz", ["up", "down"], 1, discount=0.9) as writer:
        writer.add([0, 1], [0, 0], MOVES, PAY)
    assert table(mk.load(writer.path)) == table(chain())


def test_a_pomdp_reads_its_arrays_and_beliefs_by_label():
    sensor = pd.DataFrame({"quiet": {"down": 0.3, "up": 0.8}, "loud": {"down": 0.7, "up": 0.2}})
    built = mk.POMDP.from_arrays([MOVES], sensor, PAY, discount=0.9)
    hidden = mk.POMDP.from_mdp(chain(), lambda _, state: sensor.loc[state])
    for pomdp in built, hidden:
        assert table(pomdp.mdp) == table(chain())
        seen = pomdp.observation_probabilities(pd.Series({"down": 1, "up": 0}), 0)
        assert seen["loud"] == approx(0.6 * 0.7 + 0.4 * 0.2)


def test_wind_is_read_by_column():
    grid = mk.GridWorld("..\n..", wind=pd.Series({1: 1, 0: 0}), discount=0.9)
    assert grid.outcomes(4, "east") == [(2, 1, 0)]


def test_a_reordered_model_means_the_same():
    grid = mk.GridWorld("S.A\na#G", slip=0.2, teleports={"A": "a"}, terminal={"G": 3}, discount=0.9)
    other = reordered(grid, [4, 1, 5, 3, 2])
    assert table(other) == table(grid)
    assert other.start.tolist() == [0, 1, 0, 0, 0] and other.final_values[2] == 3
    assert other.layout.cells.tolist() == [[1, 4, 3], [0, -1, 2]]
    assert other.layout.teleports == {3: 0}
    with pytest.raises(mk.ModelError, match="also has the state 2"):
        reordered(grid, [4, 1, 5, 3])
