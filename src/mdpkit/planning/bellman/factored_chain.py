"""One action for each state of a factored model, laid out so that it is quick to follow."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mdpkit.compiling import kernel
from mdpkit.models.factored.averaging import Band, row_times
from mdpkit.models.factored.dynamics import Targets
from mdpkit.models.factored.kernels import Chosen
from mdpkit.models.factored.model import FactoredMDP
from mdpkit.models.rows import PIECE, Floats, Ints
from mdpkit.runtime.threads import get_threads, parallel_map


@kernel
def _look_up(
    places: Targets, weights: Floats, expected: Floats, is_finite: bool, ahead: Floats
) -> None:
    for state in range(len(ahead) if places.shape[1] == 1 else 0):
        ahead[state] = expected[np.uint32(places[state, 0])]
    if places.shape[1] == 4 and is_finite:
        # Two grids are usual, and a loop of known length is several times as quick.
        for state in range(len(ahead)):
            total = 0.0
            for outcome in range(4):
                total += weights[state, outcome] * expected[np.uint32(places[state, outcome])]
            ahead[state] = total
        return
    for state in range(len(ahead) if places.shape[1] > 1 else 0):
        total = 0.0
        for outcome in range(places.shape[1]):
            weight = weights[state, outcome]
            total += weight * expected[np.uint32(places[state, outcome])] if weight else 0.0
        ahead[state] = total


@kernel(reorder=True)
def _average(band: Band, values: Floats, rows: Targets, firsts: Targets, ahead: Floats) -> None:
    """Do the last average only where it is looked up. Its axis must be the values' last."""
    for state in range(len(ahead)):
        ahead[state] = row_times(band, rows[state], values, firsts[state])


class Chain:
    """The rewards of a policy, and where each state looks up its expected next value.

    It changes with the policy, at a cost that follows the number of states whose action does.
    """

    def __init__(self, mdp: FactoredMDP) -> None:
        self._mdp, self._dynamics = mdp, mdp.tables.dynamics
        n, m = len(mdp.states), self._dynamics.n_outcomes
        self._choices, self.rewards = np.full(n, -1), np.zeros(n)
        self._chosen = Chosen(self.rewards, np.zeros((n, m), np.int32), np.zeros((n, m * (m > 1))))
        #: The states that do not act.
        self.idle = np.arange(n)
        # Where the last average multiplies the entries, a policy reads few of them.
        is_sparse = m == 1 and self._dynamics.size > 4 * n
        self._is_lazy = is_sparse and self._dynamics.steps[-1][0].band is not None
        self._rows, self._firsts = np.zeros((2, n * self._is_lazy), np.int32)

    def become(self, choices: Ints) -> "Chain":
        """Take on a policy's pairs, or raise if one is not available."""
        if not len(changed := np.flatnonzero(choices != self._choices)):
            return self
        mdp, states = self._mdp, changed[choices[changed] >= 0]
        actions = choices[states] - states * len(mdp.action_labels)
        mdp.tables.choose(states, actions, self._chosen)
        is_barred = self.rewards[states] == -np.inf
        mdp.check_dead_ends(states[is_barred], actions[is_barred])
        if self._is_lazy:
            (average, width), places = self._dynamics.steps[-1], self._chosen.places[states, 0]
            lead = (outer := places // width) // average.n_rows
            self._rows[states] = outer - lead * average.n_rows
            self._firsts[states] = (places - (outer - lead) * width) * average.n_columns
        self._choices, self.idle = choices.copy(), np.flatnonzero(choices < 0)
        self.rewards[self.idle] = 0
        return self

    def _shared(self, work: Callable[[slice, Floats], None], cost: int) -> Floats:
        """Fill an array with an entry for each state, on all cores if `cost` for each pays."""
        ahead = np.empty(n := len(self.rewards))
        if (parts := 3 * n * cost // PIECE) < 2:
            work(slice(None), ahead)
        else:
            step = -(-n // min(get_threads(), parts))
            parallel_map(lambda k: work(run := slice(k, k + step), ahead[run]), range(0, n, step))
        if len(self.idle):
            ahead[self.idle] = 0
        return ahead

    def look_up(self, expected: Floats, is_finite: bool = False) -> Floats:
        """Return each state's entry of the expected values; 0 if it does not act."""
        _, places, weights = self._chosen
        return self._shared(
            lambda run, ahead: _look_up(places[run], weights[run], expected, is_finite, ahead),
            places.shape[1],
        )

    def ahead(self, values: Floats) -> Floats:
        """Return Σ_t p(t | s) v(t) for finite values; 0 where a state does not act."""
        if not self._is_lazy:
            return self.look_up(self._dynamics.expected(values), is_finite=True)
        average, width = self._dynamics.steps[-1]
        tensor = self._dynamics.expected(values, -1).reshape(-1, average.n_columns, width)
        lines = np.array(tensor.swapaxes(1, 2), order="C").reshape(-1)
        band: Any = average.band
        return self._shared(
            lambda run, ahead: _average(band, lines, self._rows[run], self._firsts[run], ahead),
            8 + len(band.chances) // average.n_rows // 4,
        )
