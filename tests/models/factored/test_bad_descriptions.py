"""A faulty description is refused, with the function, the place and the way out."""

import math
import re

import numpy as np
import pytest
from scipy import stats

import mdpkit as mk
from tests.support.factored import never_stored

SHOP = {
    "states": {"stock": range(6)},
    "actions": {"order": range(3)},
    "shocks": {"demand": {0: 0.5, 2: 0.5}},
    "reward": lambda stock, order, demand: 2 * np.minimum(stock, demand) - order,
    "transitions": {"stock": lambda stock, order, demand: np.clip(stock + order - demand, 0, 5)},
    "discount": 0.9,
}


def moving(function):
    return {"transitions": {"stock": function}}


def in_place(stock, order, demand):
    stock += order
    return stock - demand


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (
            {"reward": lambda stok: stok},
            ["reward", "'stok'", "stock, order, demand", "mean stock?"],
        ),
        (
            moving(lambda stock, order, demand: np.maximum(stock + order - demand, 0)),
            [
                "transition of stock gives 6",
                "stock=4",
                "order=2",
                "demand=0",
                "0 to 5",
                "available=",
            ],
        ),
        (moving(lambda stock: stock / 2), ["gives 0.5", "stock=1", "Grid"]),
        (moving(lambda stock: np.where(stock > 1, "a", "b")), ["gives 'b'", "stock=0"]),
        (
            {"reward": lambda stock, order, demand: np.sqrt(stock + order - demand)},
            ["reward is NaN", "stock=0", "order=0", "demand=2"],
        ),
        (
            {"derived": {"root": lambda stock: np.sqrt(4 - stock)}, "reward": lambda root: root},
            ["derived quantity root is NaN", "stock=5"],
        ),
        (
            {"states": {"stock": mk.Grid([0, 1])}, **moving(lambda stock: stock / stock)},
            ["transition of stock is NaN", "stock=0.0"],
        ),
        ({"reward": lambda order: 1 / order}, ["reward is +inf", "order=0"]),
        ({"reward": lambda order: -1 / order, "minimize": True}, ["reward is -inf", "order=0"]),
        ({"reward": lambda stock, demand: np.max(stock - demand, 0)}, ["shape", "np.maximum"]),
        ({"reward": lambda stock: np.arange(4)}, ["reward returned shape (4,)"]),
        ({"reward": lambda stock: np.sum(stock)}, ["different answers", "np.sum"]),
        ({"reward": lambda stock: np.random.default_rng().random(stock.shape)}, ["shocks="]),
        ({"reward": lambda stock: None}, ["reward must return real numbers"]),
        ({"reward": lambda stock: 1 if stock > 2 else 0}, ["reward failed", "np.where"]),
        (moving(lambda stock, order: max(stock - order, 0)), ["of stock failed", "np.maximum"]),
        ({"reward": lambda stock: math.log(stock + 1)}, ["np.log"]),
        ({"reward": lambda stock: {0: 1}[stock]}, ["an array in place of a list or a dict"]),
        (moving(in_place), ["in place"]),
        ({"reward": lambda *all_: 0}, ["(function, 'a', 'b')"]),
        ({"shocks": {"demand": {0: 0.5, 2: 0.4}}}, ["shock demand sum to 0.9"]),
        ({"shocks": {"demand": {0: 1.5, 2: -0.5}}}, ["shock demand", "-0.5"]),
        (
            {"shocks": {"demand": lambda stock: {0: 0.5, 2: np.where(stock == 3, 0.4, 0.5)}}},
            ["shock demand sum to 0.9, not 1", "stock=3", "order=0"],
        ),
        (
            {"shocks": {"demand": lambda stock: {0: stock / 4, 2: 1 - stock / 4}}},
            ["shock demand must each be from 0 to 1", "stock=5"],
        ),
        ({"shocks": {"demand": stats.poisson(2)}}, ["finitely many", "Cut it off"]),
        ({"shocks": {"demand": stats.uniform()}}, ["discrete"]),
        ({"shocks": {"demand": [0.5, 0.5]}}, ["a dict from values to chances"]),
        ({"shocks": SHOP["shocks"] | {"rain": {0: 1}}}, ["depends on rain"]),
        ({"available": lambda demand: demand > 0}, ["'demand'", "before the shocks"]),
        ({"available": lambda stock, order: stock - order}, ["True or False"]),
        ({"terminal": lambda order: order > 0}, ["'order'", "state alone"]),
        ({"final": 3}, ["needs terminal="]),
        ({"terminal": lambda stock: stock == 0, "final": lambda stock: 1 / stock}, ["stock=0"]),
        ({"transitions": {}}, ["stock has no transition"]),
        ({"transitions": SHOP["transitions"] | {"price": 1}}, ["'price'", "are stock"]),
        ({"states": {"stock": mk.MarkovShock([0], [[1]])}}, ["needs no transition"]),
        ({"states": {"stock": 6}}, ["range(10)"]),
        ({"states": {"stock": [0, 1, 1]}}, ["1 of stock is listed twice"]),
        ({"states": {"stock": [0, "empty"]}}, ["all numbers or all text"]),
        ({"states": {"stock": range(6), "order": [0]}}, ["'order' is used twice"]),
        ({"actions": {"order": mk.Grid([0, 1])}}, ["list of values"]),
        ({"monotone": "order"}, ["one of stock"]),
        ({"discount": None}, ["discount is missing"]),
    ],
)
@pytest.mark.parametrize("in_blocks", [False, True])
def test_faults_are_named(change, words, in_blocks, monkeypatch):
    never_stored(monkeypatch, in_blocks=in_blocks)
    with pytest.raises(mk.ModelError) as caught:
        mk.FactoredMDP(**SHOP | change)
    assert all(word in str(caught.value) for word in words), caught.value


