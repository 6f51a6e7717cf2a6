"""The average reward of a model that is not stored, from stored ones with a few of its actions.

Each round solves the model that has the last policy's rows and the rows that would improve on it.
One sweep of the whole then bounds every gain by the largest entry of Th − h (Odoni 1969).
"""

import numpy as np

from mdpkit.models.rows import Floats, Ints
from mdpkit.models.unstored import UnstoredMDP
from mdpkit.planning.bellman.kinds import unstored_operator
from mdpkit.planning.bellman.operator import Sweep
from mdpkit.planning.bellman.policies import joined
from mdpkit.planning.bellman.problem import Answer, Problem
from mdpkit.planning.bellman.unstored import UnstoredOperator
from mdpkit.planning.bounds.scales import are_within
from mdpkit.planning.goal import Goal
from mdpkit.planning.methods.iteration import StoppingRule
from mdpkit.planning.objectives.average.multichain import optimise_average
from mdpkit.planning.search.modified_policy_iteration import Search
from mdpkit.runtime import memory_budget
from mdpkit.runtime.rounding import EPSILON, ROUND_UP

_NEARLY_ONE = 1 - 2.0**-14


def _promising(
    model: UnstoredOperator, answer: Answer, biases: Floats, tie: float
) -> tuple[Problem, Ints]:
    """Return the rows of the policy and of the actions that are best for it, and their pairs."""
    parts, pairs = zip(*model.near_best(answer.values, biases, answer.choices, tie), strict=True)
    size = sum(len(part.rows.successors) for part in parts)
    memory_budget.require(
        model.bytes_for(size),
        f"Storing the best actions' transitions in {len(biases):,} states",
        "Use solve with a discount near 1.",
    )
    return joined(parts), np.concatenate(pairs)


def nearly_undiscounted(mdp: UnstoredMDP, goal: Goal, values: Floats) -> tuple[Floats, Ints]:
    """Return good values and a policy for a discount near 1 if that is cheap; else one backup's."""
    model = unstored_operator(mdp.replace(discount=_NEARLY_ONE))
    with np.errstate(all="ignore"), goal.aiming_at(tol=None, share=1e-7):
        values, choices = model.first_guess(values, goal)
        np.copyto(values, model.final_values, where=choices < 0)
        if model.cost_of_rows:
            return Search(model, goal).run(model, values, choices, StoppingRule(model, goal))[:2]
    return values, choices


def optimise_unstored_average(mdp: UnstoredMDP, goal: Goal) -> tuple[Answer, Floats, bool] | None:
    """Do what `optimise_average` does; return None unless one gain is proved for all states."""
    model, n = unstored_operator(mdp.replace(discount=1)), len(mdp.states)
    memory_budget.require(
        model.bytes_for(n),
        f"The average reward of {n:,} states",
        "Use solve with a discount near 1.",
    )
    choices = nearly_undiscounted(mdp, goal, np.array(mdp.final_values))[1]
    if len(mdp.known_dead_ends):
        return None
    problem, pairs, tried = model.rows_of_policy(choices), choices[choices >= 0], set()
    goal.using("the best actions, stored")
    while True:
        tried.add(hash(pairs.tobytes()))
        with goal.finer(4):
            answer, biases, is_best = optimise_average(problem, goal)
        answer = answer._replace(choices=np.append(pairs, -1)[answer.choices])
        if goal.exhausted() or not np.isfinite(biases).all():
            break
        known = pairs
        problem, pairs = _promising(model, answer, biases, 2 * float(answer.errors.max()))
        if hash(pairs.tobytes()) in tried or np.isin(pairs, known).all():
            break
    above = model.applied(Sweep.ABOVE, biases, answer.choices) - biases
    top = above.max() + EPSILON * np.abs(above).max()
    errors = np.where(choices < 0, 0, np.maximum(answer.errors, (top - answer.values) * ROUND_UP))
    is_met = are_within(errors, answer.values, goal)
    if not (is_met or goal.exhausted()):
        return None
    return answer._replace(errors=np.nan_to_num(errors, nan=np.inf), is_met=is_met), biases, is_best
