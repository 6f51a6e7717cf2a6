"""Models from the user's functions, by breadth-first search from the start."""

import math
from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import partial
from itertools import accumulate, count, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdpkit.errors import ModelError
from mdpkit.models.building.alignment import is_labelled
from mdpkit.models.building.arguments import checked_discount
from mdpkit.models.building.assembly import Parts, assemble
from mdpkit.models.building.draft import Draft
from mdpkit.models.building.from_outcomes import number_column, packed
from mdpkit.models.building.misspellings import misspellings, respellings
from mdpkit.models.labels import Labels, counted_or_listed, name_some, plain_labels
from mdpkit.models.rows import make_rows, offsets
from mdpkit.runtime import progress

Actions = Callable[[Any], Iterable[Hashable]]
Outcomes = Callable[[Any, Any], Iterable[Any]]

#: States are expanded this many at a time, so that their outcomes stay in the processor's cache.
_BATCH = 256

_LISTS = {range, tuple, list}


def _check_actions(available: Any, state: Hashable) -> None:
    if isinstance(available, str) or not hasattr(available, "__iter__"):
        raise ModelError(
            f"actions({state!r}) must give a list of actions, not {available!r}. "
            "An empty list makes the state terminal."
        )


class _Column:
    """An array that grows. NumPy asks for large pages, which are much quicker to fill."""

    def __init__(self, code: str) -> None:
        self._room, self.size = np.empty(1024, code), 0

    def add(self, numbers: NDArray[Any]) -> None:
        start, self.size = self.size, self.size + len(numbers)
        if self.size > len(self._room):
            room = np.empty(4 * self.size, self._room.dtype)
            room[:start] = self._room[:start]
            self._room = room
        self._room[start : self.size] = numbers

    def finish(self) -> NDArray[Any]:
        self._room.resize(self.size, refcheck=False)
        return self._room


