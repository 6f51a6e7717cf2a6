"""The record of a textbook method's iterations, and the results that carry it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from mdpkit.models.policies.policy import Policy
from mdpkit.models.rows import Flags, Floats, frozen
from mdpkit.planning.goal import Goal, Route
from mdpkit.planning.objectives.occupancy import expected_visits
from mdpkit.planning.solutions import Evaluation, Solution
from mdpkit.planning.textbook.steps import Step
from mdpkit.planning.textbook.task import Task
from mdpkit.results.text import Bounded

if TYPE_CHECKING:
    import pandas


@dataclass(frozen=True, eq=False, repr=False)
class WatchedEvaluation(Evaluation):
    """An `Evaluation` from a textbook method, with its name, `method`, and any `history`."""

    method: str = ""
    history: "History | None" = None
    #: Whether the caller asked for the values at some point on the way, and not for the answer.
    _is_iterate: bool = False

    def _shown(self, states: range) -> Bounded:
        """An iterate is printed as it stands, to be compared with a calculation by hand."""
        values, errors = super()._shown(states)
        return Bounded(values, np.zeros(len(values)) if self._is_iterate else errors)

    def _start_note(self, words: str = "At the start") -> list[str]:
        if not self._is_iterate:
            return super()._start_note(words)
        return ["These are the values so far, which may be that far from the answer."]

    def _subject(self) -> str:
        return f"{self.method}, {self.iterations:,} iteration{'s' * (self.iterations != 1)},"

    def _is_estimate(self) -> bool:
        return False  # An iterate need not be any policy's value.


@dataclass(frozen=True, eq=False, repr=False)
class WatchedSolution(WatchedEvaluation, Solution):
    """A `Solution` from a textbook method, with its name, `method`, and any `history`."""


class ProgramSolution(WatchedSolution):
    """What `linear_program` returns: a solution, with the variables of the dual program."""

    @cached_property
    def occupancies(self) -> Floats:
        """x(s, a) for each row of the model: the discounted number of times that it is taken.

        They solve Σ_a x(t, a) = start(t) + γ Σ p(t | s, a) x(s, a), and Σ x·r is the value at the
        start, but for final values. With no start, every state is equally likely to be the first.
        """
        mdp, weights = self.mdp, self.policy.weights
        start = np.full(len(self.values), 1 / len(self.values)) if mdp.start is None else mdp.start
        visits = expected_visits(self.policy, start)[mdp.rows.pair_states()]
        return frozen(np.where(weights > 0, visits, 0), float)

    def occupancy(self, state: Any, action: Any) -> float:
        """Return the entry of `occupancies` for an action in a state."""
        return float(self.occupancies[self.mdp.pair(state, action)])


class _Iterate(WatchedSolution):
    """A solution on the way. Its best actions are the policy's, and those that tie with them."""

    @cached_property
    def optimal_pairs(self) -> Flags:
        q = self.q_values
        chosen = q[self.policy.choices[self.mdp.rows.pair_states()]]
        return frozen(np.isclose(q, chosen, rtol=1e-13, atol=0), bool)


class History(Sequence[WatchedEvaluation]):
    """Every iteration of a textbook method. Entry 0 is the outset.

    ``history[k]`` is a result like any other, with the values and the policy after k iterations and
    the error bound that was true then. Its ``optimal_actions`` are the policy's action and those
    that tie with it at those values. Bounds are worked out when they are first asked for.

    Attributes
    ----------
    method : str
    mdp : MDP

    Examples
    --------
    >>> import mdpkit as mk
    >>> history = mk.value_iteration(mk.problems.forest(), sweeps=2, history=True).history
    >>> history.values[1], history.changes.round(3), history[1].action(1)
    (array([0., 1., 4.]), array([  nan, 4.   , 3.456]), 'cut')
    """

    def __init__(self, method: str, task: Task, steps: list[Step]) -> None:
        self.method, self.mdp = method, task.mdp
        self._task, self._steps = task, steps

    def __len__(self) -> int:
        return len(self._steps)

    def __getitem__(self, iteration: Any) -> Any:
        k = range(len(self))[iteration]
        if isinstance(k, range):
            return [self[each] for each in k]
        return self._entry(k, certified=True)

    def _entry(self, k: int, certified: bool) -> WatchedEvaluation:
        answer = self._task.answer(*self._steps[k], final=False, certified=certified)
        kind = _Iterate if self._task.policy is None else WatchedEvaluation
        (goal := Goal()).add(Route((self.method,)), k)
        return self._task.result(kind, answer, goal, method=self.method, _is_iterate=True)

    @cached_property
    def values(self) -> Floats:
        """The values, with a row for each entry and a column for each of ``mdp.states``."""
        return frozen([self._entry(k, certified=False).values for k in range(len(self))], float)

    @cached_property
    def policies(self) -> list[Policy]:
        """The policy of each entry."""
        return [self._entry(k, certified=False).policy for k in range(len(self))]

    @cached_property
    def changes(self) -> Floats:
        """The book's Δ: the largest change of a value in each iteration; NaN at the outset."""
        steps = pairwise(values for values, _ in self._steps)
        return frozen([np.nan, *(np.abs(new - old).max() for old, new in steps)], float)

    @cached_property
    def error_bounds(self) -> Floats:
        """The `error_bound` of each entry; infinite while the policy may never finish."""
        return frozen([entry.error_bound for entry in self], float)

    @cached_property
    def is_optimal(self) -> Flags:
        """For each entry, whether its policy is optimal in every state. An evaluated one is not."""
        if self._task.policy is not None:
            return frozen(np.zeros(len(self)), bool)
        return frozen([self._task.is_optimal(*step) for step in self._steps], bool)

    @property
    def optimal_after(self) -> int | None:
        """The iteration after which the policy was optimal and stayed so, or None."""
        if not self.is_optimal[-1]:
            return None
        return int(np.flatnonzero(~self.is_optimal).max(initial=-1)) + 1

    def to_dict(self) -> dict[str, Any]:
        """Return a list for each of iteration, change, error_bound and, if it applies, optimal."""
        columns: dict[str, Any] = {
            "iteration": np.arange(len(self)),
            "change": self.changes,
            "error_bound": self.error_bounds,
        }
        if self._task.policy is None:
            columns["optimal"] = self.is_optimal
        return {name: column.tolist() for name, column in columns.items()}

    def to_frame(self) -> "pandas.DataFrame":
        """Return the same as a data frame, with a row per entry."""
        import pandas

        return pandas.DataFrame(self.to_dict())

    def __repr__(self) -> str:
        text = f"{self.method}: a history of {len(self) - 1:,} iterations"
        if (after := self.optimal_after) is not None:
            text += f"; the policy stayed optimal after {after:,}"
        return text
