"""The one storage form: a CSR matrix with a row per available (state, action) pair."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from mdpkit.compiling import inlined
from mdpkit.compiling.prefetch import prefetch

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]
Indices = NDArray[np.uint32]

#: The work in a block, counting 1 for a transition and 8 for a pair: enough to pay for a hand-off
#: to another thread, and little enough that Ctrl-C is seen promptly.
SMALLEST_BLOCK, LARGEST_BLOCK = 100_000, 50_000_000

#: The numbers in a piece of work for NumPy, which holds the GIL between its calls.
PIECE = 600_000

#: Vectorised loops pay only for rows longer than this.
LONG_ROW = 16


class Rows(NamedTuple):
    """The transitions of consecutive states, as kernels see them.

    State ``first_state + i`` owns the pairs ``first_pair[i]:first_pair[i + 1]``, none if it is
    terminal. Pair ``k`` owns the outcomes ``first_outcome[k]:first_outcome[k + 1]``, in any order
    and perhaps with a successor repeated. Probabilities are positive. With u = 2⁻⁵³, those of a
    pair with m outcomes are each within a relative (2m + 2)u of a true distribution, and its reward
    is within a relative 4u of the true expectation. Rewards are always to be maximised: costs are
    stored negated. Build instances with `make_rows`, so that each kernel is compiled only once.
    """

    first_pair: Ints
    first_outcome: Ints
    successors: NDArray[np.uint32]
    probabilities: Floats
    rewards: Floats
    first_state: int = 0
    #: Validation found that every long row's successors are consecutive, so they need not be read.
    consecutive: bool = False
    #: No pair has a larger √Σp², but for rounding. It is small where all rows are wide.
    largest_norm: float = 1.0

    @property
    def n_states(self) -> int:
        """How many states these rows describe."""
        return len(self.first_pair) - 1

    @property
    def n_transitions(self) -> int:
        """How many outcomes those states have in all."""
        return int(self.first_outcome[self.first_pair[-1]] - self.first_outcome[self.first_pair[0]])

    def count_outcomes(self, pairs: Ints) -> int:
        """Return how many outcomes some pairs have in all."""
        return int((self.first_outcome[pairs + 1] - self.first_outcome[pairs]).sum())

    def pair_states(self) -> Ints:
        """Return the state of each pair."""
        return np.repeat(np.arange(self.n_states) + self.first_state, np.diff(self.first_pair))

    def outcome_pairs(self) -> Ints:
        """Return the pair of each outcome."""
        return np.repeat(np.arange(len(self.rewards)), np.diff(self.first_outcome))

    def some_moves(self) -> tuple[Ints, Ints]:
        """Return the states and the successors of up to 1,000 well spread outcomes."""
        sample = sample_of(len(self.successors), 1000)
        pairs = np.searchsorted(self.first_outcome, sample, "right") - 1
        states = np.searchsorted(self.first_pair, pairs, "right") - 1
        return states, self.successors[sample].astype(np.int64)

    def block(self, start: int, stop: int) -> "Rows":
        """Return a view of states ``start:stop``. Pairs and states keep their numbers."""
        first_pair = self.first_pair[start : stop + 1]
        return Rows(first_pair, *self[1:5], self.first_state + start, *self[6:])

    def blocks(self, threads: int) -> list["Rows"]:
        """Split into views of about equal work, for `threads` threads."""
        if len(self.successors) + 8 * len(self.rewards) < 2 * SMALLEST_BLOCK:
            return [self]
        work = self.n_transitions + 8 * int(self.first_pair[-1] - self.first_pair[0])
        count = max(1, min(threads, work // SMALLEST_BLOCK))
        count *= -(-work // (count * LARGEST_BLOCK)) or 1
        bounds = self.cuts(count)
        return [self.block(bounds[i], bounds[i + 1]) for i in range(count)]

    def cuts(self, count: int) -> list[int]:
        """Return the bounds of `count` runs of states with about equally many transitions."""
        size = self.n_transitions
        shares = self.first_outcome[self.first_pair[0]] + np.arange(1, count) * (size // count)
        cuts = np.searchsorted(self.first_pair, np.searchsorted(self.first_outcome, shares))
        return [0, *np.minimum(cuts, self.n_states).tolist(), self.n_states]

    def part(self, start: int, stop: int) -> "Rows":
        """Like `block`, but pairs and outcomes are counted from 0, and no others are in view."""
        pairs = self.first_pair[start : stop + 1]
        starts = self.first_outcome[pairs[0] : pairs[-1] + 1]
        outcomes, rewards = slice(starts[0], starts[-1]), self.rewards[pairs[0] : pairs[-1]]
        views = self.successors[outcomes], self.probabilities[outcomes], rewards
        rows = make_rows(pairs - pairs[0], starts - starts[0], *views, self.first_state + start)
        return rows._replace(consecutive=self.consecutive)


@inlined
def outcomes_of(rows: Rows, pair: int) -> range:
    """The places of a pair's outcomes; none for −1."""
    start, stop = (
        rows.first_outcome[np.uint64(max(pair, 0))],
        rows.first_outcome[np.uint64(pair + 1)],
    )
    return range(np.uint64(start), np.uint64(stop))


