"""States whose actions all pay −inf, under every objective."""

import numpy as np
import pytest

import mdpkit as mk

ROWS = [
    ("home", "safe", "home", 0.5, 1),
    ("home", "safe", "end", 0.5, 1),
    ("home", "risky", "edge", 1, 100),
    ("edge", "go", "pit", 1e-9, 100),
    ("edge", "go", "end", 1 - 1e-9, 100),
    ("pit", "a", "pit", 1, -np.inf),
    ("pit", "b", "pit", 1, -np.inf),
]
METHODS = mk.solve, mk.value_iteration, mk.policy_iteration, mk.linear_program


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("discount", [0, 0.9, 1])
@pytest.mark.parametrize("sign", [1, -1])
def test_whatever_may_lead_to_a_dead_end_is_avoided(method, discount, sign):
    rows = [(*row[:4], sign * row[4]) for row in ROWS]
    solution = method(mk.MDP.from_rows(rows, discount=discount, minimize=sign < 0))
    assert solution.value("home") == pytest.approx(sign / (1 - discount / 2))
    assert solution.value("edge") == solution.q("home")["risky"] == -sign * np.inf
    assert solution.optimal_actions("home") == ["safe"]
    assert "Dead ends, where no action is available: 'pit'" in repr(solution)


def test_a_policy_that_risks_a_dead_end_loses_everything():
    mdp = mk.MDP.from_rows(ROWS, discount=0.9)
    for policy in mk.Policy.uniform(mdp), {"home": "risky", "edge": "go", "pit": "b"}:
        assert mk.evaluate(mdp, policy).value("home") == -np.inf
        assert mk.evaluate_average(mdp, policy).gain("home") == -np.inf
        loss = mk.policy_loss(mdp, policy)
        assert (loss.value("home"), loss.value("pit")) == (np.inf, 0)
    best = mk.solve_average(mdp)
    assert (best.action("home"), best.bias("home")) == ("safe", pytest.approx(2))
    assert best.bias_error_bound < 1e-12


def test_a_dead_end_does_no_harm_once_the_steps_have_run_out():
    plan = mk.solve_horizon(mk.MDP.from_rows(ROWS, discount=1), 4)
    assert [plan.action("home", step) for step in range(4)] == ["safe", "safe", "risky", "risky"]
    assert plan.value("home") == pytest.approx(1 + (1 + 200 / 2) / 2)
    assert (plan.value("edge"), plan.optimal_actions("home")) == (-np.inf, ["safe"])
    assert plan.errors.max() < 1e-10
