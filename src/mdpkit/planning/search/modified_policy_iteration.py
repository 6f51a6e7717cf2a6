"""The one search: modified policy iteration that picks its steps from how fast the residual falls.

While backups alone halve the residual, it is value iteration. After that each policy is evaluated:
by plain sweeps, then by Krylov steps over sweeps, then by elimination along the policy's chain. It
moves on to the next once one looks like costing more than elimination would. All of this is only a
search; a certificate answers for the result.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from mdpkit.models.rows import Floats, Ints, Rows
from mdpkit.planning.bellman.operator import Change, Operator
from mdpkit.planning.bellman.problem import Problem
from mdpkit.planning.bellman.progress import Progress, Slack, residual_of
from mdpkit.planning.bellman.stored import StoredOperator
from mdpkit.planning.evaluation.by_products import ByProducts
from mdpkit.planning.evaluation.by_sweeps import sweep_policy
from mdpkit.planning.evaluation.ordering import is_nearly_acyclic
from mdpkit.planning.evaluation.preconditioned import Aim, Preconditioned
from mdpkit.planning.goal import Goal, Keep
from mdpkit.planning.graphs.proper_policies import keep_stopping
from mdpkit.planning.graphs.shortest_paths import spread
from mdpkit.planning.search.action_search import climb
from mdpkit.planning.search.gauss_seidel import GaussSeidel
from mdpkit.planning.tuning import (
    FORCING,
    LONG_ENOUGH,
    MANY_ACTIONS,
    MOST_CLIMBS,
    MOST_FOLLOWS,
    PATIENCE,
    PATIENCE_PER_ENTRY,
    ROUGH_FORCING,
    SLOW_RATE,
)
from mdpkit.runtime import progress

#: Gives the residual to reach, from the last sweep's change, values and policy.
Wanted = Callable[[Change, Floats, Ints], Slack]


def _mean_length(rows: Rows, choices: Ints) -> float:
    """The outcomes of a policy for each state that has actions."""
    pairs = choices[choices >= 0]
    return rows.count_outcomes(pairs) / len(pairs)


class Search:
    """Solves models that share their transitions, and remembers which steps suit them."""

    def __init__(self, model: Operator, goal: Goal) -> None:
        self.goal, self._mixes_fast = goal, model.discount < 1
        self._many_actions = self._climbs = self._may_be_acyclic = False
        if isinstance(model, StoredOperator):
            rows = model.problem.rows
            dear = MANY_ACTIONS * len(rows.successors) * rows.n_states / max(len(rows.rewards), 1)
            self._many_actions = len(rows.successors) > dear
            self._climbs = model.backup_work() > dear
            self._may_be_acyclic = len(rows.successors) < 5 * len(rows.rewards)
        self._direct = Preconditioned(goal)
        self._products: ByProducts | None = None
        if model.cost_of_rows and self._mixes_fast:
            self._products = ByProducts(goal, 5 * PATIENCE + model.cost_of_rows)
        self._gauss_seidel = GaussSeidel(self._direct)

    def _is_too_slow(
        self, model: Operator, choices: Ints, aim: Aim, rate: float, sweeps: int
    ) -> bool:
        """Whether to stop sweeping a policy. This also notes what is to take the sweeps' place."""
        if rate > 0.5 and model.problem is not None and self._may_be_acyclic:
            self._may_be_acyclic = False
            self._mixes_fast = not is_nearly_acyclic(model.problem.rows, choices)
        if rate > SLOW_RATE and self._mixes_fast:
            length = _mean_length(model.problem.rows, choices) if model.problem else None
            patience = PATIENCE + PATIENCE_PER_ENTRY * length if length else 5 * PATIENCE
            if (length or np.inf) > LONG_ENOUGH and aim.enough is None and model.ahead(choices):
                self._products = ByProducts(self.goal, patience)
                return True
            if model.problem is not None or sweeps >= MOST_FOLLOWS:
                self._mixes_fast = min(rate, 1) ** patience < 1e-3
        return not self._mixes_fast if model.problem is not None else sweeps >= MOST_FOLLOWS

    def _evaluate(self, model: Operator, values: Floats, choices: Ints, aim: Aim) -> float:
        """Evaluate a policy in place, and return the slack that was aimed at."""
        goal, may_step = self.goal, aim.enough is None
        if not self._mixes_fast and (found := model.policy_rows(choices)):
            return self._direct.evaluate(*found, choices, values, aim)
        if not (self._products and may_step):
            too_slow = partial(self._is_too_slow, model, choices, aim)
            sweep_policy(model, goal, values, choices, aim.each(), too_slow)
        if self._products and may_step and (ahead := model.ahead(choices)):
            self._mixes_fast = self._products.evaluate(model, ahead, values, choices, aim.slack)
        if not self._mixes_fast and may_step and not self._many_actions and model.problem:
            self._head_for_rewards(model.problem, values, choices, aim)
        if not self._mixes_fast and (found := model.policy_rows(choices)):
            return self._direct.evaluate(*found, choices, values, aim)
        return aim.slack

    def _head_for_rewards(self, problem: Problem, values: Floats, choices: Ints, aim: Aim) -> None:
        """Give a lead to the states that sparse rewards have not yet reached."""
        doubt = aim.slack / FORCING / (1 - problem.discount)
        if doubt > float(np.ptp(values)) / 10 and spread(problem, values, choices):
            self.goal.count("sweeps by shortest paths")

    def _climb(self, model: Operator, values: Floats, choices: Ints, proper: Ints) -> float | None:
        """Do what `Operator.climb` does, for stored models too."""
        if not (isinstance(model, StoredOperator) and self._climbs):
            return model.climb(values, choices)
        gain = model.run(climb, values, choices).most
        keep_stopping(model.problem, choices, proper)
        return gain

    def _advance(
        self, model: Operator, values: Floats, choices: Ints, proper: Ints, aim: Aim, lagging: bool
    ) -> None:
        """Improve the policy by means that are cheaper than a backup, and evaluate it."""
        if isinstance(model, StoredOperator):
            if lagging and not self._mixes_fast and not self._many_actions:
                self._gauss_seidel.improve(model, values, choices, aim)
            keep_stopping(model.problem, choices, proper)
        slack, finest = self._evaluate(model, values, choices, aim), aim.finest
        for _ in range(MOST_CLIMBS if aim.enough is None else 0):
            if (gain := self._climb(model, values, choices, proper)) is None:
                break
            self.goal.count("local searches")
            if (not gain > finest and slack <= finest) or self.goal.exhausted():
                break
            # Slack that grew with the gains would feed them.
            aim = Aim(max(finest, min(gain / 2, slack)), finest)
            slack = self._evaluate(model, values, choices, aim)

    def run(
        self,
        model: Operator,
        values: Floats,
        choices: Ints,
        wanted: Wanted,
        keep: Keep | None = None,
    ) -> tuple[Floats, Ints, Change]:
        """Improve values and a policy; return the last backup, its policy and its change.

        The arrays passed are reused. Without a discount the policy must be proper, and stays so.
        """
        goal, spare, discount = self.goal, np.empty(len(values)), model.discount
        proper = choices.copy() if discount == 1 else choices
        # A search that has been used starts near a solution, with no better route to spread.
        lagging, course = not self._direct.evaluations, Progress(math.inf, model.problem is None)
        is_plain = not (self._climbs or model.cost_of_rows)
        backups_suffice = only_back_up = self._mixes_fast and is_plain
        if not backups_suffice:
            change = model.follow(values, spare, choices)
            values, spare, slack = spare, values, wanted(change, spare, choices)
            residual = residual_of(discount, change, spare, values, slack)
            course, only_back_up = (
                Progress(residual.largest, model.problem is None),
                isinstance(slack, np.ndarray),
            )
        while True:
            evaluated = proper.copy() if discount == 1 and not only_back_up else None
            if not only_back_up:
                enough = slack / 3 if isinstance(slack, np.ndarray) else None
                forcing = ROUGH_FORCING if model.cost_of_rows and self._mixes_fast else FORCING
                aim = Aim(*course.slacks(residual.finest / 3, forcing), enough)
                self._advance(model, values, choices, proper, aim, lagging or enough is not None)
            change = model.backup(values, spare, choices)
            values, spare, slack = spare, values, wanted(change, spare, choices)
            residual = residual_of(discount, change, spare, values, slack)
            # On a loop that gains by a hair, values creep up while the proper policy stays put.
            stuck = evaluated is not None and np.array_equal(evaluated, proper)
            course.note(residual.largest, values, slack, stuck or self._direct.failed)
            goal.iterations += 1
            goal.count("backups")
            if keep:
                keep(values.view)
            progress.report("solving", goal.iterations, note=f"residual {residual.largest:.1e}")
            if not (
                model.problem or self._direct.evaluations or goal.time_limit or goal.max_iterations
            ):
                sweeps = goal.work["backups"] + goal.work.get("policy sweeps", 0)
                goal.needed = course.forecast(sweeps, residual.finest, discount)
            if residual.is_small_enough or course.is_stalled or goal.exhausted():
                if model.problem is not None:
                    keep_stopping(model.problem, choices, proper)
                return values, choices, change
            backups_suffice = only_back_up = backups_suffice and course.halved
            lagging = course.fall > 0.2

    def evaluate(self, model: Operator, values: Floats, choices: Ints, slack: Slack) -> Floats:
        """Return values whose residual under the policy is within about `slack`."""
        values, may_sweep = values.copy(), model.problem is None and self._mixes_fast
        if not may_sweep and (found := model.policy_rows(choices)):
            self._direct.evaluate(*found, choices, values, Aim.at(slack))
        else:
            sweep_policy(model, self.goal, values, choices, slack, lambda rate, _: rate >= 1)
        return values

    def optimise(
        self, model: Operator, values: Floats, choices: Ints, slack: Slack, keep: Keep | None = None
    ) -> tuple[Floats, Ints]:
        """Return values whose Bellman residual is within about `slack`, and a greedy policy."""
        values, choices, change = self.run(
            model, values.copy(), choices.copy(), lambda *_: slack, keep
        )
        if not isinstance(slack, np.ndarray):
            values[choices >= 0] += change.shift(model.discount)
        return values, choices
