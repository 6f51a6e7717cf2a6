"""Modified policy iteration by sweeps alone, on one process or on many in step."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from mdpkit.compiling import kernel
from mdpkit.models.rows import Floats, Ints
from mdpkit.planning.bellman.problem import Goal
from mdpkit.planning.bellman.sweeps import EPSILON, Change, Sweeper, combined
from mdpkit.planning.bounds.certificate import span_bound
from mdpkit.planning.engine import wanted_residual
from mdpkit.planning.large.checkpoints import Checkpoint
from mdpkit.planning.search.modified_policy_iteration import IterativeSolver
from mdpkit.runtime import progress
from mdpkit.runtime.ranks import Ranks

#: A policy is swept at most this many times before it is improved again.
MOST_FOLLOWS = 40

#: The share of the old values that is kept, once a policy's sweeps prove slow.
DAMPING = 0.3

#: Unless the caller sets a limit, a solve gives up once it has made `TRIAL` sweeps and looks like
#: needing more than `MOST_SWEEPS`. With a discount of at most 0.9999, none does.
TRIAL, MOST_SWEEPS = 4000, 1_000_000


@dataclass
class SharedGoal(Goal):
    """A goal whose clock is read only when the ranks meet, so that all stop at the same sweep."""

    is_late: bool = field(default=False, init=False)
    #: The sweeps that would be needed, once that is known to be too many.
    needed: float = field(default=0, init=False)

    def exhausted(self) -> bool:
        too_many = self.iterations >= (self.max_iterations or math.inf)
        return too_many or self.is_late or self.needed > 0


class SharedSweeper(Sweeper):
    """Sweeps this rank's states, and then gives every rank all the new values.

    Rank r owns the states ``bounds[r]:bounds[r + 1]``, and only it knows their choices.
    """

    checkpoint: Checkpoint | None = None

    def __init__(self, own: Sweeper, ranks: Ranks, bounds: Sequence[int], goal: SharedGoal) -> None:
        self.own, self.ranks, self.bounds, self.goal = own, ranks, bounds, goal
        self.problem, self.allowance = own.problem, own.allowance
        self.sweeps, self._bound = 0, math.inf
        self._mark = TRIAL // 4, math.inf

    def _share(self, change: Change, new_values: Floats) -> Change:
        own, goal = self.own, self.goal
        facts = tuple(change), own.allowance, own.problem.reward_error, Goal.exhausted(goal)
        changes, allowances, errors, lateness = zip(
            *self.ranks.share(new_values, self.bounds, facts), strict=True
        )
        self.allowance, goal.is_late = max(allowances), any(lateness)
        self.problem = self.problem._replace(reward_error=max(errors))
        self.sweeps += 1
        if self.checkpoint:
            self.checkpoint.offer(new_values.view)
        note = f"sweep {self.sweeps:,}, error bound {self._bound:.1e}"
        progress.report("solving", goal.iterations, note=note)
        return combined(changes)

    def follow(self, values: Floats, new_values: Floats, choices: Ints) -> Change:
        return self._share(self.own.follow(values, new_values, choices), new_values)

    def backup(self, values: Floats, new_values: Floats, choices: Ints) -> Change:
        change = self._share(self.own.backup(values, new_values, choices), new_values)
        self._bound, goal = span_bound(self, change)[1], self.goal
        if self.sweeps >= 2 * self._mark[0] and not (goal.time_limit or goal.max_iterations):
            self._forecast(change)
        return change

    def _forecast(self, change: Change) -> None:
        (then, before), span = self._mark, change.most - change.least
        self._mark, wanted = (self.sweeps, span), wanted_residual(self, self.goal, change)
        if self.sweeps >= TRIAL and 0 < wanted < span and before:
            rate = min((span / before) ** (1 / (self.sweeps - then)), self.problem.discount)
            needed = self.sweeps + (math.log(wanted / span) / math.log(rate) if rate else 0)
            self.goal.needed = needed if needed > MOST_SWEEPS else 0


@kernel
def _damp(old: Floats, new: Floats) -> None:
    for state in range(len(new)):
        new[state] += DAMPING * (old[state] - new[state])


class SweepingSolver(IterativeSolver):
    """Searches without the methods that need all of a policy's rows in one place."""

    def __init__(self, sweeper: SharedSweeper) -> None:
        super().__init__(sweeper.problem, sweeper.goal)
        # This depends on a rank's own rows, and all ranks must take the same path.
        self._many_actions = False

    def _advance(  # type: ignore[override]
        self, sweeper: Sweeper, values: Floats, choices: Ints, _: Ints, slack: float, *more: Any
    ) -> None:
        old, new, damped = np.empty(len(values)), values, False
        spans: list[float] = []
        while len(spans) < MOST_FOLLOWS:
            damped = damped or (len(spans) > 3 and spans[-1] > 0.6 * spans[-4])
            if damped:
                # The chain may be nearly periodic, and then values swing until they are damped.
                _damp(old, new)
            old, new = new, old
            change = sweeper.follow(old, new, choices)
            spans.append(span := change.most - change.least)
            if not span > max(slack, 8 * EPSILON * change.size) or self.goal.exhausted():
                break
        # A constant in the residual is something that sweeps would shrink only by γ each.
        constant = span < change.largest / 2
        np.add(new, span_bound(sweeper, change)[0] if constant else 0.0, out=values)


def search(sweeper: SharedSweeper, values: Floats, choices: Ints) -> tuple[Floats, float]:
    """Return values and their error bound, and leave their policy in `choices`.

    Terminal states get the shift of the others, which the caller must undo.
    """
    goal, solver, previous = sweeper.goal, SweepingSolver(sweeper), math.inf
    wanted = partial(wanted_residual, sweeper, goal)
    while True:
        values, choices, change = solver.search(sweeper, values, choices, wanted)
        shift, bound = span_bound(sweeper, change)
        rounding = span_bound(sweeper, change._replace(least=0.0, most=0.0))[1]
        size = max(abs(float(values.max()) + shift), abs(float(values.min()) + shift))
        met = bound <= goal.target(size / (1 + 1e-6))
        if met or goal.exhausted() or not 1.05 * rounding < bound < previous:
            values += shift
            return values, bound
        previous = bound
