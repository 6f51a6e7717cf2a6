"""The names of states' parts reach frames, and survive files."""

from collections import namedtuple
from dataclasses import replace

import numpy as np
import pytest

import mdpkit as mk
from mdpkit.models.field_labels import FieldLabels
from mdpkit.models.labels import Labels
from mdpkit.models.variables import variables_of

Shop, Order = namedtuple("Shop", "stock step"), namedtuple("Order", "units express")
ROWS = [
    (Shop(k, 7), Order(n, True), Shop(k - 1, 7) if k else "shut", 1, -((n - k) ** 2))
    for k in range(3)
    for n in range(3)
]


@pytest.mark.parametrize(
    ("labels", "variables"),
    [
        (["(1, 'a')", "(2, 'b')"], {"state[0]": [1, 2], "state[1]": ["a", "b"]}),
        (
            ["Shop(stock=10, open=True)", "stock=9, open=False"],
            {"stock": [9, 10], "open": [True, False]},
        ),
        (["wage 2.5", "wage 1", "hired"], {"wage": [1, 2.5], "state": ["hired"]}),
        (["1", "01"], {"state": ["1", "01"]}),
        (["a, b", "", "()"], {"state": ["a, b", "", "()"]}),
    ],
)
def test_text_is_read_as_variables_only_while_that_tells_labels_apart(labels, variables):
    found = variables_of(Labels(labels)).variables
    assert {name: values.tolist() for name, values in found.items()} == variables


def test_named_tuples_add_columns_and_the_table_is_still_a_policy(tmp_path):
    solution = mk.solve(mdp := mk.MDP.from_rows(ROWS, discount=1))
    frame = solution.to_frame()
    assert [*frame] == [
        "state",
        "value",
        "action",
        "stock",
        "step of the state",
        "units",
        "express",
    ]
    np.testing.assert_array_equal(frame[["stock", "units"]].T, [[0, 1, 2, np.nan]] * 2)
    mk.save(solution, tmp_path / "best.csv")
    for policy in mk.load_policy(tmp_path / "best.csv", mdp), mk.Policy(mdp, frame):
        assert dict(policy) == dict(solution.policy)


def test_an_archive_keeps_the_names(tmp_path):
    mk.save(mk.MDP.from_rows(ROWS, discount=1), tmp_path / "shop.npz")
    rules = mk.solve(mk.load(tmp_path / "shop.npz")).rules()
    assert "units 2, express True if stock = 2" in rules.lines()


@pytest.mark.parametrize("names", ["stock", ["a", "a"], ["a", "b", "c"], [1, 2], 5])
def test_names_must_fit(names):
    with pytest.raises(mk.ModelError, match="name"):
        mk.MDP.from_rows(ROWS, discount=1).named(names)


def test_computed_floats_print_with_the_digits_that_tell_them_apart():
    model = mk.FactoredMDP(
        states={"x": [1 / 3, 0.123456789], "y": [1 + 1e-7 / 3, 1 + 2e-7 / 3]},
        actions={"a": [2 / 3]},
        reward=lambda a: a,
        transitions={"x": lambda x: x, "y": lambda y: y},
        discount=0.5,
    )
    lines = [" ".join(line.split()) for line in repr(mk.solve(model)).splitlines()]
    assert lines[2] == "(0.333333333, 1.00000003) 1.333 0.66667"
    assert lines[5].startswith("(0.123456789, 1.00000007)")


def test_states_from_several_columns_print_in_several():
    states = FieldLabels({"stock": np.array([9, 10]), "value": np.array([True, False])})
    mdp = mk.MDP.from_rows([(k, "wait", k, 1, 1) for k in (0, 1)], discount=0.5)
    mdp = replace(mdp, states=states)
    assert repr(mk.solve(mdp)).splitlines()[1:3] == [
        "stock   value    value   best actions",
        "    9    True    2.000   wait",
    ]
