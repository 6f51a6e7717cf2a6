"""No state turns terminal, or comes into being, by accident; and honest models still load."""

from itertools import pairwise

import pandas as pd
import pytest
from pytest import approx

import mdpkit as mk
from tests.support.tables import HEAD, HEADINGS, rows_of

TWO_SPELLINGS = [
    ("sold_out", "sold out"),
    ("soldout", "sold-out"),
    ("(0,1)", "(0, 1)"),
    ("[0, 1]", "(0, 1)"),
    ("1", "01"),
    ("1.00", "1"),
    ("1e+03", "1000"),
    ("-0.0", "0"),
    ("0.7999999999999999", "0.8"),
    ("stock 07", "stock 7"),
    ("use", "usé"),
    ("worn\u200b", "worn"),
    ("weak", "weak/poor"),
    ("poor (old)", "poor"),
    ("norn", "worn"),
    ("#N/A", "worn"),
    ("nan", "worn"),
]


@pytest.mark.parametrize(("entered", "left"), TWO_SPELLINGS)
def test_one_state_spelt_two_ways_is_refused(load, entered, left):
    with pytest.raises(mk.ModelError, match="line 2: the "):
        load(f'{HEAD}\nnew,go,"{entered}",1,1\n"{left}",go,new,1,5\n')


@pytest.mark.parametrize(
    ("entered", "left"),
    [*TWO_SPELLINGS[:3], (0.1 + 0.7, 0.8), ("1", 1), ((0.1 + 0.2, 1), (0.3, 1)), ("#REF!", "a")],
)
def test_rows_and_frames_are_checked_alike(entered, left):
    rows = [("new", "go", entered, 1, 1), (left, "go", "new", 1, 5)]
    for given in rows, pd.DataFrame(rows, columns=HEADINGS):
        with pytest.raises(mk.ModelError, match="row 1: the "):
            mk.MDP.from_rows(given, discount=0.5)


def test_a_function_that_knows_a_state_by_another_spelling_is_refused():
    moves = {"new": ["sold out", "sold_out"], "sold out": ["new"]}
    parts = "new", lambda state: moves.get(state, []), lambda _, to: [(to, 1, 1)]
    with pytest.raises(mk.ModelError, match="'sold_out' has no actions, and looks like 'sold out'"):
        mk.MDP.from_function(*parts, discount=0.5)
    assert len(mk.MDP.from_function(*parts, discount=0.5, terminal=["sold_out"]).states) == 3


HONEST_CHAINS = [
    ["hold", "sold"],
    ["new", "old", "sold"],
    ["hired", "fired"],
    ["not done", "done"],
    ["1", "10", "11", "-1"],
    ["0.1", "0.01", "0.001"],
    ["1.2.3", "1.20.3"],
    ["(1, 12)", "(11, 2)"],
    ["1 12", "11 2"],
    ["1-2", "12"],
    ["x1", "x-1"],
    ["A+", "A", "A-"],
    ["[0, 1)", "[0, 1]"],
    ["___", "x__", "_x_", "__x"],
    ["s", "0", "00", "1", "01"],
    ["start", "ok/new", "new"],
    ["#1", "#2", "#3"],
    ["#ff0000", "#00ff00"],
    ["# of jobs 0", "# of jobs 1"],
    ["#1", "two"],
    ["north", "NA"],
]


@pytest.mark.parametrize("labels", HONEST_CHAINS, ids=" ".join)
def test_states_that_only_resemble_each_other_are_kept(load, labels):
    after = dict(pairwise(labels))
    mdp = load("\n".join([HEAD, *(f'"{a}",go,"{b}",1,3' for a, b in after.items())]), discount=1)
    assert (mdp.states, mdp.terminal_states) == (labels, labels[-1:])
    explored = mk.MDP.from_function(
        labels[0], lambda s: ["go"] * (s in after), lambda s, _: [(after[s], 1, 3)], discount=1
    )
    assert rows_of(explored) == rows_of(mdp)


def test_rows_under_a_second_spelling_are_not_another_state(load):
    with pytest.raises(mk.ModelError, match="line 3: nothing leads to the state 'in_use'"):
        load(f"{HEAD}\nin use,run,in use,1,1\nin_use,fix,in use,1,5\n")


@pytest.mark.parametrize(
    "comment",
    ["# b,go,a,1,5", "#a,stop,a,1,5", "#b,go,b,1,5", "#todo, ask", "# a, b, c, d, e, f, g", "##,,"],
)
def test_a_commented_row_is_not_a_state(load, comment):
    mdp = load(f"{HEAD}\na,go,a,1,1\n{comment}\n")
    assert (mdp.states, rows_of(mdp)) == (["a"], [("a", "go", "a", 1, 1)])


