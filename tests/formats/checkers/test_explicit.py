"""Queries, and the formats that need no extra: PRISM's explicit files and UMB."""

import io
import json
import pickle
import tarfile

import numpy as np
import pytest

import mdpkit as mk
from mdpkit.cli import main
from tests.support.ferry import ANSWERS, EXPLICIT


@pytest.fixture
def tra(tmp_path):
    for name, text in EXPLICIT.items():
        (tmp_path / name).write_text(text)
    return tmp_path / "m.tra"


def write_umb(path, compression="gz", facts=(), **replaced):
    """Write the model as the specification says, with fractions and a deadlock."""

    def flags(bits):
        return np.array([bits], "<u8")

    double = {"type": {"type": "double"}}
    variables = [
        {"padding": 7},
        {"name": "x", "type": {"type": "int", "size": 3}, "offset": 1},
        {"name": "in", "type": {"type": "bool"}},
        {"padding": 5},
    ]
    index = {
        "format-version": 1,
        "transition-system": {
            "time": "discrete",
            "#players": 1,
            "#states": 3,
            "#choices": 3,
            "#branches": 5,
            "#choice-actions": 3,
            "branch-probability-type": {"type": "rational"},
            **dict(facts),
        },
        "annotations": {
            "aps": {"a": {"alias": "town"}, "sunk": {}},
            "rewards": {
                "time": {"applies-to": ["choices", "branches"], **double},
                "fare": {"applies-to": ["states"], **double},
            },
        },
        "valuations": {"states": {"unique": False, "classes": [{"variables": variables}]}},
    }
    members = {
        "index.json": json.dumps(index).encode(),
        "state-to-choices.bin": np.array([0, 2, 3, 3], "<u8"),
        "choice-to-branches.bin": np.array([0, 1, 4, 5], "<u8"),
        "branch-to-target.bin": np.array([1, 1, 0, 2, 1], "<u8"),
        "branch-to-probability.bin": np.array([1, 1, 1, 2, 1, 4, 1, 4, 1, 1], "<i8"),
        "state-is-initial.bin": flags(0b001),
        "actions/choices/values.bin": np.array([1, 2, 0], "<u4"),
        "actions/choices/string-mapping.bin": np.array([0, 0, 4, 9], "<u8"),
        "actions/choices/strings.bin": b"roadferry",
        "annotations/aps/a/states/values.bin": flags(0b010),
        "annotations/aps/sunk/states/values.bin": flags(0b100),
        "annotations/rewards/time/choices/values.bin": np.array([4.0, 0, 0]),
        "annotations/rewards/time/branches/values.bin": np.array([0, 2.0, 0, 0, 0]),
        "annotations/rewards/fare/states/values.bin": np.array([0, 2.0, 1]),
        "valuations/states/valuations.bin": np.array([0b0111 << 7, 1 << 10, 1 << 7], "<u2"),
    } | {f"{name.replace('_', '-')}.bin": np.array(x, "<u8") for name, x in replaced.items()}
    with tarfile.open(path, f"w:{compression}") as archive:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data := bytes(content))
            archive.addfile(entry, io.BytesIO(data))
    return path


@pytest.mark.parametrize(("query", "answer"), ANSWERS.items())
def test_each_kind_of_query_has_its_closed_form(tra, query, answer):
    for path in tra, write_umb(tra.with_suffix(".umb")):
        assert mk.solve(mk.load(path, query=query)).start_value == pytest.approx(answer, abs=1e-9)


@pytest.mark.parametrize("compression", ["", "gz", "xz"])
def test_variables_name_the_states(tmp_path, compression):
    mdp = mk.load(write_umb(tmp_path / "m.umb", compression), target="town")
    assert mdp.states == [(0, False), (1, True), (2, False)]
    assert mdp.states[1].x == 1 and mdp.states[1].in_ is True
    assert mdp.actions((0, False)) == ["road", "ferry"] and mdp.terminal_states == [(1, True)]
    assert pickle.loads(pickle.dumps(mdp.terminal_states))[0].x == 1
    with pytest.raises(mk.ModelError, match=r"a tuple of \(x, in_\)"):
        mdp.actions((0, True))


def test_options_ask_the_same_as_a_query(tra):
    assert mk.solve(mk.load(tra, target="sunk", avoid="town")).start_value == pytest.approx(1 / 3)
    assert mk.solve(mk.load(tra, target="town", avoid="init")).start_value == 0
    assert mk.solve(mk.load(tra, target="town", reward="time", minimize=True)).start_value == 4


