"""The operator of each kind of model. This is the one place in planning that names the kinds."""

from typing import Any

import numpy as np

from mdpkit.models.factored.model import FactoredMDP
from mdpkit.models.mdp import MDP
from mdpkit.models.rows import Ints
from mdpkit.models.unstored import Model, UnstoredMDP
from mdpkit.planning.bellman.cheapest import operator_for
from mdpkit.planning.bellman.computed import ComputedOperator, PolicyOperator
from mdpkit.planning.bellman.factored import FactoredOperator
from mdpkit.planning.bellman.factored_policy import FactoredMixtureOperator, FactoredPolicyOperator
from mdpkit.planning.bellman.operator import Operator
from mdpkit.planning.bellman.problem import Answer, Problem
from mdpkit.planning.bellman.stored import StoredOperator
from mdpkit.planning.bellman.unstored import UnstoredOperator


def unstored_operator(mdp: Any) -> UnstoredOperator:
    """Return the Bellman operator of a model that is not stored."""
    return FactoredOperator(mdp) if isinstance(mdp, FactoredMDP) else ComputedOperator(mdp)


def following(policy: Any) -> UnstoredOperator:
    """Return the operator of such a model, if each state's one action is to follow a policy."""
    if not isinstance(policy.mdp, FactoredMDP):
        return PolicyOperator(policy)
    return (FactoredPolicyOperator if policy.is_deterministic else FactoredMixtureOperator)(policy)


def operator_of(mdp: Model, may_skip: bool = True) -> Operator:
    """Return any model's Bellman operator. Ceilings on Q need values that are all finite."""
    if isinstance(mdp, MDP):
        return (operator_for if may_skip else StoredOperator)(Problem.of(mdp))
    return unstored_operator(mdp)


def first_pairs(mdp: Model) -> Ints:
    """Return the number of each state's first pair, and then the count of pairs."""
    if isinstance(mdp, MDP):
        return mdp.rows.first_pair
    return np.arange(len(mdp.states) + 1) * len(mdp.action_labels)


def from_stored(mdp: UnstoredMDP, stored: MDP, answer: Answer) -> Answer:
    """Turn an answer to a model's stored copy into one to the model itself."""
    return answer._replace(choices=np.append(mdp.pairs_of(stored), -1)[answer.choices])
