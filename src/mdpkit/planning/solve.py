"""`solve` and `evaluate`: the tuned path, for discounted and total reward."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.models.building.assembly import numbers
from mdpkit.models.computed.model import ComputedMDP
from mdpkit.models.mdp import MDP
from mdpkit.models.policies.policy import Policy
from mdpkit.models.rows import Floats, gather, make_rows, offsets
from mdpkit.planning.bellman.mixing import mixing
from mdpkit.planning.bellman.problem import Answer, Goal, Problem
from mdpkit.planning.engine import optimise
from mdpkit.planning.objectives.total.reduction import optimise_total
from mdpkit.planning.solutions import Evaluation, Solution, checked
from mdpkit.runtime import memory_budget
from mdpkit.runtime.files import PathLike


def initial_values(mdp: MDP, initial: Any) -> Floats:
    """Return first values to maximise from a number, an array, a mapping or an earlier result.

    Terminal states get their final values, whatever is given for them.
    """
    if isinstance(initial, Evaluation):
        known = np.where(np.isfinite(initial.values), initial.values, 0)
        same = initial.mdp.states == mdp.states
        pairs = () if same else zip(initial.mdp.states, known, strict=True)
        initial = known if same else {s: value for s, value in pairs if s in mdp.states}
    values = np.zeros(len(mdp.states))
    if isinstance(initial, Mapping):
        places = [mdp.states.index(state) for state in initial]
        values[places] = numbers(list(initial.values()), "initial values")
    elif initial is not None:
        given = numbers(initial, "initial values")
        if given.shape not in ((), values.shape):
            raise ModelError(
                f"The initial values must have shape {values.shape}, not {given.shape}."
            )
        values[:] = given
    for index in np.flatnonzero(~np.isfinite(values)):
        raise ModelError(f"The initial value of state {mdp.states[int(index)]!r} is not finite.")
    return np.where(mdp.is_terminal, mdp.final_values, mdp.sign * values)


def under_policy(policy: Policy) -> Problem:
    """Return the problem in which each state's one action is to follow the policy."""
    mdp, rows = policy.mdp, policy.mdp.rows
    acting = ~mdp.is_terminal
    used = policy.choices[acting] if policy.is_deterministic else np.flatnonzero(policy.weights)
    if not policy.is_deterministic:
        groups = np.searchsorted(used, np.append(rows.first_pair[:-1][acting], len(rows.rewards)))
        return mixing(mdp, offsets(acting), groups, used, policy.weights[used])
    starts, outcomes = gather(rows.first_outcome, used)
    kept = rows.successors[outcomes], rows.probabilities[outcomes], rows.rewards[used]
    return Problem(make_rows(offsets(acting), starts, *kept), mdp.discount, mdp.final_values)


def answer_to(mdp: MDP, problem: Problem, goal: Goal, initial: Any) -> Answer:
    """Solve a stored model, or the `problem` of following a policy in it."""
    if len(problem.rows.successors) > 1_000_000:
        memory_budget.require(
            (48 if mdp.discount < 1 else 120) * len(mdp.states) + 8 * len(problem.rows.rewards),
            f"Solving this model with {len(mdp.states):,} states",
            "Map it from a file (mmap=True), compute it on the fly, or share it out with MPI.",
        )
    values = None if initial is None else initial_values(mdp, initial)
    if mdp.discount == 1:
        return optimise_total(mdp, problem, goal, values)
    return optimise(problem, goal, values)


def solve(
    mdp: MDP | ComputedMDP,
    *,
    tol: float | None = None,
    initial: Any = None,
    time_limit: float | None = None,
    max_iterations: int | None = None,
    checkpoint: PathLike | None = None,
    checkpoint_every: float = 60.0,
    comm: Any = None,
) -> Solution:
    """Find the optimal values and a policy that earns them, with a true error bound.

    Solves V*(s) = max_a [r(s, a) + γ Σ_t p(t | s, a) V*(t)] (Bellman 1957). With a discount of 1
    the objective is the total reward. The method is chosen from how the model behaves.

    Parameters
    ----------
    mdp : MDP or ComputedMDP
    tol : float, optional
        The absolute error bound to reach. By default it is 1e-8 of the largest value, and models of
        up to 1,200 states are solved to rounding level.
    initial : Solution, array or mapping, optional
        A first guess, such as the solution of a similar model. It changes only the time taken.
    time_limit : float, optional
        Seconds after which to give up.
    max_iterations : int, optional
        Policy improvements after which to give up.
    checkpoint : str or path, optional
        A file in which to save progress, and from which to resume if it exists.
    checkpoint_every : float
        The seconds between checkpoints.
    comm : mpi4py.MPI.Comm, optional
        Share the states among these ranks. Each must make the same call, and gets the same result.

    Raises
    ------
    PrecisionError
        If float64 cannot certify the tolerance.
    ConvergenceError
        If a limit is hit first. Both errors carry the best result as ``partial``.
    UndefinedValueError
        If a total reward has no value.

    Examples
    --------
    >>> rows = [("s", "stay", "s", 1, 1), ("s", "quit", "end", 1, 8)]
    >>> solution = solve(MDP.from_rows(rows, discount=0.9))
    >>> solution.action("s"), round(solution.value("s"), 9)
    ('stay', 10.0)
    """
    if not isinstance(mdp, MDP) or comm is not None or checkpoint is not None:
        from mdpkit.planning.large.solve import solve_large

        limits = tol, time_limit, max_iterations
        return solve_large(mdp, limits, initial, comm, checkpoint, checkpoint_every)
    goal = Goal(tol, time_limit, max_iterations)
    return checked(Solution.of(mdp, answer_to(mdp, Problem.of(mdp), goal, initial)), goal)


def evaluate(
    mdp: MDP | ComputedMDP,
    policy: Any,
    *,
    tol: float | None = None,
    initial: Any = None,
    time_limit: float | None = None,
) -> Evaluation:
    """Find the value of a policy in every state, with a true error bound.

    Solves V(s) = Σ_a π(a | s) [r(s, a) + γ Σ_t p(t | s, a) V(t)].

    Parameters
    ----------
    mdp : MDP or ComputedMDP
    policy : Policy or mapping
        Anything that `Policy` accepts.
    tol, initial, time_limit
        As for `solve`.

    Examples
    --------
    >>> rows = [("s", "stay", "s", 1, 1), ("s", "quit", "end", 1, 8)]
    >>> evaluate(MDP.from_rows(rows, discount=0.9), {"s": "quit"}).value("s")
    8.0
    """
    if not isinstance(mdp, MDP):
        from mdpkit.planning.large.solve import evaluate_computed

        return evaluate_computed(mdp, policy, (tol, time_limit), initial)
    goal, policy = Goal(tol, time_limit), Policy.of(mdp, policy)
    answer = answer_to(mdp, under_policy(policy), goal, initial)
    return checked(Evaluation.of(mdp, answer, policy), goal)
