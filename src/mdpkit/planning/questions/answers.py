"""What the questions about a policy return."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.models.building.arguments import start_distribution
from mdpkit.models.mdp import MDP
from mdpkit.models.product_labels import columns_of
from mdpkit.models.rows import Flags, Floats, frozen
from mdpkit.models.variables import field_columns
from mdpkit.planning.average import AverageEvaluation
from mdpkit.planning.goal import Route
from mdpkit.planning.objectives.semi_markov.average import mean_durations
from mdpkit.planning.questions.marginals import ByVariable
from mdpkit.planning.solutions import Evaluation
from mdpkit.results.data import keys
from mdpkit.results.digits import number_text, rounded_up
from mdpkit.results.text import Bounded, Tabular
from mdpkit.runtime.rounding import EPSILON

if TYPE_CHECKING:
    import pandas


@dataclass(frozen=True, eq=False, repr=False)
class Distribution(ByVariable, Tabular, Mapping[Any, float]):
    """A probability for each of some states, read like a dictionary.

    Attributes
    ----------
    mdp : MDP
    probabilities : ndarray
        In the order of ``mdp.states``.
    errors : ndarray
        A bound on the error of each probability.
    route : Route
    """

    mdp: MDP
    probabilities: Floats
    errors: Floats
    listed: Flags
    title: str
    route: Route
    #: What the chance that is left over is called.
    _rest: str = "Never ends"
    #: What is done in each state, if this is a long run under one policy.
    _policy: Any = None

    @property
    def error_bound(self) -> float:
        """A bound on the error of every probability."""
        return float(self.errors.max())

    def __getitem__(self, state: Hashable) -> float:
        index = self.mdp.states.find(state)
        if index is None or not self.listed[index]:
            raise KeyError(state)
        return float(self.probabilities[index])

    def __iter__(self) -> Iterator[Any]:
        return iter(self.mdp.states.take(np.flatnonzero(self.listed)).tolist())

    def __len__(self) -> int:
        return int(self.listed.sum())

    def __array__(self, dtype: Any = None, copy: Any = None) -> Floats:
        """The listed states' probabilities. Without this, NumPy would list the states."""
        return np.asarray(self.probabilities[self.listed], dtype)

    def to_frame(self) -> "pandas.DataFrame":
        """Return a data frame with a row per state: its label and probability."""
        import pandas

        states, listed = self.mdp.states, np.flatnonzero(self.listed)
        columns = columns_of(states, listed) | {"probability": self.probabilities[listed]}
        return pandas.DataFrame(columns | field_columns(states, listed))

    def to_dict(self) -> dict[str, Any]:
        """Return the distribution as plain data, with states as text."""
        chances = zip(keys(self.mdp.states), self.probabilities.tolist(), self.listed, strict=True)
        listed = {name: chance for name, chance, is_listed in chances if is_listed}
        return {"probabilities": listed, "error_bound": self.error_bound, **self._by_variable()}

    def headline(self) -> str:
        return f"{self.title} (within {rounded_up(self.error_bound)})"

    def _table(self, limit: int | None) -> tuple[dict[str, Any], list[str]]:
        listed = np.flatnonzero(self.listed)
        shown = np.sort(listed[np.argsort(-self.probabilities[listed], kind="stable")[:limit]])
        chances = Bounded(self.probabilities[shown], self.errors[shown])
        more = [f"... and {len(listed) - len(shown):,} less likely states"]
        columns = {"state": self.mdp.states.take(shown).tolist(), "probability": chances}
        return columns, more * (len(shown) < len(listed))

    def notes(self) -> list[str]:
        missing, error = 1 - self.probabilities.sum(), self.errors.sum() + len(self) * EPSILON
        never = [f"{self._rest}: {number_text(missing, error, 5)}"]
        return never * bool(missing > 2 * error + 1e-12) + self._variable_notes()


@dataclass(frozen=True, eq=False, repr=False)
class Steps(Evaluation):
    """The expected number of steps before a policy ends, from each state."""

    _sums_rewards = False
    _unit = "steps"

    @cached_property
    def q_values(self) -> Floats:
        """The expected steps after taking each pair first."""
        return frozen(1 + self._ahead(self.values, 1), float)

    def headline(self) -> str:
        subject = "chain" if len(self.mdp.action_labels) == 1 else "policy"
        bound = rounded_up(self.error_bound)
        return f"Expected {self._unit} before the {subject} ends (within {bound})"

    def columns(self, states: range) -> dict[str, Sequence[Any]]:
        shown = (self._unit, "action")[: min(len(self.mdp.action_labels), 2)] or [self._unit]
        return dict(zip(shown, super().columns(states).values(), strict=False))


@dataclass(frozen=True, eq=False, repr=False)
class Times(Steps):
    """The expected time before a policy ends, from each state."""

    _unit = "time"

    @cached_property
    def q_values(self) -> Floats:
        """The expected time after taking each pair first."""
        return frozen(mean_durations(self.mdp) + self._ahead(self.values, 1), float)


@dataclass(frozen=True, eq=False, repr=False)
class Loss(Evaluation):
    """How much worse than the optimum a policy does from each state.

    Attributes
    ----------
    optimal, earned : Evaluation
        The two results whose difference this is.
    """

    optimal: Evaluation
    earned: Evaluation

    _sums_rewards = False

    def _around(self, state: Hashable) -> tuple[Self, range]:
        (near, pairs), (earned, _) = super()._around(state), self.earned._around(state)
        optimal = self.optimal._around(state)[0]
        return (self if near is self else replace(near, optimal=optimal, earned=earned)), pairs

    @cached_property
    def q_values(self) -> Floats:
        """The loss after taking each pair first."""
        states = self.mdp.rows.pair_states()
        earned = self._ahead(self.earned.values, 1) if self._is_average else self.earned.q_values
        return shortfall(self.mdp, self.optimal.values[states], earned)

    @property
    def _is_average(self) -> bool:
        return isinstance(self.earned, AverageEvaluation)

    def _count(self, name: str) -> Bounded:
        return self.earned._counted(name)

    def headline(self) -> str:
        loss = (
            f"Loss per {'unit of time' if self.mdp.timing else 'step'}"
            if self._is_average
            else "Loss"
        )
        return f"{loss} against the optimal policy (within {rounded_up(self.error_bound)})"

    def columns(self, states: range) -> dict[str, Sequence[Any]]:
        return dict(zip(("loss", "action"), super().columns(states).values(), strict=True))


def first_chances(mdp: Any, start: Any, endings: Flags) -> Floats:
    """Return the start that is given, or the model's, or else any state that is no ending."""
    chances = mdp.start if start is None else start_distribution(mdp.states, start)
    if chances is None and endings.all():
        raise ModelError("Every state is terminal, so there is no default start. Pass start=.")
    return ~endings / (~endings).sum() if chances is None else chances


def shortfall(mdp: Any, best: Floats, earned: Floats) -> Floats:
    """Return how much worse `earned` is than `best`, and 0 where they are the same infinity."""
    gap = np.subtract(best, earned, out=np.zeros(len(best)), where=best != earned)
    return frozen(np.maximum(mdp.sign * gap, 0) + 0.0, float)
