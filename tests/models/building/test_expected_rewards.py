"""Grouping outcomes that come in any order, and telling misspelt states from terminal ones."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import mdpkit as mk
from mdpkit.models.building.misspellings import misspellings
from tests.support.tables import rows_of


@given(st.lists(st.tuples(*[st.integers(0, 4)] * 3), min_size=1, max_size=40))
def test_outcomes_are_grouped_in_order_of_first_appearance(triples):
    rows = [(*triple, 1, k) for k, triple in enumerate(triples)]
    states, pairs = [row[0] for row in rows], [row[:2] for row in rows]
    expected = sorted(rows, key=lambda row: (states.index(row[0]), pairs.index(row[:2])))
    found = rows_of(mk.MDP.from_rows(rows, discount=0, normalize=True))
    assert found == [(s, a, t, 1 / pairs.count((s, a)), r) for s, a, t, _, r in expected]


@pytest.mark.parametrize(
    "typed",
    ["Worn", "wron", "wor", "wornn", "warn", "worn.", " worn", "ｗｏｒｎ", "3.0", "bad 12 stok"],
)
def test_a_slip_is_a_misspelling(typed):
    assert list(misspellings(["worn", "3", "bad 12 stock", typed], [3]))


@pytest.mark.parametrize("typed", ["sold", "s2", "4", "bad 13 stock", "goalB", "bed", 7])
def test_another_name_is_not(typed):
    assert not list(misspellings(["worn", "s1", "3", "bad 12 stock", "goalA", "bad", typed], [6]))
