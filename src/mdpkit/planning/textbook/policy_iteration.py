"""Policy iteration: Howard's, the book's box, modified, and over ε-soft policies."""

from typing import Any

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.models.mdp import MDP
from mdpkit.models.policies.policy import Policy
from mdpkit.models.rows import Floats, Ints
from mdpkit.models.settings import probability, real, whole
from mdpkit.planning.bellman.problem import Problem
from mdpkit.planning.bellman.stored import StoredOperator
from mdpkit.planning.solve import evaluate
from mdpkit.planning.textbook.driver import Limits, Stall, run
from mdpkit.planning.textbook.history import WatchedSolution
from mdpkit.planning.textbook.steps import InPlace, Iterates, improved, policy_values
from mdpkit.planning.textbook.task import Task
from mdpkit.runtime import progress


def howard(problem: Problem, values: Floats, policy: Ints) -> Iterates:
    """Evaluate exactly and improve, until a policy comes back: with ties too, that must happen."""
    yield values, policy
    tried = set()
    while (key := hash(policy.tobytes())) not in tried:
        tried.add(key)
        values = policy_values(problem, policy, values)
        policy = improved(problem, values, policy)
        yield values, policy


def _modified(problem: Problem, values: Floats, policy: Ints, sweeps: int) -> Iterates:
    model = StoredOperator(problem)
    while True:
        yield values, policy
        for _ in range(sweeps):
            old, values = values, np.empty(len(values))
            model.follow(old, values, policy)
        policy = improved(problem, values, policy)


def _box(
    problem: Problem, values: Floats, policy: Ints, threshold: float, limits: Limits
) -> Iterates:
    model, is_stable = InPlace(problem), False
    yield values, policy
    while not is_stable and not limits.gave_up:
        values, stall = values.copy(), Stall()
        for sweep in range(int(limits.most)):
            change = model.follow(values, values, policy)
            progress.report("Policy evaluation", sweep + 1, note=f"Δ {change.largest:.1e}")
            if change.largest < threshold or stall.at(change.largest, change.size):
                break
        else:
            limits.gave_up = True
        old, policy = policy, improved(problem, values, policy)
        is_stable = np.array_equal(policy, old)
        yield values, policy


def policy_iteration(
    mdp: MDP,
    *,
    evaluation_sweeps: int | None = None,
    epsilon_soft: float = 0.0,
    initial: Any = None,
    initial_policy: Any = None,
    threshold: float | None = None,
    sweeps: int | None = None,
    tol: float | None = None,
    max_iterations: int | None = None,
    history: bool = False,
) -> WatchedSolution:
    """Find the optimum by evaluating and improving a policy in turn (Howard 1960).

    An iteration sets v ← V^π, and then π(s) ← argmax_a [r(s, a) + γ Σ_t p(t | s, a) v(t)]. A state
    keeps its action on a tie, so the method ends (Sutton and Barto, section 4.3 and exercise 4.4).

    Parameters
    ----------
    mdp : MDP
    evaluation_sweeps : int, optional
        Evaluate by only this many sweeps: modified policy iteration (Puterman, section 6.5).
    epsilon_soft : float
        Find the best policy among those that give each action of a state a probability of at least
        ε/n. Improvement then moves the remaining 1 − ε to the greedy action. The values and the
        bound refer to that optimum.
    initial : float, array, mapping or result, optional
        The first values; 0 by default.
    initial_policy : Policy or mapping, optional
        By default, the policy that is greedy for the first values. A stochastic policy's values
        become the first values. Without a discount, actions that never finish are replaced.
    threshold : float, optional
        Follow the book's box: evaluate by sweeps in place until Δ < θ, and stop once improvement
        leaves the policy as it is.
    sweeps : int, optional
        Stop after at most this many improvements. With this or `threshold`, the result carries
        whatever bound is true at that point.
    tol, max_iterations, history
        As for `value_iteration`. `max_iterations` also limits the sweeps of each evaluation.

    Examples
    --------
    >>> from mdpkit.problems import beam_grid
    >>> round(policy_iteration(beam_grid()).value(1), 6)
    29.07822
    >>> soft = policy_iteration(beam_grid(), epsilon_soft=0.2)
    >>> round(soft.value(1), 6), round(soft.policy[2]["west"], 6)
    (24.761906, 0.85)
    """
    limits = Limits(None, sweeps, tol, max_iterations, ends_itself=threshold is not None)
    first = None if initial_policy is None else Policy.of(mdp, initial_policy)
    if first is not None and not first.is_deterministic:
        initial, first = evaluate(mdp, first), None
    task = Task(mdp, initial, epsilon=probability("epsilon_soft", epsilon_soft))
    values, policy = task.first_values, task.first_policy(task.first_values, first)

    method = "Policy iteration"
    if threshold is not None and evaluation_sweeps is not None:
        raise ModelError("threshold and evaluation_sweeps both say how far to evaluate. Give one.")
    if threshold is not None:
        iterates = _box(task.problem, values, policy, real("threshold", threshold, 0), limits)
    elif evaluation_sweeps is not None:
        method, count = (
            "Modified policy iteration",
            whole("evaluation_sweeps", evaluation_sweeps, 1),
        )
        iterates = _modified(task.problem, values, policy, count)
    else:
        iterates = howard(task.problem, values, policy)
    method += f" over {task.epsilon:g}-soft policies" if task.epsilon else ""
    return run(WatchedSolution, method, task, iterates, limits, history)
