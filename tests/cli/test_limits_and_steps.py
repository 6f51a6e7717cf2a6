"""Rates, measures, limits, frontiers and horizons on the command line."""

import json

import pytest

from mdpkit.cli import main
from tests.models.building.test_time_and_measures import STEPS
from tests.support.applications import QUEUE, roads_csv

ROADS = "roads.csv --start 0"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, text in {"roads": roads_csv(), "queue": QUEUE, "steps": STEPS}.items():
        (tmp_path / f"{name}.csv").write_text(text)

    def run(line, status=0):
        assert main(line.split()) == status, capsys.readouterr().err
        printed = capsys.readouterr()
        return (
            json.loads(printed.out) if "--json" in line else printed.err if status else printed.out
        )

    return run


def test_a_limit_reads_its_column(run):
    answer = run(f"solve {ROADS} --average --limit spend=0.7 --json -o best.csv --plot best.png")
    assert (answer["start_value"], answer["prices"]["spend"]) == pytest.approx((7.64, -24.8))
    own = run(f"evaluate {ROADS} best.csv --average --measure spend --json")
    assert (own["start_value"], own["measures"]["spend"]["start_value"]) == pytest.approx(
        (7.64, 0.7)
    )
    assert "Price of spend: -24.8" in run(f"solve {ROADS} --average --limit spend=0.1:0.7")
    answer = run(f"solve {ROADS} --discount 1 --horizon 9 --limit spend=3 --json -o plan.csv")
    own = run(f"evaluate {ROADS} plan.csv --discount 1 --measure spend --json")
    assert own["measures"]["spend"]["start_value"] == pytest.approx(3)
    assert own["start_value"] == pytest.approx(answer["start_value"])


def test_a_frontier(run):
    corners = run(f"frontier {ROADS} spend --average --json --plot f.png -o f.csv")["corners"]
    assert corners[0] == {"value": pytest.approx(25), "spend": 0, "slope": None}
    assert corners[1]["slope"] == pytest.approx(-24.8)
    assert "Frontier of cost against spend" in run(
        f"frontier {ROADS} --measure spend --discount 0.9"
    )


def test_rates(run):
    assert run("solve queue.csv --average --json")["gains"]["0"] == pytest.approx(14 / 19)
    assert "Durations" in run("check queue.csv")


def test_steps_and_horizons(run):
    given = "steps.csv --discount 1 --start well"
    assert run(f"solve {given} --json")["start_value"] == pytest.approx(1.35)
    assert "qaly from the start: 2.7" in run(f"evaluate {given} --measure qaly --plot t.png")
    assert run(f"evaluate {given} --trace --json")["trace"]["well"] == pytest.approx([1, 0.9, 0.45])
    assert "each of 2 steps" in run("check steps.csv")
    best = run(f"solve {ROADS} --discount 1 --horizon 6 --json")["start_value"]
    own = run(f"evaluate {ROADS} optimal --discount 1 --horizon 6 --json")["start_value"]
    assert own == pytest.approx(best)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (f"solve {ROADS} --average --limit spend<=0.7", "NAME=MOST"),
        (f"solve {ROADS} --average --limit cash=1", "no column is headed 'cash'"),
        (f"solve {ROADS} --average --limit spend=99:", "nearest that can be met is spend 30"),
        ("solve roads.csv --average --limit spend=1", "--start"),
        ("solve steps.csv --average", "a model for each step"),
        ("solve beam-grid --measure spend", "--measure does not apply"),
        (f"frontier {ROADS} --average", "Name the measure"),
        ("evaluate beam-grid --trace", "--trace needs --horizon"),
    ],
)
def test_mistakes_get_the_way_out(run, line, words):
    assert words in run(line, 2)


AGES = "Age,state,action,next_state,probability,QALYs,cost\n" + "".join(
    f"{age},ill,wait,ill,1,0.5,0\n{age},ill,operate,well,1,0,9\n{age},well,wait,well,1,0.9,0\n"
    for age in range(70, 75)
)
BY_AGE = "ages.csv --discount 1 --start ill --column step=Age --column reward=QALYs"


def test_an_age_column_is_suggested_as_the_step(run, tmp_path):
    (tmp_path / "ages.csv").write_text(AGES)
    assert '--column "step=Age"' in run("solve ages.csv --discount 1", 2)


def test_answers_keep_the_tables_ages_and_its_name_for_the_reward(run, tmp_path):
    (tmp_path / "ages.csv").write_text(AGES)
    # With n years left, operating gives 0.9 (n - 1) and waiting 0.5 n, so it pays for n ≥ 3.
    text = run(f"solve {BY_AGE} -o plan.csv --report page.html")
    assert "operate from Age 70, wait from Age 73" in text
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "Age ≤ 72" in page or "Age ≥ 73" in page
    assert "Expected total QALYs" in page
    assert (tmp_path / "plan.csv").read_text(encoding="utf-8-sig").startswith("step,Age,state")
    assert run(f"evaluate {BY_AGE} plan.csv --json")["start_value"] == pytest.approx(3.6)
    assert run(f"evaluate {BY_AGE} plan.csv --trace").splitlines()[-1].startswith("75")


def test_a_rate_given_as_the_discount_is_turned_into_a_factor_for_the_user(run, capsys):
    assert "--discount 0.966184" in run("solve roads.csv --discount 3.5%", 2)
    assert main(["solve", "roads.csv", "--discount", "0.035"]) == 0
    assert "--discount 0.966184" in capsys.readouterr().err


def test_a_horizon_takes_the_first_steps_of_a_table(run, tmp_path):
    (tmp_path / "ages.csv").write_text(AGES)
    assert run(f"solve {BY_AGE} --horizon 3 --json")["start_value"] == pytest.approx(1.8)
    assert run(f"evaluate {BY_AGE} optimal --horizon 2 --json")["start_value"] == pytest.approx(1)
    assert "5 models for 9 steps" in run(f"solve {BY_AGE} --horizon 9", 2)


def test_a_limited_plan_shows_its_later_steps(run, tmp_path):
    (tmp_path / "ages.csv").write_text(AGES)
    assert "As rules" in run(f"solve {BY_AGE} --limit cost=4.5")
    assert "cost at any level" in run(f"solve {BY_AGE} --limit cost=1e999")


def test_a_sensitivity_finds_changes_after_the_first_step(run, tmp_path):
    (tmp_path / "ages.csv").write_text(AGES)
    # Operating at 72 pays if 0.4 (γ + γ²) > 0.5, from γ = 0.725; at 71 from 0.615; at 73 never.
    text = run(f"sensitivity {BY_AGE.replace('--discount 1', '--set discount=0.7:1')}")
    assert "No best first action changes" in text
    assert "in state 'ill' at Age 72\n" in text
