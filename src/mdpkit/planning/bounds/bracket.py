"""Gauss-Seidel sweeps of a lower and an upper value, each rounded outward.

If such a sweep finds no reason to move either value outward, V* is at most the upper one, the
policy earns at least the lower one, and no loop gains. That holds in any model without a discount;
docs/bounds.md has the proof.
"""

from typing import Any, NamedTuple

import numpy as np

from mdpkit.compiling import inlined, kernel
from mdpkit.models.rows import Floats, Indices, Ints, Rows
from mdpkit.planning.bellman.problem import Answer
from mdpkit.planning.bellman.sweeps import prefetch_in_order
from mdpkit.runtime.rounding import ROUND_UP, allowance

#: Terms count as at least this large, so that the allowance for their rounding covers underflow.
_LEAST_SIZE = 2.0**-950


class Bracket(NamedTuple):
    """Two values and a choice for each state.

    A row of `bounds` is the lower and the upper value, or −inf for none yet. `rest` is the worth of
    going on for ever for nothing. `doubts` has the error of each reward, or is empty.
    """

    bounds: Floats
    choices: Ints
    rest: float
    doubts: Floats


class Toll(NamedTuple):
    """How far a Q is moved outward beyond its rounding: `margin`, and `share` of its terms."""

    margin: float
    share: float


NO_TOLL = Toll(0.0, 0.0)


@inlined
def _back_up(rows: Rows, bracket: Bracket, state: Any, toll: Toll) -> tuple[float, float, float]:
    """Return a state's next two values and the toll that it paid; choose by the lower value.

    A pair is repeated until the state changes. A successor with no value yet counts as staying.
    """
    bounds, choices, rest, doubts = bracket
    low = high = paid = -np.inf
    first, last = rows.first_pair[state], rows.first_pair[state + np.uint64(1)]
    for pair in range(np.uint64(first), np.uint64(last)):
        below = above = reward = rows.rewards[pair]
        size, least, most = abs(reward) + _LEAST_SIZE, rest, rest
        leaving, stays, waits = 0.0, False, False
        start, stop = rows.first_outcome[pair], rows.first_outcome[pair + np.uint64(1)]
        for k in range(np.uint64(start), np.uint64(stop)):
            successor, chance = rows.successors[k], rows.probabilities[k]
            lower, upper = bounds[successor, 0], bounds[successor, 1]
            if successor == state or lower == -np.inf:
                stays, waits = True, waits or successor != state
            else:
                leaving, size = leaving + chance, size + chance * (abs(lower) + abs(upper))
                below, above = below + chance * lower, above + chance * upper
                least, most = lower if lower < least else least, upper if upper > most else most
        doubt = doubts[pair] if len(doubts) else 0.0
        step = toll.margin + 2 * doubt + (toll.share + 2 * allowance(stop - start)) * size
        below, above = below - step, above + step
        if stays:
            if waits and not leaving:
                continue
            below, above = below / leaving, above / leaving
        if reward == doubt == 0:
            # A mean lies within the range of its terms, so flat regions need no toll.
            below, above = least if below < least else below, most if above > most else above
        high = above if above > high or above != above else high
        if below > low:
            low, paid, choices[state] = below, step, pair
    return low, high, paid


@inlined
def sweep(
    rows: Rows, bracket: Bracket, states: Indices, toll: Toll, moves: Floats
) -> tuple[float, float, float]:
    """Back up some states in turn, and note how their values move unless `moves` is empty.

    Returns the sum of all moves, or NaN on failure; and the largest move and the widest bracket,
    in tolls. A sweep with no toll is a proof: there every state must get a value, and any moves
    are only outward.
    """
    bounds, total, change, width = bracket.bounds, 0.0, 0.0, 0.0
    for place in range(len(states)):
        prefetch_in_order(rows, states, place)
        state = np.uint64(states[place])
        if rows.first_pair[state] == rows.first_pair[state + np.uint64(1)]:
            continue
        low, high, paid = _back_up(rows, bracket, state, toll)
        if low == -np.inf and toll.share:
            continue
        if not (low > -np.inf and high < np.inf):
            return np.nan, np.nan, np.nan
        if len(moves):
            if not toll.share:
                low, high = min(low, bounds[state, 0]), max(high, bounds[state, 1])
            moves[place, 0], moves[place, 1] = low - bounds[state, 0], high - bounds[state, 1]
            moved = abs(moves[place, 0]) + abs(moves[place, 1])
            total, change = total + moved, moved / paid if moved > change * paid else change
            width = (high - low) / paid if high - low > width * paid else width
        bounds[state, 0], bounds[state, 1] = low, high
    return total, change, width


@kernel
def _centre(bounds: Floats, plain: tuple[float, ...], values: Floats, errors: Floats) -> None:
    for state in range(len(values)):
        low, high = bounds[state, 0], bounds[state, 1]
        value = low / 2 + high / 2 if low < high else low
        for number in plain:
            value = number if low <= number <= high else value
        values[state], errors[state] = value, max(high - value, value - low) * ROUND_UP


def answer_in(bracket: Bracket, final_values: Floats) -> Answer:
    """Return the middle of a proven bracket; or 0, or the best or worst ending, if that is in it.

    So a goal that is certain has a chance of 1, and not of 0.999….
    """
    values, errors = np.empty(len(final_values)), np.empty(len(final_values))
    _centre(bracket.bounds, (final_values.min(), final_values.max(), 0.0), values, errors)
    return Answer(values, bracket.choices, errors)
