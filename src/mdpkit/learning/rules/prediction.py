"""Estimating the state values of a given policy by temporal differences."""

from dataclasses import dataclass
from typing import Any, ClassVar

from mdpkit.learning.rules.given_policy import Given
from mdpkit.learning.rules.learner import STATE_VALUES, Rule, Step
from mdpkit.learning.rules.settings import Running, python_only, rate
from mdpkit.learning.schedules import Schedule
from mdpkit.learning.storage import keys
from mdpkit.learning.values.tables import Values
from mdpkit.learning.values.traces import trace_for
from mdpkit.runtime.randomness import Random


@dataclass(frozen=True, kw_only=True)
class Predictor(Rule):
    """The base of rules that learn V of a policy. ``self.given.ratio`` is ρ = π(A|S) / b(A|S).

    Parameters
    ----------
    policy : Policy, mapping, function, Solution or Run, optional
        π. By default, every available action is equally likely.
    behavior : the same, optional
        b, the policy that is followed, if it is not π. It must take every action that π takes.
    initial, potential, features
        See `Learner`.
    """

    policy: Any = python_only(kw_only=False)
    behavior: Any = python_only()

    learns: ClassVar[str] = STATE_VALUES
    saved_keys = keys("given")

    def memory(self, q: Values, random: Random) -> dict[str, Any]:
        return {"given": Given(q.space, random, self.policy, self.behavior)}

    def act(self: Running, state: int) -> int:
        return self.given.choose(self.q.place(state))

    def error(self: Running, v: Values, step: Step) -> float:
        """δ = R + γ V(S′) − V(S)."""
        return step.reward + step.discount * v.value(step.next_state) - v.value(step.state)


@dataclass(frozen=True, kw_only=True)
class TD(Predictor):
    """TD(λ): z ← ρ (γλ z + x(S)), then w ← w + α δ z (Sutton 1988; Sutton and Barto 2018, §12.9).

    Off-policy and with features it can diverge; `TDC` and `LSTD` cannot.

    Parameters
    ----------
    policy, behavior, initial, potential, features
        See `Predictor`.
    step_size : float or schedule
    trace_decay : float or schedule
        λ.
    replacing : bool
        A state that recurs resets its trace instead of adding to it.

    Examples
    --------
    >>> import mdpkit as mk
    >>> chain = mk.MDP.from_rows([(1, "go", 2, 1, 0), (2, "go", 3, 1, 8)], discount=1, start=1)
    >>> mk.learn(chain, mk.TD(step_size=0.5), episodes=2).values
    array([2., 6., 0.])
    """

    step_size: Schedule = rate(0.1)
    trace_decay: Schedule = rate(0.0)
    replacing: bool = python_only(False)

    saved_keys = keys("trace")

    def memory(self, q: Values, random: Random) -> dict[str, Any]:
        return super().memory(q, random) | {"trace": trace_for(q, self.trace_decay, self.replacing)}

    def update(self: Running, v: Values, step: Step) -> None:
        ratio, decay = self.given.ratio, self.trace_decay.at(step.visits)
        if ratio != 1:
            self.trace.scale(ratio)
        self.trace.learn(v, step, ratio * step.step_size, self.error(v, step), decay)
