"""Models: validated, immutable data."""

from mdpkit.models.computed.model import ComputedMDP
from mdpkit.models.estimated import EstimatedMDP
from mdpkit.models.factored.model import FactoredMDP
from mdpkit.models.factored.variables import Grid, MarkovShock, rouwenhorst, tauchen
from mdpkit.models.grids.gridworld import GridWorld
from mdpkit.models.hidden.pomdp import POMDP
from mdpkit.models.hidden.recent_observations import Memory
from mdpkit.models.mdp import MDP
from mdpkit.models.policies.lottery import Lottery
from mdpkit.models.policies.policy import Policy
from mdpkit.models.report import Report, check
from mdpkit.models.simulator import Simulator
from mdpkit.models.steps import StepModels

__all__ = [
    "MDP",
    "POMDP",
    "ComputedMDP",
    "EstimatedMDP",
    "FactoredMDP",
    "Grid",
    "GridWorld",
    "Lottery",
    "MarkovShock",
    "Memory",
    "Policy",
    "Report",
    "Simulator",
    "StepModels",
    "check",
    "rouwenhorst",
    "tauchen",
]
