"""`solve` and `evaluate`: the tuned path, for discounted and total reward."""

from collections.abc import Mapping
from typing import Any, overload

from mdpkit.errors import ModelError
from mdpkit.models.held import held_if_timed, policy_for
from mdpkit.models.kinds import check_known
from mdpkit.models.mdp import MDP
from mdpkit.models.policies.lottery import lottery_of
from mdpkit.models.timing import refuse_timing
from mdpkit.models.unstored import Model, UnstoredMDP
from mdpkit.planning.asked import as_asked
from mdpkit.planning.average import evaluate_average, solve_average
from mdpkit.planning.bellman.kinds import following, from_stored, unstored_operator
from mdpkit.planning.bellman.problem import Answer, Problem
from mdpkit.planning.bellman.stored import StoredOperator
from mdpkit.planning.first_values import given_values
from mdpkit.planning.goal import Goal
from mdpkit.planning.horizon.evaluate import evaluate_horizon
from mdpkit.planning.horizon.solve import solve_horizon
from mdpkit.planning.large.checkpoints import Checkpoint
from mdpkit.planning.large.digests import digest_of
from mdpkit.planning.large.sweeping import solve_by_sweeps
from mdpkit.planning.large.unstored import check_room, optimise_unstored
from mdpkit.planning.limits.objectives import Sums
from mdpkit.planning.limits.solution import LimitedSolution
from mdpkit.planning.limits.solve import solve_limited
from mdpkit.planning.logit.solve import LogitSolution, solve_logit
from mdpkit.planning.lotteries import drawn
from mdpkit.planning.objectives.sums import best_sum, optimise_sum, policy_sum
from mdpkit.planning.refusals import checked
from mdpkit.planning.solutions import Evaluation, Solution
from mdpkit.runtime.files import PathLike
from mdpkit.runtime.ranks import Ranks


def _stored(mdp: MDP, goal: Goal, initial: Any, checkpoint: Checkpoint | None) -> Answer:
    values = None if initial is None else given_values(mdp, initial)
    if not checkpoint:
        return best_sum(mdp, goal, values)
    problem = Problem.of(mdp)
    saved, goal.keep = checkpoint.open(mdp, digest_of(StoredOperator(problem))), checkpoint.offer
    answer = optimise_sum(mdp, problem, goal, values if saved is None else saved)
    checkpoint.write(answer.values)
    return answer


def _unstored(mdp: UnstoredMDP, goal: Goal, initial: Any, checkpoint: Checkpoint | None) -> Answer:
    """Sweep, unless a stored copy is quicker, or is needed for its graph or its finer bounds."""
    stored = mdp.last_resort if mdp.discount == 1 else None if checkpoint else mdp.if_small
    if stored is None:
        check_room(mdp)
        answer = optimise_unstored(mdp, unstored_operator(mdp), goal, initial, checkpoint)
        if answer.is_met or goal.exhausted() or (stored := mdp.last_resort) is None:
            return answer
        initial = checkpoint = goal.keep = None
    return from_stored(mdp, stored, _stored(stored, goal, initial, checkpoint))


def _answer(mdp: Any, goal: Goal, initial: Any, comm: Any, checkpoint: Checkpoint | None) -> Answer:
    """Solve in whichever way the model is held."""
    if comm is None:
        check_known(mdp)
        return (_stored if isinstance(mdp, MDP) else _unstored)(mdp, goal, initial, checkpoint)
    with (ranks := Ranks(comm)).together():
        check_known(mdp)
        sizes = {"states": len(mdp.states), "actions": len(mdp.action_labels)}
        ranks.agree(sizes | {"discount": mdp.discount, "minimize": mdp.minimize}, "model")
        given = {"checkpoint": checkpoint is not None, "initial": initial is not None}
        limits = {name: getattr(goal, name) for name in ("tol", "time_limit", "max_iterations")}
        ranks.agree(given | limits, "settings")
        return solve_by_sweeps(mdp, goal, initial, ranks, checkpoint)


