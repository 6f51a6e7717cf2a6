"""``estimate``, ``sensitivity``, and the options for the worst case and for logit choices."""

import json

import pytest

import mdpkit as mk
from mdpkit.cli import main

LOG = (
    "state,action,reward,next_state\n" + "ok,run,5,ok\n" * 9 + "ok,run,5,worn\nworn,fix,-9,ok\n" * 3
)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "log.csv").write_text(LOG)

    def run(line, fails=False):
        assert main([*line.split(), "--json"]) == 2 * fails
        printed = capsys.readouterr()
        return printed.err if fails else json.loads(printed.out)

    return run


def test_estimate_answers_with_intervals_and_saves_the_model(run):
    found = run("estimate log.csv --discount 0.9 -o model.csv")
    value, limits = found["values"]["ok"], found["intervals"]
    assert value == pytest.approx((5 - 0.9 * 0.25 * 9) / (1 - 0.9 * 0.75 - 0.81 * 0.25))
    assert limits["low"]["ok"] < value < limits["high"]["ok"]
    assert run("solve model.csv --discount 0.9")["values"] == pytest.approx(found["values"])
    assert run("estimate log.csv --discount 0.9 --robust")["values"]["ok"] < limits["low"]["ok"]


def test_solve_points_a_log_to_estimate(run):
    assert "mdpkit estimate" in run("solve log.csv --discount 0.9", fails=True)


def test_solve_and_evaluate_take_the_worst_case(run):
    truth = mk.solve(mk.problems.forest(fire=0.15)).start_value
    assert run("solve forest --robust --interval 0.05")["start_value"] == pytest.approx(truth)
    assert run("evaluate forest optimal --l1 0.1")["start_value"] == pytest.approx(truth)
    assert "--average" in run("solve forest --l1 0.1 --average", fails=True)


def test_solve_takes_a_temperature(run):
    assert 0 < run("solve forest --temperature 1")["policy"]["0"]["cut"] < 0.5


def test_sensitivity_takes_ranges_and_distributions(run):
    found = run("sensitivity forest --set cut_reward=1:30 --set size=3")
    at = found["switches"][0]["at"]
    q = mk.solve(mk.problems.forest(cut_reward=at)).q(2)
    assert q["cut"] == pytest.approx(q["wait"]) and found["settings"] == {"cut_reward": 2}
    found = run("sensitivity forest --set cut_reward=uniform(5,15) --draws 50")
    assert found["chances"]["2"]["wait"] == pytest.approx((at - 5) / 10, abs=0.02)
    assert "no distribution" in run("sensitivity forest --set fire=often(2)", fails=True)
