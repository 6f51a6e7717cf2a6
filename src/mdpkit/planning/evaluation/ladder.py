"""Evaluating one policy after another, by the cheapest means that keeps up.

The rungs are plain sweeps, Krylov steps over sweeps, and elimination along the policy's chain. One
is left for good once it looks like costing more than elimination would.
"""

from functools import partial

import numpy as np

from mdpkit.models.rows import Floats, Ints
from mdpkit.planning.bellman.operator import Operator
from mdpkit.planning.bellman.problem import Problem
from mdpkit.planning.bellman.progress import Slack
from mdpkit.planning.evaluation.by_products import ByProducts
from mdpkit.planning.evaluation.by_sweeps import sweep_policy
from mdpkit.planning.evaluation.fixed_policy import FixedPolicy
from mdpkit.planning.evaluation.ordering import is_nearly_acyclic
from mdpkit.planning.evaluation.preconditioned import Aim, Preconditioned
from mdpkit.planning.goal import Goal
from mdpkit.planning.graphs.shortest_paths import spread
from mdpkit.planning.tuning import FORCING, MOST_FOLLOWS, ROUND, SLOW_RATE, SLOW_RATE_OF_COPY


class Ladder:
    """Remembers the rung that suits some transitions.

    If it `may_spread`, a policy that sweeps find slow is first led to far rewards.

    Attributes
    ----------
    mixes_fast : bool
        Whether policies are still evaluated without elimination.
    direct : Preconditioned
        The last rung.
    """

    def __init__(self, model: Operator, goal: Goal, may_spread: bool) -> None:
        self.goal, self.mixes_fast, self._may_spread = goal, model.discount < 1, may_spread
        self._policy, self.direct = FixedPolicy(), Preconditioned(goal)
        self._products = ByProducts(goal) if model.cost_of_rows and self.mixes_fast else None
        rows = model.problem and model.problem.rows
        self._may_be_acyclic = bool(rows and len(rows.successors) < 5 * len(rows.rewards))

    @property
    def takes_single_rounds(self) -> bool:
        """Whether a moving policy gets just one round of Krylov steps."""
        return bool(self._products) and self._policy.is_copied

    def note_waste(self, rounds: int) -> None:
        """Take in how many single rounds have done little. They add up to elimination's cost."""
        self.mixes_fast &= rounds * ROUND < 2 * self._policy.patience

    def _is_too_slow(self, aim: Aim, rate: float, sweeps: int) -> bool:
        """Whether to stop sweeping a policy. This also notes what is to take the sweeps' place."""
        policy, problem = self._policy, self._policy.model.problem
        if rate > 0.5 and problem is not None and self._may_be_acyclic:
            self._may_be_acyclic = False
            self.mixes_fast = not is_nearly_acyclic(problem.rows, policy.choices)
        if rate > (SLOW_RATE_OF_COPY if policy.suits_a_copy else SLOW_RATE) and self.mixes_fast:
            if aim.enough is None and policy.can_multiply():
                self._products = ByProducts(self.goal)
                return True
            if problem is not None or sweeps >= MOST_FOLLOWS:
                self.mixes_fast = not policy.is_slow(rate)
        return not self.mixes_fast if problem is not None else sweeps >= MOST_FOLLOWS

    def _head_for_rewards(self, problem: Problem, values: Floats, choices: Ints, aim: Aim) -> None:
        """Give a lead to the states that far rewards have not yet reached. Such routes are long."""
        doubt = aim.slack / FORCING / (1 - problem.discount)
        if doubt > float(np.ptp(values)) / 10 and spread(problem, values, choices):
            self.goal.count("sweeps by shortest paths")
            self.mixes_fast = False

    def evaluate(
        self, model: Operator, values: Floats, choices: Ints, aim: Aim, is_moving: bool = False
    ) -> float:
        """Evaluate a policy in place, and return the slack that was aimed at."""
        if not self.mixes_fast and (found := model.policy_rows(choices)):
            self._policy, self._products = FixedPolicy(), None  # to free their memory
            return self.direct.evaluate(*found, choices, values, aim)
        policy, may_step = self._policy.fix(model, choices), aim.enough is None
        if not (self._products and may_step):
            sweep_policy(policy, self.goal, values, aim.each(), partial(self._is_too_slow, aim))
            gave_up = (self._products or not self.mixes_fast) and policy.is_slow()
            if gave_up and may_step and self._may_spread and model.problem:
                self._head_for_rewards(model.problem, values, choices, aim)
        if self._products and may_step and self.mixes_fast and policy.can_multiply():
            self.mixes_fast = self._products.evaluate(policy, values, aim.slack, is_moving)
        if not self.mixes_fast and (found := model.policy_rows(choices)):
            return self.direct.evaluate(*found, choices, values, aim)
        return aim.slack

    def finish(self, model: Operator, values: Floats, choices: Ints, slack: Slack) -> None:
        """Evaluate a policy in place to a slack that may be fine, so by elimination if it can."""
        may_sweep = model.problem is None and self.mixes_fast
        if not may_sweep and (found := model.policy_rows(choices)):
            self.direct.evaluate(*found, choices, values, Aim.at(slack))
        else:
            policy = self._policy.fix(model, choices)
            sweep_policy(policy, self.goal, values, slack, lambda rate, _: rate >= 1)
