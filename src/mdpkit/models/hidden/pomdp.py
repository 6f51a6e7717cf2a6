"""The partially observable Markov decision process."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, Unpack

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.models.building.arguments import start_distribution
from mdpkit.models.building.assembly import Options
from mdpkit.models.display import model_html
from mdpkit.models.hidden import from_arrays
from mdpkit.models.hidden.histories import Histories
from mdpkit.models.hidden.sensor import Sensor, pair_table, sensor_from_function, step_columns
from mdpkit.models.kinds import check_stored, refuse_query
from mdpkit.models.labels import Labels, name_some
from mdpkit.models.mdp import MDP
from mdpkit.models.rows import Floats, Ints, frozen, gather
from mdpkit.models.settings import flag
from mdpkit.models.simulator import Simulator
from mdpkit.models.timing import refuse_timing

Observe = Callable[[Any, Any], Iterable[Any]]


@dataclass(frozen=True, eq=False, repr=False)
class POMDP:
    """An MDP whose state is hidden: after each action the agent only gets an observation.

    Build one with `from_arrays`, `from_function`, `from_mdp` or `mdpkit.load`. The keywords are
    those of `MDP`. A *belief* is an array with a probability for each of `states`; where one is
    expected, a mapping or a state will also do. States may lack actions: an action is allowed only
    if every state that the belief holds possible has it, or is terminal.

    Attributes
    ----------
    mdp : MDP
        The underlying MDP: the same problem with the state in plain view.
    sensor, step_rewards
        The storage: O(o | a, t), and the reward of each outcome of `mdp` with each observation
        that may follow it (None unless it depends on the observation; multiplied by ``mdp.sign``).
    """

    mdp: MDP
    sensor: Sensor
    step_rewards: Floats | None = None

    def __post_init__(self) -> None:
        refuse_timing(self.mdp, "A POMDP", "Make the time a part of the state.")
        refuse_query(self.mdp, "A POMDP")

    @staticmethod
    def from_arrays(
        transitions: Any,
        sensor: Any,
        rewards: Any,
        *,
        states: Sequence[Hashable] | None = None,
        actions: Sequence[Hashable] | None = None,
        observations: Sequence[Hashable] | None = None,
        action_first: bool | None = None,
        **options: Unpack[Options],
    ) -> "POMDP":
        """Build a model from arrays.

        Parameters
        ----------
        transitions : array or sequence of matrices
            ``P[s, a, t]``; or, with `action_first`, ``P[a, s, t]`` or a matrix for each action.
        sensor : array or sequence of matrices
            The probability of observation o on arriving in t: ``O[t, o]``, or ``O[t, a, o]``
            (``O[a, t, o]`` with `action_first`).
        rewards : array
            ``R[s]``, ``R[s, a]``, one for each transition in the layout of `transitions`, or that
            with a last axis for the observation. A reward of −inf makes its action unavailable.
        states, actions, observations : sequence, optional
            Labels; by default those of the frames, or else 0, 1, 2, …
        action_first : bool, optional
            Needed only where both layouts fit the shapes.
        **options
            See `MDP`.

        Examples
        --------
        >>> P, O = [[[0.9, 0.1]], [[0, 1]]], [[0.8, 0.2], [0.3, 0.7]]
        >>> POMDP.from_arrays(P, O, [1, 0], states=["good", "worn"], discount=0.9)
        POMDP with 2 states, 1 actions and 2 observations, discount 0.9
        """
        names = states, actions, observations
        return POMDP(
            *from_arrays.from_arrays(transitions, sensor, rewards, names, action_first, options)
        )

    @staticmethod
    def from_function(
        start: Any,
        actions: Iterable[Hashable] | Callable[[Any], Iterable[Hashable]],
        outcomes: Callable[[Any, Any], Iterable[tuple[Hashable, float, float]]],
        observe: Observe,
        **options: Any,
    ) -> "POMDP":
        """Build a model by exploring everything that can be reached from a start.

        Parameters
        ----------
        start : state, or mapping of states to probabilities
        actions : sequence or callable
            The actions; or ``actions(state)``, which gives none in a terminal state.
        outcomes : callable
            ``outcomes(state, action)`` gives (next state, probability, reward) triples.
        observe : callable
            ``observe(action, next_state)`` gives (observation, probability) pairs, or a mapping.
        **options
            See `MDP.from_function`.

        Examples
        --------
        >>> POMDP.from_function(
        ...     0, ["turn"], lambda s, a: [((s + 1) % 4, 1, s)], lambda a, t: [(t % 2, 1)],
        ...     discount=0.9,
        ... ).observations
        [0, 1]
        """
        listed = () if callable(actions) else tuple(actions)
        available = actions if callable(actions) else lambda _: listed
        mdp = MDP.from_function(start, available, outcomes, **options)
        return POMDP.from_mdp(mdp, observe, normalize=bool(options.get("normalize")))

    @staticmethod
    def from_mdp(mdp: MDP, observe: Observe, *, normalize: bool = False) -> "POMDP":
        """Hide the state of an MDP behind ``observe(action, next_state)``; see `from_function`.

        Examples
        --------
        >>> import mdpkit as mk
        >>> POMDP.from_mdp(mk.problems.beam_grid(), lambda a, cell: {(cell - 1) // 4: 1})
        POMDP with 16 states, 4 actions and 4 observations, discount 0.9
        """
        check_stored(mdp)
        return POMDP(
            mdp, sensor_from_function(mdp, observe, {"normalize": flag("normalize", normalize)})
        )

    @property
    def states(self) -> Labels:
        """The state labels. Beliefs follow this order."""
        return self.mdp.states

    @property
    def actions(self) -> Labels:
        """The action labels."""
        return self.mdp.action_labels

    @property
    def observations(self) -> Labels:
        """The observation labels."""
        return self.sensor.observations

    @property
    def discount(self) -> float:
        """γ."""
        return self.mdp.discount

    @property
    def minimize(self) -> bool:
        """Whether the rewards are costs."""
        return self.mdp.minimize

    @property
    def rescalings(self) -> tuple[str, ...]:
        """A line for each row of probabilities that was rescaled by more than 1e-9."""
        return self.mdp.rescalings + self.sensor.rescalings

    @property
    def start(self) -> Floats:
        """The first belief; by default, uniform over the states that are not terminal."""
        live = ~self.mdp.is_terminal
        return frozen(live / live.sum(), float) if self.mdp.start is None else self.mdp.start

    @cached_property
    def pair_table(self) -> Ints:
        """The row of `mdp` for each state and action, or −1 where the state lacks the action."""
        return frozen(pair_table(self.mdp), np.int64)

    @cached_property
    def lacks_actions(self) -> bool:
        """Whether any state that is not terminal lacks an action."""
        return bool((self.pair_table[~self.mdp.is_terminal] < 0).any())

    def belief(self, belief: Any) -> Floats:
        """Return a checked array of probabilities, given an array, a mapping or a state."""
        try:
            checked = start_distribution(self.states, belief)
        except ModelError as error:
            message = str(error).replace("he start", "he belief").partition("\n")[0]
            raise ModelError(message) from None
        if checked is None:
            raise ModelError("A belief must be probabilities, a mapping or a state, not None.")
        return checked

    def observation_probabilities(self, belief: Any, action: Hashable) -> dict[Any, float]:
        """Return P(o | b, a) for each observation that is possible."""
        _, seen, weights = self._joint(belief, action)
        totals = np.bincount(seen, weights) / weights.sum()
        return {self.observations[o]: float(totals[o]) for o in np.flatnonzero(totals).tolist()}

    def update(self, belief: Any, action: Hashable, observation: Hashable) -> Floats:
        """Return the belief after an action and an observation, by Bayes' rule.

        b'(t) ∝ O(o | a, t) Σₛ P(t | s, a) b(s) (Kaelbling, Littman and Cassandra 1998). Having
        acted, the agent knows that it was not in a terminal state.

        Raises
        ------
        ModelError
            If the observation is impossible.

        Examples
        --------
        >>> import mdpkit as mk
        >>> tiger = mk.problems.tiger()
        >>> tiger.update(tiger.start, "listen", "hear-left")
        array([0.85, 0.15])
        """
        states, seen, weights = self._joint(belief, action)
        weights = weights * (seen == self.observations.index(observation))
        if not weights.any():
            possible = name_some(list(self.observation_probabilities(belief, action)))
            raise ModelError(
                f"The observation {observation!r} is impossible after action {action!r} from "
                f"this belief. Only these can follow: {possible}."
            )
        return np.asarray(np.bincount(states, weights / weights.sum(), len(self.states)), float)

    def _joint(self, belief: Any, action: Hashable) -> tuple[Ints, Ints, Floats]:
        """Return next states, observations, and the probability of each combination."""
        belief, code = self.belief(belief), self.actions.index(action)
        rows, sensor = self.mdp.rows, self.sensor.rows
        held = np.flatnonzero((belief > 0) & ~self.mdp.is_terminal)
        if (lacking := held[self.pair_table[held, code] < 0]).size:
            raise ModelError(
                f"Action {action!r} is not available in state {self.states[int(lacking[0])]!r}, "
                "which this belief holds possible."
            )
        if not held.size:
            raise ModelError("No action can be taken: by this belief the process has ended.")
        starts, outcomes = gather(rows.first_outcome, self.pair_table[held, code])
        flows = np.repeat(belief[held], np.diff(starts)) * rows.probabilities[outcomes]
        arrived = np.bincount(rows.successors[outcomes], flows)
        reached = np.flatnonzero(arrived)
        starts, entries = gather(sensor.first_outcome, reached * len(self.actions) + code)
        states = np.repeat(reached, np.diff(starts))
        weights = arrived[states] * sensor.probabilities[entries]
        return states, sensor.successors[entries].astype(np.int64), weights

    def as_simulator(self) -> Simulator:
        """Return an environment that shows only the latest observation; see `Memory`."""
        simulator = Histories(self, 1, actions=False).as_simulator()
        return replace(simulator, states=[seen[0] if seen else () for seen in simulator.states])

    def weighted(self, /, **weights: float) -> Self:
        """Return the model with a blend of its reward and measures; see `MDP.weighted`."""
        mdp, rewards = self.mdp.weighted(**weights), self.step_rewards
        if rewards is not None:
            own = weights.get("reward", 0) + weights.get("cost", 0) * ("cost" not in mdp.measures)
            counted = sum(
                w * mdp.measures[x].lumps for x, w in weights.items() if x in mdp.measures
            )
            counts = np.diff(step_columns(mdp, self.sensor.rows)[0])
            more = np.broadcast_to(mdp.sign * counted, counts.shape).repeat(counts)
            rewards = frozen(own * rewards + more, float)
        return replace(self, mdp=mdp, step_rewards=rewards)

    def replace(self, **changes: Any) -> Self:
        """Return a model that shares these tables but has another ``discount`` or ``start``."""
        return replace(self, mdp=self.mdp.replace(**changes))

    def _repr_html_(self) -> str:
        return model_html(self.mdp, repr(self))

    def __repr__(self) -> str:
        return (
            f"POMDP with {len(self.states):,} states, {len(self.actions):,} actions and "
            f"{len(self.observations):,} observations, discount {self.discount}"
            + (", minimising costs" if self.minimize else "")
            + (f", measuring {name_some(list(self.mdp.measures))}" if self.mdp.measures else "")
        )
