"""One state of a large model, as a small model of its own."""

import numpy as np

from mdpkit.models.labels import Labels
from mdpkit.models.mdp import MDP
from mdpkit.models.rows import Ints, frozen, make_rows
from mdpkit.models.unstored import Model


def neighbourhood(mdp: Model, index: int) -> tuple[MDP, Ints]:
    """Return a model whose state 0 has a state's actions, and the state that each stands for.

    Every outcome leads to a terminal state of its own.
    """
    if isinstance(mdp, MDP):
        rows = mdp.rows.part(index, index + 1)
        actions = mdp.pair_actions[slice(*mdp.rows.first_pair[index : index + 2])]
    else:
        rows, pairs, _ = mdp.rows_of(index)
        actions = mdp.pair_actions[pairs]
    places = np.append(index, rows.successors).astype(np.int64)
    first_pair = np.append(0, np.full(len(places), len(actions)))
    small = make_rows(first_pair, rows.first_outcome, np.arange(1, len(places)), *rows[3:5])
    labels = Labels(range(len(places))), mdp.action_labels
    codes, ends = frozen(actions, np.int32), frozen(np.zeros(len(places)), float)
    return MDP(*labels, small, codes, None, ends, mdp.discount, mdp.minimize), places
