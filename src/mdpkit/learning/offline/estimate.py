"""Estimating a model from a log, by counting."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.learning.offline.logs import Observed, read_log
from mdpkit.models.building.alignment import terminal_states
from mdpkit.models.building.expectation import weighted_means
from mdpkit.models.building.tables.table import BLANK, text_of
from mdpkit.models.labels import Labels, name_some
from mdpkit.models.mdp import MDP
from mdpkit.models.rows import Flags, Floats, Ints, frozen, offsets

if TYPE_CHECKING:
    import pandas

#: Where a step goes that ended the episode in a state from which others go on.
END = "(end)"


@dataclass(frozen=True, eq=False, repr=False)
class EstimatedMDP(MDP):
    """A model whose probabilities are observed frequencies, and whose rewards are means.

    Attributes
    ----------
    outcome_counts : ndarray
        How often each outcome was seen, in the order of the model's rows.
    never_left : tuple
        The states that were entered and never left, and were not known to be terminal.
    """

    outcome_counts: Ints = field(kw_only=True)
    never_left: tuple[Any, ...] = field(kw_only=True)

    def count(self, state: Hashable, action: Hashable, next_state: Any = ...) -> int:
        """Return how often an action was taken in a state, or how often it led to `next_state`."""
        if action not in self.actions(state):
            self.action_labels.index(action)
            return 0
        pair = self.pair(state, action)
        outcomes = slice(*self.rows.first_outcome[pair : pair + 2])
        counts = self.outcome_counts[outcomes]
        if next_state is not ...:
            counts = counts[self.rows.successors[outcomes] == self.states.index(next_state)]
        return int(counts.sum())

    def counts(self) -> "pandas.DataFrame":
        """Return a row per outcome: state, action, next_state, count and probability."""
        import pandas

        rows, pairs = self.rows, self.rows.outcome_pairs()
        return pandas.DataFrame(
            {
                "state": self.states.take(rows.pair_states()[pairs]),
                "action": self.action_labels.take(self.pair_actions[pairs]),
                "next_state": self.states.take(rows.successors),
                "count": self.outcome_counts,
                "probability": rows.probabilities,
            }
        )

    def __repr__(self) -> str:
        counts = np.add.reduceat(self.outcome_counts, self.rows.first_outcome[:-1])
        lines = [
            super().__repr__(),
            f"Estimated from {counts.sum():,} steps; the rarest pair has {counts.min():,}.",
        ]
        if self.never_left:
            lines.append(f"Never left: {name_some(self.never_left)}")
        return "\n".join(lines)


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


def estimate(
    log: Any,
    *,
    discount: float | None = None,
    terminal: Iterable[Hashable] | Mapping[Any, float] | None = None,
    never_left: str = "error",
    start: Any = None,
    minimize: bool = False,
    columns: Mapping[str, Any] | None = None,
    **layout: Any,
) -> EstimatedMDP:
    """Estimate a model from observed transitions, by maximum likelihood.

    A pair that was never seen is unavailable. A solution's error bound is about this model: it says
    nothing of how far the model is from the truth, for which see ``.counts()``.

    Parameters
    ----------
    log : path, data frame, or rows
        A row for each step. A table has the columns state, action, reward (or cost) and next state,
        and may have one called ended, terminated or done. A step that is marked in a column called
        truncated or timeout was only cut short, whatever done says. Rows are
        ``(state, action, reward, next_state)`` or ``(state, action, reward, next_state, ended)``.
    discount, terminal, start, minimize
        See `MDP`.
    never_left : {"error", "terminal", "drop"}
        What to do about states that are entered and never left, and not known to be terminal:
        raise an error that lists them; make them terminal; or drop the steps that lead to them.
    columns, decimal, encoding, sheet
        As for `load`; `columns` may also name the ``"ended"`` and ``"truncated"`` columns.

    Examples
    --------
    >>> log = [("ok", "run", 5, "ok"), ("ok", "run", 5, "worn"), ("worn", "fix", -9, "ok")]
    >>> mdp = estimate(log, discount=0.9)
    >>> mdp.outcomes("ok", "run"), mdp.count("ok", "run")
    ([('ok', 0.5, 5.0), ('worn', 0.5, 5.0)], 2)
    """
    if never_left not in ("error", "terminal", "drop"):
        raise ModelError(f'never_left must be "error", "terminal" or "drop", not {never_left!r}.')
    seen = read_log(log, columns, **layout)
    terminal = terminal_states(Labels(seen.states), () if terminal is None else terminal)
    given = terminal if isinstance(terminal, Mapping) else dict.fromkeys(terminal, 0.0)
    finals = {as_logged(state, seen.states): value for state, value in given.items()}
    listed = np.array([state in finals for state in seen.states])
    keep = ~listed[seen.state]
    states, successor, ends = _with_endings(seen, listed)
    ends |= np.array([state in finals for state in states])

    unknown: list[Any] = []
    while True:
        acts = np.bincount(seen.state[keep], minlength=len(states)) > 0
        entered = np.bincount(successor[keep], minlength=len(states)) > 0
        stuck = entered & ~acts & ~ends
        unknown += [states[k] for k in np.flatnonzero(stuck)]
        if not stuck.any() or never_left == "terminal":
            break
        if never_left == "error":
            raise refuse_never_left(
                unknown,
                "If the process ends there, pass terminal=[...], or never_left='terminal' for all. "
                "If only the log does, never_left='drop' leaves those steps out.",
            )
        keep &= ~stuck[successor]
    if not keep.any():
        raise ModelError("No step of the log is left to estimate from.")

    # States with actions come first, and those that no remaining step touches are left out.
    order = np.concatenate([np.flatnonzero(acts), np.flatnonzero(entered & ~acts)])
    place = np.zeros(len(states), np.int64)
    place[order] = np.arange(len(order))
    labels, width = [states[k] for k in order], len(seen.actions)
    pairs, pair = np.unique(
        place[seen.state[keep]] * width + seen.action[keep], return_inverse=True
    )
    keys, outcome = np.unique(pair * len(order) + place[successor[keep]], return_inverse=True)
    counts, (owner, target) = np.bincount(outcome), np.divmod(keys, len(order))
    chances = counts / np.bincount(pair)[owner]
    rewards = _means(outcome, seen.reward[keep])
    mdp = MDP.from_outcomes(
        labels,
        seen.actions,
        (*np.divmod(pairs[owner], width), target, chances, rewards),
        discount=discount,
        minimize=minimize or seen.is_cost,
        start=as_logged(start, labels) if isinstance(start, str | int | tuple) else start,
        terminal=dict.fromkeys(labels[int(acts.sum()) :], 0.0) | finals,
    )
    # Frequencies are rounded, so whether a pair's rewards cancel is told from the log itself.
    expected = np.where(_means(pair, seen.reward[keep]) == 0, 0.0, mdp.rows.rewards)
    rows = mdp.rows._replace(rewards=frozen(expected, float))
    parts = mdp.parts()._replace(rows=rows, unused_columns=seen.unused_columns)
    return EstimatedMDP(*parts, outcome_counts=frozen(counts, np.int64), never_left=tuple(unknown))
