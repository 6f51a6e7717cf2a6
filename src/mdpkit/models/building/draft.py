"""A model's rows before they are validated, and the ways to drop some of them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdpkit.models.building.dead_ends import dead_ends, forbidden_pairs, staying_put
from mdpkit.models.building.intervals import (
    HIGH,
    LOW,
)
from mdpkit.models.building.quantities import DURATION, Key
from mdpkit.models.building.validation import Namer, raise_faults
from mdpkit.models.labels import Labels
from mdpkit.models.rows import (
    Flags,
    Floats,
    Ints,
    Rows,
    gather,
    make_rows,
    offsets,
)
from mdpkit.runtime.threads import parallel_map

#: Given an array that is shaped like a constructor's rewards, its name, and the draft's rows,
#: returns its entry for each outcome.
Spread = Callable[[Any, str, Rows], Floats]


@dataclass(frozen=True)
class Draft:
    """Rows grouped by state, with the user's signs, not yet validated.

    Where `outcome_rewards` is given, ``rows.rewards`` counts only where it forbids its pair.
    `place` says where outcomes came from, given their entries in `origins` (or their positions).
    `columns` holds the other quantities of each outcome.
    """

    states: Labels
    action_labels: Labels
    rows: Rows
    pair_actions: NDArray[Any]
    outcome_rewards: Floats | None = None
    place: Callable[[Ints], str] | None = None
    origins: Ints | None = None
    spread: Spread | None = None
    columns: Mapping[Key, Floats] = field(default_factory=dict)

    def names(self) -> Namer:
        """Return the words for errors about these rows."""

        def pair(index: int) -> str:
            state = self.states[int(np.searchsorted(self.rows.first_pair, index, "right")) - 1]
            action = self.action_labels[int(self.pair_actions[index])]
            return f"action {action!r} in state {state!r}"

        place, origins = self.place, self.origins
        where = place if place is None or origins is None else lambda k: place(origins[k])
        return Namer(pair, where, takes_normalize=True, takes_infinity=True)

    def keeping_pairs(self, keep: Flags) -> "Draft":
        """Return the draft without the other pairs."""
        starts, outcomes = gather(self.rows.first_outcome, np.flatnonzero(keep))
        rows = self.rows._replace(
            first_pair=offsets(keep)[self.rows.first_pair], rewards=self.rows.rewards[keep]
        )
        draft = replace(self, rows=rows, pair_actions=self.pair_actions[keep])
        return draft._with_outcomes(starts, outcomes)

    def without_forbidden(self, worst: float) -> tuple["Draft", Flags]:
        """Return the draft without the actions that pay `worst`, and which states had no others.

        Those dead ends keep their actions, which stay put and, so that they validate, pay 0.
        """
        forbidden = forbidden_pairs(self.rows, self.outcome_rewards, worst)
        if not forbidden.any():
            return self, np.zeros(len(self.states), bool)
        dead = dead_ends(self.rows, forbidden)
        if not dead.any():
            return self.keeping_pairs(~forbidden), dead
        kept = ~forbidden | dead[self.rows.pair_states()]
        draft, stuck = self.keeping_pairs(kept), forbidden[kept]
        counts = np.diff(draft.rows.first_outcome)
        outcomes = np.flatnonzero(np.repeat(~stuck, counts))
        draft = draft._with_outcomes(offsets(np.where(stuck, 0, counts)), outcomes)
        rows = staying_put(
            draft.rows._replace(rewards=np.where(stuck, 0, draft.rows.rewards)), stuck
        )
        places, paid = draft.rows.first_outcome[:-1][stuck], draft.outcome_rewards
        return replace(
            draft,
            rows=rows,
            outcome_rewards=None if paid is None else np.insert(paid, places, 0),
            origins=None if draft.origins is None else np.insert(draft.origins, places, 0),
            columns={
                k: np.insert(x, places, k in (DURATION, LOW, HIGH))
                for k, x in draft.columns.items()
            },
        ), dead

    def without_zeros(self) -> "Draft":
        """Return the draft without outcomes that cannot happen, unless they hold a fault."""
        rows, rewards = self.rows, self.outcome_rewards
        keep = (rows.probabilities != 0) | (rows.successors >= len(self.states))
        if keep.all():
            return self
        if rewards is not None:
            names = self.names()
            raise_faults(
                f"{names.at(k)}the reward of "
                f"{names.pair(int(np.searchsorted(rows.first_outcome, k, 'right')) - 1)} "
                "is missing or not a number."
                for k in np.flatnonzero(~keep & np.isnan(rewards))
            )
        dropped, place = np.flatnonzero(~keep), self.names().place
        kept_before = dropped - np.arange(len(dropped))
        columns: list[Any] = [rows.successors, rows.probabilities, rewards]
        kept: list[Any] = parallel_map(lambda x: x if x is None else x[keep], columns)
        successors, probabilities, rewards = kept
        starts = rows.first_outcome - np.searchsorted(dropped, rows.first_outcome)
        return replace(
            self,
            rows=make_rows(rows.first_pair, starts, successors, probabilities, rows.rewards),
            outcome_rewards=rewards,
            place=place and (lambda k: place(k + np.searchsorted(kept_before, k, "right"))),
            origins=None,
            columns={key: column[keep] for key, column in self.columns.items()},
        )

    def _with_outcomes(self, starts: Ints, outcomes: Ints) -> "Draft":
        old, rewards = self.rows, self.outcome_rewards
        rows = make_rows(
            old.first_pair,
            starts,
            old.successors[outcomes],
            old.probabilities[outcomes],
            old.rewards,
        )
        return replace(
            self,
            rows=rows,
            outcome_rewards=None if rewards is None else rewards[outcomes],
            origins=outcomes if self.origins is None else self.origins[outcomes],
            columns={key: column[outcomes] for key, column in self.columns.items()},
        )
