"""What the search works on: the model's states, each with what the agent is sure to know.

Over a finite horizon the agent knows the step, so each step gets its own copy of the states. Where
states lack actions it knows which states are possible, and `supports.py` copies them once more.
"""

from typing import NamedTuple

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.models.hidden.pomdp import POMDP
from mdpkit.models.rows import Flags, Floats, Ints, gather, offsets
from mdpkit.pomdp.blocks import confusable_sets, find_blocks
from mdpkit.pomdp.dynamics import Dynamics, changed, dynamics_of, ended_states, penalised
from mdpkit.pomdp.supports import by_support
from mdpkit.runtime import memory_budget


class Stages(NamedTuple):
    """A model to search. Each of its states copies one of `states`, at one of `steps`.

    Steps and blocks ascend. ``allowed[a, s]`` says whether the agent may take a in s.
    """

    model: Dynamics
    states: Ints
    steps: Ints
    block_of: Ints
    start: Floats
    allowed: Flags


def _unrolled(model: Dynamics, horizon: int, final: Floats) -> Dynamics:
    """Return the model whose state ``k * n + s`` is s at step k. The last step earns `final`."""
    n_actions, n = model.low_rewards.shape
    rows = np.tile(np.arange(n_actions * n).reshape(n_actions, n), horizon).ravel()
    steps = np.tile(np.arange(horizon).repeat(n), n_actions)
    counts = np.diff(model.first_move)[rows] * (steps < horizon - 1)
    moves = gather(model.first_move, rows[steps < horizon - 1])[1]
    first_sight, sights = gather(model.first_sight, rows)

    owners = np.arange(n_actions * n).repeat(np.diff(model.first_move))
    terms = model.discount * model.chances * final[model.targets]
    worth, size = (
        np.bincount(owners, x, n_actions * n).reshape(-1, n) for x in (terms, abs(terms))
    )
    low, high = np.tile(model.low_rewards, horizon), np.tile(model.high_rewards, horizon)
    # The rewards' own margin is wide enough for their share of the rounding of this sum.
    low[:, -n:] += worth - 2 * model.rounding * size
    high[:, -n:] += worth + 2 * model.rounding * size
    return changed(
        model,
        first_move=offsets(counts),
        targets=(model.targets[moves] + n * (steps + 1).repeat(counts)).astype(np.uint32),
        chances=model.chances[moves],
        first_sight=first_sight,
        sights=model.sights[sights],
        likelihoods=model.likelihoods[sights],
        low_rewards=low,
        high_rewards=high,
        may_end=True,
    )


def _require_room(model: Dynamics, horizon: int, most_bytes: float) -> None:
    size = horizon * (48 * (len(model.targets) + len(model.sights)) + 160 * model.low_rewards.size)
    what, way_out = (
        f"A plan for {horizon:,} steps",
        "Use a shorter horizon, or a discount and none.",
    )
    if size > max(most_bytes, memory_budget.SMALL):
        raise ModelError(f"{what} needs {size / 1e9:.2g} GB, which is over memory_limit. {way_out}")
    memory_budget.require(size, what, way_out)


def _in_blocks(pomdp: POMDP, states: Ints) -> tuple[Dynamics, Ints, Ints, bool]:
    """Return the model, its states by block, their blocks, and whether a block's actions differ."""
    model, starts = dynamics_of(pomdp, states), pomdp.start[states] > 0
    if not pomdp.lacks_actions:
        block_of = find_blocks(model, starts)
    else:
        block_of = confusable_sets(model, starts)
    order = np.argsort(block_of, kind="stable")[np.count_nonzero(block_of < 0) :]
    if not np.array_equal(order, np.arange(len(states))):
        states, model = states[order], dynamics_of(pomdp, states[order])
    block_of, has = (
        np.unique(block_of[order], return_inverse=True)[1],
        pomdp.pair_table[states] >= 0,
    )
    return model, states, block_of, bool((has != has[block_of.searchsorted(block_of)]).any())


def stages_of(pomdp: POMDP, horizon: int | None, final: Floats, most_bytes: float) -> Stages:
    """Return the model to search, in which every state has every action."""
    live = np.flatnonzero(~ended_states(pomdp, final))
    model, states, block_of, is_mixed = _in_blocks(pomdp, live)
    start, steps = pomdp.start[states], np.zeros(len(states), np.int64)
    if horizon:
        _require_room(model, horizon, most_bytes)
        model, steps = (
            _unrolled(model, horizon, final[states]),
            np.arange(horizon).repeat(len(states)),
        )
        states, block_of = np.tile(states, horizon), np.tile(block_of, horizon)
        start, block_of = (
            np.pad(start, (0, len(steps) - len(start))),
            block_of + steps * (block_of[-1] + 1),
        )
    if is_mixed:
        model, copied, block_of = by_support(model, start > 0, pomdp.states, states)
        states, steps, start = states[copied], steps[copied], start[copied] * (block_of == 0)
    allowed = model.low_rewards > -np.inf
    return Stages(penalised(model, horizon), states, steps, block_of, start, allowed)
