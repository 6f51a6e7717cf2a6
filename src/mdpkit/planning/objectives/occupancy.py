"""How often a policy of a stored model acts in each state."""

from typing import Any

import numpy as np

from mdpkit.models.policies.policy import Policy
from mdpkit.models.rows import Floats
from mdpkit.planning.bellman.policies import mixed
from mdpkit.planning.goal import Goal
from mdpkit.planning.objectives.loops.flows import Flows, follow_flows
from mdpkit.planning.objectives.semi_markov.average import EvenSteps
from mdpkit.planning.objectives.semi_markov.discounted import discounted_problem, with_stops


class _Visits(Flows):
    def until_settled(self, start: Floats) -> Floats:
        """Return the expected visits to each state; inf where the chain may stay for ever."""
        transient = ~self.graph.terminal & ~self.classes.inside
        found = self._visits(self._numbers(start), transient)[0]
        entered = self.classes.inside & (self._totals(start + self._arrivals(found)) > 0)
        return np.where(entered, np.inf, found).astype(float)


def expected_visits(policy: Policy, start: Any) -> Floats:
    """Return the discounted number of steps taken from each state: x = start + γPᵀx."""
    chain, n = mixed(discounted_problem(policy.mdp), policy.weights), len(start)
    if chain.discount < 1:
        chain = with_stops(chain, chain.discount, 1 - np.longdouble(chain.discount))
    with np.errstate(all="ignore"):
        padded = np.pad(start, (0, chain.rows.n_states - n))
        return _Visits(chain.rows, Goal()).until_settled(padded)[:n]


def visits(policy: Policy, start: Any) -> Floats:
    """Return `expected_visits`, with a huge number in place of inf."""
    return np.minimum(expected_visits(policy, start), 1e100)


def step_frequencies(policy: Policy, start: Any) -> Floats:
    """Return the steps that are taken from each state per unit of time, in the long run."""
    steps = EvenSteps.under(policy)
    shares = follow_flows(steps.problem.rows, Goal(), "long_run", start).values
    return shares / steps.by_state(steps.times)
