"""The cross-entropy method: policy search without a gradient."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from mdpkit.compiling.structs import Struct
from mdpkit.learning.rules.learner import PREFERENCES, Rule, Step
from mdpkit.learning.rules.settings import Running, number, rate
from mdpkit.learning.schedules import Schedule
from mdpkit.learning.storage import keys
from mdpkit.learning.values.tables import Values
from mdpkit.runtime.randomness import Random


class _Crowd(Struct):
    saved_keys = keys("weights", "excess")


@dataclass(frozen=True, kw_only=True)
class CrossEntropy(Rule):
    """Tries greedy policies with Gaussian weights, and refits the Gaussian to the best of them.

    The run's policy is greedy in the mean (Rubinstein 1999; Szita and Lőrincz 2006). It learns no
    values, so those are NaN. A candidate may loop for ever, so give ``max_steps=``.

    Parameters
    ----------
    population : int
        The candidates in each generation.
    elite : float
        The share of them that the Gaussian is fitted to.
    trials : int
        The episodes whose returns make up a candidate's score.
    noise : float or schedule
        Added to each variance, which starts at 1, so that the search does not stop too soon.
    initial, potential, features
        See `Learner`; `initial` gives the first mean.

    Examples
    --------
    >>> import mdpkit as mk
    >>> bet = mk.MDP.from_rows([("s", "safe", "end", 1, 1), ("s", "bold", "end", 1, 5)], discount=1)
    >>> mk.learn(bet, mk.CrossEntropy(), episodes=200).action("s")
    'bold'
    """

    population: int = number(50, 2, 10_000)
    elite: float = number(0.2, 0, 1)
    trials: int = number(1, 1, 10**6)
    noise: Schedule = rate(0.01, math.inf)

    learns: ClassVar[str] = PREFERENCES
    needs_episodes: ClassVar[bool] = True
    sums_rewards: ClassVar[bool] = False
    saved_keys = keys("candidate", "crowd", "drawn", "scores", "factor")

    def memory(self, q: Values, random: Random) -> dict[str, Any]:
        size = len(q.weights)
        # The variance is held less 1, since a newly found state starts with zeros.
        crowd = _Crowd(weights=np.zeros((size, self.population)), excess=np.zeros(size))
        q.follow(crowd, "weights", "excess")
        return {
            "candidate": q.like(),
            "crowd": crowd,
            "drawn": 0,
            "scores": np.zeros(self.population),
            "chosen": np.zeros(self.population, bool),
            "factor": 1.0,
        }

    def member(self: Running) -> int:
        return self.clock.episodes // self.trials % self.population

    def act(self: Running, state: int) -> int:
        crowd = self.crowd
        for k in range(self.drawn, self.q.n_weights()):
            weight = self.q.weights[k] + math.sqrt(1 + crowd.excess[k]) * self.random.normal()
            self.candidate.weights[k] = crowd.weights[k, self.member()] = weight
        self.drawn = self.q.n_weights()
        return self.candidate.greedy(state, self.random)

    def update(self: Running, q: Values, step: Step) -> None:
        self.scores[self.member()] += self.factor * step.reward
        self.factor = 1.0 if step.last else self.factor * step.discount
        if step.last and (self.clock.episodes + 1) % self.trials == 0:
            self.drawn = 0
            if self.member() == self.population - 1:
                self.refit(q)

    def refit(self: Running, q: Values) -> None:
        scores, crowd = self.scores, self.crowd
        count = max(1, int(self.elite * self.population + 0.5))
        for member in range(self.population):
            ahead = 0
            for other in range(self.population):
                tied = scores[other] == scores[member] and other < member
                ahead += scores[other] > scores[member] or tied
            self.chosen[member] = ahead < count
        noise = self.noise.at(self.clock.episodes // (self.trials * self.population) + 1)
        for k in range(q.n_weights()):
            total, squares = 0.0, 0.0
            for member in range(self.population):
                total += self.chosen[member] * crowd.weights[k, member]
                squares += self.chosen[member] * crowd.weights[k, member] ** 2
            q.weights[k] = total / count
            crowd.excess[k] = max(squares / count - q.weights[k] ** 2, 0.0) + noise - 1
        for member in range(self.population):
            scores[member] = 0.0

    def estimate(self: Running, state: int, action: int) -> float:
        return 0.0
