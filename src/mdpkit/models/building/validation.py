"""Checking a model's numbers, and rescaling probabilities whose gap from 1 has an explanation."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from mdpkit.compiling import inlined, kernel
from mdpkit.errors import ModelError
from mdpkit.models.building.gaps import explained
from mdpkit.models.equal_rows import ALL_PAIRS, EqualRows, find_equal_rows
from mdpkit.models.rows import LONG_ROW, Floats, Ints, Rows, read_ahead
from mdpkit.runtime.threads import get_threads, parallel_map

#: How many faults or rescalings are spelled out.
MOST_LISTED = 1000


@dataclass(frozen=True)
class Namer:
    """Says where in the user's input a pair or its outcomes are, and what may be advised."""

    pair: Callable[[Any], str]
    place: Callable[[Ints], str] | None = None
    takes_normalize: bool = False
    takes_infinity: bool = False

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
    """What one reading of some rows shows; `Rows` describes the two middle fields.

    Clean rows have finite rewards, successors that exist, and positive probabilities that sum to 1.
    """

    clean: bool
    consecutive: bool
    largest_norm: float
    equal_rows: EqualRows | None = None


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
def _inspect(rows: Rows, n_states: int, pairs: Ints) -> tuple[bool, bool, float]:
    first, last = rows.first_pair[0], rows.first_pair[len(rows.first_pair) - 1]
    clean, consecutive, most_squares = True, True, 0.0
    for place in range(len(pairs) or last - first):
        number = pairs[place] if len(pairs) else first + place
        read_ahead(rows, number)
        pair = np.uint64(number)
        start, stop = rows.first_outcome[pair], rows.first_outcome[pair + np.uint64(1)]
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


def _together(parts: list[tuple[bool, bool, float]]) -> Findings:
    clean, runs, norms = zip(*parts, strict=True)
    return Findings(all(clean), all(runs), max(norms))


def inspect(rows: Rows, n_states: int) -> Findings:
    """Read the rows once, on all cores."""
    if len(blocks := rows.blocks(get_threads())) == 1:
        return Findings(*_inspect(rows, n_states, ALL_PAIRS))
    return _together(parallel_map(lambda block: _inspect(block, n_states, ALL_PAIRS), blocks))


def inspect_by_kind(rows: Rows, n_states: int) -> Findings:
    """Do the same, but where many rows are equal, note which and inspect one of each kind."""
    if not (equal := find_equal_rows(rows)):
        return inspect(rows, n_states)
    shares = np.array_split(equal.leaders, min(get_threads(), len(equal.leaders)))
    found = _together(parallel_map(lambda pairs: _inspect(rows, n_states, pairs), shares))
    is_clean = found.clean and bool(np.isfinite(rows.rewards).all())
    return found._replace(clean=is_clean, equal_rows=equal)


def _advice(names: Namer, row: Floats) -> str:
    """Return the way out for probabilities that do not sum to 1."""
    total = row.sum()
    if total == 0:
        unavailable = ", or mark it unavailable with a reward of -inf (a cost of +inf)"
        return "Give it an outcome" + unavailable * names.takes_infinity
    is_counts = (row == np.rint(row)).all() and (row.max() > 1 or len(row) > 2)
    if names.takes_normalize and (is_counts or abs(total - 100) < 1):
        return "If these are counts or percentages, pass --normalize (normalize=True)"
    if total < 1:
        return "Add the missing outcome, or give more digits if these were rounded"
    return "Look for a repeated outcome, or a mistyped number"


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
    wrong = off[~(usable if normalize else explained(rows, off, sums[off] - 1, slack))]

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
            advice = _advice(names, p[starts[pair] : starts[pair + 1]])
            total = f"{sums[pair]:.{10 if gaps[pair] > 1e-9 else 13}g}"
            yield (
                f"{span(pair)}the probabilities of {names.pair(pair)} sum to {total}, not 1.\n"
                f"{advice}."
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
