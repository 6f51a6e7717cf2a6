"""The best sum of rewards in a stored problem, with a discount or without."""

from typing import Any

import numpy as np

from mdpkit.models.mdp import MDP
from mdpkit.models.policies.policy import Policy
from mdpkit.models.rows import Floats
from mdpkit.planning.bellman.policies import mixed, with_pairs
from mdpkit.planning.bellman.problem import Answer, Problem
from mdpkit.planning.bellman.under_policy import under_policy
from mdpkit.planning.dispatch import optimise
from mdpkit.planning.goal import Goal
from mdpkit.planning.objectives.dead_ends import WithoutDeadEnds
from mdpkit.planning.objectives.semi_markov.discounted import discounted_problem, is_timed_discount
from mdpkit.planning.objectives.total.reduction import optimise_total
from mdpkit.runtime import memory_budget


def optimise_sum(mdp: Any, problem: Problem, goal: Goal, values: Floats | None = None) -> Answer:
    """Solve a model, or the `problem` of following a policy in it, perhaps from a guess."""
    if len(problem.rows.successors) > 1_000_000:
        memory_budget.require(
            (48 if mdp.discount < 1 else 120) * len(mdp.states) + 8 * len(problem.rows.rewards),
            f"Solving this model with {len(mdp.states):,} states",
            "Map it from a file (mmap=True), compute it on the fly, or share it out with MPI.",
        )
    safe = WithoutDeadEnds(problem)
    if mdp.discount == 1:
        return safe.lift(optimise_total(mdp, safe.problem, goal, values))
    if (n := len(mdp.states)) == len(problem.final_values):
        return safe.lift(optimise(safe.problem, goal, values))
    # A discount per unit of time has added a state in which to stop.
    found = safe.lift(
        optimise(safe.problem, goal, None if values is None else np.append(values, 0))
    )
    return Answer(found.values[:n], found.choices[:n], found.errors[:n], found.is_met)


def best_sum(mdp: MDP, goal: Goal, values: Floats | None = None) -> Answer:
    """Solve a stored model."""
    return optimise_sum(mdp, discounted_problem(mdp), goal, values)


def policy_sum(policy: Policy, goal: Goal, values: Floats | None = None) -> Answer:
    """Find a policy's values from its stored chain."""
    if not is_timed_discount(mdp := policy.mdp):
        chain = under_policy(policy)
    elif policy.is_deterministic:
        chain = with_pairs(discounted_problem(mdp), policy.choices[policy.choices >= 0])
    else:
        chain = mixed(discounted_problem(mdp), policy.weights)
    return optimise_sum(mdp, chain, goal, values)
