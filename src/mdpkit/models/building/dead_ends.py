"""What a reward of −inf means: an unavailable action, or a dead end where a state has no other."""

from typing import Any

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.models.rows import Flags, Floats, Rows, make_rows, offsets


def _any_in_group(flags: Flags, starts: Any) -> Flags:
    return np.diff(offsets(flags)[starts]) > 0


def forbidden_pairs(rows: Rows, outcome_rewards: Floats | None, worst: float) -> Flags:
    """Return which pairs pay `worst` on a possible outcome, or on any if none is possible."""
    forbidden = np.asarray(rows.rewards == worst)
    if outcome_rewards is None or not (paying := outcome_rewards == worst).any():
        return forbidden
    starts, possible = rows.first_outcome, rows.probabilities != 0
    forbidden |= _any_in_group(paying, starts) & ~_any_in_group(possible, starts)
    return forbidden | _any_in_group(paying & possible, starts)


def dead_ends(rows: Rows, forbidden: Flags) -> Flags:
    """Return which states have actions, all of them forbidden."""
    return _any_in_group(forbidden, rows.first_pair) & ~_any_in_group(~forbidden, rows.first_pair)


def staying_put(rows: Rows, empty: Flags) -> Rows:
    """Return the rows with one outcome, which stays put, for each of some pairs that have none."""
    places = rows.first_outcome[:-1][empty]
    return make_rows(
        rows.first_pair,
        rows.first_outcome + offsets(empty),
        np.insert(rows.successors, places, rows.pair_states()[empty]),
        np.insert(rows.probabilities, places, 1.0),
        rows.rewards,
        rows.first_state,
    )


def stored_dead_pairs(rows: Rows) -> Flags:
    """Return which pairs belong to dead ends that are stored as a model stores them."""
    forbidden = rows.rewards == -np.inf
    single = np.flatnonzero(forbidden & (np.diff(rows.first_outcome) == 1))
    staying = np.zeros(len(forbidden), bool)
    staying[single] = rows.successors[rows.first_outcome[single]] == rows.pair_states()[single]
    return np.repeat(dead_ends(rows, staying), np.diff(rows.first_pair))


def refuse_dead_ends(mdp: Any, reason: str) -> None:
    """Raise, giving `reason`, if a stored model has a dead end."""
    if (dead := mdp.is_dead_end).any():
        raise ModelError(
            f"The state {mdp.states[int(dead.argmax())]!r} is a dead end: all its actions "
            f"{'cost +inf' if mdp.minimize else 'pay -inf'}. {reason}"
        )
