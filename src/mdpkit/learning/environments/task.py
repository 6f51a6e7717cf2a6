"""One description for every kind of environment."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mdpkit.errors import ModelError
from mdpkit.models.labels import Labels
from mdpkit.models.mdp import MDP
from mdpkit.models.rows import Floats, Ints, frozen, offsets

#: Listed states may have this many state-action pairs: 8 GB for the values alone.
MOST_PAIRS = 10**9


class Pairs(NamedTuple):
    """Which actions each state has: state s owns the pairs ``first[s]:first[s + 1]``."""

    labels: Labels
    first: Ints
    actions: NDArray[np.int32]


@dataclass(frozen=True, eq=False)
class Task:
    """What is known about an environment before a run starts, shared by all its runs.

    Attributes
    ----------
    source
        The `MDP`, `Simulator` or Gymnasium environment.
    world : class
        ``world(task, space, seed)`` makes the struct that resets and steps it.
    states : Labels or None
        None if they are not listed.
    actions : Labels or callable
    bounds : ndarray or None
        A (low, high) row for each coordinate, if the states are real vectors.
    sign : float
        −1 for costs, which learners see negated.
    reads_masks : bool
        Whether the environment may bar some actions as it goes.
    """

    source: Any
    world: Any
    discount: float
    states: Labels | None
    actions: Any
    bounds: Floats | None = None
    sign: float = 1.0
    time_limit: int | None = None
    mdp: MDP | None = None
    reads_masks: bool = False

    @property
    def is_timed(self) -> bool:
        """Whether the steps have durations or rates."""
        return isinstance(self.source, MDP) and self.source.timing is not None

    @cached_property
    def pairs(self) -> Pairs:
        """The actions of the listed states; or else those of one state that stands for all."""
        if isinstance(self.source, MDP):
            mdp = self.source
            return Pairs(mdp.action_labels, mdp.rows.first_pair, mdp.pair_actions)
        if not callable(self.actions):
            count, width = len(self.states or [0]), len(self.actions)
            if count * width > MOST_PAIRS:
                raise ModelError(
                    f"{count:,} states with {width:,} actions each are too many for a table. "
                    "Leave out states=, so that only those that occur are stored."
                )
            codes = np.tile(np.arange(width, dtype=np.int32), count)
            return Pairs(
                self.actions,
                frozen(np.arange(count + 1) * width, np.int64),
                frozen(codes, np.int32),
            )
        known: dict[Any, int] = {}
        lists = [action_codes(self.actions, state, known) for state in self.states or ()]
        return Pairs(
            Labels(known, "action"),
            frozen(offsets([len(codes) for codes in lists]), np.int64),
            frozen([code for codes in lists for code in codes], np.int32),
        )

    @cached_property
    def width(self) -> int:
        """The number of actions, if every state has that many; else 0."""
        counts = np.diff(self.pairs.first)
        return int(counts[0]) if len(counts) and (counts == counts[0]).all() else 0

    @cached_property
    def model(self) -> MDP | None:
        """The true model, if there is one, for scoring and for its layout."""
        return self.mdp if self.mdp is not None else self.world.published_model(self)

    def for_rule(self, rule: Any) -> "Task":
        """Return the task as a rule sees it: a table takes whole-number vectors as labels."""
        has_table = rule.features is None and rule.has_values and not rule.is_interpreted
        return self.world.tabular(self) if has_table else self


def action_codes(actions: Callable[[Any], Any], state: Any, known: dict[Any, int]) -> list[int]:
    """Return the numbers of a state's actions, and number in `known` those that are new."""
    given = actions(state)
    try:
        # The order of a set changes from one process to the next, and the run would with it.
        listed = sorted(given, key=repr) if isinstance(given, set | frozenset) else given
        return [known.setdefault(action, len(known)) for action in dict.fromkeys(listed)]
    except TypeError:
        raise ModelError(f"actions({state!r}) must list hashable actions, not {given!r}.") from None
