"""What a result says of itself is no more than is known."""

import json

import numpy as np
import pandas as pd
import pytest

import mdpkit as mk
from mdpkit.cli import main

FAR = mk.GridWorld(["S" + "." * 39, *["." * 40] * 38, "." * 39 + "G"], discount=0.5, slip=0.1)
TWO = [("a", "x", "a", 1, 1), ("a", "y", "b", 1, 0), ("b", "x", "b", 1, 5)]


def test_a_loose_answer_is_not_called_optimal_and_shows_no_unknown_digit():
    loose, exact = mk.solve(FAR, tol=1e-3), mk.solve(FAR)
    assert repr(exact).startswith("Optimal policy") and "e-" in repr(exact).splitlines()[2]
    assert repr(loose).startswith("Best policy found")
    assert repr(loose).splitlines()[2].split()[1] in ("0.00", "0.000")


def test_an_iterate_prints_the_values_of_a_calculation_by_hand():
    text = repr(mk.value_iteration(mk.MDP.from_rows(TWO, discount=0.9), sweeps=2))
    assert [line.split()[1] for line in text.splitlines()[2:4]] == ["4.500", "9.500"]
    assert "values so far" in text and "Optimal" not in text


def test_no_error_advises_a_tolerance_that_would_swamp_small_values():
    with pytest.raises(mk.PrecisionError, match="Leave out tol=") as error:
        mk.solve(
            mk.MDP.from_rows([(0, 0, 0, 1, 1 / 3), (1, 0, 1, 1, 1e-30)], discount=0.9), tol=1e-20
        )
    assert "Pass tol" not in str(error.value)


def test_with_the_same_gain_two_endless_totals_differ_by_their_biases():
    rows = [("s", "tip", "on", 1, 7), ("s", "skip", "on", 1, 2), ("on", "go", "on", 1, 1)]
    loss = mk.policy_loss(mk.MDP.from_rows(rows, discount=1), {"s": "skip", "on": "go"})
    assert loss.values == pytest.approx([5, 0])


def test_the_loss_per_step_is_the_difference_in_gain(tmp_path, capsys):
    mdp = mk.MDP.from_rows(TWO, discount=1)
    assert mk.policy_loss(mdp, {"a": "x", "b": "x"}, average=True).values == pytest.approx([4, 0])
    mk.save(mdp, model := tmp_path / "model.csv")
    (policy := tmp_path / "policy.csv").write_text("state,action\na,x\nb,x\n")
    words = ["evaluate", str(model), str(policy), "--average", "--loss", "--json", "--verbose"]
    assert not main(words)
    printed = capsys.readouterr()
    assert json.loads(printed.out)["policy_loss"]["values"] == pytest.approx({"a": 4, "b": 0})
    assert "Route: " in printed.err


@pytest.mark.parametrize("discount", [0.9, 1])
def test_actions_that_are_equal_as_typed_tie(discount):
    rows = [
        ("s", "sure", "end", 1, 1),
        ("s", "bet", "end", 0.1, 9010),
        ("s", "bet", "end", 0.9, -1000),
    ]
    mdp = mk.MDP.from_rows(rows, discount=discount)
    for result in mk.solve(mdp), mk.solve_horizon(mdp, 2):
        assert result.optimal_actions("s") == ["sure", "bet"]
        assert abs(result.value("s") - 1) <= result.error_bound


def test_a_state_that_is_never_left_and_pays_nothing_is_an_ending():
    rows = [("open", "x", t, p, 0) for t, p in [("open", 0.5), ("paid", 0.3), ("lost", 0.2)]]
    rows += [("paid", "x", "paid", 1, 0), ("lost", "x", "lost", 1, 0)]
    loan = mk.MDP.from_rows(rows, discount=1)
    assert mk.expected_steps(loan, mk.Policy.uniform(loan)).value("open") == pytest.approx(2)
    assert mk.ending_chances(loan, mk.Policy.uniform(loan), "open")["paid"] == pytest.approx(0.6)


def test_a_series_of_values_is_read_by_label():
    mdp, values = mk.MDP.from_rows(TWO, discount=0.5), pd.Series({"b": 100.0, "a": 0.0})
    assert mk.solve_horizon(mdp, 1, final=values).value("b") == pytest.approx(55)
    assert mk.value_iteration(mdp, initial=values, sweeps=1).value("b") == pytest.approx(55)
    assert mk.bellman_terms(mdp, None, "b", values).total == pytest.approx(55)


def test_steps_may_list_their_states_in_any_order():
    first = mk.MDP.from_rows([("x", "go", "y", 1, 1), ("y", "go", "x", 1, 5)], discount=1)
    second = mk.MDP.from_rows([("y", "go", "x", 1, 7), ("x", "go", "y", 1, 2)], discount=1)
    assert mk.solve_horizon([first, second]).value("x") == pytest.approx(8)


def test_an_answer_names_the_columns_that_were_not_used_and_any_rescaling(tmp_path):
    lines = ["state,action,next_state,probability,reward,colour", *["a,go,a,0.333,1,red"] * 3]
    (path := tmp_path / "model.csv").write_text("\n".join(lines))
    text = repr(mk.solve(mk.load(path, discount=0.5)))
    assert "not used: 'colour'" in text and "summed to 0.999" in text


def test_every_result_is_plain_data_and_can_be_saved(tmp_path):
    mdp = mk.problems.gambler(goal=6)
    policy = mk.Policy.uniform(mdp)
    asked = mk.evaluate, mk.evaluate_average, mk.expected_steps, mk.policy_loss, mk.ending_chances
    results = [mk.solve(mdp), mk.solve_average(mdp), mk.solve_horizon(mdp, 2)]
    results += [question(mdp, policy) for question in asked]
    results += [mk.value_iteration(mdp), mk.bellman_terms(mdp, policy, 3)]
    results += [mk.value_iteration(mdp, sweeps=2, history=True).history]
    for result in results:
        assert type(result).__name__ in mk.__all__
        assert json.loads(json.dumps(result.to_dict())).keys() == result.to_dict().keys()
        mk.save(result, path := tmp_path / "result.csv")
        numbers = result.to_frame().select_dtypes("float")
        assert np.allclose(
            pd.read_csv(path)[list(numbers)].iloc[0], numbers.iloc[0], equal_nan=True
        )
