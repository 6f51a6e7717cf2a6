"""SARSA and Expected SARSA, with or without traces."""

from dataclasses import dataclass
from typing import ClassVar

from mdpkit.learning.rules.learner import Step
from mdpkit.learning.rules.settings import Running
from mdpkit.learning.rules.temporal_difference import TemporalDifference
from mdpkit.learning.values.tables import Values


@dataclass(frozen=True, kw_only=True)
class Sarsa(TemporalDifference):
    """Q(S, A) ← Q(S, A) + α [R + γ Q(S′, A′) − Q(S, A)] (Rummery and Niranjan 1994).

    It learns the values of the policy that it follows, exploration included. With `trace_decay` it
    is SARSA(λ).

    Parameters
    ----------
    step_size, explore, initial, potential, features
        See `Learner`.
    trace_decay, replacing
        See `TemporalDifference`.

    Examples
    --------
    >>> import mdpkit as mk
    >>> chain = mk.MDP.from_rows([(1, "go", 2, 1, 0), (2, "go", 3, 1, 8)], discount=1, start=1)
    >>> mk.learn(chain, mk.Sarsa(step_size=0.5, trace_decay=0.5), episodes=1).values
    array([2., 4., 0.])
    """

    looks_ahead: ClassVar[bool] = True

    def error(self: Running, q: Values, step: Step) -> float:
        target = step.reward + step.discount * q.value(step.next_state, step.next_action)
        return target - q.value(step.state, step.action)


@dataclass(frozen=True, kw_only=True)
class ExpectedSarsa(TemporalDifference):
    """Q(S, A) ← Q(S, A) + α [R + γ Σ_a π(a | S′) Q(S′, a) − Q(S, A)] (van Seijen et al. 2009).

    It has SARSA's fixed point, without the noise of sampling A′.

    Parameters
    ----------
    step_size, explore, initial, potential, features
        See `Learner`.
    trace_decay, replacing
        See `TemporalDifference`.

    Examples
    --------
    >>> print(ExpectedSarsa(step_size=1.0))
    ExpectedSarsa(step_size=1.0)
    """

    def error(self: Running, q: Values, step: Step) -> float:
        target = step.reward + step.discount * self.explore.expectation(q, step.next_state)
        return target - q.value(step.state, step.action)
