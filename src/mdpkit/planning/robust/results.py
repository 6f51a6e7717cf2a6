"""What robust planning returns: the usual results, for the model that nature chose."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from mdpkit.models.mdp import MDP
from mdpkit.models.rows import Floats
from mdpkit.planning.explaining.stages import Stage
from mdpkit.planning.horizon.evaluate import HorizonEvaluation
from mdpkit.planning.horizon.solve import Plan
from mdpkit.planning.robust.sets import BEST, WORST, Sets, comparable
from mdpkit.planning.solutions import Evaluation, Solution


class Doubt(NamedTuple):
    """What nature was allowed: as keywords, and in words."""

    settings: dict[str, Any]
    notes: tuple[str, ...]


class _Robust:
    """Says in a result's text and data which case it is for."""

    doubt: Doubt
    _has_true_ties = False

    def _stages(self) -> list[Stage]:
        # Another policy would meet another reply, so this model cannot rank the actions for rules.
        return [Stage(stage.policy) for stage in super()._stages()]  # type: ignore[misc]

    def headline(self) -> str:
        case = "Best" if self.doubt.settings["optimistic"] else "Worst"
        usual: str = super().headline()  # type: ignore[misc]
        return f"{case} case: {usual[0].lower()}{usual[1:]}"

    def notes(self) -> list[str]:
        return [*super().notes(), *self.doubt.notes]  # type: ignore[misc]

    def to_dict(self, **options: Any) -> dict[str, Any]:
        """Return the result as plain data, with the settings under "robust"."""
        return {**super().to_dict(**options), "robust": self.doubt.settings}  # type: ignore[misc]


@dataclass(frozen=True, eq=False, repr=False)
class RobustEvaluation(_Robust, Evaluation):
    """The worst value of a policy in each state, within `error_bound` on both sides.

    It has the attributes of an `Evaluation`, whose ``mdp`` is `worst_case`.
    """

    doubt: Doubt
    _sets: Sets

    def _around(self, state: Hashable) -> tuple[Self, range]:
        return self, self.mdp.pairs(state)

    @cached_property
    def q_values(self) -> Floats:
        """Q for every pair, each against nature's reply to it."""
        values, side = (
            self.mdp.sign * self.values,
            BEST if self.doubt.settings["optimistic"] else WORST,
        )
        centres = np.where(np.isfinite(values), values, 0)
        model = self._sets.model(self._sets.reply(comparable(values), side, centres).chances)
        work = self.errors, self.iterations, self.route, False
        return Evaluation(model, self.values, self.policy, *work).q_values

    @property
    def worst_case(self) -> MDP:
        """The model that nature chooses; with ``optimistic=True``, the best one."""
        return self.mdp


@dataclass(frozen=True, eq=False, repr=False)
class RobustSolution(RobustEvaluation, Solution):
    """The policy whose worst value is best, and that value. See `RobustEvaluation`."""


@dataclass(frozen=True, eq=False, repr=False)
class RobustPlan(_Robust, Plan):  # type: ignore[misc]
    """A `Plan` against the worst probabilities at each step."""

    doubt: Doubt

    @cached_property
    def worst_case(self) -> list[MDP]:
        """The model that nature chooses at each step."""
        return [self.schedule.models(step) for step in range(self.horizon)]


@dataclass(frozen=True, eq=False, repr=False)
class RobustHorizonEvaluation(_Robust, HorizonEvaluation):
    """A `HorizonEvaluation` against the worst probabilities at each step."""

    doubt: Doubt

    @cached_property
    def worst_case(self) -> list[MDP]:
        """The model that nature chooses at each step."""
        return [self._course.model(step) for step in range(self.horizon)]
