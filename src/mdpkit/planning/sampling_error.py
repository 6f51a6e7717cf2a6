"""How far the values of an estimated model may be from those of the process behind its log."""

from collections.abc import Hashable
from functools import cached_property
from typing import Any

import numpy as np

from mdpkit.errors import Error, ModelError
from mdpkit.models.estimated import EstimatedMDP
from mdpkit.models.posterior import Posterior, Stack
from mdpkit.models.rows import Floats
from mdpkit.planning.goal import Goal
from mdpkit.results.data import by_state, keys
from mdpkit.results.intervals import central_interval
from mdpkit.results.measured import Measuring
from mdpkit.runtime import memory_budget
from mdpkit.runtime.threads import parallel_map

#: The draws hold about this many outcomes in all. 39 are the fewest that give a 95% interval.
_OUTCOMES, _FEWEST, _MOST = 400_000, 39, 999

#: A result prints its intervals by itself up to this many outcomes, where they take a few seconds.
_PRINTED = 250_000

#: Among tied actions, the best estimate is too high by 1 / (√2 − 1) times what choosing anew gains
#: in a draw, since a draw has twice the variance of the estimate.
_CURSE = 1 / (2**0.5 - 1)


def rough() -> Goal:
    """Return the goal for solving draws, whose spread is far above it."""
    goal = Goal()
    goal.share, goal.is_rough = 1e-6, True
    return goal


def true_value_interval(
    followed: Floats, best: Floats, sign: float, confidence: float
) -> tuple[Any, Any]:
    """Return limits on a chosen policy's true value and on the best one, from those in draws.

    The policy was chosen for looking good in the log, so the worse limit is moved by an estimate of
    that optimiser's curse (Smith and Winkler 2006).
    """
    with np.errstate(invalid="ignore"):
        gained = np.nan_to_num(sign * (best - followed), posinf=0, neginf=0).mean(axis=0)
    worse = central_interval(sign * followed, confidence)[0] - _CURSE * gained.clip(0)
    better = central_interval(sign * best, confidence)[1]
    return (worse, better) if sign > 0 else (0.0 - better, 0.0 - worse)


def at_start(values: Floats, start: Floats) -> Floats:
    """Return each draw's expected value at the start."""
    with np.errstate(invalid="ignore"):
        return values[..., start > 0] @ start[start > 0]


class Estimating(Measuring):
    """A result that shows intervals for the true values, if its model is estimated."""

    def _is_estimate(self) -> bool:
        return isinstance(self.mdp, EstimatedMDP)

    def _followed_in(self, stack: Stack) -> Floats:
        """Return the values of this result's policy in some draws."""
        raise NotImplementedError

    def _best_in(self, stack: Stack) -> Floats | None:
        """Return the best values in some draws, if this result's policy was chosen as the best."""
        return None

    def _size(self) -> float:
        return float(len(self.mdp.rows.successors) * max(1, getattr(self, "horizon", 1) / 100))

    @cached_property
    def _draws(self) -> tuple[Floats, Floats]:
        draws, n = int(np.clip(_OUTCOMES / self._size(), _FEWEST, _MOST)), len(self.mdp.states)
        memory_budget.require(48 * draws * n, "Intervals for this model", "Use fewer states.")
        posterior = Posterior(self.mdp, draws, seed=0)

        def answer(number: int) -> tuple[Floats, Floats]:
            followed = self._followed_in(stack := posterior.stack(number))
            return followed, followed if (best := self._best_in(stack)) is None else best

        parts = zip(*parallel_map(answer, range(len(posterior.counts))), strict=True)
        followed, best = (np.concatenate(x).reshape(draws, n) for x in parts)
        return followed, best

    def interval(self, state: Hashable = None, confidence: float = 0.95) -> tuple[float, float]:
        """Return limits on the true value of a state, or of the start, for an estimated model.

        They are for this policy's value and, if this is a solution, for the best value too.
        """
        if not self._is_estimate():
            raise ModelError(
                "interval is for the values of one model from estimate(log), as solve and evaluate "
                "give them. For other doubts about a model, use sensitivity or solve_robust."
            )
        if state is not None:
            draws = [x[:, self.mdp.states.index(state)] for x in self._draws]
        elif self.mdp.start is None:
            raise ModelError("The model has no start. Name a state, as in interval(state).")
        else:
            draws = [at_start(x, self.mdp.start) for x in self._draws]
        low, high = true_value_interval(draws[0], draws[1], self.mdp.sign, confidence)
        return float(low), float(high)

    @cached_property
    def _limits(self) -> dict[str, Floats] | str:
        """The 95% limits of every state; or why they are not shown."""
        if self._size() > _PRINTED:
            return "For a 95% interval of a true value, call .interval(state). It takes 80 solves."
        try:
            limits = true_value_interval(*self._draws, self.mdp.sign, 0.95)
        except Error:
            return "There are no intervals: some models that fit the log have no certain values."
        return dict(zip(("95% low", "95% high"), limits, strict=True))

    def _interval_columns(self) -> dict[str, Floats]:
        return self._limits if self._is_estimate() and isinstance(self._limits, dict) else {}

    def _interval_notes(self) -> list[str]:
        if not self._is_estimate():
            return []
        if isinstance(self._limits, str):
            return [self._limits]
        if self.mdp.start is None:
            return []
        low, high = self.interval()
        return [f"The 95% interval for the truth at the start is {low:.4g} to {high:.4g}."]

    def _interval_data(self) -> dict[str, Any]:
        if not (columns := self._interval_columns()):
            return {}
        low, high = (by_state(keys(self.mdp.states), x) for x in columns.values())
        start = None if self.mdp.start is None else list(self.interval())
        return {"intervals": {"confidence": 0.95, "low": low, "high": high, "start": start}}

    def _table(self, limit: int | None) -> tuple[dict[str, Any], list[str]]:
        columns, more = super()._table(limit)
        limits = {k: x[: len(columns["state"])] for k, x in self._interval_columns().items()}
        return dict(list(columns.items())[:2]) | limits | columns, more
