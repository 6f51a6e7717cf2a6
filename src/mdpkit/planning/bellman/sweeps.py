"""The Bellman sweeps over rows, which every method is made of.

Kernels work on any block of states, leave the values of terminal states as they are, and return the
fields of a `Change`.
"""

import numpy as np

from mdpkit.compiling import inlined, kernel
from mdpkit.compiling.prefetch import prefetch
from mdpkit.models.rows import LONG_ROW, Floats, Indices, Ints, Rows, outcomes_of, read_ahead
from mdpkit.runtime.rounding import UNDERFLOW, allowance

NO_CEILINGS = np.empty(0)


@inlined(reorder=True)
def _consecutive_sum(rows: Rows, start: int, stop: int, values: Floats) -> float:
    total, lowest = 0.0, np.int64(rows.successors[np.uint64(start)])
    for j in range(stop - start):
        total += rows.probabilities[np.uint64(start + j)] * values[np.uint64(lowest + j)]
    return total


@inlined
def _term(rows: Rows, outcome: int, values: Floats) -> float:
    return rows.probabilities[np.uint64(outcome)] * values[rows.successors[np.uint64(outcome)]]


@inlined
def expected(rows: Rows, pair: int, values: Floats) -> float:
    """Σ_t p(t | s, a) v(t)."""
    total, row = 0.0, np.uint64(pair)
    start, stop = rows.first_outcome[row], rows.first_outcome[row + np.uint64(1)]
    if stop - start > LONG_ROW:
        if rows.consecutive:
            return _consecutive_sum(rows, start, stop, values)
        # Adding four at a time is quicker than the processor's vector gathers.
        while start + 4 <= stop:
            first = _term(rows, start, values) + _term(rows, start + 1, values)
            total += first + (_term(rows, start + 2, values) + _term(rows, start + 3, values))
            start += 4
    for k in range(start, stop):
        total += _term(rows, k, values)
    return total


@inlined
def q_value(rows: Rows, pair: int, discount: float, values: Floats) -> float:
    """Q(s, a) = r(s, a) + γ Σ_t p(t | s, a) v(t)."""
    return rows.rewards[np.uint64(pair)] + discount * expected(rows, pair, values)


@inlined
def settled_q(rows: Rows, state: int, pair: int, discount: float, values: Floats) -> float:
    """The value of repeating a pair until the state changes."""
    total, leaving, stays = 0.0, 0.0, False
    for k in outcomes_of(rows, pair):
        if rows.successors[k] == state:
            stays = True
        else:
            leaving += rows.probabilities[k]
            total += rows.probabilities[k] * values[rows.successors[k]]
    total = rows.rewards[np.uint64(pair)] + discount * total
    return total / (1 - discount + discount * leaving) if stays else total


@inlined
def prefetch_rows(rows: Rows, soon: int, later: int) -> None:
    """Fetch one pair's outcomes, and the offsets of a later pair. Either may be −1."""
    prefetch(rows.first_outcome, later)
    prefetch(rows.rewards, later)
    if soon >= 0:
        start, stop = rows.first_outcome[np.uint64(soon)], rows.first_outcome[np.uint64(soon + 1)]
        prefetch(rows.successors, start)
        prefetch(rows.probabilities, start)
        if stop - start > 4:
            prefetch(rows.successors, stop - 1)
            prefetch(rows.probabilities, stop - 1)
        if stop - start > LONG_ROW:
            prefetch(rows.successors, start + 16)
            prefetch(rows.probabilities, start + 8)
            prefetch(rows.probabilities, start + 16)


@inlined
def prefetch_next(rows: Rows, choices: Ints, state: int) -> None:
    """Fetch the chosen rows of the states that a sweep reaches soon after this one."""
    if state + 17 < rows.first_state + len(rows.first_pair):
        prefetch_rows(rows, choices[np.uint64(state + 8)], choices[np.uint64(state + 16)])


@inlined
def prefetch_chosen(rows: Rows, choices: Ints, states: Ints, place: int, step: int) -> None:
    """Fetch the chosen rows of the states that follow `place` in a list, with 24 more in it."""
    prefetch(choices, states[np.uint64(place + 24 * step)])
    soon, later = states[np.uint64(place + 8 * step)], states[np.uint64(place + 16 * step)]
    prefetch_rows(rows, choices[np.uint64(soon)], choices[np.uint64(later)])


@inlined
def prefetch_in_order(rows: Rows, states: Indices, place: int) -> None:
    """Fetch the first rows of the states that follow `place` in a list."""
    if place + 24 < len(states):
        prefetch(rows.first_pair, np.int64(states[np.uint64(place + 24)]))
        soon, later = states[np.uint64(place + 8)], states[np.uint64(place + 16)]
        last = len(rows.rewards) - 1
        prefetch_rows(rows, min(rows.first_pair[soon], last), rows.first_pair[later])


@inlined
def widen(change: tuple[float, float, float], old: float, new: float) -> tuple[float, float, float]:
    """Return the fields of a `Change` that also covers one more state."""
    least, most, size = change
    step = new - old
    magnitude = abs(new) if step == step else np.inf  # NaN must void the bound
    return (
        step if step < least else least,
        step if step > most else most,
        magnitude if magnitude > size else size,
    )


