"""Matrices, wide tables, tables without headings, and rewards or actions in tables of their own."""

import json
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import mdpkit as mk
from mdpkit.cli import main

# From "new", n = 1 + n/2 + u/2 steps; from "used", u = 1 + n/4 + u/2. So n = 8 and u = 6.
CHAIN = ",new,used,scrap\nnew,0.5,0.5,0\nused,0.25,0.5,0.25\n"
CHAINS = {
    "more columns than rows": CHAIN,
    "absorbing": CHAIN + "scrap,0,0,1\n",
    "a row of zeros": CHAIN + "scrap,0,0,0\n",
    "another order": "from/to,scrap,used,new\nused,1/4,1/2,1/4\nnew,,.5,.5\n",
    "states last": "scrap,used,new,state\n0,.5,.5,new\n.25,.5,.25,used\n",
    "per cent": ",new,used,scrap\nnew,50,50,-\nused,25,50,25\n",
    "signs of per cent": ",new,used,scrap\nnew,50%,50%,\nused,25%,50%,25%\n",
    "german": CHAIN.replace(",", ";").replace(".", ","),
    "title and remark": "Wear, by year\n\n" + CHAIN + "\nSource: workshop\n",
    "totals": ",new,used,scrap,Total\nnew,.5,.5,0,1\nused,.25,.5,.25,1\nTotal,.75,1,.25,2\n",
    "from R": '"new" "used" "scrap"\n"new" 0.5 0.5 0\n"used" 0.25 0.5 0.25\n',
    "row numbers": ",state,new,used,scrap\n0,new,0.5,0.5,0\n1,used,0.25,0.5,0.25\n",
    "prefixes": "state,r,P(New),P(Used),P(scrap)\nnew,9,0.5,0.5,0\nused,7,0.25,0.5,0.25\n",
    "labels above": "new,used,scrap\n.5,.5,0\n.25,.5,.25\n0,0,1\n",
    "labels beside": "new,.5,.5,0\nused,.25,.5,.25\nscrap,0,0,1\n",
    "long": "from,to,p\nnew,new,.5\nnew,used,.5\nused,new,.25\nused,used,.5\nused,scrap,.25\n",
}
WIDE = "state,action,good,worn,reward\ngood,run,.5,.5,4\ngood,fix,1,0,1\n"
WIDE += "worn,run,0,1,1\nworn,fix,1,0,-2\n"
RUN, FIX = ",good,worn\ngood,.5,.5\nworn,0,1\n", ",good,worn\ngood,1,0\nworn,1,0\n"
MOVES = "good,run,good,.5\ngood,run,worn,.5\ngood,fix,good,1\nworn,run,worn,1\nworn,fix,good,1\n"
HEADED = "state,action,next_state,probability\n" + MOVES
PAIRS = "good,run,4\ngood,fix,1\nworn,run,1\nworn,fix,-2\n"
# At discount 0.9, g = 4 + 0.45 (g + w) and w = −2 + 0.9 g.
VALUES = {"good": 620 / 29, "worn": 500 / 29}


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda name, text: Path(name).write_text(text) and name


def values(mdp):
    solution = mk.solve(mdp)
    return pytest.approx({state: solution.value(state) for state in mdp.states})


def book(**sheets):
    made = openpyxl.Workbook()
    for title, text in sheets.items():
        sheet = made.create_sheet(title)
        for line in text.splitlines():
            sheet.append([float(x) if x[-1:].isdigit() else x or None for x in line.split(",")])
    made.save("m.xlsx")
    return "m.xlsx"


@pytest.mark.parametrize("name", CHAINS)
def test_each_spelling_of_a_chain_answers_without_a_policy(load, name):
    chain = load(CHAINS[name])
    steps = mk.expected_steps(chain)
    assert (steps.value("new"), steps.value("used")) == pytest.approx((8, 6))
    assert dict(mk.ending_chances(chain)) == pytest.approx({"scrap": 1})


@pytest.mark.parametrize("separator", [",", "  ", "\t"])
def test_a_bare_matrix_numbers_its_states(load, separator):
    chain = load("0,1\n0.25,0.75\n".replace(",", separator), start=1)
    assert dict(mk.long_run_distribution(chain)) == pytest.approx({0: 0.2, 1: 0.8})


def test_a_state_may_be_named_like_a_role(load):
    chain = load("from,S,A,R,Done\nS,1,1,1,1\nA,0,2,1,1\n", normalize=True)
    assert dict(mk.ending_chances(chain, start="S")) == pytest.approx({"R": 0.5, "Done": 0.5})