@pytest.mark.parametrize("query", ['Pmax=? [F<=2 "sunk"]', 'R{"fare"}min=? [S]'])
def test_a_horizon_or_an_average_stays_with_the_model(tra, query, capsys):
    mk.save(mk.load(tra, query=query), saved := tra.with_suffix(".npz"))
    mdp, answer = mk.load(saved), pytest.approx(ANSWERS[query])
    assert mk.solve(mdp).start_value == answer
    assert (
        mk.evaluate(
            mdp,
            {(0,): "ferry", (1,): "0", (2,): "0"} if "S" in query else {(0,): "ferry", (1,): "0"},
        ).start_value
        == answer
    )
    assert main(["solve", str(tra), "--query", query, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["start_value"] == answer
    assert main(["solve", str(saved), "--horizon", "5"]) == 2
    with pytest.raises(mk.ModelError, match="takes no initial="):
        mk.solve(mdp, initial=[0, 0, 0])


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ('Pmin=? [G !"sunk"]', r"G \(always\)"),
        ('Pmax=? [X "town"]', r"X \(next\)"),
        ('Pmax=? [x=0 W "town"]', "operator W"),
        ('P>=0.5 [F "town"]', "a threshold"),
        ('Pmax=? [F P>0.5 [F "town"]]', "a nested query"),
        ('Pmax=? [F "town" || F x=0]', "a condition"),
        ('Pmax=? [F{"time"}<=3 "town"]', "a bound on a reward"),
        ('Pmax=? [F[1,3] "town"]', "a lower bound"),
        ('R{"time"}max=? [I=3]', "instantaneous"),
        ('multi(Pmax=? [F "town"], Pmax=? [F "sunk"])', "several objectives"),
        ('filter(max, Pmax=? [F "town"])', "a filter"),
        ('P=? [F "town"]', "needs min"),
        ('Rmax=? [F "town"]', "name the reward model.* 'time', 'fare'"),
        ('Pmax=? [F "twon"]', "Its labels are 'deadlock', 'init', 'sunk', 'town'"),
        ("Pmax=? [F town]", "goes in quotes"),
        ("Pmax=? [F x+1]", "true or false"),
        ('Pmax=? [F<=K "town"]', "K is not a known constant"),
        ('Pmax=? [F "town"', "expected ']'"),
        (f"Pmax=? [F {'(' * 5000}", "nested too deeply"),
    ],
    ids=lambda text: text[:30],
)
def test_any_other_query_is_refused_by_name(tra, query, words):
    with pytest.raises(mk.ModelError, match=words):
        mk.load(tra, query=query)


@pytest.mark.parametrize(
    ("name", "old", "new", "words"),
    [
        ("m.tra", "1 0 1 1\n", "", "has 4 transitions, but its first line says 5"),
        ("m.tra", "1 0 1 1\n", "1 0 1", "line 7: expected 3 whole numbers"),
        ("m.tra", "1 0 1 1\n", "1 0 1 1 a b", "line 7: .* there is more"),
        ("m.tra", "1 0 1 1\n", "1 0 3 1", "line 7: there are only 3 states"),
        ("m.tra", "0.5", "0.4", r"lines 4-6: .* 'ferry' in state State\(x=0\) sum to 0.9"),
        ("m1.trew", "0 0 1 3", "0 0 2 3", "line 4: the model has no such transition"),
        ("m.lab", "1: 2", "1: 7", "line 3: expected a state"),
        ("m.sta", "2:(2)", "2:(1)", "each of the 3 states once"),
    ],
)
def test_faults_in_explicit_files_are_named(tra, name, old, new, words):
    (tra.parent / name).write_text(EXPLICIT[name].replace(old, new))
    with pytest.raises(mk.ModelError, match=words):
        mk.load(tra, target="sunk", reward="time")


def test_a_chain_in_storms_own_explicit_form(tmp_path):
    (tmp_path / "c.tra").write_text("dtmc\r\n0 0 0.75\r\n\r\n0 1 0.25\r\n1 1 1\r\n")
    (tmp_path / "c.lab").write_text("#DECLARATION\ninit done\n#END\n0 init\n1 done\n")
    mdp = mk.load(tmp_path / "c.tra", query='T=? [F "done"]')
    assert mk.solve(mdp).start_value == pytest.approx(4)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"facts": {"time": "stochastic"}}, "continuous time"),
        ({"facts": {"#players": 2}}, "a game"),
        ({"facts": {"#states": 10**9}}, "damaged"),
        ({"branch_to_target": [1, 1, 0, 2**32, 1]}, "leads to no state"),
        ({"choice_to_branches": [0, 4, 1, 5]}, "offsets"),
        ({"state_to_choices": [0, 2]}, "has 2 entries, not 4"),
    ],
)
def test_other_or_damaged_umb_files_are_refused(tmp_path, changes, words):
    with pytest.raises(mk.ModelError, match=words):
        mk.load(write_umb(tmp_path / "m.umb", **changes), target="town")


def test_rates_are_not_taken_for_probabilities(tmp_path):
    (path := tmp_path / "m.tra").write_text("# Transitions (CTMC)\n2 2\n0 1 1\n1 0 1\n")
    with pytest.raises(mk.ModelError, match="has the type CTMC"):
        mk.load(path, query="S=? [true]")


def test_states_without_a_heading_are_refused(tra):
    tra.with_suffix(".sta").write_text("")
    with pytest.raises(mk.ModelError, match="does not begin with its variables"):
        mk.load(tra, target="town")
