"""Policies in a factored model's own terms: a function of its variables, or a frame of them."""

import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.models.factored.description import Description
from mdpkit.models.factored.frames import Frame
from mdpkit.models.factored.functions import function_of
from mdpkit.models.factored.locating import located
from mdpkit.models.labels import name_some
from mdpkit.models.product_labels import ProductLabels
from mdpkit.models.rows import Flags, Ints


def _positions(labels: ProductLabels, columns: Mapping[str, Any], where: Any) -> Ints:
    """Return the labels that have some variables' values; `where` names an entry, for an error."""
    positions = np.zeros((), np.int64)
    for name, values in labels.variables.items():
        given = np.asarray(columns[name])
        given = np.array(given.tolist()) if given.dtype == object else given
        places = located(values, given if given.dtype != object else given.astype(str))
        for entry in np.flatnonzero(places < 0)[:1]:
            raise ModelError(
                f"The policy has {name}={given.tolist()[entry]!r} {where(entry)}. "
                f"The values of {name} are {name_some(values.tolist())}."
            )
        positions = positions + labels.strides[name] * places
    return positions


def _of_frame(known: Description, frame: Any, acting: Flags) -> dict[str, Any]:
    states, rows = known.states, np.full(len(acting), -1)
    columns = {name: frame[states.heading(name)] for name in states.variables}
    positions = _positions(states, columns, lambda row: f"in row {row + 1}")
    rows[positions] = np.arange(len(positions))
    for state in positions[rows[positions] != np.arange(len(positions))][:1]:
        raise ModelError(f"The policy lists the state {states.describe(state)} twice.")
    for state in np.flatnonzero(acting & (rows < 0))[:1]:
        raise ModelError(f"The policy has no action for the state {states.describe(state)}.")
    heading = known.actions.heading
    return {x: np.asarray(frame[heading(x)])[rows[acting]] for x in known.actions.variables}


def _is_by_variable(known: Description, rule: Any) -> bool:
    """Whether a rule is a function of variables, rather than of one state's label."""
    if isinstance(rule, tuple):
        return bool(rule) and callable(rule[0])
    if not inspect.isfunction(rule):
        return False
    names = [p.name for p in inspect.signature(rule).parameters.values() if p.default is p.empty]
    return len(names) != 1 or (names[0] in known.of_state and names != [*known.states.variables])


def _of_function(known: Description, rule: Any, acting: Flags) -> dict[str, Any]:
    function, names = function_of("the policy", rule, known.of_state), [*known.actions.variables]
    frame = Frame(known, states := np.flatnonzero(acting), np.zeros(1, np.int64))
    given = function(values := [frame[name] for name in function.arguments])
    if not isinstance(given, Mapping):
        parts = given if isinstance(given, tuple | list) and len(names) > 1 else [given]
        given = dict(zip(names, parts, strict=True)) if len(parts) == len(names) else {}
    if given.keys() != set(names):
        raise ModelError(f"The policy must return {', '.join(names)}, as a tuple or a dict.")
    return {x: np.broadcast_to(function.array(given[x], values, 1), states.shape) for x in names}


def positions_for(known: Description, rule: Any, acting: Flags) -> Ints | None:
    """Return each state's action by position; or None if `rule` has neither of these forms."""
    headings = {x.heading(name) for x in (known.states, known.actions) for name in x.variables}
    if hasattr(rule, "columns") and not callable(rule.columns) and headings <= set(rule.columns):
        if "probability" in rule.columns:
            return None
        columns = _of_frame(known, rule, acting)
    elif _is_by_variable(known, rule):
        columns = _of_function(known, rule, acting)
    else:
        return None
    positions, states = np.zeros(len(acting), np.int64), np.flatnonzero(acting)
    positions[acting] = _positions(
        known.actions, columns, lambda k: f"in the state {known.states.describe(int(states[k]))}"
    )
    return positions
