"""Knowledge that a run starts with: initial values, and a potential for shaping."""

import math
from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any

import numpy as np

from mdpkit.compiling.structs import Struct, in_python
from mdpkit.errors import ModelError
from mdpkit.learning.environments.space import Space
from mdpkit.learning.storage import keys
from mdpkit.learning.values.tables import Table
from mdpkit.models.building.alignment import by_label, is_labelled
from mdpkit.models.building.arguments import numbers
from mdpkit.models.labels import Labels, name_some
from mdpkit.models.rows import Floats


def is_result(prior: Any) -> bool:
    """Whether this is a run, a snapshot or a planner's result."""
    return callable(getattr(prior, "value", None))


def finite(values: Any, name: str) -> Floats:
    """Return the user's numbers as an array, or raise."""
    array = numbers(values, f"values of {name}")
    if not np.isfinite(array).all():
        raise ModelError(f"{name} must be finite, not {array[~np.isfinite(array)].flat[0]}.")
    return array


def _labelled(prior: Any, name: str, space: Space, per_action: bool) -> Any:
    """Return a Series over the states, or a frame of states by actions, as an array or mapping."""
    if prior.ndim == 2 and not per_action:
        raise ModelError(f"{name} must be one column, such as frame[name], not a frame.")
    if space.task.states is not None:
        # A pivot leaves a gap where a state lacks an action.
        axes = space.states, Labels(space.action_labels, "action")
        given = prior.fillna(0) if prior.ndim == 2 else prior
        return by_label(given, f"values of {name}", *axes, fill=0)
    if prior.index.has_duplicates:
        raise ModelError(f"{name} lists {prior.index[prior.index.duplicated()][0]!r} twice.")
    if prior.ndim == 1:
        return prior.to_dict()
    return {state: row.dropna().to_dict() for state, row in prior.iterrows()}


def _lookup(prior: Any, name: str, space: Space, per_action: bool) -> Callable[[int], Any]:
    """Return a function from a place to a number, or to a mapping of actions to numbers."""
    if isinstance(prior, Real):
        return lambda place: prior
    if is_labelled(prior):
        prior = _labelled(prior, name, space, per_action)
    if is_result(prior):
        knows = getattr(prior, "knows", None) or prior.mdp.states.__contains__
        read = (
            prior.q if per_action and getattr(prior, "has_q", hasattr(prior, "q")) else prior.value
        )
        if space.task.states is not None and not any(map(knows, space.states)):
            raise ModelError(f"{name} has none of the states {name_some(space.states)}.")
        return lambda place: read(state) if knows(state := space.label(place)) else 0.0
    if callable(prior):
        return lambda place: prior(space.label(place))
    if hasattr(prior, "items") and not space.anonymous:
        given = dict(prior.items())
        for state in () if space.finding else given:
            space.states.index(state)
        return lambda place: given.get(space.label(place), 0.0)
    if space.task.states is None:
        raise ModelError(f"These states are not listed, so {name} must be a number or a function.")
    array = finite(prior, name)
    shapes = [(space.n_states,), (space.n_states, len(space.action_labels))][: 1 + per_action]
    if array.shape not in shapes:
        raise ModelError(
            f"{name} must have shape {' or '.join(map(str, shapes))}, not {array.shape}."
        )
    if array.ndim == 1:
        return array.__getitem__
    return lambda place: array[place, space.pair_actions[space.pairs(place)]]


def _same_pairs(prior: Any, space: Space) -> bool:
    mdp, own = getattr(prior, "mdp", None), space.task.mdp
    if mdp is None or own is not space.task.source or not getattr(prior, "has_q", True):
        return False
    return mdp.rows is own.rows and hasattr(type(prior), "q_values")


def fill_table(q: Table, initial: Any, sign: float) -> Floats:
    """Give a table its initial values, now and as states are found. Return those given now."""
    space = q.space
    if isinstance(initial, Real) and not (space.finding and initial):
        q.weights[:] = value = sign * finite(initial, "initial") + 0.0
        return value
    if q.per_action and _same_pairs(initial, space):
        q.weights[:] = sign * finite(initial.q_values, "initial")
        return q.weights
    lookup = _lookup(initial, "initial", space, q.per_action)
    if isinstance(initial, np.ndarray) and initial.ndim == 1:
        q.weights[:] = sign * (
            initial.repeat(np.diff(space.first_pair)) if q.per_action else initial
        )
        return q.weights

    def fill(place: int) -> None:
        if not (pairs := space.pairs(place)).stop - pairs.start:
            return
        entry, state = lookup(place), space.label(place)
        entry = entry.to_dict() if is_labelled(entry) else entry
        if isinstance(entry, Mapping):
            actions = space.actions(place, masked=False)
            if not is_result(initial) and (stray := [a for a in entry if a not in actions]):
                raise ModelError(f"initial: action {stray[0]!r} is not available in {state!r}.")
            entry = [entry.get(action, 0.0) for action in actions]
        values = finite(entry, f"initial, in state {state!r},")
        if values.shape not in [(), (pairs.stop - pairs.start,)][: 1 + q.per_action]:
            raise ModelError(f"initial gives {entry!r} in state {state!r}, where one number fits.")
        q.weights[pairs if q.per_action else place] = sign * values

    for place in range(space.n_states):
        fill(place)
    space.when_found(fill)
    return q.weights


class Potential(Struct):
    """Φ(s), asked for when a state is first met; or at every step, if states are anonymous."""

    saved_keys = keys("values", "known")

    def __init__(self, space: Space, potential: Any) -> None:
        size = 0 if potential is None else len(space.first_pair) - 1
        super().__init__(space=space, values=np.zeros(size), known=np.zeros(size, bool))
        if potential is not None:
            self.lookup = _lookup(potential, "potential", space, False)
            space.follow(self, "values", "known", per_pair=False)

    def at(self, place: int) -> float:
        return self.values[place] if self.known[place] else self.ask(place)

    @in_python
    def ask(self, place: int) -> float:
        value = self.lookup(place)
        if not isinstance(value, Real) or not math.isfinite(value):
            state = self.space.label(place)
            raise self.space.fault(f"the potential of {state!r} is {value!r}, not a finite number.")
        self.values[place] = self.space.task.sign * value
        self.known[place] = not self.space.anonymous
        return float(self.values[place])
