"""The gradient bandit."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

from mdpkit.learning.rules.learner import Step
from mdpkit.learning.rules.policy_gradient import Brake, PolicyGradient
from mdpkit.learning.rules.settings import Running, rate
from mdpkit.learning.schedules import ByVisits, Schedule
from mdpkit.learning.storage import keys
from mdpkit.learning.values.tables import Values
from mdpkit.runtime.randomness import Random


@dataclass(frozen=True, kw_only=True)
class GradientBandit(PolicyGradient):
    """h(S, a) ← h(S, a) + α (R − R̄) ([a = A] − π(a | S)) (Sutton and Barto 2018, §2.8).

    R̄ is the mean of the earlier rewards in S, or the first reward itself. Only the next reward
    counts, so each state is a bandit of its own, and its value is R̄.

    Parameters
    ----------
    step_size : float or schedule, optional
        By default 0.1, or 0.5 over the largest size of R − R̄ so far if that is less.
    baseline : bool
        Whether to subtract R̄.
    critic_step_size : float or schedule
        For R̄. By default 1/n; a constant follows rewards that drift.
    discounts_gradient, initial, potential, features
        See `PolicyGradient`.

    Examples
    --------
    >>> import mdpkit as mk
    >>> bet = mk.MDP.from_rows([("s", "safe", "end", 1, 1), ("s", "bold", "end", 1, 5)], discount=1)
    >>> mk.learn(bet, mk.GradientBandit(), steps=200).action("s")
    'bold'
    """

    step_size: Schedule | None = rate(None, math.inf)  # type: ignore[assignment]
    critic_step_size: Schedule = rate(ByVisits())
    baseline: bool = True

    sums_rewards: ClassVar[bool] = False
    saved_keys = keys("brake")

    def memory(self, q: Values, random: Random) -> dict[str, Any]:
        return super().memory(q, random) | Brake.memory_for(self.step_size, q)

    def update(self: Running, q: Values, step: Step) -> None:
        visits, mean = q.state_visits(step.state), self.critic.value(step.state)
        baseline = self.baseline * (step.reward if visits == 1 else mean)
        push = self.fade**step.age * step.step_size * self.brake.applied(step.reward - baseline)
        slopes = self.score(step.state, step.action)
        for action in range(slopes.length):
            q.add(step.state, action, push * slopes.values[action])
        share = self.critic_step_size.at(visits) * q.step_scale()
        self.critic.add(step.state, 0, share * (step.reward - mean))
