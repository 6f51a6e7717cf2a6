"""Carrying news of better routes across a slowly mixing model, between two policy evaluations."""

import numpy as np

from mdpkit.models.rows import Floats, Ints
from mdpkit.planning.bellman.sweeps import Sweeper
from mdpkit.planning.evaluation.preconditioned import OrderedEvaluator
from mdpkit.planning.search.action_search import neighbourly_order, relax

#: The most round trips of sweeps at a time. They cost about as much as one evaluation.
TRIPS = 6

#: Sweeping in place ends once this share of the states switch, or fewer.
FEW = 1 / 500

AS_NUMBERED = np.empty(0, np.int64)


class Spreader:
    """Sweeps in place while many states keep switching, in a better order if that goes on long.

    Where every state gains at each step, sweeping in place favours whichever successors were swept
    first. Policies then swing with the direction, and plain backups are used instead.
    """

    def __init__(self, evaluator: OrderedEvaluator) -> None:
        self._evaluator, self._order, self._swings = evaluator, AS_NUMBERED, False

    def _sweep_in_place(
        self, sweeper: Sweeper, values: Floats, choices: Ints, worth: float
    ) -> bool:
        """Return False if the policy swings."""
        problem, evaluator = sweeper.problem, self._evaluator
        if evaluator.evaluations > 12:
            # A better route invades the present one from its far end.
            relax(problem, values, choices, worth, evaluator.chain.order()[::-1].copy())
        if evaluator.evaluations > 20 and self._order is AS_NUMBERED:
            self._order = neighbourly_order(problem.rows)
        for trip in range(TRIPS):
            share = relax(problem, values, choices, worth, self._order) / len(values)
            if share < FEW:
                break
            if trip and share > 1 / 3:
                return False
        return True

    def spread(self, sweeper: Sweeper, values: Floats, choices: Ints, worth: float) -> None:
        """Improve values and a policy. A switch counts if it gains more than `worth`."""
        spare = values.copy()
        if not self._swings:
            if self._sweep_in_place(sweeper, values, choices, worth):
                return
            self._swings, values[:] = True, spare
        for _ in range(TRIPS):
            sweeper.backup(values, spare, choices)
            sweeper.backup(spare, values, choices)
