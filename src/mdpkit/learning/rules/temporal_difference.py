"""What the one-step rules and their λ forms share."""

from dataclasses import dataclass
from typing import Any

from mdpkit.learning.rules.learner import Learner, Step
from mdpkit.learning.rules.settings import Running, python_only, rate
from mdpkit.learning.schedules import Schedule
from mdpkit.learning.storage import keys
from mdpkit.learning.values.tables import Values
from mdpkit.learning.values.traces import trace_for
from mdpkit.runtime.randomness import Random


@dataclass(frozen=True, kw_only=True)
class TemporalDifference(Learner):
    """w ← w + α δ z, where a subclass's `error` gives δ and z ← γλ z + x(S, A).

    Parameters
    ----------
    trace_decay : float or schedule
        λ. At 0 there is no trace, and z is x(S, A).
    replacing : bool
        A feature that recurs resets its trace instead of adding to it (Singh and Sutton 1996).
        This applies to tables and to features that are 0 or 1.
    **settings
        See `Learner`.
    """

    trace_decay: Schedule = rate(0.0)
    replacing: bool = python_only(True)

    saved_keys = keys("trace")

    def memory(self, q: Values, random: Random) -> dict[str, Any]:
        return {"trace": trace_for(q, self.trace_decay, self.replacing)}

    def error(self: Running, q: Values, step: Step) -> float:
        """Return the temporal-difference error δ."""
        raise NotImplementedError

    def keeps_trace(self: Running, q: Values, step: Step) -> bool:
        """Whether earlier steps share in this one's error."""
        return True

    def update(self: Running, q: Values, step: Step) -> None:
        decay = 0.0
        if self.trace.is_used:
            decay = self.trace_decay.at(step.visits)
            if not self.keeps_trace(q, step):
                self.trace.scale(0.0)
        self.trace.learn(q, step, step.step_size, self.error(q, step), decay)
