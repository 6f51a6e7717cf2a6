"""What `rtdp` returns."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.models.labels import Labels
from mdpkit.models.mdp import MDP
from mdpkit.models.policies.policy import Policy
from mdpkit.models.rows import Floats, Ints
from mdpkit.planning.goal import Route
from mdpkit.results.data import by_state, chosen_actions, keys
from mdpkit.results.digits import number_texts
from mdpkit.results.plain import plain_data
from mdpkit.results.text import Bounded, Tabular

if TYPE_CHECKING:
    import pandas


@dataclass(frozen=True, eq=False, repr=False)
class StartSolution:
    """An optimal policy for the states that it reaches from the start, and for no others.

    Attributes
    ----------
    states : sequence
        Those states.
    values, errors : ndarray
        For each of them, what the policy earns, and a bound on its distance from the optimum.
    start_value : float
    touched : int
        How many states were ever backed up.
    route : Route
    """

    mdp: MDP
    _places: Ints
    _choices: Ints
    values: Floats
    errors: Floats
    touched: int
    route: Route

    @cached_property
    def states(self) -> Labels:
        """The states that the policy reaches."""
        return Labels(self.mdp.states.take(self._places))

    @property
    def start_value(self) -> float:
        """The expected value at the start."""
        assert self.mdp.start is not None
        return float(self.mdp.start[self._places] @ self.values)

    @property
    def error_bound(self) -> float:
        """The largest of `errors`."""
        return float(self.errors.max())

    @cached_property
    def policy(self) -> Policy:
        """The policy. In a state that it never reaches, it takes the first action."""
        choices = np.where(self.mdp.is_terminal, -1, self.mdp.rows.first_pair[:-1])
        choices[self._places] = self._choices
        return Policy.from_choices(self.mdp, choices)

    def _index(self, state: Hashable) -> int:
        self.mdp.states.index(state)
        if (index := self.states.find(state)) is None:
            raise ModelError(
                f"The policy never reaches {state!r}, so it was not solved. "
                "Use solve, or rtdp(mdp.replace(start=state))."
            )
        return index

    def value(self, state: Hashable) -> float:
        """Return the value of a state that the policy reaches."""
        return float(self.values[self._index(state)])

    def action(self, state: Hashable) -> Any:
        """Return the action in a state that the policy reaches, or None in a terminal one."""
        return chosen_actions(self.mdp, self._choices[[self._index(state)]])[0]

    def to_frame(self) -> "pandas.DataFrame":
        """Return a row per state that the policy reaches: its label, value and action."""
        import pandas

        actions = pandas.Series(chosen_actions(self.mdp, self._choices), dtype=object)
        states = self.mdp.states.take(self._places)
        return pandas.DataFrame({"state": states, "value": self.values, "action": actions})

    def to_dict(self) -> dict[str, Any]:
        """Return plain data, which `json` can write."""
        names, facts = keys(self.states), ("start_value", "error_bound", "touched")
        tables = {"values": self.values, "policy": chosen_actions(self.mdp, self._choices)}
        data = {name: getattr(self, name) for name in facts} | {"route": self.route._asdict()}
        return plain_data(data | {name: by_state(names, x) for name, x in tables.items()})

    def __repr__(self) -> str:
        return _Sheet(self).to_text()


class _Sheet(Tabular):
    def __init__(self, result: StartSolution) -> None:
        self.result, self.mdp = result, SimpleNamespace(states=result.states)

    def headline(self) -> str:
        result = self.result
        return (
            f"Policy for the {len(result.states):,} states that it reaches from the start, after "
            f"touching {result.touched:,} of {len(result.mdp.states):,}"
        )

    def columns(self, states: range) -> dict[str, Sequence[Any]]:
        result, shown = self.result, slice(len(states))
        actions = chosen_actions(result.mdp, result._choices[shown])
        return {
            "cost" if result.mdp.minimize else "value": Bounded(
                result.values[shown], result.errors[shown]
            ),
            "action": ["(terminal)" if action is None else action for action in actions],
        }

    def notes(self) -> list[str]:
        bound = self.result.error_bound
        (value,) = number_texts([self.result.start_value], [bound])
        return [f"At the start: {value} (within {1.05 * bound:.2g} of the optimum)"]
