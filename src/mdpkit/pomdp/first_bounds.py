"""The bounds that the search starts from, each with one vector per action."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from mdpkit.compiling import kernel
from mdpkit.models.rows import Floats, Ints
from mdpkit.pomdp.clock import Clock
from mdpkit.pomdp.dynamics import Dynamics
from mdpkit.runtime import progress

#: Given some seconds, returns a table near the fixed point. It is asked if sweeps are too slow.
Guess = Callable[[float], Floats]


@kernel
def _blind_sweep(model: Dynamics, old: Floats, new: Floats, start: int, stop: int) -> None:
    """Q(a, s) ← r(s, a) + γ Σₜ P(t | s, a) Q(a, t), for s from `start` to `stop`."""
    n_actions, n = old.shape
    for action in range(n_actions):
        for state in range(start, stop):
            row, future = action * n + state, 0.0
            for move in range(model.first_move[row], model.first_move[row + 1]):
                future += model.chances[move] * old[action, model.targets[move]]
            new[action, state] = model.low_rewards[action, state] + model.discount * future


@kernel
def _informed_sweep(
    model: Dynamics,
    by_state: Floats,
    best: Floats,
    new: Floats,
    sums: Floats,
    marks: Ints,
    start: int,
    stop: int,
) -> None:
    """Q(a, s) ← r(s, a) + γ Σₒ max_a' Σₜ P(t | s, a) O(o | a, t) Q(a', t)."""
    n, n_actions = by_state.shape
    place, found = marks[0], marks[1]
    for action in range(n_actions):
        for state in range(start, stop):
            row, future, count = action * n + state, 0.0, 0
            first, last = model.first_move[row], model.first_move[row + 1]
            if last == first + 1:
                # With one successor, the observation tells nothing new.
                future, last = model.chances[first] * best[model.targets[first]], first
            for move in range(first, last):
                target = model.targets[move]
                arrival = action * n + target
                for sight in range(model.first_sight[arrival], model.first_sight[arrival + 1]):
                    seen = model.sights[sight]
                    if place[seen] >= count or found[place[seen]] != seen:
                        place[seen], found[count] = count, seen
                        for later in range(n_actions):
                            sums[count, later] = 0.0
                        count += 1
                    weight, at = model.chances[move] * model.likelihoods[sight], place[seen]
                    for later in range(n_actions):
                        sums[at, later] += weight * by_state[target, later]
            for at in range(count):
                most = sums[at, 0]
                for later in range(1, n_actions):
                    most = max(most, sums[at, later])
                future += most
            new[action, state] = model.high_rewards[action, state] + model.discount * future


def _enclose(
    model: Dynamics,
    sweep: Callable[[Floats, Floats], None],
    axis: int | None,
    tolerance: float,
    seconds: float,
    guess: Guess,
) -> tuple[Floats, Floats]:
    """Return tables below and above a sweep's fixed point, whenever the sweeps are stopped.

    The fixed point is within γ/(1 − γ) times the least and the greatest change of the last sweep
    (MacQueen 1966). With ``axis=1`` the actions are independent of each other.
    """
    old, new = np.zeros((2, *model.low_rewards.shape))
    reach, clock, spans = 1 / (1 - model.discount), Clock(seconds), []
    while True:
        sweep(old, new)
        change = np.subtract(new, old, out=old)
        least, most = change.min(axis, keepdims=True), change.max(axis, keepdims=True)
        if model.may_end:
            # Having ended is like one more state, whose value never changes.
            least, most = np.minimum(least, 0), np.maximum(most, 0)
        size = np.maximum(new.max(axis, keepdims=True), -new.min(axis, keepdims=True))
        noise = 2 * model.rounding * (size + np.maximum(most, -least))
        if (most - least <= np.maximum(tolerance / reach, 2 * noise)).all() or clock.left <= 0:
            return (
                new + reach * (model.discount * least - noise),
                new + reach * (model.discount * most + noise),
            )
        spans.append((most - least).max())
        if len(spans) == 100 and spans[99] > 0.8 * spans[49]:
            new[:] = guess(max(clock.left, 0))
        elif len(spans) % 8 == 0 and not model.may_end:
            # Half a step now and then damps the swings of a periodic model.
            new -= change / 2
        old, new = new, old
        progress.report("first bounds", len(spans), note="sweeps")


def blind_vectors(model: Dynamics, tolerance: float, seconds: float, guess: Guess) -> Floats:
    """Return, for each action, at most the value of repeating it for ever (Hauskrecht 1997)."""

    def sweep(old: Floats, new: Floats) -> None:
        _blind_sweep(model, old, new, 0, old.shape[1])

    return _enclose(model, sweep, 1, tolerance, seconds, guess)[0]


def _workspace(model: Dynamics) -> tuple[Floats, Ints]:
    sums = np.zeros((model.n_observations, len(model.low_rewards)))
    return sums, np.zeros((2, model.n_observations), np.int64)


def informed_vectors(model: Dynamics, tolerance: float, seconds: float, guess: Guess) -> Floats:
    """Return at least the fast informed bound's Q(a, s) (Hauskrecht 2000)."""
    work = _workspace(model)

    def sweep(old: Floats, new: Floats) -> None:
        by_state = np.ascontiguousarray(old.T)
        _informed_sweep(model, by_state, old.max(axis=0), new, *work, 0, len(by_state))

    return _enclose(model, sweep, None, tolerance, seconds, guess)[1]


def vectors_by_step(model: Dynamics, steps: Ints) -> tuple[Floats, Floats]:
    """Return both kinds of vector by backward induction, where each state has one of `steps`."""
    (blind, informed), work = np.zeros((2, *model.low_rewards.shape)), _workspace(model)
    by_state, best, ceiling = np.zeros(blind.shape[::-1]), np.zeros(len(steps)), 0.0
    for stop, start in pairwise(steps.searchsorted(np.arange(steps[-1] + 1, -1, -1)).tolist()):
        _blind_sweep(model, blind, blind, start, stop)
        _informed_sweep(model, by_state, best, informed, *work, start, stop)
        for table, rewards, side in (
            (blind, model.low_rewards, -2),
            (informed, model.high_rewards, 2),
        ):
            own = table[:, start:stop]
            # This is `allowance`, for a sum that is at most |own| + |reward|.
            own += side * model.rounding * (abs(own) + abs(rewards[:, start:stop]) + 2 * ceiling)
        by_state[start:stop], best[start:stop] = own.T, own.max(axis=0)
        ceiling = max(ceiling, own.max())
        progress.report("first bounds", len(steps) - start, len(steps))
    return blind, informed
