"""Policy iteration for nature: solve the model that it chose, and let it choose again.

The values fall at each round if nature is against us (Hoffman and Karp 1966), and else they rise.
"""

from typing import NamedTuple

import numpy as np

from mdpkit.models.rows import Floats, Ints, offsets
from mdpkit.planning.bellman.policies import joined, with_pairs
from mdpkit.planning.bellman.problem import Answer, Problem
from mdpkit.planning.bellman.stored import StoredOperator
from mdpkit.planning.goal import Goal
from mdpkit.planning.graphs.proper_policies import can_stop
from mdpkit.planning.graphs.reachability import Graph
from mdpkit.planning.graphs.shortest_paths import first_guess
from mdpkit.planning.objectives.sums import optimise_sum
from mdpkit.planning.robust.graphs import Resting, find_escapes
from mdpkit.planning.robust.replies import Reply
from mdpkit.planning.robust.sets import BEST, Sets, comparable
from mdpkit.planning.search.modified_policy_iteration import Search
from mdpkit.runtime import progress
from mdpkit.runtime.rounding import EPSILON

#: Nature's rounds, of which ten are usual. The bound shows if these were too few.
MOST_ROUNDS = 200

#: Before nature chooses again, the residual is cut to this share; or to less, once it falls
#: fast (Eisenstat and Walker 1996).
_FORCING = 0.2

#: The tolls of a head start, as shares of the largest reward.
_TOLLS = 1e-5, 1e-11


class Play(NamedTuple):
    """Nature's choice of each outcome's probability, and the agent's answer to it."""

    answer: Answer
    chances: Floats


def _with_resting(problem: Problem, other: Problem, rows: Ints) -> tuple[Problem, Ints]:
    """Add some rows of another problem; also number each row, with the added ones last."""
    count, owners = len(problem.rows.rewards), np.tile(problem.rows.pair_states(), 2)
    pairs = np.append(np.arange(count), count + rows)
    pairs = pairs[np.argsort(owners[pairs], kind="stable")]
    first_pair = offsets(np.bincount(owners[pairs], minlength=problem.rows.n_states))
    both = joined([x._replace(reward_error=x.doubts + np.zeros(count)) for x in (problem, other)])
    both = with_pairs(both, pairs, first_pair)
    return both if np.any(both.doubts) else both._replace(reward_error=None), pairs


def _answered(
    sets: Sets, chances: Floats, goal: Goal, values: Floats | None, resting: Resting | None
) -> Play:
    """Solve the model that nature chose. Where resting is better, it chooses that instead."""
    problem = sets.problem(chances)
    values = values if values is None else np.where(np.isfinite(values), values, 0)
    if resting is None:
        return Play(optimise_sum(sets.mdp, problem, goal, values), chances)
    count, rows = len(resting.rows), np.flatnonzero(resting.rows)
    problem, pairs = _with_resting(problem, sets.problem(resting.chances), rows)
    answer = optimise_sum(sets.mdp, problem, goal, values)
    chosen, rests = np.append(pairs, -1)[answer.choices], np.zeros(count, bool)
    rests[chosen[chosen >= count] - count] = True
    chances = np.where(sets.by_outcome(rests), resting.chances, chances)
    return Play(answer._replace(choices=chosen - count * (chosen >= count)), chances)


def _switched(sets: Sets, chances: Floats, answer: Answer, side: float) -> Floats | None:
    """Return nature's choice, changed where it surely gains; None if it gains nowhere."""
    values, ahead, discount = comparable(answer.values), sets.mdp.rows.successors, sets.mdp.discount
    centres = np.where(np.isfinite(answer.values), values, 0)
    better = sets.reply(values, side, centres).chances
    moved, later = better - chances, discount * (values[ahead] - centres[sets.owners])
    gains = side * sets.by_pair(moved * (sets.limits.paid + later))
    sizes = np.abs(sets.limits.paid) + np.abs(later)
    noise = np.abs(moved) * np.nan_to_num(answer.errors, posinf=0)[ahead]
    noise += 8 * EPSILON * (better + chances) * sizes
    switches = np.repeat(gains > sets.by_pair(noise), sets.counts)
    switches &= side * answer.values[sets.owners] < np.inf
    return np.where(switches, better, chances) if switches.any() else None


