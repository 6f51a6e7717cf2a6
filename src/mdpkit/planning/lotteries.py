"""The values of a lottery among policies: the mean of its policies' own."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.models.policies.lottery import Lottery
from mdpkit.models.rows import Floats, frozen
from mdpkit.planning.goal import Goal, Route
from mdpkit.results.data import by_state, keys
from mdpkit.results.digits import number_text, rounded_up
from mdpkit.results.measured import Measuring, expectation
from mdpkit.results.text import Bounded
from mdpkit.runtime.rounding import EPSILON, ROUND_UP

if TYPE_CHECKING:
    import pandas


def mean_of(chances: Floats, parts: Sequence[tuple[Floats, Floats]]) -> Bounded:
    """Return the mean of some arrays of values and errors, with its own errors."""
    values, errors = (np.array(column) for column in zip(*parts, strict=True))
    with np.errstate(invalid="ignore"):
        means = (chances[:, None] * values).sum(axis=0)
    sizes = chances @ np.where(np.isinf(values), 0, np.abs(values))
    errors = (chances @ errors + (2 * len(chances) + 4) * EPSILON * sizes) * ROUND_UP
    return Bounded(frozen(means, float), frozen(np.where(np.isnan(means), np.inf, errors), float))


def route_of(parts: Sequence[Any]) -> Route:
    """Return the routes of several results as one."""
    goal = Goal()
    for part in parts:
        goal.add(part.route, 0)
    return goal.route()._replace(seconds=sum(part.route.seconds for part in parts))


@dataclass(frozen=True, eq=False, repr=False)
class LotteryEvaluation(Measuring):
    """The expected value of a `Lottery` in each state, with a true error bound.

    Attributes
    ----------
    mdp : MDP
    policy : Lottery
    parts : tuple
        The result for each of its policies.
    values, errors : ndarray
    route : Route
    """

    mdp: Any
    policy: Lottery
    parts: tuple[Any, ...]
    values: Floats
    errors: Floats
    route: Route

    @cached_property
    def error_bound(self) -> float:
        """A bound on the error of every value."""
        return float(self.errors.max())

    @property
    def start_value(self) -> float | None:
        """The expected value at the start, or None if the model has no start."""
        start = self.mdp.start
        return None if start is None else float(expectation(start, self.values, self.errors))

    def value(self, state: Hashable) -> float:
        """Return the expected value of a state; under the average reward, its gain."""
        return float(self.values[self.mdp.states.index(state)])

    gain = value

    def rules(self, max_rules: int | None = None) -> NoReturn:
        """Raise: each of the lottery's policies has rules of its own."""
        raise ModelError(
            "A lottery draws one of several policies, each with rules of its own. Use "
            "[part.rules() for part in result.parts]; under limits, result.evaluation.parts."
        )

    def _count(self, name: str) -> Bounded:
        return mean_of(self.policy.chances, [part._counted(name) for part in self.parts])

    def to_frame(self) -> "pandas.DataFrame":
        """Return the policies' own frames, each with its number and its chance."""
        import pandas

        frames = {
            (number, chance): self.parts[number].to_frame()
            for number, chance in enumerate(self.policy.chances.tolist())
        }
        joined = pandas.concat(frames, names=["policy", "chance"])
        return joined.reset_index(["policy", "chance"]).reset_index(drop=True)

    def to_dict(self) -> dict[str, Any]:
        """Return the result as plain data, with each policy's own under "lottery"."""
        chances = zip(self.policy.chances.tolist(), self.parts, strict=True)
        return {
            "values": by_state(keys(self.mdp.states), self.values),
            "start_value": self.start_value,
            "error_bound": self.error_bound,
            "minimize": self.mdp.minimize,
            "lottery": [{"chance": chance, **part.to_dict()} for chance, part in chances],
        } | self._measure_data()

    def headline(self) -> str:
        return (
            f"Values of a lottery among {len(self.parts)} policies "
            f"(within {rounded_up(self.error_bound)})"
        )

    def columns(self, states: range) -> dict[str, Sequence[Any]]:
        name = next(iter(self.parts[0].columns(range(1))))
        columns: Any = {name: Bounded(self.values[: len(states)], self.errors[: len(states)])}
        for number, (chance, part) in enumerate(zip(self.policy.chances, self.parts, strict=True)):
            actions = [
                part.policy.get(state, "(terminal)") for state in self.mdp.states[: len(states)]
            ]
            columns[f"policy {number} ({chance:.4g})"] = actions
        return columns  # type: ignore[no-any-return]

    def notes(self) -> list[str]:
        notes = ["One policy is drawn at the start, with the chance shown, and then followed."]
        if self.mdp.start is None:
            return notes
        first = expectation(self.mdp.start, self.values, self.errors)
        start = f"At the start: {number_text(first, first.error_bound)}"
        return [start, *self._measure_notes(), *notes]


def drawn(lottery: Lottery, evaluate: Callable[[Any], Any]) -> Any:
    """Return a lottery's values, given a function that finds a policy's."""
    parts = tuple(map(evaluate, lottery.policies))
    means = mean_of(lottery.chances, [(part.values, part.errors) for part in parts])
    return LotteryEvaluation(parts[0].mdp, lottery, parts, *means, route_of(parts))
