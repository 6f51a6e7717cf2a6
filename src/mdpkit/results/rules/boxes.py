"""Finding a condition that takes in many wanted cases, and no forbidden one."""

from collections.abc import Iterator, Sequence
from itertools import permutations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdpkit.models.rows import Flags, Floats, Ints, offsets
from mdpkit.results.rules.conditions import Box, Curve, meets, runs
from mdpkit.results.rules.features import Feature

#: The most spans of numbers, and the most words, that a condition lists; and a curve's steps.
MOST_SPANS, MOST_WORDS, _MOST_STEPS = 3, 8, 60


def _tests(feature: Feature, sums: NDArray[Any]) -> Floats:
    """Given a sum for each code, return those of the tests: = each code, ≤ each, ≥ each, ≠ each."""
    rising, words = np.cumsum(sums[: feature.ordered]), sums[feature.ordered : -1]
    falling = np.cumsum(sums[: feature.ordered][::-1])[::-1]
    return np.concatenate([sums, rising, falling, (words.sum() - words)[: MOST_WORDS + 1]])


def _allowed(feature: Feature, test: int) -> Flags:
    codes, (_, size, middle, last) = (
        np.arange(feature.size),
        offsets([feature.size, feature.ordered, feature.ordered]),
    )
    if test < size:
        return codes == test
    if test < middle:
        return codes <= test - size
    if test < last:
        return (codes >= test - middle) & (codes < feature.ordered)
    return (
        (codes >= feature.ordered) & (codes < size - 1) & (codes - feature.ordered != test - last)
    )


def grown(features: Sequence[Feature], cases: Ints, wanted: Floats, bad: Flags) -> list[Box]:
    """Return boxes without bad cases: one that is narrowed by FOIL's gain (Quinlan 1990), and the
    best that has a single test. `wanted` weighs each case that it would be good to take in."""
    box: dict[int, Flags] = {}
    single, most = [], 0.0
    wanted = wanted * (np.count_nonzero(wanted) / wanted.sum())
    while bad.any():
        before, best = np.log(wanted.sum() / (wanted.sum() + bad.sum())), (-np.inf, 0, 0)
        for k, feature in enumerate(features):
            codes = feature.codes[cases]
            good = _tests(feature, np.bincount(codes, wanted, feature.size))
            wrong = _tests(feature, np.bincount(codes[bad], minlength=feature.size))
            useful = np.flatnonzero((good > 1e-9) & (wrong < np.count_nonzero(bad)))
            if not len(useful):
                continue
            good, wrong = good[useful] * (0.9 if feature.is_derived else 1), wrong[useful]
            gains = good * (np.log(good / (good + wrong)) - before)
            best = max(best, (gains.max(), -k, useful[gains.argmax()]))
            if not box and (pure := good * (wrong == 0)).max() > most:
                single, most = [{k: _allowed(feature, useful[pure.argmax()])}], pure.max()
        k, allowed = -best[1], _allowed(features[-best[1]], best[2])
        box[k] = box.get(k, allowed) & allowed
        inside = allowed[features[k].codes[cases]]
        cases, wanted, bad = cases[inside], wanted[inside], bad[inside]
    return [box, *single]


def _widest(feature: Feature, good: NDArray[Any], wrong: Ints) -> Flags:
    """Allow the spans and words with the most good and no wrong cases."""
    allowed, ordered = np.zeros(feature.size, bool), feature.ordered
    spans, totals = runs(wrong[:ordered] == 0), np.append(0, np.cumsum(good[:ordered]))
    worth = totals[spans[:, 1] + 1] - totals[spans[:, 0]]
    for k in np.argsort(-worth, kind="stable")[: 1 if feature.is_derived else MOST_SPANS]:
        first, last = spans[k]
        if len(held := first + np.flatnonzero(good[first : last + 1])):
            allowed[first and held[0] : ordered if last == ordered - 1 else held[-1] + 1] = True
    words = np.where(wrong[ordered:] == 0, good[ordered:], 0)
    chosen = np.argsort(-words, kind="stable")[:MOST_WORDS]
    allowed[ordered + chosen[words[chosen] > 0]] = True
    return allowed


def widened(box: Box, features: Sequence[Feature], cases: Ints, wanted: Floats, bad: Flags) -> Box:
    """Loosen each test of a box as far as the others allow, and drop those that are not needed.

    A test of a sum or a difference gives way to one of a variable, if that takes in as much.
    """
    box, plain = dict(box), [k for k, x in enumerate(features) if not x.is_derived]
    for k in sorted(box, key=lambda k: not features[k].is_derived):
        del box[k]
        inside, most = meets(box, features, cases), 0.0
        for j in [*plain * features[k].is_derived, k] if bad[inside].any() else ():
            codes, size = features[j].codes[cases[inside]], features[j].size
            good = np.bincount(codes, wanted[inside], size)
            allowed = _widest(features[j], good, np.bincount(codes[bad[inside]], minlength=size))
            if good[allowed].sum() > most:
                most, best = good[allowed].sum(), {j: box.get(j, allowed) & allowed}
        box |= best if most else {}
    return box


def _in_steps(lowest: Ints, highest: Ints, never: int) -> Ints:
    """Return a number between each pair of ends, which changes as seldom as it can."""
    steps, first, low, high = np.empty(len(lowest), np.int64), 0, 0, never
    for k, (least, most) in enumerate(zip(lowest.tolist(), highest.tolist(), strict=True)):
        if max(low, least) > min(high, most):
            steps[first:k], first, low, high = high, k, 0, never
        low, high = max(low, least), min(high, most)
    steps[first:] = high
    return steps


def curves(features: Sequence[Feature], cases: Ints, wanted: Flags, bad: Flags) -> Iterator[Curve]:
    """Yield the switching curves that have every wanted case on one side, and no bad one."""
    plain = [k for k, x in enumerate(features) if not x.is_derived and x.numbers() is not None]
    for j, k in permutations(plain[:8], 2):
        x, y = features[j], features[k]
        for is_floor in (True, False) if x.ordered > 3 and y.ordered <= 10_000 else ():
            codes = x.codes[cases] if is_floor else x.ordered - 1 - x.codes[cases]
            lowest, highest = np.zeros(y.ordered, np.int64), np.full(y.ordered, x.ordered)
            np.maximum.at(lowest, y.codes[cases[bad]], codes[bad] + 1)
            np.minimum.at(highest, y.codes[cases[wanted]], codes[wanted])
            if (lowest > highest).any():
                continue
            steps = _in_steps(lowest, highest, x.ordered)
            if np.count_nonzero(np.diff(steps)) < _MOST_STEPS:
                limits = steps if is_floor else x.ordered - 1 - steps
                yield Curve(j, k, is_floor, np.where(steps == x.ordered, -1, limits))
