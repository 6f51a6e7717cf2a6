"""What taking another action once would lose: V(s) − Q(s, a)."""

from typing import Any

import numpy as np

from mdpkit.models.mdp import MDP
from mdpkit.models.rows import Floats, Ints
from mdpkit.results.rules.verdicts import Menu

#: The most transitions of a model that is not stored that are worked out unasked: about a second.
AFFORDABLE = 20_000_000


def is_affordable(mdp: Any, most: float = AFFORDABLE) -> bool:
    """Whether every action of every state can be looked at quickly."""
    return len(mdp.pair_actions) <= most and (
        isinstance(mdp, MDP) or mdp.estimated_transitions() <= most
    )


def _unstored_q(result: Any, states: Ints | None) -> tuple[Any, Floats]:
    """Return the available pairs and their Q, from a few rows at a time."""
    mdp, (later, discount) = result.mdp, result._later()
    pieces = []
    every = (
        mdp.pieces(range(len(mdp.states))) if states is None else map(mdp.rows_of, states.tolist())
    )
    for rows, pairs, _ in every:
        if len(pairs):
            terms = rows.probabilities * later[rows.successors]
            sums = np.add.reduceat(terms, rows.first_outcome[:-1])
            pieces.append((pairs, rows.rewards + np.where(np.isinf(sums), sums, discount * sums)))
    pairs, q = map(np.concatenate, zip((np.zeros(0, int), np.zeros(0)), *pieces, strict=True))
    return pairs, q


def regrets_of(result: Any, some: Ints | None = None) -> Menu:
    """Return each state's actions and what they lose against a solution's. Cases are states.

    Under the average reward that is a loss of bias, and infinite where the gain would fall. Of a
    model that is not stored, `some` states may be asked for, in order.
    """
    mdp, choices = result.mdp, result.policy.choices
    with np.errstate(invalid="ignore"):
        if isinstance(mdp, MDP):
            states, actions, q = mdp.rows.pair_states(), mdp.pair_actions, result._worths()
            own = q[choices[states]]
        else:
            pairs, q = _unstored_q(result, some)
            states, actions = np.divmod(pairs, len(mdp.action_labels))
            own = q[pairs.searchsorted(choices[states]).clip(0, len(q) - 1)]
        regrets = np.where(
            own == q, 0, np.maximum(np.nan_to_num(own - q, nan=np.inf, posinf=np.inf), 0)
        )
    if isinstance(mdp, MDP):
        is_best = result.optimal_pairs
    else:
        is_best = regrets <= result.errors[states] + 1e-14 * np.abs(np.where(np.isinf(own), 0, own))
    return Menu(states, actions.astype(np.int64), regrets, is_best)
