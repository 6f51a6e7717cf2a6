"""The axes of the user's arrays: which is which, and what labels they have."""

from typing import Any, NamedTuple

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.models.building.alignment import axis_labels, by_label
from mdpkit.models.building.arguments import numbers
from mdpkit.models.labels import Labels
from mdpkit.models.settings import flag


def is_sparse(matrix: Any) -> bool:
    """Whether a matrix is one of SciPy's sparse kinds."""
    return hasattr(matrix, "tocsr")


def stack_matrices(array: Any, what: str) -> tuple[Any, tuple[int, ...]]:
    """Return an array, or sparse matrices stacked into one, and the shape that was meant."""
    is_list = isinstance(array, list | tuple) or getattr(array, "dtype", None) == np.dtype(object)
    if is_list and any(map(is_sparse, array)):
        from scipy import sparse

        if len(shapes := {np.shape(matrix) for matrix in array}) > 1:
            raise ModelError(f"The matrices of {what} differ in shape: {sorted(shapes)}.")
        return sparse.vstack([sparse.csr_array(m) for m in array], "csr"), (
            len(array),
            *shapes.pop(),
        )
    array = array.toarray() if is_sparse(array) and what == "rewards" else array
    if is_sparse(array):
        raise ModelError("For one sparse matrix with a row per pair, use MDP.from_pairs.")
    dense = numbers(list(array) if is_list else array, what)
    return dense, dense.shape


def _is_action_first(shape: tuple[int, ...], listed_sparse: bool, given: bool | None) -> bool:
    if len(shape) != 3:
        raise ModelError(f"The transitions must be P[s, a, t] or P[a, s, t], not of shape {shape}.")
    fits = {False: shape[0] == shape[2] and not listed_sparse, True: shape[1] == shape[2]}
    if given is None and all(fits.values()) and shape[0] > 1:
        raise ModelError(
            f"Transitions of shape {shape} could be P[s, a, t] or P[a, s, t]. "
            "Pass action_first=False for the first, or action_first=True for the second."
        )
    choice = fits[True] if given is None else flag("action_first", given)
    if not fits[choice]:
        raise ModelError(
            f"Transitions of shape {shape} do not fit. Expected (states, actions, states), "
            "or (actions, states, states) with action_first=True."
        )
    return choice


class Axes(NamedTuple):
    """The labels and the layout of an array of transitions."""

    states: Labels
    actions: Labels
    action_first: bool

    @property
    def leading(self) -> tuple[Labels, Labels]:
        """The labels along the first two axes."""
        return (self.actions, self.states) if self.action_first else (self.states, self.actions)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the transitions."""
        return (*map(len, self.leading), len(self.states))


def read_stack(array: Any, what: str, *layouts: tuple[Labels, ...]) -> tuple[Any, tuple[int, ...]]:
    """Like `stack_matrices`, reading pandas objects by the layout that has as many axes."""
    stacked, shape = stack_matrices(array, what)
    for axes in layouts:
        if len(axes) == len(shape) and (aligned := by_label(array, what, *axes)) is not array:
            return stack_matrices(aligned, what)
    return stacked, shape


def read_transitions(
    transitions: Any, action_first: bool | None, states: Any, actions: Any
) -> tuple[Any, Axes]:
    """Return the stacked transitions and their axes. Frames give labels that are not given."""
    stacked, shape = stack_matrices(transitions, "transitions")
    first = _is_action_first(shape, is_sparse(stacked), action_first)
    axes = Axes(
        axis_labels(states, shape[2], "state", transitions, [int(first), 2]),
        axis_labels(actions, shape[1 - first], "action", transitions, [1 - first]),
        first,
    )
    aligned = by_label(transitions, "transitions", *axes.leading, axes.states)
    return stacked if aligned is transitions else stack_matrices(aligned, "transitions")[0], axes


def read_rewards(rewards: Any, axes: Axes, *observations: Labels) -> tuple[Any, tuple[int, ...]]:
    """Return rewards for states, pairs, transitions or a POMDP's observations, and their shape."""
    moves = (*axes.leading, axes.states)
    layouts = {
        "for states": (axes.states,),
        "for states and actions": (axes.states, axes.actions),
        "for transitions": moves,
    }
    if observations:
        layouts["with observations"] = (*moves, *observations)
    stacked, shape = read_stack(rewards, "rewards", *layouts.values())
    fits = {tuple(map(len, labels)): use for use, labels in layouts.items()}
    if shape not in fits:
        *some, last = (f"{size} {use}" for size, use in fits.items())
        raise ModelError(
            f"Rewards of shape {shape} do not fit. Expected {', '.join(some)}, or {last}."
        )
    return stacked, shape
