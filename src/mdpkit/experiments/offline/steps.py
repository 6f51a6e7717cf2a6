"""A log's episodes, and policies in the log's own labels."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.learning.offline.estimate import as_logged
from mdpkit.learning.offline.logs import Observed
from mdpkit.models.building.arguments import start_distribution
from mdpkit.models.building.tables.table import text_of
from mdpkit.models.labels import Labels
from mdpkit.models.policies.actors import Uniform, actor_of, chances_of, is_mixture
from mdpkit.models.rows import Flags, Floats


def firsts(log: Observed) -> Flags:
    """Mark the steps that begin an episode: after an ending, a cut, or a jump between rows."""
    over = log.ended | log.cut
    return np.append(True, over[:-1] | (log.successor[:-1] != log.state[1:]))


def start_of(log: Observed, start: Any) -> tuple[Floats, int]:
    """Return the chance of starting in each state, and from how many episodes it was counted."""
    if start is None:
        counts = np.bincount(log.state[firsts(log)], minlength=len(log.states))
        return counts / counts.sum(), int(counts.sum())
    if isinstance(start, Mapping):
        start = {as_logged(state, log.states): chance for state, chance in start.items()}
    elif isinstance(start, str | int | tuple):
        start = as_logged(start, log.states)
    return np.asarray(start_distribution(Labels(log.states), start)), 0


def chances_in(log: Observed, policy: Any) -> Floats:
    """Return π(a | s) for the states that the log acts in. A last column is for unlogged actions.

    A file's labels are text, and a result's or a mapping's are matched to them as they print.
    """
    if policy is None:
        raise ModelError("A log does not say which actions are available, so give a policy.")
    mdp, actor = getattr(policy, "mdp", None), actor_of(policy, None, None)
    known = mdp.states if mdp is not None else getattr(actor, "entries", ())
    own = {text_of(state): state for state in known} | {state: state for state in known}
    codes = {text_of(action): code for code, action in enumerate(log.actions)}
    codes |= {action: code for code, action in enumerate(log.actions)}
    chances = np.zeros((len(log.states), len(log.actions) + 1))
    for place in np.unique(log.state).tolist():
        state = own.get(log.states[place], log.states[place])
        actions = log.actions if mdp is None or isinstance(actor, Uniform) else mdp.actions(state)
        entry = actor.decide(state, actions)
        named = list(entry.keys()) if is_mixture(entry) else [entry]
        for action, chance in zip(named, chances_of(entry, state, named), strict=True):
            chances[place, codes.get(action, codes.get(text_of(action), -1))] += chance
    return chances
