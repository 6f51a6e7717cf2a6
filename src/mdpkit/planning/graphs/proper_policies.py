"""Keeping a policy proper: without a discount, it must stop with probability 1."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdpkit.compiling import kernel
from mdpkit.compiling.prefetch import prefetch
from mdpkit.models.rows import Flags, Ints, Rows, outcomes_of
from mdpkit.planning.bellman.problem import Problem
from mdpkit.planning.bellman.sweeps import prefetch_next

Places = NDArray[Any]


@kernel
def _mark_stopping(
    rows: Rows, choices: Ints, latest: Places, links: Places, queue: Places, stops: Flags
) -> None:
    """Mark the states with a path to a terminal state, by a search along reversed transitions.

    The transitions into a state form a list from ``latest[state]``: each link holds a source and
    the place of the next, or 0.
    """
    size, place = 0, np.uint64(0)
    for state in range(len(choices)):
        prefetch_next(rows, choices, state)
        if choices[state] < 0:
            queue[size], stops[state], size = state, True, size + 1
        for k in outcomes_of(rows, choices[state]):
            place, successor = place + np.uint64(1), rows.successors[k]
            links[place, 0], links[place, 1], latest[successor] = state, latest[successor], place
    done = 0
    while done < size:
        if done + 16 < size:
            prefetch(latest, np.int64(queue[done + 16]))
            prefetch(links, 2 * np.int64(latest[queue[done + 8]]))
        place, done = np.uint64(latest[queue[done]]), done + 1
        while place:
            source, place = links[place, 0], np.uint64(links[place, 1])
            queue[size] = source
            size += not stops[source]
            stops[source] = True


def can_stop(rows: Rows, choices: Ints) -> Flags:
    """For each state, whether the policy has a path to a terminal state.

    The policy is proper if and only if all states have one.
    """
    n = len(choices)
    room = len(rows.successors) + 1
    kind = np.uint32 if room < 2**32 else np.uint64
    latest, links, queue = np.zeros(n, kind), np.empty((room, 2), kind), np.empty(n + 1, kind)
    stops = np.zeros(n, bool)
    _mark_stopping(rows, np.require(choices, np.int64, ["C", "W"]), latest, links, queue, stops)
    return stops


def keep_stopping(problem: Problem, choices: Ints, proper: Ints) -> None:
    """Make `choices` proper by falling back on `proper` where they cannot stop; update `proper`."""
    if problem.discount == 1 and not np.array_equal(choices, proper):
        np.copyto(choices, proper, where=~can_stop(problem.rows, choices))
        proper[:] = choices
