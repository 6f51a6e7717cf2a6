"""What every printed result says about its model."""

from typing import Any

import numpy as np

from mdpkit.models.labels import name_some
from mdpkit.models.mdp import MDP
from mdpkit.models.rows import Ints
from mdpkit.results.digits import rounded_up
from mdpkit.results.text import SHOWN


def discount_text(mdp: Any) -> str:
    """Return the discount in words."""
    return f"discount {mdp.discount}" if mdp.discount < 1 else "no discount"


def accuracy_text(mdp: Any, bound: float) -> str:
    """Return the end of a headline, which gives the error bound."""
    return f"({'costs' if mdp.minimize else 'values'} within {rounded_up(bound)})"


def dead_ends_of(mdp: Any) -> Ints:
    """Return the states that are known to have no available action."""
    return np.flatnonzero(mdp.is_dead_end) if isinstance(mdp, MDP) else mdp.known_dead_ends


def notes_on_reading(mdp: Any) -> list[str]:
    """Return lines on what was made of the user's model, so that a misreading shows."""
    notes = []
    if len(mdp.states) > SHOWN and (terminal := mdp.terminal_states):
        notes.append(f"Terminal states: {name_some(terminal)}")
    if len(found := dead_ends_of(mdp)):
        dead_ends = mdp.states.take(found).tolist()
        notes.append(f"Dead ends, where no action is available: {name_some(dead_ends)}")
    if unused := getattr(mdp, "unused_columns", ()):
        notes.append(f"Columns that were not used: {name_some(unused)}")
    if rescaled := getattr(mdp, "rescalings", ()):
        more = ", and others (check lists them)" * (len(rescaled) > 1)
        notes.append(f"Probabilities were rescaled to sum to 1: {rescaled[0]}{more}")
    return [*notes, *getattr(mdp, "assumptions", ())]
