"""The one way to read a policy: `actor_of` turns any form of it into an `Actor`."""

from collections.abc import Callable, Hashable, Mapping, Sequence, Sized
from numbers import Real
from typing import Any, Protocol, runtime_checkable

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.models.building.alignment import by_label, is_labelled
from mdpkit.models.building.arguments import numbers
from mdpkit.models.building.validation import Namer, repaired_probabilities
from mdpkit.models.labels import Labels, name_some
from mdpkit.models.observations import as_label
from mdpkit.models.rows import Floats, Ints, make_rows, offsets

_FORMS = "A policy must be a result, a mapping, a function, a data frame, a list or a matrix"


@runtime_checkable
class Actor(Protocol):
    """Whatever says how to act, in a model, a simulator or a Gymnasium environment."""

    def decide(self, state: Any, actions: Sequence[Any], step: int = 0) -> Any:
        """Return an action, or a mapping of actions to probabilities.

        `actions` are those that are available, and `step` counts the episode's steps so far.
        """


class Uniform:
    """Takes every available action equally often."""

    def decide(self, state: Any, actions: Sequence[Any], step: int = 0) -> Any:
        return dict.fromkeys(actions, 1 / len(actions))


class Function:
    """Asks a function, whose answer may differ from one call to the next."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self.function = function

    def decide(self, state: Any, actions: Sequence[Any], step: int = 0) -> Any:
        return self.function(state)


class Lookup:
    """Holds an entry for each state, under its label."""

    def __init__(self, entries: Mapping[Any, Any]) -> None:
        self.entries = entries

    def decide(self, state: Any, actions: Sequence[Any], step: int = 0) -> Any:
        try:
            return self.entries[_hashable(state)]
        except KeyError:
            raise ModelError(f"The policy has no action for state {state!r}.") from None


class InOrder:
    """Holds an entry for each state, in the order of the states."""

    def __init__(self, entries: Any, states: Labels) -> None:
        self.entries, self.states = entries, states

    def decide(self, state: Any, actions: Sequence[Any], step: int = 0) -> Any:
        return self.entries[self.states.index(_hashable(state))]


class Matrix:
    """Holds π(a | s), with a row for each state and a column for each action."""

    def __init__(self, matrix: Floats, states: Labels, actions: Labels) -> None:
        self.matrix, self.states, self.actions = matrix, states, actions

    def decide(self, state: Any, actions: Sequence[Any], step: int = 0) -> Any:
        row = self.matrix[self.states.index(_hashable(state))]
        return dict(zip(self.actions, row.tolist(), strict=True))


class ByStep:
    """Follows a finite-horizon plan."""

    def __init__(self, plan: Any) -> None:
        self.plan = plan

    def decide(self, state: Any, actions: Sequence[Any], step: int = 0) -> Any:
        return self.plan.action(_hashable(state), step)


def actor_of(
    given: Any, states: Labels | None, actions: Labels | None, *, counts_steps: bool = False
) -> Actor:
    """Return any form of policy as an `Actor`, or raise.

    Parameters
    ----------
    given
        See `Policy`. None is the uniform policy.
    states, actions : Labels or None
        The order of a list's entries, and of a matrix's rows and columns, where there is one.
    counts_steps : bool
        The caller will say which step it is, as a finite-horizon plan needs.
    """
    if given is None:
        return Uniform()
    if hasattr(given, "decide"):
        return given
    if is_labelled(given):
        return _of_frame(given, states, actions) if given.ndim == 2 else _of_series(given, states)
    if isinstance(given, Mapping):
        return Lookup(given)
    if hasattr(given, "alpha_vectors"):
        raise ModelError(
            "A POMDP's plan acts on beliefs, not on states. "
            "Use plan.value(belief), or simulate(pomdp, plan)."
        )
    if hasattr(given, "action") and hasattr(given, "horizon"):
        if counts_steps:
            return ByStep(given)
        raise ModelError(
            "A finite-horizon plan acts differently at each step, so it is not one policy. "
            "Pass plan.policy to follow its first step throughout."
        )
    for name in ("policy", "probabilities", "action"):
        if getattr(given, name, None) is not None:
            return actor_of(getattr(given, name), states, actions)
    if callable(given):
        return Function(given)
    if isinstance(given, str | set | frozenset) or not isinstance(given, Sized):
        raise ModelError(
            f"{_FORMS}, not {given!r}. "
            "Policy.uniform(mdp) acts at random, and load_policy(path, mdp) reads a file."
        )
    return _by_position(given, states, actions)


def _by_position(given: Any, states: Labels | None, actions: Labels | None) -> Actor:
    if states is None:
        raise ModelError(
            "These states are not listed, so a list or a matrix cannot say which is which. "
            "Give the policy as a mapping or a function."
        )
    is_nested = isinstance(given, list) and given and all(isinstance(x, list) for x in given)
    if actions is None or not (is_nested or getattr(given, "ndim", 1) == 2):
        if len(given) != len(states):
            raise ModelError(
                f"A policy must be a mapping, a function, or a sequence of {len(states)} actions."
            )
        return InOrder(given, states)
    matrix = numbers(given.toarray() if hasattr(given, "toarray") else given, "policy's matrix")
    if matrix.shape != (shape := (len(states), len(actions))):
        raise ModelError(f"A policy's matrix must have shape {shape}, not {matrix.shape}.")
    return Matrix(matrix, states, actions)


def _hashable(label: Any) -> Any:
    try:
        hash(label)
    except TypeError:
        return as_label(label)
    return label


def _of_series(entries: Any, states: Labels | None) -> Actor:
    if entries.index.has_duplicates:
        state = entries.index[entries.index.duplicated()].tolist()[0]
        raise ModelError(f"The policy lists state {state!r} twice, without probabilities.")
    if states is None:
        return Lookup(dict(entries.items()))
    aligned = by_label(entries.astype(object), "policy", states, fill=...)
    return Lookup({state: x for state, x in zip(states, aligned, strict=True) if x is not ...})


def _of_frame(frame: Any, states: Labels | None, actions: Labels | None) -> Actor:
    """Read a row for each state or each pair, or else states down and actions across."""
    if frame.columns.has_duplicates:
        name = frame.columns[frame.columns.duplicated()].tolist()[0]
        raise ModelError(f"The policy's data frame has two columns called {name!r}.")
    if "action" in frame.index.names:
        frame = frame.reset_index("action")
    if "state" in frame.columns:
        frame = frame.set_index("state")
    if "action" in frame.columns and "probability" in frame.columns:
        mixtures: dict[Any, Any] = {}
        for state, action, weight in frame[["action", "probability"]].itertuples():
            mixture = mixtures.setdefault(state, {})
            mixture[action] = mixture.get(action, 0) + weight
        return Lookup(mixtures)
    if "action" in frame.columns:
        return _of_series(frame["action"], states)
    if any(kind.kind not in "biuf" for kind in frame.dtypes):
        raise ModelError(
            "A policy's data frame needs the columns 'state' and 'action'; or probabilities, with "
            "the states down and the actions across."
        )
    if states is None or actions is None:
        return _of_series(frame.fillna(0).apply(dict, axis=1), states)
    matrix = by_label(frame.fillna(0), "policy", states, actions, fill=0)
    return Matrix(np.array(matrix, float), states, actions)


def is_mixture(entry: Any) -> bool:
    """Whether what an actor decided is a mapping or a Series of probabilities."""
    return hasattr(entry, "items")


def weights_of(entry: Any, state: Any, actions: Sequence[Hashable]) -> Floats:
    """Return what an actor decided as a weight for each available action, or raise."""
    weights = np.zeros(len(actions))
    for action, weight in entry.items() if is_mixture(entry) else [(entry, 1.0)]:
        if not isinstance(weight, Real | np.bool_) or not float(weight) >= 0:
            raise ModelError(f"In state {state!r}, the policy's probabilities are {entry!r}.")
        if weight:
            try:
                weights[actions.index(_hashable(action))] += float(weight)
            except ValueError:
                raise unavailable(action, state, actions) from None
    return weights


def unavailable(action: Any, state: Any, actions: Sequence[Hashable]) -> ModelError:
    """Return the error for a policy that takes an action which a state lacks."""
    return ModelError(
        f"The policy's action {as_label(action)!r} is not available in state {state!r}. "
        f"Its actions are {name_some(actions)}."
    )


def normalized(weights: Floats, first_pair: Ints, state_at: Callable[[int], Any]) -> Floats:
    """Check and rescale each state's probabilities, by the same rules as a model's."""
    used, acting = np.flatnonzero(weights), np.flatnonzero(np.diff(first_pair))
    starts = offsets(weights != 0)[np.append(first_pair[acting], len(weights))]
    rows = make_rows([0, len(acting)], starts, 0 * used, weights[used], 0 * acting)
    names = Namer(lambda k: f"the policy in state {state_at(int(acting[k]))!r}")
    result = np.zeros(len(weights))
    result[used] = repaired_probabilities(rows, None, 1, names, False, 0.0)[0]
    return result


def chances_of(entry: Any, state: Any, actions: Sequence[Hashable]) -> Floats:
    """Return what an actor decided in one state as π(a | state), or raise."""
    weights = weights_of(entry, state, actions)
    if abs((total := weights.sum()) - 1) <= 1e-12:
        return weights / total
    return normalized(weights, np.array([0, len(weights)]), lambda _: state)
