"""Gauss-Seidel backups, which carry a better route across a slowly mixing model in one sweep."""

import numpy as np

from mdpkit.compiling import kernel
from mdpkit.compiling.prefetch import prefetch
from mdpkit.models.rows import Floats, Ints, Rows
from mdpkit.planning.bellman.problem import Problem
from mdpkit.planning.bellman.stored import StoredOperator
from mdpkit.planning.bellman.sweeps import prefetch_rows, settled_q
from mdpkit.planning.evaluation.ordering import AS_NUMBERED
from mdpkit.planning.evaluation.preconditioned import Aim, Preconditioned
from mdpkit.planning.tuning import FEW_SWITCHES, REORDER_AFTER
from mdpkit.runtime.rounding import EPSILON
from mdpkit.runtime.threads import parallel_map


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
    # With few outcomes to each decision, the processor would wait for one value at a time.
    is_scattered = not len(order) and len(rows.successors) < 2 * len(rows.rewards)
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
                if is_scattered and 0 <= pair + 48 * step < len(rows.rewards):
                    later = rows.first_outcome[np.uint64(pair + 48 * step)]
                    prefetch(values, np.int64(rows.successors[np.uint64(later)]))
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


class GaussSeidel:
    """Sweeps in place while many states keep switching, in a better order if that goes on long.

    Where every state gains at each step, sweeping in place favours whichever successors were swept
    first. Policies then swing with the direction, and plain backups are used instead.
    """

    def __init__(self, evaluator: Preconditioned) -> None:
        self._evaluator, self._order, self._swings = evaluator, AS_NUMBERED, False

    def _sweep_in_place(
        self, problem: Problem, values: Floats, choices: Ints, worth: float, trips: int
    ) -> bool:
        """Return False if the policy swings."""
        evaluator = self._evaluator
        if evaluator.evaluations > REORDER_AFTER and self._order is AS_NUMBERED:
            self._order = neighbourly_order(problem.rows)
        for trip in range(trips):
            share = relax(problem, values, choices, worth, self._order) / len(values)
            evaluator.goal.count("Gauss-Seidel sweeps", 2)
            if share < FEW_SWITCHES:
                break
            if trip and share > 1 / 3:
                return False
        return True

    def improve(
        self, model: StoredOperator, values: Floats, choices: Ints, aim: Aim, trips: int
    ) -> None:
        """Improve values and a policy, by at most so many round trips.

        A switch counts if it gains well over the aim's slack.
        """
        spare, worth = values.copy(), 5 * aim.slack
        if not self._swings:
            if self._sweep_in_place(model.problem, values, choices, worth, trips):
                return
            self._swings, values[:] = True, spare
        for _ in range(trips):
            model.backup(values, spare, choices)
            model.backup(spare, values, choices)
        self._evaluator.goal.count("backups", 2 * trips)
