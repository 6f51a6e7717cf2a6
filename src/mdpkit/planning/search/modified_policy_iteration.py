"""The one search: modified policy iteration that picks its steps from how fast the residual falls.

While backups alone halve the residual, it is value iteration. After that each policy is evaluated
(evaluation/ladder.py), and improved by more than a backup where that pays. All of this is only a
search; a certificate answers for the result.
"""

import math
from collections.abc import Callable

import numpy as np

from mdpkit.models.rows import Floats, Ints
from mdpkit.planning.bellman.operator import Change, Operator
from mdpkit.planning.bellman.progress import Progress, Slack, residual_of
from mdpkit.planning.bellman.stored import StoredOperator
from mdpkit.planning.evaluation.ladder import Ladder
from mdpkit.planning.evaluation.preconditioned import Aim
from mdpkit.planning.goal import Goal, Keep
from mdpkit.planning.graphs.proper_policies import keep_stopping
from mdpkit.planning.search.action_search import climb
from mdpkit.planning.search.gauss_seidel import GaussSeidel
from mdpkit.planning.search.lines import improve_along, is_a_line
from mdpkit.planning.tuning import (
    FORCING,
    LAGS_IN_A_ROW,
    LINE_AFTER,
    LINE_STALLS,
    MANY_ACTIONS,
    MOST_CLIMBS,
    MOVING,
    ROUGH_FORCING,
    ROUND,
    TRIPS,
)
from mdpkit.runtime import progress

#: Gives the residual to reach, from the last sweep's change, values and policy.
Wanted = Callable[[Change, Floats, Ints], Slack]


class Search:
    """Solves models that share their transitions, and remembers which steps suit them."""

    def __init__(self, model: Operator, goal: Goal) -> None:
        self.goal, self._many_actions, self._climbs = goal, False, False
        has_choice = False
        if isinstance(model, StoredOperator):
            rows = model.problem.rows
            dear = MANY_ACTIONS * len(rows.successors) * rows.n_states / max(len(rows.rewards), 1)
            self._many_actions = len(rows.successors) > dear
            self._climbs = model.backup_work() > dear
            has_choice = len(rows.rewards) > rows.n_states
        self._ladder = Ladder(model, goal, may_spread=has_choice and not self._many_actions)
        self._gauss_seidel = GaussSeidel(self._ladder.direct)

    def _climb(self, model: Operator, values: Floats, choices: Ints, proper: Ints) -> float | None:
        """Do what `Operator.climb` does, for stored models too."""
        if not (isinstance(model, StoredOperator) and self._climbs):
            return model.climb(values, choices)
        gain = model.run(climb, values, choices).most
        keep_stopping(model.problem, choices, proper)
        return gain

    def _improve(
        self, model: StoredOperator, values: Floats, choices: Ints, aim: Aim, course: Progress
    ) -> None:
        """Hurry a moving policy along by more than backups, where waiting would cost more."""
        trips, rows = 0 if self._ladder.mixes_fast else TRIPS, model.problem.rows
        if self._ladder.takes_single_rounds:
            if course.lags_in_a_row >= LAGS_IN_A_ROW:
                # About the cost of a round. A trip reads each pair twice, and not from a copy.
                trips = min(TRIPS, ROUND * rows.n_states // (3 * len(rows.rewards)) + 1)
            self._ladder.note_waste(course.lags)
        if not trips or self._many_actions:
            return
        # Choices along a line lose digits where stopping is very far off, which shows as stalls.
        is_due = self._ladder.direct.evaluations > LINE_AFTER and course.stalls < LINE_STALLS
        if is_due and is_a_line(rows) and improve_along(model.problem, values, choices):
            self.goal.count("sweeps along a line", 2)
        else:
            self._gauss_seidel.improve(model, values, choices, aim, trips)

    def _advance(
        self,
        model: Operator,
        values: Floats,
        choices: Ints,
        proper: Ints,
        aim: Aim,
        is_moving: bool,
    ) -> None:
        """Evaluate a policy, and improve it by local searches while those pay."""
        if isinstance(model, StoredOperator):
            keep_stopping(model.problem, choices, proper)
        slack, finest = self._ladder.evaluate(model, values, choices, aim, is_moving), aim.finest
        for _ in range(MOST_CLIMBS if aim.enough is None else 0):
            if (gain := self._climb(model, values, choices, proper)) is None:
                break
            self.goal.count("local searches")
            if (not gain > finest and slack <= finest) or self.goal.exhausted():
                break
            # Slack that grew with the gains would feed them.
            aim = Aim(max(finest, min(gain / 2, slack)), finest)
            slack = self._ladder.evaluate(model, values, choices, aim)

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
        goal, ladder, spare, discount = (
            self.goal,
            self._ladder,
            np.empty(len(values)),
            model.discount,
        )
        proper = choices.copy() if discount == 1 else choices
        # A search that has been used starts near a solution, with no better route to spread.
        is_moving, course = not ladder.direct.evaluations, Progress(math.inf, model.problem is None)
        limits = model.problem.limits() if discount == 1 and model.problem else None
        is_plain = not (self._climbs or model.cost_of_rows)
        backups_suffice = only_back_up = ladder.mixes_fast and is_plain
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
                forcing = ROUGH_FORCING if model.cost_of_rows and ladder.mixes_fast else FORCING
                aim = Aim(*course.slacks(residual.finest / 3, forcing), enough)
                if (is_moving or enough is not None) and isinstance(model, StoredOperator):
                    self._improve(model, values, choices, aim, course)
                self._advance(model, values, choices, proper, aim, is_moving)
                if limits:  # Rounding can give any value to a policy that all but never stops.
                    values.clip(*limits, out=values)
            change = model.backup(values, spare, choices)
            values, spare, slack = spare, values, wanted(change, spare, choices)
            residual = residual_of(discount, change, spare, values, slack)
            # On a loop that gains by a hair, values creep up while the proper policy stays put.
            stuck = evaluated is not None and np.array_equal(evaluated, proper)
            course.note(residual.largest, values, slack, stuck or ladder.direct.failed)
            goal.iterations += 1
            goal.count("backups")
            if keep:
                keep(values.view)
            progress.report("solving", goal.iterations, note=f"residual {residual.largest:.1e}")
            if not (
                model.problem or ladder.direct.evaluations or goal.time_limit or goal.max_iterations
            ):
                sweeps = goal.work["backups"] + goal.work.get("policy sweeps", 0)
                goal.needed = course.forecast(sweeps, residual.finest, discount)
            if residual.is_small_enough or course.is_stalled or goal.exhausted():
                if model.problem is not None:
                    keep_stopping(model.problem, choices, proper)
                return values, choices, change
            backups_suffice = only_back_up = backups_suffice and course.halved
            is_moving = course.fall > MOVING

    def evaluate(self, model: Operator, values: Floats, choices: Ints, slack: Slack) -> Floats:
        """Return values whose residual under the policy is within about `slack`."""
        self._ladder.finish(model, values := values.copy(), choices, slack)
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
