"""Agents that are written in plain Python, as a rule that the loop can run."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from inspect import signature
from typing import Any, ClassVar

import numpy as np

from mdpkit.compiling.structs import Struct, in_python
from mdpkit.errors import ModelError
from mdpkit.learning.environments.space import Space
from mdpkit.learning.environments.world import CUT, ENDED
from mdpkit.learning.rules.learner import PREFERENCES, Rule, Step
from mdpkit.learning.rules.settings import Running, python_only
from mdpkit.learning.storage import keys
from mdpkit.learning.values.tables import Values
from mdpkit.models.labels import name_some
from mdpkit.models.observations import as_label
from mdpkit.models.rows import Floats
from mdpkit.results.simulation import Transition
from mdpkit.runtime.randomness import Random, generator


class Actions(list[Any]):
    """The list of all actions. Called with a state, it gives those that are available there."""

    def __init__(self, labels: Any, of_state: Callable[[Any], Any] | None) -> None:
        super().__init__(labels)
        self._of_state = of_state
        #: What masks allow, by state; or under None, for the latest of states that have no list.
        self.masked: dict[Any, list[Any]] = {}

    def __call__(self, state: Any) -> list[Any]:
        if self.masked:
            return list(self.masked.get(None) or self.masked.get(as_label(state), self))
        return list(self._of_state(state) if self._of_state else self)


@dataclass(frozen=True)
class TaskInfo:
    """What an agent of your own is told when it is made, as ``MyAgent(task, rng)``.

    Attributes
    ----------
    actions : list
        All actions. ``actions(state)`` lists those that are available in a state.
    states : sequence or None
        All states, if they are known beforehand.
    bounds : ndarray or None
        A (low, high) row for each coordinate, if the states are real vectors.
    discount : float
    """

    actions: Actions
    states: Any
    bounds: Floats | None
    discount: float


class Bridge(Struct):
    """Turns the loop's places and positions into labels, and asks the agent."""

    agent: Any
    recorder: Any

    saved_keys = keys()

    def __init__(self, q: Values) -> None:
        super().__init__(q=q)
        self.menus: dict[int, dict[Any, int]] = {}
        self.latest: list[Any] = [None, None]

    def begin(self, rule: "Agent", recorder: Any, seed: int) -> None:
        """Make the agent."""
        space: Space = self.q.space
        task, self.space, self.recorder, self.name = space.task, space, recorder, str(rule)
        actions = Actions(space.action_labels, task.actions if callable(task.actions) else None)
        self.info = TaskInfo(actions, task.states, task.bounds, task.discount)
        self.rng = generator(seed, 3)
        self.agent = rule.make(self.info, self.rng)
        for name in ("act", "observe"):
            if not callable(getattr(self.agent, name, None)):
                raise ModelError(
                    f"{self.name} has no method {name}. An agent needs act(state) and "
                    "observe(transition), and may have greedy(state)."
                )
        self.has_policy = hasattr(self.agent, "greedy") and not space.anonymous

    def menu(self, place: int) -> dict[Any, int]:
        """Return the position of each action that a state offers."""
        space = self.space
        if space.masked or place not in self.menus:
            actions = space.actions(place)
            self.menus[place] = {action: k for k, action in enumerate(actions)}
            if space.masked:
                self.info.actions.masked[None if space.anonymous else space.label(place)] = actions
            elif len(space.action_labels) > len(self.info.actions):
                self.info.actions[:] = space.action_labels
        return self.menus[place]

    def ask(self, method: str, place: int, state: Any) -> tuple[Any, int]:
        """Return the agent's action in a state, and its position."""
        menu = self.menu(place)
        action = getattr(self.agent, method)(state)
        if type(action) not in (int, str):
            action = as_label(action)
        try:
            return action, menu[action]
        except (KeyError, TypeError):
            raise self.space.fault(
                f"{self.name}.{method} chose {action!r} in state {state!r}, whose actions are "
                f"{name_some(list(menu))}. task.actions(state) lists them."
            ) from None

    def state_at(self, place: int) -> Any:
        space = self.space
        if place >= 0 and not space.anonymous:
            return space.states[place]
        # An environment may write each observation into the same array.
        seen = space.latest()
        return (
            np.array(seen) if space.anonymous and isinstance(seen, np.ndarray) else as_label(seen)
        )

    @in_python
    def act(self, place: int) -> int:
        state = self.state_at(place)
        action, position = self.ask("act", place, state)
        self.latest[:] = state, action
        return position

    @in_python
    def observe(self) -> None:
        ring = self.recorder.ring
        _, _, place, status, reward = ring.item(self.space.clock.steps & (len(ring) - 1))
        if status != ENDED:
            self.menu(place)
        state, action = self.latest
        ending = status == ENDED, status == CUT
        self.agent.observe(Transition(state, action, reward, self.state_at(place), *ending))

    @in_python
    def write_policy(self) -> None:
        """Give a weight of 1 to each state's greedy action. Random ties leave the run as it is."""
        if not self.has_policy:
            return
        space, weights, bits = self.space, self.q.weights, self.rng.bit_generator.state
        weights[:] = 0
        for place in range(space.n_states):
            if space.n_actions(place):
                weights[space.pair(place, self.ask("greedy", place, space.states[place])[1])] = 1
        self.rng.bit_generator.state = bits

    def checkpoint(self) -> Any:
        """Return the agent, and what it may refer to."""
        return self.agent, self.rng, self.info

    def restore(self, checkpoint: Any) -> None:
        """Go on with a copy of another run's agent."""
        try:
            self.agent, self.rng, self.info = deepcopy(checkpoint)
        except TypeError as error:
            raise ModelError(f"To be resumed, {self.name} must allow deepcopy: {error}.") from None


