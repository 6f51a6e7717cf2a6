"""One compiled function that serves any small model on the fly, from tables."""

import numpy as np

import mdpkit as mk
from mdpkit.models.computed import blocks, model


def from_tables(state, action, tables):
    counts, successors, probabilities, rewards = tables
    # Counting from the end must work in a user's arrays.
    for k in range(counts[state - len(counts), action]):
        yield (
            successors[state, action, k],
            probabilities[state, action, k],
            rewards[state, action, k],
        )


def random_tables(n=300, n_actions=3, seed=0, gaps=True):
    """With `gaps`, some actions are not available and some states are terminal."""
    rng, shape = np.random.default_rng(seed), (n, n_actions, 5)
    counts = rng.integers(0 if gaps else 1, 6, shape[:2])
    counts[rng.random(n) < 0.05 * gaps] = 0
    weights = rng.random(shape) * (np.arange(5) < counts[..., None])
    probabilities = weights / np.maximum(weights.sum(axis=2, keepdims=True), 1e-300)
    return counts, rng.integers(n, size=shape), probabilities, rng.normal(size=shape)


def computed(tables, actions=None, discount=0.9, **options):
    n, n_actions = tables[0].shape
    return mk.ComputedMDP(
        n, actions or n_actions, from_tables, data=tables, discount=discount, **options
    )


def stored(tables, discount=0.9, **options):
    """The same model, by a constructor that shares nothing with computed models."""
    counts, *columns = tables
    used = np.arange(columns[0].shape[2]) < counts[..., None]
    columns = (*np.nonzero(used)[:2], *(column[used] for column in columns))
    labels = map(range, counts.shape)
    return mk.MDP.from_outcomes(*labels, columns, discount=discount, **options)


def as_if_huge(monkeypatch, block=100):
    """Never store a computed model, and make its blocks tiny."""
    monkeypatch.setattr(model, "SMALL", 0)
    monkeypatch.setattr(model, "_SHARE", 20 * block)
    monkeypatch.setattr(blocks, "BLOCK", block)


def worn_machine():
    """A model whose tables are written out, so that a saved checkpoint of it stays its own."""
    counts = np.array([[2, 1], [3, 1], [1, 1]])
    successors = np.array([[[0, 1, 0], [0] * 3], [[0, 1, 2], [0] * 3], [[2] * 3, [0] * 3]])
    chances = np.array([[[0.7, 0.3, 0], [1, 0, 0]], [[0.1, 0.6, 0.3], [1, 0, 0]], [[1, 0, 0]] * 2])
    paid = np.array([[[1.1, 0.7, 0], [-1] * 3], [[0.9, 0.3, 0.1], [-1] * 3], [[0] * 3, [-2] * 3]])
    return counts, successors, chances, paid