@pytest.mark.parametrize(
    "text",
    [
        f"id,{HEAD}\n1,a,go,a,1,1\n#2,a,stop,a,1,5",
        f"id,{HEAD}\n#1,a,go,a,1,1",
        "action,state,next,p,r\ngo,a,a,1,1\n# stop,a,a,1,5",
        "p,state,action,next,r\n1,a,go,a,1\n# 1,a,stop,a,5",
    ],
)
def test_a_comment_starts_in_whichever_column_is_first(load, text):
    assert rows_of(load(text)) == [("a", "go", "a", 1, 1)]


def test_what_could_be_a_comment_or_a_state_is_refused(load):
    text = f"{HEAD}\na,go,a,1,1\n#b,go,a,1,5\n"
    with pytest.raises(mk.ModelError, match="line 3: '#b' could be a state or"):
        load(text)
    mdp = load(text, start="#b")
    assert mdp.states == ["a", "#b"]
    with pytest.raises(mk.ModelError, match="'#b' would read as a comment"):
        mk.save(mdp, "saved.csv")


def test_a_policy_may_have_commented_rows(load, tmp_path):
    mdp = load(f"{HEAD}\na,go,a,1,1\na,stop,a,1,0\n")
    (tmp_path / "p.csv").write_text("state,action\n# a,go\na,stop\n")
    assert dict(mk.load_policy("p.csv", mdp)) == {"a": "stop"}


@pytest.mark.parametrize(
    ("heading", "rows"),
    [
        ("terminal", "on,go,on,0.5,1,false\non,go,off,0.5,1,false\noff,,off,1,0,true"),
        ("terminal", "on,go,on,0.5,1,\non,go,off,0.5,1,\noff,,,,,x"),
        ("terminal", "on,go,on,0.5,1,0\non,go,off,0.5,1,0\noff,stay,off,1,0,1"),
        ("terminal", "on,go,on,0.5,1,0\non,go,off,0.5,1,0\noff,reset,on,1,0,1"),
        ("Terminal?", "on,go,on,0.5,1,no\non,go,off,0.5,1,yes"),
        ("terminal", "on,go,on,0.5,1,no\non,go,off,0.5,1,yes\noff,,,,,yes"),
        ("done", "on,go,on,0.5,1,False\non,go,off,0.5,1,True\noff,go,off,1,0,True"),
    ],
)
def test_a_terminal_column_is_read(load, heading, rows):
    mdp = load(f"{HEAD},{heading}\n{rows}\n", discount=1)
    assert rows_of(mdp) == [("on", "go", "on", 0.5, 1), ("on", "go", "off", 0.5, 1)]
    assert (mdp.terminal_states, mdp.unused_columns) == (["off"], ())
    frame = pd.read_csv("m.csv")
    assert rows_of(mk.MDP.from_rows(frame, discount=1)) == rows_of(mdp)


def test_the_reward_of_a_terminal_row_is_the_final_value(load):
    text = f"{HEAD},terminal\non,go,off,1,1,false\noff,,,,8,true\n"
    assert mk.solve(load(text, discount=0.5)).value("on") == approx(5)
    assert mk.solve(load(text, discount=0.5, terminal={"off": 2})).value("on") == approx(2)


def test_a_step_that_is_done_ends_the_process_wherever_it_leads(load):
    text = f"{HEAD},done\ns,wait,s,1,1,False\ns,cash,s,1,5,True\nt,cash,t,1,7,True\n"
    solution = mk.solve(load(text, discount=0.5))
    assert (solution.value("s"), solution.value("t")) == approx((5, 7))
    text = f"{HEAD},done\ns,a,goal,1,1,True\ngoal,a,s,1,1,False\n"
    assert load(text, terminal=["goal"]).terminal_states == ["goal"]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a,go,b,1,1,false\nb,go,a,1,1,true", "line 3: cannot tell whether"),
        ("a,go,a,1,1,false\na,stop,a,1,1,true", "lines 2-3: cannot tell whether"),
        ("a,go,b,1,1,T5", "line 2: the 'terminal' cell is 'T5'"),
        ("a,go,b,1,1,0\nb,x,b,1,1,1\nb,y,b,1,2,1", "lines 3-4: .* differ in their reward"),
    ],
)
def test_a_terminal_column_with_no_one_reading_is_refused(load, rows, message):
    with pytest.raises(mk.ModelError, match=message):
        load(f"{HEAD},terminal\n{rows}\n")
    assert load(f"{HEAD},terminal\n{rows}\n", ignore="terminal").unused_columns == ("terminal",)
