"""What the pages on time, measures and limits say is true."""

import numpy as np
import pandas as pd
import pytest

from tests.support import DATA, gallery

run = gallery.run

LIFE_TABLE = DATA / "applications" / "life_table_usa_2015.csv"


def test_queue(run):
    page = run("14_queue.py")
    speeds = np.array([page.best.action(n) for n in page.lengths])
    shares = np.cumprod(np.append(1, 5 / speeds[1:]))
    shares /= shares.sum()
    costs = 3 * np.arange(26) + [page.HOURLY_COST[speed] for speed in speeds]
    assert page.best.start_value == pytest.approx(shares @ costs + 250 * shares[-1])
    assert page.best.start_value < min(x.start_value for x in page.fixed.values())
    assert page.prompt.measure("customers") == pytest.approx(2)
    assert sum(isinstance(page.prompt.policy[n], dict) for n in page.lengths) == 1
    assert page.learned.start_value < 1.05 * page.best.start_value


def test_sick_sicker(run):
    page = run("15_sick_sicker.py")
    assert [policy["choose"] for policy in page.front.policies] == ["A and B", "B", "none"]
    if not LIFE_TABLE.exists():
        pytest.skip("the public data files are not in ../shared/data")
    deaths = pd.read_csv(LIFE_TABLE).set_index("Age")["Total"].loc[25:99].to_numpy()
    results = {name: page.cohort(*given, deaths) for name, given in page.STRATEGIES.items()}
    assert [round(x.start_value) for x in results.values()] == [116_374, 218_789, 202_536, 296_300]
    qalys = [round(x.measure("qaly"), 3) for x in results.values()]
    assert qalys == [18.879, 19.636, 20.199, 21.097]
    assert page.choice(results).slopes[1:].round().tolist() == [104_461, 65_288]


def test_roads(run):
    page = run("16_roads.py")
    assert page.frugal.start_value == pytest.approx(page.front.value(16))
    assert sum(isinstance(x, dict) for x in page.frugal.policy.values()) == 1
    assert page.lasting.start_value == pytest.approx(7.64)
    assert page.lasting.policy.chances == pytest.approx([0.7, 0.3])
