"""Checking a model's numbers, and rescaling probabilities whose gap from 1 has an explanation."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from mdpkit.compiling import inlined, kernel
from mdpkit.errors import ModelError
from mdpkit.models.rows import LONG_ROW, Flags, Floats, Ints, Rows, read_ahead
from mdpkit.runtime.threads import get_threads, parallel_map

#: How many faults or rescalings are spelled out.
MOST_LISTED = 1000


@dataclass(frozen=True)
class Namer:
    """Says where in the user's input a pair or some of its outcomes are."""

    pair: Callable[[Any], str]
    place: Callable[[Ints], str] | None = None

    def at(self, outcomes: Any) -> str:
        """Return a prefix such as "machine.csv, lines 14-15: ", if the place is known."""
        where = self.place(np.atleast_1d(outcomes)) if self.place and np.size(outcomes) else ""
        return f"{where}: " if where else ""


def raise_faults(faults: Iterator[str]) -> None:
    """Raise a `ModelError` that carries the faults, if there are any."""
    if found := [
        f[0].upper() + f[1:] if f.startswith(("the ", "a ")) else f
        for f in islice(faults, MOST_LISTED)
    ]:
        count = f"{len(found) - 1}{' or more' if len(found) == MOST_LISTED else ''}"
        more = f"\n(Further faults: {count}. `mdpkit check` lists them.)" if found[1:] else ""
        raise ModelError(found[0] + more, found)


class Findings(NamedTuple):
    """What one reading of some rows shows; `Rows` describes the last two fields.

    Clean rows have finite rewards, successors that exist, and positive probabilities that sum to 1.
    """

    clean: bool
    consecutive: bool
    largest_norm: float


@inlined(reorder=True)
def _inspect_long(rows: Rows, start: int, stop: int, n_states: int) -> tuple[float, float, bool]:
    """Return a row's Σp (NaN if an entry is wrong), its Σp², and whether it is consecutive."""
    total, squares, positive = 0.0, 0.0, True
    shift, strays, highest = np.uint32(rows.successors[start] - start), np.uint32(0), np.uint32(0)
    for k in range(np.uint64(start), np.uint64(stop)):
        chance, successor = rows.probabilities[k], rows.successors[k]
        total, squares, positive = total + chance, squares + chance**2, positive & (chance > 0)
        strays = np.uint32(strays | (successor ^ np.uint32(shift + k)))
        highest = max(highest, successor)
    return total if positive and highest < n_states else np.nan, squares, strays == 0


@kernel
def _inspect(rows: Rows, n_states: int) -> tuple[bool, bool, float]:
    first, last = rows.first_pair[0], rows.first_pair[len(rows.first_pair) - 1]
    clean, consecutive, most_squares = True, True, 0.0
    for pair in range(np.uint64(first), np.uint64(last)):
        start, stop = rows.first_outcome[pair], rows.first_outcome[pair + np.uint64(1)]
        read_ahead(rows, pair)
        total, squares = 0.0, 1.0
        if stop - start > LONG_ROW:
            total, squares, in_step = _inspect_long(rows, start, stop, n_states)
            consecutive &= in_step
        else:
            for k in range(np.uint64(start), np.uint64(stop)):
                if not rows.probabilities[k] > 0 or rows.successors[k] >= n_states:
                    return False, False, 1.0
                total += rows.probabilities[k]
        most_squares = squares if squares > most_squares else most_squares
        whole = abs(total - 1) <= (stop - start + 2) * 2.0**-53
        clean &= whole & (abs(rows.rewards[pair]) < np.inf)
    return clean, consecutive, math.sqrt(most_squares) if clean and consecutive else 1.0


def inspect(rows: Rows, n_states: int) -> Findings:
    """Read the rows once, on all cores."""
    if len(blocks := rows.blocks(get_threads())) == 1:
        return Findings(*_inspect(rows, n_states))
    clean, runs, norms = zip(*parallel_map(lambda b: _inspect(b, n_states), blocks), strict=True)
    return Findings(all(clean), all(runs), max(norms))


@kernel
def _rounding_allowances(rows: Rows, pairs: Ints, tens: Floats, allowances: Floats) -> None:
    """How far each pair's sum could move by rounding its entries to the digits that they show."""
    for index in range(len(pairs)):
        start, stop = rows.first_outcome[pairs[index]], rows.first_outcome[pairs[index] + 1]
        most_decimals = most_digits = 0
        for k in range(start, stop):
            p, decimals = rows.probabilities[k], 17
            for places in range(16):
                scaled = p * tens[places]
                whole = abs(scaled - np.rint(scaled)) <= 4e-16 * scaled
                decimals = min(decimals, places if whole else 17)
            most_decimals = max(most_decimals, decimals)
            most_digits = max(most_digits, decimals - _leading_zeros(p, tens))
        allowances[index] = 0.0
        for k in range(start, stop):
            shown = most_decimals
            # Programs often print a fixed number of significant digits, rather than of decimals.
            if most_digits >= 4:
                shown = min(shown, most_digits + _leading_zeros(rows.probabilities[k], tens))
            allowances[index] += 0.5 / tens[shown]


