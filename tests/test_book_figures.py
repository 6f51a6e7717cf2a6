"""Each page of examples/book shows what Sutton and Barto report of that figure."""

import numpy as np
import pytest

import mdpkit as mk
from tests.support import gallery

run_example = gallery.run


def test_figure_2_2(run_example):
    columns = run_example("book/figure_02_2.py").study.columns
    reward, optimal = (
        columns[x][..., -10:].mean((1, 2)) for x in ("average_reward", "optimal_action")
    )
    assert reward == pytest.approx([1.0, 1.3, 1.37], abs=0.1)
    assert optimal == pytest.approx([1 / 3, 0.59, 0.8], abs=0.07)


def test_figure_2_6(run_example):
    rewards = run_example("book/figure_02_6.py").rewards.groupby("learner", sort=False)["mean"]
    assert all(0 < rows.argmax() < len(rows) - 1 for _, rows in rewards)
    assert (rewards.max().idxmax(), rewards.max().idxmin()) == ("UCB (c)", "ε-greedy (ε)")


def test_figure_7_2(run_example):
    errors = run_example("book/figure_07_2.py").errors
    # Without learning, the error is the root mean square of −0.9, −0.8, …, 0.9.
    np.testing.assert_allclose(errors.loc[0], np.sqrt(0.3))
    assert errors.min().idxmin() in (2, 4) and errors.min().min() == pytest.approx(0.27, abs=0.02)
    assert errors.idxmin().is_monotonic_decreasing


def test_figure_12_6(run_example):
    page = run_example("book/figure_12_6.py")
    least = page.errors.min()
    assert least.idxmin() in (0.4, 0.8) and least.min() == pytest.approx(0.27, abs=0.02)
    assert page.frame.diverged.any() and not page.frame.diverged[page.frame.trace_decay == 0].any()


def test_figure_8_4(run_example):
    plus, plain = run_example("book/figure_08_4.py").goals.values()
    assert mk.mean_interval(plus[:, -1] - plain[:, -1])[1] > 0
    for goals in (plus, plain):
        gained = np.diff(goals.mean(0))
        assert gained[9] < gained[8] / 2


def test_figure_8_5(run_example):
    # The long way takes 16 steps, so more than 1000/16 goals in 1,000 steps need the shortcut.
    plus, plain = (x[:, -1] - x[:, -11] for x in run_example("book/figure_08_5.py").goals.values())
    assert np.median(plus) > 1000 / 16 > np.median(plain)