class _Search:
    """The states found so far, and the rows of those that have been expanded."""

    def __init__(self, starts: Iterable[Hashable]) -> None:
        # Looking a label up numbers it if it is new, without a line of Python.
        self.numbers: dict[Hashable, int] = defaultdict(count().__next__)
        self.actions: dict[Hashable, int] = defaultdict(count().__next__)
        self.states = [state for state in starts if self.numbers[state] >= 0]
        self.n_actions: list[int] = []
        self.ends, self.pair_actions, self.successors = map(_Column, "qiI")
        self.probabilities, self.rewards = map(_Column, "dd")

    def expand(self, moves: Actions, outcomes: Outcomes, terminal: Any) -> None:
        """Add the rows of the next few states. The inner loop runs once per outcome."""
        numbers, done = self.numbers, len(self.n_actions)
        successors: list[int] = []
        weights: list[Any] = []
        rewards: list[Any] = []
        names: list[Hashable] = []
        ends, counts = [], self.n_actions
        for state in self.states[done : done + _BATCH]:
            available, before = () if terminal and state in terminal else moves(state), len(names)
            if type(available) not in _LISTS:
                _check_actions(available, state)
            for action in available:
                if (possible := outcomes(state, action)) is None:
                    raise ModelError(
                        f"outcomes({state!r}, {action!r}) gave None. It must return or yield "
                        "(next state, probability, reward) triples."
                    )
                for outcome in possible:
                    try:
                        target, probability, reward = outcome
                        # A state that cannot be reached may lie outside the problem: skip it.
                        if probability != 0.0:
                            successors.append(numbers[target])
                            weights.append(probability)
                            rewards.append(reward)
                        elif reward in (-math.inf, math.inf):
                            # This may still mark the action as unavailable.
                            successors.append(numbers[state])
                            weights.append(0.0)
                            rewards.append(reward)
                    except (TypeError, ValueError):
                        raise ModelError(
                            f"An outcome of action {action!r} in state {state!r} is {outcome!r}, "
                            "not (hashable next state, probability, reward)."
                        ) from None
                ends.append(len(successors))
                names.append(action)
            counts.append(len(names) - before)
        self.states += reversed([*islice(reversed(numbers), len(numbers) - len(self.states))])

        def describe(what: str, position: int) -> str:
            pair = bisect(ends, position)
            state = self.states[done + bisect([*accumulate(counts[done:])], pair)]
            return f"A {what} of action {names[pair]!r} in state {state!r}"

        try:
            self.pair_actions.add(packed("i", [*map(self.actions.__getitem__, names)]))
        except TypeError as error:
            raise ModelError(f"Actions must be hashable, like tuples: {error}.") from None
        self.ends.add(packed("q", ends) + self.successors.size)
        self.successors.add(packed("I", successors))
        self.probabilities.add(number_column(weights, partial(describe, "probability")))
        self.rewards.add(number_column(rewards, partial(describe, "reward")))

    def reached(self, terminal: Mapping[Any, float]) -> dict[Any, float]:
        """Return the terminal states that were found. Raise if the others look like mistakes."""
        reached = {state: value for state, value in terminal.items() if state in self.numbers}
        if terminal and not reached:
            raise ModelError(
                f"No state in terminal= can be reached: it lists {name_some(list(terminal))}. "
                "Give a list of states, such as [(3, 3)], or let actions(state) return none there."
            )
        if missed := [state for state in terminal if state not in reached]:
            labels = missed + [state for state in self.states if state not in reached]
            for index, twin in misspellings(labels, range(len(missed))):
                if twin in self.numbers:
                    raise ModelError(
                        f"The terminal state {missed[index]!r} is never reached, and looks like a "
                        f"misspelling of {twin!r}. Correct it, or take it out of terminal=."
                    )
        return reached

    def check_endings(self) -> None:
        """Raise if a state has no actions only because it is another state written differently."""
        endings = [k for k, count in enumerate(self.n_actions) if not count]
        for index, twin in respellings(self.states, endings).items():
            if self.n_actions[twin]:
                raise ModelError(
                    f"The state {self.states[index]!r} has no actions, and looks like "
                    f"{self.states[twin]!r} written differently. Use one spelling (round a "
                    "number), or list the terminal states in terminal=."
                )

    def draft(self) -> Draft:
        """Return everything found, with the states that have actions first."""
        n_actions, labels = np.array(self.n_actions), self.states
        successors, codes = self.successors.finish(), self.pair_actions.finish()
        if not n_actions.all():
            order = np.argsort(n_actions == 0, kind="stable")
            labels, n_actions = [labels[index] for index in order.tolist()], n_actions[order]
            successors = np.argsort(order).astype(np.uint32)[successors]
        outcomes = np.append(0, self.ends.finish()), successors, self.probabilities.finish()
        rows = make_rows(offsets(n_actions), *outcomes, np.zeros(len(codes)))
        actions = Labels(plain_labels(self.actions), "action")
        keys = np.sort(rows.pair_states() * len(actions) + codes)
        for key in keys[1:][keys[1:] == keys[:-1]].tolist():
            state, action = labels[key // len(actions)], actions[key % len(actions)]
            raise ModelError(f"Action {action!r} is listed twice in state {state!r}.")
        return Draft(Labels(plain_labels(labels)), actions, rows, codes, self.rewards.finish())


def explore(
    start: Any,
    actions: Actions | Sequence[Hashable],
    outcomes: Outcomes,
    max_states: int,
    options: Any,
) -> Parts:
    """Build a model of every state that can be reached from `start`."""
    checked_discount(options.get("discount"))
    start = start.to_dict() if is_labelled(start) else start
    if not isinstance(start, Hashable | Mapping):
        raise ModelError(f"The start must be a hashable state or a mapping, not {start!r}.")
    if not callable(outcomes):
        raise ModelError(f"outcomes must be a function of a state and an action, not {outcomes!r}.")
    listed = () if callable(actions) else counted_or_listed(actions, "action").items
    moves = actions if callable(actions) else lambda _: listed
    terminal = options.get("terminal")
    if is_labelled(terminal):
        raise ModelError(
            "Give terminal= as a list of states (.tolist()), or as a mapping from states to final "
            "values (.to_dict())."
        )
    if terminal is not None and not isinstance(terminal, Mapping):
        single = isinstance(terminal, str) or not isinstance(terminal, Iterable)
        terminal = dict.fromkeys([terminal] if single else terminal, 0.0)
    search = _Search(start if isinstance(start, Mapping) else [start])
    found, done = search.states, search.n_actions
    while len(done) < len(found):
        search.expand(moves, outcomes, terminal)
        if len(found) > max_states:
            raise ModelError(
                f"More than {max_states:,} states can be reached; the last found is {found[-1]!r}. "
                "Bound the states (cap a queue, round a number), or raise max_states."
            )
        progress.report("exploring", len(done), note="states")
    if terminal is None:
        search.check_endings()
    else:
        options = {**options, "terminal": search.reached(terminal)}
    return assemble(search.draft(), {**options, "start": start})
