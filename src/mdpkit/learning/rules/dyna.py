"""Dyna-Q and Dyna-Q+: Q-learning on real steps, and on steps imagined from a learned model."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

from mdpkit.learning.rules.counted_model import END, Experience
from mdpkit.learning.rules.learner import Learner, Step
from mdpkit.learning.rules.q_learning import QLearning
from mdpkit.learning.rules.settings import Running, number, python_only, rate
from mdpkit.learning.schedules import Schedule
from mdpkit.learning.storage import Log, keys
from mdpkit.learning.values.tables import Values
from mdpkit.runtime.randomness import Random


@dataclass(frozen=True, kw_only=True)
class DynaQ(Learner):
    """After each real step, Q-learning also updates random pairs from a model (Sutton 1990).

    Parameters
    ----------
    planning_steps : int
        The imagined steps for each real one.
    forgets : bool
        Keep only each pair's latest outcome, as in Sutton and Barto (2018, §8.2). That suits a
        deterministic world that changes. Otherwise outcomes are counted, and sampled in proportion.
    step_size, explore, initial, potential
        See `Learner`.

    Examples
    --------
    >>> import mdpkit as mk
    >>> mdp = mk.MDP.from_rows([("s", "go", "end", 1, 8)], discount=1)
    >>> mk.learn(mdp, mk.DynaQ(step_size=0.5, planning_steps=2), steps=1).q("s")
    {'go': 7.0}
    """

    planning_steps: int = number(10, 0, 10**6)
    forgets: bool = python_only(False)

    needs_table: ClassVar[bool] = True
    error = QLearning.error
    saved_keys = keys("model", "states", "actions")

    def memory(self, q: Values, random: Random) -> dict[str, Any]:
        model, discount = Experience(q.space, self.forgets), q.space.task.discount
        return {"model": model, "states": Log(), "actions": Log(), "discount": discount}

    def enlist(self: Running, q: Values, step: Step) -> None:
        """Add to the pairs that planning draws from."""
        if step.visits == 1:
            self.states.append(step.state)
            self.actions.append(step.action)

    def novelty(self: Running, state: int, action: int, visits: int) -> float:
        return 0.0

    def update(self: Running, q: Values, step: Step) -> None:
        q.add(step.state, step.action, step.step_size * self.error(q, step))
        self.model.observe(step)
        self.enlist(q, step)
        for _ in range(self.planning_steps):
            pick = self.random.below(self.states.length)
            state, action = int(self.states.values[pick]), int(self.actions.values[pick])
            reward, successor = self.model.sample(state, action, self.random)
            visits, ended = max(q.visits(state, action), 1), successor == END
            reward += self.novelty(state, action, visits)
            discount, successor = (0.0, state) if ended else (self.discount, successor)
            step_size = self.step_size.at(visits)
            imagined = state, action, reward, discount, successor, 0, step_size
            q.add(
                state,
                action,
                step_size * self.error(q, Step(*imagined, visits, 0, ended, ended, 1.0)),
            )


@dataclass(frozen=True, kw_only=True)
class DynaQPlus(DynaQ):
    """Dyna-Q that notices change: an imagined reward gains κ√τ, τ steps after the pair was tried.

    Untried actions of a visited state are imagined too (Sutton and Barto 2018, §8.3). The bonus is
    part of the values.

    Parameters
    ----------
    bonus : float or schedule
        κ, in the units of the rewards.
    planning_steps, forgets
        See `DynaQ`. The book's version has ``forgets=True``, which notices a change sooner, and
        learns wrong values where outcomes are random.
    step_size, explore, initial, potential
        See `Learner`.

    Examples
    --------
    >>> print(DynaQPlus(bonus=0.01))
    DynaQPlus(bonus=0.01)
    """

    bonus: Schedule = rate(1e-4, math.inf)

    def enlist(self: Running, q: Values, step: Step) -> None:
        if step.visits == 1 and q.state_visits(step.state) == 1:
            for action in range(q.n_actions(step.state)):
                self.states.append(step.state)
                self.actions.append(action)

    def novelty(self: Running, state: int, action: int, visits: int) -> float:
        waited = self.clock.steps - self.model.pair(state, action).tried_at
        return self.bonus.at(visits) * math.sqrt(waited)

    def estimate(self: Running, state: int, action: int) -> float:
        # The bonus makes values of any size honest, even before the first reward.
        return 0.0 * self.q.value(state, action)
