"""A policy's gains and biases with true bounds, from totals until it returns to one state.

Each recurrent class has a home. Its gain is the reward between two visits there, over the steps
between them (the renewal-reward theorem). So every bound here is that of a stopping problem.
"""

from functools import cached_property

import numpy as np

from mdpkit.models.rows import Flags, Floats, make_rows
from mdpkit.planning import tuning
from mdpkit.planning.bellman.policies import with_pairs
from mdpkit.planning.bellman.problem import Problem
from mdpkit.planning.dispatch import optimise
from mdpkit.planning.goal import RELATIVE_TOLERANCE, Goal
from mdpkit.planning.objectives.loops.flows import Flows, follow_flows
from mdpkit.results.text import Bounded
from mdpkit.runtime.rounding import EPSILON, ROUND_UP

#: The totals are this much more accurate than the goal, which leaves room for their ratios.
FINER = 50


def until_home(problem: Problem, homes: Flags) -> Problem:
    """Return the problem that stops on entering a home. Each gets a new last, terminal state."""
    rows, n, count = problem.rows, len(homes), int(homes.sum())
    targets = np.where(homes, n - 1 + np.cumsum(homes), np.arange(n))
    first_pair = np.pad(rows.first_pair, (0, count), "edge")
    cut = make_rows(first_pair, rows.first_outcome, targets[rows.successors], *rows[3:5])
    return Problem(cut, 1.0, np.pad(problem.final_values, (0, count)), problem.reward_error)


class Renewal:
    """A chain, which has at most one pair for each state, seen as cycles from its homes."""

    def __init__(self, chain: Problem, goal: Goal) -> None:
        self.chain, self.goal, self.n = chain, goal, len(chain.final_values)
        flows = Flows(chain.rows, goal)
        self.graph, self.classes, inside = flows.graph, flows.classes, flows.classes.inside
        shares = None
        if self.n <= tuning.DIGITS_STATES:
            with goal.aiming_at(tol=1e-3 / self.n):
                shares = follow_flows(chain.rows, goal, "long_run", inside / self.n).values
        self.homes = flows.busiest(inside, shares) if inside.any() else inside
        self._cut, self._home_of = until_home(chain, self.homes), np.arange(self.n)
        self._home_of[self.classes.leaders[self.homes]] = np.flatnonzero(self.homes)
        self._home_of = self._home_of[self.classes.leaders]

    def _total(self, paid: Bounded, among: Flags, ends: Floats | None = None) -> Bounded:
        """Return the sum of what each step pays until a home, an end, or a state not `among`."""
        pairs, owners = np.flatnonzero(self.graph.pairs_of(among)), self.graph.owners
        errors = paid.errors[owners] if paid.errors.any() else None
        problem = with_pairs(self._cut.paying(paid.values[owners], ends, errors), pairs)
        if not np.isfinite(np.add(*paid)[among]).all():
            return Bounded(np.zeros(self.n), np.where(among, np.inf, 0))
        with self.goal.aiming_at(tol=None, share=RELATIVE_TOLERANCE / FINER, keep=None):
            values, _, errors, _ = optimise(problem, self.goal, None, problem.first_pairs())
        return Bounded(values[: self.n], errors[: self.n])

    @cached_property
    def _steps(self) -> Bounded:
        return self._total(Bounded(np.ones(self.n), np.zeros(self.n)), self.classes.inside)

    def class_means(self, paid: Bounded) -> Bounded:
        """Return the long-run mean of a number for each state, in each class; and 0 outside."""
        inside, homes = self.classes.inside, self._home_of
        (total, error), (steps, slip) = self._total(paid, inside), self._steps
        means = np.where(inside, (total / steps)[homes], 0)
        errors = (error[homes] + np.abs(means) * slip[homes]) / np.fmax(steps - slip, 1)[homes]
        errors = np.where(inside, errors + EPSILON * np.abs(means), 0) * ROUND_UP
        return Bounded(means, np.where(np.isfinite(means + errors), errors, np.inf))

    def means(self, paid: Bounded) -> Bounded:
        """Return the long-run mean of a number for each state, from each state."""
        found, transient = self.class_means(paid), ~self.classes.inside & ~self.graph.terminal
        if not transient.any() or not self.homes.any():
            return found
        if self.homes.sum() == 1 and not self.graph.terminal.any():
            return Bounded(*(np.full(self.n, x[self.homes][0]) for x in found))
        if not np.isfinite(found.errors).all():
            return Bounded(found.values, np.where(transient, np.inf, found.errors))
        nothing = Bounded(np.zeros(self.n), np.zeros(self.n))
        means, errors = (
            self._total(nothing, transient, np.append(x, x[self.homes])) for x in found
        )
        return Bounded(means.values, (means.errors + errors.values + errors.errors) * ROUND_UP)

    def per_state(self, numbers: Floats | float) -> Floats:
        """Return the number of each state's pair, or 0."""
        whole = np.zeros(self.n)
        whole[self.graph.owners] = numbers
        return whole

    @cached_property
    def rewards(self) -> Bounded:
        """What a step from each state pays."""
        return Bounded(self.per_state(self.chain.rows.rewards), self.per_state(self.chain.doubts))

    def biases(self, gains: Bounded) -> Bounded:
        """Return h = the total of r − g until home, less its long-run mean."""
        (rewards, doubts), acting = self.rewards, ~self.graph.terminal
        doubts = doubts + gains.errors + 4 * EPSILON * (np.abs(rewards) + np.abs(gains.values))
        totals = self._total(
            Bounded(rewards - gains.values, doubts), acting, self._cut.final_values
        )
        totals.values[self.homes] = totals.errors[self.homes] = 0
        offsets = self.means(totals)
        biases = totals.values - offsets.values
        errors = (totals.errors + offsets.errors + EPSILON * np.abs(biases) * acting) * ROUND_UP
        return Bounded(biases, np.where(np.isfinite(biases + errors), errors, np.inf))
