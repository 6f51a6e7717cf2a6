"""Planning: solving a model that is known."""

from mdpkit.planning.average import (
    AverageEvaluation,
    AverageSolution,
    evaluate_average,
    solve_average,
)
from mdpkit.planning.frontiers import Frontier, frontier
from mdpkit.planning.goal import Route
from mdpkit.planning.horizon.evaluate import HorizonEvaluation, evaluate_horizon
from mdpkit.planning.horizon.solve import Plan, solve_horizon
from mdpkit.planning.limits.solution import LimitedSolution
from mdpkit.planning.logit.fit import RewardFit, fit_rewards
from mdpkit.planning.logit.solve import LogitSolution
from mdpkit.planning.lotteries import LotteryEvaluation
from mdpkit.planning.questions.answers import Distribution, Loss, Steps, Times
from mdpkit.planning.questions.ask import (
    ending_chances,
    expected_steps,
    expected_time,
    long_run_distribution,
    policy_loss,
)
from mdpkit.planning.questions.bellman_equation import BellmanTerms, Term, bellman_terms
from mdpkit.planning.questions.over_horizon import HorizonAnswer
from mdpkit.planning.real_time.solution import StartSolution
from mdpkit.planning.real_time.solve import rtdp
from mdpkit.planning.robust.results import (
    RobustEvaluation,
    RobustHorizonEvaluation,
    RobustPlan,
    RobustSolution,
)
from mdpkit.planning.robust.solve import evaluate_robust, solve_robust
from mdpkit.planning.sensitivities.analyse import sensitivity
from mdpkit.planning.sensitivities.one_way import OneWaySensitivity, Switch
from mdpkit.planning.sensitivities.probabilistic import ProbabilisticSensitivity
from mdpkit.planning.solutions import Evaluation, Solution
from mdpkit.planning.solve import evaluate, solve
from mdpkit.planning.textbook.direct_evaluation import direct_evaluation
from mdpkit.planning.textbook.history import (
    History,
    ProgramSolution,
    WatchedEvaluation,
    WatchedSolution,
)
from mdpkit.planning.textbook.iterative_evaluation import iterative_evaluation
from mdpkit.planning.textbook.linear_program import linear_program
from mdpkit.planning.textbook.policy_iteration import policy_iteration
from mdpkit.planning.textbook.value_iteration import value_iteration
from mdpkit.results.measured import Measured
from mdpkit.results.rules.listing import Rules

__all__ = [
    "AverageEvaluation",
    "AverageSolution",
    "BellmanTerms",
    "Distribution",
    "Evaluation",
    "Frontier",
    "History",
    "HorizonAnswer",
    "HorizonEvaluation",
    "LimitedSolution",
    "LogitSolution",
    "Loss",
    "LotteryEvaluation",
    "Measured",
    "OneWaySensitivity",
    "Plan",
    "ProbabilisticSensitivity",
    "ProgramSolution",
    "RewardFit",
    "RobustEvaluation",
    "RobustHorizonEvaluation",
    "RobustPlan",
    "RobustSolution",
    "Route",
    "Rules",
    "Solution",
    "StartSolution",
    "Steps",
    "Switch",
    "Term",
    "Times",
    "WatchedEvaluation",
    "WatchedSolution",
    "bellman_terms",
    "direct_evaluation",
    "ending_chances",
    "evaluate",
    "evaluate_average",
    "evaluate_horizon",
    "evaluate_robust",
    "expected_steps",
    "expected_time",
    "fit_rewards",
    "frontier",
    "iterative_evaluation",
    "linear_program",
    "long_run_distribution",
    "policy_iteration",
    "policy_loss",
    "rtdp",
    "sensitivity",
    "solve",
    "solve_average",
    "solve_horizon",
    "solve_robust",
    "value_iteration",
]
