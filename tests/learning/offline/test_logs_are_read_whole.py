import pandas as pd
import pytest

import mdpkit as mk

LAST = [False] * 9 + [True]
LOOP = pd.DataFrame({"state": ["a"] * 10, "action": "x", "reward": 1.0, "next_state": "a"})
ROWS = [("ok", "cheap", 1, "ok")]


@pytest.mark.parametrize("read", [mk.estimate, mk.lspi])
@pytest.mark.parametrize(
    ("log", "keywords", "message"),
    [
        (ROWS, {"minimise": True}, "minimise"),
        (LOOP, {"minimise": True}, "minimise"),
        ("log.csv", {"gamma": 1}, "gamma"),
        (ROWS, {"decimal": ","}, "decimal= does not apply"),
        (LOOP, {"sheet": "May"}, "sheet= does not apply"),
        (ROWS, {"columns": {"reward": "profit"}}, "columns="),
    ],
)
def test_a_keyword_is_used_or_refused(read, log, keywords, message):
    with pytest.raises(mk.ModelError, match=message):
        read(log, discount=0.9, **keywords)


def test_costs_are_not_taken_for_the_rewards_of_an_environment():
    env = mk.estimate(ROWS, discount=0.9)
    with pytest.raises(mk.ModelError, match="holds costs"):
        mk.lspi(ROWS, env=env, minimize=True)


@pytest.mark.parametrize(
    ("flags", "columns", "value"),
    [
        ({"done": LAST, "truncated": LAST}, None, 100),
        ({"done": LAST, "TimeLimit.truncated": LAST}, None, 100),
        ({"over": LAST, "late": LAST}, {"ended": "over", "truncated": "late"}, 100),
        ({"terminals": False, "timeouts": LAST}, None, 100),
        ({"terminated": False, "done": LAST}, None, 100),
        ({"done": LAST, "truncated": False}, None, 1 / (1 - 0.99 * 0.9)),
        ({"terminated": LAST, "truncated": LAST}, None, 1 / (1 - 0.99 * 0.9)),
    ],
)
def test_being_cut_short_is_not_an_ending(flags, columns, value, tmp_path):
    LOOP.assign(**flags).to_csv(tmp_path / "log.csv", index=False)
    for log in (LOOP.assign(**flags), tmp_path / "log.csv"):
        mdp = mk.estimate(log, discount=0.99, columns=columns)
        assert mk.solve(mdp).value("a") == pytest.approx(value)
        assert mk.lspi(log, discount=0.99, columns=columns).value("a") == pytest.approx(value, 1e-5)


def test_a_flag_that_cannot_be_read_and_a_column_that_is_not_used_are_named():
    with pytest.raises(mk.ModelError, match="'soon' does not say whether the episode was cut"):
        mk.estimate(LOOP.assign(truncated="soon"), discount=0.9)
    mdp = mk.estimate(LOOP.assign(done=False, truncated=LAST, clerk="day shift"), discount=0.9)
    assert mdp.unused_columns == ("clerk",)


@pytest.mark.parametrize(
    "log",
    [
        [("s", "bet", 9, "won"), *[("s", "bet", -1, "s")] * 9, ("won", "bet", 0, "s")],
        [("s", "bet", reward, "s") for reward in (0.1, 0.2, -0.3)],
        [
            *[("s", "bet", 1000.1, "s"), ("s", "bet", -1000, "s"), ("s", "bet", -0.1, "t")],
            ("t", "back", 0, "s"),
        ],
    ],
)
def test_a_log_that_sums_to_zero_is_worth_exactly_zero(log):
    assert mk.solve(mk.estimate(log, discount=1)).value("s") == 0


def test_final_values_in_a_series_go_by_label():
    log = [("s", "go", 0, "won"), ("s", "go", 0, "won"), ("s", "go", 0, "lost")]
    mdp = mk.estimate(log, discount=1, terminal=pd.Series({"lost": -3.0, "won": 6.0}))
    assert mk.solve(mdp).value("s") == pytest.approx(3)


def test_a_commented_row_is_no_step_and_an_error_cell_is_no_state(tmp_path):
    path, head = tmp_path / "log.csv", "state,action,reward,next_state,done\n"
    path.write_text(f"{head}# été,go,9,été,maybe\nété,go,1,été,0\n", encoding="cp1252")
    mdp = mk.estimate(path, discount=0.5, encoding="cp1252")
    assert (mdp.states, mdp.outcomes("été", "go")) == (["été"], [("été", 1, 1)])
    path.write_text(f"{head}a,go,1,a,0\na,go,1,#N/A,1\n")
    with pytest.raises(mk.ModelError, match=r"line 3: .*#N/A"):
        mk.estimate(path, discount=0.5)
