"""The Markov chain that a policy makes of a model, stored or not."""

from typing import Any

import numpy as np

from mdpkit.models.mdp import MDP
from mdpkit.models.policies.policy import Policy
from mdpkit.planning.bellman.kinds import following
from mdpkit.planning.bellman.operator import Sweep
from mdpkit.planning.bellman.policies import mixed, with_pairs
from mdpkit.planning.bellman.problem import Problem
from mdpkit.runtime import memory_budget


def _on_stored(policy: Any, small: MDP) -> Policy:
    """Return a policy as one of its model's stored copy."""
    pairs = policy.mdp.pairs_of(small)
    if not policy.is_deterministic:
        return Policy.from_weights(small, policy.weights_in(small.rows, pairs))
    if len(missing := np.setdiff1d(policy.choices[policy.choices >= 0], pairs)):
        state = small.states[int(missing[0]) // len(small.action_labels)]
        small.pair(state, policy.mdp.action_of(missing[0]))
    rows = np.searchsorted(pairs, policy.choices)
    return Policy.from_choices(small, np.where(policy.choices < 0, -1, rows))


def under_policy(policy: Any) -> Problem:
    """Return the problem in which each state's one action is to follow the policy."""
    mdp = policy.mdp
    if not isinstance(mdp, MDP):
        if small := mdp.if_small:
            return under_policy(_on_stored(policy, small))
        model = following(policy)
        model.applied(Sweep.FOLLOW, np.zeros(len(mdp.states)), choices := policy.first_choices())
        memory_budget.require(
            model.bytes_for(),
            f"Storing this policy's transitions in {len(mdp.states):,} states",
            "Use evaluate with a discount below 1, or simulate.",
        )
        return model.rows_of_policy(choices)
    if policy.is_deterministic:
        return with_pairs(Problem.of(mdp), policy.choices[policy.choices >= 0])
    return mixed(Problem.of(mdp), policy.weights)
