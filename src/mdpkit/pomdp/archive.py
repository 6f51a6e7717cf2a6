"""A `POMDPPlan` in an .npz archive, together with its model."""

from typing import Any

import numpy as np

from mdpkit.formats.npz import pomdp as pomdp_archive
from mdpkit.formats.npz.container import Archive
from mdpkit.formats.streams import check_options
from mdpkit.models.rows import frozen, offsets
from mdpkit.pomdp.plan import LIMITS, POMDPPlan
from mdpkit.pomdp.policy import Block

VERSION = 1


def pack(plan: POMDPPlan) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the header and the arrays. The blocks' arrays are laid end to end."""
    header, arrays = pomdp_archive.pack(plan.pomdp)
    states, vectors, actions = zip(*plan.blocks, strict=True)
    return header | {"floor": plan.floor, "limit": plan.limit}, arrays | {
        "history": plan.history,
        "by_action": plan.by_action,
        "block_shapes": np.array([matrix.shape for matrix in vectors], np.int64),
        "block_states": np.concatenate(states),
        "block_vectors": np.concatenate([matrix.ravel() for matrix in vectors]),
        "block_actions": np.concatenate(actions),
    }


def unpack(archive: Archive, **options: Any) -> POMDPPlan:
    """Return the plan. It takes no options: its bounds hold only for the model as it was."""
    check_options(archive.path, options, ())
    pomdp, header = pomdp_archive.unpack(archive), archive.header
    history, by_action = (archive.array(name, np.float64, 2) for name in ("history", "by_action"))
    counts, sizes = archive.array("block_shapes", np.int64, 2).T

    def pieces(name: str, dtype: Any, lengths: Any, most: float) -> list[Any]:
        array = frozen(archive.array(name, dtype, 1), dtype)
        inside = np.isfinite(array) if most == np.inf else (array >= 0) & (array < most)
        if lengths.min() < 0 or lengths.sum() != len(array) or not inside.all():
            raise ValueError(f"{name} does not fit the rest of the plan")
        return np.split(array, offsets(lengths)[1:-1])

    blocks = tuple(
        Block(states, vectors.reshape(len(actions), len(states)), actions)
        for states, vectors, actions in zip(
            pieces("block_states", np.int64, sizes, len(pomdp.states)),
            pieces("block_vectors", np.float64, counts * sizes, np.inf),
            pieces("block_actions", np.int64, counts, len(pomdp.actions)),
            strict=True,
        )
    )
    _, lower, upper = history[-1].tolist()
    floor, limit = float(header["floor"]), header["limit"]
    fits = by_action.shape == pomdp.pair_table.T.shape and limit in (None, *LIMITS)
    if not (fits and lower <= upper and np.isfinite([floor, lower, upper, by_action.sum()]).all()):
        raise ValueError("the bounds or the vectors do not fit the model")
    policy = pomdp, frozen(by_action, float), blocks, floor
    return POMDPPlan(*policy, lower, upper, limit, frozen(history, float))
