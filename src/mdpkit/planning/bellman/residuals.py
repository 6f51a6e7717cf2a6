"""Bellman residuals with their rounding error: the raw material of every certificate."""

import numpy as np

from mdpkit.compiling import kernel
from mdpkit.models.rows import Floats, Ints, Rows
from mdpkit.planning.bellman.problem import Problem
from mdpkit.runtime.rounding import EPSILON, UNDERFLOW, allowance
from mdpkit.runtime.threads import get_threads, parallel_map


@kernel
def block_residuals(
    rows: Rows, discount: float, values: Floats, floor: float, deltas: Floats, etas: Floats
) -> None:
    """δ = r + γ Σ p·(v(t) − v(s)) − (1 − γ)·v(s), and a bound η on its error, for each pair.

    Differences keep δ accurate when the values are large and close together.
    """
    for i in range(len(rows.first_pair) - 1):
        own = values[rows.first_state + i]
        stopped = (1 - discount) * own
        for pair in range(np.uint64(rows.first_pair[i]), np.uint64(rows.first_pair[i + 1])):
            start, stop = rows.first_outcome[pair], rows.first_outcome[pair + np.uint64(1)]
            total = size = 0.0
            for k in range(np.uint64(start), np.uint64(stop)):
                term = rows.probabilities[k] * (values[rows.successors[k]] - own)
                total += term
                size += abs(term)
            size = abs(rows.rewards[pair]) + discount * size + abs(stopped)
            deltas[pair] = rows.rewards[pair] + (discount * total - stopped)
            etas[pair] = allowance(stop - start) * size + floor


@kernel
def improve(first_pair: Ints, values: Floats, deltas: Floats, etas: Floats, choices: Ints) -> int:
    """Switch each state to its best pair if that wins by more than rounding; count the switches."""
    switched = 0
    for state in range(len(choices)):
        kept = choices[state]
        if kept >= 0:
            best = deltas[kept] + etas[kept] + 8 * EPSILON * abs(values[state])
            for pair in range(first_pair[state], first_pair[state + 1]):
                if deltas[pair] - etas[pair] > best:
                    best, choices[state] = deltas[pair] - etas[pair], pair
            switched += choices[state] != kept
    return switched


def residuals(problem: Problem, values: Floats) -> tuple[Floats, Floats]:
    """Return δ = Q(s, a) − v(s) for each pair, and η such that the exact δ lies within ±η."""
    rows = problem.rows
    deltas, etas = np.empty(len(rows.rewards)), np.empty(len(rows.rewards))
    values = np.require(values, float, ["C", "W"])
    floor = UNDERFLOW if np.count_nonzero(values) else 0.0
    parallel_map(
        lambda block: block_residuals(block, problem.discount, values, floor, deltas, etas),
        rows.blocks(get_threads()),
    )
    if problem.reward_error is not None:
        etas += problem.reward_error
    return deltas, etas
