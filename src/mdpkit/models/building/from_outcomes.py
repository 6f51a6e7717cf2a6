"""Models from a list of outcomes: (state, action, next state, probability, reward)."""

import math
import struct
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdpkit.compiling import kernel
from mdpkit.compiling.prefetch import prefetch
from mdpkit.errors import ModelError
from mdpkit.models.building.arguments import numbers
from mdpkit.models.building.assembly import Options, Parts, assemble
from mdpkit.models.building.draft import Draft
from mdpkit.models.building.misspellings import (
    hashed_labels,
    is_error_cell,
    means_missing,
    misspellings,
)
from mdpkit.models.building.validation import raise_faults
from mdpkit.models.labels import Labels, name_some, plain_labels
from mdpkit.models.rows import PIECE, Flags, Floats, Ints, frozen, make_rows, offsets
from mdpkit.runtime import memory_budget
from mdpkit.runtime.threads import parallel_map

#: Given the positions of some outcomes in the input, says where they are: "a.csv, lines 14-15".
Place = Callable[[Ints], str]

FIELDS = ("state", "action", "next state", "probability", "reward")


def name_lines(noun: str, lines: Ints) -> str:
    """Return words such as "line 3", "lines 14-15" or "lines 2, 7, 9"."""
    found = np.unique(lines).tolist()
    if len(found) == 1:
        return f"{noun} {found[0]}"
    if found[-1] - found[0] == len(found) - 1:
        return f"{noun}s {found[0]}-{found[-1]}"
    return f"{noun}s {name_some(found)}"


def name_rows(positions: Ints) -> str:
    """The `Place` of rows given in Python, counted from 1."""
    return name_lines("row", positions + 1)


def indices(data: Any, what: str) -> NDArray[Any]:
    """Return the user's data as an array of integers, or raise."""
    array = np.asarray(data)
    if array.dtype.kind in "iu":
        return array
    whole = numbers(array, what)
    if not (np.abs(whole) < 2**53).all() or (whole != np.rint(whole)).any():
        raise ModelError(f"The {what} must be whole numbers.")
    return whole.astype(np.int64)


def check_range(codes: NDArray[Any], count: int, what: str, place: Place) -> None:
    """Raise unless every code is from 0 to ``count - 1``."""
    if codes.size and (codes.min() < 0 or codes.max() >= count):
        raise_faults(
            f"{place(np.array([k]))}: the {what} {codes[k]} is out of range (0 to {count - 1})."
            for k in np.flatnonzero((codes < 0) | (codes >= count))
        )


def _runs(states: NDArray[Any], actions: NDArray[Any]) -> Ints:
    """Return where each run of one state and action starts."""
    changes = np.ones(len(states), bool)
    changes[1:] = (states[1:] != states[:-1]) | (actions[1:] != actions[:-1])
    return np.flatnonzero(changes)


@kernel
def _group(states: Any, actions: Any, free: Ints, by_state: Ints, slots: Ints, order: Any) -> int:
    """Sort by state and then by action, by counting. `free` and `slots` start as zeros.

    Returns the number of pairs, and leaves where each starts at the front of `by_state`.
    """
    for state in states:
        free[state + 1] += 1
    for state in range(1, len(free)):
        free[state] += free[state - 1]
    for k in range(len(states)):
        if k + 64 < len(states):
            prefetch(free, states[k + 64])
            prefetch(by_state, free[states[k + 32]])
        by_state[free[states[k]]] = k << 32 | actions[k]
        free[states[k]] += 1
    start = pairs = 0
    for stop in free:
        # A slot first counts an action's outcomes downward, and then holds its next position.
        for k in range(start, stop):
            action = by_state[k] & 0xFFFFFFFF
            slots[action] = min(slots[action], 0) - 1
        position = start
        for k in range(start, stop):
            action, origin = by_state[k] & 0xFFFFFFFF, by_state[k] >> 32
            if slots[action] < 0:
                by_state[pairs], pairs = position, pairs + 1
                slots[action], position = position, position - slots[action]
            order[slots[action]] = origin
            slots[action] += 1
        start = stop
    return pairs


def _is_sorted(array: NDArray[Any]) -> bool:
    # Disorder usually shows early.
    return all((part[1:] >= part[:-1]).all() for part in (array[:1000], array[999:]))


