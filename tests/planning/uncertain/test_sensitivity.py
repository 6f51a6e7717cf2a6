"""Sensitivity over ranges, distributions and estimated models, against closed forms."""

import json

import numpy as np
import pytest
from scipy import stats

import mdpkit as mk
from mdpkit.runtime.threads import at_most


def offer(luck=0.5, price=4.0):
    rows = [("s", "bet", "won", luck, 10), ("s", "bet", "lost", 1 - luck, 0)]
    return mk.MDP.from_rows([*rows, ("s", "sell", "won", 1, price)], discount=1, start="s")


def test_each_range_finds_where_the_actions_break_even():
    found = mk.sensitivity(offer, {"price": (1, 6), "luck": (0.1, 0.83)})
    luck, price = sorted(found.switches)
    assert abs(luck.at - 0.4) <= luck.within < 1e-7 and luck[3:] == ("s", "sell", "bet")
    assert abs(price.at - 5) <= price.within + 1e-12 and price[3:] == ("s", "bet", "sell")
    settings, values = found.curves["luck"]
    assert values == pytest.approx(np.maximum(10 * settings, 4))
    assert found.ranked() == ["luck", "price"] and found.settings == {"price": 4, "luck": 0.5}
    assert len(mk.plot.overview(found).axes) == 3 and json.dumps(found.to_dict())


def test_a_tie_is_no_change():
    def twins(x):
        rows = [("s", "a", "end", 1, x / 10 + 0.2), ("s", "b", "end", 1, (x + 2) / 10)]
        return mk.MDP.from_rows(rows, discount=0.9)

    assert not mk.sensitivity(twins, {"x": (0, 3)}).switches


def test_whole_numbers_may_change_the_states():
    found = mk.sensitivity(mk.problems.forest, {"size": range(3, 40), "fire": 0.1})
    assert found.switches
    for _, at, within, state, before, after in found.switches:
        actions = [
            mk.solve(mk.problems.forest(x)).action(state) for x in (at - within, at + within)
        ]
        assert actions == [before, after] and within == 0.5


def test_a_uniform_chance_gives_the_closed_forms():
    found = mk.sensitivity(offer, {"luck": stats.uniform()}, draws=200)
    assert found.chances("s") == pytest.approx({"bet": 0.6, "sell": 0.4}, abs=0.006)
    assert found.interval() == pytest.approx((4, 9.75), abs=0.06)
    assert found.value_of_information == pytest.approx(5.8 - 5, abs=0.01)
    assert len(mk.plot.overview(found).axes) == 2 and json.dumps(found.to_dict())


def test_information_is_valued_against_the_best_policy_on_average():
    found = mk.sensitivity(lambda x: offer(0.5, 4 + 20 * x), {"x": stats.bernoulli(0.2)}, draws=50)
    assert (found.base.action("s"), found.policy["s"]) == ("bet", "sell")
    assert found.value_of_information == pytest.approx(0.8)


@pytest.mark.parametrize("objective", [{}, {"horizon": 2}])
def test_an_estimated_model_gives_its_posteriors_chances(objective):
    log = [("s", "bet", 10, "won", True)] * 5 + [("s", "bet", 0, "lost", True)] * 5
    model = mk.estimate([*log, ("s", "sell", 4, "won", True)], discount=1, prior=0)
    found = mk.sensitivity(model, **objective)
    assert found.chances("s")["sell"] == pytest.approx(stats.beta(5, 5).cdf(0.4), abs=0.04)


def test_threads_change_nothing():
    def run(threads):
        with at_most(threads):
            return mk.sensitivity(
                mk.problems.forest, {"size": 4000, "fire": stats.beta(2, 18)}, draws=39
            ).draws

    assert np.array_equal(run(1), run(2))


@pytest.mark.parametrize(
    ("inputs", "more", "words"),
    [
        ({"luck": (0.5, 1.5)}, {}, r"With luck=1\.05"),
        ({"luck": (0.8, 0.1)}, {}, "range of luck"),
        ({"fate": (0, 1)}, {}, "no setting 'fate'"),
        ({"luck": (0, 1), "price": stats.norm()}, {}, "not both"),
        ({"luck": stats.beta}, {}, "distribution of luck"),
        ({"luck": (0, 1)}, {"draws": 100}, "draws="),
    ],
)
def test_bad_inputs_are_named(inputs, more, words):
    with pytest.raises(mk.ModelError, match=words):
        mk.sensitivity(offer, inputs, **more)
