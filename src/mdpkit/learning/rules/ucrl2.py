"""UCRL2: optimism among all the models that the counts leave plausible."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from mdpkit.learning.rules.counted_model import END
from mdpkit.learning.rules.counted_planner import CountedPlanner
from mdpkit.learning.rules.settings import Running, number
from mdpkit.learning.values.tables import Values
from mdpkit.runtime.randomness import Random


@dataclass(frozen=True, kw_only=True)
class UCRL2(CountedPlanner):
    """Follows the best policy of the best plausible model (Jaksch, Ortner and Auer 2010).

    After n visits to a pair, its mean reward may be off by w √(L / 2n), where w is the width of
    the rewards, and its probabilities by √(2 (S ln 2 + L) / n) in all. L = ln(2 S A n (n + 1) / δ).
    These are Hoeffding's and Weissman's bounds, without the slack of the paper's constants. It
    plans again whenever a pair's visits have doubled.

    It plans for the environment's discount; at 1, for the total reward, or for the average if no
    episode ends. The values and the policy that it reports are those of the counted model.

    Parameters
    ----------
    risk : float
        δ, the chance that the true model is ever outside the bounds.
    reward_range : (low, high), optional
        What a step can pay. Without it, the rewards so far give the width, and no estimate is
        capped at the largest of them.
    curiosity : float
        See `PosteriorSampling`.
    potential
        See `Learner`.

    Examples
    --------
    >>> import mdpkit as mk
    >>> mk.learn(mk.problems.river_swim(), mk.UCRL2(), steps=20_000).action(0)
    'right'
    """

    risk: float = number(0.05, 1e-300, 1)

    def memory(self, q: Values, random: Random) -> dict[str, Any]:
        tables = {"rewards": q.like(), "movable": q.like(), "best_ahead": 0.0}
        scratch = {name: np.zeros(q.space.n_states + 1) for name in ("ahead", "chances")}
        return super().memory(q, random) | tables | scratch

    def imagine(self: Running) -> None:
        space, spread, unseen = self.q.space, self.spread(), self.unseen()
        for state in range(space.n_states):
            for action in range(self.q.n_actions(state)):
                pair = self.model.pair(state, action)
                n = max(pair.count, 1)
                log = math.log(2.0 * space.n_pairs * n * (n + 1) / self.risk)
                mean = pair.reward_sum / n if pair.count else self.top()
                reward = mean + spread * math.sqrt(log / (2 * n)) + unseen / n
                self.rewards.set(state, action, min(reward, self.high) if self.is_told else reward)
                radius = math.sqrt(2 * ((space.n_states + self.ends) * math.log(2) + log) / n)
                self.movable.set(state, action, radius / 2)

    def prepare(self: Running, values: Any) -> None:
        best = 0.0 if self.ends else -math.inf
        for state in range(len(values)):
            best = max(best, values[state])
        self.best_ahead = best

    def backup(self: Running, state: int, action: int, values: Any, discount: float) -> float:
        """Move as much probability as the radius allows from the worst outcomes to the best."""
        model, ahead, chances = self.model, self.ahead, self.chances
        pair, left = model.pair(state, action), self.movable.value(state, action)
        link, count = pair.first if left < 1 else 0, 0
        while link:
            outcome, slot = model.outcomes[link], count
            value = 0.0 if outcome.successor == END else values[outcome.successor]
            while slot and ahead[slot - 1] > value:
                ahead[slot], chances[slot] = ahead[slot - 1], chances[slot - 1]
                slot -= 1
            ahead[slot], chances[slot] = value, outcome.count / pair.count
            link, count = outcome.sibling, count + 1
        total = min(left, 1.0) * self.best_ahead
        for slot in range(count):
            taken = min(left, chances[slot])
            total, left = total + (chances[slot] - taken) * ahead[slot], left - taken
        return self.rewards.value(state, action) + discount * total
