"""Evaluating a policy along its own chain, for models that mix too slowly for plain sweeps."""

import math

import numpy as np

from mdpkit.models.rows import Floats, Ints, Rows
from mdpkit.planning.bellman.problem import Goal, Problem
from mdpkit.planning.bellman.residuals import residuals
from mdpkit.planning.bellman.sweeps import EPSILON
from mdpkit.planning.evaluation.incomplete_lu import Factors, eliminate
from mdpkit.planning.evaluation.krylov import Krylov
from mdpkit.planning.evaluation.policy_chain import Chain, substitute

#: Detours under this share of a row's likeliest transition are left out at first.
THRESHOLD = 0.07

#: Krylov steps before a restart, at first and at most. Each keeps two vectors.
STEPS, MOST_STEPS = 24, 96

#: For fewer states than this, setting up costs more than the steps to a full solution.
SMALL_CORE = 500


class OrderedEvaluator:
    """Solves the states on or below a cycle by elimination and Krylov steps, then the rest.

    When the residual falls slowly it leaves less out of the elimination, within a budget that is a
    fixed multiple of the chain's size, so that no factorisation can fill the memory.
    """

    def __init__(self, rows: Rows, goal: Goal) -> None:
        self.goal, self.chain = goal, Chain(rows)
        self.evaluations, self.failed = 0, False
        self._threshold, self._least_threshold = THRESHOLD, 0.0
        self._krylov = Krylov(STEPS)
        # Factors only guide the steps, so those of a similar policy serve until they prove slow.
        self._factors: Factors | None = None
        self._outdated, self._drift, self._steps = True, 0, 0

    def _factorise(self, chain: Rows, discount: float) -> Factors:
        budget, spare = 2e7 + 100 * (len(chain.successors) + chain.n_states), self._factors
        # Nearly exact factors lose the most by a change of policy.
        if spare and not self._outdated and (self._steps > 1 or self.chain.drift == self._drift):
            return spare
        while not (factors := eliminate(chain, discount, self._threshold, budget, spare)):
            self._threshold = self._least_threshold = 4 * self._threshold
            budget *= 4 if self._threshold > 1 else 1
        self._factors, self._outdated, self._drift = factors, False, self.chain.drift
        return factors

    def _rebalance(self, chain: Rows, factors: Factors, steps: int, fall: float) -> bool:
        """Shift work between elimination and steps; return whether to factorise again now."""
        # About a seventh of the entries only fill up groups.
        fill = 0.85 * factors.size / (len(chain.successors) + 1)
        if steps == self._krylov.most_steps and fall > 0.15:
            if self._threshold / 4 > self._least_threshold:
                lower = self._threshold / (16 if fall > 0.7 else 4)
                self._threshold = max(lower, self._least_threshold)
                return True
            self._krylov.most_steps = min(2 * steps, MOST_STEPS)
        elif steps < 2.5 * fill and fill > 1.5:
            self._threshold = min((16 if steps < fill / 1.5 else 2) * self._threshold, 0.3)
        elif steps > 8 * fill and chain.n_states >= SMALL_CORE:
            self._threshold = max(self._threshold / 2, self._least_threshold, 1e-12)
        return steps == self._krylov.most_steps and self.chain.drift > self._drift

    def _solve_chain(self, chain: Rows, discount: float, x: Floats, slack: float) -> bool:
        """Improve `x` until its residual is under `slack` or stops falling; say if it got there."""
        terminal = chain.first_outcome[1:] == chain.first_outcome[:-1]
        failures, previous = 0, math.inf
        while failures < 5 and not self.goal.exhausted():
            residual = residuals(Problem(chain, discount, x), x)[0]
            residual[terminal] = 0
            largest, floor = float(np.abs(residual).max()), EPSILON * float(np.abs(x).max())
            if not largest > max(slack, 2 * floor) or 1e3 * floor > largest > previous / 2:
                return largest <= max(slack, 16 * floor)
            factors, previous = self._factorise(chain, discount), largest
            wanted = max(slack, floor, 1e-11 * largest)
            correction, fall, steps = self._krylov.solve(chain, discount, factors, residual, wanted)
            if np.isfinite(fall) and np.isfinite(correction).all():
                x += correction
            else:
                fall = 1.0
            reached = fall < 1 and steps < self._krylov.most_steps
            self._steps = steps = steps if reached else self._krylov.most_steps
            self._outdated = self._rebalance(chain, factors, steps, fall)
            if reached and wanted == slack:
                return True
            failures += fall > 0.5
        return False

    def evaluate(
        self, problem: Problem, values: Floats, choices: Ints, slack: float, finest: float
    ) -> float:
        """Bring the policy's residual to about `slack`, or `finest` if that is cheap; say which."""
        chain, discount = self.chain, problem.discount
        self.evaluations, self.failed = self.evaluations + 1, False
        self._outdated |= not chain.follow(problem.rows, choices, values)
        if len(chain.core) < max(len(values) / 20, SMALL_CORE):
            slack = finest
        if len(chain.core):
            x = values[chain.core]
            self.failed = not self._solve_chain(chain.rows, discount, x, slack)
            values[chain.core] = x
        substitute(problem.rows, discount, values, choices, chain.rest)
        return slack