@kernel
def backup(
    rows: Rows,
    discount: float,
    values: Floats,
    new_values: Floats,
    choices: Ints,
    ceilings: Floats,
    rise: float,
) -> tuple[float, float, float]:
    """v'(s) = max_a Q(s, a), and π(s) = the best pair; a state keeps its pair on a tie.

    Pass the same array twice for a sweep in place. A choice of −1 means none yet. Unless `ceilings`
    is empty, ``ceilings[pair] + rise`` is an upper bound on Q, and a pair that it shows cannot win
    is not read.
    """
    change = (np.inf, -np.inf, 0.0)
    skipping = len(ceilings) > 0
    for i in range(len(rows.first_pair) - 1):
        state = np.uint64(rows.first_state + i)
        start, stop = rows.first_pair[i], rows.first_pair[i + 1]
        if skipping:
            prefetch_next(rows, choices, rows.first_state + i)
        best = old = values[state]
        if start < stop:
            kept = choice = choices[state] if choices[state] >= 0 else start
            best = q_value(rows, kept, discount, values)
            if skipping:
                ceilings[kept] = best - rise
            for pair in range(start, stop):
                if pair == kept or (skipping and ceilings[np.uint64(pair)] + rise < best):
                    continue
                read_ahead(rows, pair)
                q = q_value(rows, pair, discount, values)
                if skipping:
                    ceilings[np.uint64(pair)] = q - rise
                if q > best:
                    best, choice = q, pair
            choices[state] = choice
        new_values[state] = best
        change = widen(change, old, best)
    return change


@kernel
def follow(
    rows: Rows, discount: float, values: Floats, new_values: Floats, choices: Ints
) -> tuple[float, float, float]:
    """v'(s) = Q(s, π(s)). Pass the same array twice for a sweep in place."""
    change = (np.inf, -np.inf, 0.0)
    for i in range(len(rows.first_pair) - 1):
        state = np.uint64(rows.first_state + i)
        prefetch_next(rows, choices, rows.first_state + i)
        old, pair = values[state], choices[state]
        new_values[state] = new = q_value(rows, pair, discount, values) if pair >= 0 else old
        change = widen(change, old, new)
    return change


@kernel
def expect(
    rows: Rows, _discount: float, x: Floats, product: Floats, choices: Ints
) -> tuple[float, float, float]:
    """product(s) = Σ_t p(t | s, π(s)) x(t), and 0 at a terminal state. No change is measured."""
    for state in range(rows.first_state, rows.first_state + len(rows.first_pair) - 1):
        prefetch_next(rows, choices, state)
        pair = choices[np.uint64(state)]
        product[np.uint64(state)] = expected(rows, pair, x) if pair >= 0 else 0.0
    return 0.0, 0.0, 0.0


@kernel
def bound(
    rows: Rows, discount: float, values: Floats, new_values: Floats, choices: Ints, side: float
) -> tuple[float, float, float]:
    """v'(s) > max_a Q(s, a) for a `side` of 1, and v'(s) < Q(s, π(s)) for −1, despite rounding."""
    change = (np.inf, -np.inf, 0.0)
    for i in range(len(rows.first_pair) - 1):
        state = rows.first_state + i
        first, last = rows.first_pair[i], rows.first_pair[i + 1]
        if side < 0 and first < last:
            first, last = choices[state], choices[state] + 1
        best = -np.inf if first < last else values[state]
        for pair in range(first, last):
            total = size = 0.0
            for k in outcomes_of(rows, pair):
                term = rows.probabilities[k] * values[rows.successors[k]]
                total, size = total + term, size + abs(term)
            q = rows.rewards[pair] + discount * total
            if q != -np.inf:
                size = abs(rows.rewards[pair]) + discount * size
                q += side * (allowance(len(outcomes_of(rows, pair))) * size + UNDERFLOW)
            best = q if q > best or q != q else best
        new_values[state] = best
        change = widen(change, values[state], best)
    return change


@kernel
def weigh(
    rows: Rows, discount: float, sizes: Floats, new_sizes: Floats, choices: Ints
) -> tuple[float, float, float]:
    """w'(s) = |r(s, π(s))| + γ Σ_t p(t | s, π(s)) w(t)."""
    change = (np.inf, -np.inf, 0.0)
    for state in range(rows.first_state, rows.first_state + len(rows.first_pair) - 1):
        prefetch_next(rows, choices, state)
        old = new = sizes[state]
        if choices[state] >= 0:
            pair = choices[state]
            new = abs(rows.rewards[pair]) + discount * expected(rows, pair, sizes)
        new_sizes[state] = new
        change = widen(change, old, new)
    return change


@kernel
def largest_allowance(rows: Rows) -> float:
    """The relative error of a backup of the longest row."""
    longest = 0
    for pair in range(rows.first_pair[0], rows.first_pair[len(rows.first_pair) - 1]):
        length = rows.first_outcome[pair + 1] - rows.first_outcome[pair]
        longest = length if length > longest else longest
    return allowance(longest)
