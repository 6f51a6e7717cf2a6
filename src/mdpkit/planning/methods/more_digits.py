"""Plain policy iteration and its certificate in more digits, at rising precision.

Every objective comes here as a stopping problem. Each step pays a doubt on top of its reward: what
the stored numbers may be off by, and a tiny bonus that outweighs the rounding. Values with those
added, which no backup raises, are above V*. With them taken off, they are below the policy's.
"""

import numpy as np

from mdpkit.models.rows import Ints
from mdpkit.planning.bellman.problem import Answer, Problem
from mdpkit.planning.bounds.scales import are_within
from mdpkit.planning.digits.elimination import (
    Elimination,
    Numbers,
    exact_chances,
    precision,
    sensitivity,
    widened,
)
from mdpkit.planning.goal import SMALLEST_SCALE, Goal
from mdpkit.planning.graphs.proper_policies import can_stop
from mdpkit.runtime.rounding import EPSILON, ROUND_UP, UNDERFLOW

#: The binary digits at first and at most. Each attempt has four times as many as the last.
_FIRST_BITS, _MOST_BITS = 256, 2**16


class _Model:
    """A stopping problem in the current precision."""

    def __init__(self, problem: Problem, bits: int) -> None:
        self.rows = rows = problem.rows
        discount, self.share = widened([problem.discount, 2])
        self.share **= -bits // 2
        self.weights, self.stopping = discount * exact_chances(rows), 1 - discount
        self.rewards, self.final_values = widened(rows.rewards), widened(problem.final_values)
        self.sizes, relative = widened(problem.reward_sizes()), sensitivity(rows) + 2.01 * EPSILON
        self.doubts = relative * np.abs(self.rewards) + 1.01 * problem.doubts
        self.final_doubts = relative * np.abs(self.final_values)
        self.owners, self.allowance = rows.pair_states(), self.share**2 * 2**20

    def residuals(self, rewards: Numbers, values: Numbers) -> tuple[Numbers, Numbers]:
        """Return Q(s, a) − v(s) for each pair, and a bound on its rounding."""
        terms, starts = self.weights * values[self.rows.successors], self.rows.first_outcome[:-1]
        own = values[self.owners]
        sizes = np.abs(rewards) + np.add.reduceat(np.abs(terms), starts) + np.abs(own)
        return rewards + np.add.reduceat(terms, starts) - own, self.allowance * sizes

    def improved(self, gains: Numbers, choices: Ints) -> Ints:
        """Switch each state to its pair with the largest positive gain, if it has one."""
        better, pairs = choices.copy(), np.flatnonzero(gains > 0)
        for pair in sorted(pairs.tolist(), key=gains.__getitem__):
            better[self.owners[pair]] = pair
        return better


def _attempt(problem: Problem, goal: Goal, choices: Ints, bits: int) -> tuple[Answer, bool]:
    """Return an answer, and whether more digits could give a better one."""
    model, acting = _Model(problem, bits), choices >= 0
    tried, is_optimal, bonus = set(), False, widened(np.zeros(len(choices)))
    while True:
        tried.add(choices.tobytes())
        factors = Elimination(model.rows, model.weights, model.stopping, choices)
        goal.count("eliminations in more digits")
        values, scales, doubts = (
            factors.solve(np.where(acting, paid[choices], final))
            for paid, final in [
                (model.rewards, model.final_values),
                (model.sizes, np.abs(model.final_values)),
                (model.doubts, model.final_doubts),
            ]
        )
        bonus = np.maximum(bonus * is_optimal, model.share * (scales + SMALLEST_SCALE) * acting)
        if not is_optimal:
            gains, noise = model.residuals(model.rewards, values)
            better = model.improved(gains - noise - bonus[model.owners], choices)
            is_optimal = np.array_equal(better, choices)
        if is_optimal:
            errors = doubts + (spare := factors.solve(bonus))
            gains, noise = model.residuals(model.rewards + model.doubts, values + errors)
            better = model.improved(gains + noise, choices)
            if not (gains + noise > 0).any():
                break
        failed = Answer(values.astype(float), choices, np.where(acting, np.inf, 0))
        if problem.discount == 1 and not can_stop(model.rows, better).all():
            # Either a loop gains, or the bonus has made one gain.
            return failed._replace(choices=choices if is_optimal else better), is_optimal
        if better.tobytes() in tried or goal.exhausted():
            return failed, not goal.exhausted()
        choices, goal.iterations = better, goal.iterations + 1

    gains, noise = model.residuals(model.rewards - model.doubts, values - errors)
    rounded = values.astype(float)
    bounds = (errors + np.abs(values - rounded)).astype(float) * ROUND_UP + UNDERFLOW
    holds = (gains > noise)[choices[acting]].all()
    bounds = np.where(acting, np.where(holds & np.isfinite(rounded), bounds, np.inf), 0)
    is_met = are_within(bounds, scales.astype(float), goal)
    can_improve = not holds or (spare > doubts + EPSILON * (scales + SMALLEST_SCALE)).any()
    return Answer(rounded, choices, bounds, is_met), bool(can_improve)


def solve_in_more_digits(problem: Problem, goal: Goal, choices: Ints) -> Answer | None:
    """Solve a small stopping problem from a proper policy.

    If some loop gains after all, the answer has no bound, and a policy that stays on that loop.
    """
    if not (np.isfinite(problem.rows.rewards) & np.isfinite(problem.doubts)).all():
        return None
    bits = _FIRST_BITS
    while True:
        with precision(bits):
            answer, can_improve = _attempt(problem, goal, choices, bits)
        if not can_improve or bits >= _MOST_BITS or goal.exhausted():
            return answer
        choices, bits = answer.choices, 4 * bits
