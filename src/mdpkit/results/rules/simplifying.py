"""A given number of rules that lose little.

To first order, a policy loses Σ visits(s) · regret(s, its action) (Kakade and Langford 2002). Rules
are added one at a time where they lower that sum the most, and each is then adjusted to the others.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from mdpkit.models.rows import Flags, Floats, Ints
from mdpkit.results.rules import boxes
from mdpkit.results.rules.conditions import Box, meets
from mdpkit.results.rules.covering import Cases, Line
from mdpkit.results.rules.features import Feature

#: How many verdicts and cases the search looks at, and how many verdicts for any one rule.
_VERDICTS, _SAMPLE, _TRIED = 40, 20_000, 5
#: The costs of an infinite regret and of an action that is not on offer. All others sum to 1.
_RUINOUS, _IMPOSSIBLE = 2.0, 1000.0
_NOTHING = 1e-9


def _best_test(feature: Feature, gains: Floats) -> tuple[float, Flags]:
    """Return the span or the words with the largest sum, given a sum for each code."""
    allowed, ordered = np.zeros(feature.size, bool), feature.ordered
    totals = np.append(0, np.cumsum(gains[:ordered]))
    stop = int((totals - np.minimum.accumulate(totals)).argmax())
    start = int(totals[: stop + 1].argmin())
    allowed[start : stop if totals[stop:].min() < totals[stop] else ordered] = stop > start
    words = ordered + np.argsort(-gains[ordered:], kind="stable")[: boxes.MOST_WORDS]
    allowed[words[gains[words] > 0]] = True
    return float(gains[allowed].sum()), allowed


def _climbed(box: Box, features: Sequence[Feature], cases: Ints, gains: Floats) -> Box:
    """Change one test at a time while that raises the gain. Each test must earn its place."""
    box = dict(box)
    for _ in range(10):
        inside = meets(box, features, cases)
        now = gains[inside].sum()
        best, toll = (now + _NOTHING, box), 0.02 * abs(now)
        for k, feature in enumerate(features):
            others = {j: allowed for j, allowed in box.items() if j != k}
            within = meets(others, features, cases) if k in box else inside
            sums = np.bincount(feature.codes[cases[within]], gains[within], feature.size)
            gain, allowed = _best_test(feature, sums.astype(float))
            gain -= toll * (k not in box) * (1 + feature.is_derived)
            if allowed.any() and gain > best[0]:
                best = gain, others | {k: allowed}
            if k in box and sums.sum() + toll / 2 > best[0]:
                best = sums.sum() + toll / 2, others
        if best[1] is box:
            break
        box = best[1]
    return box


@dataclass(frozen=True)
class _Search:
    """Verdicts are rows of `costs`, which has a column for each case of `task`."""

    task: Cases
    costs: Floats

    def paid(self, lines: Sequence[Line], cases: Ints) -> Floats:
        rows = np.array([line.verdict for line in lines])
        return self.costs[rows[self.task.deciders(lines, cases)], cases]

    def total(self, lines: Sequence[Line]) -> float:
        return float(self.paid(lines, np.arange(self.task.count)).sum())

    def _open(self, lines: Sequence[Line]) -> Ints:
        return np.flatnonzero(self.task.deciders(lines, np.arange(self.task.count)) < 0)

    def inserted(self, lines: list[Line], at: int, old: Line | None = None) -> Iterator[list[Line]]:
        """Yield the rules with a good one put in at a position."""
        cases, features = self._open(lines[:at]), self.task.features
        gains = self.paid(lines[at:], cases) - self.costs[:, cases]
        hopes = np.maximum(gains, 0).sum(axis=1)
        seeds = [] if old is None else [old]
        for row in np.argsort(-hopes, kind="stable")[:_TRIED].tolist():
            if hopes[row] > _NOTHING:
                pure = boxes.grown(features, cases, np.maximum(gains[row], 0), gains[row] < 0)
                seeds += [Line(row, {}), Line(row, pure[0])]
        for row, seed in seeds:
            if box := _climbed(seed, features, cases, gains[row]):  # type: ignore[arg-type]
                yield [*lines[:at], Line(row, box), *lines[at:]]

    def adjusted(self, lines: list[Line]) -> list[Line]:
        """Choose each rule afresh, given the others."""
        for at in range(len(lines) - 1):
            others = lines[:at] + lines[at + 1 :]
            lines = min([lines, *self.inserted(others, at, lines[at])], key=self.total)
        last = int(self.costs[:, self._open(lines[:-1])].sum(axis=1).argmin())
        return [*lines[:-1], Line(last, {})]

    def run(self, most: int) -> list[Line]:
        lines = self.adjusted([Line(0, {})])
        while len(lines) < most:
            longer = (x for at in {0, len(lines) - 1} for x in self.inserted(lines, at))
            best = min(longer, key=self.total, default=lines)
            if self.total(best) > self.total(lines) - _NOTHING:
                break
            lines = self.adjusted(best) if len(best) <= 6 else best
        lines = self.adjusted(lines)
        used = self.task.deciders(lines, np.arange(self.task.count))
        return [lines[k] for k in np.union1d(used, len(lines) - 1)]


def _entry_costs(task: Cases, weights: Floats) -> Floats:
    """Return each entry's weighted regret, scaled so that the cases' largest sum to 1."""
    menu = task.menu
    is_finite = np.isfinite(menu.regrets)
    costs = np.where(is_finite, menu.regrets, 0) * weights[menu.cases]
    # Of tied actions, the policy's own is preferred: others may go round in circles.
    costs += 1e-4 * (costs.mean() or weights.mean()) * ~menu.is_best
    largest = np.zeros(task.count)
    np.maximum.at(largest, menu.cases, costs)
    return np.where(is_finite, costs / (largest.sum() or 1), _RUINOUS)


def simple_lines(task: Cases, weights: Floats, most: int) -> list[Line] | None:
    """Return at most `most` rules; or None, if none were found whose actions are all on offer."""
    menu, costs = task.menu, _entry_costs(task, weights)
    totals = [costs[x.entries].sum() - _IMPOSSIBLE * len(x.entries) for x in task.verdicts]
    shares = [weights[cases].sum() for cases in task.suited]
    fixed = [share * (not x.is_formula) for share, x in zip(shares, task.verdicts, strict=True)]
    ranks = (
        np.argsort(x, kind="stable") for x in (totals, np.negative(shares), np.negative(fixed))
    )
    tried = np.unique([order[: _VERDICTS // 2] for order in ranks])
    sample = np.arange(task.count)
    if task.count > _SAMPLE:
        heaviest = np.argsort(-weights, kind="stable")[: _SAMPLE // 2]
        sample = np.union1d(heaviest, np.random.default_rng(0).choice(sample, _SAMPLE // 2))
    for _ in range(5):
        table, row = np.empty((len(tried), len(sample))), np.empty(task.count)
        for k, entries in enumerate(task.verdicts[verdict].entries for verdict in tried):
            row[:] = _IMPOSSIBLE
            row[menu.cases[entries]] = costs[entries]
            table[k] = row[sample]
        few = Cases(len(sample), [x.taking(sample) for x in task.features], menu, ())
        lines = [Line(int(tried[k]), box) for k, box in _Search(few, table).run(most)]
        if not len(stranded := np.flatnonzero(task.entries(lines) < 0)):
            return lines
        if np.isin(stranded, sample).any():
            break
        sample = np.union1d(sample, stranded[:: len(stranded) // 2000 + 1])
    return None
