"""Robust sums of rewards, with a discount or without.

Any choice of nature's is a plain model, whose certified solve bounds one side. The other side
bounds a problem with one player: nature and the agent together, or nature against a fixed policy.
"""

import numpy as np

from mdpkit.models.rows import Floats, Ints
from mdpkit.planning import tuning
from mdpkit.planning.bellman.policies import with_pairs
from mdpkit.planning.bellman.problem import Answer, Problem
from mdpkit.planning.bellman.residuals import improve, residuals
from mdpkit.planning.bellman.stored import StoredOperator
from mdpkit.planning.bounds.scales import are_within, judged
from mdpkit.planning.goal import Goal
from mdpkit.planning.objectives.dead_ends import WithoutDeadEnds
from mdpkit.planning.objectives.sums import optimise_sum
from mdpkit.planning.robust.bounds import by_residual, contracts, headroom
from mdpkit.planning.robust.graphs import find_resting
from mdpkit.planning.robust.search import MOST_ROUNDS, Play, race, race_with_tolls, take_turns
from mdpkit.planning.robust.sets import BEST, NEARLY_ONE, WORST, Sets, comparable, plain
from mdpkit.runtime.rounding import ROUND_UP

#: The plain solves are this much finer than the goal, which leaves room for the other side.
_FINER = 100


def _judged(sets: Sets, goal: Goal, play: Play, errors: Floats) -> Play:
    """Give a play its errors, and say whether they are small at the scale of nature's model."""
    answer = play.answer._replace(errors=np.nan_to_num(errors, nan=np.inf, posinf=np.inf))
    problem, is_finite = sets.problem(play.chances), np.isfinite(answer.values)
    finite = answer._replace(values=np.where(is_finite, answer.values, 0))
    is_met = judged(StoredOperator(problem), goal, finite).is_met
    if not (is_met or goal.tol) and errors.max() < np.inf:
        is_met = are_within(errors, _scales(sets, problem, answer.choices, is_finite), goal)
    return Play(answer._replace(is_met=is_met), play.chances)


def _scales(sets: Sets, problem: Problem, choices: Ints, is_finite: np.ndarray) -> Floats:
    """Return what a policy collects when each reward counts by its size."""
    sizes = problem.paying(problem.reward_sizes(), np.abs(problem.final_values))
    chain = with_pairs(sizes, choices[is_finite & (choices >= 0)])
    mdp = plain(sets.mdp, must_terminate=False, rows=chain.rows, outcome_rewards=None)
    return np.nan_to_num(optimise_sum(mdp, chain, Goal()).values, posinf=0)


def _together(sets: Sets, goal: Goal, chances: Floats, values: Floats | None) -> Play:
    """Find the most that any policy earns with nature's help."""
    resting = find_resting(sets)
    with goal.finer(_FINER):
        play = take_turns(sets, BEST, goal, chances, values, resting)
    if quick := _by_residual(sets, BEST, goal, play):
        return quick
    errors = (play.answer.errors + headroom(sets, play, resting, goal)) * ROUND_UP
    return Play(play.answer._replace(errors=errors), play.chances)


def _by_residual(sets: Sets, side: float, goal: Goal, play: Play) -> Play | None:
    if not (contracts(sets) and np.isfinite(play.answer.values).all()):
        return None
    values, choices = play.answer[:2]
    found = by_residual(sets, goal, values, choices, sets.reply(values, side))
    return found if found.answer.is_met else None


def _guaranteed(sets: Sets, goal: Goal, chances: Floats, values: Floats | None) -> Play:
    """Find the least that nature can leave a policy, given sets with one row for each state."""
    problem, chances = sets.problem(sets.mdp.rows.probabilities), chances.copy()
    doomed = WithoutDeadEnds(problem).doomed
    doomed = np.zeros(len(sets.mdp.states), bool) if doomed is None else doomed
    own, outcomes = sets.keeping(np.flatnonzero(~doomed[sets.mdp.rows.pair_states()]))
    answer = Answer(0.0 - problem.final_values, problem.first_pairs(), np.zeros(len(doomed)))
    if len(outcomes):
        guess = None if values is None else 0.0 - values
        answer, chances[outcomes] = _together(own.opposed(), goal, chances[outcomes], guess)
    lost = doomed[sets.owners]
    chances[lost] = sets.mdp.rows.probabilities[lost]
    values = np.where(doomed, -np.inf, 0.0 - answer.values)
    return Play(Answer(values, problem.first_pairs(), answer.errors), chances)


