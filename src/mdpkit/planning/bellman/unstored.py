"""What planning needs of a model that is not stored, beyond the sweeps of any `Operator`."""

import numpy as np

from mdpkit.models.rows import Floats, Ints
from mdpkit.planning.bellman.operator import Change, Operator
from mdpkit.planning.bellman.problem import Answer, Problem
from mdpkit.planning.goal import Goal
from mdpkit.runtime import memory_budget

#: The memory for each transition of a policy: its rows, their reordered copy, and their factors.
#: And for each state: mostly the vectors of the Krylov steps.
_BYTES_PER_TRANSITION, _BYTES_PER_STATE = 80, 600


class AbandonedSweepError(Exception):
    """Time ran out within a sweep. This holds the values and policy that stand in for its own.

    With them comes the `change` of the backup that gave them, or None if none was completed.
    """

    def __init__(self, values: Floats, choices: Ints, change: Change | None) -> None:
        super().__init__()
        self.values, self.choices, self.change = values, choices, change


class UnstoredOperator(Operator):
    """The operator of an `UnstoredMDP`, or of a policy in one. Choices are the model's pairs."""

    #: How many transitions the policy has that was followed last, or about that.
    policy_size = 0
    #: The goal whose time limit may cut a long sweep short, with an `AbandonedSweepError`.
    hurried_by: Goal | None = None

    def rows_of_policy(self, choices: Ints) -> Problem:
        """Return the problem in which each state has only its chosen row."""
        raise NotImplementedError

    def near_best(
        self, gains: Floats, biases: Floats, choices: Ints, tie: float
    ) -> list[tuple[Problem, Ints]]:
        """Return, block by block, some rows and their pairs.

        They are those of `choices`, and those within `tie` of the best for the gain, then the bias.
        """
        raise NotImplementedError

    def checksum(self) -> int:
        """Return a number that tells this model's rewards and transitions from another's."""
        raise NotImplementedError

    def first_guess(self, values: Floats, goal: Goal) -> tuple[Floats, Ints]:
        """Return values and a policy for a search to start from, given a guess of the values."""
        choices, new_values = np.full(len(values), -1), np.empty(len(values))
        self.backup(values, new_values, choices)
        return new_values, choices

    def lift(self, answer: Answer) -> Answer:
        """Put back into an answer whatever `first_guess` took out of the search."""
        return answer

    def bytes_for(self, transitions: int | None = None) -> int:
        """Return the memory for solving a chain; by default that of the policy last followed."""
        size = self.policy_size if transitions is None else transitions
        return _BYTES_PER_TRANSITION * size + _BYTES_PER_STATE * len(self.final_values)

    def policy_rows(self, choices: Ints) -> tuple[Problem, Ints] | None:
        if self.bytes_for() > memory_budget.available():
            return None
        problem = self.rows_of_policy(choices)
        return problem, problem.first_pairs()
