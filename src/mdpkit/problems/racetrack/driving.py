"""Finding every state that a car can reach, and the transitions between them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mdpkit.compiling import inlined, kernel
from mdpkit.errors import ModelError
from mdpkit.models.rows import Floats, Ints, Rows, make_rows, offsets
from mdpkit.problems.racetrack.track import Track
from mdpkit.runtime import progress

Numbers = NDArray[np.int32]

#: What a cell holds, and where a move ends if not in a car's state.
ROAD, CRASH, FINISH = 0, -1, -2
CHUNK = 100_000
MOST_TRANSITIONS = 1_000_000_000


class Cars(NamedTuple):
    """The states found so far, as rows of (x, y, vx, vy), with a hash table of row numbers + 1."""

    found: NDArray[np.int16]
    size: Ints
    slots: Numbers


@inlined
def _first_obstacle(cells: NDArray[np.int8], x: int, y: int, vx: int, vy: int) -> int:
    """Follow the line from a cell's centre; through a corner it enters neither cell beside it."""
    across = down = 0
    while across < abs(vx) or down < abs(vy):
        # The next borders lie at (across + ½)/|vx| and (down + ½)/|vy| of the way.
        lead = (2 * across + 1) * abs(vy) - (2 * down + 1) * abs(vx)
        if lead <= 0:
            across += 1
            x += 1 if vx > 0 else -1
        if lead >= 0:
            down += 1
            y += 1 if vy > 0 else -1
        if cells[y + 1, x + 1] != ROAD:
            return cells[y + 1, x + 1]
    return ROAD


@inlined
def _number(cars: Cars, x: int, y: int, vx: int, vy: int) -> int:
    """Return a state's row, adding it if it is new."""
    found, mask = cars.found, len(cars.slots) - 1
    # Similar velocities in one cell get nearby slots, since they are looked up together.
    slot = (((x * 73_856_093) ^ (y * 19_349_663) ^ (vx * 83_492_791)) + vy) & mask
    while cars.slots[slot]:
        row = cars.slots[slot] - 1
        if (found[row, 0], found[row, 1], found[row, 2], found[row, 3]) == (x, y, vx, vy):
            return row
        slot = (slot + 1) & mask
    row = cars.size[0]
    found[row, 0], found[row, 1], found[row, 2], found[row, 3] = x, y, vx, vy
    cars.size[0] = cars.slots[slot] = row + 1
    return row


@kernel
def _place_at_rest(cars: Cars, cells: Ints) -> None:
    for k in range(len(cells)):
        _number(cars, cells[k, 1], cells[k, 0], 0, 0)


@kernel
def _drive(cells: NDArray[np.int8], cars: Cars, first: int, pushes: Ints, ends: Numbers) -> None:
    """Set ``ends[i, k]`` to where state ``first + i`` ends under acceleration ``pushes[k]``."""
    for i in range(len(ends)):
        car = cars.found[first + i]
        x, y = int(car[0]), int(car[1])
        for k in range(len(pushes)):
            vx, vy = car[2] + pushes[k, 0], car[3] + pushes[k, 1]
            obstacle = _first_obstacle(cells, x, y, vx, vy)
            ends[i, k] = _number(cars, x + vx, y + vy, vx, vy) if obstacle == ROAD else obstacle


@kernel
def _list_outcomes(
    ends: Numbers,
    odds: Floats,
    n_starts: int,
    finished: int,
    counts: Ints,
    successors: NDArray[np.uint32],
    chances: Floats,
) -> None:
    """Count each pair's outcomes, and write those that there is room for."""
    size = 0
    for i in range(len(ends)):
        for action in range(len(odds)):
            first, crash, finish = size, 0.0, 0.0
            for k in range(odds.shape[1]):
                if ends[i, k] == CRASH:
                    crash += odds[action, k]
                elif ends[i, k] == FINISH:
                    finish += odds[action, k]
                else:
                    size = _append(successors, chances, size, ends[i, k], odds[action, k])
            for start in range(n_starts if crash else 0):
                size = _append(successors, chances, size, start, crash / n_starts)
            size = _append(successors, chances, size, finished, finish)
            counts[i * len(odds) + action] = size - first


@inlined
def _append(states: NDArray[np.uint32], chances: Floats, size: int, state: int, p: float) -> int:
    if p > 0 and size < len(states):
        states[size], chances[size] = state, p
    return size + (p > 0)


def explore(track: Track, odds: Floats, max_states: int) -> tuple[NDArray[np.int16], Rows]:
    """Return the reachable states, starts first, and rows in which a last state is the finish.

    ``odds[action, 5·(ax + 2) + ay + 2]`` is the chance of the real acceleration (ax, ay).
    """
    possible = np.flatnonzero(odds.any(axis=0))
    pushes = np.column_stack(np.divmod(possible, 5)) - 2
    odds = np.ascontiguousarray(odds[:, possible])
    cells = np.pad(CRASH * track.is_wall + FINISH * track.is_finish, 1, constant_values=CRASH)
    cells, starts = cells.astype(np.int8), np.ascontiguousarray(track.starts)

    room = max_states + len(starts) + CHUNK * len(pushes)
    slots = np.zeros(1 << (room + room // 2).bit_length(), np.int32)
    cars = Cars(np.empty((room, 4), np.int16), np.zeros(1, np.int64), slots)
    _place_at_rest(cars, starts)
    done, chunks = 0, []
    while done < cars.size[0]:
        if cars.size[0] > max_states:
            raise ModelError(
                f"The racetrack has more than {max_states:,} states. "
                "Use a smaller map, or raise max_states."
            )
        chunks.append(np.empty((min(CHUNK, cars.size[0] - done), len(pushes)), np.int32))
        _drive(cells, cars, done, pushes, chunks[-1])
        done += len(chunks[-1])
        progress.report("Exploring the racetrack", done)
    return cars.found[:done], _rows(chunks, odds, len(starts))


def _rows(chunks: list[Numbers], odds: Floats, n_starts: int) -> Rows:
    first_pairs = offsets([len(ends) * len(odds) for ends in chunks])
    n_cars, counts = first_pairs[-1] // len(odds), np.empty(first_pairs[-1], np.int64)

    def write(first_outcome: Ints) -> tuple[NDArray[np.uint32], Floats]:
        successors, chances = np.empty(first_outcome[-1], np.uint32), np.empty(first_outcome[-1])
        for ends, pair, at in zip(chunks, first_pairs, first_outcome[first_pairs], strict=False):
            outputs = counts[pair:], successors[at:], chances[at:]
            _list_outcomes(ends, odds, n_starts, n_cars, *outputs)
        return successors, chances

    write(np.zeros(len(counts) + 1, np.int64))
    first_outcome = offsets(counts)
    if first_outcome[-1] > MOST_TRANSITIONS:
        raise ModelError(
            f"The racetrack has {first_outcome[-1]:,} transitions, more than {MOST_TRANSITIONS:,}. "
            f"Every crash has one for each of the {n_starts} start cells: use fewer."
        )
    first_pair = np.minimum(np.arange(n_cars + 2), n_cars) * len(odds)
    return make_rows(first_pair, first_outcome, *write(first_outcome), np.ones(len(counts)))
