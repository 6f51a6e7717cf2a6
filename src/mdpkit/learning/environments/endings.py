"""Checks, on a known model, that episodes end where a run depends on it."""

from typing import Any

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.models.mdp import MDP
from mdpkit.models.resting import resting_states
from mdpkit.models.rows import Flags, Floats
from mdpkit.models.simulator import start_weights


def _graph(mdp: MDP, weights: Floats | None) -> tuple[Any, Flags]:
    """Return the moves that a policy may make, and which states they reach from the start."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import breadth_first_order

    rows, n = mdp.rows, len(mdp.states)
    pairs = rows.outcome_pairs()
    used = slice(None) if weights is None else weights[pairs] > 0
    starts = np.flatnonzero(start_weights(mdp))
    # One more node leads to every start.
    tails = np.append(rows.pair_states()[pairs][used], np.full(len(starts), n))
    heads = np.append(rows.successors[used].astype(np.int64), starts)
    graph = csr_array((np.ones(len(tails), bool), (tails, heads)), shape=(n + 1, n + 1))
    reached = np.zeros(n + 1, bool)
    reached[breadth_first_order(graph, n, return_predecessors=False)] = True
    return graph[:n, :n], reached[:n]


def _traps(mdp: MDP, weights: Floats | None) -> tuple[Flags, np.ndarray]:
    """Return which states can be reached and lie in a class that is never left; and the classes."""
    from scipy.sparse.csgraph import connected_components

    graph, reached = _graph(mdp, weights)
    _, classes = connected_components(graph, connection="strong")
    tails, heads = (classes[ends] for ends in graph.nonzero())
    return reached & ~np.isin(classes, tails[tails != heads]) & ~mdp.is_terminal, classes


def check_no_dead_end(mdp: MDP, weights: Floats | None = None, anywhere: bool = False) -> None:
    """Raise if a run can meet a reward of −inf, from which no estimate recovers."""
    dead = mdp.is_dead_end
    if dead.any() and not anywhere:
        dead = dead & _graph(mdp, weights)[1]
    if dead.any():
        raise ModelError(
            f"State {mdp.states[int(dead.argmax())]!r} is a dead end, worth {-mdp.sign * np.inf}, "
            "and a learner can only average finite rewards. Make it a terminal state with a large "
            "finite penalty, or use solve."
        )


def check_episodes_end(mdp: MDP, weights: Floats | None, resting: Flags | None = None) -> None:
    """Raise if an episode can go on for ever, whatever is done or under a policy's weights."""
    resting = resting_states(mdp) | mdp.is_dead_end if resting is None else resting
    if not (mdp.is_terminal | resting).any():
        cause = "This process has no terminal state"
    elif (trapped := np.flatnonzero(_traps(mdp, weights)[0] & ~resting)).size:
        how = "" if weights is None else " under this policy"
        cause = f"No terminal state can be reached from state {mdp.states[int(trapped[0])]!r}{how}"
    else:
        return
    raise ModelError(
        f"{cause}, so an episode may never end. "
        "Pass max_steps= (--max-steps) to cut episodes short."
    )


def check_totals_are_finite(mdp: MDP, weights: Floats | None) -> None:
    """Raise if, without a discount, rewards go on for ever in states that cannot be left."""
    trapped, classes = _traps(mdp, weights)
    states, rewards = mdp.rows.pair_states(), mdp.rows.rewards
    inside = trapped[states] if weights is None else trapped[states] & (weights > 0)
    can_rest = np.isin(classes[states], classes[states[inside & (rewards == 0)]])
    for pair in np.flatnonzero(inside & ((rewards > 0) | ~can_rest))[:1]:
        state = mdp.states[int(states[pair])]
        raise ModelError(
            f"With discount 1 the values would diverge: from state {state!r} the rewards never "
            "end. Use a discount below 1, or DifferentialQLearning for the average reward."
        )
