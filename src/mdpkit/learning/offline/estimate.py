"""Estimating a model from a log, by counting."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.learning.offline.logs import Observed, read_log
from mdpkit.models.building.alignment import terminal_states
from mdpkit.models.building.expectation import weighted_means
from mdpkit.models.building.tables.table import BLANK, text_of
from mdpkit.models.estimated import EstimatedMDP
from mdpkit.models.labels import Labels, name_some
from mdpkit.models.mdp import MDP
from mdpkit.models.posterior import arrival_rewards
from mdpkit.models.rows import Flags, Floats, Ints, frozen, offsets
from mdpkit.models.settings import real

#: Where a step goes that ended the episode in a state from which others go on.
END = "(end)"

#: With a prior any state may follow any pair, and each such outcome is stored.
MOST_OUTCOMES = 50_000_000


def as_logged(label: Any, labels: list[Any]) -> Any:
    """Let ``terminal=[3]`` mean the label "3" of a file."""
    return text_of(label) if label not in labels and text_of(label) in labels else label


def refuse_never_left(states: list[Any], way_out: str) -> ModelError:
    """Return the error that reports states about which a log says nothing."""
    return ModelError(
        f"The log enters {name_some(states)} and never leaves, so it does not say what "
        f"{'they are' if len(states) > 1 else 'that is'} worth. {way_out}",
        [f"The state {state!r} is never left." for state in states],
    )


def _with_endings(log: Observed, listed: Flags) -> tuple[list[Any], Ints, Flags]:
    """Return the states and each step's successor, and the states in which episodes only end."""
    states, successor = list(log.states), log.successor.copy()
    goes_on, keep = np.zeros(len(states) + 1, bool), ~listed[log.state]
    goes_on[log.state[keep]] = goes_on[successor[keep & ~log.ended]] = goes_on[BLANK] = True
    goes_on[:-1] &= ~listed
    if (both_ways := log.ended & goes_on[successor]).any():
        successor[both_ways] = len(states)
        states.append(END)
    return states, successor, np.isin(np.arange(len(states)), successor[log.ended])


def _means(groups: Ints, rewards: Floats) -> Floats:
    """Return each group's mean reward, which is exactly 0 where its rewards cancel."""
    ordered = rewards[np.argsort(groups, kind="stable")]
    return weighted_means(offsets(np.bincount(groups)), np.ones(len(ordered)), ordered)


def _declared(log: Observed, states: Any) -> Observed:
    """Return the log with its states numbered as in a list that must hold them all."""
    if isinstance(states, str) or not isinstance(states, Iterable):
        raise ModelError(f"states= takes a list of all the states, not {states!r}.")
    listed, logged = Labels(list(states)), set(log.states)
    listed.check_distinct()
    labels = Labels([x if x in logged or text_of(x) not in logged else text_of(x) for x in listed])
    if missing := [state for state in log.states if state not in labels]:
        raise ModelError(
            f"The log has {name_some(missing)}, which states= (--state) does not list. Add "
            "what is missing, or correct the log."
        )
    places = np.array([*map(labels.index, log.states), BLANK])
    return log._replace(
        states=list(labels), state=places[log.state], successor=places[log.successor]
    )


class _Tally(NamedTuple):
    """For each outcome in order: state × actions + action, next state, count, mean and scatter."""

    pair: Ints
    target: Ints
    times: Ints
    reward: Floats
    scatter: Floats

    @classmethod
    def of(cls, pair: Ints, target: Ints, reward: Floats, n: int) -> "_Tally":
        keys, first, outcome = np.unique(pair * n + target, return_index=True, return_inverse=True)
        means = _means(outcome, reward)
        varies = np.bincount(outcome, reward != reward[first][outcome]) > 0
        scatter = varies * np.bincount(outcome, (reward - means[outcome]) ** 2)
        return cls._make([*np.divmod(keys, n), np.bincount(outcome), means, scatter])

    def with_all_outcomes(self, opened: Ints, n: int, width: int) -> "_Tally":
        """Add each outcome of some pairs that was never seen, with a guess at its reward."""
        if len(opened) * n > MOST_OUTCOMES:
            raise ModelError(
                f"With a prior, or states that are never left, any state may come next: "
                f"{len(opened) * n:,} outcomes here, and the limit is {MOST_OUTCOMES:,}. Leave out "
                "prior= and those states."
            )
        keys = self.pair * n + self.target
        more = np.setdiff1d(opened[:, None] * n + np.arange(n), keys)
        pairs, owner = np.unique(self.pair, return_inverse=True)
        means, extras = arrival_rewards(owner, self.target, self.times, self.reward, n)
        by_action = arrival_rewards(self.pair % width, self.target, self.times, self.reward, n)[0]
        pair, target = np.divmod(more, n)
        place = np.searchsorted(pairs, pair).clip(0, len(pairs) - 1)
        paid = np.where(pairs[place] == pair, means[place], by_action[pair % width])
        none, order = np.zeros(len(more), np.int64), np.argsort(np.append(keys, more))
        added = pair, target, none, paid + extras[target], none
        return _Tally._make(np.append(*both)[order] for both in zip(self, added, strict=True))


