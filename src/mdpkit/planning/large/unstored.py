"""The best sum of rewards in a model that is not stored, from its operator, in one process."""

from typing import Any

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.models.rows import Floats, Ints
from mdpkit.models.unstored import UnstoredMDP
from mdpkit.planning.bellman.kinds import from_stored
from mdpkit.planning.bellman.operator import Sweep
from mdpkit.planning.bellman.problem import Answer, Problem
from mdpkit.planning.bellman.unstored import AbandonedSweepError, UnstoredOperator
from mdpkit.planning.bounds.certificate import span_bound
from mdpkit.planning.first_values import given_values
from mdpkit.planning.goal import Goal
from mdpkit.planning.graphs.proper_policies import can_stop
from mdpkit.planning.large.checkpoints import Checkpoint
from mdpkit.planning.large.sweeping import BYTES_PER_STATE
from mdpkit.planning.methods.iteration import iterate
from mdpkit.planning.objectives.average.unstored import nearly_undiscounted
from mdpkit.planning.objectives.sums import optimise_sum
from mdpkit.runtime import memory_budget


def check_room(mdp: UnstoredMDP) -> None:
    """Raise unless sweeps can solve a model in the memory that there is."""
    memory_budget.require(
        BYTES_PER_STATE * len(mdp.states),
        f"Solving a model with {len(mdp.states):,} states",
        "Use fewer states, or learn with features=, which needs no memory for each.",
    )


def _discounted(
    mdp: UnstoredMDP, model: UnstoredOperator, goal: Goal, values: Floats, choices: Ints
) -> Answer:
    goal.using("modified policy iteration")
    model.hurried_by = goal
    try:
        return model.lift(iterate(model, goal, values, choices))
    except AbandonedSweepError as late:
        values, choices, bound = late.values, late.choices, np.inf
        if late.change is not None:
            values = np.where(
                choices < 0, model.final_values, values + late.change.shift(mdp.discount)
            )
            bound = span_bound(model, late.change)
        return model.lift(Answer(values, choices, np.where(choices < 0, 0, bound)))


def _total(
    mdp: UnstoredMDP, model: UnstoredOperator, goal: Goal, values: Floats, choices: Ints
) -> Answer:
    """Sweeps prove a total if the best policy ends and every loop loses. Else the graph must."""
    values, choices = nearly_undiscounted(mdp, goal, values)
    model.applied(Sweep.FOLLOW, values, choices)
    if (found := model.policy_rows(choices)) and can_stop(found[0].rows, found[1]).all():
        goal.using("modified policy iteration")
        answer = model.lift(iterate(model, goal, values, choices))
        if answer.is_met or goal.exhausted():
            return answer
    stored, goal.keep = mdp.stored(), None
    return from_stored(mdp, stored, optimise_sum(stored, Problem.of(stored), goal))


def optimise_unstored(
    mdp: UnstoredMDP,
    model: UnstoredOperator,
    goal: Goal,
    initial: Any,
    checkpoint: Checkpoint | None = None,
) -> Answer:
    """Solve a model, or follow a policy in it, whichever of the two `model` is the operator of."""
    if mdp.discount == 1 and not model.cost_of_rows:
        raise ModelError(
            "Sweeps of a computed model need a discount below 1. For a total reward, use "
            "solve_horizon, or solve model.stored()."
        )
    guess = checkpoint.open(mdp, model.checksum()) if checkpoint else None
    if guess is None:
        guess = np.array(mdp.final_values) if initial is None else given_values(mdp, initial)
    goal.keep = checkpoint.offer if checkpoint else None
    with np.errstate(all="ignore"):
        values, choices = model.first_guess(guess, goal)
        del guess
        np.copyto(values, model.final_values, where=choices < 0)
        answer = (_total if mdp.discount == 1 else _discounted)(mdp, model, goal, values, choices)
    if checkpoint:
        checkpoint.write(answer.values)
    return answer
