"""Proving how far values are from the robust ones. docs/bounds.md derives the bounds."""

import numpy as np

from mdpkit.models.rows import Flags, Floats, Ints, frozen
from mdpkit.planning.bellman.problem import Answer
from mdpkit.planning.bellman.residuals import residuals
from mdpkit.planning.bellman.stored import StoredOperator
from mdpkit.planning.bounds.certificate import constant_bound
from mdpkit.planning.bounds.scales import judged
from mdpkit.planning.goal import Goal
from mdpkit.planning.robust.graphs import Resting, find_escapes, find_resting
from mdpkit.planning.robust.replies import Reply
from mdpkit.planning.robust.search import Play, take_turns
from mdpkit.planning.robust.sets import BEST, NEARLY_ONE, Sets, comparable
from mdpkit.runtime.rounding import EPSILON, ROUND_UP


def contracts(sets: Sets) -> bool:
    """Whether a residual alone bounds the error: there is a discount, or every step costs."""
    mdp = sets.mdp
    if mdp.discount < 1 or sets.has_dead_ends:
        return not sets.has_dead_ends
    return bool(sets.limits.paid.max() < 0 and mdp.final_values.max() <= 0 and sets.endless <= 0)


def by_residual(sets: Sets, goal: Goal, values: Floats, choices: Ints, found: Reply) -> Play:
    """Bound both sides by the largest residual ρ of one robust backup, where that `contracts`.

    The error is at most ρ / (1 − γ); or |v|·ρ / (c − ρ), if each step costs at least c. `found` is
    nature's reply to the values.
    """
    problem = sets.facing(found, keeps_zeros=True)
    if problem.discount < 1:
        errors = np.full(len(values), constant_bound(problem, values, choices))
    else:
        deltas, etas = residuals(problem, values)
        residual = np.append(deltas + etas, (etas - deltas)[choices[choices >= 0]]).max(initial=0)
        room = -sets.limits.paid.max() - residual
        is_sound = room > 0 and values.max() <= 0
        errors = np.abs(values) * (residual / room * ROUND_UP) if is_sound else values + np.inf
    answer = Answer(values, choices, np.where(choices < 0, 0, np.nan_to_num(errors, nan=np.inf)))
    return Play(judged(StoredOperator(problem), goal, answer), found.chances)


def _ceiling(sets: Sets) -> float:
    """Return what no state can beat: the best ending, if nothing else pays."""
    mdp, paid = sets.mdp, sets.limits.paid
    ends = mdp.is_terminal[mdp.rows.successors]
    if paid.max(initial=0, where=~ends) > 0 or sets.endless > 0:
        return np.inf
    finals = mdp.discount * mdp.final_values[mdp.rows.successors]
    return float((paid + finals).max(initial=0, where=ends)) * (1 + 2 * EPSILON)


def _is_lost(sets: Sets, lost: Flags) -> bool:
    """Whether no choice of nature's can lift some states from −inf."""
    looping = lost[sets.owners] & lost[sets.mdp.rows.successors]
    may_gain = sets.mdp.discount == 1 and not sets.endless and (sets.limits.paid[looping] > 0).any()
    return not find_escapes(sets, lost)[1].any() and (not may_gain or _all_loops_lose(sets, lost))


def _all_loops_lose(sets: Sets, states: Flags) -> bool:
    """Every loop among some states loses if r + Pv < v there. Discounted values are such a v."""
    own = sets.keeping(np.flatnonzero(states[sets.mdp.rows.pair_states()]))[0]
    own = own.paying(own.limits.paid, final_values=frozen(np.zeros(len(states)), float))
    play = take_turns(own.discounted(NEARLY_ONE), BEST, Goal(), own.mdp.rows.probabilities)
    return bool((_excess(own, play.answer.values)[0] < 0).all())


def _excess(sets: Sets, values: Floats) -> tuple[Floats, Floats]:
    """Return at least each row's greatest Q − v, and how much of that is rounding.

    Both are exactly 0 for a row that pays nothing and stays among equal values.
    """
    rows, discount = sets.mdp.rows, sets.mdp.discount
    found, own = sets.reply(values, BEST), values[rows.pair_states()]
    later = sets.by_pair(found.chances * (values[rows.successors] - values[sets.owners]))
    noise = 2 * found.errors + 8 * EPSILON * (1 - discount) * np.abs(own)
    residual = found.rewards + (discount * later - (1 - discount) * own)
    if sets.weights is not None:
        noise *= 1 + np.diff(rows.first_pair).max()
    return sets.by_row(residual + noise), sets.by_row(noise)


def headroom(sets: Sets, play: Play, resting: Resting | None, goal: Goal) -> Floats:
    """Return e such that no policy and no choice of nature's earns more than v + e.

    The candidate is the value of the same sets, where each outcome pays its part of the residual,
    r + γ v(t) − v(s), and a margin. Outcomes that only rest pay nothing.
    """
    mdp, truth = sets.mdp, play.answer.values
    unproved = np.where(mdp.is_terminal | (truth == np.inf), 0, np.inf)
    if (lost := truth == -np.inf).any() and not _is_lost(sets, lost):
        return unproved
    ceiling, values = _ceiling(sets), comparable(truth).copy()
    topped = ~mdp.is_terminal & (values + 4 * play.answer.errors >= ceiling * (1 - 8 * EPSILON))
    values[topped] = ceiling
    may_rest = np.zeros(len(values), bool) if resting is None or sets.endless else resting.states
    values[may_rest] = np.maximum(values[may_rest], 0)
    is_open = ~(topped | np.isinf(truth))
    own, outcomes = sets.keeping(np.flatnonzero(is_open[mdp.rows.pair_states()]))
    with np.errstate(invalid="ignore"):
        lifted = np.where(np.isinf(truth), 0, np.maximum(values - truth, 0))
    if not len(outcomes):
        return lifted * ROUND_UP
    here, ahead = values[own.owners], values[own.mdp.rows.successors]
    terms = own.limits.paid, mdp.discount * (ahead - here), (mdp.discount - 1) * here
    sizes = sum(np.abs(term) for term in terms)
    gains = sum(terms) + 4 * EPSILON * sizes
    moving = np.ones(len(here), bool) if resting is None else ~resting.outcomes[outcomes]
    margins = EPSILON / 8 * np.abs(here) + own.by_outcome(2 * _excess(own, values)[1]) * (sizes > 0)
    margins = np.minimum(margins, 1e-13 * (np.abs(here) + sizes))
    ends = {"final_values": frozen(np.zeros(len(values)), float), "must_terminate": False}
    required, chances = own.paying(np.asarray(gains), **ends), play.chances[outcomes]
    for _ in range(8):
        padded = own.paying(gains + moving * margins, **ends)
        with goal.aiming_at(tol=None, is_rough=True):
            found = take_turns(padded, BEST, goal, chances, None, find_resting(padded))
        e, chances = found.answer.values, found.chances
        if not np.isfinite(e).all():
            break
        excess, noise = _excess(required, e)
        if (excess <= 0).all() and (e[may_rest] >= 0).all():
            return (lifted + np.maximum(e, 0)) * ROUND_UP
        if goal.exhausted():
            break
        margins = 2 * margins + own.by_outcome(np.where(excess > 0, 2 * excess + 4 * noise, 0))
    return unproved
