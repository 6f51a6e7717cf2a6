"""The Markov decision process."""

import copy
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self, Unpack

import numpy as np
from numpy.typing import NDArray

from mdpkit.errors import ModelError
from mdpkit.models import display
from mdpkit.models.blending import blended, with_quantities
from mdpkit.models.building import from_arrays, from_frame, from_function, from_outcomes
from mdpkit.models.building.alignment import same_rows
from mdpkit.models.building.arguments import checked_discount, start_distribution
from mdpkit.models.building.assembly import Options, Parts
from mdpkit.models.building.from_outcomes import FIELDS, Place
from mdpkit.models.building.intervals import Intervals
from mdpkit.models.equal_rows import EqualRows
from mdpkit.models.labels import Labels, name_some
from mdpkit.models.layout import Chart, Layout
from mdpkit.models.rows import Floats, Rows
from mdpkit.models.settings import flag, whole
from mdpkit.models.timing import Amounts, Timing
from mdpkit.models.variables import with_names


@dataclass(frozen=True, eq=False, repr=False)
class MDP:
    """A finite Markov decision process: validated, immutable data.

    Build one with `from_rows`, `from_arrays`, `from_pairs`, `from_function`, `from_outcomes` or
    `from_rates`. Each takes these keywords:

    discount : float
        γ, from 0 to 1. At 1 the objective is the total reward.
    minimize : bool
        The rewards are costs.
    start : state, mapping or array
        A start state, or a probability for each state.
    terminal : iterable or mapping
        The states where the process ends, or their final values (0 by default). Any other state
        without actions is then an error.
    normalize : bool
        Rescale each pair's probabilities to sum to 1 whatever they sum to, as for counts.
    measures : mapping
        Other things to count, by name, such as ``{"spend": array}``. For a table, their headings.
    durations
        How long each step takes. The reward comes at its start, and `discount` is per unit of time.
    rates : bool
        The probabilities are rates in continuous time; see `from_rates`.
    reward_rate, cost_rate, measure_rates
        What is paid, or counted, per unit of time until the next decision.
    low, high : array
        Limits on each probability, for `solve_robust`. A table has them as columns.

    A measure, a duration or an amount per unit of time is a number, an array that is shaped like
    the rewards, or a function of the state, the action and perhaps the next state.

    A reward of −inf (a cost of +inf) makes its action unavailable. A state whose actions all pay it
    is a dead end: it is worth −inf, and so is any action that may lead there.

    Attributes
    ----------
    states : sequence
        The state labels. Arrays of values follow this order.
    action_labels : sequence
        Every action that any state has.
    start : ndarray or None
        The probability of starting in each state.
    rescalings : tuple of str
        A line for each pair whose probabilities were rescaled by more than 1e-9.
    unused_columns : tuple of str
        The headings in the model's table that played no part.
    measures : mapping
        What each outcome counts of each measure.
    timing : Timing or None
        How long each outcome takes. The rewards in `rows` are then a step's undiscounted totals.
    intervals : Intervals or None
        The least and the greatest probability of each outcome.
    step_label : (str, int) or None
        What a table calls this model's step, such as ``("Age", 65)``, if not just a step.
    reward_name : str
        What a table calls the reward, such as "QALYs", if not just a reward or a cost.
    layout : Layout or None
        The geometry, if the states are cells of a grid.
    chart : Chart or None
        How to draw states that have several variables, if that is not by the first two.
    time_limit : int or None
        The number of steps after which the source environment cuts an episode short.
    must_terminate : bool
        The model checkers' rule: never reaching a terminal state counts as an infinite total.
    objective : {"horizon", "average"} or None
        A query asked about `time_limit` steps, or the long run. `solve` and `evaluate` follow it.
    rows, pair_actions, outcome_rewards, final_values, equal_rows
        The storage: see `Rows`. These give each pair's index in `action_labels`, each outcome's
        reward where it differs within a pair, and each state's final value (0 unless terminal).
        All rewards here are multiplied by `sign`, so that more is always better. A large
        model also notes which pairs have equal outcomes, if many do.
    """

    states: Labels
    action_labels: Labels
    rows: Rows
    pair_actions: NDArray[np.int32]
    outcome_rewards: Floats | None
    final_values: Floats
    discount: float
    minimize: bool = False
    start: Floats | None = None
    rescalings: tuple[str, ...] = ()
    unused_columns: tuple[str, ...] = ()
    measures: Mapping[str, Amounts] = field(default_factory=dict)
    timing: Timing | None = None
    intervals: Intervals | None = None
    step_label: tuple[str, int] | None = None
    reward_name: str = ""
    equal_rows: EqualRows | None = None
    layout: Layout | None = None
    time_limit: int | None = None
    must_terminate: bool = False
    objective: str | None = None
    chart: Chart | None = None

    @staticmethod
    def from_rows(rows: Any, **options: Unpack[Options]) -> "MDP":
        """Build a model from rows of (state, action, next state, probability, reward).

        Rows that repeat a state, action and next state are separate outcomes and add up. A state
        that has no rows of its own is terminal.

        Parameters
        ----------
        rows : iterable of tuples, or a data frame
            Labels are any hashable values. A data frame's columns are found by their headings, as
            in `load`, or named with ``columns={"reward": "Net profit"}``.
        **options
            See `MDP`.

        Examples
        --------
        >>> mdp = MDP.from_rows(
        ...     [("home", "bet", "rich", 0.5, 10), ("home", "bet", "home", 0.5, -1)], discount=0.9
        ... )
        >>> mdp.states, mdp.terminal_states
        (['home', 'rich'], ['rich'])
        """
        if from_frame.is_frame(rows):
            if isinstance(parts := from_frame.from_frame(rows, options), list):
                raise ModelError(
                    "The data frame has a step column, so it holds a model for each step. Use "
                    "StepModels.from_rows, or pass over that column with ignore=."
                )
            return MDP(*parts)
        return MDP(*from_outcomes.from_rows(rows, options))

    @staticmethod
    def from_outcomes(
        states: Sequence[Hashable],
        actions: Sequence[Hashable],
        columns: Sequence[Any],
        *,
        place: Place | None = None,
        **options: Unpack[Options],
    ) -> "MDP":
        """Build a model from five arrays with an entry per outcome, with no loop in Python.

        Parameters
        ----------
        states, actions : sequence
            The labels, in order.
        columns : five arrays
            Indices of the state, action and next state; the probability; the reward. They are
            broadcast against each other, and outcomes of probability 0 are dropped.
        place : callable, optional
            Given some outcomes' positions, says where they came from, for error messages.
        **options
            See `MDP`.

        Examples
        --------
        >>> MDP.from_outcomes("ab", ["go"], ([0, 1], 0, [1, 0], 1.0, [2, 3]), discount=0.5)
        MDP with 2 states, 2 state-action pairs and 2 transitions, discount 0.5
        """
        labels = Labels(states), Labels(actions, "action")
        if from_frame.is_frame(columns) or len(columns) != len(FIELDS):
            raise ModelError(
                f"The columns must be five arrays: {', '.join(FIELDS)}. For a frame, use from_rows."
            )
        named = {f"{f} column": c for f, c in zip(FIELDS, columns, strict=True)}

        def align(amounts: Any, what: str) -> Any:
            return same_rows(named | {what: amounts})[-1]

        given = same_rows(named)
        return MDP(*from_outcomes.from_columns(*labels, given, options, place, align=align))

    @staticmethod
    def from_rates(transitions: Any, rewards: Any = None, **options: Any) -> "MDP":
        """Build a model in continuous time, with a decision at each jump.

        A reward is paid at its jump, and ``reward_rate`` or ``cost_rate`` until then. One infinite
        rate makes an action instant. An action whose rates are all 0 stays put for ever.

        Parameters
        ----------
        transitions : rows, data frame or arrays
            Rows of (state, action, next state, rate) and perhaps a reward; a frame with a rate
            column; or rates in a layout of `from_arrays`, with or without a generator's diagonal.
        rewards : array, optional
            For arrays, as in `from_arrays`; 0 by default.
        **options
            See `MDP`, and for arrays `from_arrays`.

        Examples
        --------
        >>> import mdpkit as mk
        >>> rows = [("up", "run", "down", 1), ("down", "repair", "up", 4)]
        >>> machine = MDP.from_rates(rows, reward_rate=lambda s, a: s == "up", discount=1)
        >>> round(mk.solve_average(machine).gain("up"), 9)
        0.8
        """
        settings: Any = {**options, "rates": True}
        if not (hasattr(transitions, "__len__") or hasattr(transitions, "shape")):
            transitions = list(transitions) if isinstance(transitions, Iterable) else transitions
        if rewards is None and from_frame.is_frame(transitions):
            return MDP.from_rows(transitions, **settings)
        if rewards is None and from_outcomes.are_rows(transitions):
            rows = [(*row, 0) if len(row) == 4 else row for row in transitions]
            return MDP.from_rows(rows, **settings)
        return MDP.from_arrays(transitions, rewards, **settings)

    @staticmethod
    def from_arrays(
        transitions: Any,
        rewards: Any,
        *,
        action_first: bool | None = None,
        states: Sequence[Hashable] | None = None,
        actions: Sequence[Hashable] | None = None,
        copy: bool = True,
        **options: Unpack[Options],
    ) -> "MDP":
        """Build a model from arrays in QuantEcon's or pymdptoolbox's layout.

        Parameters
        ----------
        transitions : array or sequence of matrices
            ``P[s, a, t]``; or, with `action_first`, ``P[a, s, t]`` or a dense or sparse matrix for
            each action.
        rewards : array
            ``R[s]``, ``R[s, a]``, or one for each transition in the layout of `transitions`.
        action_first : bool, optional
            Needed only where both layouts fit the shapes.
        states, actions : sequence, optional
            The labels, in the arrays' order. By default they are those of the transitions' frames,
            or else 0, 1, 2 and so on. Series and frames are read by label.
        copy : bool
            If false, adopt the arrays where their layout allows it, and make them read-only.
        **options
            See `MDP`.

        Examples
        --------
        >>> P = [[[1, 0], [0.5, 0.5], [0, 1]], [[0, 1], [0, 1], [0, 1]]]
        >>> R = [[1, 2, 3], [0, -np.inf, -np.inf]]
        >>> MDP.from_arrays(P, R, discount=0.9).actions(1)
        [0]
        """
        names = states, actions
        return MDP(
            *from_arrays.from_arrays(transitions, rewards, action_first, copy, options, names)
        )

    @staticmethod
    def from_pairs(
        states: Any,
        actions: Any,
        transitions: Any,
        rewards: Any,
        *,
        copy: bool = True,
        **options: Unpack[Options],
    ) -> "MDP":
        """Build a model from a matrix with a row for each available (state, action) pair.

        Parameters
        ----------
        states : array of int
            The state of each row, as a column number of `transitions`, or a frame's heading.
        actions : array
            The action of each row.
        transitions : sparse or dense matrix of shape (pairs, states)
        rewards : array of shape (pairs,)
        copy : bool
            If false, adopt the arrays and make them read-only. They are never written to.
        **options
            See `MDP`.

        Examples
        --------
        >>> P = [[0.5, 0.5], [0, 1], [0, 1]]
        >>> MDP.from_pairs([0, 0, 1], [0, 1, 0], P, [5, 10, -1], discount=0.95).actions(0)
        [0, 1]
        """
        return MDP(*from_arrays.from_pairs(states, actions, transitions, rewards, copy, options))

    @staticmethod
    def from_function(
        start: Any,
        actions: Callable[[Any], Iterable[Hashable]] | Sequence[Hashable],
        outcomes: Callable[[Any, Any], Iterable[tuple[Hashable, float, float]]],
        *,
        max_states: int = 2_000_000,
        **options: Any,
    ) -> "MDP":
        """Build a model by exploring everything that can be reached from a start.

        Parameters
        ----------
        start : state, or mapping of states to probabilities
        actions : callable or sequence
            ``actions(state)`` gives the available actions; none makes the state terminal. A
            sequence holds the actions of every state.
        outcomes : callable
            ``outcomes(state, action)`` gives (next state, probability, reward) triples.
        max_states : int
            Stop with an error on finding more states than this.
        **options
            See `MDP`.

        Examples
        --------
        >>> MDP.from_function(
        ...     3, lambda n: ["wait"] if n else [], lambda n, a: [(n - 1, 1, -1)], discount=1
        ... ).states
        [3, 2, 1, 0]
        """
        return MDP(*from_function.explore(start, actions, outcomes, max_states, options))

    @property
    def sign(self) -> float:
        """−1 for costs and +1 for rewards: the factor between the user's numbers and `rows`."""
        return -1.0 if self.minimize else 1.0

    @property
    def assumptions(self) -> tuple[str, ...]:
        """What a result's bound rests on, for its notes."""
        note = "This is for one model within the intervals. solve_robust (--robust) covers all."
        return (note,) if self.intervals else ()

    @property
    def is_terminal(self) -> NDArray[np.bool_]:
        """For each state, whether it has no actions."""
        return self.rows.first_pair[1:] == self.rows.first_pair[:-1]

    @property
    def is_dead_end(self) -> NDArray[np.bool_]:
        """For each state, whether all its actions pay −inf. They are stored as staying put."""
        dead, acting = np.zeros(len(self.states), bool), ~self.is_terminal
        dead[acting] = self.rows.rewards[self.rows.first_pair[:-1][acting]] == -np.inf
        return dead

    @property
    def terminal_states(self) -> list[Any]:
        """The states where the process ends."""
        return [self.states[index] for index in np.flatnonzero(self.is_terminal).tolist()]

    def actions(self, state: Hashable) -> list[Any]:
        """Return the actions available in a state."""
        return [self.action_of(pair) for pair in self.pairs(state)]

    def outcomes(self, state: Hashable, action: Hashable) -> list[tuple[Any, float, float]]:
        """Return the (next state, probability, reward) triples of an action."""
        pair, rows = self.pair(state, action), self.rows
        rewards = self.outcome_rewards
        return [
            (
                self.states[int(rows.successors[k])],
                float(rows.probabilities[k]),
                self.sign * float(rows.rewards[pair] if rewards is None else rewards[k]) + 0.0,
            )
            for k in range(rows.first_outcome[pair], rows.first_outcome[pair + 1])
        ]

    def pairs(self, state: Hashable) -> range:
        """Return the numbers of a state's rows."""
        index = self.states.index(state)
        return range(self.rows.first_pair[index], self.rows.first_pair[index + 1])

    def pair(self, state: Hashable, action: Hashable) -> int:
        """Return the number of the row of an action in a state."""
        pairs, code = self.pairs(state), self.action_labels.find(action)
        codes = self.pair_actions[pairs.start : pairs.stop].tolist()
        if code not in codes:
            known = (
                f"Its actions are {name_some(self.actions(state))}" if pairs else "It is terminal"
            )
            raise ModelError(f"Action {action!r} is not available in state {state!r}. {known}.")
        return pairs.start + codes.index(code)

    def action_of(self, pair: int) -> Any:
        """Return the label of a row's action."""
        return self.action_labels[int(self.pair_actions[pair])]

    def weighted(self, /, **weights: float) -> Self:
        """Return the model whose reward is a blend of this one's `reward` and its measures.

        What is not named counts 0. A model of costs stays one, and `reward` names its costs.

        Examples
        --------
        >>> mdp = MDP.from_rows([(0, "go", 0, 1, 5)], measures={"spend": [2]}, discount=0.9)
        >>> mdp.weighted(reward=1, spend=-2).outcomes(0, "go")
        [(0, 1.0, 1.0)]
        """
        return blended(self, weights)  # type: ignore[no-any-return]

    def named(self, states: Any = None, actions: Any = None) -> Self:
        """Return the same model, with names for the parts of its states and of its actions.

        Rules, frames and plots use them. Named tuples bring their own.

        Parameters
        ----------
        states, actions : str or list of str, optional
            A name for each part of a tuple, or one for a label that has no parts.

        Examples
        --------
        >>> mdp = MDP.from_rows([((0, 5), 1, (0, 5), 1, 0)], discount=0.9)
        >>> mdp.named(states=["stock", "price"], actions="order").states.fields
        ('stock', 'price')
        """
        twin = copy.copy(self)
        for field_name, names in (("states", states), ("action_labels", actions)):
            if names is not None:
                vars(twin)[field_name] = with_names(getattr(self, field_name), names)
        # A chart goes by the old names.
        return twin if twin.states.fields == self.states.fields else twin.replace(chart=None)

    def replace(self, **changes: Any) -> Self:
        """Return a model that shares these transitions but has another ``discount`` or ``start``.

        It may also have other ``measures`` or ``durations``, given as numbers or functions.
        ``measures=None`` leaves the measures out, and ``intervals=None`` the intervals.

        Examples
        --------
        >>> MDP.from_rows([(0, "stay", 0, 1, 1)], discount=0.9).replace(discount=0.5).discount
        0.5
        """
        allowed: Any = ("discount", "start", "layout", "time_limit", "must_terminate", "measures")
        allowed += ("durations", "objective", "chart")
        if changes.get("objective") not in (None, "horizon", "average"):
            raise ModelError("The objective is 'horizon', 'average' or None.")
        if changes.get("durations", 1) is None:
            raise ModelError("Durations cannot be left out. Pass durations=1 for equal steps.")
        counts = {
            k: changes.pop(k) for k in ("measures", "durations") if changes.get(k) is not None
        }
        if "measures" in changes:
            changes["measures"] = {}
        dropped = ("intervals",) if changes.get("intervals") is None else ()
        if unknown := [name for name in changes if name not in allowed + dropped]:
            raise ModelError(f"Cannot replace {name_some(unknown)}, only {name_some(allowed)}.")
        if "discount" in changes:
            changes["discount"] = checked_discount(changes["discount"])
        if "start" in changes:
            changes["start"] = start_distribution(self.states, changes["start"])
        if changes.get("time_limit") is not None:
            changes["time_limit"] = whole("time_limit", changes["time_limit"], 1)
        if "must_terminate" in changes:
            changes["must_terminate"] = flag("must_terminate", changes["must_terminate"])
        twin = copy.copy(self)
        vars(twin).update(changes)
        return with_quantities(twin, counts) if counts else twin

    def parts(self) -> Parts:
        """Return the leading constructor arguments, as a subclass needs them."""
        return Parts(*(getattr(self, name) for name in Parts._fields))

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Pickling makes arrays writable, which Numba would compile for as another type.
        amounts = [array for measure in state["measures"].values() for array in measure]
        for value in [*state.values(), *state["rows"], *amounts, *(state.get("intervals") or ())]:
            if isinstance(value, np.ndarray):
                value.setflags(write=False)
        vars(self).update(state)

    def _repr_html_(self) -> str:
        return display.model_html(self, repr(self))

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__} with {len(self.states):,} states, "
            f"{len(self.pair_actions):,} state-action pairs and {self.rows.n_transitions:,} "
            f"transitions, discount {self.discount}"
            + (" per unit of time" if self.timing else "")
            + (", with intervals" if self.intervals else "")
            + (", minimising costs" if self.minimize else "")
            + (f", measuring {name_some(list(self.measures))}" if self.measures else "")
        )
