"""Q-learning, and Watkins's Q(λ)."""

from dataclasses import dataclass

from mdpkit.learning.rules.learner import Step
from mdpkit.learning.rules.settings import Running
from mdpkit.learning.rules.temporal_difference import TemporalDifference
from mdpkit.learning.values.tables import Values


@dataclass(frozen=True, kw_only=True)
class QLearning(TemporalDifference):
    """Q(S, A) ← Q(S, A) + α [R + γ max_a Q(S′, a) − Q(S, A)] (Watkins 1989).

    It learns the optimal values, whatever the exploration. With `trace_decay` it is Watkins's
    Q(λ), whose trace is cut by every action that is not greedy.

    Parameters
    ----------
    step_size, explore, initial, potential, features
        See `Learner`.
    trace_decay, replacing
        See `TemporalDifference`.

    Examples
    --------
    >>> import mdpkit as mk
    >>> mdp = mk.MDP.from_rows([("s", "stay", "s", 1, 1)], discount=0.9)
    >>> mk.learn(mdp, mk.QLearning(step_size=0.5), steps=2).q("s")
    {'stay': 0.975}
    """

    def error(self: Running, q: Values, step: Step) -> float:
        target = step.reward + step.discount * q.best(step.next_state)
        return target - q.value(step.state, step.action)

    def keeps_trace(self: Running, q: Values, step: Step) -> bool:
        return q.value(step.state, step.action) == q.best(step.state)
