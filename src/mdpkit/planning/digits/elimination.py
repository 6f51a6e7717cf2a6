"""Solving x = b + γPx, or its transpose, in as many digits as the current `precision`.

This is elimination without subtraction (Grassmann, Taksar and Heyman 1985). For b ≥ 0 every entry
of x has a small relative error, however slowly the chain mixes (O'Cinneide 1993). Numbers are
MPFR's, in NumPy arrays of objects; they neither overflow nor underflow.
"""

from typing import Any

import numpy as np

from mdpkit.models.rows import Ints, Rows, gather
from mdpkit.planning import tuning
from mdpkit.runtime import progress
from mdpkit.runtime.rounding import EPSILON

Numbers = np.ndarray


def is_small(rows: Rows) -> bool:
    """Whether a model is small enough to be worked on in more digits."""
    acting = np.count_nonzero(np.diff(rows.first_pair))
    return bool(acting <= tuning.DIGITS_STATES and rows.n_transitions <= tuning.DIGITS_TRANSITIONS)


def precision(bits: int) -> Any:
    """Return a context in which this thread's arithmetic has so many binary digits."""
    import gmpy2

    return gmpy2.context(precision=bits)


def widened(floats: Any) -> Numbers:
    """Return an array of floats as numbers of the current precision."""
    import gmpy2

    return np.frompyfunc(gmpy2.mpfr, 1, 1)(np.asarray(floats, float))


def sensitivity(rows: Rows) -> float:
    """Bound the relative change in any x ≥ 0 between the stored probabilities and the true ones.

    Each entry of x is a ratio of sums of products with one probability from each state (the Markov
    chain tree theorem), so their relative errors add up over the states, and not over time.
    """
    counts, acting = np.diff(rows.first_outcome), np.diff(rows.first_pair) > 0
    doubts = np.where(counts > 1, (counts + 1) * EPSILON, 0)
    return 2.01 * float(np.maximum.reduceat(doubts, rows.first_pair[:-1][acting]).sum())


def exact_chances(rows: Rows) -> Numbers:
    """Return each outcome's probability, divided by its pair's sum."""
    chances = widened(rows.probabilities)
    return chances / np.add.reduceat(chances, rows.first_outcome[:-1])[rows.outcome_pairs()]


class Elimination:
    """The factors of a policy's chain, given γ times each outcome's probability, and 1 − γ.

    States are eliminated in order of the fewest new entries (Markowitz 1957).
    """

    def __init__(self, rows: Rows, weights: Numbers, stopping: Any, choices: Ints) -> None:
        self._states = states = np.flatnonzero(choices >= 0)
        n, (starts, outcomes) = len(states), gather(rows.first_outcome, choices[states])
        places = np.full(len(choices), n)
        places[states] = np.arange(n)
        sources = np.repeat(np.arange(n), np.diff(starts))
        cells = sources, places[rows.successors[outcomes]]
        ends = outcomes[cells[1] == n]
        self._exits = sources[cells[1] == n], rows.successors[ends], weights[ends]
        # The last column holds the chance of stopping, or of entering a state without actions.
        matrix, linked = np.zeros((n, n + 1), object), np.zeros((n, n + 1), bool)
        np.add.at(matrix, cells, weights[outcomes])
        matrix[:, n] += stopping
        linked[cells] = linked[:, n] = True
        np.fill_diagonal(linked, False)
        entering, leaving, self._steps = linked.sum(0)[:n].astype(float), linked.sum(1), []
        for done in range(n):
            state = int((entering * leaving).argmin())
            before, after = np.flatnonzero(linked[:, state]), np.flatnonzero(linked[state])
            visits = 1 / matrix[state, after].sum()
            column, row = matrix[before, state], matrix[state, after] * visits
            matrix[np.ix_(before, after)] += np.multiply.outer(column, row)
            linked[np.ix_(before, after)] = True
            linked[before, before] = linked[state] = linked[:, state] = False
            entering[after[:-1]], entering[state] = linked[:, after[:-1]].sum(0), np.inf
            leaving[before] = linked[before].sum(1)
            self._steps.append((state, visits, before, column, after[:-1], row[:-1]))
            progress.report("working in more digits", done + 1, n)

    def solve(self, right: Numbers) -> Numbers:
        """Return x, given b. A state without actions keeps its entry of b."""
        sources, ends, weights = self._exits
        x, whole = right[self._states], right.copy()
        np.add.at(x, sources, weights * right[ends])
        for state, visits, before, column, _, _ in self._steps:
            x[state] *= visits
            x[before] += column * x[state]
        for state, _, _, _, after, row in reversed(self._steps):
            x[state] += row.dot(x[after])
        whole[self._states] = x
        return whole

    def visits(self, start: Numbers) -> Numbers:
        """Return the expected visits to the states that have actions, and 0 for the others."""
        x, whole = start[self._states], 0 * start
        for state, _, _, _, after, row in self._steps:
            x[after] += row * x[state]
        for state, visits, before, column, _, _ in reversed(self._steps):
            x[state] = (x[state] + column.dot(x[before])) * visits
        whole[self._states] = x
        return whole
