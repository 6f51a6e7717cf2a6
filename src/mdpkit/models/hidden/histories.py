"""The histories of a few steps that can occur in a POMDP, and a simulator that shows them."""

import math
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from mdpkit.compiling import compiled
from mdpkit.errors import ModelError
from mdpkit.models.hidden.sampling import Tables, draw_step, tables_of
from mdpkit.models.hidden.sensor import (
    Hidden,
    require_every_action,
    step_columns,
    transition_columns,
)
from mdpkit.models.rows import Floats, Ints, frozen, gather
from mdpkit.models.simulator import Simulator, start_weights

MOST_HISTORIES = 2_000_000

#: The positions of the hidden state and of the history.
State = tuple[Any, Any]


class _Window(NamedTuple):
    """A history is coded as a number in base `base`, with a digit from 1 up for each step.

    ``digits[a, o]`` is that digit, `span` is base^(length − 1), and `codes` lists in order all the
    histories that can occur. `start_sums` holds the start's cumulative probabilities.
    """

    tables: Tables
    start_sums: Floats
    digits: Ints
    base: int
    span: int
    codes: Ints


@compiled
def _reset(rng: np.random.Generator, window: _Window) -> State:
    return np.searchsorted(window.start_sums, rng.random(), side="right"), 0


@compiled
def _step(
    state: State, action: int, rng: np.random.Generator, window: _Window
) -> tuple[State, float, bool]:
    hidden, seen, reward = draw_step(window.tables, state[0], action, rng.random(), rng.random())
    code = window.codes[state[1]] % window.span * window.base + window.digits[action, seen]
    history = np.searchsorted(window.codes, code)
    return (hidden, history), reward, window.tables.pairs[hidden, 0] < 0


@compiled
def _observe(state: State, window: _Window) -> int:
    return state[1]


@dataclass(frozen=True, eq=False)
class Histories:
    """The last `length` observations of a POMDP, each after its action if `actions`."""

    pomdp: Hidden
    length: int
    _: KW_ONLY
    actions: bool = True

    @property
    def discount(self) -> float:
        """γ."""
        return self.pomdp.mdp.discount

    @cached_property
    def _window(self) -> _Window:
        from scipy.sparse import csr_array

        pomdp, sensor = self.pomdp, self.pomdp.sensor.rows
        require_every_action(
            pomdp.mdp, "A learner that cannot see the state needs every action. Use solve_pomdp."
        )
        weights, n_observations = start_weights(pomdp.mdp), len(pomdp.sensor.observations)
        starts, entries = step_columns(pomdp.mdp, sensor)
        source, action, target = (
            np.repeat(c, np.diff(starts)) for c in transition_columns(pomdp.mdp)
        )
        kinds = np.arange(len(pomdp.mdp.action_labels))[:, None] * (n_observations * self.actions)
        digits = kinds + np.arange(n_observations) + 1
        base, digit = int(digits.max()) + 1, digits[action, sensor.successors[entries]]
        if base**self.length >= 2**63:
            self._refuse()

        # A digit may follow another if some state can be entered with one and left with the other.
        first = np.flatnonzero(weights)
        entering = np.append(digit, 0 * first), np.append(target, first)
        shape = base, len(weights)
        follows = csr_array((np.ones(len(entering[0]), bool), entering), shape) @ csr_array(
            (np.ones(len(digit), bool), (source, digit)), shape[::-1]
        )
        # A full window may begin anywhere, and a shorter one only at the start.
        early, full = [np.zeros(1, np.int64)], np.unique(digit)
        for _ in range(self.length - 1):
            early.append(self._extended(early[-1], follows, base))
            full = self._extended(full, follows, base)
        codes = np.unique(np.concatenate([*early, full]))
        sums = np.cumsum(weights)
        return _Window(
            tables_of(pomdp),
            frozen(sums / sums[-1], float),
            frozen(digits, np.int64),
            base,
            base ** (self.length - 1),
            frozen(codes, np.int64),
        )

    def _extended(self, codes: Ints, follows: Any, base: int) -> Ints:
        """Return the histories that are one step longer."""
        counts = np.diff(follows.indptr)[codes % base]
        if counts.sum() > MOST_HISTORIES:
            self._refuse()
        _, entries = gather(follows.indptr.astype(np.int64), codes % base)
        return np.repeat(codes, counts) * base + follows.indices[entries]

    def _refuse(self) -> None:
        raise ModelError(
            f"A memory of {self.length} steps has too many histories; the limit is "
            f"{MOST_HISTORIES:,}. Shorten it"
            + (", or remember only observations with actions=False." if self.actions else ".")
        )

    @cached_property
    def states(self) -> tuple[tuple[Any, ...], ...]:
        """The histories that the learner may see."""
        pomdp, base = self.pomdp, self._window.base
        steps: list[Any] = list(pomdp.sensor.observations)
        steps = [(a, o) for a in pomdp.mdp.action_labels for o in steps] if self.actions else steps
        known: dict[int, tuple[Any, ...]] = {0: ()}

        def history(code: int) -> tuple[Any, ...]:
            if code not in known:
                known[code] = (*history(code // base), steps[code % base - 1])
            return known[code]

        return tuple(map(history, self._window.codes.tolist()))

    def as_simulator(self) -> Simulator:
        """Return the compiled simulator, whose state is (hidden state, history) as positions."""
        return Simulator(
            _reset,
            _step,
            self.pomdp.mdp.action_labels,
            discount=self.discount,
            states=self.states,
            observe=_observe,
            data=self._window,
            numbered=True,
            minimize=self.pomdp.mdp.minimize,
            time_limit=self._time_limit(),
        )

    def _time_limit(self) -> int | None:
        mdp = self.pomdp.mdp
        if mdp.time_limit or mdp.is_terminal.any() or not 0 < mdp.discount < 1:
            return mdp.time_limit
        return max(math.ceil(math.log(1e-3, mdp.discount)), 2 * self.length + 1)
