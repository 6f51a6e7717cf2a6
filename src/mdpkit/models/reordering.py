"""The same model with its states in another order."""

from collections.abc import Hashable, Sequence
from dataclasses import fields, replace
from typing import Any

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.models.labels import counted_or_listed
from mdpkit.models.layout import Layout
from mdpkit.models.mdp import MDP
from mdpkit.models.rows import Ints, frozen, gather, make_rows


def reordered(mdp: MDP, states: Sequence[Hashable]) -> MDP:
    """Return a model with the same meaning whose states are listed as `states`, or raise."""
    labels = counted_or_listed(states, "state")
    if labels == mdp.states:
        return mdp
    order = np.array([mdp.states.index(state) for state in labels], np.int64)
    if len(labels) < len(mdp.states):
        extra = next(state for state in mdp.states if state not in labels)
        raise ModelError(f"The model also has the state {extra!r}.")
    rows, places = mdp.rows, np.argsort(order)
    first_pair, pairs = gather(rows.first_pair, order)
    first_outcome, outcomes = gather(rows.first_outcome, pairs)
    moved = places[rows.successors[outcomes]], rows.probabilities[outcomes], rows.rewards[pairs]

    def taken(array: Any, positions: Ints) -> Any:
        return None if array is None else frozen(array[positions], array.dtype)

    same = {field.name: getattr(mdp, field.name) for field in fields(MDP)}
    return replace(
        MDP(**same),
        states=labels,
        rows=make_rows(first_pair, first_outcome, *moved),
        pair_actions=taken(mdp.pair_actions, pairs),
        outcome_rewards=taken(mdp.outcome_rewards, outcomes),
        measures={name: amounts.taking(outcomes) for name, amounts in mdp.measures.items()},
        timing=mdp.timing and mdp.timing.taking(outcomes),
        intervals=mdp.intervals and mdp.intervals.taking(outcomes),
        final_values=taken(mdp.final_values, order),
        start=taken(mdp.start, order),
        layout=mdp.layout and _renumbered(mdp.layout, places),
    )


def _renumbered(layout: Layout, places: Ints) -> Layout:
    return replace(
        layout,
        cells=frozen(np.where(layout.cells < 0, -1, places[layout.cells]), np.int64),
        teleports={int(places[a]): int(places[b]) for a, b in layout.teleports.items()},
        payoffs={int(places[state]): pay for state, pay in layout.payoffs.items()},
        marks={int(places[state]): text for state, text in layout.marks.items()},
    )
