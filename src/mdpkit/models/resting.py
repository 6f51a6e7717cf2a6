"""States in which nothing more can happen."""

import numpy as np

from mdpkit.models.mdp import MDP
from mdpkit.models.rows import Flags


def resting_states(mdp: MDP) -> Flags:
    """Mark the states that no action leaves and that pay nothing, unless nothing else happens.

    They are how arrays, which give every state every action, say that the process is over.
    """
    rows, acting = mdp.rows, ~mdp.is_terminal
    first = rows.first_outcome[rows.first_pair]
    owners = np.repeat(np.arange(len(acting), dtype=np.uint32), np.diff(first))
    eventful = rows.successors != owners
    if mdp.outcome_rewards is None:
        eventful[rows.first_outcome[:-1]] |= rows.rewards != 0
    else:
        eventful |= mdp.outcome_rewards != 0
    resting = np.zeros(len(acting), bool)
    if eventful.any():
        resting[acting] = ~np.logical_or.reduceat(eventful, first[:-1][acting])
    return resting
