"""Grids, shocks and the ways to name a function's arguments."""

import pickle
from functools import partial

import numpy as np
import pytest
from scipy import stats

import mdpkit as mk


def walk(variable, transition, **more):
    more = {"reward": 0, "discount": 0.5, "actions": {"a": [0]}} | more
    return mk.FactoredMDP(states={"x": variable}, transitions={"x": transition}, **more)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", ["tauchen", "rouwenhorst"])
@pytest.mark.parametrize(("n", "rho"), [(2, 0.0), (7, -0.4), (40, 0.97)])
def test_the_numbers_are_quantecons(name, n, rho):
    theirs = getattr(pytest.importorskip("quantecon"), name)
    ours = getattr(mk, name)(n, persistence=rho, deviation=0.3, mean=2)
    chain = theirs(n, rho, 0.3, 2 * (1 - rho))
    assert ours.values == pytest.approx(chain.state_values)
    assert ours.matrix == pytest.approx(chain.P, abs=1e-13)


def test_rouwenhorst_has_the_moments_of_the_process():
    shock = mk.rouwenhorst(9, persistence=0.95, deviation=0.2, mean=1)
    shares, gaps = stats.binom.pmf(range(9), 8, 0.5), shock.values - 1
    assert shares @ shock.matrix == pytest.approx(shares)
    assert shock.matrix @ gaps == pytest.approx(0.95 * gaps)
    assert shares @ gaps**2 == pytest.approx(0.2**2 / (1 - 0.95**2))


def test_tauchen_keeps_the_digits_of_small_chances():
    shock = mk.tauchen(3, persistence=0, deviation=1, width=20)
    assert shock.matrix[0, [0, 2]] == pytest.approx([stats.norm.sf(10)] * 2, rel=1e-12, abs=0)


def test_a_grid_splits_and_clips():
    model = walk(mk.Grid([0, 1, 5]), lambda x: 4 * x - 2)
    assert [model.outcomes(x, 0) for x in (0, 1, 5)] == [
        [(0, 1, 0)],
        [(1, 0.75, 0), (5, 0.25, 0)],
        [(5, 1, 0)],
    ]


@pytest.mark.parametrize("kind", [list, mk.Grid])
def test_rounding_does_not_take_a_value_off_its_point(kind):
    model = walk(kind([0.1, 0.2, 0.3, 0.7]), lambda x: np.where(x < 0.25, x + 0.1, x))
    assert model.outcomes(0.2, 0) == [(0.3, 1, 0)] == model.outcomes(0.1 + 0.2, 0)


def test_text_and_unordered_values():
    moods = walk(["sad", "glad"], lambda x: np.where(x == "sad", "glad", "sad"))
    assert moods.outcomes("sad", 0) == [("glad", 1, 0)]
    assert walk([5, -1, 2], lambda x: np.where(x == 5, 2, -1)).outcomes(5, 0) == [(2, 1, 0)]


@pytest.mark.parametrize(
    "shock",
    [
        stats.binom(2, 0.5, loc=1),
        stats.rv_discrete(values=([1, 2, 3], [0.25, 0.5, 0.25])),
        lambda: {1: 0.25, 2: 0.5, 3: 0.25},
    ],
)
def test_forms_of_a_shock(shock):
    outcomes = walk(range(4), lambda step: step, shocks={"step": shock}).outcomes(0, 0)
    assert np.array(outcomes) == pytest.approx(np.array([(1, 0.25, 0), (2, 0.5, 0), (3, 0.25, 0)]))


def scaled(x, /, *, by, unused=None):
    return by * x


def test_defaults_keywords_and_given_names():
    for reward in partial(scaled, by=3), (lambda v: 3 * v, "x"), [lambda x, k=2: k * x, (abs, "x")]:
        assert walk(range(3), 0, reward=reward).outcomes(2, 0) == [(0, 1, 6)]


def test_a_model_of_importable_functions_can_be_pickled():
    model = walk(range(3), 0, reward=partial(scaled, by=3))
    assert mk.solve(pickle.loads(pickle.dumps(model))).value(2) == pytest.approx(6)


def test_a_fair_bet_in_decimals_is_fair():
    bet = {"shocks": {"won": {0.3: 0.25, -0.1: 0.75}}, "reward": lambda won: won}
    assert mk.solve(walk(range(30_000), 0, **bet)).values.max() == 0
