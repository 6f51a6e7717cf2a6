"""Robust backward induction, rounded up and rounded down."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from mdpkit.models.mdp import MDP
from mdpkit.models.rows import Floats
from mdpkit.planning.bellman.operator import Sweep
from mdpkit.planning.bellman.stored import StoredOperator
from mdpkit.planning.robust.sets import Sets, comparable
from mdpkit.runtime import memory_budget, progress
from mdpkit.runtime.rounding import ROUND_UP


class Tables(NamedTuple):
    """For each step and state: the value, its error and its scale, and the action's position."""

    values: Floats
    errors: Floats
    scales: Floats
    rules: np.ndarray


def _operator(sets: Sets, side: float, later: Floats) -> StoredOperator:
    """Return the operator whose backup of `later` is the robust one."""
    return StoredOperator(sets.facing(sets.reply(comparable(later), side, np.zeros(len(later)))))


def induct(
    sets_at: Callable[[int], Sets],
    side: float,
    final: Floats,
    horizon: int,
    weights_at: Callable[[int], Floats] | None = None,
) -> Tables:
    """V_k(s) = max_a min_q Σ_t q(t) [r + γ V_k+1(t)]; or the same for a policy's weights."""
    n = len(final)
    if (size := 28 * (horizon + 1) * n) > memory_budget.SMALL:
        what = f"A robust plan for {horizon:,} steps of {n:,} states"
        memory_budget.require(size, what, "Use fewer steps, or a discount and no horizon.")
    values, errors, scales = np.zeros((3, horizon + 1, n))
    rules = np.zeros((horizon, n), np.uint32)
    lower = upper = values[horizon] = final
    scales[horizon] = np.abs(final)
    for step in range(horizon - 1, -1, -1):
        sets, choices = sets_at(step), np.full(n, -1)
        ends, is_terminal = sets.mdp.final_values, sets.mdp.is_terminal
        if weights_at:
            sets = replace(sets, weights=weights_at(step))
        model = _operator(sets, side, lower)
        values[step] = model.applied(Sweep.BACKUP, values[step + 1], choices)
        lower = model.applied(Sweep.BELOW, lower, choices)
        scales[step] = model.sizes(scales[step + 1], choices)
        upper = _operator(sets, side, upper).applied(Sweep.ABOVE, upper, choices)
        for array in values[step], lower, upper:
            np.copyto(array, ends, where=is_terminal)
        gaps = np.maximum(upper - values[step], values[step] - lower) * ROUND_UP
        errors[step] = np.where(upper == -np.inf, 0, np.nan_to_num(gaps, nan=np.inf, posinf=np.inf))
        rules[step] = np.maximum(choices - model.problem.rows.first_pair[:-1], 0)
        progress.report("planning", horizon - step, horizon)
    return Tables(values, errors, scales, rules)


def natures_models(
    sets_at: Callable[[int], Sets], side: float, values: Floats
) -> Callable[[int], MDP]:
    """Return the model that nature chooses at each step. Each is made when it is asked for."""

    def model(step: int) -> MDP:
        sets, later = sets_at(step), comparable(values[step + 1])
        return sets.model(sets.reply(later, side, np.zeros(len(later))).chances)

    return lru_cache(2)(model)
