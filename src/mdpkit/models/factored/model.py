"""A model that is described by its variables."""

import copy
import math
from collections.abc import Hashable, Iterator, Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.models.blending import checked_weights
from mdpkit.models.building.arguments import checked_discount, is_minimized, start_distribution
from mdpkit.models.building.assembly import MOST_STATES
from mdpkit.models.factored.blending import blend
from mdpkit.models.factored.description import Description
from mdpkit.models.factored.faults import explain, probe
from mdpkit.models.factored.flattening import rows_of_pairs
from mdpkit.models.factored.frames import Frame
from mdpkit.models.factored.pairs import Tables
from mdpkit.models.factored.policies import positions_for
from mdpkit.models.factored.sampling import simulator_of
from mdpkit.models.held import held
from mdpkit.models.labels import name_some
from mdpkit.models.mdp import MDP
from mdpkit.models.product_labels import ProductLabels
from mdpkit.models.rows import Flags, Floats, Ints, frozen
from mdpkit.models.simulator import Simulator
from mdpkit.models.timing import refuse_timing
from mdpkit.models.unstored import Piece, UnstoredMDP
from mdpkit.runtime import memory_budget

#: With at most this many transitions a model is quicker to solve once it is stored.
SMALL = 50_000

#: With at most this many, it is stored where sweeps cannot certify it, and for compiled sampling.
MEDIUM = 10_000_000

MOST_ACTIONS = 10**7

#: A state's share of the vectors that a solve holds, most of them for Krylov steps.
BYTES_PER_STATE = 400

#: The transitions in a piece.
_PIECE = 2**20


