"""Logs of (id, time, state), whose next states are in later rows."""

import pandas as pd
import pytest

import mdpkit as mk

# In order, Ann shows a, a, b, a and Bob shows b, b, a.
ROWS = [("Ann", 9, "a"), ("Bob", 10, "b"), ("Ann", 11, "b"), ("Ann", 10, "a")]
ROWS += [("Bob", 9, "b"), ("Ann", 12, "a"), ("Bob", 11, "a")]
COUNTS = {"aa": 1, "ab": 1, "ba": 2, "bb": 1}


def counts(mdp):
    return {f"{x.state}{x.next_state}": x.count for x in mdp.counts().itertuples() if x.count}


@pytest.fixture
def estimate(tmp_path):
    def estimate(text, **options):
        (tmp_path / "log.csv").write_text(text)
        return mk.estimate(tmp_path / "log.csv", **{"discount": 1, **options})

    return estimate


@pytest.mark.parametrize("time", ["{}", "2024-{:02}-01", "13/{}/2024", "{}/13/2024 08:00"])
def test_rows_are_put_in_order_within_each_id(estimate, time):
    lines = "".join(f"{who},{time.format(t)},{state}\n" for who, t, state in ROWS)
    assert counts(estimate("CustomerId,Date,State\n" + lines)) == COUNTS


def test_a_frame_with_other_headings():
    frame = pd.DataFrame(ROWS, columns=["who", "when", "where"])
    chain = mk.estimate(frame, discount=1, columns={"id": "who", "time": "when", "state": "where"})
    assert mk.long_run_distribution(chain)["a"] == pytest.approx(4 / 7)


def test_a_gap_needs_the_option(estimate):
    text = "id,t,state\n1,1,a\n1,2,b\n1,5,a\n1,6,b\n1,7,a\n"
    with pytest.raises(mk.ModelError, match=r"line 3: .* 3 periods later.*\n.*--gaps"):
        estimate(text)
    assert counts(estimate(text, gaps="step")) == {"ab": 2, "ba": 2}
    assert counts(estimate(text, gaps="skip")) == {"ab": 2, "ba": 1}
    assert counts(estimate(text, gaps="stay")) == {"ab": 2, "bb": 2, "ba": 2}


def test_actions_rewards_and_endings(estimate):
    text = "episode,state,action,reward,done\n1,a,go,1,0\n1,b,go,2,1\n2,a,go,3,0\n2,b,,,\n"
    mdp = estimate(text)
    assert counts(mdp) == {"ab": 2, "b(end)": 1}
    assert mk.solve(mdp).value("a") == pytest.approx(4)


def test_states_in_several_columns(estimate):
    mdp = estimate("t,x,y\n1,0,0\n2,0,1\n3,0,0\n", columns={"state": ["x", "y"]})
    assert mdp.outcomes((0, 0), "step") == [((0, 1), 1, 0)]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("who,t,state\nA,1,a\nB,1,b\n", "lines 2-3: two rows have the same time.\n.*--column id="),
        ("id,t,state\nA,1,a\nA,,b\n", "line 3: this row has no time"),
        ("id,t,state\nA,1,a\nA,soon,b\n", "line 3: the time is 'soon'"),
        ("id,t,state\nA,01/02/2024,a\nA,02/01/2024,b\n", "day or the month first"),
        ("id,t,state\n", "no transitions"),
        ("id,t,state\nA,1,a\n", "no transitions"),
    ],
)
def test_faults_are_named(estimate, text, words):
    with pytest.raises(mk.ModelError, match=words):
        estimate(text)
