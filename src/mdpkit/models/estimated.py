"""A model that was estimated from a log, and that remembers how thin the evidence is."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from mdpkit.models.labels import name_some
from mdpkit.models.mdp import MDP
from mdpkit.models.rows import Floats, Ints, frozen

if TYPE_CHECKING:
    import pandas


@dataclass(frozen=True, eq=False, repr=False)
class EstimatedMDP(MDP):
    """A model whose probabilities are observed frequencies, and whose rewards are means.

    Attributes
    ----------
    outcome_counts : ndarray
        How often each outcome was seen, in the order of the model's rows.
    reward_scatter : ndarray
        For each outcome, the sum of its rewards' squared distances from their mean.
    reward_range : (float, float)
        The least and the greatest reward, or cost, in the log.
    prior : float or None
        As given to `estimate`.
    has_all_states : bool
        Whether ``states=`` listed them.
    never_left : tuple
        The states that the log never leaves, and that were not known to be terminal.
    dropped_steps : int
        How many steps were left out because they lead to those.
    """

    outcome_counts: Ints = field(kw_only=True)
    reward_scatter: Floats = field(kw_only=True)
    reward_range: tuple[float, float] = field(kw_only=True)
    prior: float | None = field(kw_only=True)
    has_all_states: bool = field(kw_only=True)
    never_left: tuple[Any, ...] = field(kw_only=True)
    dropped_steps: int = field(kw_only=True)

    @property
    def pair_counts(self) -> Ints:
        """How often each pair was tried."""
        return np.add.reduceat(self.outcome_counts, self.rows.first_outcome[:-1])

    @property
    def assumptions(self) -> tuple[str, ...]:
        """What a result's bound rests on, for its notes."""
        return (f"{self.evidence()} The error bound covers only the arithmetic.",)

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

    def weighted(self, /, **weights: float) -> Self:
        """Return the model with its reward scaled; see `MDP.weighted`."""
        scaled, factor = super().weighted(**weights), sum(weights.values())
        low, high = sorted(factor * x for x in self.reward_range)
        scatter = frozen(factor**2 * self.reward_scatter, float)
        return replace(scaled, reward_scatter=scatter, reward_range=(low, high))

    def evidence(self) -> str:
        """Return a sentence on how much was seen."""
        counts = self.pair_counts
        return f"Estimated from {counts.sum():,} steps; the rarest pair has {counts.min():,}."

    def __repr__(self) -> str:
        lines = [super().__repr__(), self.evidence()]
        if self.never_left:
            lines.append(f"Never left: {name_some(self.never_left)}")
        return "\n".join(lines)
