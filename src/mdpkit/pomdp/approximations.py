"""Two quick, optimistic approximations, each with one vector per action."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from mdpkit.errors import ConvergenceError, PrecisionError
from mdpkit.models.hidden.pomdp import POMDP
from mdpkit.models.policies.policy import Policy
from mdpkit.models.rows import Floats, Ints, frozen
from mdpkit.models.settings import real
from mdpkit.planning.solve import evaluate, solve
from mdpkit.pomdp.dynamics import check_solvable, dynamics_of, penalised
from mdpkit.pomdp.first_bounds import informed_vectors
from mdpkit.pomdp.policy import BeliefPolicy


def _policy(pomdp: POMDP, live_vectors: Floats) -> BeliefPolicy:
    vectors = np.tile(pomdp.mdp.final_values, (len(pomdp.actions), 1))
    vectors[:, ~pomdp.mdp.is_terminal] = live_vectors
    # This allows for the rounding of α·b.
    vectors += np.abs(vectors) * (len(pomdp.states) + 4) * 2.0**-51
    vectors[(pomdp.pair_table < 0).T & ~pomdp.mdp.is_terminal] = -np.inf
    return BeliefPolicy(pomdp, frozen(vectors, float), (), 0.0)


def _best_effort(solver: Callable[..., Any], *arguments: Any, seconds: float) -> Any:
    """Return an MDP solver's result, or the best that it had when it gave up."""
    try:
        return solver(*arguments, time_limit=max(seconds, 1e-3) if seconds < math.inf else None)
    except (ConvergenceError, PrecisionError) as error:
        return error.partial


def guess_informed(pomdp: POMDP, states: Ints, seconds: float) -> Floats:
    """Return the underlying MDP's Q(a, s) for some states, with costs negated."""
    solution = _best_effort(solve, pomdp.mdp, seconds=seconds)
    return pomdp.mdp.sign * solution.q_values[pomdp.pair_table[states].T]


def guess_blind(pomdp: POMDP, states: Ints, seconds: float) -> Floats:
    """Return the value of repeating each action for ever, with costs negated."""
    mdp, share = pomdp.mdp, seconds / len(pomdp.actions)
    table, first = pomdp.pair_table.T, mdp.rows.first_pair[:-1]
    table = np.where((table < 0) & ~mdp.is_terminal, first, table)
    policies = (Policy.from_choices(mdp, pairs) for pairs in table)
    results = (_best_effort(evaluate, mdp, policy, seconds=share) for policy in policies)
    return mdp.sign * np.array([result.values[states] for result in results])


def qmdp(pomdp: POMDP) -> BeliefPolicy:
    """Act as if the state will be seen from the next step on (Littman, Cassandra, Kaelbling 1995).

    The value of a belief is max_a Σₛ b(s) Q(s, a), with Q from the underlying MDP. It is a true
    upper bound on the optimal reward (a lower bound on the cost), and not what the policy earns:
    the policy sees no gain in information.

    Examples
    --------
    >>> import mdpkit as mk
    >>> round(qmdp(mk.problems.tiger()).value(), 6)
    189.0
    """
    check_solvable(pomdp)
    mdp, solution = pomdp.mdp, solve(pomdp.mdp)
    pairs = pomdp.pair_table[~mdp.is_terminal].T
    sizes = np.abs(mdp.rows.rewards[pairs]) + np.abs(solution.values).max()
    errors = solution.error_bound + sizes * (np.diff(mdp.rows.first_outcome)[pairs] + 8) * 2.0**-51
    return _policy(pomdp, mdp.sign * solution.q_values[pairs] + errors)


def fast_informed_bound(pomdp: POMDP, *, tol: float = 1e-9) -> BeliefPolicy:
    """Act as if each state will be seen one step late (Hauskrecht 2000).

    The value of a belief is max_a Σₛ b(s) Q(s, a), where

        Q(s, a) = r(s, a) + γ Σₒ max_a' Σₜ P(t | s, a) O(o | a, t) Q(t, a').

    It is a true bound, between the optimal value and that of `qmdp`.

    Parameters
    ----------
    pomdp : POMDP
    tol : float
        How near to that fixed point to go, if rounding allows.

    Examples
    --------
    >>> import mdpkit as mk
    >>> round(fast_informed_bound(mk.problems.tiger()).value(), 4)
    87.1795
    """
    check_solvable(pomdp)
    states = np.flatnonzero(~pomdp.mdp.is_terminal)
    model = penalised(dynamics_of(pomdp, states), None)
    guess = partial(guess_informed, pomdp, states)
    return _policy(pomdp, informed_vectors(model, real("tol", tol, 0), math.inf, guess))
