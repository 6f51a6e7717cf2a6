"""The rewards and lookups of pairs: kept where they fit in memory, and else computed in blocks."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from mdpkit.models.factored import kernels
from mdpkit.models.factored.description import Description
from mdpkit.models.factored.dynamics import Dynamics
from mdpkit.models.factored.faults import explain
from mdpkit.models.factored.kernels import Chosen, Pairs
from mdpkit.models.factored.rewards import BLOCK, Rewards
from mdpkit.models.product_labels import part_of, translated
from mdpkit.models.rows import PIECE, Floats, Ints, frozen
from mdpkit.runtime import memory_budget
from mdpkit.runtime.threads import get_threads, parallel_map

#: The most bytes for a table of rewards, and for one of lookups.
MOST_KEPT = 2**29

#: Rows of expected values are shared among states from so many actions on, up to so many entries.
_LONG_ROW, _MOST_SHARED = 32, 2**23

_GUESSES = 16

_COUNTING = np.arange(BLOCK)


def _is_sound(array: np.ndarray) -> bool:
    """Whether some rewards or targets hold no fault, even at pairs that are unavailable."""
    return bool(
        array.min(initial=0) >= 0 if array.dtype.kind == "i" else array.max(initial=0) < np.inf
    )


class _Table:
    """Arrays whose last two axes are states and actions, and which depend on some state variables.

    If they are `kept`, they have a row for each combination of those.
    """

    def __init__(
        self, known: Description, parents: tuple[str, ...], compute: Callable[..., Any], step: int
    ) -> None:
        self._known, self._compute, self._step = known, compute, step
        self._parents = part_of(known.states, parents)
        self.kept: list[np.ndarray] | None = None
        self.is_sound = False

    def keep(self, bytes_per_pair: int, most: int) -> None:
        """Compute the whole table, if it takes at most `most` bytes and leaves room."""
        n_rows, every = len(self._parents), np.arange(len(self._known.actions))[None]
        size = n_rows * every.size * bytes_per_pair
        if size > most or (size > memory_budget.SMALL and 4 * size > memory_budget.available()):
            return
        states = translated(np.arange(n_rows), self._parents, self._known.states)
        first = self._compute(states[: (step := self._step)], every)
        kept = [np.empty((*x.shape[:-2], n_rows, every.size), x.dtype) for x in first]

        def fill(start: int) -> bool:
            parts = self._compute(states[start : start + step], every) if start else first
            for whole, part in zip(kept, parts, strict=True):
                whole[..., start : start + step, :] = part
            return _is_sound(parts[0])

        self.is_sound = all(parallel_map(fill, range(0, n_rows, step)))
        self._rows = translated(
            np.arange(len(self._known.states)), self._known.states, self._parents
        )
        self.kept = kept

    def at(self, states: Ints, actions: Ints | None) -> tuple[Any, ...]:
        """Return the arrays for some actions, or for all, and then each state's row in them."""
        if self.kept is None:
            every = np.arange(len(self._known.actions))[None]
            arrays = self._compute(states, every if actions is None else actions)
        elif actions is None:
            return *self.kept, self._rows[states]
        else:
            places = self._rows[states, None] * (count := len(self._known.actions)) + actions
            flat = (x.reshape(*x.shape[:-2], x.shape[-2] * count) for x in self.kept)
            arrays = [x.take(places, axis=-1) for x in flat]
        return *arrays, _COUNTING[: len(states)]


