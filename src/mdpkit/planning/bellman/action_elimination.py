"""Backups that do not read the pairs that cannot win yet (Hastings 1976)."""

import math

import numpy as np

from mdpkit.compiling import kernel
from mdpkit.models.rows import Floats, Ints
from mdpkit.planning.bellman.operator import Change, Sweep
from mdpkit.planning.bellman.stored import StoredOperator
from mdpkit.planning.bellman.sweeps import backup, widen


@kernel
def _largest_rise(old: Floats, new: Floats, norm: float) -> tuple[float, float]:
    """Bound Σ p·(new − old) over distributions with ‖p‖₂ ≤ `norm`; also return the largest |new|.

    For any c the sum is at most c + ‖p‖₂·‖(new − old − c)₊‖₂, by the Cauchy-Schwarz inequality.
    """
    change, mean = (np.inf, -np.inf, 0.0), 0.0
    for state in range(len(new)):
        change, mean = widen(change, old[state], new[state]), mean + (new[state] - old[state])
    mean, most, size = mean / len(new), change[1], change[2]
    if not (norm < 0.5 and most > mean):
        return most, size
    squares = 0.0
    for state in range(len(new)):
        squares += (max(new[state] - old[state] - mean, 0.0) / (most - mean)) ** 2
    share = norm * math.sqrt(squares) * (1 + 1e-5)
    return mean + share * (most - mean) if share < 1 and mean > -np.inf else most, size


class SkippingOperator(StoredOperator):
    """Remembers a ceiling on each Q. Between backups none rises by more than γ·max(v' − v)."""

    _ceilings: Floats | None = None
    _rise = _size = 0.0

    def sweep(self, kind: Sweep, values: Floats, new_values: Floats, choices: Ints) -> Change:
        if kind is not Sweep.BACKUP:
            return super().sweep(kind, values, new_values, choices)
        rows = self.problem.rows
        if self._ceilings is None:
            self._ceilings, self._seen = rows.rewards.copy(), np.zeros(len(values))
        most, size = _largest_rise(self._seen, values, rows.largest_norm)
        self._rise += self.discount * most
        self._rise += 4 * self.rounding()[0] * (self._size + size + abs(self._rise))
        self._seen[:], self._size = values, size
        rise = self._rise if math.isfinite(self._rise) else math.inf
        return self.run(backup, values, new_values, choices, self._ceilings, rise)
