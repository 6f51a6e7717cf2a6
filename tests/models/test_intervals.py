"""Models whose probabilities are known only to lie in intervals."""

import numpy as np
import pytest

import mdpkit as mk

TABLE = """state,action,next_state,low,high,reward
a,go,a,0.1,0.5,1
a,go,b,0.3,0.9,2
a,go,c,0,0,9
b,stay,b,1,1,0
c,stay,c,1,1,0
"""


def read(tmp_path, text, **options):
    (path := tmp_path / "model.csv").write_text(text)
    return mk.load(path, discount=0.9, **options)


def test_probabilities_lie_equally_far_up_each_interval(tmp_path):
    mdp = read(tmp_path, TABLE)
    assert [p for _, p, _ in mdp.outcomes("a", "go")] == pytest.approx([0.34, 0.66])
    assert mdp.intervals.low.tolist() == [0.1, 0.3, 1, 1]
    assert "solve_robust" in str(mk.solve(mdp))
    assert "solve_robust" not in str(mk.solve(mdp.replace(intervals=None)))


@pytest.mark.parametrize("suffix", ["csv", "npz", "parquet"])
def test_intervals_survive_saving(tmp_path, suffix):
    mdp = read(tmp_path, TABLE)
    mk.save(mdp, path := tmp_path / f"copy.{suffix}")
    copy = mk.load(path, discount=0.9)
    assert np.array_equal(copy.intervals, mdp.intervals)


def test_a_format_without_intervals_refuses_them(tmp_path):
    with pytest.raises(mk.ModelError, match="intervals"):
        mk.save(read(tmp_path, TABLE), tmp_path / "copy.mdp")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0.3,0.9", "0.3,0.4", r"lines 2-4: the intervals of action 'go' in state 'a' .* 0\.9"),
        ("0.3,0.9", "0.95,1", r"hold no distribution: their low limits sum to 1\.05"),
        ("0.3,0.9", "0.9,0.3", r"line 3: the interval from 0\.9 to 0\.3 of action 'go'"),
        ("0.3,0.9", ",0.9", "line 3: the low of action 'go'"),
    ],
)
def test_intervals_that_hold_no_distribution_are_named(tmp_path, old, new, message):
    with pytest.raises(mk.ModelError, match=message):
        read(tmp_path, TABLE.replace(old, new))


def test_a_given_probability_must_lie_in_its_interval():
    rows = [("a", "go", "a", 0.5, 1), ("a", "go", "b", 0.5, 1)]
    assert mk.MDP.from_rows(rows, discount=0.9, low=0.2, high=[0.7, 0.8]).intervals.high[1] == 0.8
    with pytest.raises(mk.ModelError, match=r"row 2: .* does not hold its probability, 0\.5"):
        mk.MDP.from_rows(rows, discount=0.9, low=0.2, high=[0.7, 0.4])
    with pytest.raises(mk.ModelError, match="both"):
        mk.MDP.from_rows(rows, discount=0.9, low=0.2)


def test_one_limit_alone_is_an_unused_column(tmp_path):
    mdp = read(tmp_path, "state,action,next_state,probability,reward,low\na,go,a,1,1,7\n")
    assert mdp.intervals is None and mdp.unused_columns == ("low",)
