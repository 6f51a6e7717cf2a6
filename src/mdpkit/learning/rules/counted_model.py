"""A model that is learned by counting, for rules that plan with it."""

from typing import Any

import numpy as np

from mdpkit.compiling.structs import Struct, in_python
from mdpkit.learning.environments.space import Space
from mdpkit.learning.rules.learner import Step
from mdpkit.learning.storage import enlarge, keys
from mdpkit.runtime.randomness import Random

#: The successor of a step that ends the episode.
END = -1

_PAIR = np.dtype([("count", "i8"), ("reward_sum", "f8"), ("first", "i8"), ("tried_at", "i8")])
_OUTCOME = np.dtype(
    [(name, "i8") for name in ("state", "action", "successor", "count", "sibling", "cousin")]
)


class Experience(Struct):
    """For each pair, its rewards and how often each successor followed.

    The outcomes lie on two linked lists, which end at 0: those of one pair, from its ``first``
    through ``sibling``; and those into one state, from its entry in `arrivals` through ``cousin``.
    """

    n_outcomes: int

    saved_keys = keys("pairs", "arrivals", "outcomes", "n_outcomes")
    grows = ("outcomes",)

    def __init__(self, space: Space, forgets: bool = False) -> None:
        super().__init__(
            space=space,
            pairs=space.zeros(dtype=_PAIR),
            arrivals=space.zeros(False, np.int64),
            outcomes=np.zeros(256, _OUTCOME),
            n_outcomes=0,
            forgets=forgets,
        )
        space.follow(self, "pairs")
        space.follow(self, "arrivals", per_pair=False)

    def pair(self, state: int, action: int) -> Any:
        return self.pairs[self.space.pair(state, action)]

    def is_first_reward(self, step: Step) -> bool:
        """Whether a step that is yet to be counted is the first in which its pair pays."""
        return step.reward != 0 and self.pair(step.state, step.action).reward_sum == 0

    def observe(self, step: Step) -> None:
        """Count a real step. A model that forgets keeps only each pair's latest outcome."""
        pair, successor = self.pair(step.state, step.action), END if step.ended else step.next_state
        if self.forgets:
            pair.count, pair.reward_sum = 0, 0.0
        link, found = pair.first, 0
        while link:
            outcome = self.outcomes[link]
            found = link if outcome.successor == successor else found
            outcome.count *= not self.forgets
            link = outcome.sibling
        if not found:
            if self.n_outcomes + 1 == len(self.outcomes):
                self.grow()
            found = self.n_outcomes = self.n_outcomes + 1
            outcome = self.outcomes[found]
            outcome.state, outcome.action, outcome.successor = step.state, step.action, successor
            outcome.sibling, pair.first = pair.first, found
            if successor != END:
                outcome.cousin, self.arrivals[successor] = self.arrivals[successor], found
        self.outcomes[found].count += 1
        pair.count += 1
        pair.reward_sum += step.reward
        pair.tried_at = self.space.clock.steps

    def sample(self, state: int, action: int, random: Random) -> tuple[float, int]:
        """Return the mean reward and a random successor. An untried action stays, for nothing."""
        pair = self.pair(state, action)
        if pair.count == 0:
            return 0.0, state
        link, left = pair.first, int(random.uniform() * pair.count)
        while left >= self.outcomes[link].count:
            link, left = self.outcomes[link].sibling, left - self.outcomes[link].count
        return pair.reward_sum / pair.count, self.outcomes[link].successor

    @in_python
    def grow(self) -> None:
        enlarge(self, "outcomes", 2 * len(self.outcomes))