@dataclass(frozen=True, kw_only=True)
class Agent(Rule):
    """Runs the object that ``make(task, rng)`` returns. ``q`` only marks its greedy actions."""

    make: Any = python_only()

    learns: ClassVar[str] = PREFERENCES
    sums_rewards: ClassVar[bool] = False
    is_interpreted: ClassVar[bool] = True

    def __str__(self) -> str:
        function = self.make.func if isinstance(self.make, partial) else self.make
        return getattr(function, "__name__", type(function).__name__)

    def memory(self, q: Values, random: Random) -> dict[str, Any]:
        return {"bridge": Bridge(q)}

    def act(self: Running, state: int) -> int:
        return self.bridge.act(state)

    def update(self: Running, q: Values, step: Step) -> None:
        self.bridge.observe()

    def estimate(self: Running, state: int, action: int) -> float:
        return 0.0

    def record(self: Running, log: Any) -> None:
        self.bridge.write_policy()
        log.extend(self.q.weights, self.q.n_weights())


def is_agent_class(learner: Any) -> bool:
    """Whether this is the class of an agent in plain Python."""
    is_class = isinstance(learner, type) and not issubclass(learner, Rule)
    return is_class and hasattr(learner, "act")


def rule_of(learner: Any) -> Rule:
    """Return a built-in learner as it is, and a class or a function of agents as a rule."""
    if isinstance(learner, Rule):
        return learner
    if isinstance(learner, type) and issubclass(learner, Rule):
        hint = f" Call it: {learner.__name__}()."
    elif hasattr(learner, "act") and not isinstance(learner, type):
        hint = f" Each run makes its own agent, so pass the class {type(learner).__name__}."
    elif callable(learner):
        try:
            signature(learner).bind("task", "rng")
            return Agent(make=learner)
        except (TypeError, ValueError) as error:
            hint = f" An agent is made as Agent(task, rng), which does not fit: {error}."
    else:
        hint = ""
    raise ModelError(
        f"The learner must be one such as QLearning(), or the class of an agent, not {learner!r}."
        + hint
    )
