"""Random models of a few thousand states, too large for exact arithmetic."""

import numpy as np
from scipy import sparse

from benchmarks.workloads import Workload


def banded(seed, n, n_actions, reach, most_outcomes, discount, paid=1.0):
    """Each pair makes a few hops of up to `reach`, and a share `paid` of them have a cost."""
    rng = np.random.default_rng(seed)
    states, actions = np.divmod(np.arange(n * n_actions), n_actions)
    pairs = np.repeat(np.arange(len(states)), rng.integers(1, most_outcomes + 1, len(states)))
    targets = np.clip(states[pairs] + rng.integers(-reach, reach + 2, len(pairs)), 0, n - 1)
    weights = rng.random(len(pairs)) + 0.01
    weights /= np.bincount(pairs, weights)[pairs]
    matrix = sparse.csr_matrix((weights, (pairs, targets)), shape=(len(states), n))
    costs = rng.random(len(states)) * (rng.random(len(states)) < paid)
    return Workload(states, actions, matrix, -costs, discount)


def drifting_grid(seed, side, n_actions, outcomes):
    """Each pair of a square grid moves at random to a few of the cells around it, for nothing."""
    rng, n = np.random.default_rng(seed), side * side
    states, actions = np.divmod(np.arange(n * n_actions), n_actions)
    pairs = np.repeat(np.arange(len(states)), outcomes)
    cells = np.divmod(states[pairs], side) + rng.integers(-1, 2, (2, len(pairs)))
    row, column = np.clip(cells, 0, side - 1)
    weights = rng.dirichlet(np.full(outcomes, 5), len(states)).ravel()
    matrix = sparse.csr_matrix((weights, (pairs, row * side + column)), shape=(len(states), n))
    return Workload(states, actions, matrix, np.zeros(len(states)), 1)
