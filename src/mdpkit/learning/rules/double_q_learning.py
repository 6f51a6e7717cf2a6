"""Double Q-learning."""

from dataclasses import dataclass
from typing import Any

from mdpkit.learning.rules.learner import Learner, Step
from mdpkit.learning.rules.settings import Running
from mdpkit.learning.storage import keys
from mdpkit.learning.values.tables import Values
from mdpkit.runtime.randomness import Random


@dataclass(frozen=True, kw_only=True)
class DoubleQLearning(Learner):
    """Q₁(S, A) ← Q₁(S, A) + α [R + γ Q₂(S′, argmax_a Q₁(S′, a)) − Q₁(S, A)] (van Hasselt 2010).

    A coin decides at each step which of the two plays Q₁. One picks the action and the other values
    it, which removes the bias of maximising over noisy estimates. Their mean is explored and
    reported.

    Parameters
    ----------
    step_size, explore, initial, potential, features
        See `Learner`.

    Examples
    --------
    >>> import mdpkit as mk
    >>> mdp = mk.MDP.from_rows([("s", "go", "end", 1, 8)], discount=1)
    >>> mk.learn(mdp, mk.DoubleQLearning(step_size=0.5), steps=1).q("s")
    {'go': 2.0}
    """

    saved_keys = keys("heads", "tails")

    def memory(self, q: Values, random: Random) -> dict[str, Any]:
        return {"heads": q.twin(), "tails": q.twin()}

    def update(self: Running, q: Values, step: Step) -> None:
        first, second = self.heads, self.tails
        if self.random.below(2):
            first, second = second, first
        choice = first.greedy(step.next_state, self.random)
        target = step.reward + step.discount * second.value(step.next_state, choice)
        change = step.step_size * (target - first.value(step.state, step.action))
        first.add(step.state, step.action, change)
        q.add(step.state, step.action, change / 2)
