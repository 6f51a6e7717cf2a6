"""Planning: solving a model that is known."""

from mdpkit.planning.bellman_equation import BellmanTerms, Term, bellman_terms
from mdpkit.planning.goal import Route
from mdpkit.planning.objectives.average.solve import (
    AverageEvaluation,
    AverageSolution,
    evaluate_average,
    solve_average,
)
from mdpkit.planning.objectives.horizon import Plan, solve_horizon
from mdpkit.planning.policy_answers import Distribution, Loss, Steps
from mdpkit.planning.policy_questions import (
    ending_chances,
    expected_steps,
    long_run_distribution,
    policy_loss,
)
from mdpkit.planning.real_time.solution import StartSolution
from mdpkit.planning.real_time.solve import rtdp
from mdpkit.planning.solutions import Evaluation, Solution
from mdpkit.planning.solve import evaluate, solve
from mdpkit.planning.textbook.direct_evaluation import direct_evaluation
from mdpkit.planning.textbook.history import History, WatchedEvaluation, WatchedSolution
from mdpkit.planning.textbook.iterative_evaluation import iterative_evaluation
from mdpkit.planning.textbook.linear_program import linear_program
from mdpkit.planning.textbook.policy_iteration import policy_iteration
from mdpkit.planning.textbook.value_iteration import value_iteration

__all__ = [
    "AverageEvaluation",
    "AverageSolution",
    "BellmanTerms",
    "Distribution",
    "Evaluation",
    "History",
    "Loss",
    "Plan",
    "Route",
    "Solution",
    "StartSolution",
    "Steps",
    "Term",
    "WatchedEvaluation",
    "WatchedSolution",
    "bellman_terms",
    "direct_evaluation",
    "ending_chances",
    "evaluate",
    "evaluate_average",
    "expected_steps",
    "iterative_evaluation",
    "linear_program",
    "long_run_distribution",
    "policy_iteration",
    "policy_loss",
    "rtdp",
    "solve",
    "solve_average",
    "solve_horizon",
    "value_iteration",
]
