"""Pictures by the names of a factored model's variables."""

import numpy as np
import pytest

import mdpkit as mk
from tests.support.figures import assert_legible


@pytest.fixture(scope="module")
def solution():
    """Nothing moves and the discount is 0, so each value is a + 10·b + 100·c."""
    return mk.solve(
        mk.FactoredMDP(
            states={"a": [3.0, 0.5, 1.0], "b": range(8), "c": [0, 1]},
            actions={"word": ["low", "high"], "echo": range(8)},
            reward=lambda a, b, c, word, echo: (
                a + 10 * b + 100 * c - abs(echo - b) - ((word == "low") != (b < 6))
            ),
            transitions={name: (np.asarray, name) for name in "abc"},
            discount=0,
        )
    )


def test_a_line_with_the_others_fixed_or_averaged(solution):
    ax = mk.plot.values(solution, x="a", at={"c": 1})
    assert ax.lines[0].get_xydata().tolist() == [[0.5, 135.5], [1, 136], [3, 138]]
    assert ax.get_xlabel() == "a\n(c = 1, averaged over b)"
    shares = mk.long_run_distribution(
        solution.mdp, solution, start={(1, 2, 0): 0.75, (1, 2, 1): 0.25}
    )
    assert mk.plot.values(solution, x="b", weights=shares).lines[0].get_ydata()[2] == pytest.approx(
        46
    )
    assert list(mk.plot.distribution(shares, x="c").lines[0].get_ydata()) == pytest.approx(
        [0.75, 0.25]
    )
    assert_legible(mk.plot.overview(shares))


def test_curves_and_planes(solution):
    ax = mk.plot.policy(solution, x="b", by="c", action="echo")
    assert [list(line.get_ydata()) for line in ax.lines] == [list(range(8))] * 2
    plane = mk.plot.values(solution, x="c", y="a", at={"b": 0}).collections[0].get_array()
    assert plane.tolist() == [[0.5, 100.5], [1, 101], [3, 103]]
    ax = mk.plot.policy(solution)
    assert ax.collections[0].get_array()[:, 0].tolist() == [0] * 6 + [1] * 2
    assert [text.get_text() for text in ax.get_legend().texts] == ["low", "high"]
    assert_legible(mk.plot.overview(solution))


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"x": "d"}, "'a', 'b', 'c'"),
        ({"at": {"a": 2}}, "a has no value 2"),
        ({"x": "a", "at": {"a": 1}}, "fix only others"),
        ({"action": "order"}, "echo"),
    ],
)
def test_wrong_names(solution, given, words):
    with pytest.raises(mk.ModelError, match=words):
        mk.plot.policy(solution, **given)


def test_other_models_have_no_variables():
    with pytest.raises(mk.ModelError, match="FactoredMDP"):
        mk.plot.values(mk.solve(mk.problems.river_swim()), x="age")


def test_of_three_variables_a_switch_is_the_one_that_is_not_drawn():
    model = mk.FactoredMDP(
        states={"open": [0, 1], "size": range(6), "luck": range(7)},
        actions={"act": [0]},
        reward=lambda size: size,
        transitions={"open": 0, "size": 0, "luck": 0},
        discount=0.5,
    )
    ax = mk.plot.values(mk.solve(model))
    assert (ax.get_xlabel().split()[0], ax.get_ylabel()) == ("size", "luck")
