"""The conditions of rules: which cases meet them, and their words."""

from collections.abc import Mapping, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from itertools import groupby
from typing import NamedTuple

import numpy as np

from mdpkit.models.rows import Flags, Ints
from mdpkit.results.digits import value_text
from mdpkit.results.rules.features import Feature

#: For each of some features, by position, which of its codes are allowed.
Box = Mapping[int, Flags]


class Curve(NamedTuple):
    """Feature x is at least, or at most, a threshold that depends on feature y.

    There is a code of x for each code of y, or −1 for never.
    """

    x: int
    y: int
    is_floor: bool
    thresholds: Ints


Condition = Box | Curve


def meets(condition: Condition, features: Sequence[Feature], cases: Ints) -> Flags:
    """Return which of some cases meet a condition."""
    if isinstance(condition, Curve):
        x, y = (features[k].codes[cases] for k in (condition.x, condition.y))
        limits = condition.thresholds[y]
        return (limits >= 0) & (x >= limits if condition.is_floor else x <= limits)
    found = np.ones(len(cases), bool)
    for k, allowed in condition.items():
        found &= allowed[features[k].codes[cases]]
    return found


def runs(flags: Flags) -> Ints:
    """Return the first and the last position of each run of true flags."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2) - (0, 1)


def effort(condition: Condition, features: Sequence[Feature]) -> float:
    """Return about how many plain lines a rule with this condition is as hard to read as."""
    if isinstance(condition, Curve):
        return 2.6 + 0.01 * np.count_nonzero(np.diff(condition.thresholds))
    total = 1.0
    for k, allowed in condition.items():
        ordered = features[k].ordered
        ends = runs(allowed[:ordered])
        words = np.count_nonzero(allowed[ordered:])
        total += 0.1 * features[k].is_derived + 0.02 * words + 0.25 * max(len(ends) - 1, 0)
        # People say "accept if wage ≥ 48" sooner than "reject if wage ≤ 47".
        total += 0.1 + 0.01 * np.count_nonzero(ends[:, 0]) + 0.02 * (ends[:, 1] < ordered - 1).sum()
    return total


def _edge(feature: Feature, code: int, is_floor: bool) -> str:
    """Return a threshold in few digits, such that it still parts a value from the next one out."""
    value, beyond = feature.values[code], code - 1 if is_floor else code + 1
    if float(value).is_integer():
        return str(int(value))
    outside = float(feature.values[beyond]) if 0 <= beyond < feature.ordered else None
    for digits in range(5, 18):
        context = Context(digits, ROUND_FLOOR if is_floor else ROUND_CEILING)
        edge = float(context.plus(Decimal(repr(float(value)))))
        if outside is None or (edge > outside if is_floor else edge < outside):
            break
    return f"{edge:.15g}" if digits < 16 else repr(edge)


def _span(feature: Feature, first: int, last: int) -> str:
    low, high = _edge(feature, first, True), _edge(feature, last, False)
    return low if low == high else f"{low} to {high}"


def _either(texts: Sequence[str]) -> str:
    return " or ".join(filter(None, [", ".join(texts[:-1]), texts[-1]]))


def _phrase(feature: Feature, allowed: Flags) -> str:
    name, ordered = feature.name, feature.ordered
    spans = runs(allowed[:ordered]).tolist()
    names = [*map(value_text, feature.values[ordered:]), "absent"]
    words = [names[k] for k in np.flatnonzero(allowed[ordered:])]
    if len(spans) == 1 and not words:
        first, last = spans[0]
        low, high = _edge(feature, first, True), _edge(feature, last, False)
        if low == high:
            return f"{name} = {low}"
        if last == ordered - 1:
            return f"{name} ≥ {low}"
        return f"{name} ≤ {high}" if first == 0 else f"{low} ≤ {name} ≤ {high}"
    others = [names[k] for k in np.flatnonzero(~allowed[ordered:-1])]
    is_everywhere = not (feature.codes == len(feature.values)).any()
    if not ordered and len(others) == 1 and len(words) > 2 and is_everywhere:
        return f"{name} is not {others[0]}"
    return f"{name} is {_either([*(_span(feature, *span) for span in spans), *words])}"


def phrases(condition: Condition, features: Sequence[Feature]) -> tuple[str, ...]:
    """Return the parts of a condition, all of which must hold."""
    if isinstance(condition, Curve):
        sign = "≥" if condition.is_floor else "≤"
        return (f"{features[condition.x].name} {sign} its threshold",)
    return tuple(_phrase(features[k], condition[k]) for k in sorted(condition))


def thresholds(condition: Condition, features: Sequence[Feature]) -> tuple[tuple[str, str], ...]:
    """Return a curve as a pair of headings, then spans of one variable with their thresholds."""
    if not isinstance(condition, Curve):
        return ()
    x, y, limits = features[condition.x], features[condition.y], condition.thresholds.tolist()
    table = [(y.name, "threshold")]
    for limit, codes in groupby(range(len(y.values)), limits.__getitem__):
        first, *rest = codes
        text = _edge(x, limit, condition.is_floor) if limit >= 0 else "never"
        table.append((_span(y, first, max(rest, default=first)), text))
    return tuple(table)
