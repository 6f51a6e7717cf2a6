"""Probabilities that are known only to lie between a low and a high limit."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.models.building.validation import Namer, raise_faults
from mdpkit.models.rows import Floats, Rows, frozen
from mdpkit.runtime.rounding import EPSILON

#: The keys of their columns in a draft.
LOW, HIGH = ("low", ""), ("high", "")

#: How far a sum or a probability may miss its limit through rounding in print.
SLACK = 1e-9


class Intervals(NamedTuple):
    """The least and the greatest probability of each outcome. The model's own lies between."""

    low: Floats
    high: Floats

    def taking(self, outcomes: Any) -> "Intervals":
        """Return the intervals of some outcomes."""
        return Intervals(frozen(self.low[outcomes], float), frozen(self.high[outcomes], float))


def centres(rows: Rows, low: Floats, high: Floats) -> Floats:
    """Return the distributions that lie the same share of the way up each interval of a pair."""
    pairs, count = rows.outcome_pairs(), len(rows.rewards)
    missing, room = 1 - np.bincount(pairs, low, count), np.bincount(pairs, high - low, count)
    is_open = (missing > EPSILON * np.diff(rows.first_outcome)) & (room > 0)
    shares = np.divide(missing, room, out=np.zeros(count), where=is_open).clip(0, 1)
    return low + shares[pairs] * (high - low)


def probabilities_within(rows: Rows, names: Namer, columns: Any, slack: float) -> Floats:
    """Check some intervals; return the probabilities, or the centres if none are given."""
    if LOW not in columns or HIGH not in columns:
        raise ModelError("An interval needs both its limits. Give low and high.")
    low, high, given, pairs = columns[LOW], columns[HIGH], rows.probabilities, rows.outcome_pairs()
    slack, is_given = max(slack, SLACK), not np.isnan(given).all()

    def outcome_faults(wrong: Any, cause: str) -> Iterator[str]:
        for k in np.flatnonzero(wrong):
            yield (
                f"{names.at(k)}the interval from {low[k]:.10g} to {high[k]:.10g} of "
                f"{names.pair(pairs[k])} {cause.format(given[k])}"
            )

    def sum_faults() -> Iterator[str]:
        lows, highs = (np.bincount(pairs, x, len(rows.rewards)) for x in (low, high))
        for pair in np.flatnonzero((lows > 1 + slack) | (highs < 1 - slack)):
            side, total = ("low", lows[pair]) if lows[pair] > 1 else ("high", highs[pair])
            yield (
                f"{names.at(np.flatnonzero(pairs == pair))}the intervals of {names.pair(pair)} "
                f"hold no distribution: their {side} limits sum to {total:.10g}.\nWiden them, so "
                "that the low limits sum to at most 1 and the high ones to at least 1."
            )

    raise_faults(
        outcome_faults(
            ~((low >= 0) & (low <= high) & (high <= 1)),
            "holds no probability.\nGive 0 ≤ low ≤ high ≤ 1. If these columns are no limits on "
            "the probability, pass over them with --ignore (ignore=).",
        )
    )
    raise_faults(sum_faults())
    if not is_given:
        return frozen(centres(rows, low, high), float)
    way_out = "\nCorrect it, or leave out the probabilities, which are then the intervals' centres."
    outside = (given < low - slack) | (given > high + slack)
    raise_faults(outcome_faults(outside, "does not hold its probability, {:.10g}." + way_out))
    lost = (given == 0) & (high > 0)
    raise_faults(outcome_faults(lost, "allows an outcome whose probability is 0." + way_out))
    return given


def intervals_around(probabilities: Floats, columns: Any) -> Intervals | None:
    """Return checked intervals, widened where rounding has left a probability just outside."""
    if LOW not in columns:
        return None
    low, high = np.minimum(columns[LOW], probabilities), np.maximum(columns[HIGH], probabilities)
    return Intervals(frozen(low, float), frozen(high, float))
