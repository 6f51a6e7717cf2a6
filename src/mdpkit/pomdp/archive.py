"""A `POMDPPlan` in an .npz archive, together with its model."""

from typing import Any

import numpy as np

from mdpkit.formats.npz import pomdp as pomdp_archive
from mdpkit.formats.npz.container import Archive
from mdpkit.formats.streams import check_options
from mdpkit.models.rows import frozen, offsets
from mdpkit.pomdp.plan import LIMITS, POMDPPlan
from mdpkit.pomdp.policy import BeliefPolicy, Block

#: Version 2 adds a horizon, and states that lack actions. Other plans are still written as 1.
VERSION = 2


def pack(plan: POMDPPlan) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the header and the arrays. The blocks' arrays are laid end to end."""
    header, arrays = pomdp_archive.pack(plan.pomdp)
    policies, lacks = (plan, *plan.later), plan.pomdp.lacks_actions
    states, vectors, actions = zip(*(x for own in policies for x in own.blocks), strict=True)
    if plan.horizon or lacks:
        header["version"] = 2
    if plan.horizon:
        counts = np.array([len(own.blocks) for own in policies], np.int64)
        arrays |= {"step_blocks": counts, "horizon_values": plan.final_values}
    return header | {"floor": None if lacks else plan.floor, "limit": plan.limit}, arrays | {
        "history": plan.history,
        "by_action": np.vstack([own.by_action for own in policies]),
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
    ends, final = [0, len(blocks)], None
    if "step_blocks" in archive:
        ends = offsets(archive.array("step_blocks", np.int64, 1)).tolist()
        final = frozen(archive.array("horizon_values", np.float64, 1), float)
        if final.shape != (len(pomdp.states),) or not np.isfinite(final).all():
            raise ValueError("the final values do not fit the model")
    _, lower, upper = history[-1].tolist()
    floor, limit = -np.inf if pomdp.lacks_actions else float(header["floor"]), header["limit"]
    n_steps, finite = len(ends) - 1, [lower, upper, by_action.max(initial=0)]
    finite += [] if pomdp.lacks_actions else [floor, by_action.sum()]
    fits = by_action.shape == (n_steps * len(pomdp.actions), len(pomdp.states))
    fits &= limit in (None, *LIMITS) and ends == sorted(ends) and ends[-1] == len(blocks)
    if not (fits and lower <= upper and np.isfinite(finite).all()):
        raise ValueError("the bounds or the vectors do not fit the model")
    policies = [
        BeliefPolicy(pomdp, frozen(full, float), blocks[ends[step] : ends[step + 1]], floor)
        for step, full in enumerate(np.split(by_action, n_steps))
    ]
    return POMDPPlan.of(policies, limit, frozen(history, float), final)
