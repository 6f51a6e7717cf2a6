"""Posterior sampling: act as if a model drawn from the posterior were true."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from mdpkit.compiling.structs import Struct, in_python
from mdpkit.learning.rules.counted_model import END
from mdpkit.learning.rules.counted_planner import CountedPlanner
from mdpkit.learning.rules.learner import Step
from mdpkit.learning.rules.settings import Running, number
from mdpkit.learning.storage import enlarge, keys
from mdpkit.learning.values.tables import Values
from mdpkit.runtime.randomness import Random

#: The prior's share of a pair's probability is broken into this many pieces.
STICKS = 4


class _Draw(Struct):
    """Sampled transitions: pair k has the entries ``first[k]:last[k]``."""

    size: int

    saved_keys = keys()

    def __init__(self, space: Any, random: Random) -> None:
        spans = {name: space.zeros(dtype=np.int64) for name in ("first", "last")}
        entries = {"successors": np.zeros(256, np.int64), "weights": np.zeros(256)}
        super().__init__(random=random, size=0, **spans, **entries)

    def gamma(self, shape: float) -> float:
        """Return a gamma variate (Marsaglia and Tsang 2000)."""
        random, boost = self.random, 1.0
        if shape < 1:
            shape, boost = shape + 1, (1 - random.uniform()) ** (1 / shape)
        d = shape - 1 / 3
        while True:
            x = random.normal()
            v = (1 + x / math.sqrt(9 * d)) ** 3
            if v > 0 and math.log(1 - random.uniform()) < x * x / 2 + d * (1 - v + math.log(v)):
                return max(boost * d * v, 1e-300)

    def add(self, successor: int, weight: float) -> None:
        if self.size == len(self.weights):
            self.grow()
        self.successors[self.size], self.weights[self.size] = successor, weight
        self.size += 1

    @in_python
    def grow(self) -> None:
        for name in ("successors", "weights"):
            enlarge(self, name, 2 * self.size)


@dataclass(frozen=True, kw_only=True)
class PosteriorSampling(CountedPlanner):
    """Draws a model from the posterior, and follows its best policy for a while (Strens 2000).

    A pair's probabilities are Dirichlet: its counts, and `prior` imagined visits that are spread
    over all states by stick-breaking. Its mean reward is normal-gamma, with one imagined visit that
    pays the largest reward known. It draws again when a pair's visits have doubled, or a plan has
    lasted longer than the one before (Ouyang et al. 2017).

    It plans for the environment's discount; at 1, for the total reward, or for the average if no
    episode ends. The values and the policy that it reports are those of the counted model.

    Parameters
    ----------
    prior : float
        The imagined visits to each pair.
    reward_range : (low, high), optional
        What a step can pay. Without it, the rewards so far stand in.
    curiosity : float
        Without a range, and while no episode has ended, the imagined visit also pays what 20 steps
        usually do times `curiosity`·ln t / k², where k pairs have ever paid. At 0 the learner may
        settle for the first reward that it finds.
    potential
        See `Learner`.

    Examples
    --------
    >>> import mdpkit as mk
    >>> mk.learn(mk.problems.river_swim(), mk.PosteriorSampling(), steps=5000).action(0)
    'right'
    """

    prior: float = number(1.0, 1e-3, 1e6)

    saved_keys = keys("squares", "patience")

    def memory(self, q: Values, random: Random) -> dict[str, Any]:
        tables = {"rewards": q.like(), "squares": q.like(), "draw": _Draw(q.space, random)}
        return super().memory(q, random) | tables | {"patience": 0}

    def update(self: Running, q: Values, step: Step) -> None:
        pair = self.model.pair(step.state, step.action)
        if pair.count:
            # Welford's update of the sum of squared deviations.
            gap = step.reward - pair.reward_sum / pair.count
            self.squares.add(step.state, step.action, gap * gap * pair.count / (pair.count + 1))
        self.count(step)
        self.stale |= self.clock.steps - self.planned_at >= self.patience

    def imagine(self: Running) -> None:
        self.patience, self.draw.size = self.clock.steps - self.planned_at, 0
        for state in range(self.q.space.n_states):
            for action in range(self.q.n_actions(state)):
                self.rewards.set(state, action, self.draw_reward(state, action))
                self.draw_outcomes(state, action)

    def draw_reward(self: Running, state: int, action: int) -> float:
        pair, hope, spread = self.model.pair(state, action), self.top(), self.spread()
        n = pair.count
        surprise = (pair.reward_sum / max(n, 1) - hope) ** 2 * n / (n + 1)
        scale = spread**2 / 4 + (self.squares.value(state, action) + surprise) / 2
        deviation = math.sqrt(scale / self.draw.gamma(1 + n / 2) / (n + 1))
        mean = (pair.reward_sum + hope + self.unseen()) / (n + 1)
        reward = mean + deviation * self.random.normal()
        return min(max(reward, self.low), self.high) if self.is_told else reward

    def draw_outcomes(self: Running, state: int, action: int) -> None:
        draw, space, link = self.draw, self.q.space, self.model.pair(state, action).first
        first, left = draw.size, draw.gamma(self.prior)
        total = left
        for stick in range(STICKS):
            rest = 0.0 if stick == STICKS - 1 else left * self.random.uniform() ** (1 / self.prior)
            # Once an episode has ended, −1 stands for the end.
            draw.add(self.random.below(space.n_states + self.ends) - self.ends, left - rest)
            left = rest
        while link:
            outcome = self.model.outcomes[link]
            draw.add(outcome.successor, draw.gamma(outcome.count))
            link, total = outcome.sibling, total + draw.weights[draw.size - 1]
        for entry in range(first, draw.size):
            draw.weights[entry] /= total
        pair = space.pair(state, action)
        draw.first[pair], draw.last[pair] = first, draw.size

    def backup(self: Running, state: int, action: int, values: Any, discount: float) -> float:
        draw, pair, ahead = self.draw, self.q.space.pair(state, action), 0.0
        for entry in range(draw.first[pair], draw.last[pair]):
            if draw.successors[entry] != END:
                ahead += draw.weights[entry] * values[draw.successors[entry]]
        return self.rewards.value(state, action) + discount * ahead