def _grouping(states: NDArray[Any], actions: NDArray[Any]) -> tuple[Ints | None, Ints]:
    """Group outcomes by state, then by action as each first appears.

    Returns their new order, or None if they are in it already, and where each pair starts.
    """
    if _is_sorted(states):
        runs = _runs(states, actions)
        owners, codes = states[runs], actions[runs]
        if ((owners[1:] > owners[:-1]) | (codes[1:] > codes[:-1])).all():
            return None, runs
    if len(states) >= 2**31:
        raise ModelError("More than 2³¹ outcomes must be given in order of state and action.")
    states, actions = frozen(states, np.int32), frozen(actions, np.int32)
    by_state, order = np.empty(len(states), np.int64), np.empty(len(states), np.int64)
    free, slots = np.zeros(states.max() + 2, np.int64), np.zeros(actions.max() + 1, np.int64)
    runs = by_state[: _group(states, actions, free, by_state, slots, order)].copy()
    return None if _is_sorted(order) else order, runs


@kernel
def _take(column: Any, order: Ints, result: Any) -> None:
    for k in range(len(order)):
        prefetch(column, order[min(k + 64, len(order) - 1)])
        result[k] = column[np.uint64(order[k])]


def _reordered(column: NDArray[Any], order: Ints) -> NDArray[Any]:
    """Return ``column[order]``, using all cores."""
    result, column = np.empty(len(order), column.dtype), frozen(column, column.dtype)
    parts = [slice(k, k + PIECE) for k in range(0, len(order), PIECE)]
    parallel_map(lambda part: _take(column, order[part], result[part]), parts)
    return result


def from_columns(
    states: Labels,
    actions: Labels,
    columns: Sequence[Any],
    options: Options,
    place: Place | None,
    adopt: bool = False,
    align: Callable[[Any, str], Any] = lambda amounts, _: amounts,
) -> Parts:
    """Build a model from five arrays of indices and numbers.

    With `adopt`, the arrays are not copied and the labels are known to be distinct. `align`
    puts another column's rows in the order of these.
    """
    if not adopt:
        states.check_distinct()
        actions.check_distinct()
    given = [indices(c, f"{f} indices") for c, f in zip(columns[:3], FIELDS, strict=False)]
    given += [numbers(columns[3], "probabilities"), numbers(columns[4], "rewards")]
    try:
        shape = np.broadcast_shapes(*(column.shape for column in given))
    except ValueError:
        raise ModelError(f"The columns' shapes differ: {[c.shape for c in given]}.") from None
    if not adopt and (count := math.prod(shape)) > 10**6:
        way_out = "Write it in blocks (ModelWriter), or compute it on the fly (ComputedMDP)."
        memory_budget.require(48 * count, f"Building a model with {count:,} outcomes", way_out)
    flat = [np.broadcast_to(column, shape).ravel() for column in given]
    for codes, labels, field in zip(flat, (states, actions, states), FIELDS, strict=False):
        check_range(codes, len(labels), field, place or name_rows)
    order, runs = _grouping(flat[0], flat[1])
    if order is not None:
        flat[2:] = [_reordered(column, order) for column in flat[2:]]
    elif not adopt:
        flat[2:] = flat[2].astype(np.uint32), flat[3].copy(), flat[4].copy()
    state, action, successor, probability, reward = flat
    firsts = runs if order is None else order[runs]
    first_pair = offsets(np.bincount(state[firsts].astype(np.int64), minlength=len(states)))
    starts = np.append(runs, len(state))
    rows = make_rows(first_pair, starts, successor, probability, np.zeros(len(runs)))

    def spread(amounts: Any, what: str, _: Any) -> Floats:
        column = numbers(align(amounts, what), what)
        try:
            column = np.broadcast_to(column, shape).flatten()
        except ValueError:
            raise ModelError(f"Its shape is {column.shape}, and theirs is {shape}.") from None
        return column if order is None else column[order]

    draft = Draft(states, actions, rows, action[firsts], reward, place, order, spread)
    return assemble(draft, options)


def occurring(codes: NDArray[Any], count: int) -> Flags:
    """Return which of the numbers below `count` are among some codes."""
    found = np.zeros(count, bool)
    found[codes] = True
    return found


def _error_cells(
    states: Labels, actions: Labels, columns: Sequence[Any], place: Place
) -> Iterator[str]:
    for labels, used in (states, columns[0:3:2]), (actions, columns[1:2]):
        for index in [k for k in hashed_labels(labels.items) if is_error_cell(labels[k])]:
            rows = np.flatnonzero(np.logical_or.reduce([codes == index for codes in used]))
            yield (
                f"{place(rows[:8])}: the {labels.kind} is {labels[index]}, which a spreadsheet "
                "shows where a formula failed.\nRepair the formula, or remove the row."
            )