@overload
def solve(mdp: Model, *, temperature: float, **settings: Any) -> LogitSolution: ...
@overload
def solve(mdp: Model, *, limits: None = ..., **settings: Any) -> Solution: ...
@overload
def solve(mdp: Model, *, limits: Mapping[str, Any], **settings: Any) -> LimitedSolution: ...
def solve(  # type: ignore[misc]
    mdp: Model,
    *,
    tol: float | None = None,
    initial: Any = None,
    time_limit: float | None = None,
    max_iterations: int | None = None,
    checkpoint: PathLike | None = None,
    checkpoint_every: float = 60.0,
    comm: Any = None,
    limits: Mapping[str, Any] | None = None,
    temperature: float | None = None,
) -> Solution | LimitedSolution | LogitSolution:
    """Find the optimal values and a policy that earns them, with a true error bound.

    Solves V*(s) = max_a [r(s, a) + γ Σ_t p(t | s, a) V*(t)] (Bellman 1957). With a discount of 1
    the objective is the total reward. The method is chosen from how the model behaves.

    Parameters
    ----------
    mdp : MDP, ComputedMDP or FactoredMDP
    tol : float, optional
        The absolute error bound to reach. By default each state's error is at most 1e-8 of its own
        scale: what the policy collects from there when every reward counts by its size.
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
    limits : mapping, optional
        For some of the model's measures, the most that they may add up to from the start, or
        (low, high) with None for no limit. The result is then a `LimitedSolution`.
    temperature : float, optional
        Choose at random, by the logit rule: V(s) = T log Σ_a exp(Q(s, a) / T). The result is then
        a `LogitSolution`.

    Raises
    ------
    PrecisionError
        If the tolerance cannot be certified: values overflow, or a large model needs more digits
        than float64 has.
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
    if asked := getattr(mdp, "objective", None):
        given = {"tol": tol, "initial": initial, "time_limit": time_limit, "limits": limits}
        given |= {"max_iterations": max_iterations, "checkpoint": checkpoint, "comm": comm}
        given |= {"temperature": temperature}
        return as_asked(solve_horizon if asked == "horizon" else solve_average, mdp, **given)  # type: ignore[no-any-return]
    goal = Goal(tol, time_limit, max_iterations)
    if temperature is not None:
        if not (limits is checkpoint is comm is None):
            raise ModelError("temperature= goes with neither limits=, checkpoint= nor comm=.")
        return solve_logit(mdp, temperature, goal, initial)
    if checkpoint is not None or comm is not None:
        refuse_timing(mdp, "A solve with checkpoint= or comm=", "Leave that out.")
        if limits is not None:
            raise ModelError("limits= goes with neither checkpoint= nor comm=.")
    if limits is not None:
        objective = Sums(mdp, evaluate)
        objective.initial = None if initial is None else given_values(mdp, initial)
        return solve_limited(objective, limits, goal)
    mdp = held_if_timed(mdp)
    file = None if checkpoint is None else Checkpoint(checkpoint, checkpoint_every)
    answer = _answer(mdp, goal, initial, comm, file)
    return checked(Solution.of(mdp, answer, goal), answer, goal)


def evaluate(
    mdp: Model,
    policy: Any = None,
    *,
    tol: float | None = None,
    initial: Any = None,
    time_limit: float | None = None,
) -> Evaluation:
    """Find the value of a policy in every state, with a true error bound.

    Solves V(s) = Σ_a π(a | s) [r(s, a) + γ Σ_t p(t | s, a) V(t)].

    Parameters
    ----------
    mdp : MDP, ComputedMDP or FactoredMDP
    policy : Policy or mapping
        Anything that `Policy` accepts. For a `Lottery`, the result is a `LotteryEvaluation`.
    tol, initial, time_limit
        As for `solve`.

    Examples
    --------
    >>> rows = [("s", "stay", "s", 1, 1), ("s", "quit", "end", 1, 8)]
    >>> evaluate(MDP.from_rows(rows, discount=0.9), {"s": "quit"}).value("s")
    8.0
    """
    if asked := getattr(mdp, "objective", None):
        method: Any = evaluate_horizon if asked == "horizon" else evaluate_average
        return as_asked(method, mdp, policy, tol=tol, initial=initial, time_limit=time_limit)  # type: ignore[no-any-return]
    if lottery := lottery_of(policy):
        settings = {"tol": tol, "initial": initial, "time_limit": time_limit}
        return drawn(lottery, lambda one: evaluate(mdp, one, **settings))  # type: ignore[no-any-return]
    goal, policy = Goal(tol, time_limit), policy_for(mdp, policy)
    mdp, answer = policy.mdp, None
    if isinstance(mdp, UnstoredMDP) and mdp.discount < 1 and not mdp.if_small:
        check_room(mdp)
        answer = optimise_unstored(mdp, following(policy), goal, initial)
        if not (answer.is_met or goal.exhausted()) and mdp.last_resort:
            answer = None
    if answer is None:
        values = None if initial is None else given_values(mdp, initial)
        answer = policy_sum(policy, goal, values)
    return checked(Evaluation.of(mdp, answer, goal, policy), answer, goal)
