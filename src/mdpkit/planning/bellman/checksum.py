"""A checksum of rows."""

import numpy as np

from mdpkit.compiling import inlined, kernel
from mdpkit.models.rows import Rows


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