class FactoredMDP(UnstoredMDP):
    """A model given by named variables and plain NumPy functions, with no table of transitions.

    A function's argument names say what it depends on; ``(function, "a", "b")`` names them for it.
    It gets arrays that broadcast, perhaps in several threads at once, and is never compiled.

    Parameters
    ----------
    states : dict
        For each state variable a sequence of values, a `Grid` or a `MarkovShock`. The states are
        all their combinations, labelled by tuples; one variable needs no tuple.
    actions : dict
        For each action variable a sequence of values.
    reward : function, or list of functions to add up
        Where it is −inf (a cost of +inf), the action is not available.
    transitions : dict
        For each state variable but a `MarkovShock`, the function that gives its next value.
    shocks : dict, optional
        Random variables that are drawn independently at each step. Each is a dict from values to
        chances, a SciPy distribution with finitely many values, or a function of state and action
        variables that returns such a dict. A `MarkovShock` x also brings the shock ``next_x``.
    derived : dict, optional
        Functions for quantities in between, which later functions can use by name.
    available, terminal : function, optional
        Whether an action can be taken in a state, and whether the process ends in a state.
    final : function, optional
        What a terminal state is worth; 0 by default.
    monotone : str, optional
        Declares that the best action does not fall as this state variable rises, so that few
        actions need to be tried. It is checked on a sample, and the error bound rests on it.
    measures : dict, optional
        For each other thing to count, a function or a list of them.
    durations, reward_rate, cost_rate, measure_rates : optional
        As for `MDP`, with functions of the variables. Such a model is stored before it is solved.
    rates : str, optional
        Names the shock whose numbers are rates, which makes time continuous.
    discount, minimize, start
        As for `MDP`. The start may also be a dict with a value for each state variable.

    Examples
    --------
    >>> shop = FactoredMDP(
    ...     states={"stock": range(10)},
    ...     actions={"order": range(4)},
    ...     shocks={"demand": {0: 0.25, 2: 0.75}},
    ...     derived={"sold": lambda stock, demand: np.minimum(stock, demand)},
    ...     reward=lambda sold, order: 3 * sold - order,
    ...     transitions={"stock": lambda stock, sold, order: stock - sold + order},
    ...     available=lambda stock, order: stock + order < 10,
    ...     discount=0.9,
    ... )
    >>> shop.actions(8), shop.outcomes(8, 1)
    ([0, 1], [(9, 0.25, -1.0), (7, 0.75, 5.0)])
    """

    states: ProductLabels
    action_labels: ProductLabels

    def __init__(
        self,
        *,
        states: Mapping[str, Any],
        actions: Mapping[str, Any],
        reward: Any = None,
        transitions: Mapping[str, Any] | None = None,
        shocks: Mapping[str, Any] | None = None,
        derived: Mapping[str, Any] | None = None,
        available: Any = None,
        terminal: Any = None,
        final: Any = None,
        monotone: str | None = None,
        measures: Mapping[str, Any] | None = None,
        durations: Any = None,
        rates: str | bool | None = None,
        reward_rate: Any = None,
        cost_rate: Any = None,
        measure_rates: Mapping[str, Any] | None = None,
        discount: float | None = None,
        minimize: bool | None = None,
        start: Any = None,
    ) -> None:
        self.discount = checked_discount(discount)
        self.minimize = is_minimized(minimize, cost_rate)
        more = {"shocks": shocks, "derived": derived, "available": available, "terminal": terminal}
        more |= {"durations": durations, "reward_rate": reward_rate, "cost_rate": cost_rate}
        more |= {"rates": rates, "measures": measures, "measure_rates": measure_rates}
        self.description = known = Description(
            states, actions, transitions, reward, final=final, **more
        )
        self.states, self.action_labels = known.states, known.actions
        self.rescalings, self.monotone = known.rescalings, monotone
        self.measures = tuple(dict.fromkeys(name for _, name in known.quantities if name))
        self.timing = known.is_timed or None
        self._check_size()
        if monotone is not None:
            self._declare(monotone)
        probe(known)
        self.start = self._start(start)
        self.tables = Tables(known, self.sign, sparingly=monotone is not None)
        self._is_dead_end = np.zeros(len(self.states), bool)
        # Faults show here, or in the first solve if it is slow to look at every pair.
        if not self.tables.are_kept:
            self.rewards(self.sample(2**17))
        if not np.isfinite(self.final_values).all():
            state = self.states.describe(int(np.isfinite(self.final_values).argmin()))
            raise ModelError(f"The function final is not finite in the terminal state {state}.")
        if known.quantities and not self.if_small:
            self._check_quantities()

    def _check_quantities(self) -> None:
        """Look for amounts that are not finite at a sample of pairs. Storing looks at them all."""
        states = self.sample(2**16 // self._outcomes)
        places, actions = np.nonzero((rewards := self.rewards(states)) > -np.inf)
        pairs = states[places] * len(self.action_labels) + actions
        self._piece(range(len(self.states)), pairs, rewards[places, actions])

    def _check_size(self) -> None:
        n, n_actions = math.prod(self.states.shape), math.prod(self.action_labels.shape)
        sizes = " × ".join(f"{size:,}" for size in self.states.shape)
        way_out = "Use fewer values or fewer variables."
        memory_budget.require(BYTES_PER_STATE * n, f"A model with {sizes} states", way_out)
        if n > MOST_STATES or n_actions > MOST_ACTIONS:
            raise ModelError(
                f"A model can have {MOST_STATES:,} states and {MOST_ACTIONS:,} actions, not {n:,} "
                f"and {n_actions:,}. {way_out}"
            )

    def _declare(self, name: str) -> None:
        states, actions = self.states.variables, self.action_labels.variables
        if not isinstance(name, str) or name not in states:
            raise ModelError(f"monotone must name one of {', '.join(states)}, not {name!r}.")
        if self.timing:
            raise ModelError("monotone cannot be used with durations or rates. Leave it out.")
        if len(actions) > 1:
            raise ModelError("monotone needs a model with one action variable.")
        for variable, values in (name, states[name]), *actions.items():
            if values.dtype.kind != "U" and (values[1:] < values[:-1]).any():
                raise ModelError(f"monotone needs the values of {variable} in rising order.")
        self.assumptions = (
            f"The bound rests on the declaration that the best action does not fall as {name} "
            "rises, which was checked on a sample of states.",
        )

    def _start(self, start: Any) -> Floats | None:
        if isinstance(start, Mapping) and start.keys() & self.states.variables.keys():
            start = dict.fromkeys(
                chosen := self.states.take(self.states.named(start).ravel()).tolist(),
                1 / len(chosen),
            )
        return start_distribution(self.states, start)

    def replace(self, **changes: Any) -> Self:
        """Return the model with another ``discount`` or ``start``, or with ``measures=None``."""
        allowed = "discount", "start", "measures" if changes.get("measures") is None else ""
        if unknown := [name for name in changes if name not in allowed]:
            raise ModelError(f"Cannot replace {name_some(unknown)}, only discount and start.")
        twin = copy.copy(self)
        if "measures" in changes:
            twin = self._described(copy.copy(known := self.description))
            twin.description.quantities = {k: x for k, x in known.quantities.items() if not k[1]}
            twin.measures = ()
        twin.discount = checked_discount(changes.get("discount", self.discount))
        twin.start = self._start(changes["start"]) if "start" in changes else self.start
        for name in ("if_small", "if_medium"):
            if stored := vars(twin).get(name):
                vars(twin)[name] = stored.replace(discount=twin.discount, start=twin.start)
        return twin

    def _described(self, known: Description) -> Self:
        """Return a twin with another description, and nothing that was derived from this one."""
        twin = copy.copy(self)
        for name in ("if_small", "if_medium", "final_values", "_outcomes", "_held", "_chain"):
            vars(twin).pop(name, None)
        twin.description = known
        return twin

    def weighted(self, /, **weights: float) -> Self:
        """Return the model whose reward is a blend of this one's `reward` and its measures.

        See `MDP.weighted`. A declaration by ``monotone=`` does not carry over to the blend.
        """
        twin = self._described(known := blend(self.description, *checked_weights(self, weights)))
        twin.monotone, twin.assumptions = None, ()
        twin.tables = Tables(known, self.sign, False, self.tables.dynamics)
        return twin

    def _by_state(self) -> Frame:
        return Frame(self.description, np.arange(len(self.states)), np.zeros(1, np.int64))

    @cached_property
    def is_terminal(self) -> Flags:
        terminal = self.description.terminal
        ends = self._by_state().flags(terminal) if terminal else False
        return frozen(np.broadcast_to(ends, len(self.states)), bool)

    @cached_property
    def final_values(self) -> Floats:
        final = self.description.final
        worth = self.sign * self._by_state().numbers(final) if final else 0.0
        return frozen(np.where(self.is_terminal, worth, 0.0) + 0.0, float)

    def sample(self, pairs: int, seed: int = 0) -> Ints:
        """Return random states with about so many pairs, and at least 8; or all of them."""
        n, count = len(self.states), max(8, pairs // len(self.action_labels))
        return (
            np.arange(n)
            if n <= count
            else np.unique(np.random.default_rng(seed).integers(n, size=count))
        )

    def note_dead_ends(self, states: Ints, actions: Ints) -> None:
        """Take in that the states whose action is −1 have no available one."""
        stuck = states[actions < 0]
        self._is_dead_end[stuck] = ~self.is_terminal[stuck]

    @property
    def known_dead_ends(self) -> Ints:
        return np.flatnonzero(self._is_dead_end)

    def check_dead_ends(self, states: Ints, actions: Ints) -> None:
        """Raise for a policy's unavailable actions, unless those states have no other."""
        others = self.tables.best(states, self._no_values)[1]
        for k in np.flatnonzero(others >= 0)[:1]:
            raise ModelError(
                f"The policy's action {self.action_labels.describe(actions[k])} is not available "
                f"in the state {self.states.describe(states[k])}."
            )
        self.note_dead_ends(states, others)

    def rewards(self, states: Ints, actions: Ints | None = None) -> Floats:
        """Return the rewards, times `sign`, of n states and (n, k) actions, or of all."""
        return self.tables.q(states, actions, self._no_values)

    @cached_property
    def _no_values(self) -> Floats:
        return np.zeros(self.tables.dynamics.size)

    def available_at(self, index: int) -> Ints:
        """Return the positions of the actions that are available in a state."""
        return np.flatnonzero(self.rewards(np.array([index]))[0] > -np.inf)

    def _listed(self, states: range) -> tuple[Ints, Floats]:
        """Return the pairs that a stored model would list for some states, and their rewards."""
        rewards = self.rewards(indices := np.arange(states.start, states.stop))
        listed = rewards > -np.inf
        self.note_dead_ends(indices, np.where(listed.any(axis=1), 0, -1))
        listed[self._is_dead_end[indices]] = True
        return np.flatnonzero(listed) + states.start * listed.shape[1], rewards[listed]

    def pairs(self, state: Hashable) -> list[int]:
        index = self.states.index(state)
        return list(self._listed(range(index, index + 1))[0].tolist())

    @cached_property
    def _outcomes(self) -> int:
        """The most outcomes that a pair has."""
        known = self.description
        return known.outcome_count(list(known.transitions), known.counted())

    def _piece(self, states: range, pairs: Ints, rewards: Floats) -> tuple[Any, ...]:
        rows, columns = rows_of_pairs(self.description, states, pairs, rewards, self.sign)
        for column in columns[1:]:
            for outcome in np.flatnonzero(~np.isfinite(column))[:1]:
                pair = pairs[np.searchsorted(rows.first_outcome, outcome, "right") - 1]
                raise explain(self.description, self.sign, *divmod(pair, len(self.action_labels)))
        return rows, pairs, *columns

    def _full_pieces(self, states: range | None = None) -> Iterator[tuple[Any, ...]]:
        states = range(len(self.states)) if states is None else states
        step = max(1, _PIECE // (self._outcomes * len(self.action_labels)))
        for run in (states[k : k + step] for k in range(0, len(states), step)):
            yield self._piece(run, *self._listed(run))

    def pieces(self, states: range) -> Iterator[Piece]:
        return (piece[:3] for piece in self._full_pieces(states))

    def outcomes(self, state: Hashable, action: Hashable) -> list[tuple[Any, float, float]]:
        if self.timing:
            return held(self).outcomes(state, action)
        return super().outcomes(state, action)

    def _options(self, columns: list[Floats]) -> dict[str, Any]:
        options = super()._options(columns)
        options |= {"rates": True} if self.description.jump else {}
        for (keyword, name), column in zip(self.description.quantities, columns, strict=True):
            options[keyword] = options.get(keyword, {}) | {name: column} if name else column
        return options

    def bytes_to_store(self) -> int:
        more = 24 * len(self.description.quantities) + 64 * bool(self.timing)
        return super().bytes_to_store() + more * self.estimated_transitions()

    def stored_with(self, pairs: Ints) -> MDP:
        states, actions = np.divmod(pairs, len(self.action_labels))
        is_barred = (rewards := self.rewards(states, actions[:, None])[:, 0]) == -np.inf
        self.check_dead_ends(states[is_barred], actions[is_barred])
        return self._store(np.inf, [self._piece(range(len(self.states)), pairs, rewards)])  # type: ignore[return-value]

    def rows_of(self, index: int) -> Piece:
        return next(self.pieces(range(index, index + 1)))

    def estimated_transitions(self) -> int:
        available = (self.rewards(self.sample(2**16)) > -np.inf).mean()
        return int(available * len(self.pair_actions) * self._outcomes)

    @cached_property
    def if_small(self) -> MDP | None:
        # Sweeps check a declaration, and the stored model would not.
        is_small = len(self.pair_actions) * self._outcomes <= SMALL and self.monotone is None
        return self.stored() if is_small else None

    @cached_property
    def if_medium(self) -> MDP | None:
        """The stored model, if storing it takes about a second at most."""
        return self.if_small or (
            self._store(MEDIUM) if self.estimated_transitions() <= MEDIUM else None
        )

    @property
    def last_resort(self) -> MDP | None:
        return self.if_medium

    def positions_for(self, rule: Any) -> Ints | None:
        return positions_for(self.description, rule, ~self.is_terminal)

    def as_simulator(self) -> Simulator:
        refuse_timing(self, "A Simulator")
        stored = self.if_medium
        return Simulator.from_mdp(stored.replace(measures=None)) if stored else simulator_of(self)

    def __repr__(self) -> str:
        def sizes(labels: ProductLabels) -> str:
            parts = " × ".join(f"{len(x):,} {name}" for name, x in labels.variables.items())
            listed = parts if len(labels.shape) > 1 else next(iter(labels.variables))
            return f"{len(labels):,} {labels.kind}s ({listed})"

        return (
            f"FactoredMDP with {sizes(self.states)} and {sizes(self.action_labels)}, "
            f"discount {self.discount}"
            + " per unit of time" * bool(self.timing)
            + ", minimising costs" * self.minimize
            + (f", measuring {name_some(self.measures)}" if self.measures else "")
        )