@inlined
def _leading_zeros(p: float, tens: Floats) -> int:
    """The zeros between the decimal point and the first digit, up to 17; −1 from 1 on."""
    zeros = -1
    for places in range(18):
        zeros += p * tens[places] < 1 - 4e-16
    return zeros


def _explained(rows: Rows, pairs: Ints, gaps: Floats, slack: float) -> Flags:
    counts = np.diff(rows.first_outcome)[pairs]
    explained = gaps <= np.maximum(slack, (2 + 2 * np.sqrt(counts)) * 2.0**-23)
    near = np.flatnonzero(~explained & (gaps < 0.005))
    if near.size:
        allowance, chosen, tens = (
            np.empty(len(near)),
            pairs[near],
            np.array([float(10**k) for k in range(18)], float),
        )
        parts = [slice(k, k + 50_000) for k in range(0, len(near), 50_000)]
        parallel_map(lambda k: _rounding_allowances(rows, chosen[k], tens, allowance[k]), parts)
        explained[near] = gaps[near] < allowance * (1 - 1e-6)
    return explained


def repaired_probabilities(
    rows: Rows,
    outcome_rewards: Floats | None,
    n_states: int,
    names: Namer,
    normalize: bool,
    slack: float,
) -> tuple[Floats, tuple[str, ...]]:
    """Return probabilities that sum to 1 and a line per rescaling, or raise with every fault."""
    starts, p = rows.first_outcome, rows.probabilities
    counts = np.diff(starts)
    sums = np.zeros(len(counts))
    with np.errstate(all="ignore"):
        sums[counts > 0] = np.add.reduceat(p, starts[:-1][counts > 0])
    gaps = np.abs(sums - 1)

    def owners(outcomes: Any) -> Ints:
        return np.searchsorted(starts, outcomes, side="right") - 1

    def span(pair: Any) -> str:
        return names.at(np.arange(starts[pair], starts[pair + 1]))

    improper = np.flatnonzero(~(np.isfinite(p) & (p > 0)))
    gaps[owners(improper)] = 0
    off = np.flatnonzero(gaps > 0)
    usable = (sums[off] > 0) & np.isfinite(sums[off])
    wrong = off[~(usable if normalize else _explained(rows, off, gaps[off], slack))]

    def faults() -> Iterator[str]:
        for k in improper:
            cause = "missing or not a number" if np.isnan(p[k]) else f"{p[k]:.10g}, outside 0 to 1"
            yield f"{names.at(k)}a probability of {names.pair(owners(k))} is {cause}."
        for k in np.flatnonzero(rows.successors >= n_states):
            yield (
                f"{names.at(k)}the next state {rows.successors[k].astype(np.int32)} of "
                f"{names.pair(owners(k))} is out of range: there are {n_states} states."
            )
        rewards = rows.rewards if outcome_rewards is None else outcome_rewards
        for k in np.flatnonzero(~np.isfinite(rewards)):
            pair, where = (k, span(k)) if outcome_rewards is None else (owners(k), names.at(k))
            cause = "missing or not a number" if np.isnan(rewards[k]) else "infinite"
            yield f"{where}the reward of {names.pair(pair)} is {cause}."
        for pair in wrong:
            advice = "Add the missing outcome" if sums[pair] < 1 else "Look for a repeated outcome"
            if sums[pair] > 0:
                advice += ", or pass --normalize (normalize=True) if these are counts or weights"
            yield (
                f"{span(pair)}the probabilities of {names.pair(pair)} sum to {sums[pair]:.10g}, "
                f"not 1.\n{advice}."
            )

    raise_faults(faults())
    rescaled = np.flatnonzero(gaps > 1e-9)
    lines = [
        f"{span(pair)}{names.pair(pair)} summed to {sums[pair]:.10g}"
        for pair in rescaled[:MOST_LISTED]
    ]
    if len(rescaled) > MOST_LISTED:
        lines.append(f"and {len(rescaled) - MOST_LISTED:,} more")
    divisors = np.repeat(sums, counts)
    return np.divide(p, divisors, out=divisors), tuple(lines)
