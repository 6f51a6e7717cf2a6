"""Modified policy iteration that picks its methods from how fast the residual falls.

While backups alone halve the residual, it is value iteration. After that each policy is evaluated,
at first by plain sweeps on all cores, and along the policy's own chain once those prove slow or
it has few cycles. All of this is only a search; a certificate answers for the result.
"""

import math
from collections.abc import Callable

import numpy as np

from mdpkit.models.rows import Floats, Ints
from mdpkit.planning.bellman.problem import Goal, Keep, Problem
from mdpkit.planning.bellman.sweeps import EPSILON, Change, SkippingSweeper, Sweeper
from mdpkit.planning.bounds.certificate import span_bound
from mdpkit.planning.evaluation.policy_chain import is_nearly_acyclic
from mdpkit.planning.evaluation.preconditioned import OrderedEvaluator
from mdpkit.planning.graphs.proper_policies import keep_stopping
from mdpkit.planning.search.action_search import climb
from mdpkit.planning.search.gauss_seidel import Spreader
from mdpkit.planning.search.tolerance_schedule import Pace
from mdpkit.runtime import progress

#: Plain sweeps are too slow if this many would not gain three digits; five times as many
#: where improving the policy is the larger cost.
PATIENCE = 60


def sweeper_for(problem: Problem) -> Sweeper:
    """Skipping pairs pays only where there are several, and rows are longer than their ceilings."""
    rows = problem.rows
    worthwhile = len(rows.successors) > 5 * len(rows.rewards) > 10 * rows.n_states
    return SkippingSweeper(problem) if worthwhile else Sweeper(problem)


def _residual(problem: Problem, change: Change) -> float:
    """With a discount, a constant residual is harmless: only its span matters."""
    return change.most - change.least if problem.discount < 1 else change.largest


class IterativeSolver:
    """Solves problems that share their transitions, and remembers which method suits them."""

    def __init__(self, problem: Problem, goal: Goal) -> None:
        self.goal = goal
        self._mixes_fast = problem.discount < 1
        self._many_actions = len(problem.rows.rewards) > 24 * problem.rows.n_states
        self._may_be_acyclic = len(problem.rows.successors) < 5 * len(problem.rows.rewards)
        self._ordered = OrderedEvaluator(problem.rows, goal)
        self._spreader = Spreader(self._ordered)

    def _sweep_policy(self, sweeper: Sweeper, values: Floats, choices: Ints, slack: float) -> None:
        """Sweep until the residual's span is under `slack`, or that looks too slow."""
        old, new, spans = np.empty(len(values)), values, []
        while self._mixes_fast:
            old, new = new, old
            change = sweeper.follow(old, new, choices)
            spans.append(change.most - change.least)
            if not spans[-1] > max(slack, 8 * EPSILON * change.size) or self.goal.exhausted():
                # What is left is mostly a constant, which sweeps would shrink only by γ each.
                if change.least > 0 or change.most < 0:
                    new += span_bound(sweeper, change)[0]
                break
            if len(spans) >= 4:
                rate = (spans[-1] / spans[len(spans) // 2 - 1]) ** (1 / ((len(spans) + 1) // 2))
                self._mixes_fast = rate ** (PATIENCE * (5 if self._many_actions else 1)) < 1e-3
                if self._mixes_fast and self._may_be_acyclic and rate > 0.5:
                    self._may_be_acyclic = False
                    self._mixes_fast = not is_nearly_acyclic(sweeper.problem.rows, choices)
        values[:] = new

    def _evaluate(
        self, sweeper: Sweeper, values: Floats, choices: Ints, slack: float, finest: float
    ) -> float:
        """Evaluate a policy in place, and return the slack that was aimed at."""
        if self._mixes_fast:
            self._sweep_policy(sweeper, values, choices, slack)
        if self._mixes_fast:
            return slack
        return self._ordered.evaluate(sweeper.problem, values, choices, slack, finest)

    def _advance(
        self,
        sweeper: Sweeper,
        values: Floats,
        choices: Ints,
        proper: Ints,
        slack: float,
        finest: float,
        lagging: bool,
    ) -> None:
        """Improve the policy by means that are cheaper than a backup, and evaluate it."""
        problem = sweeper.problem
        if lagging and not self._mixes_fast and not self._many_actions:
            self._spreader.spread(sweeper, values, choices, 5 * slack)
        keep_stopping(problem, choices, proper)
        slack = self._evaluate(sweeper, values, choices, slack, finest)
        for _ in range(50 if self._many_actions else 0):
            gain = sweeper.sweep(climb, values, choices).most
            keep_stopping(problem, choices, proper)
            if (not gain > finest and slack <= finest) or self.goal.exhausted():
                break
            # Slack that grew with the gains would feed them.
            slack = max(finest, min(gain / 2, slack))
            slack = self._evaluate(sweeper, values, choices, slack, finest)

    def search(
        self,
        sweeper: Sweeper,
        values: Floats,
        choices: Ints,
        wanted: Callable[[Change], float],
        keep: Keep | None = None,
    ) -> tuple[Floats, Ints, Change]:
        """Improve values and a policy; return the last backup, its policy and its change.

        `wanted` gives the residual to reach, from the last sweep. The arrays passed are reused.
        """
        problem, goal, spare = sweeper.problem, self.goal, np.empty(len(values))
        proper = choices.copy() if problem.discount == 1 else choices
        # A solver that has been used starts near a solution, with no news to spread.
        lagging = not self._ordered.evaluations
        backups_suffice, pace = self._mixes_fast and not self._many_actions, Pace(math.inf)
        if not backups_suffice:
            change = sweeper.follow(values, spare, choices)
            values, spare, pace = spare, values, Pace(_residual(problem, change))
        while True:
            evaluated = proper.copy() if problem.discount == 1 else None
            if not backups_suffice:
                slack, finest = pace.slacks(wanted(change) / 3)
                self._advance(sweeper, values, choices, proper, slack, finest, lagging)
            change = sweeper.backup(values, spare, choices)
            values, spare, noise = spare, values, 16 * EPSILON * change.size
            # On a loop that gains by a hair, values creep up while the proper policy stays put.
            stuck = evaluated is not None and np.array_equal(evaluated, proper)
            pace.note(_residual(problem, change), values, noise, stuck or self._ordered.failed)
            goal.iterations += 1
            if keep:
                keep(values.view)
            progress.report("solving", goal.iterations, note=f"residual {pace.residual:.1e}")
            if (
                not pace.residual > max(wanted(change), noise)
                or pace.is_stalled
                or goal.exhausted()
            ):
                keep_stopping(problem, choices, proper)
                return values, choices, change
            backups_suffice, lagging = backups_suffice and pace.halved, pace.fall > 0.2

    def evaluate(self, problem: Problem, values: Floats, choices: Ints, slack: float) -> Floats:
        """Return values whose residual under the policy is within about `slack`."""
        values = values.copy()
        self._ordered.evaluate(problem, values, choices, slack, slack)
        return values

    def optimise(
        self,
        problem: Problem,
        values: Floats,
        choices: Ints,
        slack: float,
        keep: Keep | None = None,
    ) -> tuple[Floats, Ints]:
        """Return values whose Bellman residual is within about `slack`, and a greedy policy."""
        sweeper = sweeper_for(problem)
        values, choices, change = self.search(
            sweeper, values.copy(), choices.copy(), lambda _: slack, keep
        )
        return values + np.where(choices >= 0, span_bound(sweeper, change)[0], 0), choices
