"""`solve` and `evaluate` for computed models, across MPI ranks, and with checkpoints."""

from typing import Any, TypeVar

import numpy as np

from mdpkit.errors import ConvergenceError, ModelError
from mdpkit.models.computed.model import ComputedMDP
from mdpkit.models.kinds import check_known
from mdpkit.models.mdp import MDP
from mdpkit.models.policies.computed import ComputedPolicy
from mdpkit.models.policies.policy import Policy
from mdpkit.models.rows import Floats, Ints
from mdpkit.planning.bellman.problem import Answer, Goal, Problem, scale_of
from mdpkit.planning.large.checkpoints import Checkpoint, stored_digest
from mdpkit.planning.large.computed import ComputedSweeper, PolicySweeper
from mdpkit.planning.large.search import SharedGoal, SharedSweeper, search
from mdpkit.planning.search.modified_policy_iteration import sweeper_for
from mdpkit.planning.solutions import Evaluation, Solution, check_bound, checked, rounded_up
from mdpkit.planning.solve import answer_to, initial_values, under_policy
from mdpkit.runtime import memory_budget
from mdpkit.runtime.files import PathLike
from mdpkit.runtime.ranks import Ranks

R = TypeVar("R", bound=Evaluation)

#: Three vectors of values, the choices and the errors.
BYTES_PER_STATE = 42

_LIMITS = "tol", "time_limit", "max_iterations"


def _check_sweepable(mdp: MDP | ComputedMDP, ranks: Ranks) -> None:
    if mdp.discount == 1:
        raise ModelError(
            "Across MPI ranks the discount must be below 1. Find a total reward in one process."
            if ranks.comm is not None
            else "Sweeps of a computed model need a discount below 1. For a total reward, use "
            "solve_horizon, or solve model.stored()."
        )
    memory_budget.require(
        BYTES_PER_STATE * len(mdp.states),
        f"Solving a model with {len(mdp.states):,} states",
        "Use fewer states, or learn with features=, which needs no memory for each.",
    )


