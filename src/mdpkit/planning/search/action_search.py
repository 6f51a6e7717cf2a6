"""Cheap ways to a good action where a state has many. They guide the search and prove nothing."""

import numpy as np

from mdpkit.compiling import kernel
from mdpkit.models.rows import Floats, Ints, Rows, read_ahead
from mdpkit.planning.bellman.sweeps import prefetch_next, q_value
from mdpkit.planning.tuning import REACH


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


@kernel
def climb(rows: Rows, discount: float, values: Floats, choices: Ints) -> tuple[float, float, float]:
    """Move each state along its list of actions while Q rises; report the gains as a `Change`.

    Where actions are amounts, such as stock to order or money to save, this finds the best one
    from a handful of rows.
    """
    largest = 0.0
    for i in range(len(rows.first_pair) - 1):
        state = rows.first_state + i
        prefetch_next(rows, choices, state)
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
