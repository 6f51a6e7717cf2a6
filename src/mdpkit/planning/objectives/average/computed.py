"""The average reward of a computed model, from stored models with a few of its actions.

Each round solves the model that has the last policy's rows and the rows that would improve on it.
One sweep of the whole then bounds every gain by the largest entry of Th − h (Odoni 1969).
"""

import numpy as np

from mdpkit.models.computed.blocks import Block
from mdpkit.models.computed.model import ComputedMDP
from mdpkit.models.rows import Flags, Floats, Ints
from mdpkit.planning.bellman.computed import ComputedOperator
from mdpkit.planning.bellman.operator import Sweep
from mdpkit.planning.bellman.policies import joined, with_pairs
from mdpkit.planning.bellman.problem import Answer, Problem
from mdpkit.planning.bellman.residuals import residuals
from mdpkit.planning.bounds.scales import are_within
from mdpkit.planning.goal import Goal
from mdpkit.planning.objectives.average.multichain import optimise_average
from mdpkit.runtime import memory_budget
from mdpkit.runtime.rounding import EPSILON, ROUND_UP


def _promising(
    model: ComputedOperator, answer: Answer, biases: Floats, tie: float
) -> tuple[Problem, Ints]:
    """Return the rows of the policy and of the actions that are best for it, and their pairs."""
    gains, policy = answer[:2]

    def select(block: Block, part: Problem) -> tuple[Problem, Ints]:
        rows, owners = part.rows, part.rows.pair_states()
        pairs, counts = block.pairs[: len(owners)], np.diff(rows.first_pair)

        def near_best(scores: Floats) -> Flags:
            best = np.maximum.reduceat(scores, rows.first_pair[:-1][counts > 0])
            return scores >= np.repeat(best, counts[counts > 0]) - tie

        keeps_gain = near_best(residuals(part.paying(np.zeros(len(pairs)), gains), gains)[0])
        deltas = np.where(keeps_gain, residuals(part, biases)[0], -np.inf)
        kept = np.flatnonzero(near_best(deltas) | (pairs == policy[owners]))
        return with_pairs(part, kept), pairs[kept]

    parts, pairs = zip(*model.each(select), strict=True)
    size = sum(len(part.rows.successors) for part in parts)
    memory_budget.require(
        model.bytes_for(size),
        f"Storing the best actions' transitions in {len(gains):,} states",
        "Use solve with a discount near 1.",
    )
    return joined(parts), np.concatenate(pairs)


def optimise_computed_average(mdp: ComputedMDP, goal: Goal) -> tuple[Answer, Floats, bool] | None:
    """Do what `optimise_average` does; return None unless one gain is proved for all states."""
    model, zeros = ComputedOperator(mdp.replace(discount=1)), np.zeros(len(mdp.states))
    memory_budget.require(
        model.bytes_for(len(zeros)),
        f"The average reward of {len(zeros):,} states",
        "Use solve with a discount near 1.",
    )
    choices = np.full(len(zeros), -1)
    model.applied(Sweep.BACKUP, zeros, choices)
    problem, pairs, tried = model.rows_of_policy(choices), choices[choices >= 0], set()
    goal.using("the best actions, stored")
    while True:
        tried.add(hash(pairs.tobytes()))
        with goal.finer(4):
            answer, biases, is_best = optimise_average(problem, goal)
        answer = answer._replace(choices=np.append(pairs, -1)[answer.choices])
        if goal.exhausted() or not np.isfinite(biases).all():
            break
        known = pairs
        problem, pairs = _promising(model, answer, biases, 2 * float(answer.errors.max()))
        if hash(pairs.tobytes()) in tried or np.isin(pairs, known).all():
            break
    above = model.applied(Sweep.ABOVE, biases, answer.choices) - biases
    top = above.max() + EPSILON * np.abs(above).max()
    errors = np.where(choices < 0, 0, np.maximum(answer.errors, (top - answer.values) * ROUND_UP))
    is_met = are_within(errors, answer.values, goal)
    if not (is_met or goal.exhausted()):
        return None
    return answer._replace(errors=np.nan_to_num(errors, nan=np.inf), is_met=is_met), biases, is_best