def _own_part(mdp: MDP | ComputedMDP, ranks: Ranks) -> tuple[Any, list[int], int]:
    """Return this rank's sweeper, every rank's states, and the pair that its own count from."""
    n, rank = len(mdp.states), ranks.rank
    if isinstance(mdp, MDP):
        bounds = mdp.rows.cuts(ranks.size)
        ranks.agree(bounds, "model, and so the same division of its states")
        rows = mdp.rows.part(bounds[rank], bounds[rank + 1])
        sweeper = sweeper_for(Problem(rows, mdp.discount, mdp.final_values))
        return sweeper, bounds, int(mdp.rows.first_pair[bounds[rank]])
    if ranks.size == 1:
        return ComputedSweeper(mdp), [0, n], 0
    equal = range(n * rank // ranks.size, n * (rank + 1) // ranks.size)
    edges, sizes = zip(*ranks.gather(mdp.sampled_sizes(equal, 256)), strict=True)
    places = np.concatenate([[0], *(part[1:] for part in edges)])
    work = np.append(0, np.cumsum(np.concatenate(sizes))) + 4 * len(mdp.action_labels) * places
    cuts = np.interp(np.linspace(0, work[-1], ranks.size + 1), work, places).round().astype(int)
    return ComputedSweeper(mdp, range(cuts[rank], cuts[rank + 1])), cuts.tolist(), 0


def _resumed(mdp: Any, own: Any, ranks: Ranks, checkpoint: Checkpoint) -> Floats | None:
    """Open the checkpoint on rank 0, and give every rank its values."""
    n, stored = len(mdp.states), isinstance(mdp, MDP)
    checksum = sum(ranks.gather(stored_digest(own.problem.rows) if stored else own.digest()))
    values = checkpoint.open(mdp, checksum) if ranks.rank == 0 else None
    if not ranks.gather(values is not None)[0]:
        return None
    values = np.empty(n) if values is None else values
    ranks.share(values, [0] + [n] * ranks.size, None)
    return values


def _answer(mdp: Any, sweeper: SharedSweeper, values: Floats, choices: Ints) -> Answer:
    terminal = mdp.is_terminal
    np.copyto(values, mdp.final_values, where=terminal)
    with np.errstate(all="ignore"):
        values, bound = search(sweeper, values, choices)
    np.copyto(values, mdp.final_values, where=terminal)
    return Answer(values, choices, np.where(terminal, 0, bound), sweeper.goal.iterations)


def _checked(result: R, goal: SharedGoal) -> R:
    values = result.values
    scale = max(values.max(), -values.min()) if result.error_bound < np.inf else 0.0
    if goal.needed and not result.error_bound <= goal.target(scale):
        raise ConvergenceError(
            f"This model mixes too slowly for sweeps: the error bound is "
            f"{rounded_up(result.error_bound)}, and it would take about {goal.needed:.0e} of them "
            "to finish. Solve it stored and in one process, where other methods apply "
            "(model.stored() for a computed model), or set time_limit= (--time-limit) to go on. "
            "The best result is this error's .partial.",
            result,
        )
    check_bound(result.error_bound, scale, goal, result)
    return result


def _by_sweeps(
    mdp: Any, goal: SharedGoal, initial: Any, ranks: Ranks, checkpoint: Checkpoint | None
) -> Solution:
    _check_sweepable(mdp, ranks)
    n, (own, bounds, first_pair) = len(mdp.states), _own_part(mdp, ranks)
    guess = _resumed(mdp, own, ranks, checkpoint) if checkpoint else None
    initial = initial if guess is None else None
    sweeper, choices, values = SharedSweeper(own, ranks, bounds, goal), np.full(n, -1), np.empty(n)
    # This first backup also finds a computed model's terminal states.
    sweeper.backup(np.array(mdp.final_values) if guess is None else guess, values, choices)
    del guess
    if isinstance(mdp, ComputedMDP):
        ranks.share(terminal := choices < 0, bounds, None)
        vars(mdp).setdefault("is_terminal", terminal)
    if initial is not None:
        sweeper.backup(initial_values(mdp, initial), values, choices)
    sweeper.checkpoint = checkpoint if ranks.rank == 0 else None
    answer = _answer(mdp, sweeper, values, choices)
    if sweeper.checkpoint:
        sweeper.checkpoint.write(answer.values)
    np.add(choices, first_pair, out=choices, where=choices >= 0)
    ranks.share(choices, bounds, None)
    return Solution.of(mdp, answer)


def _with_checkpoints(mdp: MDP, goal: Goal, initial: Any, checkpoint: Checkpoint) -> Solution:
    values, goal.keep = checkpoint.open(mdp, stored_digest(mdp.rows)), checkpoint.offer
    answer = answer_to(mdp, Problem.of(mdp), goal, initial if values is None else mdp.sign * values)
    checkpoint.write(answer.values)
    return checked(Solution.of(mdp, answer), goal)


def _by_storing(mdp: ComputedMDP, small: MDP, goal: Goal, initial: Any) -> Solution:
    answer = answer_to(small, Problem.of(small), goal, initial)
    acting, choices = np.flatnonzero(answer.choices >= 0), np.full(len(mdp.states), -1)
    choices[acting] = acting * len(mdp.action_labels) + small.pair_actions[answer.choices[acting]]
    solution = Solution.of(mdp, answer._replace(choices=choices))
    check_bound(solution.error_bound, scale_of(small.rows, *answer[:2]), goal, solution)
    return solution


def solve_large(
    mdp: Any, limits: tuple[Any, ...], initial: Any, comm: Any, path: PathLike | None, every: float
) -> Solution:
    """Do what `solve` does, where the model is computed or `comm` or a checkpoint is given."""
    with (ranks := Ranks(comm)).together():
        check_known(mdp)
        goal, checkpoint = SharedGoal(*limits), None if path is None else Checkpoint(path, every)
        sizes = {"states": len(mdp.states), "actions": len(mdp.action_labels)}
        ranks.agree(sizes | {"discount": mdp.discount, "minimize": mdp.minimize}, "model")
        given = {"checkpoint": path is not None, "initial": initial is not None}
        ranks.agree(given | dict(zip(_LIMITS, limits, strict=True)), "settings")
        if comm is None and isinstance(mdp, MDP) and checkpoint:
            return _with_checkpoints(mdp, Goal(*limits), initial, checkpoint)
        if comm is None and not checkpoint and (small := mdp.if_small):
            return _by_storing(mdp, small, Goal(*limits), initial)
        solution = _by_sweeps(mdp, goal, initial, ranks, checkpoint)
    return _checked(solution, goal)


def _on_stored(policy: ComputedPolicy, small: MDP) -> Policy:
    pairs = small.rows.pair_states() * len(small.action_labels) + small.pair_actions
    if not policy.is_deterministic:
        return Policy.from_weights(small, policy.weights_in(small.rows, pairs))
    for pair in np.setdiff1d(policy.choices[policy.choices >= 0], pairs)[:1].tolist():
        small.pair(pair // len(small.action_labels), policy.mdp.action_of(pair))
    rows = np.searchsorted(pairs, policy.choices)
    return Policy.from_choices(small, np.where(policy.choices < 0, -1, rows))


def evaluate_computed(mdp: Any, rule: Any, limits: tuple[Any, ...], initial: Any) -> Evaluation:
    """Do what `evaluate` does, for a computed model."""
    policy: Any = Policy.of(mdp, rule)
    if small := mdp.if_small:
        plain = Goal(*limits)
        problem = under_policy(_on_stored(policy, small))
        answer = answer_to(small, problem, plain, initial)
        result = Evaluation.of(mdp, answer, policy)
        check_bound(result.error_bound, scale_of(problem.rows, *answer[:2]), plain, result)
        return result
    _check_sweepable(mdp, ranks := Ranks())
    n, goal = len(mdp.states), SharedGoal(*limits)
    sweeper = SharedSweeper(PolicySweeper(policy), ranks, [0, n], goal)
    choices = policy.choices.copy() if policy.is_deterministic else np.empty(0, np.int64)
    answer = _answer(mdp, sweeper, initial_values(mdp, initial), choices)
    return _checked(Evaluation.of(mdp, answer, policy), goal)
