"""TD with gradient correction."""

from dataclasses import dataclass
from typing import Any

from mdpkit.learning.rules.learner import Step
from mdpkit.learning.rules.prediction import Predictor
from mdpkit.learning.rules.settings import Running, rate
from mdpkit.learning.schedules import Schedule
from mdpkit.learning.storage import keys
from mdpkit.learning.values.tables import Values
from mdpkit.runtime.randomness import Random


@dataclass(frozen=True, kw_only=True)
class TDC(Predictor):
    """w ← w + α ρ (δ x − γ x′ x·h) and h ← h + β ρ (δ − x·h) x (Sutton et al. 2009).

    It descends the projected Bellman error, and so converges off-policy where `TD` may diverge.

    Parameters
    ----------
    policy, behavior, initial, potential, features
        See `Predictor`.
    step_size, helper_step_size : float or schedule
        α and β. The helper h estimates the expected error, and should learn the faster.

    Examples
    --------
    >>> import mdpkit as mk
    >>> baird = mk.problems.baird()
    >>> learner = mk.TDC(
    ...     baird.target, behavior=baird.behavior, features=baird.features, initial=baird.weights
    ... )
    >>> bool(abs(mk.learn(baird, learner, steps=100_000).values).max() < 3)
    True
    """

    step_size: Schedule = rate(0.01)
    helper_step_size: Schedule = rate(0.1)

    saved_keys = keys("helper")

    def memory(self, q: Values, random: Random) -> dict[str, Any]:
        return super().memory(q, random) | {"helper": q.like()}

    def update(self: Running, v: Values, step: Step) -> None:
        ratio, error, expected = (
            self.given.ratio,
            self.error(v, step),
            self.helper.value(step.state),
        )
        v.add(step.state, 0, step.step_size * ratio * error)
        v.add(step.next_state, 0, -step.step_size * ratio * step.discount * expected)
        helper_step = self.helper_step_size.at(step.visits) * v.step_scale()
        self.helper.add(step.state, 0, helper_step * ratio * (error - expected))
