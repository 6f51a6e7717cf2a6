"""The examples' figures are legible, and what their prose says is true."""

from importlib.util import find_spec

import numpy as np
import pytest

import mdpkit as mk
from tests.support import COURSE, gallery

run = gallery.run


def test_planning(run):
    page = vars(run("01_planning.py"))
    for prefix, name in [("", "beam_grid"), ("slippery_", "beam_grid_slip_0.3")]:
        expected, methods = COURSE[name], list(page[f"{prefix}methods"].values())
        uniform, best = page[f"{prefix}uniform"], page[f"{prefix}best"]
        np.testing.assert_allclose(uniform.values, expected["uniform_policy_values"], atol=1e-7)
        np.testing.assert_allclose(best.values, expected["optimal_values"], atol=1e-7)
        counts = dict(enumerate(map(len, expected["optimal_actions"]), 1))
        assert page[f"{prefix}ties"] == {state: n for state, n in counts.items() if n > 1}
        after = [result.history.optimal_after for result in methods]
        assert after[:2] == list(expected["sweeps_until_policy_stays_optimal"].values())
        assert methods[0].history.error_bounds[after[0]] > 1
        assert all(gap < 1e-9 for gap, _ in page[f"{prefix}from_random"].values())
        assert page[f"{prefix}from_random"]["value_iteration"][1] == []
    assert {*page["from_random"]["policy_iteration"][1]} - {1, 3} == {*page["ties"]} - {1, 3}
    assert (page["slippery_best"].values < page["best"].values).all()
    assert [page["best"].action(state) for state in (13, 9, 5)] == ["north"] * 3


def test_learning(run):
    page = run("02_learning.py")
    assert [snapshot.step for snapshot in page.run.snapshots] == list(range(500, 20_001, 500))
    assert page.last.average_reward > page.first.average_reward + 0.5
    visits = np.array([sum(page.run.visits(state).values()) for state in page.run.states])
    errors = (page.run.values - page.optimum.values)[np.argsort(visits)]
    rarest, commonest = errors[:10], errors[-10:]
    assert (rarest < 0).sum() >= 7 and np.abs(commonest).mean() < np.abs(rarest).mean()
    assert page.wisest.epsilon > 0.2 >= page.richest.epsilon
    losses = page.curves.pivot_table("mean", index="step", columns="learner").mean()
    assert losses["with traces"] == pytest.approx(losses["Q-learning"], rel=0.2)
    assert page.needed[["Dyna-Q", "prioritized sweeping"]].max() <= 20_000 / 4


def test_gambler(run):
    page = run("03_gambler.py")
    for p, solution in page.solutions.items():
        for capital, stakes in COURSE[f"gambler_p_{p}"]["optimal_stakes"].items():
            assert solution.optimal_actions(int(capital)) == stakes
        errors = [page.errors[p, theta] for theta in page.thresholds]
        assert errors == sorted(errors, reverse=True) and errors[-1] < 1e-11
    for p in (0.25, 0.4):
        best = page.solutions[p]
        assert best.value(51) == pytest.approx(p + p * (1 - p) * best.value(4))
        assert 48 in best.optimal_actions(52) and 2 in best.optimal_actions(2)
        assert all(min(s, 100 - s) in best.optimal_actions(s) for s in range(1, 100))
        assert page.changes[p, 1e-15] > 0 and page.wrong[p, 1e-6] == page.wrong[p, 1e-15] == 0
    timid = {12: 12, 13: 12, 25: 25, 26: 1, 50: 50, 51: 1, 75: 25, 99: 1}
    assert {capital: page.timid[capital] for capital in timid} == timid
    assert page.errors[0.55, 1e-6] > 10 * 1e-6


def test_bellman(run):
    page = run("04_bellman.py")
    assert page.rounded.total == pytest.approx(0.9 * (2.3 + 0.4 - 0.4 + 0.7) / 4)
    assert page.exact.total == pytest.approx(
        COURSE["sutton_barto_grid"]["uniform_policy_values"][12]
    )


def test_soft_policies(run):
    page = run("05_soft_policies.py")
    expected = COURSE["beam_grid"]
    for result in (page.rounds[-1], page.soft):
        np.testing.assert_allclose(result.values, expected["epsilon_soft_0_2_values"], atol=1e-7)
    ends = [np.mean(expected[name]) for name in ("optimal_values", "uniform_policy_values")]
    assert page.planned["grid"][::20] == pytest.approx(ends)
    assert all((np.diff(values) < 0).all() for values in page.planned.values())
    gaps = {name: np.subtract(page.planned[name], page.softened[name]) for name in page.planned}
    assert gaps["grid"].max() < 1.5 and gaps["cliff"].max() > 10
    assert page.wary.action(page.cliff.state_at(2, 5)) == "north"


def test_maintenance(run):
    page = run("06_maintenance.py")
    assert page.machine.minimize and page.machine.discount**-52 == pytest.approx(1.1, abs=0.02)
    # Run to failure, the weeks in a cycle are 5 new, 6 good, 3.52 worn, 2.06 failing and 1 broken.
    cost = 20 * 6 + 150 * 3.52 + 500 * 2.06 + 6000
    assert page.weekly["run until it breaks"] == pytest.approx(cost / 17.58)
    assert page.weekly["optimal"] < page.weekly["service at any wear"]
    saved = mk.load_policy("machine_policy.xlsx", page.machine)
    assert dict(saved) == dict(page.best.policy)


@pytest.mark.skipif(find_spec("icu_sepsis") is None, reason="icu-sepsis is not installed")
def test_sepsis(run):
    page = run("07_sepsis.py")
    survival = [result.start_value for result in page.survival.values()]
    assert survival == pytest.approx([0.780071, 0.781845, 0.875142], abs=1e-6)
    assert list(page.stays.values()) == pytest.approx([9.4623, 9.2379, 10.9917], abs=1e-4)
    assert page.gains["worst-off quarter"] > page.gains["best-off quarter"]
    assert page.reached[200] > (survival[1] + survival[2]) / 2


def test_aiyagaris_market_clears_below_the_rate_of_impatience(run):
    page = run("10_savings.py")
    assert page.equilibrium.mean("wealth") == pytest.approx(page.demand(page.rate), rel=0.01)
    assert page.rate < 1 / page.DISCOUNT - 1 and page.equilibrium.at_ends("wealth")[1] < 1e-4
