"""Models from matrices: a row per pair, or the layouts of QuantEcon and pymdptoolbox."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mdpkit.compiling import kernel
from mdpkit.errors import ModelError
from mdpkit.models.building.alignment import axis_labels, by_label, is_labelled, same_rows
from mdpkit.models.building.arguments import numbers
from mdpkit.models.building.assembly import Options, Parts, assemble
from mdpkit.models.building.axes import is_sparse, read_rewards, read_transitions
from mdpkit.models.building.draft import Draft
from mdpkit.models.building.from_outcomes import check_range, indices, name_lines
from mdpkit.models.labels import Labels
from mdpkit.models.rows import Floats, Ints, Rows, frozen, gather, make_rows, offsets
from mdpkit.models.settings import flag
from mdpkit.runtime import memory_budget


class _Matrix(NamedTuple):
    """CSR arrays, which SciPy need not be imported for."""

    starts: Ints
    columns: NDArray[Any]
    entries: Floats
    width: int

    def take(self, rows: Ints) -> "_Matrix":
        starts, places = gather(self.starts, rows)
        return _Matrix(starts, self.columns[places], self.entries[places], self.width)


def _lock(array: Any) -> None:
    if isinstance(array, np.ndarray):
        array.setflags(write=False)


def _adopt(array: Any, copy: bool, converted: NDArray[Any]) -> NDArray[Any]:
    """Return `converted`, which may be a view of the user's `array`, safe from later changes."""
    if not copy:
        _lock(array)
        return converted
    return converted.copy() if converted is array or converted.base is not None else converted


@kernel
def _compress(dense: Floats, columns: NDArray[np.uint32], entries: Floats) -> None:
    count = 0
    for row in range(dense.shape[0]):
        for column in range(dense.shape[1]):
            if dense[row, column] != 0:
                columns[count], entries[count] = column, dense[row, column]
                count += 1


def _matrix(matrix: Any, copy: bool) -> _Matrix:
    if not is_sparse(matrix):
        dense = numbers(matrix, "transitions")
        if dense.ndim != 2:
            raise ModelError(f"The transitions must be a matrix, not of shape {dense.shape}.")
        if not copy:
            _lock(matrix)
        starts = offsets(np.count_nonzero(dense, axis=1))
        columns, entries = np.empty(starts[-1], np.uint32), np.empty(starts[-1])
        _compress(frozen(dense, float), columns, entries)
        return _Matrix(starts, columns, entries, dense.shape[1])
    csr = matrix.tocsr()
    if copy and len(csr.data) > 10**6:
        memory_budget.require(12 * len(csr.data), "Copying the transitions", "Pass copy=False.")
    starts = _adopt(csr.indptr, copy, np.asarray(csr.indptr, np.int64))
    columns = _adopt(csr.indices, copy, csr.indices)
    entries = _adopt(csr.data, copy, numbers(csr.data, "transitions"))
    ordered = starts[0] == 0 and starts[-1] <= min(len(columns), len(entries))
    if not ordered or np.count_nonzero(starts[1:] < starts[:-1]):
        raise ModelError("The sparse matrix is damaged: its row offsets are out of order.")
    if columns.dtype != np.int32:
        check_range(columns, csr.shape[1], "next state", lambda k: f"stored entry {k[0]}")
    return _Matrix(starts, columns[: starts[-1]], entries[: starts[-1]], csr.shape[1])


@kernel
def _index_sorted(states: Ints, actions: Ints, first_pair: Ints, codes: NDArray[np.int32]) -> int:
    """Fill in offsets and action codes, and count the actions; −1 unless the pairs ascend."""
    state, previous, largest = -1, -1, -1
    for pair in range(len(states)):
        if states[pair] != state:
            if not state < states[pair] < len(first_pair) - 1:
                return -1
            while state < states[pair]:
                state += 1
                first_pair[state] = pair
            previous = -1
        if state < 0 or not previous < actions[pair] < 2**31:
            return -1
        codes[pair] = previous = actions[pair]
        largest = previous if previous > largest else largest
    for later in range(state + 1, len(first_pair)):
        first_pair[later] = len(states)
    return largest + 1


def _name_rows(rows: Ints) -> str:
    return name_lines("row", rows) + " of the transitions"


def _action_codes(actions: Any) -> tuple[Labels, NDArray[Any]]:
    if isinstance(actions, np.ndarray) and actions.dtype != object:
        distinct, codes = np.unique(actions, return_inverse=True)
        return Labels(distinct, "action"), codes
    known: dict[Any, int] = {}
    codes = np.array([known.setdefault(action, len(known)) for action in actions], np.int64)
    return Labels(known, "action"), codes


def _frame_of_pairs(states: Any, frame: Any) -> tuple[Labels, Any, Any]:
    """Return the states that a frame's columns name, each row's state by position, and a matrix."""
    labels = axis_labels(None, frame.shape[1], "state", frame, [1])
    matrix = by_label(frame.reset_index(drop=True), "transitions", range(len(frame)), labels)
    if labels != range(len(labels)) and np.iterable(states):
        owners, texts = list(states), {str(label): k for k, label in enumerate(labels)}
        found = [texts.get(str(s)) if s not in labels else labels.index(s) for s in owners]
        if None not in found:
            states = found
        elif any(isinstance(owner, str) for owner in owners):
            labels.index(owners[found.index(None)])
    return labels, states, matrix


