"""Two estimates of a policy's value from a log, each with its interval."""

from typing import NamedTuple

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.experiments.offline.steps import firsts
from mdpkit.learning.offline.logs import Observed
from mdpkit.models.mdp import MDP
from mdpkit.models.policies.policy import Policy
from mdpkit.models.rows import Floats
from mdpkit.planning import evaluate
from mdpkit.planning.objectives.occupancy import expected_visits
from mdpkit.results.intervals import mean_interval

#: A policy that leaves what the log has tried with more than this chance is not estimated.
MOST_UNLOGGED = 0.05


class Estimate(NamedTuple):
    """A value, its interval, and what limits it."""

    mean: float
    low: float
    high: float
    notes: tuple[str, ...]


def _chain(log: Observed, share: Floats, discount: float) -> Policy:
    """Return the chain that repeats each step with its `share`, and otherwise ends."""
    n = len(log.states)
    rest = np.maximum(1 - np.bincount(log.state, share, n), 0).round(9)
    states = np.append(log.state, np.arange(n))
    successors = np.append(np.where(log.ended, n, log.successor), np.full(n, n))
    rewards = np.bincount(log.state, share * log.reward, n)[states]
    columns = states, 0, successors, np.append(share, rest), rewards
    return Policy.uniform(
        MDP.from_outcomes(range(n + 1), ["follow"], columns, discount=discount, normalize=True)
    )


def _visits_and_values(
    log: Observed, share: Floats, discount: float, start: Floats
) -> tuple[Floats, Floats]:
    """Return the `_chain`'s discounted visits from the start, and its values where it goes."""
    visits = expected_visits(_chain(log, share, discount), np.append(start, 0))[:-1]
    if not 0 < visits.sum() < 1e12:
        raise ModelError(
            "As far as the log shows, this policy may never finish, so its total is not finite. "
            "Mark the endings in a column called ended, or use a discount below 1."
        )
    visited = _chain(log, share * (visits[log.state] > 0), discount)
    return visits, evaluate(visited.mdp, visited).values[:-1]


def by_counting(
    log: Observed, policy: Floats, discount: float, start: tuple[Floats, int], confidence: float
) -> Estimate:
    """Evaluate the policy in the counted model, with the delta method's interval.

    To first order the error is Σ d(s, a) · (the mean TD error of the pair's steps), where d is the
    policy's discounted visits. Given the pair, those steps are independent, in any order.
    """
    from scipy.special import ndtri

    n, pair = len(policy), log.state * policy.shape[1] + log.action
    counts = np.bincount(pair, minlength=policy.size)
    share, goes_on = policy.ravel()[pair] / counts[pair], ~log.ended
    successor = np.where(goes_on, log.successor, 0)
    visits, values = _visits_and_values(log, share, discount, start[0])

    unlogged = visits * np.maximum(1 - np.bincount(log.state, share, n), 0).round(12)
    if (lost := float(unlogged.sum())) > MOST_UNLOGGED:
        raise ModelError(
            f"With a discounted chance of {lost:.0%}, the policy does what the log never shows, "
            f"most of all in state {log.states[int(unlogged.argmax())]!r}. Its value cannot be "
            "told from this log. If episodes end there, mark them in a column called ended."
        )
    targets = log.reward + discount * goes_on * values[successor]
    errors = targets - (np.bincount(pair, targets, policy.size) / counts.clip(1))[pair]
    squares, used = np.bincount(pair, errors**2, policy.size), (visits[:, None] * policy).ravel()
    seen = (counts > 0) & (used > 0)
    # A pair with few steps borrows one step's worth of variance from all the others.
    pooled = squares[seen].sum() / max((counts[seen] - 1).sum(), 1)
    variance = np.sum(used[seen] ** 2 * (squares[seen] + pooled) / counts[seen] ** 2)
    mean = float(start[0] @ values)
    if start[1] > 1:
        variance += start[0] @ (values - mean) ** 2 / (start[1] - 1)
    half = float(ndtri((1 + confidence) / 2) * np.sqrt(variance))
    if not (counts[seen] > 1).any():
        note = "The log shows none of the policy's steps twice, so it cannot tell how they vary."
        return Estimate(mean, -np.inf, np.inf, (note,))
    if not lost:
        return Estimate(mean, mean - half, mean + half, ())
    ends = np.array([log.reward.min(), log.reward.max(), 0])
    possible = ends / (1 - discount) if discount < 1 else np.append(targets, 0)
    note = (
        f"With a discounted chance of {lost:.2g} the policy does what the log never shows. The "
        f"interval lets that be worth {possible.min():.3g} to {possible.max():.3g}."
    )
    low, high = mean - half + lost * possible.min(), mean + half + lost * possible.max()
    return Estimate(mean, float(low), float(high), (note,))


def by_importance(
    log: Observed, policy: Floats, behavior: Floats, discount: float, confidence: float
) -> Estimate:
    """Weight each reward by the ratios π/b of the steps so far (Precup, Sutton and Singh 2000)."""
    import pandas

    taken, acts = (log.state, log.action), behavior.any(1)
    for row in np.flatnonzero(behavior[taken] == 0)[:1]:
        raise ModelError(
            f"The log takes {log.actions[log.action[row]]!r} in {log.states[log.state[row]]!r}, "
            "and the behavior never does, so it did not make this log."
        )
    uncovered = acts & ((policy > 0) & (behavior == 0)).any(1)
    if uncovered.any():
        raise ModelError(
            f"In state {log.states[int(uncovered.argmax())]!r} the policy takes an action that the "
            "behavior never does, so importance sampling cannot tell its value."
        )
    begins = firsts(log)
    episode, lasts = np.cumsum(begins) - 1, np.append(begins[1:], True)
    if not episode[-1]:
        raise ModelError("Importance sampling needs at least two episodes. Leave out behavior=.")
    age = np.arange(len(episode)) - np.flatnonzero(begins)[episode]
    weights = pandas.Series(policy[taken] / behavior[taken]).groupby(episode).cumprod().to_numpy()
    returns = np.bincount(episode, weights * discount**age * log.reward)
    final, notes = weights[lasts], []
    effective = final.sum() ** 2 / max((final**2).sum(), 1e-300)
    if effective < 30:
        notes.append(
            f"The weights leave the worth of {effective:.1f} of {len(final):,} episodes, so the "
            "interval may be too narrow. Leaving out behavior= uses every step."
        )
    if cut := int((~log.ended[lasts] & (discount ** (age[lasts] + 1.0) > 1e-3)).sum()):
        notes.append(f"{cut:,} episodes were cut short, and lack what would have followed.")
    mean, low, high = map(float, mean_interval(returns, confidence))
    return Estimate(mean, low, high, tuple(notes))
