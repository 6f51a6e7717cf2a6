"""The best sum of rewards in a stored problem, with a discount or without."""

from typing import Any

from mdpkit.models.rows import Floats
from mdpkit.planning.bellman.problem import Answer, Problem
from mdpkit.planning.dispatch import optimise
from mdpkit.planning.goal import Goal
from mdpkit.planning.objectives.dead_ends import WithoutDeadEnds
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
    return safe.lift(optimise(safe.problem, goal, values))
