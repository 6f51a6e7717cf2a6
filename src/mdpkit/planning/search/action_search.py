"""Cheap ways to a better policy between full backups. They guide the search and prove nothing."""

import numpy as np

from mdpkit.compiling import inlined, kernel
from mdpkit.compiling.prefetch import prefetch
from mdpkit.models.rows import Floats, Ints, Rows, read_ahead
from mdpkit.planning.bellman.problem import Problem
from mdpkit.planning.bellman.sweeps import EPSILON, prefetch_rows, q_value
from mdpkit.runtime.threads import parallel_map

#: How many actions past the best so far `climb` looks.
REACH = 2


@kernel
def choose_myopically(rows: Rows, values: Floats, choices: Ints) -> None:
    """Give each state its best immediate reward, and that pair. This reads no transitions."""
    for i in range(len(rows.first_pair) - 1):
        choice, best = -1, -np.inf
        for pair in range(rows.first_pair[i], rows.first_pair[i + 1]):
            reward = rows.rewards[np.uint64(pair)]
            choice, best = (pair, reward) if reward > best else (choice, best)
        choices[rows.first_state + i] = choice
        if choice >= 0:
            values[rows.first_state + i] = best


@inlined
def settled_q(rows: Rows, state: int, pair: int, discount: float, values: Floats) -> float:
    """The value of repeating a pair until the state changes."""
    total, leaving, stays, row = 0.0, 0.0, False, np.uint64(pair)
    start, stop = rows.first_outcome[row], rows.first_outcome[row + np.uint64(1)]
    for k in range(np.uint64(start), np.uint64(stop)):
        if rows.successors[k] == state:
            stays = True
        else:
            leaving += rows.probabilities[k]
            total += rows.probabilities[k] * values[rows.successors[k]]
    total = rows.rewards[row] + discount * total
    return total / (1 - discount + discount * leaving) if stays else total


@kernel
def _relax(
    rows: Rows,
    discount: float,
    values: Floats,
    choices: Ints,
    worth: float,
    order: Ints,
    places: tuple[int, int, int],
) -> int:
    switched, step = 0, places[2]
    for place in range(*places):
        if 12 <= place < len(order) - 12:
            prefetch(rows.first_pair, order[place + 12 * step])
            prefetch(choices, order[place + 12 * step])
            soon, later = order[place + 4 * step], order[place + 8 * step]
            pair = min(rows.first_pair[soon], len(rows.rewards) - 1)
            prefetch_rows(rows, pair, rows.first_pair[later])
        state = order[place] if len(order) else place
        best, choice = -np.inf, choices[state]
        if choice >= 0:
            kept = best
            for pair in range(rows.first_pair[state], rows.first_pair[state + 1]):
                q = settled_q(rows, state, pair, discount, values)
                kept = q if pair == choices[state] else kept
                choice, best = (pair, q) if q > best else (choice, best)
            if best - kept > 8 * EPSILON * abs(best):
                choices[state] = choice
                switched += best - kept > worth
            values[state] = best
    return switched


def relax(problem: Problem, values: Floats, choices: Ints, worth: float, order: Ints) -> int:
    """Gauss-Seidel backups there and back: through `order`, or as numbered if that is empty.

    Returns how many states gained more than `worth` by changing their pair on the way back. The
    halves of a large model are swept side by side, each seeing the other as it was.
    """
    rows, n = problem.rows, len(values)

    def sweep(part: tuple[Floats, int, int]) -> int:
        own, start, stop = part
        arguments = rows, problem.discount, own, choices, worth, order
        _relax(*arguments, (start, stop, 1))
        return _relax(*arguments, (stop - 1, start - 1, -1))

    if len(rows.blocks(2)) == 1:
        return sweep((values, 0, n))
    other, middle = values.copy(), n // 2
    switched = sum(parallel_map(sweep, [(values, 0, middle), (other, middle, n)]))
    second = order[middle:] if len(order) else slice(middle, n)
    values[second] = other[second]
    return switched


def neighbourly_order(rows: Rows) -> Ints:
    """Order the states in a front that moves across the model, however they are numbered."""
    from scipy import sparse

    starts, n = rows.first_outcome[rows.first_pair], rows.n_states
    edges = np.ones(len(rows.successors), bool), rows.successors.astype(np.int32), starts
    graph = sparse.csr_array(edges, shape=(n, n))
    graph.sum_duplicates()
    return sparse.csgraph.reverse_cuthill_mckee(graph).astype(np.int64)


@kernel
def climb(rows: Rows, discount: float, values: Floats, choices: Ints) -> tuple[float, float, float]:
    """Move each state along its list of actions while Q rises; report the gains as a `Change`.

    Where actions are amounts, such as stock to order or money to save, this finds the best one
    from a handful of rows.
    """
    largest = 0.0
    for i in range(len(rows.first_pair) - 1):
        state = rows.first_state + i
        if i + 17 < len(rows.first_pair):
            prefetch_rows(rows, choices[state + 8], choices[state + 16])
        choice = choices[state]
        if choice >= 0:
            first = best = q_value(rows, choice, discount, values)
            for step in (-1, 1):
                pair = choice + step
                while (
                    rows.first_pair[i] <= pair < rows.first_pair[i + 1]
                    and abs(pair - choice) <= REACH
                ):
                    if abs(pair - choices[state]) > REACH:
                        read_ahead(rows, pair, step * 128)
                    q = q_value(rows, pair, discount, values)
                    choice, best = (pair, q) if q > best else (choice, best)
                    pair += step
            choices[state] = choice
            largest = best - first if best - first > largest else largest
    return 0.0, largest, 0.0
