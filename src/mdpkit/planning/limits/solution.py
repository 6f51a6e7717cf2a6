"""What solving under limits returns."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from mdpkit.errors import ModelError
from mdpkit.models.rows import Floats
from mdpkit.planning.goal import Route
from mdpkit.results.data import by_state, keys, policy_entries
from mdpkit.results.digits import number_text, rounded_up
from mdpkit.results.measured import Measured
from mdpkit.results.text import Tabular

if TYPE_CHECKING:
    import pandas

#: The least and the most that a measure may be; None for no limit.
Limit = tuple[float | None, float | None]


def limit_text(name: str, limit: Limit) -> str:
    """Return words such as "spend at most 0.7"."""
    low, high = limit
    if low is None and high is None:
        return f"{name} at any level"
    if low is not None and high is not None:
        return f"{name} from {low:.10g} to {high:.10g}"
    return f"{name} at most {high:.10g}" if low is None else f"{name} at least {low:.10g}"


@dataclass(frozen=True, eq=False, repr=False)
class LimitedSolution(Tabular):
    """The best policy from the start among those that keep some measures within limits.

    Attributes
    ----------
    mdp : MDP
    policy : Policy, Lottery or tuple
        It may mix actions. It is a `Lottery` where mixing actions cannot do as well, and for a
        horizon a tuple with a `Policy` for each step.
    start_value : float
        What the policy earns, or costs, from the start.
    error_bound : float
        A bound on how far that is from the best that meets the limits.
    prices : dict
        For each limited measure, the change in the best value per unit of its limit.
    limits : dict
        For each, the least and the most that were allowed, or None.
    evaluation
        The policy's own result, with its values from every state.
    route : Route
    """

    mdp: Any
    policy: Any
    start_value: float
    error_bound: float
    prices: Mapping[str, float]
    limits: Mapping[str, Limit]
    evaluation: Any
    route: Route
    _objective: str

    @property
    def values(self) -> Floats:
        """The policy's value from each state. It is the best only from the start."""
        return self.evaluation.values  # type: ignore[no-any-return]

    def value(self, *state: Any, **variables: Any) -> float:
        """Return the policy's value from a state."""
        return self.evaluation.value(*state, **variables)  # type: ignore[no-any-return]

    def measure(self, name: str, state: Hashable = None) -> Measured:
        """Return what the policy counts of a measure. It meets its limit to within its bound."""
        found: Measured = self.evaluation.measure(name, state)
        low, high = self.limits.get(name, (None, None)) if state is None else (None, None)
        beyond = 0 if low is None else low - found, 0 if high is None else found - high
        return Measured(found, found.error_bound + max(0, *beyond))

    def rules(self, max_rules: int | None = None) -> Any:
        """Return the policy as `Rules`. They are never simplified: that could break a limit."""
        return self.evaluation.rules(max_rules)

    def trace(self, start: Any = None) -> "pandas.DataFrame":
        """For a horizon, return the chance of being in each state at each step."""
        if not hasattr(self.evaluation, "trace"):
            raise ModelError("A trace needs a horizon. Use evaluate_horizon with this policy.")
        return self.evaluation.trace(start)

    def to_frame(self) -> "pandas.DataFrame":
        """Return the policy with its values, as its evaluation has them."""
        frame = self.evaluation.to_frame()
        if isinstance(self.policy, tuple):
            frame = frame[frame["step"] < len(self.policy)].copy()
            frame["action"] = [rule.get(state) for rule in self.policy for state in self.mdp.states]
        return frame

    def to_dict(self) -> dict[str, Any]:
        """Return the result as plain data, with states as text."""
        data: dict[str, Any] = self.evaluation.to_dict()
        if isinstance(self.policy, tuple):
            names = keys(self.mdp.states)
            data["rules"] = [by_state(names, policy_entries(rule)) for rule in self.policy]
        limits = {name: list(limit) for name, limit in self.limits.items()}
        return data | {
            "error_bound": self.error_bound,
            "limits": limits,
            "prices": dict(self.prices),
        }

    def headline(self) -> str:
        limits = ", ".join(limit_text(*item) for item in self.limits.items())
        return (
            f"Best policy from the start with {limits}; {self._objective} "
            f"(within {rounded_up(self.error_bound)})"
        )

    def _table(self, limit: int | None) -> tuple[dict[str, Any], list[str]]:
        columns, more = self.evaluation._table(limit)
        if isinstance(self.policy, tuple):
            entries: Sequence[Any] = [self.policy[0].get(s, "(terminal)") for s in columns["state"]]
            columns["first action"] = [
                ", ".join(f"{a} {p:.3g}" for a, p in x.items()) if isinstance(x, dict) else x
                for x in entries
            ]
        return columns, more

    def notes(self) -> list[str]:
        prices = [
            f"Price of {name}: {number_text(price, 0, 6)} per unit of its limit"
            for name, price in self.prices.items()
        ]
        return [*self.evaluation.notes(), *prices]

    def _rules_in_brief(self) -> list[str]:
        """Return a plan's rules if they are short, since its table has only the first step."""
        return self.evaluation._rules_in_brief() if isinstance(self.policy, tuple) else []