def from_pairs(
    states: Any, actions: Any, transitions: Any, rewards: Any, copy: bool, options: Options
) -> Parts:
    """Build a model from a matrix with a row per pair."""
    copy, names = flag("copy", copy), None
    given = {"transitions": transitions, "states": states, "actions": actions, "rewards": rewards}
    (transitions, states, actions, rewards), order = same_rows(given), None
    if is_labelled(transitions):
        names, states, transitions = _frame_of_pairs(states, transitions)
    matrix, states = _matrix(transitions, copy), indices(states, "states of the pairs")
    rewards = _adopt(rewards, copy, numbers(rewards, "rewards"))
    if not isinstance(actions, list | tuple) or all(type(a) is int for a in actions):
        actions = np.asarray(actions)
    shapes = states.shape, getattr(actions, "shape", None) or (len(actions),), rewards.shape
    n_pairs, n_states = len(matrix.starts) - 1, matrix.width
    if shapes != ((n_pairs,),) * 3:
        raise ModelError(
            f"The transitions have {n_pairs} rows, so the states, actions and rewards must each "
            f"have shape ({n_pairs},), not {', '.join(map(str, shapes))}."
        )
    first_pair, codes, count = np.empty(n_states + 1, np.int64), np.empty(n_pairs, np.int32), -1
    if isinstance(actions, np.ndarray) and actions.dtype.kind in "iu":
        count = _index_sorted(
            frozen(states, np.int64), frozen(actions, np.int64), first_pair, codes
        )
    labels = Labels(range(count), "action")
    if count < 0:
        check_range(states, n_states, "state", _name_rows)
        states = states.astype(np.int64)
        labels, codes = _action_codes(actions)
        keys = states * len(labels) + codes
        ranked = np.sort(keys)
        for key in ranked[1:][ranked[1:] == ranked[:-1]].tolist():
            raise ModelError(
                f"{_name_rows(np.flatnonzero(keys == key))}: action {labels[key % len(labels)]!r} "
                f"in state {key // len(labels)} is given more than once."
            )
        first_pair = offsets(np.bincount(states, minlength=n_states))
        if (states[1:] < states[:-1]).any():
            order = np.argsort(states, kind="stable")
            matrix, codes, rewards = matrix.take(order), codes[order], rewards[order]
    rows = make_rows(first_pair, matrix.starts, matrix.columns, matrix.entries, rewards)

    def spread(amounts: Any, what: str, rows: Rows) -> Floats:
        column = numbers(same_rows(given | {what: amounts})[-1], what)
        if column.shape != (n_pairs,):
            raise ModelError(f"Its shape is {column.shape}, and theirs is ({n_pairs},).")
        return (column if order is None else column[order])[rows.outcome_pairs()]

    draft = Draft(names or Labels(range(n_states)), labels, rows, codes, spread=spread)
    return assemble(draft, options)


def _with_transition_rewards(draft: Draft, rewards: Any, source: Ints, worst: float) -> Draft:
    """Attach ``rewards[source[pair], next state]``. A row of zeros pays `worst` if any does."""
    rows = draft.rows
    pairs = rows.outcome_pairs()
    entries = np.asarray(rewards[source[pairs], np.minimum(rows.successors, len(draft.states) - 1)])
    empty, marks = np.flatnonzero(np.diff(rows.first_outcome) == 0), np.zeros(len(source))
    marks[empty] = np.where((rewards[source[empty]] == worst).sum(axis=1) > 0, worst, 0)
    rows = rows._replace(rewards=frozen(marks, float))
    return replace(draft, rows=rows, outcome_rewards=entries.astype(float))


def from_arrays(
    transitions: Any,
    rewards: Any,
    action_first: bool | None,
    copy: bool,
    options: Options,
    names: tuple[Any, Any] = (None, None),
) -> Parts:
    """Build a model from P[s, a, t] or P[a, s, t], and R[s], R[s, a] or R like P."""
    stacked, axes = read_transitions(transitions, action_first, *names)
    if rewards is None and options.get("rates"):
        rewards = np.zeros(len(axes.states))
    payoffs, reward_shape = read_rewards(rewards, axes)
    n_states, n_actions = len(axes.states), len(axes.actions)
    flat = (n_states * n_actions, n_states)
    matrix = _matrix(stacked.reshape(flat), True)
    source = np.arange(n_states * n_actions)
    if axes.action_first:
        source = source.reshape(n_actions, n_states).T.ravel()
        matrix = matrix.take(source)
    if reward_shape == (n_states,):
        pair_rewards = np.repeat(payoffs, n_actions)
    elif reward_shape == (n_states, n_actions):
        pair_rewards = payoffs.flatten()
    else:
        pair_rewards = np.zeros(len(source))
    first_pair = np.arange(n_states + 1) * n_actions
    rows = make_rows(first_pair, matrix.starts, matrix.columns, matrix.entries, pair_rewards)

    def spread(amounts: Any, _: str, rows: Rows) -> Floats:
        (array, shape), pairs = read_rewards(amounts, axes), rows.outcome_pairs()
        if shape == axes.shape:
            targets = np.minimum(rows.successors, n_states - 1)
            return np.asarray(array.reshape(flat)[source[pairs], targets], float)
        return np.asarray(array.flatten()[pairs // n_actions if len(shape) == 1 else pairs], float)

    codes = np.tile(np.arange(n_actions), n_states)
    draft = Draft(axes.states, axes.actions, rows, codes, spread=spread)
    if reward_shape == axes.shape:
        worst = (
            np.inf if options.get("minimize") or options.get("cost_rate") is not None else -np.inf
        )
        draft = _with_transition_rewards(draft, payoffs.reshape(flat), source, worst)
    if not flag("copy", copy):
        _lock(transitions)
        _lock(rewards)
    return assemble(draft, options)