def test_a_matrix_by_columns_needs_the_option(load):
    text = ",a,b\na,0,0.25\nb,1,0.75\n"
    with pytest.raises(mk.ModelError, match="--transpose"):
        load(text, normalize=True)
    assert mk.long_run_distribution(load(text, transpose=True))["a"] == pytest.approx(0.2)


def test_a_generator_gives_rates(load):
    chain = load(",up,down\nup,-1,1\ndown,3,-3\n")
    assert mk.long_run_distribution(chain)["up"] == pytest.approx(0.75)


def test_frames_and_parquet_may_be_matrices(write):
    frame = pd.DataFrame([[0, 1], [0.25, 0.75]], [3, 7], [3, 7])
    assert mk.long_run_distribution(mk.MDP.from_rows(frame, discount=1))[3] == pytest.approx(0.2)
    frame.rename(columns=str).to_parquet("m.parquet")
    assert mk.long_run_distribution(mk.load("m.parquet", discount=1))["3"] == pytest.approx(0.2)


def test_a_wide_table_has_its_closed_form(load):
    assert values(load(WIDE)) == VALUES


REWARDS = {
    "by pair": "state,action,reward\n" + PAIRS,
    "no headings": PAIRS,
    "a column for each action": ",fix,run\nworn,-2,1\ngood,1,4\n",
    "by transition": "s,a,s',r\ngood,run,good,8\ngood,run,worn,0\ngood,fix,good,1\n"
    "worn,run,worn,1\nworn,fix,good,-2\n",
}


@pytest.mark.parametrize("name", REWARDS)
def test_rewards_in_a_file_of_their_own(load, write, name):
    assert values(load(HEADED, rewards=write("r.csv", REWARDS[name]))) == VALUES


def test_a_terminal_states_own_cost_is_its_final_value(load, write):
    rewards = write("r.csv", "state,cost\nnew,1\nused,1\nscrap,5\nwall,None\n")
    mdp = load(CHAIN, rewards=rewards, discount=1)
    assert mdp.minimize and values(mdp) == {"new": 13, "used": 11, "scrap": 5}


def test_bare_rewards_follow_the_numbers_of_the_states(load, write):
    mdp = load("from,to,p\n10,2,1\n2,2,1\n", rewards=write("r.txt", "  1\n  5\n"), discount=0.5)
    assert values(mdp) == {"2": 2, "10": 6}


def test_a_bare_matrix_of_rewards_needs_numbered_actions_and_one_reading(load, write):
    text = "s,a,to,p\n0,1,0,1\n0,0,1,1\n1,0,1,1\n1,1,1,1\n"
    assert values(load(text, rewards=write("r.csv", "7,2\n3,3\n"), discount=0.5)) == {
        "0": 10,
        "1": 6,
    }
    with pytest.raises(mk.ModelError, match="Head its columns"):
        load(text, rewards=write("r.csv", "1,2\n0,3\n"))


def test_a_row_of_zeros_has_the_final_value(load):
    assert values(load(",a,end,reward\na,0,1,1\nend,0,0,10\n")) == {"a": 10, "end": 10}


@pytest.mark.parametrize("first", [0, 1])
def test_positions_stand_in_for_headings(load, write, first):
    roles = {x: k + first for k, x in enumerate(["state", "action", "next_state", "probability"])}
    assert values(load(MOVES, columns=roles, rewards=write("r.csv", PAIRS))) == VALUES
    with pytest.raises(mk.ModelError, match=r"lines 1-2: .* sum to 0\.9"):
        load(MOVES.replace(".5", ".4", 1), columns=roles)


def test_a_file_for_each_action(write, capsys):
    files = {"run": write("run.csv", RUN), "fix": write("fix.csv", FIX)}
    options = {"rewards": write("r.csv", PAIRS), "discount": 0.9}
    assert values(mk.load(files, **options)) == VALUES
    assert values(mk.load("{action}.csv", **options)) == VALUES
    assert (
        main(["solve", "{action}.csv", "--rewards", "r.csv", "--discount", "0.9", "-o", "fix.csv"])
        == 2
    )
    assert "replace an input" in capsys.readouterr().err


def test_a_sheet_for_each_action(write):
    path = book(run=RUN, fix=FIX, Rewards=",run,fix\ngood,4,1\nworn,1,-2")
    assert values(mk.load(path, discount=0.9)) == VALUES
    with pytest.raises(mk.ModelError, match=r"'run', 'fix' each hold.*--sheet"):
        mk.load(book(run=RUN, fix=FIX), discount=0.9)
    assert mk.load(path, sheet=["fix", "run"], discount=0.9).actions("good") == ["fix", "run"]