def _misspelt(
    states: Labels, actions: Labels, columns: Sequence[Any], place: Place
) -> Iterator[str]:
    acting = occurring(columns[0][_runs(columns[0], columns[0])], len(states))
    if acting.all():
        return
    ending, sinks = np.flatnonzero(~acting[columns[2]]), np.flatnonzero(~acting).tolist()
    entered = occurring(columns[2][columns[2] != columns[0]], len(states))
    # The first state is usually the start, which nothing need lead to.
    entered[columns[0][0]] = True
    twins = misspellings(states.items, sinks, np.flatnonzero(~entered).tolist())
    likenesses = {k: f"a misspelling of {twin!r}" for k, twin in twins}
    likenesses |= {k: "a missing value" for k in sinks if means_missing(states[k])}
    for index, likeness in likenesses.items():
        if not len(uses := ending[columns[2][ending] == index][:8]):
            continue
        state, action = states[int(columns[0][uses[0]])], actions[int(columns[1][uses[0]])]
        yield (
            f"{place(uses)}: the next state {states[index]!r} of action {action!r} in state "
            f"{state!r} has no actions, and looks like {likeness}.\n"
            "Correct it, or list the terminal states with --terminal (terminal=)."
        )


def from_table(
    states: Labels, actions: Labels, columns: Sequence[Any], options: Options, place: Place
) -> Parts:
    """Build a model from a table that people typed, where a next state may be misspelt.

    The arrays are adopted, and the labels must be distinct and all in use.
    """
    if not len(columns[0]):
        raise ModelError("The table has no rows of transitions.")
    raise_faults(_error_cells(states, actions, columns, place))
    listed = options.get("terminal") is not None
    misspelt = iter(()) if listed else _misspelt(states, actions, columns, place)
    try:
        parts = from_columns(states, actions, columns, options, place, adopt=True)
    except ModelError as error:
        raise_faults(chain(error.faults, misspelt))
        raise
    if not np.diff(parts.rows.first_pair).all():
        raise_faults(misspelt)
    return parts


def _encode(labels: Sequence[Hashable], codes: dict[Hashable, int], field: str) -> Ints:
    try:
        distinct = dict.fromkeys(labels)
    except TypeError as error:
        raise ModelError(f"Every {field} must be hashable, like a tuple: {error}.") from None
    for label in distinct:
        if isinstance(label, float) and label != label:
            raise ModelError(f"{name_rows(np.array([labels.index(label)]))}: the {field} is NaN.")
        codes.setdefault(label, len(codes))
    return np.fromiter(map(codes.__getitem__, labels), np.int64, len(labels))


def packed(code: str, values: Sequence[Any]) -> NDArray[Any]:
    """Turn a list into a read-only array of a `struct` type, by far the quickest way there is."""
    return np.frombuffer(struct.Struct(f"{len(values)}{code}").pack(*values), code)


def number_column(values: Sequence[Any], describe: Callable[[int], str]) -> Floats:
    """Return floats, or raise for the first entry that is none; `describe` names it."""
    try:
        with suppress(struct.error):
            return packed("d", values)
        return np.fromiter(values, np.float64, len(values))
    except (TypeError, ValueError, OverflowError):
        for position, value in enumerate(values):
            try:
                float(value)
            except (TypeError, ValueError, OverflowError):
                raise ModelError(f"{describe(position)} is {value!r}, not a number.") from None
        raise


def are_rows(data: Any) -> bool:
    """Whether data is a list of rows that each end in a number, rather than nested arrays."""
    first = data[0] if isinstance(data, list | tuple) and data else None
    return isinstance(first, list | tuple) and len(first) > 3 and np.ndim(first[-1]) == 0


def from_rows(rows: Iterable[Sequence[Any]], options: Options) -> Parts:
    """Build a model from tuples with any labels."""
    if isinstance(rows, str | dict) or not isinstance(rows, Iterable):
        raise ModelError(
            f"The rows must be a list of ({', '.join(FIELDS)}) or a data frame, but got this "
            f"{type(rows).__name__}. To read a file, use load(path)."
        )
    table = list(rows)
    regular = set(map(type, table)) <= {tuple, list} and set(map(len, table)) == {5}
    for position, row in enumerate(() if regular else table):
        if not hasattr(row, "__len__") or len(row) != 5 or isinstance(row, str | dict):
            raise ModelError(f"row {position + 1}: expected ({', '.join(FIELDS)}), not {row!r}.")
    given = [list(map(itemgetter(field), table)) for field in range(5)]
    states: dict[Hashable, int] = {}
    actions: dict[Hashable, int] = {}

    def numeric(field: int) -> Floats:
        return number_column(
            given[field],
            lambda k: (
                f"row {k + 1}: the {FIELDS[field]} of action {given[1][k]!r} "
                f"in state {given[0][k]!r}"
            ),
        )

    columns = [
        _encode(*args) for args in zip(given, (states, actions, states), FIELDS, strict=False)
    ]
    return from_table(
        Labels(plain_labels(states)),
        Labels(plain_labels(actions), "action"),
        [*columns, numeric(3), numeric(4)],
        options,
        name_rows,
    )
