"""The commands that plan, check and convert, run as a user runs them."""

import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import mdpkit as mk
from mdpkit.cli import main
from tests.support import DATA, needs_data
from tests.support.tables import MACHINE, MACHINE_ROWS, rows_of

# Betting wins or loses with equal chance and else repeats; V(s) = 2 / (1 − γ/2) if it is best.
BET = "state,action,next_state,prob,reward\ns,bet,won,.25,8\ns,bet,lost,.25,0\ns,bet,s,.5,0\n"
BET += "s,quit,lost,1,3\n"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("machine.csv").write_text(MACHINE)
    Path("bet.csv").write_text(BET)

    def run(line, *more, status=0):
        found = main([*line.split(), *map(str, more)])
        out, err = capsys.readouterr()
        assert found == status, err
        if "--json" in line:
            return json.loads(out, parse_constant=lambda word: pytest.fail(f"{word} is not JSON"))
        assert not (status and out)
        return err if status else out

    return run


def test_solve_prints_one_json_object(run):
    found = run("solve bet.csv --discount 0.8 --start s --json")
    assert found["values"] == pytest.approx({"s": 2 / 0.6, "won": 0, "lost": 0})
    assert found["policy"] == {"s": "bet", "won": None, "lost": None}
    assert abs(found["start_value"] - 2 / 0.6) <= found["error_bound"] < 1e-12


def test_model_options_reach_the_model(run):
    assert run("solve bet.csv --discount 0.8 --minimize --json")["policy"]["s"] == "quit"
    found = run("solve bet.csv --discount 1 --terminal won=10 --terminal lost --json")
    assert found["values"]["s"] == pytest.approx(9)
    Path("counts.csv").write_text("from;do;to;n;gain\ns;a;s;3;1,000\ns;a;t;1;1\n")
    columns = "--column action=do --column probability=n --column cost=gain"
    found = run(f"solve counts.csv --discount 1 --normalize --decimal , {columns} --json")
    assert (found["values"]["s"], found["minimize"]) == (pytest.approx(4), True)


def test_infinite_values_are_text_in_json(run):
    Path("m.csv").write_text("s,a,next,p,r\nup,go,up,1,1\nlow,go,low,1,-1\n")
    assert run("solve m.csv --discount 1 --json")["values"] == {
        "up": "Infinity",
        "low": "-Infinity",
    }


def test_built_in_problems_take_settings(run):
    found = run("solve gambler --set p=1/4 --set goal=4 --start 2 --json")
    assert (found["start_value"], found["policy"]["2"]) == (pytest.approx(0.25), 2)


def test_a_grid_prints_as_a_grid(run):
    lines = run("solve beam-grid").splitlines()
    assert lines[1].split() == ["29.078", "26.170", "22.170", "19.953", "↑→↓←", "←", "↑→↓←", "←"]
    assert len(lines) == 5
    assert len(run("solve beam-grid --all").splitlines()) == 18


def test_gymnasium_environments_by_name(run):
    pytest.importorskip("gymnasium")
    found = run("solve gym:FrozenLake-v1 --set is_slippery=false --discount 0.5 --json")
    assert (found["start_value"], found["time_limit"]) == (pytest.approx(0.5**5), 100)


def test_the_average_needs_no_discount(run):
    Path("m.csv").write_text("s,a,next,p,r\na,go,b,1,6\nb,back,a,1,0\nb,stay,b,1,2\n")
    found = run("solve m.csv --average --json")
    assert (found["gains"]["a"], found["biases"]["a"]) == pytest.approx((3, 1.5))
    assert run("evaluate m.csv --average --json")["gains"]["a"] == pytest.approx(8 / 3)


def test_a_horizon_gives_a_rule_per_step(run):
    found = run("solve bet.csv --discount 1 --horizon 2 --all --json")
    assert (found["values"]["s"], [rule["s"] for rule in found["rules"]]) == (3.5, ["bet", "quit"])
    assert "s: bet from step 0, quit from step 1" in run("solve bet.csv --discount 1 --horizon 2")


@pytest.mark.parametrize("name", ["policy.csv", "policy.xlsx"])
def test_the_saved_policy_earns_the_solved_values(run, name):
    best = run(f"solve machine.csv --discount 0.9 -o {name} --json")
    earned = run(f"evaluate machine.csv {name} --discount 0.9 --json")
    assert (earned["values"], earned["policy"]) == (pytest.approx(best["values"]), best["policy"])


def test_questions_about_a_policy(run):
    # Under the uniform policy, each step wins with chance 1/8, loses with 5/8 and repeats with 1/4.
    found = run("evaluate bet.csv --endings --steps --long-run --json")
    assert found["ending_chances"]["probabilities"] == pytest.approx({"won": 1 / 6, "lost": 5 / 6})
    assert found["expected_steps"]["values"]["s"] == pytest.approx(4 / 3)
    assert found["long_run_distribution"]["probabilities"]["s"] == 0
    found = run("evaluate bet.csv --discount 1 --loss --terms s --json")
    assert found["policy_loss"]["values"]["s"] == pytest.approx(4 - 10 / 3)
    assert found["bellman_terms"]["q"] == pytest.approx({"bet": 2 + 5 / 3, "quit": 3})
    text = run("evaluate bet.csv optimal --discount 1 --endings --steps --terms s")
    assert "0.50000" in text and "2.000" in text and "Q(s, bet) = 4" in text


