"""Where the process spends its time under a policy, and where it ends."""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from mdpkit.errors import ModelError, PrecisionError
from mdpkit.models.held import policy_for
from mdpkit.models.mdp import MDP
from mdpkit.models.rows import Flags, Floats, Rows
from mdpkit.planning.goal import Goal
from mdpkit.planning.objectives.horizon.following import shares_by_step
from mdpkit.planning.objectives.loops.flows import follow_flows
from mdpkit.planning.objectives.semi_markov.average import mean_durations
from mdpkit.planning.questions.answers import first_chances
from mdpkit.planning.questions.ask import chain_until_the_end, long_run_distribution
from mdpkit.results.text import Bounded
from mdpkit.runtime.rounding import allowance

#: A policy with more transitions than this is followed for some steps, and not to its limit.
_SOLVED = 1_000_000
#: The most transitions of a policy that are looked at, and the most times steps.
_MOST, _WORK = 40_000_000, 1_000_000_000
_TOLERANCE = 1e-6


class Whereabouts(NamedTuple):
    """Each state's share of the time, over the span that `span` words; and its chance as an end."""

    span: str
    shares: Bounded
    endings: Bounded | None


def _shares(times: Floats, errors: Floats) -> Bounded:
    total, slack = times.sum() or 1.0, errors.sum()
    shares = times / total
    return Bounded(shares, (errors + shares * slack) / max(total - slack, 1e-300))


def _durations(policy: Any) -> Floats:
    mdp, times = policy.mdp, np.ones(len(policy.mdp.states))
    if mdp.timing:
        times[~mdp.is_terminal] = mean_durations(mdp, policy)
    return times


def _some_steps(span: str, visits: Floats, last: Floats, ends: Flags, error: float) -> Whereabouts:
    ended = Bounded(last * ends, error * last * ends) if last[ends].any() else None
    return Whereabouts(span, _shares(visits * ~ends, error * visits * ~ends), ended)


def _first_steps(chain: Rows, policy: Any, start: Floats, ends: Flags) -> Whereabouts:
    from scipy.sparse import csr_array

    n, steps = len(start), int(min(float(f"{_WORK / (chain.n_transitions + 1):.0e}"), 1000))
    places = chain.successors.astype(np.int32), chain.first_outcome[chain.first_pair]
    moves = csr_array((chain.probabilities, *places), (n, n)).T
    now, visits = start, np.zeros(n)
    for _ in range(steps):
        visits += now
        now = moves @ now
    error = steps * allowance(n)
    span = f"over the first {steps:,} steps"
    return _some_steps(span, visits * _durations(policy), visits + now, ends, error)


def _to_the_limit(chain: Rows, policy: Any, start: Floats, ends: Flags) -> Whereabouts:
    endings = None
    if ends.any():
        found = follow_flows(chain, Goal(_TOLERANCE), "settling", start)
        endings = Bounded(found.values * ends, found.errors * ends)
        if not found.values[~ends].any():
            found, times = (
                follow_flows(chain, Goal(_TOLERANCE), "passing", start),
                _durations(policy),
            )
            shares = _shares(found.values * times, found.errors * times)
            if not max(shares.errors.max(), endings.errors.max()) < 1e-3:
                raise PrecisionError("The shares are too rough to show.", None)
            return Whereabouts("until it ends", shares, endings)
    steady = long_run_distribution(policy.mdp, policy, start, tol=_TOLERANCE)
    endings = endings if endings and endings.values.any() else None
    return Whereabouts("in the long run", Bounded(steady.probabilities, steady.errors), endings)


def whereabouts_of(result: Any) -> Whereabouts | None:
    """Follow a result's policy from the start, or from anywhere; None if that is too much work."""
    mdp = result.mdp
    if mdp.is_terminal.all():
        return None
    if hasattr(result, "horizon"):
        course = result._course() if callable(result._course) else result._course
        ends = course.model(course.horizon - 1).is_terminal & mdp.is_terminal
        with suppress(ModelError):
            shares, error = shares_by_step(course, first_chances(mdp, None, ends))
            span = f"over the {course.horizon:,} steps"
            return _some_steps(span, shares[:-1].sum(axis=0), shares[-1], ends, error)
        return None
    if not isinstance(mdp, MDP) and mdp.estimated_transitions() > _MOST * len(mdp.action_labels):
        return None
    policy = policy_for(mdp, result.policy)
    chain, ends = chain_until_the_end(policy.mdp, policy)
    if ends.all() or chain.rows.n_transitions > _MOST:
        return None
    question = chain.rows, policy, first_chances(mdp, None, ends), ends
    if chain.rows.n_transitions <= _SOLVED:
        with suppress(PrecisionError):
            return _to_the_limit(*question)
    return _first_steps(*question)
