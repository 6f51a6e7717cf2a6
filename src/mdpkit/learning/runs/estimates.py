"""Learned weights, read as values and a policy in the environment's own labels."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.learning.rules.given_policy import policy_on
from mdpkit.learning.rules.learner import ACTION_VALUES, PREFERENCES, STATE_VALUES
from mdpkit.learning.runs.reader import Reader
from mdpkit.models.labels import Labels
from mdpkit.models.layout import Layout
from mdpkit.models.mdp import MDP
from mdpkit.models.policies.actors import chances_of
from mdpkit.models.policies.policy import Policy
from mdpkit.models.rows import Flags, Floats, Ints, frozen
from mdpkit.models.simulator import Simulator
from mdpkit.results.data import keys
from mdpkit.results.plain import plain_data

if TYPE_CHECKING:
    import pandas


class Estimates:
    """Values and a policy, as they stood at one moment of learning.

    A control method's policy is greedy, and takes the first of tied actions. A policy gradient's is
    its softmax, and a prediction's is the one that was given. Costs are reported as costs.
    """

    def __init__(self, reader: Reader, weights: Floats) -> None:
        self._reader, self._recorded = reader, weights

    @cached_property
    def _weights(self) -> tuple[Floats, Floats | None]:
        return self._reader.split(self._recorded)

    @property
    def weights(self) -> Floats:
        """With features, w: a row for each feature and, for action values, a column per action."""
        reader = self._reader
        weights = self._weights[0] * reader.rule.sign_in(reader.task) + 0.0
        if reader.rule.features is None or not reader.q.per_action:
            return weights
        return weights.reshape(-1, len(reader.space.action_labels))

    @property
    def states(self) -> Labels:
        """The states: all of them where they are known, and else those that the run met."""
        return self._reader.states

    @property
    def mdp(self) -> MDP | None:
        """The model that was sampled, or that the simulator can reveal."""
        return self._reader.task.mdp

    @property
    def layout(self) -> Layout | None:
        """The geometry, if the states are cells of a grid."""
        model = None if self._reader.space.anonymous else self._reader.task.model
        layout = model.layout if model and model.states == self.states else None
        return layout and layout.for_learners()

    @property
    def discount(self) -> float:
        """γ."""
        return self._reader.task.discount

    @property
    def minimize(self) -> bool:
        """Whether the rewards are costs."""
        return self._reader.sign < 0

    @property
    def bounds(self) -> Floats | None:
        """For real observations, the (low, high) of each coordinate that the features cover."""
        reader = self._reader
        if not reader.space.anonymous:
            return None
        encoder: Any = getattr(getattr(reader.q, "basis", None), "encoder", None)
        if not hasattr(encoder, "per_width"):
            return reader.task.bounds
        return np.stack([encoder.low, encoder.low + 1 / encoder.per_width], 1)

    @property
    def names(self) -> tuple[str, ...]:
        """For real observations, what the simulator calls each coordinate; else nothing."""
        source = self._reader.task.source
        return source.names if isinstance(source, Simulator) else ()

    @property
    def is_terminal(self) -> Flags:
        """For each state, whether it is known to be one in which nothing is done."""
        flags, model = ~self._reader.offering, self._reader.task.model
        if model is not None and model.states == self.states:
            flags |= model.is_terminal
        return flags

    @property
    def has_states(self) -> bool:
        """Whether there is a list of `states`, as there is not for real observations."""
        return not self._reader.space.anonymous and self._reader.has_policy

    @property
    def has_q(self) -> bool:
        """Whether action values were learned."""
        return self._reader.learns == ACTION_VALUES

    @cached_property
    def _scores(self) -> Floats:
        """For every pair, the number that the policy prefers to be large."""
        reader = self._reader
        scores = reader.q.tabulate(self._weights[0])
        if len(reader.barred) and reader.q.per_action:
            # A state without any action keeps its scores, so that it still has a largest one.
            barred = reader.barred[np.repeat(reader.offering, reader.counts)[reader.barred]]
            scores = scores.copy()
            scores[barred] = -np.inf
        return scores

    @cached_property
    def values(self) -> Floats:
        """V(s), in the order of `states`: max_a Q(s, a), if action values were learned."""
        reader, values = self._reader, np.zeros(len(self.states))
        if reader.learns == PREFERENCES:
            critic = self._weights[1]
            values[:] = np.nan if critic is None else reader.critic.tabulate(critic)
        elif reader.learns == STATE_VALUES:
            values[:] = self._scores
        else:
            values[reader.acting] = reader.largest(self._scores)
        values = np.where(reader.acting, values + reader.potentials, reader.final_values)
        values = np.where(reader.resting, reader.resting_values, values)
        return frozen(reader.sign * values + 0.0, float)

    @cached_property
    def q_values(self) -> Floats:
        """Q for every state and action in turn; for a model, in the order of its rows.

        An action that a mask bars has −inf.
        """
        reader = self._need_q()
        potentials = np.repeat(reader.potentials, reader.counts)
        resting, final = (
            np.repeat(x, reader.counts) for x in (reader.resting, reader.resting_values)
        )
        values = np.where(resting, final, self._scores + potentials)
        return frozen(reader.sign * values + 0.0, float)

    @cached_property
    def _choices(self) -> Ints:
        reader, choices = self._reader, np.full(len(self.states), -1)
        best = np.flatnonzero(self._scores == reader.spread(reader.largest(self._scores)))
        choices[reader.acting] = best[np.searchsorted(best, reader.starts)]
        return choices

    @cached_property
    def pair_chances(self) -> Floats:
        """π(a | s) for every state and action in turn, where the policy was learned."""
        reader, scores = self._reader, self._scores
        if reader.rule.is_softmax:
            odds = np.exp(scores - reader.spread(reader.largest(scores)))
            return odds / reader.spread(np.add.reduceat(odds, reader.starts))
        result = np.zeros(len(scores))
        result[self._choices[reader.acting]] = 1
        return result

    def measure(self, name: str) -> float:
        """Raise: a learner learns the reward alone."""
        raise ModelError(
            f"A learner keeps no count of {name!r}. Use evaluate(mdp, run).measure({name!r})."
        )

    @cached_property
    def policy(self) -> Any:
        """A `Policy` for a model, a mapping for other states, and a function for observations."""
        reader, source = self._reader, self._reader.task.source
        if not isinstance(source, MDP):
            return _ObservationPolicy(self) if reader.space.anonymous else _LazyPolicy(self)
        if reader.learns == STATE_VALUES:
            return policy_on(source, reader.rule.policy)
        if reader.rule.is_softmax:
            return Policy.from_weights(source, self.pair_chances)
        return Policy.from_choices(source, self._choices)

    def to_policy_frame(self) -> "pandas.DataFrame":
        """Return a row per state: its label, value and most likely action."""
        import pandas

        actions = pandas.Series([self.action(state) for state in self.states], dtype=object)
        states = self.states.take(np.arange(len(actions)))
        return pandas.DataFrame({"state": states, "value": self.values, "action": actions})

    def to_frame(self) -> "pandas.DataFrame":
        """Return `to_policy_frame`; or, where states have no list, a row of weights per feature."""
        import pandas

        if self.has_states:
            return self.to_policy_frame()
        weights = self.weights
        names = ["weight"] if weights.ndim == 1 else self._reader.space.action_labels
        frame = pandas.DataFrame(weights, columns=list(map(str, names)))
        return frame.rename_axis("feature").reset_index()

    def to_dict(self) -> dict[str, Any]:
        """Return plain data, which `json` can write: the values, the policy and any weights."""
        facts: dict[str, Any] = {"minimize": self.minimize}
        if self.has_states:
            names = keys(self.states)
            facts["values"] = dict(zip(names, self.values.tolist(), strict=True))
            facts["policy"] = dict(zip(names, map(self.policy.get, self.states), strict=True))
        if self._reader.rule.features is not None:
            facts["weights"] = self.weights
        return plain_data(facts)

    def knows(self, state: Any) -> bool:
        """Whether there is an estimate for a state."""
        return self._reader.space.anonymous or self._reader.find(state) is not None

    def value(self, state: Any) -> float:
        """Return the value of a state, or of an observation."""
        return float(self.values_at([state])[0])

    def values_at(self, observations: Iterable[Any]) -> Floats:
        """Return the values of many states, or of many observations."""
        reader = self._reader
        if not reader.space.anonymous:
            return self.values[[reader.index(state) for state in observations]]
        batch = observations if isinstance(observations, np.ndarray) else list(observations)
        if reader.learns != PREFERENCES:
            values = reader.q.evaluate(self._weights[0], batch).max(1)
        elif self._weights[1] is not None:
            values = reader.critic.evaluate(self._weights[1], batch)[:, 0]
        else:
            values = np.full(len(batch), np.nan)
        return reader.sign * values + reader.potentials_at(batch)

    def q(self, state: Any) -> dict[Any, float]:
        """Return Q(s, a) for each action of a state."""
        reader = self._need_q()
        if reader.space.anonymous:
            actions, scores = self._options(state)
            values = reader.sign * scores + reader.potentials_at([state])
        else:
            place = reader.index(state)
            actions = reader.space.actions(place)
            values = self.q_values[reader.space.pairs(place)][reader.space.positions(place)]
        return dict(zip(actions, values.tolist(), strict=True))

    def action(self, state: Any) -> Any:
        """Return the policy's most likely action, or None in a terminal state."""
        actions, scores = self._options(state)
        return actions[int(scores.argmax())] if actions else None

    def optimal_actions(self, state: Any) -> list[Any]:
        """Return the actions that tie for the policy's first choice."""
        actions, scores = self._options(state)
        return [actions[k] for k in np.flatnonzero(scores == scores.max(initial=-np.inf))]

    def probabilities(self, state: Any) -> dict[Any, float]:
        """Return π(a | s) for each action that the policy may take."""
        return self._mixture(*self._options(state))

    def decide(self, state: Any, actions: Sequence[Any] | None, step: int = 0) -> Any:
        """Return the policy's action, or its mixture, among the `actions` that are available."""
        mixture = self._mixture(*self._options(state, actions))
        if not mixture:
            raise ModelError(f"The policy has no action for state {state!r}.")
        return mixture if len(mixture) > 1 else next(iter(mixture))

    def _mixture(self, actions: list[Any], scores: Floats) -> dict[Any, float]:
        if actions and self._reader.rule.is_softmax:
            scores = np.exp(scores - scores.max())
        elif actions and self._reader.learns != STATE_VALUES:
            return {actions[int(scores.argmax())]: 1.0}
        return {a: float(x / scores.sum()) for a, x in zip(actions, scores, strict=True) if x}

    def _options(self, state: Any, among: Sequence[Any] | None = None) -> tuple[list[Any], Floats]:
        """Return a state's actions and their scores. They all tie in a state that was never met."""
        reader, space = self._reader, self._reader.space
        reader.need_policy()
        if space.anonymous:
            actions = space.actions(0, masked=False)
        elif space.finding and reader.find(state) is None:
            place, actions = None, reader.actions_of_new(state)
        else:
            actions = space.actions(place := reader.index(state))
        # A run cannot know the mask of a state that it never met.
        masks = among is not None and space.task.reads_masks
        kept = [k for k, action in enumerate(actions) if not masks or action in (among or ())]
        actions = [actions[k] for k in kept]
        if reader.learns == STATE_VALUES and actions:
            return actions, chances_of(reader.given.decide(state, actions), state, actions)
        if space.anonymous:
            return actions, reader.q.evaluate(self._weights[0], [state])[0][kept]
        if place is None or not actions:
            return actions, np.zeros(len(actions))
        return actions, self._scores[space.pairs(place)][space.positions(place)][kept]

    def _need_q(self) -> Reader:
        reader = self._reader
        if not self.has_q:
            name = type(reader.rule).__name__
            raise ModelError(f"{name} learns {reader.learns}, not action values.")
        return reader


class _ObservationPolicy:
    """A function from an observation to an action, or to a mixture of actions."""

    def __init__(self, estimates: Estimates) -> None:
        self.decide = estimates.decide

    def __call__(self, observation: Any) -> Any:
        return self.decide(observation, None)


class _LazyPolicy(Mapping[Any, Any]):
    """Reads like a `Policy`, for states that have no model."""

    def __init__(self, estimates: Estimates) -> None:
        self._estimates, self.decide = estimates, estimates.decide
        self.action, self.probabilities = estimates.action, estimates.probabilities

    def __getitem__(self, state: Hashable) -> Any:
        place = self._estimates._reader.find(state)
        if place is None or not self._estimates._reader.space.actions(place):
            raise KeyError(state)
        return self.decide(state, None)

    def __iter__(self) -> Iterator[Any]:
        reader = self._estimates._reader
        return (reader.states[place] for place in np.flatnonzero(reader.offering).tolist())

    def __len__(self) -> int:
        return int(self._estimates._reader.offering.sum())

    __repr__ = Policy.__repr__