def test_check_says_what_a_model_holds(run):
    extra = "spare,use,good,0.333,0\n" * 3 + "stuck,wait,stuck,1,0\n"
    Path("m.csv").write_text(MACHINE + extra)
    found = run("check m.csv --start worn --json")
    assert (found["states"], found["pairs"], found["transitions"]) == (6, 8, 13)
    assert (found["terminal_states"], found["absorbing_states"]) == (["sold"], ["stuck"])
    assert (found["unreachable_states"], found["discount"]) == (["spare", "stuck"], None)
    assert "lines 11-13: action 'use' in state 'spare' summed to 0.999" in run("check m.csv")


def test_check_lists_every_fault(run):
    Path("m.csv").write_text(MACHINE.replace("0.3,", "0.2,").replace("600", "").replace("0.1", "0"))
    assert len(run("check m.csv --json", status=2)["faults"]) == 3
    text = run("check m.csv", status=2)
    assert all(place in text for place in ("3 faults", "line 5", "lines 2-3", "line 7"))


def test_convert_needs_a_discount_only_where_one_is_stored(run):
    run("convert machine.csv m.parquet")
    assert "discount is missing" in run("convert m.parquet m.npz", status=2)
    run("convert m.parquet m.npz --discount 0.5")
    assert (rows_of(mk.load("m.npz")), mk.load("m.npz").discount) == (MACHINE_ROWS, 0.5)


def test_problems_lists_and_describes(run):
    assert "beam-grid" in run("problems")
    assert "p=0.4" in run("problems gambler")
    assert run("problems --json")["gambler"]["settings"]["goal"] == 100


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("solve machine.csv", "--discount"),
        ("solve machine.csv --discount 2", "from 0 to 1"),
        ("solve machine.csv --discount 0.9 --tol 1e-30", "Float64 cannot certify"),
        ("solve machine.csv --discount 0.9 --start new", "no state 'new'"),
        ("solve machine.csv --discount 0.9 --set p=1", "--set does not apply"),
        ("solve machine.csv --discount 0.9 -o machine.csv", "would replace an input"),
        ("solve machine.csv --discount 0.9 -o nowhere/p.csv", "does not exist"),
        ("solve machine.csv --discount 0.9 -o p.npz", ".xlsx"),
        ("solve machine.csv --average --horizon 3", "--horizon does not go with"),
        ("solve missing.csv --discount 0.9", "No such file"),
        ("solve beamgrid", "Did you mean beam-grid?"),
        ("solve gambler --set q=1", "Its settings are p, goal"),
        ("solve gambler --set p", "NAME=VALUE"),
        ("solve gambler --minimize", "--minimize does not apply"),
        ("solve mystery-grid", "known transitions"),
        ("evaluate machine.csv bet.csv --discount 0.9", "no state 's'"),
        ("evaluate beam-grid --terms 17", "no state 17"),
        ("convert beam-grid m.docx", "known types"),
        ("problems nothing", "beam-grid"),
    ],
)
def test_bad_input_exits_with_2_and_a_message(run, line, words):
    assert words in run(line, status=2)
    assert Path("machine.csv").read_text() == MACHINE


def test_labels_cannot_command_the_terminal(run):
    Path("m.csv").write_text("s,a,next,p,r\na,\x1b]0;title\x07,a,1,1\n")
    assert r"\x1b]0;title\x07" in run("solve m.csv --discount 0")


def start(line, **environment):
    return subprocess.Popen(
        [sys.executable, "-m", "mdpkit", *line.split()],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env={**os.environ, **environment},
        text=True,
    )


def test_solving_a_small_csv_imports_nothing_heavy(run):
    run("solve machine.csv --discount 0.9")
    _, imports = start(
        "solve machine.csv --discount 0.9", PYTHONPROFILEIMPORTTIME="1"
    ).communicate()
    names = {line.split("|")[-1].strip() for line in imports.splitlines()}
    assert "numba" in names
    assert not names & {"pandas", "pyarrow", "scipy.sparse", "matplotlib"}


def test_a_closed_pipe_is_not_an_error_message():
    with start("problems") as process:
        process.stdout.close()
        assert process.stderr.read() == ""


@needs_data
def test_the_public_tables_match_their_references(run):
    for row in csv.DictReader((DATA / "tables" / "reference.csv").read_text().splitlines()):
        path = DATA / "tables" / row["file"]
        counts = ["--normalize"] * ("sum to 100" in row["unusual"])
        values = run("solve --discount 0.95 --json", path, *counts)["values"]
        assert len(values) == int(row["states"])
        for k in "123":
            assert values[row[f"state{k}"]] == pytest.approx(float(row[f"v{k}"]), rel=1e-10)
