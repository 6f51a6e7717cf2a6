"""A distribution over states that are made of variables, seen one variable at a time."""

from typing import Any

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.models.factored.functions import function_of
from mdpkit.models.held import held_chain
from mdpkit.models.labels import name_some
from mdpkit.models.product_labels import ProductLabels
from mdpkit.models.rows import Floats, Ints
from mdpkit.results.digits import number_text
from mdpkit.runtime.rounding import EPSILON


class ByVariable:
    """The part of a `Distribution` that applies to a factored model."""

    mdp: Any
    probabilities: Floats
    errors: Floats
    _policy: Any

    def _owners(self) -> dict[str, ProductLabels]:
        """Return, by name, the labels that each variable belongs to."""
        if not isinstance(self.mdp.states, ProductLabels):
            raise ModelError("These states have no named variables, as those of a FactoredMDP do.")
        both = [self.mdp.states] + [self.mdp.action_labels] * (self._policy is not None)
        return {name: x for x in both if isinstance(x, ProductLabels) for name in x.variables}

    def _owner(self, name: str) -> ProductLabels:
        if name not in (owners := self._owners()):
            raise ModelError(
                f"This distribution has no variable {name!r}, only {name_some([*owners], 30)}."
            )
        return owners[name]

    def _pairs(self) -> tuple[Ints, Ints, Floats]:
        """Return the states, actions and probabilities of the pairs that the policy takes."""
        if self.mdp.timing and not self._policy.is_deterministic:
            raise ModelError(
                "With durations or rates, shares of actions need a policy that does not mix them. "
                "Give the quantity as a measure, and use evaluate_average."
            )
        if self.probabilities[self.mdp.is_terminal].any():
            raise ModelError("This process ends, and then takes no action. Use state variables.")
        policy = held_chain(self._policy)
        pairs = np.flatnonzero(policy.weights)
        states = policy.mdp.rows.pair_states()[pairs]
        chances = self.probabilities[states] * policy.weights[pairs]
        return states, policy.mdp.pair_actions[pairs].astype(np.int64), chances

    def _summed(self, name: str, numbers: Floats) -> Floats:
        """Add up a number for each state, for each value of a state variable."""
        states = self.mdp.states
        by_value = numbers.reshape(-1, len(states.variables[name]), states.strides[name])
        return np.asarray(by_value.sum(axis=(0, 2)))

    def _marginal(self, name: str) -> tuple[np.ndarray, Floats]:
        values = (labels := self._owner(name)).variables[name]
        if labels is self.mdp.states:
            return values, self._summed(name, self.probabilities)
        _, actions, chances = self._pairs()
        return values, np.bincount(labels.places(name, actions), chances, len(values)).astype(float)

    def marginal(self, name: str) -> dict[Any, float]:
        """Return the probability of each value of a state or action variable."""
        values, chances = self._marginal(name)
        return dict(zip(values.tolist(), chances.tolist(), strict=True))

    def _numeric(self, name: str) -> tuple[Floats, Floats]:
        values, chances = self._marginal(name)
        if values.dtype.kind not in "bif":
            raise ModelError(f"The values of {name} are not numbers. Use marginal({name!r}).")
        return values.astype(float), chances

    def _of_function(self, given: Any) -> tuple[Floats, Floats]:
        """Return a function's values wherever there is any probability, and those probabilities."""
        function = function_of("the quantity", given, owners := self._owners())
        if all(owners[name] is self.mdp.states for name in function.arguments):
            states = actions = np.arange(len(chances := self.probabilities))
        else:
            states, actions, chances = self._pairs()
        kept, arguments = chances > 0, []
        for name in function.arguments:
            positions = states if owners[name] is self.mdp.states else actions
            arguments.append(
                owners[name].variables[name][owners[name].places(name, positions[kept])]
            )
        values = function.array(function(arguments), arguments, 1)
        if values.dtype.kind == "U":
            raise ModelError(f"{function.subject} must return numbers, not text.")
        return np.broadcast_to(values.astype(float), int(kept.sum())), chances[kept]

    def mean(self, name: Any) -> float:
        """Return the mean of a state or action variable, or of a function of such variables.

        Of `ending_chances`, it is the mean given that the process ends.
        """
        values, chances = self._numeric(name) if isinstance(name, str) else self._of_function(name)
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