class Tables:
    """Everything that a sweep reads. Faults are raised as they are met.

    With `sparingly`, most pairs will never be looked at, so only small tables are made.
    """

    def __init__(
        self, known: Description, sign: float, sparingly: bool, dynamics: Dynamics | None = None
    ) -> None:
        self._known, self._sign, self.n_actions = known, sign, len(known.actions)
        self.rewards, self.dynamics = Rewards(known, sign), dynamics or Dynamics(known)
        n, m = len(known.states), self.dynamics.n_outcomes
        memory_budget.require(
            (48 * m + 16) * self.n_actions + 24 * m * n,
            f"Looking up {m:,} outcomes for each of {n:,} states",
            "Use fewer values, or fewer variables that move together.",
        )
        functions = [*known.reward, known.available, known.terminal]
        parents, step = known.among(known.states.variables, functions), BLOCK // self.n_actions
        self._paid = _Table(known, parents, self._rewards_at, max(1, step))
        self._moved = _Table(known, self.dynamics.parents, self.dynamics.at, max(1, step // m))
        most = min(MOST_KEPT, 2**23) if sparingly else MOST_KEPT
        self._paid.keep(8, most)
        self._moved.keep(4 if m == 1 else 12 * m, most)
        runs = [np.arange(k, min(k + BLOCK, n)) for k in range(0, n, BLOCK)]
        self._base = np.concatenate(parallel_map(self.dynamics.base, runs))
        self.are_kept = self._paid.kept is not None and self._moved.kept is not None
        self._is_checked = self._paid.is_sound and self._moved.is_sound and _is_sound(self._base)
        if self.are_kept and not self._is_checked:
            parallel_map(lambda run: self.pairs(np.arange(*run.indices(n))), self.blocks(n))
            self._is_checked = True

    def _rewards_at(self, states: Ints, actions: Ints) -> tuple[Floats]:
        return (self.rewards.at(states, actions),)

    def blocks(self, count: int, width: int | None = None) -> list[slice]:
        """Cut `count` states, with `width` actions each or all, into runs for threads to take."""
        actions, outcomes = width or self.n_actions, self.dynamics.n_outcomes
        if self.are_kept:
            most, least = (
                2**24 // outcomes if width is None else BLOCK * width,
                PIECE // 3 // outcomes,
            )
        else:
            most, least = BLOCK // (outcomes if self._moved.kept is None else 1), BLOCK // 8
        shared = max(-(-count // get_threads()), least // actions)
        step = max(1, min(most // actions, shared))
        return [slice(k, k + step) for k in range(0, count, step)]

    def pairs(self, states: Ints, actions: Ints | None = None) -> Pairs:
        """Return the pairs of n states and of (n, k) actions, by default all; or raise."""
        parts = (
            *self._paid.at(states, actions),
            *self._moved.at(states, actions),
            self._base[states],
        )
        pairs = Pairs(*(frozen(part, part.dtype) for part in parts))
        is_sound = self._is_checked or (
            (self._paid.is_sound or _is_sound(pairs.rewards))
            and (self._moved.is_sound or (self._moved.kept is None and _is_sound(pairs.targets)))
            and _is_sound(pairs.base)
        )
        if not is_sound and (fault := kernels.first_fault(pairs)) >= 0:
            place, action = divmod(fault, pairs.rewards.shape[1])
            action = action if actions is None else int(actions[place, action])
            raise explain(self._known, self._sign, int(states[place]), action)
        return pairs

    def best(
        self,
        states: Ints,
        expected: Floats,
        pad: float = 0.0,
        guess: Ints | None = None,
        check: Callable[[], None] | None = None,
    ) -> tuple[Floats, Ints]:
        """Return each state's best Q, with `pad` × |reward| added, and its action or −1.

        `check` is called before each block, and may raise to stop the work.
        """
        values = np.empty(len(states))
        actions = np.zeros(len(states), np.int64) if guess is None else guess.copy()
        is_whole = not pad and 2 * len(states) > len(self._base)
        ahead = expected[self._shared[0]] if is_whole and self._shared else None
        is_plane = is_whole and self.dynamics.n_outcomes == 4 and expected.min() > -np.inf
        is_short = is_whole and self.dynamics.n_outcomes == 1 and self.n_actions < _LONG_ROW

        def work(run: slice) -> None:
            if check:
                check()
            pairs, found = self.pairs(states[run]), (values[run], actions[run])
            if ahead is not None and self._shared:
                kernels.best_of_sums(pairs, ahead, self._shared[1][states[run]], *found)
            elif is_plane or is_short:
                kernels.best_unbranched(pairs, expected, *found)
            else:
                kernels.best(pairs, expected, pad, *found)

        parallel_map(work, self.blocks(len(states)))
        return values, actions

    @cached_property
    def _shared(self) -> tuple[Ints, Ints] | None:
        """A few rows with a place in the expected values for each action, and each state's row.

        They exist where the action alone says where it leads, as when it is the next wealth.
        """
        kept = self._moved.kept
        if kept is None or kept[0].shape[:2] != (1, 1) or self.n_actions < _LONG_ROW:
            return None
        is_used = np.bincount(bases := self._base.clip(0)) > 0
        if 4 * is_used.sum() > len(bases) or is_used.sum() * self.n_actions > _MOST_SHARED:
            return None
        return np.flatnonzero(is_used)[:, None] + kept[0][0].clip(0), (is_used.cumsum() - 1)[bases]

    def guessed(self, states: Ints, expected: Floats) -> tuple[Floats, Ints]:
        """Do what `best` does among a few actions; or among all, where none of those will do."""
        tried = np.linspace(0, self.n_actions - 1, _GUESSES).astype(np.int64)
        q = self.q(states, np.broadcast_to(tried, (len(states), _GUESSES)), expected)
        values, actions = q.max(axis=1), tried[q.argmax(axis=1)]
        stuck = np.flatnonzero(values == -np.inf)
        values[stuck], actions[stuck] = self.best(states[stuck], expected)
        return values, actions

    def climbed(self, states: Ints, expected: Floats, actions: Ints) -> tuple[Floats, Ints]:
        """Move each state's available action while Q rises; return that Q and the new actions."""
        actions = actions.copy()
        values, moving = self.q(states, actions[:, None], expected)[:, 0], np.arange(len(states))
        for step in (1, *(2**k for k in reversed(range((self.n_actions // 2).bit_length())))):
            tried = (actions[moving, None] + (-step, step)).clip(0, self.n_actions - 1)
            lower, upper = self.q(states[moving], tried, expected).T
            gains = (top := np.maximum(lower, upper)) > values[moving]
            values[moving[gains]] = top[gains]
            actions[moving[gains]] = np.where(upper > lower, tried[:, 1], tried[:, 0])[gains]
            # A state that neither neighbour improves is at a peak already.
            moving = moving[gains] if step == 1 else moving
        return values, actions

    def q(
        self, states: Ints, actions: Ints | None, expected: Floats, paid: float = 1, pad: float = 0
    ) -> Floats:
        """Return Q for (n, k) actions, or for all. It is −inf where they are not available."""
        q = np.empty((len(states), self.n_actions if actions is None else actions.shape[1]))

        def work(run: slice) -> None:
            pairs = self.pairs(states[run], None if actions is None else actions[run])
            kernels.every(pairs, expected, float(paid), float(pad), q[run])

        parallel_map(work, self.blocks(len(states), None if actions is None else q.shape[1]))
        return q

    def choose(self, states: Ints, actions: Ints, chosen: Chosen) -> None:
        """Write one action's pair for each of some states into their entries of `chosen`."""

        def work(run: slice) -> None:
            if self.are_kept:
                kernels.choose(self.pairs(states[run]), states[run], actions[run], chosen)
            else:
                pairs = self.pairs(states[run], actions[run, None])
                kernels.choose(pairs, states[run], 0 * actions[run], chosen)

        parallel_map(work, self.blocks(len(states), 1))
