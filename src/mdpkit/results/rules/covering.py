"""Exact rules, by sequential covering: take the rule that settles the most cases, and repeat."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mdpkit.models.rows import Flags, Ints
from mdpkit.results.rules import boxes
from mdpkit.results.rules.conditions import Condition, effort, meets
from mdpkit.results.rules.features import Feature
from mdpkit.results.rules.verdicts import Menu, Verdict

#: How many verdicts are tried for each rule, and for the last rule.
_TRIED, _ENDINGS = 5, 3
#: A list of up to this many rules is sought in several ways.
_SHORT = 30
#: Up to this many cases, every way is tried.
_SMALL = 300
#: Of many more cases than this, a sample is tried first: if it takes too many rules, all would.
_SAMPLE, _SAMPLE_PER_RULE = 10_000, 100


class Line(NamedTuple):
    """A rule: the position of a verdict, and when it applies."""

    verdict: int
    condition: Condition


@dataclass(frozen=True, eq=False)
class Cases:
    """Some cases with their features, the actions that they offer, and the words for those."""

    count: int
    features: Sequence[Feature]
    menu: Menu
    verdicts: Sequence[Verdict]

    @cached_property
    def suited(self) -> list[Ints]:
        """For each verdict, the cases in which it is among the best."""
        return [self.menu.cases[x.entries[self.menu.is_best[x.entries]]] for x in self.verdicts]

    @cached_property
    def _flat(self) -> tuple[Ints, Ints]:
        owners = np.repeat(np.arange(len(self.suited)), list(map(len, self.suited)))
        return owners, np.concatenate(self.suited)

    def flags(self, cases: Ints) -> Flags:
        """Return whether each case is one of some."""
        flags = np.zeros(self.count, bool)
        flags[cases] = True
        return flags

    def taking(self, cases: Ints) -> "Cases":
        """Return the task for only some cases, which are in order."""
        kept = self.flags(cases)[self.menu.cases]
        menu, places = self.menu.taking(kept), np.cumsum(kept) - 1
        verdicts = [x._replace(entries=places[x.entries[kept[x.entries]]]) for x in self.verdicts]
        features = [x.taking(cases) for x in self.features]
        return Cases(
            len(cases), features, menu._replace(cases=cases.searchsorted(menu.cases)), verdicts
        )

    def ranked(self, cases: Ints) -> tuple[Ints, Ints]:
        """Return the verdicts that suit any of some cases, commonest first, and their counts."""
        owners, members = self._flat
        counts = np.bincount(owners[self.flags(cases)[members]], minlength=len(self.verdicts))
        order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        return order, counts[order]

    def deciders(self, lines: Sequence[Line], cases: Ints) -> Ints:
        """Return the position of the first rule that fits each of some cases."""
        found, left = np.full(len(cases), -1), np.arange(len(cases))
        for position, line in enumerate(lines):
            fits = meets(line.condition, self.features, cases[left])
            found[left[fits]], left = position, left[~fits]
        return found

    def entries(self, lines: Sequence[Line]) -> Ints:
        """Return the entry of the menu that rules give each case; −1 if it is not on offer."""
        verdicts = np.array([line.verdict for line in lines], int)
        given = verdicts[self.deciders(lines, np.arange(self.count))]
        found = np.full(self.count, -1)
        for verdict in np.unique(verdicts).tolist():
            own = self.verdicts[verdict].entries
            own = own[given[self.menu.cases[own]] == verdict]
            found[self.menu.cases[own]] = own
        return found

    def effort(self, lines: Sequence[Line]) -> float:
        """Return how hard some rules are to read."""
        formulas = [self.verdicts[line.verdict].is_formula for line in lines]
        reading = sum(effort(line.condition, self.features) for line in lines)
        return reading + 0.3 * sum(formulas) + 0.1 * formulas[-1]


def _next_line(task: Cases, left: Ints, needy: Flags, with_curves: bool) -> tuple[Line, Flags]:
    """Return the rule that settles the most of the needy cases, and which of `left` it takes."""
    best, found, features = 0.0, None, task.features
    order, counts = task.ranked(left[needy])
    for verdict, count in zip(order[:_TRIED].tolist(), counts.tolist(), strict=False):
        if count <= best:
            break
        good = task.flags(task.suited[verdict])[left]
        question = features, left, (good & needy).astype(float), ~good
        conditions: list[Condition] = [boxes.widened(x, *question) for x in boxes.grown(*question)]
        if with_curves:
            conditions += boxes.curves(features, left, good & needy, ~good)
        for condition in conditions:
            taken = meets(condition, features, left)
            burden = effort(condition, features) + 0.3 * task.verdicts[verdict].is_formula
            score = np.count_nonzero(taken & needy) / burden ** (0.01 if with_curves else 0.5)
            if score > best:
                best, found = score, (Line(verdict, condition), taken)
    assert found is not None
    return found


def _covered(task: Cases, most: int, ending: int | None, with_curves: bool) -> list[Line] | None:
    """Return at most `most` rules. Cases that `ending` suits can wait for the last rule."""
    left, lines = np.arange(task.count), list[Line]()
    needy = ~task.flags(left[:0] if ending is None else task.suited[ending])
    while True:
        order, counts = task.ranked(left)
        if counts[0] == len(left):
            return [*lines, Line(int(order[0]), {})]
        if len(lines) + 2 > most:
            return None
        line, taken = _next_line(task, left, needy[left], with_curves)
        lines.append(line)
        left = left[~taken]
        # Later rules seldom settle many more cases than earlier ones.
        pace = (task.count - len(left)) / len(lines)
        if len(lines) > 2 and len(left) - counts[0] > 4 * pace * (most - len(lines)):
            return None


def _pruned(task: Cases, lines: list[Line]) -> list[Line]:
    """Drop each rule whose cases the later rules would serve as well."""
    deciders, kept = task.deciders(lines, np.arange(task.count)), dict(enumerate(lines))
    for position in range(len(lines) - 2, -1, -1):
        cases, later = np.flatnonzero(deciders == position), [k for k in kept if k > position]
        heirs = np.array(later)[task.deciders([lines[k] for k in later], cases)]
        if all(
            np.isin(cases[heirs == k], task.suited[lines[k].verdict]).all()
            for k in np.unique(heirs)
        ):
            deciders[cases] = heirs
            del kept[position]
    return list(kept.values())


def exact_lines(task: Cases, most: int) -> list[Line] | None:
    """Return few rules that give each case one of its best actions; None if they pass `most`."""
    if task.count > 4 * (size := min(_SAMPLE, _SAMPLE_PER_RULE * most)):
        sample = np.sort(np.random.default_rng(0).choice(task.count, size, replace=False))
        if exact_lines(task.taking(sample), most + 2) is None:
            return None
    endings = task.ranked(np.arange(task.count))[0][:_ENDINGS].tolist()
    may_curve = sum(not x.is_derived and x.ordered > 2 for x in task.features) > 1
    ways = [(x, curved) for curved in (False, True)[: 1 + may_curve] for x in (None, *endings)]
    best: list[Line] | None = None
    is_hopeless = False
    for number, (ending, curved) in enumerate(ways):
        # In a large task, another last rule is worth trying only if the first try came near.
        if ending is not None and is_hopeless and task.count > _SMALL:
            continue
        room = most + 2 if best is None else len(best) + 2
        if curved and best is not None and len(best) < 4:
            break
        lines = _covered(
            task, min(room, 6 if curved else _SHORT) if number else room, ending, curved
        )
        is_hopeless = is_hopeless if ending is not None else not (lines or best)
        if lines and len(lines) <= 10 * _SHORT:
            lines = _pruned(task, lines)
        if (
            lines
            and len(lines) <= most
            and (best is None or task.effort(lines) < task.effort(best))
        ):
            best = lines
    return best
