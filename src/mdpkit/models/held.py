"""The stored copy of a model, for the work that only stored models can do."""

from typing import Any

from mdpkit.models.kinds import check_known
from mdpkit.models.mdp import MDP
from mdpkit.models.policies.policy import Policy
from mdpkit.models.unstored import UnstoredMDP


def held(mdp: Any) -> MDP:
    """Return a model as an `MDP`. One that is not stored keeps its copy for next time."""
    check_known(mdp)
    if isinstance(mdp, MDP):
        return mdp
    if vars(mdp).get("_held", [None])[0] is not mdp:
        vars(mdp)["_held"] = mdp, mdp.if_small or mdp.stored()
    return vars(mdp)["_held"][1]  # type: ignore[no-any-return]


def held_policy(mdp: Any, rule: Any) -> Policy:
    """Return a policy of a model, in any form, as one of its stored copy."""
    return policy_in(held(mdp), Policy.of(mdp, rule))


def held_chain(policy: Any) -> Policy:
    """Return a policy as one of a stored model. For a large one, that has only its pairs."""
    mdp = policy.mdp
    if (
        isinstance(mdp, MDP)
        or mdp.if_small
        or (not policy.is_deterministic and policy.matrix is None)
    ):
        return held_policy(mdp, policy)
    if vars(mdp).get("_chain", [None])[0] is not policy:
        vars(mdp)["_chain"] = policy, policy_in(mdp.stored_with(policy.pairs_taken()), policy)
    return vars(mdp)["_chain"][1]  # type: ignore[no-any-return]


def policy_in(stored: MDP, policy: Any) -> Policy:
    """Return a policy as one of a stored copy of its model."""
    if stored is (mdp := policy.mdp):
        return Policy.of(stored, policy)
    pairs = mdp.pairs_of(stored)
    if not policy.is_deterministic:
        return Policy.from_weights(stored, policy.weights_in(stored.rows, pairs))
    rows = pairs.searchsorted(policy.choices).clip(0, len(pairs) - 1)
    if ((pairs[rows] != policy.choices) & (policy.choices >= 0)).any():
        return Policy.of(stored, policy)
    return Policy.from_choices(stored, rows * (policy.choices >= 0) - (policy.choices < 0))


def held_if_timed(mdp: Any) -> Any:
    """Return a model as planning needs it: stored, if it has durations or rates."""
    is_timed = isinstance(mdp, UnstoredMDP) and mdp.timing is not None
    return held(mdp) if is_timed else mdp


def policy_for(mdp: Any, rule: Any) -> Policy:
    """Return a policy of `held_if_timed(mdp)`."""
    return Policy.of(mdp, rule) if held_if_timed(mdp) is mdp else held_policy(mdp, rule)
