"""Models and simulators behind Gymnasium's interface. Importing this imports Gymnasium."""

from bisect import bisect
from collections.abc import Callable
from functools import cached_property
from itertools import accumulate
from typing import Any

import gymnasium
import numpy as np

from mdpkit.errors import ModelError
from mdpkit.models.building.dead_ends import refuse_dead_ends
from mdpkit.models.labels import Labels, name_some
from mdpkit.models.mdp import MDP
from mdpkit.models.observations import as_label
from mdpkit.models.policies.policy import Policy
from mdpkit.models.resting import resting_states
from mdpkit.models.simulator import Simulator, start_weights


class _Environment(gymnasium.Env):  # type: ignore[type-arg]
    """Numbers the actions and masks them. A subclass draws the states."""

    def __init__(self, model: Any, states: Labels | None, actions: Labels) -> None:
        self.model, self.states, self.actions = model, states, actions
        self.discount, self.action_space = model.discount, gymnasium.spaces.Discrete(len(actions))
        if states is not None:
            self.observation_space = gymnasium.spaces.Discrete(len(states))
        self._seen: Any = None

    def _offered(self, seen: Any) -> list[int]:
        raise NotImplementedError

    def _begin(self, options: dict[str, Any]) -> Any:
        raise NotImplementedError

    def _move(self, action: int) -> tuple[Any, float, bool]:
        raise NotImplementedError

    def _taken(self, seen: Any, action: Any) -> int:
        """Return the action that is carried out when one is asked for."""
        if (code := Labels(range(len(self.actions))).find(as_label(action))) is None:
            raise ModelError(
                f"The action must be a number from 0 to {len(self.actions) - 1}, not {action!r}. "
                f"Those stand for {name_some(self.actions)}."
            )
        offered = self._offered(seen)
        return code if code in offered or not offered else offered[0]

    def _info(self) -> dict[str, Any]:
        return {"action_mask": self.action_masks().astype(np.int8)}

    def action_masks(self) -> np.ndarray:
        """Return whether each action is available now. After the end, all are."""
        mask = np.zeros(len(self.actions), bool)
        mask[self._offered(self._seen) or slice(None)] = True
        return mask

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        """Begin an episode; with ``options={"state": label}``, in that state."""
        super().reset(seed=seed)
        if unknown := [name for name in options or () if name != "state"]:
            raise ModelError(f"reset has no option {unknown[0]!r}, only 'state'.")
        self._seen = self._begin(options or {})
        return self._seen, self._info()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Take an action."""
        if self._seen is None:
            raise gymnasium.error.ResetNeeded("Call reset before step.")
        self._seen, reward, ended = self._move(self._taken(self._seen, action))
        return self._seen, reward, ended, False, self._info()

    def policy(self, act: Callable[[Any], Any]) -> Policy:
        """Return a function from observations to actions as a `Policy` of the true model."""
        mdp = self.model if isinstance(self.model, MDP) else self.model.reveal()
        states = self.states or mdp.states

        def action(state: Any) -> Any:
            seen = states.index(state)
            return self.actions[self._taken(seen, act(seen))]

        return Policy(mdp, action)


class _Table(dict[int, dict[int, list[tuple[float, int, float, bool]]]]):
    """``P[state][action]``, as Gymnasium's toy texts have it. A state is filled in when asked."""

    def __init__(self, mdp: MDP) -> None:
        self.mdp, self.ends = mdp, mdp.is_terminal | resting_states(mdp)

    def __missing__(self, state: int) -> Any:
        mdp, rows, self[state] = self.mdp, self.mdp.rows, {}
        for pair in range(rows.first_pair[state], rows.first_pair[state + 1]):
            own = slice(rows.first_outcome[pair], rows.first_outcome[pair + 1])
            reached = rows.successors[own]
            paid = rows.rewards[pair] if mdp.outcome_rewards is None else mdp.outcome_rewards[own]
            paid = paid + mdp.discount * mdp.final_values[reached]
            columns = rows.probabilities[own], reached, paid, self.ends[reached]
            outcomes = zip(*(column.tolist() for column in columns), strict=True)
            self[state][int(mdp.pair_actions[pair])] = list(outcomes)
        return self[state]


class ModelEnv(_Environment):
    """Samples an `MDP`, and publishes its table as ``P``."""

    def __init__(self, model: MDP) -> None:
        refuse_dead_ends(model, "Gymnasium's rewards are finite: make it terminal, with a penalty.")
        super().__init__(model, model.states, model.action_labels)
        weights = start_weights(model)
        self.initial_state_distrib, self._table = weights / weights.sum(), _Table(model)

    @property
    def P(self) -> _Table:
        """The transition table."""
        return self._table

    @cached_property
    def _start_cuts(self) -> np.ndarray:
        return np.cumsum(self.initial_state_distrib)

    def _offered(self, seen: Any) -> list[int]:
        return [] if seen is None else list(self._table[seen])

    def _begin(self, options: dict[str, Any]) -> int:
        if "state" in options:
            return self.model.states.index(options["state"])
        cuts = self._start_cuts
        return int(cuts.searchsorted(self.np_random.random() * cuts[-1], "right"))

    def _move(self, action: int) -> tuple[int, float, bool]:
        if not (outcomes := self._table[self._seen].get(action)):
            return self._seen, 0.0, True
        cuts = list(accumulate(outcome[0] for outcome in outcomes[:-1]))
        return outcomes[bisect(cuts, self.np_random.random())][1:]


class SimulatorEnv(_Environment):
    """Calls a `Simulator`'s functions."""

    def __init__(self, model: Simulator) -> None:
        states, actions = model.states, model.actions
        if states is None and (model.bounds is None or callable(actions)):
            raise ModelError(
                "Gymnasium needs its spaces beforehand. Give the simulator states=; or bounds=, "
                "and a list of actions."
            )
        if callable(actions):
            actions = Labels(dict.fromkeys(a for s in states for a in actions(s)), "action")
        super().__init__(model, states, actions)
        if states is None:
            self.observation_space = gymnasium.spaces.Box(*model.bounds.T, dtype=np.float64)
        self._data = () if model.data is None else (model.data,)

    def _offered(self, seen: Any) -> list[int]:
        if seen is None or not callable(self.model.actions):
            return list(range(len(self.actions)))
        return sorted(map(self.actions.index, self.model.actions(self.model.states[seen])))

    def _enter(self, state: Any, ended: bool) -> Any:
        model, self._state = self.model, state
        seen = model.observe(state, *self._data) if model.observe else state
        if self.states is None:
            return np.array(seen, float).ravel()
        if model.numbered:
            return int(seen)
        # An episode may end outside the list, where nothing more is asked of the observation.
        is_outside = ended and as_label(seen) not in self.states
        return self._seen if is_outside else self.states.index(as_label(seen))

    def _begin(self, options: dict[str, Any]) -> Any:
        model = self.model
        if "state" not in options:
            return self._enter(model.reset(self.np_random, *self._data), False)
        by_number = model.numbered and model.states and not model.observe
        state = options["state"]
        return self._enter(model.states.index(state) if by_number else state, False)

    def _move(self, action: int) -> tuple[Any, float, bool]:
        model = self.model
        label = action if model.numbered else self.actions[action]
        state, reward, ended = model.step(self._state, label, self.np_random, *self._data)
        seen = self._enter(state, ended)
        reward = float(-reward if model.minimize else reward)
        return seen, reward, bool(ended) or not self._offered(seen)
