"""How often a policy of a stored model acts in each state."""

from typing import Any

import numpy as np

from mdpkit.models.policies.policy import Policy
from mdpkit.models.rows import Floats
from mdpkit.planning.bellman.policies import mixed
from mdpkit.planning.bellman.problem import Problem
from mdpkit.planning.evaluation.krylov import Krylov
from mdpkit.planning.goal import Goal
from mdpkit.planning.objectives.loops.flows import Flows, follow_flows, guides
from mdpkit.planning.objectives.semi_markov.average import EvenSteps
from mdpkit.planning.objectives.semi_markov.discounted import discounted_problem, with_stops
from mdpkit.planning.tuning import KRYLOV_STEPS
from mdpkit.runtime.rounding import EPSILON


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


def _roughly_balanced(chain: Problem, start: Floats, slack: float) -> Floats | None:
    """Return the visits from a start that is wrong by at most `slack` in all, if that is easy."""
    from scipy import sparse

    rows, n = chain.rows, len(start)
    moves = (
        chain.discount * rows.probabilities,
        rows.successors,
        rows.first_outcome[rows.first_pair],
    )
    arriving, krylov = sparse.csc_array(moves, (n, n)), Krylov()

    def extend(source: Floats, direction: Floats, image: Floats) -> None:
        direction[:] = guide(source)
        np.subtract(direction, arriving @ direction, out=image)

    found, imbalance = np.zeros(n), np.array(start)
    for guide in guides(chain.paying(-np.ones(len(rows.rewards)))):  # noqa: B007
        fall = 0.0
        while fall < 0.05:
            step, fall, _ = krylov.solve(extend, None, imbalance, slack / n, KRYLOV_STEPS)
            found += step
            imbalance = start + arriving @ found - found
            if np.abs(imbalance).sum() <= slack:
                return np.maximum(found, 0)
            if not np.abs(imbalance).sum() > 8 * EPSILON * np.abs(found).sum():
                return None
    return None


def visits(policy: Policy, start: Any, slack: float) -> Floats:
    """Return `expected_visits` from within `slack` of the start, and a huge number for inf."""
    if policy.mdp.discount < 1:
        chain = mixed(discounted_problem(policy.mdp), policy.weights)
        padded = np.pad(start, (0, chain.rows.n_states - len(start)))
        with np.errstate(all="ignore"):
            if (found := _roughly_balanced(chain, padded, slack)) is not None:
                return found[: len(start)]
    return np.minimum(expected_visits(policy, start), 1e100)


def step_frequencies(policy: Policy, start: Any) -> Floats:
    """Return the steps that are taken from each state per unit of time, in the long run."""
    steps = EvenSteps.under(policy)
    shares = follow_flows(steps.problem.rows, Goal(), "long_run", start).values
    return shares / steps.by_state(steps.times)
