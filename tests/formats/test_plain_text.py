"""Formats that share the suffix .txt: CS747's keywords, grid maps and racetracks."""

import pytest

import mdpkit as mk
from mdpkit.cli import main

# Betting is worth v = (8 + 0.5 v) / 2, which is 16/3; quitting pays 3.
KEYWORDS = """numStates 2
numActions 2
start 0
end 1
transition 0 0 1 8 0.5
transition 0 0 0 0 0.5
transition 0 1 1 3 1
mdptype episodic
discount  0.5
"""


@pytest.fixture
def load(tmp_path):
    def load(text, name="m.txt", **options):
        (tmp_path / name).write_text(text, "utf-8-sig", newline="\r\n")
        return mk.load(tmp_path / name, **options)

    return load


@pytest.mark.parametrize("name", ["m.txt", "m.mdp"])
def test_the_reward_comes_before_the_probability(load, name):
    assert mk.solve(load(KEYWORDS, name)).start_value == pytest.approx(16 / 3)
    assert mk.solve(load(KEYWORDS, name, discount=1)).start_value == pytest.approx(8)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("8 0.5", "8", "line 5: cannot read"),
        ("8 0.5", "8 0.4", "lines 5-6: .* sum to 0.9"),
        ("0 1 1 3", "0 1 2 3", "line 7: the next state 2 is out of range"),
        ("discount  0.5\n", "", "cut off"),
        ("numStates 2", "numStates 99999999999", "numStates"),
        ("end 1", "end 2", "no end state 2"),
    ],
)
def test_a_fault_in_keywords_is_named(load, old, new, words):
    with pytest.raises(mk.ModelError, match=words):
        load(KEYWORDS.replace(old, new))


@pytest.mark.parametrize("text", ["S.#\n#.G\n", "SFH\nHFG\n", "S . #\n# . G"])
def test_a_grid_map(load, text):
    assert mk.solve(load(text, discount=0.5)).start_value == 0.25


@pytest.mark.parametrize("size", ["", "3,6\n"])
def test_a_racetrack(load, size):
    # The car covers one cell and then two.
    assert mk.solve(load(size + "######\n#S..F#\n######", error=0)).start_value == 2
    with pytest.raises(mk.ModelError, match="says 4,6"):
        load("4,6\n######\n#S..F#\n######")


def test_maps_take_settings_on_the_command_line(tmp_path, capsys):
    (path := tmp_path / "m.grid").write_text("S..x\n")
    line = ["--discount", "1", "--set", "step_reward=-2", "--terminal", "x=1", "--json"]
    assert main(["solve", str(path), *line]) == 0
    assert '"start_value": -5' in capsys.readouterr().out