def take_turns(
    sets: Sets,
    side: float,
    goal: Goal,
    chances: Floats,
    values: Floats | None = None,
    resting: Resting | None = None,
) -> Play:
    """Alternate certified solves with nature's replies, until it has no better one."""
    goal.using("policy iteration for nature")
    for count in range(MOST_ROUNDS):
        play = _answered(sets, chances, goal, values, resting)
        values, better = play.answer.values, _switched(sets, chances, play.answer, side)
        if side == BEST and (lost := values == -np.inf).any():
            escapes, outcomes = find_escapes(sets, lost)
            if outcomes.any():
                better = np.where(outcomes, escapes, chances if better is None else better)
        goal.count("replies of nature")
        progress.report("solving", count, note="nature's turn")
        if better is None or goal.exhausted():
            break
        chances = better
    return play


def race(
    sets: Sets, side: float, goal: Goal, start: tuple[Floats, Ints] | None = None
) -> tuple[Floats, Ints, Reply] | None:
    """Take turns with rough solves, which prove nothing (Ho, Petrik and Wiesemann 2021).

    The last reply is to the values that are returned.
    Without a discount every step must cost, and this gives up if a policy may never stop.
    """
    problem, discount = sets.problem(sets.mdp.rows.probabilities), sets.mdp.discount
    if start:
        values, choices = start
    elif discount == 1:
        values, choices = first_guess(problem, Graph(problem.rows))
    else:
        values, choices = problem.final_values.copy(), problem.first_pairs()
    search, spare = Search(StoredOperator(problem), goal), np.empty(len(values))
    goal.using("modified policy iteration for nature")
    if not start:
        # A reply to a mere guess would only make the first model harder.
        rewards = np.abs(problem.rows.rewards)
        slack = _FORCING * float(rewards.min() if discount == 1 else rewards.max())
        values, choices = search.optimise(StoredOperator(problem), values, choices, slack)
    least, slips, found = np.inf, 0, None
    for rounds_left in range(MOST_ROUNDS, -1, -1):
        found = sets.reply_again(values, side, choices, found)
        model = StoredOperator(sets.facing(found, keeps_zeros=discount < 1))
        goal.count("replies of nature")
        if (
            discount == 1
            and not ((choices >= 0) == ~sets.mdp.is_terminal).all()
            & can_stop(model.problem.rows, choices).all()
        ):
            return None
        greedy = choices.copy()
        change = model.backup(values, spare, greedy)
        if discount < 1:
            scale = np.abs(spare).min(initial=np.inf, where=choices >= 0)
            wanted = goal.target(max(scale, change.size / 1e4)) * (1 - discount) / 2
        else:
            wanted = goal.target(change.size) * -sets.limits.paid.max() / change.size / 2
        forcing = (
            min(_FORCING, max(change.largest / least, 0.05) ** 2) if least < np.inf else _FORCING
        )
        least, slips = min(least, change.largest), slips + 1 if change.largest >= least else 0
        if not change.largest > wanted or slips > 8 or goal.exhausted() or not rounds_left:
            return values, greedy, found
        slack = max(forcing * least, wanted / 4)
        values, choices = search.optimise(model, values, greedy if discount < 1 else choices, slack)
    return None


def race_with_tolls(sets: Sets, side: float, goal: Goal) -> tuple[Floats, Floats] | None:
    """Return rough chances and values where no step gains, by making each cost a falling toll."""
    paid, found = sets.limits.paid, None
    if paid.max() > 0 or sets.endless > 0 or sets.has_dead_ends:
        return None
    scale = max(-paid.min(), np.abs(sets.mdp.final_values).max())
    for share in _TOLLS if scale else ():
        tolled = sets.paying(paid - share * scale)
        with goal.aiming_at(tol=scale / 2, keep=None):
            found = race(tolled, side, goal, found and found[:2])
        if found is None or not np.isfinite(found[0]).all():
            return None
    return found and (sets.reply(found[0], side).chances, found[0])
