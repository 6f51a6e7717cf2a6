"""A finite horizon as an objective for limits and frontiers."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from mdpkit.models.course import Always, Course, InOrder, models_by_step
from mdpkit.models.held import held
from mdpkit.models.policies.policy import Policy
from mdpkit.models.rows import Floats
from mdpkit.planning.bellman.problem import Answer
from mdpkit.planning.first_values import last_values
from mdpkit.planning.goal import Goal
from mdpkit.planning.horizon.evaluate import evaluate_horizon
from mdpkit.planning.limits.objectives import Objective, merged
from mdpkit.planning.objectives.horizon.following import measure_sums, shares_by_step, sums_by_step


class Horizons(Objective):
    """The reward over a fixed number of steps. A policy is a tuple with one for each step."""

    def __init__(
        self, given: Any, horizon: int | None, final: Any, solve: Callable[..., Any]
    ) -> None:
        by_step, self.horizon = models_by_step(given, horizon)
        ordered = InOrder(by_step, self.horizon)
        steps = range(1 if isinstance(by_step, Always) else self.horizon)
        self._steps = [held(ordered(step)) for step in steps]
        self._given: Any = self._steps if len(self._steps) > 1 else self._steps[0]
        self._final, self._solve = last_values(ordered.last, final), solve
        super().__init__(self._steps[0], evaluate_horizon)
        self.words = f"{self.horizon:,} steps"

    def _course(self, policy: Any) -> Course:
        return Course(self._given, policy, self.horizon)

    def evaluate(self, policy: Any) -> Any:
        final = self.mdp.sign * self._final
        return evaluate_horizon(self._given, policy, self.horizon, final=final)

    def _best(
        self, weights: Mapping[str, float], guess: Floats | None, goal: Goal
    ) -> tuple[Any, Answer]:
        blends = [mdp.weighted(**weights) for mdp in self._steps]
        final = self.mdp.sign * weights["reward"] * self._final
        plan = self._solve(blends if len(blends) > 1 else blends[0], self.horizon, final=final)
        goal.add(plan.route, 1)
        rules = tuple(
            Policy.from_choices(self._steps[step % len(blends)], plan.rule(step).choices)
            for step in range(self.horizon)
        )
        values = self.mdp.sign * plan.values
        return rules, Answer(values, plan.policy.choices, plan.errors, True)

    def _total(self, policy: Any, name: str, guess: Floats | None, goal: Goal) -> Answer:
        if name == "reward":
            values, errors = (
                x[0] for x in sums_by_step(self._course(policy), self._final, None, 1)
            )
        else:
            values, errors = measure_sums(self._course(policy), name)
        return Answer(values, policy[0].choices, errors, True)

    def mixed(self, policies: Sequence[Any], chances: Floats, slack: float) -> Any:
        assert self.mdp.start is not None
        traces = [shares_by_step(self._course(rules), self.mdp.start)[0] for rules in policies]
        return tuple(
            merged(
                [rules[step] for rules in policies], chances[:, None] * [x[step] for x in traces]
            )
            for step in range(self.horizon)
        )