def _under(sets: Sets, goal: Goal, choices: Ints, play: Play) -> Play:
    """Return `_guaranteed` for a policy, starting from a play."""
    own, outcomes = sets.keeping(choices[choices >= 0])
    found = _guaranteed(own, goal, play.chances[outcomes], play.answer.values)
    chances = play.chances.copy()
    chances[outcomes] = found.chances
    return Play(found.answer._replace(choices=choices), chances)


def _improved(sets: Sets, goal: Goal, lower: Play) -> Play:
    """Policy iteration for the agent, which nature cannot stall by answering each policy in full.

    Nature's choice comes back as a best reply to the last values.
    """
    for _ in range(MOST_ROUNDS):
        answer, values = lower.answer, comparable(lower.answer.values)
        found = sets.reply(values, WORST, np.where(np.isfinite(answer.values), values, 0))
        deltas, etas = residuals(problem := sets.facing(found), values)
        etas += 2 * problem.per_pair(np.nan_to_num(answer.errors, posinf=0))
        choices, is_own = answer.choices.copy(), np.zeros(len(deltas), bool)
        is_own[choices[choices >= 0]] = True
        lower = Play(answer, np.where(sets.by_outcome(is_own), lower.chances, found.chances))
        if not improve(problem.rows.first_pair, values, deltas, etas, choices) or goal.exhausted():
            break
        lower = _under(sets, goal, choices, lower)
    return lower


def _between(sets: Sets, goal: Goal, lower: Play, upper: Play) -> Play:
    """Return the policy of one play, with the values and the model of the other."""
    low, high = lower.answer, upper.answer
    gaps = np.where(low.values == high.values, 0, np.abs(high.values - low.values))
    errors = np.where(high.values == -np.inf, 0, gaps + low.errors + high.errors) * ROUND_UP
    return _judged(sets, goal, Play(high._replace(choices=low.choices), upper.chances), errors)


def _opposed(sets: Sets, goal: Goal, chances: Floats, values: Floats | None) -> Play:
    """Find the most that a policy can be sure to earn."""
    for is_last in False, False, True:
        with goal.finer(_FINER):
            upper = take_turns(sets, WORST, goal, chances, values)
        if quick := _by_residual(sets, WORST, goal, upper):
            return quick
        lower = _under(sets, goal, upper.answer.choices, upper)
        if (play := _between(sets, goal, lower, upper)).answer.is_met or is_last:
            break
        if goal.exhausted():
            break
        lower = _improved(sets, goal, lower)
        with goal.finer(_FINER):
            upper = take_turns(sets, WORST, goal, lower.chances, lower.answer.values)
        if (play := _between(sets, goal, lower, upper)).answer.is_met:
            break
        chances, values = upper.chances, upper.answer.values
    return play


def _from(sets: Sets, side: float, goal: Goal, chances: Floats, values: Floats | None) -> Play:
    """Solve from one choice of nature's, with one player if the agent has no say or has help."""
    if side == WORST and sets.weights is None and np.diff(sets.mdp.rows.first_pair).max() > 1:
        return _opposed(sets, goal, chances, values)
    play = (_together if side == BEST else _guaranteed)(sets, goal, chances, values)
    return _judged(sets, goal, play, play.answer.errors)


def optimise_robustly(sets: Sets, side: float, goal: Goal) -> Play:
    """Solve for one side of nature's. The bounds are always true, and cover both directions."""
    mdp, values = sets.mdp, None
    chances, n = mdp.rows.probabilities, len(mdp.states)
    if not len(chances):
        return Play(Answer(mdp.final_values, np.full(n, -1), np.zeros(n), True), chances)
    with np.errstate(all="ignore"):
        if n > tuning.DIRECT_STATES and contracts(sets) and (found := race(sets, side, goal)):
            play = by_residual(sets, goal, *found)
            if play.answer.is_met or goal.exhausted():
                return play
            if np.isfinite(found[0]).all():
                chances, values = play.chances, found[0]
        elif n > tuning.EXACT_STATES and mdp.discount == 1:
            chances, values = race_with_tolls(sets, side, goal) or (chances, values)
        play = _from(sets, side, goal, chances, values)
        if mdp.discount == 1 and np.isinf(play.answer.errors).any() and not goal.exhausted():
            # Infinite values hide how nature could turn a loop that gains into one that loses.
            patient = take_turns(sets.discounted(NEARLY_ONE), side, goal, chances)
            again = _from(sets, side, goal, patient.chances, None)
            play = again if again.answer.is_met else play
        return play
