"""What a model offers if its transitions are known, though it does not hold them."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NoReturn, Self

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.models.building.assembly import assemble
from mdpkit.models.building.draft import Draft
from mdpkit.models.labels import Labels
from mdpkit.models.mdp import MDP
from mdpkit.models.rows import Flags, Floats, Ints, Rows, make_rows, offsets
from mdpkit.runtime import memory_budget

#: The rows of some consecutive states, their pairs' numbers, and the user's reward per outcome.
Piece = tuple[Rows, Ints, Floats]


@dataclass(frozen=True)
class _PairActions:
    """Stands in for an array with each pair's action."""

    n_states: int
    n_actions: int

    def __len__(self) -> int:
        return self.n_states * self.n_actions

    def __getitem__(self, pairs: Any) -> Any:
        return pairs % self.n_actions


class UnstoredMDP:
    """The base of `ComputedMDP` and `FactoredMDP`.

    Action a of state s is pair number ``s * n_actions + a``, whether or not it is available. A kind
    of model gives the attributes and the first eight members here, and planning/bellman/kinds.py
    names its operator. The rest follows.
    """

    states: Labels
    action_labels: Labels
    discount: float
    minimize: bool
    start: Floats | None

    layout = time_limit = None
    #: A kind that has durations or measures says so here, and its stored copy holds them.
    timing: Any = None
    measures: Any = ()
    must_terminate = False
    #: What a result's bound rests on, besides the model itself.
    assumptions: tuple[str, ...] = ()

    @cached_property
    def is_terminal(self) -> Flags:
        """For each state, whether the process ends there."""
        raise NotImplementedError

    @cached_property
    def final_values(self) -> Floats:
        """What ending in each state is worth, times `sign`."""
        raise NotImplementedError

    @cached_property
    def if_small(self) -> MDP | None:
        """The stored model, if that is the quicker one to work with."""
        raise NotImplementedError

    def pieces(self, states: range) -> Iterator[Piece]:
        """Yield the rows of some states, a few at a time. A dead end's actions stay put."""
        raise NotImplementedError

    def rows_of(self, index: int) -> Piece:
        """Return one state's rows."""
        raise NotImplementedError

    def estimated_transitions(self) -> int:
        """Return about how many transitions the stored model would have."""
        raise NotImplementedError

    def replace(self, **changes: Any) -> Self:
        """Return the same model with another ``discount`` or ``start``."""
        raise NotImplementedError

    def as_simulator(self) -> Any:
        """Return the model as a `Simulator`, which `learn` and `simulate` sample."""
        raise NotImplementedError

    @property
    def last_resort(self) -> MDP | None:
        """The stored model to turn to where sweeps cannot give the answer, if there is one."""
        return self.if_small

    @property
    def known_dead_ends(self) -> Ints:
        """The states that have been found to have no available action, yet not to be terminal."""
        return np.empty(0, np.int64)

    def positions_for(self, rule: Any) -> Ints | None:
        """Return each state's action by position, if `rule` is a policy in this kind's own form."""
        return None

    @property
    def sign(self) -> float:
        """−1 for costs and +1 for rewards."""
        return -1.0 if self.minimize else 1.0

    @cached_property
    def pair_actions(self) -> Any:
        """Each pair's position in `action_labels`."""
        return _PairActions(len(self.states), len(self.action_labels))

    @property
    def terminal_states(self) -> list[Any]:
        """The states where the process ends."""
        return list(self.states.take(np.flatnonzero(self.is_terminal)).tolist())

    @property
    def rows(self) -> NoReturn:
        """This model has none, so whatever needs them raises a `ModelError` here."""
        raise ModelError(
            "This needs stored transitions, and the model computes its own on the fly. "
            "Use model.stored(), or save it as .npz (mdpkit convert) and load that."
        )

    def pairs(self, state: Hashable) -> list[int]:
        """Return the numbers of a state's pairs."""
        return list(self.rows_of(self.states.index(state))[1].tolist())

    def action_of(self, pair: int) -> Any:
        """Return the label of a pair's action."""
        return self.action_labels[self.pair_actions[int(pair)]]

    def actions(self, state: Hashable) -> list[Any]:
        """Return the actions available in a state."""
        codes = self.pair_actions[np.array(self.pairs(state), np.int64)]
        return list(self.action_labels.take(codes).tolist())

    def outcomes(self, state: Hashable, action: Hashable) -> list[tuple[Any, float, float]]:
        """Return the (next state, probability, reward) triples of an action."""
        rows, pairs, rewards = self.rows_of(self.states.index(state))
        codes, code = self.pair_actions[pairs].tolist(), self.action_labels.find(action)
        if code not in codes:
            raise ModelError(f"Action {action!r} is not available in state {state!r}.")
        span = slice(*rows.first_outcome[codes.index(code) :][:2])
        columns = self.states.take(rows.successors[span]), rows.probabilities[span], rewards[span]
        return list(zip(*(column.tolist() for column in columns), strict=True))

    def _options(self, columns: list[Floats]) -> dict[str, Any]:
        """Return the keywords of the stored model, given its other amounts for each outcome."""
        options: Any = {"discount": self.discount, "minimize": self.minimize, "start": self.start}
        if self.final_values.any():
            ends = self.sign * self.final_values[self.is_terminal]
            options["terminal"] = dict(zip(self.terminal_states, ends.tolist(), strict=True))
        return options  # type: ignore[no-any-return]

    def _full_pieces(self) -> Iterable[tuple[Any, ...]]:
        """Yield every piece, followed by any other amounts for its outcomes."""
        return self.pieces(range(len(self.states)))

    def _store(self, most: float, given: Iterable[tuple[Any, ...]] | None = None) -> MDP | None:
        """Return the stored model of all pieces or some, unless it has over `most` transitions."""
        pieces, size = [], 0
        for rows, pairs, rewards, *more in given or self._full_pieces():
            if (size := size + len(rewards)) > most:
                return None
            counts = np.diff(rows.first_pair), np.diff(rows.first_outcome)
            pieces.append((*counts, *rows[2:4], self.pair_actions[pairs], rewards, *more))
        n_pairs, n_outcomes, successors, probabilities, actions, rewards, *columns = map(
            np.concatenate, zip(*pieces, strict=True)
        )
        pieces.clear()
        rows = make_rows(
            offsets(n_pairs), offsets(n_outcomes), successors, probabilities, np.zeros(len(actions))
        )
        labels = self.states, self.action_labels
        draft = Draft(*labels, rows, actions, rewards, spread=lambda column, *_: column)
        return MDP(*assemble(draft, self._options(columns)))  # type: ignore[arg-type]

    def bytes_to_store(self) -> int:
        """Return about the memory that `stored` needs."""
        return 44 * self.estimated_transitions() + 32 * len(self.states)

    def stored(self) -> MDP:
        """Return the model as an `MDP`, which every method accepts, if that fits in memory."""
        memory_budget.require(
            self.bytes_to_store(),
            f"Storing about {self.estimated_transitions():.2g} transitions",
            "Solve the model as it is, or save it as .npz and load that with mmap=True.",
        )
        return self._store(np.inf)  # type: ignore[return-value]

    def stored_with(self, pairs: Ints) -> MDP:
        """Return a stored model with some pairs, given in order. It may lack all the others."""
        return self.stored()

    def pairs_of(self, stored: MDP) -> Ints:
        """Return the number here of each pair of the stored copy."""
        return stored.rows.pair_states() * len(self.action_labels) + stored.pair_actions


#: A model whose transitions are known.
Model = MDP | UnstoredMDP
