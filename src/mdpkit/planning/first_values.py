"""Reading the values that a caller gives for each state."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.models.building.alignment import by_label
from mdpkit.models.building.arguments import numbers
from mdpkit.models.rows import Floats
from mdpkit.planning.solutions import Evaluation


def given_values(mdp: Any, given: Any, what: str = "initial") -> Floats:
    """Return values to maximise from a number, an array, a mapping, a Series or an earlier result.

    Terminal states get their final values, whatever is given for them.
    """
    if isinstance(given, Evaluation):
        known = np.where(np.isfinite(given.values), given.values, 0)
        same = given.mdp.states == mdp.states
        pairs = () if same else zip(given.mdp.states, known, strict=True)
        given = known if same else {s: value for s, value in pairs if s in mdp.states}
    values, name = np.zeros(len(mdp.states)), f"{what} values"
    if isinstance(given, Mapping):
        values[[mdp.states.index(state) for state in given]] = numbers(list(given.values()), name)
    elif given is not None:
        array = numbers(by_label(given, name, mdp.states, fill=0), name)
        if array.shape not in ((), values.shape):
            raise ModelError(f"The {name} must have shape {values.shape}, not {array.shape}.")
        values[:] = array
    if not (finite := np.isfinite(values)).all():
        raise ModelError(
            f"The {what} value of state {mdp.states[int(finite.argmin())]!r} is not finite."
        )
    return np.where(mdp.is_terminal, mdp.final_values, mdp.sign * values)


def last_values(mdp: Any, final: Any) -> Floats:
    """Return what each state is worth, to be maximised, when the steps run out."""
    if final is None:
        return mdp.final_values  # type: ignore[no-any-return]
    final = by_label(final, "final values", mdp.states, fill=0)
    values = given_values(mdp, final, "final")
    if isinstance(final, Mapping) or np.ndim(final) == 1:
        for state in mdp.terminal_states:
            index = mdp.states.index(state)
            given = final.get(state, 0) if hasattr(final, "get") else final[index]
            if given not in (0, mdp.sign * values[index]):
                raise ModelError(
                    f"State {state!r} is terminal, so it has its own final value at every step. "
                    f"Build the model with terminal={{{state!r}: {given}}} instead."
                )
    return values
