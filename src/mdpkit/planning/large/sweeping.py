"""Solving a stored or computed model across MPI ranks."""

from typing import Any

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.models.computed.model import ComputedMDP
from mdpkit.models.mdp import MDP
from mdpkit.models.rows import Floats, Ints
from mdpkit.planning.bellman.cheapest import operator_for
from mdpkit.planning.bellman.computed import ComputedOperator
from mdpkit.planning.bellman.distributed import DistributedOperator
from mdpkit.planning.bellman.operator import Operator
from mdpkit.planning.bellman.problem import Answer, Problem
from mdpkit.planning.first_values import given_values
from mdpkit.planning.goal import Goal
from mdpkit.planning.large.checkpoints import Checkpoint
from mdpkit.planning.large.digests import digest_of, model_digest
from mdpkit.planning.methods.iteration import iterate
from mdpkit.planning.objectives.dead_ends import has_dead_ends
from mdpkit.runtime import memory_budget
from mdpkit.runtime.ranks import Ranks

#: Three vectors of values, the choices and the errors.
BYTES_PER_STATE = 42


def _check_sweepable(mdp: Any) -> None:
    if not isinstance(mdp, MDP | ComputedMDP):
        raise ModelError(
            f"MPI ranks cannot share a {type(mdp).__name__}. Solve it in one process, which uses "
            "all cores, or share model.stored()."
        )
    if mdp.discount == 1:
        raise ModelError(
            "Across MPI ranks the discount must be below 1. Find a total reward in one process."
        )
    memory_budget.require(
        BYTES_PER_STATE * len(mdp.states),
        f"Solving a model with {len(mdp.states):,} states",
        "Use fewer states, or learn with features=, which needs no memory for each.",
    )


def _own_part(mdp: MDP | ComputedMDP, ranks: Ranks) -> tuple[Any, list[int], int]:
    """Return this rank's operator, every rank's states, and the pair that its own count from."""
    n, rank = len(mdp.states), ranks.rank
    if isinstance(mdp, MDP):
        bounds = mdp.rows.cuts(ranks.size)
        ranks.agree(bounds, "model, and so the same division of its states")
        rows = mdp.rows.part(bounds[rank], bounds[rank + 1])
        if has_dead_ends(rows):
            raise ModelError("This model has dead ends, which pay −inf. Solve it in one process.")
        own = operator_for(Problem(rows, mdp.discount, mdp.final_values))
        return own, bounds, int(mdp.rows.first_pair[bounds[rank]])
    if ranks.size == 1:
        return ComputedOperator(mdp), [0, n], 0
    equal = range(n * rank // ranks.size, n * (rank + 1) // ranks.size)
    edges, sizes = zip(*ranks.gather(mdp.sampled_sizes(equal, 256)), strict=True)
    places = np.concatenate([[0], *(part[1:] for part in edges)])
    work = np.append(0, np.cumsum(np.concatenate(sizes))) + 4 * len(mdp.action_labels) * places
    cuts = np.interp(np.linspace(0, work[-1], ranks.size + 1), work, places).round().astype(int)
    return ComputedOperator(mdp, range(cuts[rank], cuts[rank + 1])), cuts.tolist(), 0


def _resumed(mdp: Any, own: Any, ranks: Ranks, checkpoint: Checkpoint) -> Floats | None:
    """Open the checkpoint on rank 0, and give every rank its values."""
    n, checksum = len(mdp.states), sum(ranks.gather(digest_of(own)))
    values = checkpoint.open(mdp, checksum) if ranks.rank == 0 else None
    if not ranks.gather(values is not None)[0]:
        return None
    values = np.empty(n) if values is None else values
    ranks.share(values, [0] + [n] * ranks.size, None)
    return values


def _iterated(model: Operator, goal: Goal, values: Floats, choices: Ints) -> Answer:
    goal.using("modified policy iteration")
    np.copyto(values, model.final_values, where=choices < 0)
    with np.errstate(all="ignore"):
        return iterate(model, goal, values, choices)


def solve_by_sweeps(
    mdp: Any, goal: Goal, initial: Any, ranks: Ranks, checkpoint: Checkpoint | None
) -> Answer:
    """Solve a model, of which this rank reads or computes only its own states."""
    _check_sweepable(mdp)
    n, (own, bounds, first_pair) = len(mdp.states), _own_part(mdp, ranks)
    if ranks.size > 1:
        ranks.agree(model_digest(mdp), "rewards and transitions, and so the same checksum")
    guess = _resumed(mdp, own, ranks, checkpoint) if checkpoint else None
    initial = initial if guess is None else None
    model = DistributedOperator(own, ranks, bounds, goal)
    choices, values = np.full(n, -1), np.empty(n)
    # This first backup also shows every rank which states are terminal.
    model.backup(np.array(mdp.final_values) if guess is None else guess, values, choices)
    del guess
    ranks.share(choices, bounds, None)
    if isinstance(mdp, ComputedMDP):
        vars(mdp).setdefault("is_terminal", choices < 0)
    if initial is not None:
        model.backup(given_values(mdp, initial), values, choices)
    goal.keep = checkpoint.offer if checkpoint and ranks.rank == 0 else None
    answer = _iterated(model, goal, values, choices)
    if checkpoint and ranks.rank == 0:
        checkpoint.write(answer.values)
    np.add(answer.choices, first_pair, out=answer.choices, where=answer.choices >= 0)
    ranks.share(answer.choices, bounds, None)
    return answer
