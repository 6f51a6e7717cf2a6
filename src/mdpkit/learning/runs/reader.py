"""What all the snapshots of a finished run need in order to read their weights."""

from functools import cached_property
from typing import Any

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.learning.engine.session import Session
from mdpkit.learning.environments.task import action_codes
from mdpkit.learning.rules.given_policy import actor_in
from mdpkit.learning.values.priors import fill_table, is_result
from mdpkit.models.labels import Labels
from mdpkit.models.mdp import MDP
from mdpkit.models.observations import as_label
from mdpkit.models.policies.actors import Actor
from mdpkit.models.rows import Floats


class Reader:
    """The states, pairs and features of a session that will take no more steps."""

    rule: Any
    q: Any
    critic: Any

    def __init__(self, session: Session) -> None:
        self.session, self.task, self.rule = session, session.task, session.rule
        self.q, self.space, self.sign = session.q, session.space, session.task.sign
        self.learns, self.critic = self.rule.learns, getattr(session.agent, "critic", None)
        self.has_policy = session.bridge is None or session.bridge.has_policy
        first = self.space.first_pair[: self.space.n_states + 1]
        self.counts = first[1:] - first[:-1]
        #: The pairs that masks were seen to bar, unless each observation has its own.
        self.barred = np.flatnonzero(~self.space.available() & (not self.space.anonymous))
        self.acting = self.counts > 0
        self.starts = first[:-1][self.acting]
        # Episodes end on entering these states, so nothing is learned there. They are worth 0,
        # or −inf if they are dead ends.
        self.resting = np.zeros(len(self.acting), bool)
        if not self.space.anonymous:
            self.resting[np.flatnonzero(getattr(session.world, "resting", ()))] = True
        source = self.task.source
        self.final_values = source.final_values if isinstance(source, MDP) else 0.0
        self.resting_values = np.zeros(len(self.acting))
        if isinstance(source, MDP):
            self.resting_values[source.is_dead_end] = -np.inf
        #: The states in which some action is available.
        self.offering = self.acting.copy()
        if len(self.barred):
            self.offering &= self.space.n_barred[: len(self.counts)] < self.counts
            self.resting |= ~self.offering

    @cached_property
    def states(self) -> Labels:
        if self.space.anonymous:
            raise ModelError(
                "These states have no list. Ask about some with .value(observation), "
                ".action(observation) or .values_at(observations)."
            )
        return Labels(self.space.found) if self.space.finding else self.space.states

    @cached_property
    def given(self) -> Actor:
        """The policy of a prediction."""
        return actor_in(self.task, self.rule.policy)

    def need_policy(self) -> None:
        """Raise if this is the run of an agent whose choices could not be written down."""
        if not self.has_policy:
            raise ModelError(
                f"This run holds no policy: that needs {self.rule}.greedy(state), and states that "
                "can be listed. The agent itself is run.agent."
            )

    def find(self, state: Any) -> int | None:
        """Return the place of a state, or None."""
        return self.states.find(as_label(state) if isinstance(state, np.ndarray | dict) else state)

    def index(self, state: Any) -> int:
        """Return the place of a state, or raise."""
        place = self.find(state)
        if place is None and self.space.finding:
            raise ModelError(f"The run never acted in state {state!r}, so it has no values for it.")
        return self.states.index(state) if place is None else place

    def actions_of_new(self, state: Any) -> list[Any]:
        """Return the actions of a state that the run never met."""
        if not callable(self.task.actions):
            return list(self.task.actions)
        known: dict[Any, int] = {}
        action_codes(self.task.actions, state, known)
        return list(known)

    def largest(self, scores: Floats) -> Floats:
        """Return the largest score of each state that has actions."""
        return np.maximum.reduceat(scores, self.starts)

    def spread(self, numbers: Floats) -> Floats:
        """Repeat a number for each state that has actions, over its pairs."""
        return np.repeat(numbers, self.counts[self.acting])

    @cached_property
    def potentials(self) -> Floats:
        """Φ of each state, which shaping took out of the learned values."""
        potentials = np.zeros(len(self.counts))
        if self.rule.potential is not None:
            for place in np.flatnonzero(self.acting).tolist():
                potentials[place] = self.session.potential.at(place)
        return potentials

    def potentials_at(self, observations: Any) -> Any:
        """Φ of each observation, with the user's sign."""
        potential = self.rule.potential
        read = potential.value if is_result(potential) else potential
        return np.array([read(seen) for seen in observations]) if callable(read) else read or 0.0

    @cached_property
    def _initial(self) -> Floats:
        fill_table(q := self.q.like(), self.rule.initial, self.rule.sign_in(self.task))
        return q.weights[: q.n_weights()]

    def split(self, recorded: Floats) -> tuple[Floats, Floats | None]:
        """Return a snapshot's weights, and its critic's. States found later get initial values."""
        self.need_policy()
        if not len(recorded) and not self.session.plan.record_values:
            raise ModelError("With record_values=False, snapshots hold no values or policy.")
        weights, critic = recorded, None
        if self.critic is not None:
            size, critic = int(recorded[-1]), np.zeros(self.critic.n_weights())
            weights, critic[:size] = recorded[: -1 - size], recorded[-1 - size : -1]
        if len(weights) < self.q.n_weights():
            weights = np.concatenate([weights, self._initial[len(weights) :]])
        return weights, critic
