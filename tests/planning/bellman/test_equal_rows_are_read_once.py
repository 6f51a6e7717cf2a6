"""Pairs with the same outcomes share one expectation, and no others do."""

import dataclasses

import numpy as np
import pytest
from scipy import sparse

import mdpkit as mk
from mdpkit.models import rows as storage
from mdpkit.models.equal_rows import find_equal_rows
from mdpkit.planning.bellman.afterstates import AfterstateOperator
from mdpkit.planning.bellman.cheapest import operator_for
from mdpkit.planning.bellman.problem import Problem
from mdpkit.runtime.threads import at_most

STATES, ACTIONS, KINDS = 1500, 12, 200


def model(consecutive, kinds=KINDS):
    """Rows drawn from a few. They come in fours that differ only where no fingerprint looks."""
    rng = np.random.default_rng(1)
    chances = rng.dirichlet(np.ones(20), kinds // 4).repeat(4, axis=0)
    chances[1::2, [3, 4]] = chances[1::2, [4, 3]]
    steps = np.arange(20) * (1 if consecutive else 2)
    successors = rng.integers(STATES - 40, size=kinds // 4).repeat(4)[:, None] + steps
    successors[np.arange(kinds) % 4 > 1, slice(None) if consecutive else 5] += 1
    table = sparse.csr_array(
        (chances.ravel(), successors.ravel(), np.arange(kinds + 1) * 20), (kinds, STATES)
    )
    drawn = rng.integers(kinds, size=STATES * ACTIONS)
    states, actions = np.divmod(np.arange(len(drawn)), ACTIONS)
    matrix, rewards = table[drawn], rng.normal(size=len(drawn))
    return (
        mk.MDP.from_pairs(states, actions, matrix, rewards, discount=0.99),
        drawn,
        matrix,
        rewards,
    )


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("consecutive", [False, True])
def test_the_kinds_are_those_that_were_drawn(monkeypatch, consecutive, threads):
    monkeypatch.setattr(storage, "SMALLEST_BLOCK", 1000)
    mdp, drawn, *_ = model(consecutive)
    with at_most(threads):
        kinds, leaders, _ = find_equal_rows(mdp.rows)
    assert np.array_equal(drawn[leaders[kinds]], drawn)
    assert len(leaders) < 1.1 * KINDS and (np.diff(leaders) > 0).all()


def test_rows_that_mostly_differ_are_left_as_they_are():
    assert not isinstance(operator_for(Problem.of(model(True, 100_000)[0])), AfterstateOperator)


def test_the_answer_solves_the_equation_of_the_full_matrix():
    mdp, _, matrix, rewards = model(False)
    assert isinstance(operator_for(Problem.of(mdp)), AfterstateOperator)
    solution = mk.solve(mdp, tol=1e-9)
    q = (rewards + 0.99 * (matrix @ solution.values)).reshape(STATES, ACTIONS)
    assert np.abs(q.max(axis=1) - solution.values).max() < 2e-9
    assert [solution.policy[state] for state in range(STATES)] == q.argmax(axis=1).tolist()


@pytest.mark.parametrize(
    ("part", "wrong", "message"),
    [
        ("data", 0.9, "state 1499 sum to"),
        ("data", np.nan, "state 1499 is missing or not a number"),
        ("indices", STATES, "next state 1500 is out of range"),
        ("rewards", np.inf, "state 1499 is infinite"),
    ],
)
def test_one_fault_among_many_equal_rows_is_still_found(part, wrong, message):
    _, drawn, matrix, rewards = model(False)
    (rewards if part == "rewards" else getattr(matrix, part))[-7] = wrong
    with pytest.raises(mk.ModelError, match=message):
        mk.MDP.from_pairs(*np.divmod(np.arange(len(drawn)), ACTIONS), matrix, rewards, discount=0.9)


def test_what_a_model_noted_is_not_used_for_other_probabilities():
    mdp, other = model(True)[0], model(True, 100_000)[0]
    assert mdp.equal_rows is not None and other.equal_rows is None
    changed = mk.solve(dataclasses.replace(mdp, rows=other.rows))
    assert np.array_equal(changed.values, mk.solve(other).values)
