"""Backward induction, with the rounding error of each step carried along."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mdpkit.compiling import kernel
from mdpkit.models.mdp import MDP
from mdpkit.models.rows import Floats, Ints, Rows
from mdpkit.models.unstored import UnstoredMDP
from mdpkit.planning.bellman.kinds import first_pairs, operator_of
from mdpkit.planning.bellman.operator import Sweep
from mdpkit.planning.bellman.sweeps import NO_CEILINGS, backup
from mdpkit.planning.objectives.dead_ends import has_dead_ends
from mdpkit.planning.tuning import SMALL_SWEEP
from mdpkit.runtime import progress
from mdpkit.runtime.rounding import ROUND_UP, UNDERFLOW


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
    rounding: tuple[float, float],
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
        _record(track, step, size, discount, rounding[0], rounding[1])
        if step < len(rules):
            for state in range(len(choices)):
                rules[step, state] = choices[state] - rows.first_pair[state]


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
        #: The largest relative error of any step's backup.
        self.allowance = 0.0
        self._mdp: MDP | None = None
        self._has_dead_ends = False

    def _switch(self, mdp: MDP) -> None:
        self._has_dead_ends |= isinstance(mdp, MDP) and has_dead_ends(mdp.rows)
        self._mdp, self._model = mdp, operator_of(mdp, not self._has_dead_ends)
        self._choices, self._first_pairs = np.full(len(mdp.states), -1), first_pairs(mdp)
        most = (self._first_pairs[1:] - self._first_pairs[:-1]).max()
        if most > 256**self.rules.itemsize:
            self.rules = self.rules.astype(np.min_scalar_type(most))

    def advance(self, mdp: MDP, start: int) -> None:
        """Work back towards step `start` with one model, for a short while."""
        switched = self._mdp is not None and mdp is not self._mdp
        if mdp is not self._mdp:
            self._switch(mdp)
        model, values = self._model, self.values
        is_plain = not (switched or self._has_dead_ends) and self.rules.itemsize == 1
        if (
            is_plain
            and model.problem
            and (work := len(mdp.rows.successors) + len(mdp.states)) <= SMALL_SWEEP
        ):
            stop, self.step = self.step, max(start, self.step - 10_000_000 // work)
            tables, rounding = (values, self.rules, self.track), model.rounding()
            _many_steps(
                mdp.rows,
                mdp.discount,
                rounding,
                tables,
                self._choices,
                NO_CEILINGS,
                self.step,
                stop,
            )
            self.allowance = max(self.allowance, rounding[0])
            return
        self.step = step = self.step - 1
        later, now = values[(step + 1) % len(values)], values[step % len(values)]
        size = model.backup(later if mdp.discount else np.zeros(len(now)), now, self._choices).size
        if switched:
            np.copyto(now, mdp.final_values, where=mdp.is_terminal)
            size = max(size, float(np.abs(mdp.final_values).max()))
        if self._has_dead_ends or (isinstance(mdp, UnstoredMDP) and len(mdp.known_dead_ends)):
            size = float(np.abs(now).max(initial=0, where=now != -np.inf))
        allowance, error = model.rounding()
        self.allowance = max(self.allowance, allowance)
        _record(self.track, step, size, mdp.discount, allowance, error)
        if step < len(self.rules):
            np.subtract(
                self._choices, self._first_pairs[:-1], out=self.rules[step], casting="unsafe"
            )


def errors_by_state(
    models: Callable[[int], Any], horizon: int, final: Floats, values: Floats, rules: np.ndarray
) -> tuple[Floats, Floats]:
    """Return each kept value's error bound and scale, by an induction that rounds up and down."""
    (errors, scales), last = np.zeros((2, *values.shape)), None
    lower = upper = final
    sizes = scales[-1] = np.abs(final)
    for step in range(horizon - 1, -1, -1):
        if (mdp := models(step)) is not last:
            last, model, terminal = mdp, operator_of(mdp, False), mdp.is_terminal
            starts, choices = first_pairs(mdp)[:-1], np.full(len(final), -1)
        if step < len(rules):
            choices = np.where(terminal, -1, starts + rules[step])
        else:
            model.applied(Sweep.BACKUP, lower, choices)
        ends = mdp.final_values
        upper = np.where(terminal, ends, model.applied(Sweep.ABOVE, upper, choices))
        lower = np.where(terminal, ends, model.applied(Sweep.BELOW, lower, choices))
        sizes = np.where(terminal, np.abs(ends), model.sizes(sizes, choices))
        if step < len(values):
            gaps = np.maximum(upper - values[step], values[step] - lower) * ROUND_UP
            errors[step], scales[step] = np.where(values[step] == -np.inf, 0, gaps), sizes
        progress.report("bounding each state", horizon - step, horizon)
    return errors, scales
