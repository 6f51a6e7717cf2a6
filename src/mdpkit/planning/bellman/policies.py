"""Problems that are made from another's pairs: some of them, or random mixtures of them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mdpkit.compiling import kernel
from mdpkit.models.building.expectation import weighted_means
from mdpkit.models.rows import (
    Floats,
    Indices,
    Ints,
    Rows,
    frozen,
    gather,
    make_rows,
    offsets,
    outcomes_of,
)
from mdpkit.planning.bellman.problem import Problem
from mdpkit.planning.bellman.sweeps import prefetch_in_order
from mdpkit.runtime.rounding import EPSILON


@kernel
def _copy(
    rows: Rows, origins: Ints, nodes: Ints, starts: Ints, successors: Indices, chances: Floats
) -> None:
    for pair in range(len(origins)):
        place, origin = starts[pair], origins[pair]
        if origin < 0:
            successors[place], chances[place] = nodes[origin], 1.0
            place += 1
        else:
            for k in outcomes_of(rows, origin):
                successors[np.uint64(place)] = nodes[rows.successors[k]]
                chances[np.uint64(place)] = rows.probabilities[k]
                place += 1
        starts[pair + 1] = place


def copy_outcomes(rows: Rows, pairs: Ints, nodes: Ints, room: int) -> tuple[Ints, Indices, Floats]:
    """Return some pairs' offsets and outcomes, of which there are at most `room`.

    State t is renumbered ``nodes[t]``. A negative pair surely leads to that entry of `nodes`.
    """
    starts, successors = np.zeros(len(pairs) + 1, np.int64), np.empty(room, np.uint32)
    _copy(rows, frozen(pairs, np.int64), nodes, starts, successors, chances := np.empty(room))
    return starts, successors[: starts[-1]], chances[: starts[-1]]


def with_pairs(problem: Problem, pairs: Ints, first_pair: Ints | None = None) -> Problem:
    """Return a copy with only some pairs. States keep their numbers.

    The pairs must be in order, unless `first_pair` says which states they go to.
    """
    rows, errors = problem.rows, problem.reward_error
    room = rows.count_outcomes(pairs)
    kept = copy_outcomes(rows, pairs, np.arange(len(problem.final_values)), room)
    first_pair = np.searchsorted(pairs, rows.first_pair) if first_pair is None else first_pair
    fewer = make_rows(first_pair, *kept, rows.rewards[pairs], rows.first_state)
    fewer = fewer._replace(consecutive=rows.consecutive)
    return problem._replace(rows=fewer, reward_error=errors if errors is None else errors[pairs])


@kernel
def _copy_in_order(rows: Rows, states: Indices, places: Ints, copy: Rows) -> None:
    pair, outcome, one = np.uint64(0), np.uint64(0), np.uint64(1)
    copy.first_pair[0] = copy.first_outcome[0] = 0
    for place in range(len(states)):
        prefetch_in_order(rows, states, place)
        for old in range(rows.first_pair[states[place]], rows.first_pair[states[place] + 1]):
            for k in outcomes_of(rows, old):
                copy.successors[outcome] = places[rows.successors[k]]
                copy.probabilities[outcome], outcome = rows.probabilities[k], outcome + one
            copy.rewards[pair], pair = rows.rewards[np.uint64(old)], pair + one
            copy.first_outcome[pair] = outcome
        copy.first_pair[place + 1] = pair


def renumbered(problem: Problem, states: Indices, places: Ints) -> Problem:
    """Return a copy in which state ``states[i]`` is number i. `places` is the inverse."""
    rows, errors = problem.rows, problem.reward_error
    blanks: Any = map(np.empty_like, rows[:5])
    _copy_in_order(rows, states, places, copy := Rows(*blanks))
    if errors is not None:
        errors = errors[gather(rows.first_pair, states.astype(np.int64))[1]]
    return Problem(make_rows(*copy[:5]), problem.discount, problem.final_values[states], errors)


def mixing(
    problem: Problem, first_pair: Ints, groups: Ints, pairs: Ints, weights: Floats
) -> Problem:
    """Return the problem whose pair k mixes ``pairs[groups[k]:groups[k + 1]]`` by their weights."""
    rows = problem.rows
    starts, outcomes = gather(rows.first_outcome, pairs)
    chances = rows.probabilities[outcomes] * np.repeat(weights, np.diff(starts))
    paid = np.nan_to_num(rows.rewards[pairs], neginf=0)
    rewards = weighted_means(groups, weights, paid)
    rewards[rows.rewards[pairs[groups[:-1]]] == -np.inf] = -np.inf
    errors = (np.diff(groups) + 4) * EPSILON * np.add.reduceat(weights * np.abs(paid), groups[:-1])
    if problem.reward_error is not None:
        errors += np.add.reduceat(weights * problem.reward_error[pairs], groups[:-1])
    blend = starts[groups], rows.successors[outcomes], chances, rewards, rows.first_state
    return problem._replace(rows=make_rows(first_pair, *blend), reward_error=errors)


def mixed(problem: Problem, weights: Floats) -> Problem:
    """Return the problem in which each state's one action mixes its pairs by their `weights`."""
    first_pair, used = problem.rows.first_pair, np.flatnonzero(weights)
    acting = np.diff(first_pair) > 0
    groups = np.searchsorted(used, np.append(first_pair[:-1][acting], len(weights)))
    return mixing(problem, offsets(acting), groups, used, weights[used])


def joined(parts: Sequence[Problem]) -> Problem:
    """Return the whole of a problem, given its consecutive blocks of states."""
    first_pairs, starts, *columns = zip(*(part.rows[:5] for part in parts), strict=True)
    layout: Any = [offsets(np.concatenate([*map(np.diff, x)])) for x in (first_pairs, starts)]
    errors = [part.reward_error for part in parts if part.reward_error is not None]
    rows = make_rows(*layout, *map(np.concatenate, columns))
    ends = np.array(parts[0].final_values)
    return Problem(rows, parts[0].discount, ends, np.concatenate(errors) if errors else None)
