"""Where pairs lead, in terms of the state after the decision.

Values are first averaged over some groups of variables, each along its own axis. That gives the
*expected values*, an array with an entry for each state after the decision. A pair then looks up
one entry; or a few with weights, for groups whose matrix would be as large as the table of pairs.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mdpkit.compiling import kernel
from mdpkit.models.factored.averaging import Average
from mdpkit.models.factored.description import Description
from mdpkit.models.factored.rewards import frame_at, in_order
from mdpkit.models.product_labels import part_of, translated
from mdpkit.models.rows import Floats, Ints, frozen
from mdpkit.runtime.rounding import allowance

#: The expected values may have as many entries as there are states, or this many if more.
MOST_EXPECTED = 2**25

#: Without a shock, a group's matrix pays only if it has at most this many rows for each column.
_GROWTH = 4

Targets = NDArray[np.int32]


class Lookups(NamedTuple):
    """For each of m outcomes, n states and k actions: a place in the expected values, or −1.

    If m is 1 there are no `weights`.
    """

    targets: Targets
    weights: Floats


@kernel
def _add_rows(targets: Targets, table: Ints, states: Ints, actions: Ints, stride: int) -> None:
    for outcome in range(targets.shape[0]):
        for i in range(targets.shape[1]):
            rows, own = table[states[i]], actions[i if len(actions) > 1 else 0]
            for j in range(targets.shape[2]):
                row, target = rows[np.uint64(own[j])], targets[outcome, i, j]
                targets[outcome, i, j] = -1 if row < 0 or target < 0 else target + stride * row


class Dynamics:
    """The expected values of a model, and its pairs' places in them.

    A place is the sum of two parts: the state's `base`, and a target that depends on the action.
    """

    def __init__(self, known: Description) -> None:
        self._known, groups = known, known.groups()
        order = [name for group in groups for name in group]
        self._axes = [list(known.states.variables).index(name) for name in order]
        sizes = {group: len(part_of(known.states, group)) for group in groups}
        n_states = size = len(known.states)
        most = max(n_states, min(n_states * len(known.actions), MOST_EXPECTED))
        found = []
        for group in (group for group in groups if known.outcome_count(group) > 1):
            is_random = known.shocks_of(known.transitions[name] for name in group)
            most_rows = most * sizes[group] // n_states if is_random else _GROWTH * sizes[group]
            if average := Average.of(known, group, most_rows):
                found.append((group, average))
        #: The groups to average, smallest product first, with the entries after each one's axis.
        self.steps: list[tuple[Average, int]] = []
        self._averages: dict[tuple[str, ...], Average] = {}
        for group, average in sorted(found, key=lambda x: x[1].n_rows / x[1].n_columns):
            if (grown := size // average.n_columns * average.n_rows) <= most:
                size, sizes[group], self._averages[group] = grown, average.n_rows, average
                self.steps.append((average, _width(sizes, group)))
        self.size, self._strides = size, {group: _width(sizes, group) for group in groups}

        def is_fixed(group: tuple[str, ...]) -> bool:
            is_single = group in self._averages or known.outcome_count(group) == 1
            return is_single and not known.among(known.actions.variables, self._functions([group]))

        self._fixed = [group for group in groups if is_fixed(group)]
        self._chosen = [group for group in groups if not is_fixed(group)]
        #: The state variables that targets depend on, and the outcomes that a pair looks up.
        self.parents = known.among(known.states.variables, self._functions(self._chosen))
        self.n_outcomes = known.outcome_count(
            [x for g in groups if g not in self._averages for x in g]
        )
        #: The relative error of an expected value. Those of the axes add up.
        self.allowance = allowance(self.n_outcomes + len(known.shocks)) + sum(
            allowance(2 * known.outcome_count(group)) for group in self._averages
        )

    def _functions(self, groups: Iterable[tuple[str, ...]]) -> list:  # type: ignore[type-arg]
        return [self._known.transitions[name] for group in groups for name in group]

    def _lookups(self, groups: list[tuple[str, ...]], states: Ints, actions: Ints) -> Lookups:
        known, direct = self._known, [group for group in groups if group not in self._averages]
        strides = {
            name: self._strides[group] * stride
            for group in direct
            for name, stride in part_of(known.states, group).strides.items()
        }
        frame = frame_at(known, states, actions, known.shocks_of(self._functions(direct)))
        places, chances = (in_order(x, actions) for x in frame.outcomes(strides))
        if places.min(initial=0) < 0 or (frame.shocks and np.isnan(chances).any()):
            places = np.where(chances == 0, 0, np.where(chances > 0, places.clip(-1), -1))
        targets = places.astype(np.int32, order="C")
        for group in (group for group in groups if group in self._averages):
            average = self._averages[group]
            rows = frozen(translated(states, known.states, average.states), np.int64)
            columns = frozen(translated(actions, known.actions, average.actions), np.int64)
            _add_rows(targets, average.rows, rows, columns, self._strides[group])
        return Lookups(targets, chances if len(targets) > 1 else chances[:0])

    def base(self, states: Ints) -> Targets:
        """Return the part of their places that some states settle alone, or −1 at a fault."""
        return self._lookups(self._fixed, states, np.zeros((1, 1), np.int64)).targets[0, :, 0]

    def at(self, states: Ints, actions: Ints) -> Lookups:
        """Return the other part, for n states and (1, k) or (n, k) actions."""
        return self._lookups(self._chosen, states, actions)

    def expected(self, values: Floats, steps: int | None = None) -> Floats:
        """Return the expected values; or what the first `steps` make. All values must be finite."""
        if self._axes != sorted(self._axes):
            values = values.reshape(self._known.states.shape).transpose(self._axes).reshape(-1)
        for average, width in self.steps[:steps]:
            values = average.applied(values, width)
        return values


def _width(sizes: dict[tuple[str, ...], int], group: tuple[str, ...]) -> int:
    return math.prod(list(sizes.values())[list(sizes).index(group) + 1 :])
