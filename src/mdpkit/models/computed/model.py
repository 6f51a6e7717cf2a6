"""A model that is given by a function."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import cached_property
from numbers import Real
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from mdpkit.compiling.generators import fused, portable
from mdpkit.errors import ModelError
from mdpkit.models.building.arguments import checked_discount, start_distribution
from mdpkit.models.building.assembly import MOST_STATES
from mdpkit.models.building.quantities import DURATION, describe, given_quantities
from mdpkit.models.held import held
from mdpkit.models.labels import Labels, counted_or_listed
from mdpkit.models.mdp import MDP
from mdpkit.models.rows import Flags, Floats, Ints, Rows, frozen, make_rows
from mdpkit.models.settings import flag, whole
from mdpkit.models.timing import refuse_timing
from mdpkit.models.unstored import Piece, UnstoredMDP
from mdpkit.runtime import progress
from mdpkit.runtime.threads import get_threads, parallel_map

if TYPE_CHECKING:
    from mdpkit.models.computed.blocks import Block, Dynamics
    from mdpkit.models.simulator import Simulator

R = TypeVar("R")

MOST_ACTIONS = 10**7

#: A model with no more transitions than this is quicker to store than to compute again and again.
SMALL = 1_000_000

#: The transitions that a thread takes at a time: about a hundredth of a second.
_SHARE = 3_000_000


class Survey(NamedTuple):
    """What one pass over a whole model finds."""

    is_terminal: Flags
    n_pairs: int
    n_transitions: int


class ComputedMDP(UnstoredMDP):
    """A model whose transitions are computed on the fly, so that memory grows only with the states.

    `solve`, `evaluate`, `solve_horizon`, `simulate`, `learn` and `save` accept it. Outcomes are
    validated whenever they are computed, by the same rules as an `MDP`'s.

    Parameters
    ----------
    n_states : int
        The states are 0, 1, 2, …
    actions : int or sequence
        The number of actions, or their labels.
    outcomes : callable
        ``outcomes(state, action)`` yields (next state, probability, reward) triples, the same ones
        every time. It gets the action's position, and Numba must be able to compile it. An action
        that yields nothing, or a reward of −inf, is not available. A state that yields nothing is
        terminal. The globals that it reads keep the values that they had when the model was made.
    data : array or tuple, optional
        Arrays and numbers that `outcomes` receives as a third argument. They must not change.
    discount, minimize, start, normalize
        As for `MDP`.
    measures, durations
        As for `MDP`, given as numbers or functions. What needs them works on `stored`.

    Examples
    --------
    >>> def outcomes(stock, order):
    ...     if stock + order < 1000:
    ...         for demand in range(4):
    ...             sold = min(demand, stock + order)
    ...             yield stock + order - sold, 0.25, 3.0 * sold - order
    >>> model = ComputedMDP(1000, 3, outcomes, discount=0.9)
    >>> model.actions(998), model.outcomes(0, 1)[:2]
    ([0, 1], [(1, 0.25, -1.0), (0, 0.25, 2.0)])
    """

    def __init__(
        self,
        n_states: int,
        actions: int | Sequence[Hashable],
        outcomes: Callable[..., Any],
        *,
        discount: float | None = None,
        data: Any = None,
        minimize: bool = False,
        start: Any = None,
        normalize: bool = False,
        measures: Mapping[str, Any] | None = None,
        durations: Any = None,
    ) -> None:
        self.states = Labels(range(whole("n_states", n_states, 1, MOST_STATES)))
        self.action_labels = counted_or_listed(actions, "action")
        whole("The number of actions", len(self.action_labels), 1, MOST_ACTIONS)
        if not hasattr(getattr(outcomes, "py_func", outcomes), "__code__"):
            raise ModelError(f"outcomes must be a function, not {outcomes!r}.")
        self._outcomes, self.data = fused(outcomes), data
        self.discount, self.minimize = checked_discount(discount), flag("minimize", minimize)
        self.normalize, self._start = flag("normalize", normalize), start
        self.start = start_distribution(self.states, start)
        self._counts = {"measures": measures, "durations": durations}
        given = given_quantities(self._counts)
        self.measures = tuple(name for _, name in given if name)
        self.timing = DURATION in given or None
        self._idle: SimpleQueue[Block] = SimpleQueue()
        # A fault in the function itself should show here, not at the first solve.
        self.rows_of(0)
        for key, amounts in given.items():
            if not (callable(amounts) or isinstance(amounts, Real)):
                raise ModelError(f"Give the {describe(key)} as a number or a function.")

    def _settings(self) -> dict[str, Any]:
        names = ("discount", "data", "minimize", "normalize")
        return {name: getattr(self, name) for name in names} | {"start": self._start} | self._counts

    def replace(self, **changes: Any) -> "ComputedMDP":
        """Return the same model with another ``discount``, ``start`` or ``data``."""
        settings = self._settings() | changes
        return ComputedMDP(len(self.states), self.action_labels, self._outcomes, **settings)

    def _options(self, columns: list[Floats]) -> dict[str, Any]:
        return super()._options(columns) | self._counts

    def weighted(self, /, **weights: float) -> MDP:
        """Return the stored model with a blend as its reward; see `MDP.weighted`."""
        return held(self).weighted(**weights)

    def __getstate__(self) -> Any:
        return (len(self.states), self.action_labels.items, self.function), self._settings()

    def __setstate__(self, state: Any) -> None:
        ComputedMDP.__init__(self, *state[0], **state[1])

    @property
    def function(self) -> Callable[..., Any]:
        """The function that yields the outcomes."""
        return portable(self._outcomes)

    def dynamics(self, *arrays: Any) -> "Dynamics":
        """Return the model as compiled code sees it."""
        from mdpkit.models.computed.blocks import Dynamics

        sizes = len(self.states), len(self.action_labels)
        function, data = self._outcomes, () if self.data is None else (self.data,)
        try:
            return Dynamics(function, data, *sizes, self.sign, self.normalize, *arrays)
        except TypeError as error:
            raise ModelError(f"data must hold numbers and contiguous arrays: {error}.") from None

    def block(self) -> "Block":
        """Return new room in which to compute rows."""
        from mdpkit.models.computed.blocks import Block

        return Block(self.dynamics(), self.action_labels)

    def with_block(self, work: Callable[["Block"], R]) -> R:
        """Call `work` with a block that no other thread is using."""
        try:
            block = self._idle.get_nowait()
        except Empty:
            block = self.block()
        result = work(block)
        self._idle.put(block)
        return result

    def sampled_sizes(self, states: range, count: int = 64) -> tuple[Ints, Ints]:
        """Cut some states into equal runs; return the runs' bounds and estimated transitions."""
        bounds = np.unique(np.linspace(states.start, states.stop, count + 1).astype(np.int64))
        # Evenly spaced states may all be alike, where a state's number encodes several things.
        picks = np.random.default_rng(0).integers(bounds[:-1], bounds[1:]).tolist()
        sizes = self.with_block(lambda block: [len(block.fill(s, s + 1).successors) for s in picks])
        return bounds, np.diff(bounds) * np.array(sizes, np.int64)

    def shares(self, states: range) -> list[range]:
        """Cut some states into runs for threads to take."""
        work = int(self.sampled_sizes(states)[1].sum()) + len(states) * len(self.action_labels)
        count = max(min(work * 30 // _SHARE, 8 * get_threads()), work // _SHARE, 1)
        step = max(1, -(-len(states) // count))
        return [states[k : k + step] for k in range(0, len(states), step)]

    @cached_property
    def survey(self) -> Survey:
        """The terminal states and the model's size. Finding them validates every outcome."""
        is_terminal, shares = np.empty(len(self.states), bool), self.shares(range(len(self.states)))

        def count(block: "Block", states: range) -> Ints:
            sizes = np.zeros(2, np.int64)
            for rows in block.over(states):
                is_terminal[rows.first_state :][: rows.n_states] = np.diff(rows.first_pair) == 0
                sizes += len(rows.rewards), len(rows.successors)
            progress.report("checking the model", states.stop, len(is_terminal))
            return sizes

        sizes = parallel_map(lambda share: self.with_block(lambda b: count(b, share)), shares)
        return Survey(frozen(is_terminal, bool), *np.sum(sizes, axis=0).tolist())

    @cached_property
    def is_terminal(self) -> Flags:
        """For each state, whether it has no actions."""
        return self.survey.is_terminal

    @cached_property
    def final_values(self) -> Floats:
        """What ending in each state is worth: nothing."""
        return np.broadcast_to(0.0, len(self.states))

    def pieces(self, states: range) -> Iterator[Piece]:
        block = self.block()
        for rows in block.over(states, dead_ends=True):
            progress.report("computing the model", rows.first_state, len(self.states))
            yield _copied(block, rows)

    def rows_of(self, index: int) -> Piece:
        return self.with_block(lambda block: _copied(block, block.fill(index, index + 1)))

    @cached_property
    def if_small(self) -> MDP | None:
        """The stored model, if that takes little memory."""
        return self._store(SMALL) if len(self.states) <= SMALL else None

    def estimated_transitions(self) -> int:
        return int(self.sampled_sizes(range(len(self.states)), 1024)[1].sum())

    def as_simulator(self) -> "Simulator":
        """Return the model as something to sample, as `learn` and `simulate` do."""
        from mdpkit.models.computed.sampling import simulator_of

        refuse_timing(self, "A Simulator")
        return simulator_of(self)

    def __repr__(self) -> str:
        return (
            f"ComputedMDP with {len(self.states):,} states and {len(self.action_labels):,} "
            f"actions, discount {self.discount}" + ", minimising costs" * self.minimize
        )


def _copied(block: "Block", rows: Rows) -> Piece:
    arrays: Any = [array.copy() for array in rows[:5]]
    pairs, rewards = block.pairs[: len(rows.rewards)], block.outcome_rewards[: len(rows.successors)]
    return make_rows(*arrays)._replace(first_state=rows.first_state), pairs.copy(), rewards.copy()
