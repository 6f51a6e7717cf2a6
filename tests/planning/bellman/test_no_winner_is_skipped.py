"""Backups that skip pairs must give what full backups give."""

import numpy as np
import pytest

import mdpkit as mk
from benchmarks import workloads
from mdpkit.planning.bellman.action_elimination import SkippingOperator, _largest_rise
from mdpkit.planning.bellman.problem import Problem


@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
@pytest.mark.parametrize(
    "w", [workloads.dense(150), workloads.random_sparse(150)], ids=["wide", "narrow"]
)
def test_no_pair_that_could_win_is_skipped(w, scale):
    """Each change of the values is aimed along one pair's row, which raises its Q the most."""
    mdp = mk.MDP.from_pairs(*w[:3], scale * w.rewards, discount=w.discount)
    sweeper, rng, matrix = (
        SkippingOperator(Problem.of(mdp)),
        np.random.default_rng(0),
        w.transitions.toarray(),
    )
    values, found, choices = np.zeros(150), np.empty(150), np.full(150, -1)
    for pair in rng.integers(len(matrix), size=60):
        values = values + scale * 0.3 * matrix[pair] / (matrix[pair] @ matrix[pair])
        sweeper.backup(values, found, choices)
        q = scale * w.rewards + w.discount * matrix @ values
        assert found == pytest.approx(q.reshape(150, -1).max(axis=1), rel=0, abs=1e-11 * scale)


def test_only_wide_rows_without_repeats_get_a_norm_below_one():
    w = workloads.dense(150)
    norms = np.linalg.norm(w.transitions.toarray(), axis=1)
    rows = mk.MDP.from_pairs(*w[:4], discount=0.9).rows
    assert rows.largest_norm == pytest.approx(norms.max())
    w.transitions.indices[1] = 0
    assert mk.MDP.from_pairs(*w[:4], discount=0.9).rows.largest_norm == 1


def test_the_bound_on_a_rise_holds_and_is_near_for_the_worst_change():
    matrix = workloads.dense(150).transitions.toarray()
    norms = np.linalg.norm(matrix, axis=1)
    change = matrix[norms.argmax()]
    bound, _ = _largest_rise(np.zeros(150), change, norms.max())
    assert (matrix @ change).max() <= bound <= 1.2 * (matrix @ change).max() < change.max()
