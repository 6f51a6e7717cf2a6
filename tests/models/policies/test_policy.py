import numpy as np
import pytest

import mdpkit as mk

ROWS = [("a", "x", "a", 1, 1), ("a", "y", "b", 1, 4), ("b", "x", "end", 1, 2)]


@pytest.fixture
def mdp():
    return mk.MDP.from_rows(ROWS, discount=0.5)


@pytest.mark.parametrize(
    "rule",
    [
        {"a": {"x": 0.5, "y": 0.5}, "b": "x"},
        lambda state: {"x": 0.5, "y": 0.5} if state == "a" else "x",
        [{"x": 0.5, "y": 0.5}, "x", None],
        np.array([[0.5, 0.5], [1, 0], [0, 0]]),
    ],
)
def test_every_form_of_policy_has_the_same_value(mdp, rule):
    assert mk.evaluate(mdp, rule).value("a") == pytest.approx(3 / 0.75)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"a": "x", "b": "y"}, "'y' is not available in state 'b'"),
        (np.array([[1, 0], [0, 1], [0, 0]]), "'y' is not available in state 'b'"),
        ({"a": "x"}, "no action for state 'b'"),
        ({"a": "x", "b": "x", "c": "x"}, "no state 'c'"),
        ({"a": {"x": 0.5, "y": 0.4}, "b": "x"}, "state 'a' sum to 0.9"),
    ],
)
def test_a_bad_policy_is_refused_by_state_and_action(mdp, rule, message):
    with pytest.raises(mk.ModelError, match=message):
        mk.evaluate(mdp, rule)


def test_a_policy_carries_over_to_another_model_by_its_labels(mdp):
    policy = mk.Policy(mdp, {"a": "y", "b": "x"})
    assert mk.evaluate(mk.MDP.from_rows(ROWS[::-1], discount=0.5), policy).value("a") == 5
    assert mk.evaluate(mdp.replace(discount=0.25), policy).value("a") == 4.5


def test_softening_spreads_epsilon_over_all_actions(mdp):
    soft = mk.Policy(mdp, {"a": "y", "b": "x"}).softened(0.2)
    assert soft["a"] == pytest.approx({"x": 0.1, "y": 0.9})
    assert (soft.action("a"), soft["b"], soft.action("end")) == ("y", "x", None)
