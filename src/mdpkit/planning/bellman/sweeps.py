"""The Bellman sweeps that every method is made of.

Kernels read the model only through `expected`, work on any block of states, and leave the values of
terminal states as they are.
"""

import math
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from mdpkit.compiling import inlined, kernel
from mdpkit.compiling.prefetch import prefetch
from mdpkit.models.rows import LONG_ROW, Floats, Ints, Rows, read_ahead
from mdpkit.planning.bellman.problem import Problem
from mdpkit.runtime.threads import get_threads, parallel_map

EPSILON = 2.0**-52


@inlined
def allowance(outcomes: int) -> float:
    """The relative error of a backup over this many outcomes; docs/bounds.md derives it."""
    return (2 * outcomes + 8) * EPSILON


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
def prefetch_chosen(rows: Rows, choices: Ints, states: Ints, place: int, step: int) -> None:
    """Fetch the chosen rows of the states that follow `place` in a list, with 24 more in it."""
    prefetch(choices, states[np.uint64(place + 24 * step)])
    soon, later = states[np.uint64(place + 8 * step)], states[np.uint64(place + 16 * step)]
    prefetch_rows(rows, choices[np.uint64(soon)], choices[np.uint64(later)])


class Change(NamedTuple):
    """What a sweep did: the range of new − old, and the largest |new|."""

    least: float
    most: float
    size: float

    @property
    def largest(self) -> float:
        """The book's Δ."""
        return max(self.most, -self.least)


def combined(parts: Iterable[Sequence[float]]) -> Change:
    """Return the change over all states, given its fields for each of their blocks."""
    least, most, size = zip((math.inf, -math.inf, 0.0), *parts, strict=True)
    return Change(min(least), max(most), max(size))


@inlined
def _widen(
    change: tuple[float, float, float], old: float, new: float
) -> tuple[float, float, float]:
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
    is not read. Returns the fields of a `Change`.
    """
    change = (np.inf, -np.inf, 0.0)
    skipping = len(ceilings) > 0
    for i in range(len(rows.first_pair) - 1):
        state = np.uint64(rows.first_state + i)
        start, stop = rows.first_pair[i], rows.first_pair[i + 1]
        if skipping and i + 17 < len(rows.first_pair):
            prefetch_rows(rows, choices[state + np.uint64(8)], choices[state + np.uint64(16)])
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
        change = _widen(change, old, best)
    return change


@kernel
def follow(
    rows: Rows, discount: float, values: Floats, new_values: Floats, choices: Ints
) -> tuple[float, float, float]:
    """v'(s) = Q(s, π(s)). Pass the same array twice for a sweep in place."""
    change = (np.inf, -np.inf, 0.0)
    for i in range(len(rows.first_pair) - 1):
        state = np.uint64(rows.first_state + i)
        if i + 17 < len(rows.first_pair):
            prefetch_rows(rows, choices[state + np.uint64(8)], choices[state + np.uint64(16)])
        old, pair = values[state], choices[state]
        new_values[state] = new = q_value(rows, pair, discount, values) if pair >= 0 else old
        change = _widen(change, old, new)
    return change


@kernel
def _largest_allowance(rows: Rows) -> float:
    longest = 0
    for pair in range(rows.first_pair[0], rows.first_pair[len(rows.first_pair) - 1]):
        length = rows.first_outcome[pair + 1] - rows.first_outcome[pair]
        longest = length if length > longest else longest
    return allowance(longest)


def over_pairs(function: Callable[[Rows], Any], rows: Rows) -> list[Any]:
    """Apply a function that reads pairs but no outcomes, on all cores if there are many."""
    many = len(rows.rewards) > 500_000
    return parallel_map(function, rows.blocks(get_threads()) if many else [rows])


NO_CEILINGS = np.empty(0)

#: Seconds of work that outweigh a hand-off to other threads. Results are the same either way.
_WORTH_SHARING = 1.5e-4


class Sweeper:
    """Runs two-array sweeps of a problem on all cores."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.blocks = problem.rows.blocks(get_threads())
        self._seconds: dict[Any, float] = {}
        #: The relative error of any one backup.
        self.allowance = max(over_pairs(_largest_allowance, problem.rows))

    def sweep(self, step: Callable[..., Any], *arguments: Any) -> Change:
        """Run a kernel over every state, on all cores unless it was too quick last time to pay."""
        discount, rows, start = self.problem.discount, self.problem.rows, time.perf_counter()
        if len(self.blocks) == 1 or self._seconds.get(step, math.inf) < _WORTH_SHARING:
            change = Change(*step(rows, discount, *arguments))
            self._seconds[step] = time.perf_counter() - start
            return change
        parts = parallel_map(lambda block: step(block, discount, *arguments), self.blocks)
        self._seconds[step] = 1.3 * (time.perf_counter() - start)
        return combined(parts)

    def backup(self, values: Floats, new_values: Floats, choices: Ints) -> Change:
        """Apply the Bellman optimality operator; see `backup`."""
        return self.sweep(backup, values, new_values, choices, NO_CEILINGS, 0.0)

    def follow(self, values: Floats, new_values: Floats, choices: Ints) -> Change:
        """Apply a policy's Bellman operator; see `follow`."""
        return self.sweep(follow, values, new_values, choices)


@kernel
def _largest_rise(old: Floats, new: Floats, norm: float) -> tuple[float, float]:
    """Bound Σ p·(new − old) over distributions with ‖p‖₂ ≤ `norm`; also return the largest |new|.

    For any c the sum is at most c + ‖p‖₂·‖(new − old − c)₊‖₂, by the Cauchy-Schwarz inequality.
    """
    change, mean = (np.inf, -np.inf, 0.0), 0.0
    for state in range(len(new)):
        change, mean = _widen(change, old[state], new[state]), mean + (new[state] - old[state])
    mean, most, size = mean / len(new), change[1], change[2]
    if not (norm < 0.5 and most > mean):
        return most, size
    squares = 0.0
    for state in range(len(new)):
        squares += (max(new[state] - old[state] - mean, 0.0) / (most - mean)) ** 2
    share = norm * math.sqrt(squares) * (1 + 1e-5)
    return mean + share * (most - mean) if share < 1 and mean > -np.inf else most, size


class SkippingSweeper(Sweeper):
    """Also remembers a ceiling on each pair's Q, and does not read pairs that cannot win yet.

    Between two backups no Q rises by more than γ·max(v' − v) (Hastings 1976).
    """

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._ceilings = problem.rows.rewards.copy()
        self._rise = 0.0
        self._seen = np.zeros(len(problem.final_values))
        self._size = 0.0

    def backup(self, values: Floats, new_values: Floats, choices: Ints) -> Change:
        most, size = _largest_rise(self._seen, values, self.problem.rows.largest_norm)
        self._rise += self.problem.discount * most
        self._rise += 4 * self.allowance * (self._size + size + abs(self._rise))
        self._seen[:], self._size = values, size
        rise = self._rise if math.isfinite(self._rise) else math.inf
        return self.sweep(backup, values, new_values, choices, self._ceilings, rise)
