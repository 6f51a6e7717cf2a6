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
