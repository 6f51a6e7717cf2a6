"""The order in which to solve the states of a policy's chain."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mdpkit.compiling import kernel
from mdpkit.models.rows import Floats, Ints, Rows, outcomes_of, sample_of
from mdpkit.planning.bellman.sweeps import prefetch_chosen, prefetch_next
from mdpkit.planning.tuning import (
    BAND,
    FEW_LEAPS,
    ONE_WAY,
    SEPARATOR_SHARE,
    SMALL_CORE_SHARE,
    SMALLEST_HALF,
)

AS_NUMBERED = np.empty(0, np.int64)

#: The side of a state is 0 or 1 for a half, or else this.
_SEPARATOR = 2


class Layout(NamedTuple):
    """States in three runs: ``:middle``, ``middle:shared`` and the rest, which separate those two.

    No move joins the two halves, so threads can eliminate them side by side, each from its far end
    (van der Vorst 1987). `places` says where each state stood in the order before it was split.
    """

    places: Ints
    middle: int = 0
    shared: int = 0


@kernel
def _peel(rows: Rows, choices: Ints, entries: NDArray[np.int32], order: Ints) -> int:
    """Fill `order` from its end with the states that no cycle leads to; return where they start.

    Each comes after its successors (Kahn 1962). `entries` is left positive at the other states.
    """
    n = len(choices)
    scattered = len(rows.successors) > 16 * n
    for state in range(n):
        if scattered:
            prefetch_next(rows, choices, state)
        for k in outcomes_of(rows, choices[state]):
            entries[rows.successors[k]] += rows.successors[k] != state
    start = done = n
    for seed in range(n):
        if entries[seed] == 0:
            start -= 1
            order[start], entries[seed] = seed, -1
        # A short queue keeps to one part of memory, and lets rows be fetched ahead.
        while done - start > (32 if seed < n - 1 else 0):
            done -= 1
            if scattered and done - start >= 24:
                prefetch_chosen(rows, choices, order, done, -1)
            for k in outcomes_of(rows, choices[np.uint64(order[np.uint64(done)])]):
                successor = rows.successors[k]
                entries[successor] -= 1
                if entries[successor] == 0 and successor <= seed:
                    start -= 1
                    order[start], entries[successor] = successor, -1
    return start


def is_nearly_acyclic(rows: Rows, choices: Ints) -> bool:
    """Whether few states lie on or below a cycle, so that one pass evaluates nearly all."""
    n = len(choices)
    return _peel(rows, choices, np.zeros(n, np.int32), np.empty(n, np.int64)) < n * SMALL_CORE_SHARE


@kernel
def _moves(
    rows: Rows, choices: Ints, sample: Ints, places: Ints, reach: int
) -> tuple[float, float, float]:
    """The chances that some states move to a lower place, a higher one, and one out of `reach`.

    Without `places`, a state's place is its number.
    """
    down = up = far = 0.0
    for state in sample:
        for k in outcomes_of(rows, choices[state]):
            chance = rows.probabilities[k] / len(sample)
            target = np.int64(rows.successors[k])
            step = places[target] - places[state] if len(places) else target - state
            down, up = down + chance * (step < 0), up + chance * (step > 0)
            far += chance * (abs(step) > reach)
    return down, up, far


def way_of_flow(rows: Rows, choices: Ints) -> int:
    """Return 1 or −1 if a sweep in that direction finds most successors done already; else 0."""
    down, up, _ = _moves(rows, choices, sample_of(len(choices), 60), AS_NUMBERED, 0)
    return 1 if down > ONE_WAY else -1 if up > ONE_WAY else 0


def _by_value(states: Ints, values: Floats) -> Ints:
    """Sort states by value, nearly. With its state in a key's last bits, no argsort is needed."""
    keys, mask = values[states], (1 << len(values).bit_length()) - 1
    keys -= keys.min()
    bits = keys.view(np.int64)
    bits &= ~mask
    bits |= states
    bits.sort()
    return bits & mask


def peeled(rows: Rows, choices: Ints) -> tuple[Ints, Ints]:
    """Return the states on or below a cycle as numbered, and the others with successors first."""
    order, entries = np.empty(len(choices), np.int64), np.zeros(len(choices), np.int32)
    n = _peel(rows, choices, entries, order)
    return np.flatnonzero(entries > 0) if n else order[:0], order[n:]


@kernel
def _separate(rows: Rows, choices: Ints, states: Ints, sides: NDArray[np.uint8], long: int) -> None:
    """Put one end of each move across the sides in the separator: the source, if it is `long`."""
    for i in range(len(states)):
        if i + 24 < len(states):
            prefetch_chosen(rows, choices, states, i, 1)
        state = np.uint64(states[i])
        outcomes, other = outcomes_of(rows, choices[state]), 1 - np.int64(sides[state])
        for k in outcomes:
            if sides[rows.successors[k]] == other:
                sides[state if len(outcomes) > long else rows.successors[k]] = _SEPARATOR


def _split(rows: Rows, choices: Ints, states: Ints, order: Ints) -> Layout | None:
    n, typical = len(order), len(rows.successors) // len(rows.rewards) + 1
    if n * (typical + 4) < 2 * SMALLEST_HALF:
        return None
    places = np.zeros(len(choices), np.int64)
    places[order] = np.arange(n)
    if (
        _moves(rows, choices, order[n // 2 + sample_of(n // 2, 500)], places, n // 10)[2]
        > FEW_LEAPS
    ):
        return None
    sides = (places >= n // 2).view(np.uint8)
    _separate(rows, choices, states, sides, 10 * typical)
    sides = sides[order]
    first, second, between = (np.flatnonzero(sides == side) for side in range(3))
    if len(between) > SEPARATOR_SHARE * n:
        return None
    return Layout(np.concatenate([first, second[::-1], between]), len(first), n - len(between))


def ordered(
    rows: Rows, choices: Ints, states: Ints, values: Floats, may_split: bool
) -> tuple[Ints, Layout]:
    """Order a closed set of states for elimination.

    Chains flow towards high values, so states are sorted by value, unless banded as numbered.
    """
    far = _moves(rows, choices, states[sample_of(len(states), 500)], AS_NUMBERED, BAND)[2]
    order = states if far < 0.01 else _by_value(states, values)
    halved = _split(rows, choices, states, order) if may_split else None
    layout = halved or Layout(np.arange(len(order)))
    return order[layout.places], layout
