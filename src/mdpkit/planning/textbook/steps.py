"""The steps that the textbook methods are made of.

A policy here is an array with the pair that each state takes, or −1 in a terminal state.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from mdpkit.models.rows import Floats, Ints, Rows
from mdpkit.planning.bellman.problem import EXACT_STATES, Goal, Problem
from mdpkit.planning.bellman.residuals import residuals
from mdpkit.planning.bellman.sweeps import Change, Sweeper, combined
from mdpkit.planning.graphs.proper_policies import keep_stopping
from mdpkit.planning.search.modified_policy_iteration import IterativeSolver
from mdpkit.planning.search.policy_iteration import ExactSolver, improve

#: Values and a policy. They are not changed once they have been yielded.
Step = tuple[Floats, Ints]

#: A method's steps: the outset, then the result of each iteration.
Iterates = Iterator[Step]


class InPlaceSweeper(Sweeper):
    """Visits the states in their order, on one thread, so that each can use those before it."""

    def sweep(self, step: Callable[..., Any], *arguments: Any) -> Change:
        return combined(step(block, self.problem.discount, *arguments) for block in self.blocks)


def greedy(sweeper: Sweeper, values: Floats) -> Ints:
    """π(s) = the first a that maximises Q(s, a)."""
    policy = np.full(len(values), -1)
    sweeper.backup(values, np.empty(len(values)), policy)
    return policy


def improved(problem: Problem, values: Floats, policy: Ints) -> Ints:
    """π'(s) = argmax_a Q(s, a), but a state keeps its action unless another wins beyond rounding.

    Without a discount, `policy` must finish, and so does the result.
    """
    better = policy.copy()
    improve(problem.rows.first_pair, values, *residuals(problem, values), better)
    keep_stopping(problem, better, policy.copy())
    return better


def policy_values(problem: Problem, policy: Ints, guess: Floats) -> Floats:
    """Solve v = r_π + γ P_π v to rounding level."""
    small = len(policy) <= EXACT_STATES
    solver = ExactSolver(Goal()) if small else IterativeSolver(problem, Goal())
    return solver.evaluate(problem, guess, policy, 0.0)


def bellman_matrix(rows: Rows, discount: float) -> Any:
    """Return the sparse matrix A with (Av)(s, a) = v(s) − γ Σ_t p(t | s, a) v(t)."""
    from scipy.sparse import csr_array

    pairs, states = rows.outcome_pairs(), rows.pair_states()
    moves = rows.successors != states[pairs]
    # 1 − γ·p(s | s) is formed from the chance of leaving, which keeps its digits when it is tiny.
    leaving = np.bincount(pairs[moves], rows.probabilities[moves], len(states))
    own = np.where(np.diff(rows.first_outcome), 1 - discount + discount * leaving, 1)
    entries = np.append(own, -discount * rows.probabilities[moves])
    cells = (
        np.append(np.arange(len(states)), pairs[moves]),
        np.append(states, rows.successors[moves]),
    )
    return csr_array((entries, cells), shape=(len(states), rows.n_states))