@pytest.mark.parametrize(
    ("headings", "columns"),
    [
        ("x,mode,next_x,next_mode", None),
        ("x,mode,u,v", {"state": ["x", "mode"], "next_state": ["u", "v"]}),
    ],
)
def test_states_in_several_columns_are_named_tuples(load, headings, columns):
    text = f"{headings},p,r\n0,on,1.0,on,1,1\n# so far\n1,on,1,off,1,2\n"
    mdp = load(text, columns=columns, discount=0.5, start="0,on")
    assert values(mdp) == {(0, "on"): 2, (1, "on"): 2, (1, "off"): 0}
    assert mdp.states[1].x == 1 and mdp.start[0] == 1
    with pytest.raises(mk.ModelError, match="line 4: a part of the next state is empty"):
        load(text.replace("off", ""), columns=columns)


FAULTS = [
    (CHAIN.replace("0.25\n", "0.2\n"), None, r"line 3: .*'used' sum to 0\.95"),
    (CHAIN.replace("0.25\n", "n/a\n"), None, "line 3: the chance of going to 'scrap' is 'n/a'"),
    (CHAIN.replace("\nused", "\nUsed"), None, "line 3: the row 'Used' stands where .* 'used'"),
    (CHAIN + "new,1,0,0\n", None, "lines 2, 4: there are two rows for 'new'"),
    (CHAIN + "scrap\n", None, "line 4: the row of 'scrap' is empty"),
    (CHAIN + ",1,0,0\n", None, "line 4: this row has no state"),
    (CHAIN + "scrap,0,0,1,0\n", None, "line 4 has 5 cells"),
    (
        "from,to,p,Gewinn\na,a,1,5\n",
        None,
        "no action or reward column.*'Gewinn'.\n.*--column reward=",
    ),
    ("from,Wahl,to,p,r\na,x,a,1,5\n", None, "no action column.*'Wahl'"),
    (MOVES, None, "--column state=1"),
    (HEADED, PAIRS.replace("worn,fix,-2\n", ""), "no reward for state 'worn', action 'fix'"),
    (HEADED, PAIRS + "wron,run,3\n", "r.csv, line 5: .* has no state 'wron'"),
    (HEADED, PAIRS + "good,run,3\n", "lines 1, 5: there are two rewards"),
    (HEADED, PAIRS.replace("-2", "?"), "r.csv, line 4: the reward .* not a number"),
    (HEADED, "1\n2\n", "does not name the states"),
    (WIDE, PAIRS, "gives rewards too"),
]


@pytest.mark.parametrize(("text", "rewards", "words"), FAULTS, ids=range(len(FAULTS)))
def test_a_fault_is_named_with_its_place(load, write, text, rewards, words):
    with pytest.raises(mk.ModelError, match=words):
        load(text, rewards=rewards and write("r.csv", rewards))


def test_the_usual_questions_in_one_command(write, capsys):
    line = ["evaluate", write("c.csv", CHAIN), "--steps", "--endings", "--long-run"]
    assert main([*line, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["expected_steps"]["values"]["new"] == pytest.approx(
        8
    )
    write("c.csv", "0,1\n0.25,0.75\n")
    assert main(line) == 0 and "Never ends: 1" in capsys.readouterr().out
    assert main(line[:2]) == 2 and "--rewards" in capsys.readouterr().err


def test_a_model_with_choices_still_needs_a_policy(load):
    with pytest.raises(mk.ModelError, match="choice of actions"):
        mk.expected_steps(load(WIDE))


def test_a_workbook_that_is_open_in_excel(write, monkeypatch):
    with pytest.raises(mk.ModelError, match=r"lock file.* such as m\.xlsx"):
        mk.load(write("~$m.xlsx", "owner"), discount=1)

    def denied(*_):
        raise PermissionError(13, "Permission denied")

    before = Path(book(run=RUN)).read_bytes()
    monkeypatch.setattr("os.replace", denied)
    with pytest.raises(mk.ModelError, match="open in Excel"):
        mk.save(pd.DataFrame(np.eye(2)), "m.xlsx")
    assert Path("m.xlsx").read_bytes() == before and not [*Path().glob("*.tmp")]
    monkeypatch.setattr("mdpkit.formats.streams.open", denied, raising=False)
    with pytest.raises(mk.ModelError, match="open in Excel"):
        mk.load("m.xlsx", discount=1)
