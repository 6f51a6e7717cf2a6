"""Actions that are random mixtures of a model's own."""

import numpy as np

from mdpkit.models.building.expectation import weighted_means
from mdpkit.models.mdp import MDP
from mdpkit.models.rows import Floats, Ints, gather, make_rows
from mdpkit.planning.bellman.problem import Problem
from mdpkit.planning.bellman.sweeps import EPSILON


def mixing(mdp: MDP, first_pair: Ints, groups: Ints, pairs: Ints, weights: Floats) -> Problem:
    """Return the problem whose pair k mixes ``pairs[groups[k]:groups[k + 1]]`` by their weights."""
    rows = mdp.rows
    starts, outcomes = gather(rows.first_outcome, pairs)
    probabilities = rows.probabilities[outcomes] * np.repeat(weights, np.diff(starts))
    rewards = weighted_means(groups, weights, rows.rewards[pairs])
    sizes = np.add.reduceat(weights * np.abs(rows.rewards[pairs]), groups[:-1])
    mixed = make_rows(first_pair, starts[groups], rows.successors[outcomes], probabilities, rewards)
    return Problem(mixed, mdp.discount, mdp.final_values, (np.diff(groups) + 4) * EPSILON * sizes)
