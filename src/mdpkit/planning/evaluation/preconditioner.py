"""When to eliminate a chain again, and how much to leave out: by what each would cost.

Work is counted, never timed, so that every run takes the same steps.
"""

from mdpkit.planning.evaluation.incomplete_lu import Factors, eliminate
from mdpkit.planning.evaluation.policy_chain import Chain
from mdpkit.planning.goal import Goal
from mdpkit.planning.tuning import (
    DRIFT,
    DROP_THRESHOLD,
    ELIMINATION_COST,
    FIRST_EFFORT,
    KRYLOV_STEPS,
    LOPSIDED,
    MOST_EFFORT,
    MOST_KRYLOV_STEPS,
    WORTH_FINER,
)


class Preconditioner:
    """A chain's incomplete factors. They only guide the steps, so a similar policy's may serve.

    No elimination may exceed a fixed multiple of the chain's size, so none can fill the memory.
    """

    def __init__(self, chain: Chain, goal: Goal) -> None:
        self._chain, self._goal = chain, goal
        self._factors: Factors | None = None
        self._threshold, self._least_threshold, self._effort = DROP_THRESHOLD, 0.0, FIRST_EFFORT
        self._most_steps, self.is_outdated = KRYLOV_STEPS, True
        #: The chain's drift when it was eliminated, and what that cost in Krylov steps.
        self._drift, self._cost = 0, 0.0
        #: The steps since then, and those that a digit took while the policy was the same.
        self._steps, self._steps_per_digit = 0, 0.0

    @property
    def _is_stale(self) -> bool:
        return self._chain.drift > self._drift

    def _eliminate(self, discount: float) -> Factors:
        rows, layout = self._chain.rows, self._chain.layout
        size = len(rows.successors) + rows.n_states
        while True:
            budget = self._effort * (size + 200_000)
            if found := eliminate(rows, discount, self._threshold, budget, self._factors, layout):
                break
            if self._effort < MOST_EFFORT or self._threshold > 1:
                self._effort *= 4
            else:
                self._threshold = self._least_threshold = 4 * self._threshold
        self._goal.count("incomplete eliminations")
        self._cost = ELIMINATION_COST * found.work / (found.size + size)
        if found.halves and found.halves[1].size > LOPSIDED * found.halves[0].size:
            self._chain.stop_splitting()
        return found

    def factors(self, discount: float) -> Factors:
        """Return factors that are worth using."""
        # Nearly exact factors lose the most by any change of policy.
        allowed = DRIFT * len(self._chain.core) if self._steps_per_digit > 0.5 else 0
        if self._factors is None or self.is_outdated or self._chain.drift > self._drift + allowed:
            if self._steps > WORTH_FINER * self._cost > 0:
                self._threshold = max(self._threshold / 3, self._least_threshold)
            self._factors, self.is_outdated = self._eliminate(discount), False
            self._drift, self._steps = self._chain.drift, 0
        return self._factors

    def most_steps(self, digits: float) -> int:
        """Return the steps to allow. Stale factors may waste what new ones would cost."""
        worth = digits * self._steps_per_digit + self._cost + 2
        return int(min(worth, self._most_steps)) if self._is_stale else self._most_steps

    def note(self, steps: int, digits: float, reached: bool) -> None:
        """Take in how many digits some steps gained. If they were too few, plan for better."""
        self._steps += steps
        if self._is_stale:
            self.is_outdated = not reached
            return
        self._steps_per_digit = steps / max(digits, 0.01)
        if reached or digits > 0.8:
            return
        if self._threshold / 4 > self._least_threshold:
            lower = self._threshold / (16 if digits < 0.15 else 4)
            self._threshold, self._steps = max(lower, self._least_threshold), 0
            self.is_outdated = True
        else:
            self._most_steps = min(2 * self._most_steps, MOST_KRYLOV_STEPS)
