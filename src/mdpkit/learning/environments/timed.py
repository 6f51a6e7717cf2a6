"""Sampling a model whose steps take time: semi-Markov learning (Bradtke and Duff 1995)."""

import math

import numpy as np

from mdpkit.compiling import inlined
from mdpkit.compiling.structs import Struct
from mdpkit.learning.environments.sampled import SampledWorld, alias_table, tables_of
from mdpkit.learning.environments.space import Space
from mdpkit.learning.environments.task import Task
from mdpkit.learning.environments.world import ENDED, GOING, World
from mdpkit.learning.storage import keys
from mdpkit.models.rows import frozen
from mdpkit.runtime.randomness import Random


@inlined
def annuity(discount: float, time: float) -> float:
    """∫₀ᵀ γᵗ dt: what a reward rate of 1 is worth over the time T."""
    if discount == 1 or time == 0:
        return time
    return math.expm1(math.log(discount) * time) / math.log(discount)


class Passage(Struct):
    """The latest step: its duration, and what it paid at its start, as a rate and at its end."""

    saved_keys = keys("elapsed")

    def __init__(self) -> None:
        super().__init__(duration=1.0, early=0.0, rate=0.0, late=0.0, elapsed=0.0)

    def worth(self, discount: float) -> float:
        """Return the step's rewards, discounted to its start."""
        flow = annuity(discount, self.duration) * self.rate
        return self.early + flow + discount**self.duration * self.late


class TimedWorld(SampledWorld):
    """An `MDP` with durations or rates. `step` gives the plain total, and `passage` the rest."""

    saved_keys = keys("random", "passage")

    def __init__(self, task: Task, space: Space, seed: int) -> None:
        mdp, tables = task.source, tables_of(task.source)
        rows, (durations, exponential, (lumps, rates)) = mdp.rows, mdp.timing
        outcomes, zeros = np.arange(len(lumps)), np.zeros(len(lumps))
        slots, width = alias_table(rows.first_outcome, rows.probabilities, outcomes, zeros)
        finals = np.where(mdp.is_dead_end, -np.inf, mdp.final_values)[rows.successors]
        World.__init__(
            self,
            **tables | {"slots": slots, "width": width},
            space=space,
            random=Random(seed, 1),
            passage=Passage(),
            successors=frozen(rows.successors, np.int64),
            exponential=exponential,
            durations=durations,
            early=frozen(zeros if exponential else mdp.sign * lumps, float),
            rates=frozen(zeros if rates is None else mdp.sign * rates, float),
            late=frozen(finals + exponential * mdp.sign * lumps, float),
        )

    def step(self, place: int, action: int) -> tuple[int, float, int]:
        k, passage = self.outcome(self.space.first(place) + action)[0], self.passage
        time = self.durations[k] * (-math.log1p(-self.random.uniform()) if self.exponential else 1)
        passage.duration, passage.elapsed = time, passage.elapsed + time
        passage.early, passage.rate, passage.late = self.early[k], self.rates[k], self.late[k]
        place = int(self.successors[k])
        return (
            place,
            passage.worth(1.0),
            ENDED if len(self.resting) and self.resting[place] else GOING,
        )
