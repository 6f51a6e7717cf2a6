"""What a result counts of its model's measures."""

from collections.abc import Hashable
from contextlib import suppress
from typing import Any, Self

import numpy as np

from mdpkit.errors import ModelError, UndefinedValueError
from mdpkit.models.blending import check_measure
from mdpkit.models.building.tables.headings import role_of
from mdpkit.models.rows import Floats
from mdpkit.results.digits import number_text
from mdpkit.results.text import Bounded, Tabular
from mdpkit.runtime.rounding import EPSILON, ROUND_UP


class Measured(float):
    """A number that knows how far it may be from the truth.

    Attributes
    ----------
    error_bound : float
    """

    error_bound: float

    def __new__(cls, value: float, error_bound: float = 0.0) -> Self:
        number = super().__new__(cls, value)
        number.error_bound = float(error_bound)
        return number


def expectation(chances: Floats, values: Floats, errors: Floats) -> Measured:
    """Return the mean of some values with its bound, rounding included."""
    used = chances.nonzero()[0]
    if len(used) == 1 and chances[only := used[0]] == 1:
        return Measured(values[only], errors[only])
    with np.errstate(invalid="ignore"):
        terms = chances[used] * values[used]
        mean = terms.sum()
    exact = len(used) == 1 or np.isinf(mean)
    rounding = 0.0 if exact else (2 * len(used) + 4) * EPSILON * np.abs(terms).sum()
    return Measured(mean, float(chances[used] @ errors[used] + rounding) * ROUND_UP)


class Measuring(Tabular):
    """A result that can count its model's measures, and that shows them beside its values."""

    def _count(self, name: str) -> Bounded:
        """Return a measure from each state, counted as the result's own values are."""
        raise NotImplementedError

    def _counted(self, name: str) -> Bounded:
        check_measure(self.mdp, name)
        known: dict[str, Bounded] = vars(self).setdefault("_measures", {})
        if name not in known:
            known[name] = self._count(name)
        return known[name]

    def measure(self, name: str, state: Hashable = None) -> Measured:
        """Return what the policy counts of a measure from the start, or from a state.

        It is summed, discounted or averaged as the values are, and has an ``error_bound``.
        """
        values, errors = self._counted(name)
        if state is not None:
            return Measured(values[index := self.mdp.states.index(state)], errors[index])
        if self.mdp.start is None:
            raise ModelError(
                f"The model has no start. Name a state, as in measure({name!r}, state), or give "
                "the model start=."
            )
        return expectation(self.mdp.start, values, errors)

    def _shown_measures(self) -> dict[str, Bounded]:
        """Return each measure that has a value, under a heading that no other column has."""
        found = {}
        for name in self.mdp.measures:
            is_taken = role_of(name) or name in ("gain", "bias", "chance")
            with suppress(UndefinedValueError):
                found[f"measure {name}" if is_taken else name] = self._counted(name)
        return found

    def _at_start(self) -> dict[str, Measured]:
        if self.mdp.start is None or not self._shown_measures():
            return {}
        return {
            name: self.measure(name)
            for name in self.mdp.measures
            if name in vars(self)["_measures"]
        }

    def _measure_notes(self) -> list[str]:
        found = self._at_start().items()
        return [f"{name} from the start: {number_text(x, x.error_bound)}" for name, x in found]

    def _measure_data(self) -> dict[str, Any]:
        """Return the measures as plain data; nothing, if there are none."""
        if not self._shown_measures():
            return {}
        start, data = self._at_start(), {}
        for name, (values, errors) in vars(self)["_measures"].items():
            first = start.get(name)
            data[name] = {
                "start_value": first and float(first),
                "values": dict(zip(map(str, self.mdp.states), values.tolist(), strict=True)),
                "error_bound": max(float(errors.max()), first.error_bound if first else 0.0),
            }
        return {"measures": data}

    def _table(self, limit: int | None) -> tuple[dict[str, Any], list[str]]:
        columns, more = super()._table(limit)
        count, shown = len(columns["state"]), self._shown_measures()
        own = {
            name: Bounded(values[:count], errors[:count])
            for name, (values, errors) in shown.items()
        }
        numbers = {k: x for k, x in columns.items() if k == "state" or isinstance(x, Bounded)}
        return numbers | own | columns, more
