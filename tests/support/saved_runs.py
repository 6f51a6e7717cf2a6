"""A run of every learner, in every kind of environment, with every kind of features."""

from dataclasses import dataclass

import gymnasium
import numba

import mdpkit as mk
from tests.support.learning import random_mdp, ring

OPTIONS = {"steps": 200, "seed": 4, "record_every": 100, "discount": 0.8, "trajectory_length": 4}
PAUSE = 87
TAXI = max(name for name in gymnasium.registry if name.startswith("Taxi-"))


@dataclass(frozen=True)
class Fading(mk.Learner):
    """A user's rule, which keeps a table and changes one of its own settings."""

    scale: float = 1.0

    def memory(self, q, random):
        return {"count": q.like(), "total": 0.0}

    def update(self, q, step):
        self.count.add(step.state, step.action, 1.0)
        self.scale *= 0.99
        self.total += step.reward
        change = self.scale * self.total / self.count.value(step.state, step.action)
        q.add(step.state, step.action, change)


def model():
    return random_mdp(5)


TILED = mk.Sarsa(features=mk.Tiles(2, 3), trace_decay=0.9)
# The settings that are spelled out were the defaults of version 1.
LEARNERS = [
    *(mk.QLearning(), mk.ExpectedSarsa(explore=mk.Softmax()), mk.Sarsa(trace_decay=0.8)),
    mk.NStepSarsa(step_size=0.1),
    *(mk.DoubleQLearning(), mk.DynaQ(), mk.DynaQPlus(bonus=1e-3, forgets=True)),
    mk.MonteCarlo(step_size=mk.ByVisits(), explore=mk.EpsilonGreedy(0.1)),
    *(mk.PrioritizedSweeping(curiosity=0), mk.CrossEntropy(population=4)),
    *(mk.Reinforce(step_size=0.0003), mk.ActorCritic(step_size=0.1)),
    *(mk.TD(trace_decay=0.5), mk.MonteCarloPrediction(), mk.TDC(), mk.LSTD(), mk.TrueOnlineTD()),
    *(mk.TrueOnlineSarsa(step_size=0.1), Fading()),
]
CASES = {type(learner).__name__: (model, learner) for learner in LEARNERS} | {
    "average": (lambda: random_mdp(5, ends=0), mk.DifferentialQLearning()),
    "shaped": (ring, mk.QLearning(potential=lambda state: state / 5, initial=0.1)),
    "compiled": (lambda: ring(numba.njit), mk.QLearning()),
    "lake": (lambda: gymnasium.make("FrozenLake-v1"), mk.QLearning()),
    "taxi": (lambda: gymnasium.make(TAXI), mk.QLearning()),
    "gymnasium-tiles": (lambda: gymnasium.make("MountainCar-v0"), TILED),
    "tiles": (mk.problems.mountain_car, TILED),
    "fourier": (mk.problems.mountain_car, mk.Reinforce(features=mk.Fourier(1), step_size=0.0003)),
    "groups": (model, mk.QLearning(features=mk.Aggregation(2))),
    "function": (ring, mk.QLearning(features=lambda state: [1, state / 5])),
    "hidden": (mk.problems.tiger, mk.QLearning()),
}

#: What version 2 has that version 1 lacked: learners, defaults and masks.
NEWER = [
    *(mk.PosteriorSampling(), mk.UCRL2(), mk.Reinforce(), mk.NStepTD()),
    *(mk.PrioritizedSweeping(), mk.ActorCritic()),
]
CASES_2 = {type(learner).__name__: (model, learner) for learner in NEWER} | {
    name: CASES[name] for name in ("QLearning", "Fading", "taxi", "tiles", "compiled", "hidden")
}
