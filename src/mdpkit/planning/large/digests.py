"""Checksums of a model's rows, which tell one model from another."""

import zlib
from typing import Any

import numpy as np

from mdpkit.compiling import inlined, kernel
from mdpkit.models.mdp import MDP
from mdpkit.models.rows import Rows
from mdpkit.planning.bellman.computed import ComputedOperator
from mdpkit.runtime.threads import parallel_map

#: How many states of a model too large to read whole are compared between ranks.
_SAMPLE = 1024


@inlined
def _mixed(word: np.uint64, other: np.uint64) -> np.uint64:
    word = (word ^ other) * np.uint64(0x9E3779B97F4A7C15)
    word = (word ^ (word >> np.uint64(32))) * np.uint64(0xBF58476D1CE4E5B9)
    return word ^ (word >> np.uint64(29))


@kernel
def _digest(rows: Rows, probabilities: np.ndarray, rewards: np.ndarray) -> np.uint64:
    total = np.uint64(0)
    for i in range(len(rows.first_pair) - 1):
        word = _mixed(np.uint64(0), np.uint64(rows.first_state + i + 1))
        for pair in range(rows.first_pair[i], rows.first_pair[i + 1]):
            word = _mixed(word, rewards[pair])
            for k in range(rows.first_outcome[pair], rows.first_outcome[pair + 1]):
                total += _mixed(word + np.uint64(rows.successors[k]), probabilities[k])
    return total


def digest(rows: Rows) -> int:
    """Return a checksum of rows. Modulo 2⁶⁴, those of a model's parts add up to the whole's."""
    words = rows.probabilities.view(np.uint64), rows.rewards.view(np.uint64)
    return int(_digest(rows, *words))


def digest_of(model: Any) -> int:
    """Return the checksum of all the rows of a stored or computed operator, on all cores."""
    if isinstance(model, ComputedOperator):
        return sum(model.each(lambda _, part: digest(part.rows)))
    return sum(parallel_map(digest, model.blocks))


def model_digest(mdp: Any) -> str:
    """Return a checksum that every rank can afford, though each reads only its own rows in full.

    It covers a stored model's rewards and final values, and the rows of a sample of the states.
    For a computed model it covers the data too.
    """
    n = len(mdp.states)
    picks = (
        np.unique(np.random.default_rng(0).integers(n, size=_SAMPLE)) if n > _SAMPLE else range(n)
    )
    if isinstance(mdp, MDP):
        arrays = [mdp.rows.rewards, mdp.final_values]
        sample = sum(digest(mdp.rows.block(s, s + 1)) for s in picks)
    else:
        arrays = list(mdp.data if isinstance(mdp.data, tuple) else [mdp.data])
        sample = sum(digest(mdp.rows_of(int(s))[0]) for s in picks)
    checksum = zlib.crc32(b"%d" % (sample % 2**64))
    for array in arrays:
        if isinstance(array, np.ndarray):
            checksum = zlib.crc32(np.ascontiguousarray(array).data, checksum)
    return f"{checksum:08x}"
