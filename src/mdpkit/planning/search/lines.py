"""Improving a policy where the states form a line, as in queues and random walks.

A better action spreads along a line by a few states for each policy that is evaluated, since a
backup sees only one step ahead. Choosing actions during an elimination carries it all the way in
one sweep (Brennan and Schwartz 1977).
"""

import numpy as np

from mdpkit.compiling import kernel
from mdpkit.models.rows import Floats, Ints, Rows, outcomes_of
from mdpkit.planning.bellman.problem import Problem
from mdpkit.runtime.rounding import EPSILON

#: An echo of 1 would value a loop that has no end.
_LOUDEST = 1 - 1e-9


def is_a_line(rows: Rows) -> bool:
    """Whether nearly all outcomes stay, end, or lead to a neighbouring number, by a sample."""
    sources, targets = rows.some_moves()
    ends = rows.first_pair[targets] == rows.first_pair[targets + 1]
    return bool(np.mean(ends | (np.abs(targets - sources) <= 1)) > 0.99)


@kernel
def _eliminate(
    rows: Rows, discount: float, values: Floats, choices: Ints, step: int, work: Floats
) -> None:
    """Sweep in the direction of `step`, and then substitute back.

    A state's *echo* is the share of a rise in the next state's value that reaches it. With that, a
    pair that steps back is valued with all its returns.
    """
    rises, echoes, echo = work[0], work[1], 0.0
    first, last = (0, len(values) - 1) if step > 0 else (len(values) - 1, 0)
    for state in range(first, last + step, step):
        old, choice, best, kept, best_echo = values[state], choices[state], -np.inf, -np.inf, 0.0
        for pair in range(rows.first_pair[state], rows.first_pair[state + 1]):
            ahead = leaving = onward = 0.0
            for k in outcomes_of(rows, pair):
                chance, move = rows.probabilities[k], (np.int64(rows.successors[k]) - state) * step
                ahead += chance * (values[rows.successors[k]] - old)
                leaving += chance * (0.0 if move == 0 else 1 - echo if move == -1 else 1.0)
                onward += chance * (move == 1)
            visits = 1 / (1 - discount + discount * leaving)
            rise = visits * (rows.rewards[pair] + discount * ahead - (1 - discount) * old)
            kept = rise if pair == choices[state] else kept
            if best < rise < np.inf:
                best, choice, best_echo = rise, pair, visits * discount * onward
        if best - kept > 8 * EPSILON * abs(old):
            choices[state] = choice
        rises[state] = best if best > -np.inf else 0.0
        echoes[state] = echo = min(best_echo, _LOUDEST)
        values[state] = old + rises[state]
    rise = 0.0
    for state in range(last, first - step, -step):
        values[state] += echoes[state] * rise
        rise = rises[state] + echoes[state] * rise


def improve_along(problem: Problem, values: Floats, choices: Ints) -> bool:
    """Improve values and a policy by an elimination from each end, if that changes the policy."""
    found, chosen, work = values.copy(), choices.copy(), np.empty((2, len(values)))
    for step in 1, -1:
        _eliminate(problem.rows, problem.discount, found, chosen, step, work)
    if np.array_equal(chosen, choices):
        return False
    values[:], choices[:] = found, chosen
    return True
