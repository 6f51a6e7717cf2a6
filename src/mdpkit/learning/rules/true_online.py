"""True online TD(λ) and SARSA(λ)."""

from dataclasses import dataclass
from typing import Any, ClassVar

from mdpkit.errors import ModelError
from mdpkit.learning.rules.learner import Learner, Rule, Step
from mdpkit.learning.rules.prediction import Predictor
from mdpkit.learning.rules.settings import Running, rate
from mdpkit.learning.schedules import ByVisits, Schedule
from mdpkit.learning.storage import keys
from mdpkit.learning.values.tables import Values
from mdpkit.learning.values.traces import Trace
from mdpkit.runtime.randomness import Random


@dataclass(frozen=True, kw_only=True)
class _Dutch(Rule):
    """e ← γλ e + α (1 − γλ e·x) x, then w ← w + δ e + (Q − Q_old)(e − α x)."""

    step_size: Schedule = rate(0.1)
    trace_decay: Schedule = rate(0.9)

    saved_keys = keys("trace", "old")

    def memory(self, q: Values, random: Random) -> dict[str, Any]:
        return super().memory(q, random) | {"trace": Trace(q), "old": 0.0}

    def update(self: Running, q: Values, step: Step) -> None:
        state, action, trace = step.state, step.action, self.trace
        now, ahead = q.value(state, action), q.value(step.next_state, step.next_action)
        error, drift = step.reward + step.discount * ahead - now, now - self.old if step.age else 0
        trace.mark(q, state, action, step.step_size * (1 - trace.dot(q, state, action)))
        trace.spend(q, step, error + drift, self.trace_decay.at(step.visits))
        q.add(state, action, -step.step_size * drift)
        self.old = ahead


@dataclass(frozen=True, kw_only=True)
class TrueOnlineTD(_Dutch, Predictor):
    """TD(λ) with a dutch trace, which exactly equals the online λ-return algorithm.

    It bears much larger step sizes than an accumulating trace (van Seijen et al. 2016).

    Parameters
    ----------
    policy, initial, potential, features
        See `Predictor`. It is on-policy.
    step_size, trace_decay : float or schedule

    Examples
    --------
    >>> import mdpkit as mk
    >>> chain = mk.MDP.from_rows([(1, "go", 2, 1, 0), (2, "go", 3, 1, 8)], discount=1, start=1)
    >>> mk.learn(chain, mk.TrueOnlineTD(step_size=0.5, trace_decay=0.5), episodes=1).values
    array([2., 4., 0.])
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.behavior is not None:
            raise ModelError("TrueOnlineTD is on-policy. With a behavior, use TD, TDC or LSTD.")


@dataclass(frozen=True, kw_only=True)
class TrueOnlineSarsa(_Dutch, Learner):
    """SARSA(λ) with a dutch trace (van Seijen et al. 2016; Sutton and Barto 2018, §12.7).

    Parameters
    ----------
    trace_decay : float or schedule
    step_size : float or schedule
        By default 1/k^0.7 at the k-th visit, since long returns are noisy; with features, 0.1.
    explore, initial, potential, features
        See `Learner`.

    Examples
    --------
    >>> import mdpkit as mk
    >>> car = mk.problems.mountain_car()
    >>> run = mk.learn(car, mk.TrueOnlineSarsa(features=mk.Tiles()), episodes=200)
    >>> mk.simulate(car, run, episodes=20, max_steps=1000).mean > -150
    True
    """

    step_size: Schedule = rate(ByVisits(power=0.7))

    looks_ahead: ClassVar[bool] = True
    step_size_with_features: ClassVar[float] = 0.1
