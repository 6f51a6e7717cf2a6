"""Writing out the transitions of some pairs, one outcome for each combination of shocks."""

from functools import reduce

import numpy as np

from mdpkit.models.factored.description import Description
from mdpkit.models.factored.frames import Frame
from mdpkit.models.factored.functions import Function
from mdpkit.models.factored.rewards import BLOCK
from mdpkit.models.rows import Floats, Ints, Rows, make_rows, offsets
from mdpkit.runtime import memory_budget
from mdpkit.runtime.threads import parallel_map


def rows_of_pairs(
    known: Description, states: range, pairs: Ints, rewards: Floats, sign: float | None = None
) -> tuple[Rows, list[Floats]]:
    """Return the rows of some valid pairs of some states, in order, given their expected rewards.

    Those that pay −inf stay put. Given the model's `sign`, also return the user's reward and other
    quantities for each outcome. All shocks then split outcomes, and any rates replace chances.
    """
    terms, n_actions = [] if sign is None else known.counted(), len(known.actions)
    shocks = known.shocks_of([*known.transitions.values(), *terms])
    count, (owners, actions) = (
        known.outcome_count([*known.transitions], terms),
        np.divmod(pairs, n_actions),
    )
    memory_budget.require(
        count * (24 * len(pairs) + 64),
        f"Listing {count:,} outcomes for each of {len(pairs):,} pairs",
        "A discount below 1, solve_horizon and simulate need no such list.",
    )
    is_random = bool(known.shocks_of(known.reward))

    def work(run: slice) -> tuple[np.ndarray, ...]:
        frame, stuck = Frame(known, owners[run], actions[run], shocks), rewards[run] == -np.inf
        targets, chances = frame.outcomes(known.states.strides)
        if stuck.any():
            targets = np.where(stuck, owners[run], targets)
            chances = np.where(stuck, np.arange(count)[:, None] == 0, chances)
        counts = (used := chances.T > 0).sum(axis=1)
        listed = counts, targets.T[used].astype(np.uint32)
        if sign is None:
            return *listed, chances.T[used]

        def by_outcome(amounts: Floats, if_stuck: float) -> Floats:
            return frame.flat(np.where(stuck, if_stuck, amounts), len(known.grids)).T[used]

        def total(terms: list[Function], if_stuck: float = 0.0) -> Floats:
            return by_outcome(reduce(np.add, map(frame.numbers, terms)), if_stuck)

        with np.errstate(all="ignore"):
            if is_random:
                paid = total(known.reward, -sign * np.inf)
            else:
                paid = np.repeat(sign * rewards[run] + 0.0, counts)
            weights = chances.T[used] * (by_outcome(frame.total_rate(), 1) if known.jump else 1)
            return *listed, weights, paid, *map(total, known.quantities.values())

    step, n_columns = max(1, BLOCK // count), 1 if sign is None else 2 + len(known.quantities)
    parts = parallel_map(work, [slice(k, k + step) for k in range(0, len(pairs), step)])
    none = np.empty(0, np.int64), np.empty(0, np.uint32), *np.empty((n_columns, 0))
    counts, successors, chances, *paid = map(np.concatenate, zip(none, *parts, strict=True))
    first_pair = np.searchsorted(owners, np.arange(states.start, states.stop + 1))
    return make_rows(first_pair, offsets(counts), successors, chances, rewards, states.start), paid