def test_what_cannot_happen_is_no_fault():
    model = mk.FactoredMDP(
        **SHOP
        | moving(lambda stock, order, demand: stock + order - demand)
        | {"shocks": {"demand": lambda stock: {0: stock < 2, 2: stock >= 2}}}
        | {
            "reward": lambda stock, order, demand: (
                np.sqrt(stock - demand) + np.sqrt(5 - stock - order)
            )
        },
        available=lambda stock, order: stock + order <= 5,
    )
    assert model.outcomes(1, 0) == [(1, 1, 3)] and model.actions(4) == [0, 1]


def test_a_fault_in_a_model_without_tables_shows_in_the_first_solve(monkeypatch):
    monkeypatch.setattr(mk.models.factored.pairs, "MOST_KEPT", 0)
    model = mk.FactoredMDP(
        states={"x": range(3000)},
        actions={"a": range(200)},
        reward=lambda x, a: np.where((x == 1234) & (a == 150), np.nan, -a),
        transitions={"x": lambda x: x},
        discount=0.5,
    )
    with pytest.raises(mk.ModelError, match="NaN in the state x=1234 with the action a=150"):
        mk.solve(model)


def test_a_model_that_is_too_large_is_refused_with_the_memory_needed():
    states = {name: range(1000) for name in "wxyz"}
    with pytest.raises(mk.ModelError, match=re.escape("1,000 × 1,000 states needs about 400.0 TB")):
        mk.FactoredMDP(
            states=states,
            actions={"a": [0]},
            reward=0,
            transitions=dict.fromkeys(states, 0),
            discount=1,
        )


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: mk.Grid([1, 0]), "rising"),
        (lambda: mk.Grid([0, np.nan]), "finite"),
        (lambda: mk.MarkovShock([0, 1], [[1, 0]]), r"shape \(2, 2\)"),
        (lambda: mk.MarkovShock(["a", "b"], [[1, 0], [0.5, 0.3]]), "row for 'b' sum to 0.8"),
        (lambda: mk.tauchen(5, persistence=1, deviation=1), "between -1 and 1"),
        (lambda: mk.rouwenhorst(5, persistence=0.5, deviation=0), "above 0"),
    ],
)
def test_bad_variables(make, words):
    with pytest.raises(mk.ModelError, match=words):
        make()
