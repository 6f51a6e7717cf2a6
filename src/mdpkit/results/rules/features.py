"""What a rule can ask about a state."""

from collections.abc import Iterator
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mdpkit.models.label_parts import is_number
from mdpkit.models.rows import Ints
from mdpkit.models.steps import step_naming
from mdpkit.models.variables import variables_of

#: Sums and differences of variables are features too, while all of them take this many entries.
_MOST_ENTRIES = 8_000_000


class Feature(NamedTuple):
    """A variable, or a sum or difference of some, and its value in each case.

    `values` holds `ordered` numbers in rising order, then any others. `codes` are positions in
    it, or one beyond its end for a case that lacks the variable.
    """

    name: str
    values: NDArray[Any]
    ordered: int
    codes: Ints
    is_derived: bool = False

    @property
    def size(self) -> int:
        """How many codes there may be."""
        return len(self.values) + 1

    def taking(self, cases: Ints) -> "Feature":
        """Return the feature of only some cases."""
        return self._replace(codes=self.codes[cases])

    def numbers(self) -> NDArray[np.float64] | None:
        """Return each case's value, if all are numbers."""
        if self.ordered < len(self.values) or (self.codes == self.ordered).any():
            return None
        return self.values.astype(float)[self.codes]

    def whole_numbers(self) -> Ints | None:
        """Return each case's value, if all are whole numbers."""
        numbers = self.numbers()
        return None if numbers is None or (numbers % 1).any() else numbers.astype(np.int64)


def feature(name: str, values: NDArray[Any], places: Ints) -> Feature:
    """Return a feature, given each case's place among some values, or −1."""
    used = np.flatnonzero(np.bincount(places[places >= 0], minlength=len(values)))
    if values.dtype.kind in "iuf":
        numeric = np.isfinite(values[used])
    else:
        numeric = np.array([is_number(value) for value in values[used].tolist()], bool)
    rising = used[numeric][np.argsort(values[used[numeric]], kind="stable")]
    order, codes = np.append(rising, used[~numeric]), np.full(len(values) + 1, len(used))
    codes[order] = np.arange(len(order))
    return Feature(name, values[order], len(rising), codes[places])


def counted(name: str, numbers: Ints, is_derived: bool = False) -> Feature:
    """Return the feature that has the given number in each case."""
    values, codes = np.unique(numbers, return_inverse=True)
    return Feature(name, values, len(values), codes, is_derived)


def _own(mdp: Any, states: Ints) -> list[Feature]:
    layout = mdp.layout
    if layout and not mdp.states.fields and np.isin(states, layout.cells).all():
        return [counted(x, layout.positions[states, k]) for k, x in enumerate(("row", "column"))]
    known = variables_of(mdp.states)
    return [feature(name, x, known.places(name, states)) for name, x in known.variables.items()]


def _derived(features: list[Feature]) -> Iterator[Feature]:
    wholes = {x.name: x.whole_numbers() for x in features if x.ordered > 2}
    amounts = {name: numbers for name, numbers in wholes.items() if numbers is not None}
    if len(amounts) > 2:
        yield counted(" + ".join(amounts), np.sum(list(amounts.values()), axis=0), True)
    for (first, a), (second, b) in combinations(amounts.items(), 2) if len(amounts) < 4 else ():
        yield counted(f"{first} + {second}", a + b, True)
        yield counted(f"{first} - {second}", a - b, True)


def features_of(mdp: Any, states: Ints, steps: Ints | None = None) -> list[Feature]:
    """Return the features of cases that are states of a model, perhaps each at some step."""
    features = [x for x in _own(mdp, states) if np.ptp(x.codes)] if len(states) else []
    room = max(_MOST_ENTRIES // max(len(states), 1) - len(features), 0)
    features += [x for _, x in zip(range(room), _derived(features), strict=False)]
    if steps is not None and len(steps) and np.ptp(steps):
        name, first = step_naming(mdp)
        is_taken = any(x.name == name for x in features)
        features.append(counted(f"{name} of the plan" if is_taken else name, first + steps))
    return features
