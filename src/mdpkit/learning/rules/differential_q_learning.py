"""Differential Q-learning, for the average reward."""

from dataclasses import dataclass
from typing import Any, ClassVar

from mdpkit.compiling.structs import Struct, in_python
from mdpkit.learning.rules.learner import Learner, Step
from mdpkit.learning.rules.settings import Running, rate
from mdpkit.learning.schedules import Schedule
from mdpkit.learning.storage import keys
from mdpkit.learning.values.tables import Values
from mdpkit.runtime.randomness import Random


class _Guard(Struct):
    @in_python
    def refuse_ending(self) -> None:
        raise self.space.fault(
            "an episode ended, and the average reward is for a process that goes on for ever. "
            "Use QLearning, or let the process restart instead of ending."
        )


@dataclass(frozen=True, kw_only=True)
class DifferentialQLearning(Learner):
    """δ = R − R̄ + max_a Q(S′, a) − Q(S, A); then Q(S, A) ← Q(S, A) + α δ and R̄ ← R̄ + η α δ.

    R̄ converges to the best average reward, and is the run's ``gain`` (Wan, Naik and Sutton 2021).
    The values are relative, and the environment's discount plays no part.

    Where a step takes the time T, δ has R̄T in place of R̄, and η is divided by the mean of T so far.

    Parameters
    ----------
    gain_share : float or schedule
        η.
    step_size, explore, initial, potential, features
        See `Learner`.

    Examples
    --------
    >>> import mdpkit as mk
    >>> loop = mk.MDP.from_rows([(0, "go", 1, 1, 1), (1, "go", 0, 1, 5)], discount=1)
    >>> round(mk.learn(loop, mk.DifferentialQLearning(), steps=5000).gain, 6)
    3.0
    """

    gain_share: Schedule = rate(0.1, 100)

    sums_rewards: ClassVar[bool] = False
    averages_rewards: ClassVar[bool] = True
    saved_keys = keys("gain")

    def memory(self, q: Values, random: Random) -> dict[str, Any]:
        return {"gain": 0.0, "guard": _Guard(space=q.space)}

    def update(self: Running, q: Values, step: Step) -> None:
        if step.ended:
            self.guard.refuse_ending()
        target = step.reward - self.gain * step.duration + q.best(step.next_state)
        change = step.step_size * (target - q.value(step.state, step.action))
        q.add(step.state, step.action, change)
        self.gain += self.gain_share.at(step.visits) * change / (self.clock.pace or 1.0)
