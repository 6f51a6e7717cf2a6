"""Learning from experience: one compiled loop, and the rules that run in it.

Each folder imports only those before it: environments, values, rules, engine, runs, offline and
search.
"""

from mdpkit.learning.engine.loop import DivergenceError
from mdpkit.learning.learn import learn
from mdpkit.learning.offline.estimate import estimate
from mdpkit.learning.offline.expected_updates import expected_updates
from mdpkit.learning.offline.lspi import Fit, lspi
from mdpkit.learning.rules.agents import TaskInfo
from mdpkit.learning.rules.cross_entropy import CrossEntropy
from mdpkit.learning.rules.differential_q_learning import DifferentialQLearning
from mdpkit.learning.rules.double_q_learning import DoubleQLearning
from mdpkit.learning.rules.dyna import DynaQ, DynaQPlus
from mdpkit.learning.rules.exploration import CountBonus, EpsilonGreedy, Exploration, Softmax
from mdpkit.learning.rules.gradient_bandit import GradientBandit
from mdpkit.learning.rules.learner import Learner, Step
from mdpkit.learning.rules.lstd import LSTD
from mdpkit.learning.rules.monte_carlo import MonteCarlo, MonteCarloPrediction
from mdpkit.learning.rules.n_step import NStepSarsa, NStepTD
from mdpkit.learning.rules.policy_gradient import ActorCritic, PolicyGradient, Reinforce
from mdpkit.learning.rules.posterior_sampling import PosteriorSampling
from mdpkit.learning.rules.prediction import TD, Predictor
from mdpkit.learning.rules.prioritized_sweeping import PrioritizedSweeping
from mdpkit.learning.rules.q_learning import QLearning
from mdpkit.learning.rules.sarsa import ExpectedSarsa, Sarsa
from mdpkit.learning.rules.tdc import TDC
from mdpkit.learning.rules.temporal_difference import TemporalDifference
from mdpkit.learning.rules.true_online import TrueOnlineSarsa, TrueOnlineTD
from mdpkit.learning.rules.ucrl2 import UCRL2
from mdpkit.learning.runs.archive import load_run
from mdpkit.learning.runs.run import Run, Snapshot
from mdpkit.learning.schedules import ByVisits, Exponential, Linear
from mdpkit.learning.search.tree_search import Search, TreeSearch
from mdpkit.learning.simulation.simulate import play, simulate
from mdpkit.learning.values.features.aggregation import Aggregation
from mdpkit.learning.values.features.custom import Features
from mdpkit.learning.values.features.fourier import Fourier
from mdpkit.learning.values.features.tiles import Tiles
from mdpkit.results.intervals import mean_interval
from mdpkit.results.simulation import Simulation, Transition

__all__ = [
    "LSTD",
    "TD",
    "TDC",
    "UCRL2",
    "ActorCritic",
    "Aggregation",
    "ByVisits",
    "CountBonus",
    "CrossEntropy",
    "DifferentialQLearning",
    "DivergenceError",
    "DoubleQLearning",
    "DynaQ",
    "DynaQPlus",
    "EpsilonGreedy",
    "ExpectedSarsa",
    "Exploration",
    "Exponential",
    "Features",
    "Fit",
    "Fourier",
    "GradientBandit",
    "Learner",
    "Linear",
    "MonteCarlo",
    "MonteCarloPrediction",
    "NStepSarsa",
    "NStepTD",
    "PolicyGradient",
    "PosteriorSampling",
    "Predictor",
    "PrioritizedSweeping",
    "QLearning",
    "Reinforce",
    "Run",
    "Sarsa",
    "Search",
    "Simulation",
    "Snapshot",
    "Softmax",
    "Step",
    "TaskInfo",
    "TemporalDifference",
    "Tiles",
    "Transition",
    "TreeSearch",
    "TrueOnlineSarsa",
    "TrueOnlineTD",
    "estimate",
    "expected_updates",
    "learn",
    "load_run",
    "lspi",
    "mean_interval",
    "play",
    "simulate",
]
