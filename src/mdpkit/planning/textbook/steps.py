"""The steps that the textbook methods are made of.

A policy here is an array with the pair that each state takes, or −1 in a terminal state.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from mdpkit.models.rows import Floats, Ints, Rows
from mdpkit.planning import tuning
from mdpkit.planning.bellman.operator import Change, combined
from mdpkit.planning.bellman.problem import Problem
from mdpkit.planning.bellman.residuals import improve, residuals
from mdpkit.planning.bellman.stored import StoredOperator
from mdpkit.planning.goal import Goal
from mdpkit.planning.graphs.proper_policies import keep_stopping
from mdpkit.planning.methods.iteration import rounding_level
from mdpkit.planning.search.modified_policy_iteration import Search
from mdpkit.planning.search.policy_iteration import ExactSolver

#: Values and a policy. They are not changed once they have been yielded.
Step = tuple[Floats, Ints]

#: A method's steps: the outset, then the result of each iteration.
Iterates = Iterator[Step]


class InPlace(StoredOperator):
    """Visits the states in their order, on one thread, so that each can use those before it."""

    def run(self, step: Callable[..., Any], *arguments: Any) -> Change:
        return combined(step(block, self.discount, *arguments) for block in self.blocks)


def greedy(model: StoredOperator, values: Floats) -> Ints:
    """π(s) = the first a that maximises Q(s, a)."""
    policy = np.full(len(values), -1)
    model.backup(values, np.empty(len(values)), policy)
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
    model = StoredOperator(problem)
    if len(policy) <= tuning.EXACT_STATES:
        return ExactSolver(Goal()).evaluate(model, guess, policy, 0.0)
    search = Search(model, Goal())
    values = search.evaluate(model, guess, policy, 0.0)
    return search.evaluate(model, values, policy, rounding_level(model, values, policy) / 8)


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
