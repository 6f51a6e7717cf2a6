"""The Bellman operator of a model whose states are shared out among MPI ranks."""

from collections.abc import Sequence

from mdpkit.models.rows import Floats, Ints
from mdpkit.planning.bellman.operator import Change, Operator, Sweep, combined
from mdpkit.planning.goal import Goal
from mdpkit.runtime.ranks import Ranks


class DistributedOperator(Operator):
    """Sweeps this rank's states, and then gives every rank all the new values.

    Rank r owns the states ``bounds[r]:bounds[r + 1]``, and only it knows their choices. All that a
    search decides on is shared, the clock included, so every rank takes the same path.
    """

    def __init__(self, own: Operator, ranks: Ranks, bounds: Sequence[int], goal: Goal) -> None:
        self._own, self._ranks, self._bounds, self._goal = own, ranks, bounds, goal
        self.discount, self.final_values, goal.is_late = own.discount, own.final_values, False

    def sweep(self, kind: Sweep, values: Floats, new_values: Floats, choices: Ints) -> Change:
        change = self._own.sweep(kind, values, new_values, choices)
        facts = tuple(change), *self._own.rounding(), self._goal.is_out_of_time()
        changes, relative, absolute, lateness = zip(
            *self._ranks.share(new_values, self._bounds, facts), strict=True
        )
        self._rounding, self._goal.is_late = (max(relative), max(absolute)), any(lateness)
        return combined(changes)

    def rounding(self) -> tuple[float, float]:
        return self._rounding