def estimate(
    log: Any,
    *,
    discount: float | None = None,
    states: Iterable[Hashable] | None = None,
    prior: float | None = None,
    terminal: Iterable[Hashable] | Mapping[Any, float] | None = None,
    never_left: str = "error",
    start: Any = None,
    minimize: bool = False,
    columns: Mapping[str, Any] | None = None,
    **layout: Any,
) -> EstimatedMDP:
    """Estimate a model from observed transitions, by maximum likelihood.

    p(t | s, a) = (n(s, a, t) + prior) / (n(s, a) + prior × states). A pair that was never seen is
    unavailable. A result for this model shows 95% intervals for the true values; see also
    `sensitivity`, and `solve_robust` with ``confidence=``.

    Parameters
    ----------
    log : path, data frame, or rows
        A row for each step. A table has the columns state, action, reward (or cost) and next state,
        and may have one called ended, terminated or done. A step that is marked in a column called
        truncated or timeout was only cut short, whatever done says. Rows are
        ``(state, action, reward, next_state)`` or ``(state, action, reward, next_state, ended)``.
    discount, terminal, start, minimize
        See `MDP`.
    states : sequence, optional
        All the states, in order. Those that the log never enters count as "unknown", below.
    prior : float, optional
        A count that is added to every next state of every pair: 1 is Laplace's rule. By default
        none is added, but the intervals allow for outcomes never seen. With 0 they do not.
    never_left : {"error", "terminal", "drop", "unknown"}
        What to do about states that are entered and never left, and not known to be terminal:
        raise an error that lists them; make them terminal; drop the steps that lead to them; or let
        every action there pay its mean reward and lead to any state.
    columns, decimal, encoding, sheet
        As for `load`; `columns` may also name the ``"ended"`` and ``"truncated"`` columns.

    Examples
    --------
    >>> log = [("ok", "run", 5, "ok"), ("ok", "run", 5, "worn"), ("worn", "fix", -9, "ok")]
    >>> mdp = estimate(log, discount=0.9)
    >>> mdp.outcomes("ok", "run"), mdp.count("ok", "run")
    ([('ok', 0.5, 5.0), ('worn', 0.5, 5.0)], 2)
    """
    if never_left not in ("error", "terminal", "drop", "unknown"):
        raise ModelError(
            f'never_left must be "error", "terminal", "drop" or "unknown", not {never_left!r}.'
        )
    prior = prior if prior is None else real("prior", prior, 0, 1e15)
    seen = read_log(log, columns, **layout)
    if is_declared := states is not None:
        seen = _declared(seen, states)
    terminal = terminal_states(Labels(seen.states), () if terminal is None else terminal)
    given = terminal if isinstance(terminal, Mapping) else dict.fromkeys(terminal, 0.0)
    finals = {as_logged(state, seen.states): value for state, value in given.items()}
    listed = np.array([state in finals for state in seen.states])
    keep = ~listed[seen.state]
    names, successor, ends = _with_endings(seen, listed)
    ends |= np.array([state in finals for state in names])

    unknown: list[Any] = []
    usable = int(keep.sum())
    while True:
        acts = np.bincount(seen.state[keep], minlength=len(names)) > 0
        entered = np.bincount(successor[keep], minlength=len(names)) > 0
        stuck = entered & ~acts & ~ends
        unknown += [names[k] for k in np.flatnonzero(stuck)]
        if not stuck.any() or never_left in ("terminal", "unknown"):
            break
        if never_left == "error":
            raise refuse_never_left(
                unknown,
                "If the process ends there, pass terminal=[...], or never_left='terminal' for all "
                "(--terminal, --never-left). If only the log does, never_left='unknown' lets "
                "anything follow, and never_left='drop' leaves those steps out.",
            )
        keep &= ~stuck[successor]
    if not keep.any():
        raise ModelError("No step of the log is left to estimate from.")
    untouched = ~(acts | entered | ends) & is_declared
    unknown = [*dict.fromkeys([*unknown, *(names[k] for k in np.flatnonzero(untouched))])]
    blind = untouched | (stuck & (never_left == "unknown"))

    # States with actions come first, and those that no remaining step touches are left out.
    order = np.concatenate([np.flatnonzero(acts), np.flatnonzero(entered & ~acts)])
    order = np.arange(len(names)) if is_declared else order
    place = np.zeros(len(names), np.int64)
    place[order] = np.arange(n := len(order))
    labels, width, paid = [names[k] for k in order], len(seen.actions), seen.reward[keep]
    steps = place[seen.state[keep]] * width + seen.action[keep]
    tally, (tried, pair) = (
        _Tally.of(steps, place[successor[keep]], paid, n),
        np.unique(steps, return_inverse=True),
    )
    opened = (place[blind][:, None] * width + np.unique(tried % width)).ravel()
    if len(opened) or prior:
        tally = tally.with_all_outcomes(np.append(opened, tried) if prior else opened, n, width)
    pairs, owner = np.unique(tally.pair, return_inverse=True)
    weights = tally.times + (prior or np.isin(tally.pair, opened))
    chances = weights / np.bincount(owner, weights)[owner]
    mdp = MDP.from_outcomes(
        labels,
        seen.actions,
        (*np.divmod(tally.pair, width), tally.target, chances, tally.reward),
        discount=discount,
        minimize=minimize or seen.is_cost,
        start=as_logged(start, labels) if isinstance(start, str | int | tuple) else start,
        terminal={names[k]: 0.0 for k in order[~(acts | blind)[order]]} | finals,
    )
    # Frequencies are rounded, so whether a pair's rewards cancel is told from the log itself.
    is_fair = np.isin(pairs, tried[_means(pair, paid) == 0]) & (not prior)
    rows = mdp.rows._replace(rewards=frozen(np.where(is_fair, 0.0, mdp.rows.rewards), float))
    return EstimatedMDP(
        *mdp.parts()._replace(rows=rows, unused_columns=seen.unused_columns),
        outcome_counts=frozen(tally.times, np.int64),
        reward_scatter=frozen(tally.scatter, float),
        reward_range=(float(paid.min()) + 0.0, float(paid.max()) + 0.0),
        prior=prior,
        has_all_states=is_declared,
        never_left=tuple(unknown),
        dropped_steps=usable - len(paid),
    )
