"""The best sum of rewards in a model that is not stored, from its operator, in one process."""

from typing import Any

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.models.unstored import UnstoredMDP
from mdpkit.planning.bellman.problem import Answer
from mdpkit.planning.bellman.unstored import UnstoredOperator
from mdpkit.planning.first_values import given_values
from mdpkit.planning.goal import Goal
from mdpkit.planning.large.checkpoints import Checkpoint
from mdpkit.planning.large.sweeping import BYTES_PER_STATE
from mdpkit.planning.methods.iteration import iterate
from mdpkit.runtime import memory_budget


def check_room(mdp: UnstoredMDP) -> None:
    """Raise unless sweeps can solve a model in the memory that there is."""
    if mdp.discount == 1:
        raise ModelError(
            "Sweeps of a model that is not stored need a discount below 1. For a total reward, use "
            "solve_horizon, or solve model.stored()."
        )
    memory_budget.require(
        BYTES_PER_STATE * len(mdp.states),
        f"Solving a model with {len(mdp.states):,} states",
        "Use fewer states, or learn with features=, which needs no memory for each.",
    )


def optimise_unstored(
    mdp: UnstoredMDP,
    model: UnstoredOperator,
    goal: Goal,
    initial: Any,
    checkpoint: Checkpoint | None = None,
) -> Answer:
    """Solve a model, or follow a policy in it, whichever of the two `model` is the operator of."""
    guess = checkpoint.open(mdp, model.checksum()) if checkpoint else None
    if guess is None:
        guess = np.array(mdp.final_values) if initial is None else given_values(mdp, initial)
    goal.keep = checkpoint.offer if checkpoint else None
    with np.errstate(all="ignore"):
        values, choices = model.first_guess(guess, goal)
        del guess
        np.copyto(values, model.final_values, where=choices < 0)
        goal.using("modified policy iteration")
        answer = iterate(model, goal, values, choices)
    if checkpoint:
        checkpoint.write(answer.values)
    return model.lift(answer)
