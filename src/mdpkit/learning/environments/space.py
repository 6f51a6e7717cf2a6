"""The states of a run, and their translation to the integers that compiled code sees."""

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdpkit.compiling.fields import Fixed
from mdpkit.compiling.structs import Struct, in_python
from mdpkit.errors import ModelError
from mdpkit.formats.gymnasium.spaces import two_masks
from mdpkit.learning.environments.task import Task, action_codes
from mdpkit.learning.storage import enlarge, keys
from mdpkit.models.labels import Labels, name_some, plain
from mdpkit.models.rows import Flags

#: A simulator whose states are not listed may produce this many different ones.
MOST_FOUND = 20_000_000
#: So many of the states in which episodes end are remembered, for trajectories.
MOST_ENDINGS = 100_000
#: Where all states have the same number of actions, up to this, the loop is compiled for it.
WIDEST_UNROLLED = 8


class Space(Struct):
    """Numbers the states, lists their actions and counts visits.

    A state's number is its *place*; an action is a position among those of its state. States are
    *listed* beforehand, *found* as they occur, or *anonymous*: every state then has place 0, and
    is told apart only by `observation`. A state that is met only as the end of an episode has a
    negative place.

    Where an environment masks actions, a state keeps a pair for every action. Rules count only the
    available ones, and `position` finds those among all.
    """

    n_states: int
    n_pairs: int
    found: list[Any]

    def __init__(self, task: Task, clock: Struct, anonymous: bool, dimensions: int) -> None:
        finding = task.states is None and not anonymous
        if anonymous and callable(task.actions):
            raise ModelError(
                "With features and unlisted states, the actions must be one list for all states. "
                "Give actions as a list, or list the states with states=."
            )
        labels, first, actions = task.pairs
        if finding:
            first, actions = np.zeros(65, np.int64), np.zeros(256, np.int32)
        low, high = np.full((2, dimensions), [[-np.inf], [np.inf]])
        if anonymous and task.bounds is not None:
            # Rounding to float32 may carry an observation just past its bounds.
            low, high = task.bounds.T + 1e-6 * np.abs(task.bounds.T) * [[-1], [1]]
        super().__init__(
            clock=clock,
            first_pair=first,
            width=Fixed(task.width if task.width <= WIDEST_UNROLLED else 0),
            pair_actions=actions,
            visits=np.zeros(len(actions), np.int64),
            masked=Fixed(task.reads_masks),
            skips=np.zeros(len(actions) * task.reads_masks, np.int32),
            n_barred=np.zeros((len(first) - 1) * task.reads_masks, np.int32),
            has_observation=Fixed(dimensions > 0),
            observation=np.zeros(dimensions),
            low=np.maximum(low, -1e300),
            high=np.minimum(high, 1e300),
            n_states=0 if finding else len(first) - 1,
            n_pairs=0 if finding else len(actions),
        )
        self.task, self.anonymous, self.finding = task, anonymous, finding
        self.action_labels, self.found = list(labels), []
        self.endings: dict[Hashable, int] = {}
        self.places: dict[Hashable, int] = {}
        #: The latest state as the environment gave it, if states are anonymous.
        self.latest: Callable[[], Any] = self.observation.copy
        self._listeners: list[Callable[[int], None]] = []
        self._codes = {label: code for code, label in enumerate(labels)}
        self._growing: list[tuple[Struct, str, bool]] = []
        self.follow(self, "pair_actions", "visits")
        self.saved_keys = keys("visits", "observation")
        if task.reads_masks:
            self._masks: dict[int, Flags] = {}
            self.follow(self, "skips")
            self.follow(self, "n_barred", per_pair=False)
            self.saved_keys |= keys("skips", "n_barred")

    def first(self, place: int) -> int:
        """Return the number of a state's first pair."""
        return place * self.width if self.width else self.first_pair[place]

    def n_actions(self, place: int) -> int:
        """Return how many actions are available in a state."""
        count = self.width if self.width else self.first_pair[place + 1] - self.first_pair[place]
        return count - self.n_barred[place] if self.masked else count

    def position(self, place: int, action: int) -> int:
        """Return where one of a state's available actions stands among all its pairs."""
        return action + self.skips[self.first(place) + action] if self.masked else action

    def pair(self, place: int, action: int) -> int:
        """Return the pair of one of a state's available actions."""
        return self.first(place) + self.position(place, action)

    def visit(self, place: int, position: int) -> int:
        """Count a visit, and return how many there have been."""
        pair = self.first(place) + position
        self.visits[pair] += 1
        return self.visits[pair]

    def dimensions(self) -> int:
        return len(self.observation) if self.has_observation else 0

    def check_observation(self) -> None:
        for k in range(self.dimensions()):
            if not self.low[k] <= self.observation[k] <= self.high[k]:
                self.refuse_observation(k)

    @in_python
    def refuse_observation(self, k: int) -> None:
        bounds = self.task.bounds
        raise self.fault(
            f"coordinate {k} of the state {self.observation.tolist()} is "
            + ("not finite." if bounds is None else f"outside its bounds {bounds[k].tolist()}.")
        )

    def fault(self, text: str) -> ModelError:
        """Return an error about the current step."""
        return ModelError(f"At step {self.clock.steps + 1:,}, {text}")

    def zeros(self, per_pair: bool = True, dtype: Any = float) -> NDArray[Any]:
        """Return an array with room for every pair, or every state. See `follow`."""
        return np.zeros(len(self.visits) if per_pair else len(self.first_pair) - 1, dtype)

    def follow(self, owner: Struct, *names: str, per_pair: bool = True) -> None:
        """Keep arrays from `zeros` long enough as states are found."""
        if self.finding:
            self._growing += [(owner, name, per_pair) for name in names]

    def when_found(self, listener: Callable[[int], None]) -> None:
        """Call `listener` with the place of each state that is found from now on."""
        if self.finding:
            self._listeners.append(listener)

    @property
    def states(self) -> Any:
        """The labels of the states so far."""
        return self.found if self.finding else self.task.states

    def pairs(self, place: int) -> slice:
        """Return the positions of a state's pairs."""
        return slice(*self.first_pair[place : place + 2].tolist())

    def positions(self, place: int) -> Any:
        """Return the `position` of each available action, as an index into a state's pairs."""
        if not (self.masked and (barred := self.n_barred[place])):
            return slice(None)
        skips = self.skips[self.pairs(place)][:-barred]
        return np.arange(len(skips)) + skips

    def actions(self, place: int, masked: bool = True) -> list[Any]:
        """Return the labels of a state's available actions, or of all its pairs."""
        codes = self.pair_actions[self.pairs(place)]
        codes = codes[self.positions(place)] if masked else codes
        return [self.action_labels[k] for k in codes.tolist()]

    def action_at(self, place: int, position: int) -> Any:
        """Return the label of one of a state's pairs."""
        return self.action_labels[self.pair_actions[self.first_pair[place] + position]]

    def available(self) -> Flags:
        """Return, for each pair, whether no mask has barred it."""
        flags = np.ones(self.n_pairs, bool)
        for place in np.flatnonzero(self.n_barred[: self.n_states]).tolist():
            own = flags[self.pairs(place)]
            own[:] = False
            own[self.positions(place)] = True
        return flags

    def restrict(self, place: int, allowed: Flags) -> None:
        """Note which actions a state's mask allows. Only anonymous states may change theirs."""
        if (known := self._masks.get(place)) is allowed:
            return
        positions, skips = np.flatnonzero(allowed), self.skips[self.pairs(place)]
        if not self.anonymous and (known is not None or self.n_barred[place]):
            before = np.arange(len(skips))[self.positions(place)]
            if not np.array_equal(before, positions):
                raise self.fault(two_masks(self.label(place)))
        skips[:], self.n_barred[place] = 0, len(allowed) - len(positions)
        skips[: len(positions)] = positions - np.arange(len(positions))
        self._masks[place] = allowed

    def label(self, place: int) -> Any:
        """Return the state at a place."""
        return self.latest() if self.anonymous else self.states[place]

    def locate(self, state: Any, ended: bool) -> int:
        """Return the place of a state that is not in `places` yet, and remember it there."""
        try:
            place = self.places.get(state)
        except TypeError:
            raise self.fault(
                f"the state {state!r} is not hashable. Use a tuple, or learn with features=."
            ) from None
        if place is None and not self.finding:
            place = self.states.find(state)
        if place is None and ended:
            if len(self.endings) >= MOST_ENDINGS:
                return self.endings.get(state, -1)
            return self.endings.setdefault(state, -2 - len(self.endings))
        if place is None:
            if not self.finding:
                raise self.fault(
                    f"the state {state!r} is outside its space. "
                    f"The states are {name_some(self.states)}."
                )
            place = self._add(state)
        self.places[state] = place
        return place

    def _add(self, state: Hashable) -> int:
        place, start, actions = self.n_states, self.n_pairs, self.task.actions
        if state != state:
            raise self.fault("the state is NaN.")
        if place >= MOST_FOUND:
            raise self.fault(
                f"there are more than {MOST_FOUND:,} different states, too many for a table. "
                "Learn with features=, such as Tiles."
            )
        if isinstance(actions, Labels):
            codes: Any = range(len(actions))
        else:
            codes = action_codes(actions, state, self._codes)
            if len(self._codes) > len(self.action_labels):
                self.action_labels[:] = self._codes
        stop = start + len(codes)
        if place + 2 > len(self.first_pair) or stop > len(self.visits):
            enlarge(self, "first_pair", 2 * place + 3)
            pairs = max(2 * stop, len(self.visits))
            for owner, name, per_pair in self._growing:
                enlarge(owner, name, pairs if per_pair else len(self.first_pair) - 1)
        self.pair_actions[start:stop], self.first_pair[place + 1] = codes, stop
        self.found.append(plain(state))
        self.n_states, self.n_pairs = place + 1, stop
        for listener in self._listeners:
            listener(place)
        return place
