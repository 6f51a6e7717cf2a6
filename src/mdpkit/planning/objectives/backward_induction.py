"""Backward induction, with the rounding error of each step carried along."""

import numpy as np

from mdpkit.compiling import kernel
from mdpkit.models.computed.model import ComputedMDP
from mdpkit.models.mdp import MDP
from mdpkit.models.rows import Floats, Ints, Rows
from mdpkit.planning.bellman.problem import Problem
from mdpkit.planning.bellman.residuals import UNDERFLOW
from mdpkit.planning.bellman.sweeps import NO_CEILINGS, Sweeper, backup
from mdpkit.planning.bounds.certificate import ROUND_UP
from mdpkit.planning.search.modified_policy_iteration import sweeper_for

#: Up to this many transitions, a call from Python would cost as much as the sweep itself.
_SMALL = 5000


@kernel
def _record(
    track: Floats, step: int, size: float, discount: float, allowance: float, error: float
) -> None:
    """Note a step's largest |value| and its error bound, which follows from the next step's."""
    later_size, later_bound = track[(step + 1) % len(track), 0], track[(step + 1) % len(track), 1]
    # A best pair's |reward| is at most size + later_size, and its Σ p·|v| at most later_size.
    rounding = allowance * (size + 2 * later_size) + (UNDERFLOW if size + later_size else 0.0)
    bound = (discount * later_bound + rounding + error) * ROUND_UP
    track[step % len(track), 0] = size
    track[step % len(track), 1] = bound if bound < np.inf else np.inf


@kernel
def _many_steps(
    rows: Rows,
    discount: float,
    allowance: float,
    tables: tuple[Floats, np.ndarray, Floats],
    choices: Ints,
    no_ceilings: Floats,
    start: int,
    stop: int,
) -> None:
    values, rules, track = tables
    for step in range(stop - 1, start - 1, -1):
        later, now = values[(step + 1) % len(values)], values[step % len(values)]
        size = backup(rows, discount, later, now, choices, no_ceilings, 0.0)[2]
        _record(track, step, size, discount, allowance, 0.0)
        if step < len(rules):
            for state in range(len(choices)):
                rules[step, state] = choices[state] - rows.first_pair[state]


def first_pairs(mdp: MDP | ComputedMDP) -> Ints:
    """Return the number of each state's first pair, and then the count of pairs."""
    if isinstance(mdp, MDP):
        return mdp.rows.first_pair
    return np.arange(len(mdp.states) + 1) * len(mdp.action_labels)


def _sweeper(mdp: MDP | ComputedMDP) -> Sweeper:
    if isinstance(mdp, MDP):
        return sweeper_for(Problem.of(mdp))
    from mdpkit.planning.large.computed import ComputedSweeper

    return ComputedSweeper(mdp)


class Induction:
    """Works from the last step to the first, and keeps the first `kept` steps.

    `values` and `track` (the largest |value|, and the error bound) are rings with one more row than
    that. `rules` holds each action's position among those of its state.
    """

    def __init__(self, final: Floats, horizon: int, kept: int) -> None:
        self.values, self.track = np.empty((kept + 1, len(final))), np.zeros((kept + 1, 2))
        self.rules: np.ndarray = np.empty((kept, len(final)), np.uint8)
        self.values[horizon % (kept + 1)] = final
        self.track[horizon % (kept + 1), 0] = np.abs(final).max()
        #: The step whose values are the latest found.
        self.step = horizon
        self._mdp: MDP | None = None

    def _switch(self, mdp: MDP) -> None:
        self._mdp, self._sweeper = mdp, _sweeper(mdp)
        self._choices, self._first_pairs = np.full(len(mdp.states), -1), first_pairs(mdp)
        most = (self._first_pairs[1:] - self._first_pairs[:-1]).max()
        if most > 256**self.rules.itemsize:
            self.rules = self.rules.astype(np.min_scalar_type(most))

    def advance(self, mdp: MDP, start: int) -> None:
        """Work back towards step `start` with one model, for a short while."""
        switched = self._mdp is not None and mdp is not self._mdp
        if mdp is not self._mdp:
            self._switch(mdp)
        sweeper, values = self._sweeper, self.values
        rows, allowance = sweeper.problem.rows, sweeper.allowance
        work = len(rows.successors) + rows.n_states
        if isinstance(mdp, MDP) and work <= _SMALL and self.rules.itemsize == 1 and not switched:
            stop, self.step = self.step, max(start, self.step - 10_000_000 // work)
            tables, choices = (values, self.rules, self.track), self._choices
            _many_steps(
                rows, mdp.discount, allowance, tables, choices, NO_CEILINGS, self.step, stop
            )
            return
        self.step = step = self.step - 1
        later, now = values[(step + 1) % len(values)], values[step % len(values)]
        size = sweeper.backup(later, now, self._choices).size
        if switched:
            np.copyto(now, mdp.final_values, where=mdp.is_terminal)
            size = max(size, float(np.abs(mdp.final_values).max()))
        error = float(sweeper.problem.reward_error)
        _record(self.track, step, size, mdp.discount, sweeper.allowance, error)
        if step < len(self.rules):
            np.subtract(
                self._choices, self._first_pairs[:-1], out=self.rules[step], casting="unsafe"
            )
