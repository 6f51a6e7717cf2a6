"""ε-soft policies, as the ordinary policies of a model that sometimes overrules the agent."""

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.models.building.dead_ends import refuse_dead_ends
from mdpkit.models.mdp import MDP
from mdpkit.models.rows import gather
from mdpkit.planning.bellman.policies import mixing
from mdpkit.planning.bellman.problem import Problem

MOST_TRANSITIONS = 200_000_000


def softened(mdp: MDP, epsilon: float) -> Problem:
    """Return the problem in which, with probability ε, a random action replaces the chosen one.

    Its pairs keep their numbers (Sutton and Barto, section 5.4).
    """
    refuse_dead_ends(mdp, "An ε-soft policy takes every action, so remove those that lead there.")
    first_pair = mdp.rows.first_pair
    counts, owners = np.diff(first_pair), mdp.rows.pair_states()
    if (size := counts @ np.diff(mdp.rows.first_outcome[first_pair])) > MOST_TRANSITIONS:
        raise ModelError(
            f"With epsilon_soft, each action takes on the outcomes of all its state's actions: "
            f"{size:,} transitions here, and the limit is {MOST_TRANSITIONS:,}."
        )
    groups, taken = gather(first_pair, owners)
    chosen = np.repeat(np.arange(len(owners)), np.diff(groups))
    weights = epsilon / counts[owners[taken]] + (1 - epsilon) * (taken == chosen)
    return mixing(Problem.of(mdp), first_pair, groups, taken, weights)