@inlined
def read_ahead(rows: Rows, pair: int, distance: int = 384) -> None:
    """Fetch outcomes some way past a pair's, for a kernel that reads pair after pair."""
    row = np.uint64(pair)
    start, stop = rows.first_outcome[row], rows.first_outcome[row + np.uint64(1)]
    ahead = start + distance
    prefetch(rows.probabilities, ahead)
    if stop - start <= 8:
        prefetch(rows.successors, ahead)
    elif not (rows.consecutive and stop - start > LONG_ROW):
        prefetch(rows.probabilities, ahead + 8)
        prefetch(rows.probabilities, ahead + 16)
        prefetch(rows.successors, ahead)
        prefetch(rows.successors, ahead + 16)


def frozen(array: ArrayLike, dtype: DTypeLike) -> NDArray[Any]:
    """Return a read-only, contiguous view with the given type, copying only if it must."""
    result = np.ascontiguousarray(array, dtype)
    if result.flags.writeable:
        result = result.view()
        result.setflags(write=False)
    return result


def make_rows(
    first_pair: ArrayLike,
    first_outcome: ArrayLike,
    successors: ArrayLike,
    probabilities: ArrayLike,
    rewards: ArrayLike,
    first_state: int = 0,
) -> Rows:
    """Return `Rows` with the array types that kernels are compiled for. Nothing is validated."""
    successors = np.asarray(successors)
    if successors.dtype == np.int32:
        successors = successors.view(np.uint32)
    return Rows(
        frozen(first_pair, np.int64),
        frozen(first_outcome, np.int64),
        frozen(successors, np.uint32),
        frozen(probabilities, np.float64),
        frozen(rewards, np.float64),
        int(first_state),
    )


def sample_of(size: int, count: int) -> Ints:
    """Return up to `count` places in ``range(size)``, in order and always the same.

    A fixed stride could fall in step with a model's layout, and meet only one action or column.
    """
    if size <= count:
        return np.arange(size)
    return (_spread(count) * size).astype(np.int64)


@cache
def _spread(count: int) -> Floats:
    """One number in each of `count` equal parts of 0 to 1."""
    return (np.arange(count) + np.sqrt(np.arange(2, count + 2) * 1e9) % 1) / count


def offsets(counts: ArrayLike) -> Ints:
    """Return where each group starts, given the groups' sizes, and then the total."""
    counts = np.asarray(counts)
    starts = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=starts[1:])
    return starts


def gather(starts: Ints, groups: Ints) -> tuple[Ints, Ints]:
    """Select groups from a CSR layout: return their new offsets and their members' old places."""
    counts = starts[groups + 1] - starts[groups]
    new_starts = offsets(counts)
    return new_starts, np.repeat(starts[groups] - new_starts[:-1], counts) + np.arange(
        new_starts[-1]
    )
