"""A distribution over states that are made of variables, seen one variable at a time."""

from typing import Any

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.models.labels import name_some
from mdpkit.models.product_labels import ProductLabels
from mdpkit.models.rows import Floats
from mdpkit.results.digits import number_text
from mdpkit.runtime.rounding import EPSILON


class ByVariable:
    """The part of a `Distribution` that applies to a factored model."""

    mdp: Any
    probabilities: Floats
    errors: Floats

    def _summed(self, name: str, numbers: Floats) -> Floats:
        """Add up a number for each state, for each value of a variable."""
        if not isinstance(states := self.mdp.states, ProductLabels):
            raise ModelError("These states have no named variables, as those of a FactoredMDP do.")
        if name not in states.variables:
            known = name_some([*states.variables], 30)
            raise ModelError(f"There is no state variable {name!r}. They are {known}.")
        by_value = numbers.reshape(-1, len(states.variables[name]), states.strides[name])
        return np.asarray(by_value.sum(axis=(0, 2)))

    def marginal(self, name: str) -> dict[Any, float]:
        """Return the probability of each value of a state variable."""
        chances = self._summed(name, self.probabilities).tolist()
        return dict(zip(self.mdp.states.variables[name].tolist(), chances, strict=True))

    def _numeric(self, name: str) -> tuple[Floats, Floats]:
        chances, values = self._summed(name, self.probabilities), self.mdp.states.variables[name]
        if values.dtype.kind not in "bif":
            raise ModelError(f"The values of {name} are not numbers. Use marginal({name!r}).")
        return values.astype(float), chances

    def mean(self, name: str) -> float:
        """Return the mean of a state variable; of `ending_chances`, given that the process ends."""
        values, chances = self._numeric(name)
        with np.errstate(invalid="ignore"):
            return float(values @ chances / chances.sum())

    def at_ends(self, name: str) -> tuple[float, float]:
        """Return the probabilities of a variable's lowest value and of its highest.

        If an end is only where the range was cut off, much time there means that it is too short.
        """
        values, chances = self._numeric(name)
        return float(chances[values.argmin()]), float(chances[values.argmax()])

    def _numeric_names(self) -> list[str]:
        variables = getattr(self.mdp.states, "variables", {}) if self.probabilities.any() else {}
        return [name for name, values in variables.items() if values.dtype.kind in "bif"]

    def _by_variable(self) -> dict[str, Any]:
        if not (names := self._numeric_names()):
            return {}
        means = {name: self.mean(name) for name in names}
        return {"means": means, "at_ends": {name: list(self.at_ends(name)) for name in names}}

    def _variable_notes(self) -> list[str]:
        notes, doubts = [], self.errors + len(self.errors) * EPSILON * self.probabilities
        for name in self._numeric_names():
            (values, chances), errors = self._numeric(name), self._summed(name, doubts)
            mean = self.mean(name)
            error = float((np.abs(values) + abs(mean)) @ errors / chances.sum())
            low, high = (
                f"{number_text(chances[k], errors[k], 3)} at its {end}, {values[k]:g}"
                for k, end in ((values.argmin(), "lowest"), (values.argmax(), "highest"))
            )
            notes.append(f"{name}: mean {number_text(mean, error, 5)}; {low}; {high}")
        return notes
