"""Results as plain data, which `json` can write."""

from itertools import islice
from typing import Any

import numpy as np

from mdpkit.models.labels import Labels
from mdpkit.models.mdp import MDP
from mdpkit.models.policies.policy import Policy


def keys(labels: Labels) -> list[str]:
    """Return labels as the keys of a JSON object; as `repr`, if 1 and "1" are both among them."""
    texts = list(map(str, labels))
    return texts if len(set(texts)) == len(texts) else list(map(repr, labels))


def by_state(names: list[str], entries: Any) -> dict[str, Any]:
    """Return a list or array over the states, keyed by their names."""
    return dict(zip(names, entries if isinstance(entries, list) else entries.tolist(), strict=True))


def chosen_actions(mdp: Any, choices: np.ndarray) -> list[Any]:
    """Return the action of each of some pairs, and None for −1."""
    actions = np.full(len(choices), None)
    actions[choices >= 0] = mdp.action_labels.take(mdp.pair_actions[choices[choices >= 0]])
    return list(actions.tolist())


def policy_entries(policy: Policy) -> list[Any]:
    """Return each state's action or mixture of actions, and None for a terminal state."""
    mdp = policy.mdp
    if policy.is_deterministic:
        return chosen_actions(mdp, policy.choices)
    if not isinstance(mdp, MDP):
        mixtures = map(policy.probabilities, mdp.states)
        return [{str(action): p for action, p in x.items()} or None for x in mixtures]
    used, names = np.flatnonzero(policy.weights), keys(mdp.action_labels)
    codes = mdp.pair_actions[used].tolist()
    entries = zip(map(names.__getitem__, codes), policy.weights[used].tolist(), strict=True)
    counts = np.diff(np.searchsorted(used, mdp.rows.first_pair)).tolist()
    return [dict(islice(entries, count)) or None for count in counts]
