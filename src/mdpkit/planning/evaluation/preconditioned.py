"""Evaluating a policy along its own chain, for models that mix too slowly for plain sweeps."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from mdpkit.compiling import kernel
from mdpkit.models.rows import Floats, Ints, Rows
from mdpkit.planning.bellman.problem import Problem
from mdpkit.planning.bellman.progress import Slack
from mdpkit.planning.bellman.residuals import residuals
from mdpkit.planning.evaluation.incomplete_lu import Factors, solve_factored
from mdpkit.planning.evaluation.krylov import Krylov
from mdpkit.planning.evaluation.policy_chain import Chain, substitute
from mdpkit.planning.evaluation.preconditioner import Preconditioner
from mdpkit.planning.goal import Goal
from mdpkit.planning.tuning import SMALL_CORE, SMALL_CORE_SHARE, SMALLEST_HALF
from mdpkit.runtime.rounding import EPSILON
from mdpkit.runtime.threads import halves, parallel_map


@kernel
def _multiply(
    chain: Rows, discount: float, x: Floats, product: Floats, first: int, last: int
) -> None:
    for state in range(np.uint64(first), np.uint64(last)):
        start, stop = chain.first_outcome[state], chain.first_outcome[state + np.uint64(1)]
        own, fall = x[state], 0.0
        for k in range(np.uint64(start), np.uint64(stop)):
            fall += chain.probabilities[k] * (own - x[chain.successors[k]])
        product[state] = (1 - discount) * own + discount * fall if start < stop else own


def _apply(chain: Rows, discount: float, x: Floats, product: Floats) -> None:
    """product = (I − γP)x, from differences, which stay accurate as γ nears 1."""
    parts = halves(len(x), SMALLEST_HALF * len(x) // (len(chain.successors) + 4 * len(x)) + 1)
    parallel_map(lambda part: _multiply(chain, discount, x, product, *part), parts)


def _extend(
    chain: Rows, discount: float, factors: Factors, source: Floats, direction: Floats, image: Floats
) -> None:
    solve_factored(factors, source, direction)
    _apply(chain, discount, direction, image)


class Aim(NamedTuple):
    """The residual to reach, the least worth reaching, and any that is `enough` for each state."""

    slack: float
    finest: float
    enough: Floats | None = None

    @classmethod
    def at(cls, slack: Slack) -> "Aim":
        """Return the aim of reaching `slack`, and no less."""
        return cls(0.0, 0.0, slack) if isinstance(slack, np.ndarray) else cls(slack, slack)

    def each(self) -> Slack:
        """Return the residual to reach, for all states or for each."""
        return self.slack if self.enough is None else np.maximum(self.enough, self.slack)


class Preconditioned:
    """Solves the states on or below a cycle by elimination and Krylov steps, then the rest."""

    def __init__(self, goal: Goal) -> None:
        self.goal, self.chain = goal, Chain()
        self.evaluations, self.failed = 0, False
        self._guide, self._krylov = Preconditioner(self.chain, goal), Krylov()

    def _solve_chain(self, chain: Rows, discount: float, x: Floats, slack: Slack) -> bool:
        """Improve `x` until its residual is under `slack` or stops falling; say if it got there.

        With a slack for each state, each round corrects only the residuals that exceed theirs. So
        the rounds work their way down from the large values to the small ones.
        """
        terminal = chain.first_outcome[1:] == chain.first_outcome[:-1]
        failures, previous, is_uniform = 0.0, math.inf, not isinstance(slack, np.ndarray)
        if level := ((~terminal).astype(float), np.empty(len(x))) if is_uniform else None:
            _apply(chain, discount, *level)
        while failures < 5 and not self.goal.exhausted():
            residual = residuals(Problem(chain, discount, x), x)[0]
            residual[terminal] = 0
            if isinstance(slack, np.ndarray):
                unmet = np.abs(residual) > np.maximum(slack, 8 * EPSILON * np.abs(x))
                residual[~unmet], least = 0, float(slack.min(initial=np.inf, where=unmet))
                floor = EPSILON * float(np.abs(x).min(initial=np.inf, where=unmet))
            else:
                least, floor = slack, EPSILON * float(np.abs(x).max())
            largest = float(np.abs(residual).max())
            if not largest > max(least, 2 * floor) or 1e3 * floor > largest > previous / 2:
                return largest <= max(least, 16 * floor)
            previous, wanted = largest, max(least, floor, 1e-11 * largest)
            extend = partial(_extend, chain, discount, self._guide.factors(discount))
            most = self._guide.most_steps(math.log10(largest / wanted))
            correction, fall, steps = self._krylov.solve(extend, level, residual, wanted, most)
            self.goal.count("Krylov steps", steps)
            if np.isfinite(fall) and np.isfinite(correction).all():
                x += correction
            else:
                fall = 1.0
            reached = fall < 1 and steps < most
            self._guide.note(steps, -math.log10(max(fall, EPSILON)), reached)
            if reached and wanted == least and is_uniform:
                return True
            # Many rounds are usual on the way down, but not many that leave the residual as it was.
            failures += 1 if fall > 0.5 else 0 if is_uniform else 0.005
        return False

    def evaluate(
        self, problem: Problem, choices: Ints, pairs: Ints, values: Floats, aim: Aim
    ) -> float:
        """Bring the policy's residual to about the aim's slack, or its finest if that is cheap.

        Returns which. `choices` and `pairs` are as for `Chain.follow`.
        """
        chain, discount = self.chain, problem.discount
        self.evaluations, self.failed = self.evaluations + 1, False
        self._guide.is_outdated |= not chain.follow(problem.rows, choices, values, pairs)
        if len(chain.core) < max(len(values) * SMALL_CORE_SHARE, SMALL_CORE):
            aim = aim._replace(slack=aim.finest)
        if len(chain.core):
            x, slack = values[chain.core], aim.each()
            slack = slack[chain.core] if isinstance(slack, np.ndarray) else slack
            self.failed = not self._solve_chain(chain.rows, discount, x, slack)
            values[chain.core] = x
        substitute(problem.rows, discount, values, choices, chain.rest)
        return aim.slack
