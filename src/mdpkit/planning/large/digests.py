"""Checksums of a model's rows, which tell one model from another."""

import zlib
from typing import Any

import numpy as np

from mdpkit.models.mdp import MDP
from mdpkit.planning.bellman.checksum import digest
from mdpkit.runtime.threads import parallel_map

#: How many states of a model too large to read whole are compared between ranks.
_SAMPLE = 1024


def digest_of(model: Any) -> int:
    """Return the checksum of all the rows of an operator, on all cores."""
    if model.problem is None:
        return int(model.checksum())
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
