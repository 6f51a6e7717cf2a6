"""n-step SARSA."""

from dataclasses import dataclass
from typing import Any, ClassVar

from mdpkit.learning.rules.episode_history import History
from mdpkit.learning.rules.learner import Learner, Step
from mdpkit.learning.rules.settings import Running, number
from mdpkit.learning.storage import keys
from mdpkit.learning.values.tables import Values
from mdpkit.runtime.randomness import Random


@dataclass(frozen=True, kw_only=True)
class NStepSarsa(Learner):
    """Moves Q(Sₜ, Aₜ) toward Rₜ₊₁ + … + γⁿ⁻¹ Rₜ₊ₙ + γⁿ Q(Sₜ₊ₙ, Aₜ₊ₙ) (Sutton and Barto 2018, §7.2).

    Parameters
    ----------
    n : int
    step_size, explore, initial, potential, features
        See `Learner`.

    Examples
    --------
    >>> import mdpkit as mk
    >>> rows = [(1, "go", 2, 1, 0), (2, "go", 3, 1, 0), (3, "go", 4, 1, 8)]
    >>> chain = mk.MDP.from_rows(rows, discount=0.5, start=1)
    >>> mk.learn(chain, mk.NStepSarsa(n=2, step_size=0.5), episodes=1).values
    array([0., 2., 4., 0.])
    """

    n: int = number(4, 1, 100_000)

    looks_ahead: ClassVar[bool] = True
    saved_keys = keys("history")

    @property
    def span(self) -> int:
        return self.n + 1

    def memory(self, q: Values, random: Random) -> dict[str, Any]:
        return {"history": History(self.n)}

    def update(self: Running, q: Values, step: Step) -> None:
        self.history.add(step)
        oldest = step.age + 1 - self.n
        # When the episode is over, the steps that are still waiting get shorter returns.
        for age in range(max(oldest, 0), (step.age if step.last else oldest) + 1):
            target = q.value(step.next_state, step.next_action)
            for later in range(step.age, age - 1, -1):
                target = self.history.at(later).reward + self.history.at(later).discount * target
            past = self.history.at(age)
            error = target - q.value(past.state, past.action)
            q.add(past.state, past.action, past.step_size * error)
