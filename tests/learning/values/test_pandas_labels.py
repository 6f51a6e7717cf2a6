import numpy as np
import pandas as pd
import pytest

import mdpkit as mk

ROWS = [("a", "x", "b", 1, 0), ("a", "y", "b", 1, 0), ("b", "x", "c", 1, 0), ("c", "x", "d", 1, 4)]
MODEL = mk.MDP.from_rows(ROWS, discount=1, start="a")
UNLISTED = mk.Simulator(lambda rng: "a", lambda *_: ("b", 0, False), ["x", "y"], discount=0.5)


def first_values(env, **settings):
    return mk.learn(env, mk.QLearning(step_size=0, **settings), steps=2)


@pytest.mark.parametrize("env", [MODEL, UNLISTED], ids=["listed", "unlisted"])
def test_priors_go_by_label(env):
    series = pd.Series({"b": 2.0, "a": 1.0})
    for name in ("initial", "potential"):
        run = first_values(env, **{name: series})
        assert (run.value("a"), run.value("b")) == (1, 2)
    frame = pd.DataFrame({"y": [np.nan, 2], "x": [3, 1]}, index=["b", "a"])
    run = first_values(env, initial=frame)
    assert (run.q("a"), run.q("b")["x"]) == ({"x": 1, "y": 2}, 3)
    assert first_values(env, initial=lambda s: pd.Series({"x": 5})).q("a") == {"x": 5, "y": 0}


def test_features_go_by_label():
    frame = pd.DataFrame({"steps left": [1, 3, 2], "one": 1}, index=["c", "a", "b"])
    run = first_values(MODEL, features=frame, initial=[10, 0.5])
    assert run.values.tolist() == [30.5, 20.5, 10.5, 0]
    groups = mk.Aggregation(pd.Series({"c": "late", "a": "early", "b": "early"}))
    assert first_values(MODEL, features=groups, initial=[1, 2]).values.tolist() == [1, 1, 2, 0]
    log = [("a", "x", 1, "b", False), ("b", "x", 2, "a", True)]
    fit = mk.lspi(log, pd.DataFrame(np.eye(2), index=["b", "a"]), discount=1)
    assert fit.weights.ravel() == pytest.approx([2, 3], abs=1e-4)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"initial": pd.Series({"e": 1.0})}, "'e' in the values of initial"),
        ({"initial": pd.Series([1.0, 2.0], ["a", "a"])}, "'a' is twice"),
        ({"initial": pd.DataFrame({"z": [1.0]}, ["a"])}, "'z' in the values of initial"),
        ({"potential": pd.DataFrame({"x": [1.0]}, ["a"])}, "must be one column"),
        ({"features": pd.DataFrame({"one": 1.0}, ["a", "c"])}, "no row for 'b'"),
    ],
)
def test_labels_that_do_not_fit_are_refused(settings, message):
    with pytest.raises(mk.ModelError, match=message):
        first_values(MODEL, **settings)
