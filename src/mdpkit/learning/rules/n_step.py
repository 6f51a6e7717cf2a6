"""n-step SARSA, and n-step TD prediction."""

from dataclasses import dataclass
from typing import Any, ClassVar

from mdpkit.learning.rules.episode_history import History
from mdpkit.learning.rules.learner import Learner, Rule, Step
from mdpkit.learning.rules.prediction import Predictor
from mdpkit.learning.rules.settings import Running, number, rate
from mdpkit.learning.schedules import ByVisits, Schedule
from mdpkit.learning.storage import keys
from mdpkit.learning.values.tables import Values
from mdpkit.runtime.randomness import Random


@dataclass(frozen=True, kw_only=True)
class _NStep(Rule):
    """Moves each estimate toward the next n rewards and the estimate that follows them."""

    n: int = number(4, 1, 100_000)
    step_size: Schedule = rate(0.1)

    saved_keys = keys("history")

    @property
    def span(self) -> int:
        return self.n + 1

    def memory(self, q: Values, random: Random) -> dict[str, Any]:
        return super().memory(q, random) | {"history": History(self.n)}

    def remember(self: Running, step: Step) -> None:
        self.history.add(step)

    def ratio(self: Running, age: int) -> float:
        return 1.0

    def update(self: Running, q: Values, step: Step) -> None:
        self.remember(step)
        oldest = step.age + 1 - self.n
        # When the episode is over, the steps that are still waiting get shorter returns.
        for age in range(max(oldest, 0), (step.age if step.last else oldest) + 1):
            target, weight = q.value(step.next_state, step.next_action), 1.0
            for later in range(step.age, age - 1, -1):
                target = self.history.at(later).reward + self.history.at(later).discount * target
                weight *= self.ratio(later)
            past = self.history.at(age)
            error = target - q.value(past.state, past.action)
            q.add(past.state, past.action, past.step_size * weight * error)


@dataclass(frozen=True, kw_only=True)
class NStepSarsa(_NStep, Learner):
    """Moves Q(Sₜ, Aₜ) toward Rₜ₊₁ + … + γⁿ⁻¹ Rₜ₊ₙ + γⁿ Q(Sₜ₊ₙ, Aₜ₊ₙ) (Sutton and Barto 2018, §7.2).

    Parameters
    ----------
    n : int
    step_size : float or schedule
        By default 1/k^0.7 at the k-th visit, since long returns are noisy; with features, 0.1.
    explore, initial, potential, features
        See `Learner`.

    Examples
    --------
    >>> import mdpkit as mk
    >>> rows = [(1, "go", 2, 1, 0), (2, "go", 3, 1, 0), (3, "go", 4, 1, 8)]
    >>> chain = mk.MDP.from_rows(rows, discount=0.5, start=1)
    >>> mk.learn(chain, mk.NStepSarsa(n=2, step_size=0.5), episodes=1).values
    array([0., 2., 4., 0.])
    """

    step_size: Schedule = rate(ByVisits(power=0.7))

    looks_ahead: ClassVar[bool] = True
    step_size_with_features: ClassVar[float] = 0.1


@dataclass(frozen=True, kw_only=True)
class NStepTD(_NStep, Predictor):
    """Moves V(Sₜ) toward Rₜ₊₁ + … + γⁿ⁻¹ Rₜ₊ₙ + γⁿ V(Sₜ₊ₙ) (Sutton and Barto 2018, §7.1).

    Off-policy, the move is weighted by the product of those steps' ratios ρ (§7.3).

    Parameters
    ----------
    policy, behavior, initial, potential, features
        See `Predictor`.
    n : int
    step_size : float or schedule

    Examples
    --------
    >>> import mdpkit as mk
    >>> rows = [(1, "go", 2, 1, 0), (2, "go", 3, 1, 0), (3, "go", 4, 1, 8)]
    >>> chain = mk.MDP.from_rows(rows, discount=0.5, start=1)
    >>> mk.learn(chain, mk.NStepTD(n=2, step_size=0.5), episodes=1).values
    array([0., 2., 4., 0.])
    """

    def remember(self: Running, step: Step) -> None:
        self.history.add(step).ratio = self.given.ratio

    def ratio(self: Running, age: int) -> float:
        return self.history.at(age).ratio
