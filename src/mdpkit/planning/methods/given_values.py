"""Bounding the error of values and a policy that come from elsewhere."""

import numpy as np

from mdpkit.models.rows import Floats, Ints
from mdpkit.planning import tuning
from mdpkit.planning.bellman.problem import Problem
from mdpkit.planning.bellman.progress import LEAST_SLACK, Slack
from mdpkit.planning.bellman.stored import StoredOperator
from mdpkit.planning.bounds.enclosure import Enclosure, Solver
from mdpkit.planning.goal import SMALLEST_SCALE, Goal
from mdpkit.planning.graphs.proper_policies import can_stop
from mdpkit.planning.search.modified_policy_iteration import Search
from mdpkit.planning.search.policy_iteration import ExactSolver
from mdpkit.runtime.rounding import ROUND_UP, UNDERFLOW


def certify(problem: Problem, values: Floats, choices: Ints) -> Floats:
    """Return, for each state, a bound on |value − V*| and |value − V^π|, for any values and policy.

    The bounds are close to the true errors. They are infinite for a policy that may never stop.
    """
    choices, values = problem.checked_policy(choices), np.asarray(values, float)
    wrong_ends = np.where(choices < 0, np.abs(values - problem.final_values), 0)
    improper = problem.discount == 1 and not can_stop(problem.rows, choices).all()
    if improper or not np.isfinite(values).all():
        return np.where(choices < 0, wrong_ends, np.inf)
    if not len(problem.rows.rewards):
        return wrong_ends
    with np.errstate(all="ignore"):
        model, small = StoredOperator(problem), len(values) <= tuning.EXACT_STATES
        values = np.where(choices < 0, problem.final_values, values)
        solver: Solver = ExactSolver(Goal()) if small else Search(model, Goal())
        enclosure = Enclosure(problem, values, solver)
        own = np.append(np.abs(enclosure.deltas) + enclosure.etas, 0)[choices]
        if not own.any() and (enclosure.deltas + enclosure.etas).max() <= 0:
            return wrong_ends * ROUND_UP  # Values of exactly 0 leave no room for any slack.
        slack: Slack = 0.0 if small else float(own.max()) / 4 + UNDERFLOW
        sizes = model.sizes(values, choices) + SMALLEST_SCALE
        if not small and (share := (own / sizes).max()) < 1e-6:
            slack = np.minimum(slack, share / 4 * sizes + LEAST_SLACK)
        errors = np.maximum(enclosure.above(choices, slack)[0], enclosure.below(choices, slack))
    return np.where(choices < 0, wrong_ends, np.maximum(errors, 0)) * ROUND_UP
