"""Expected rewards at many pairs."""

from functools import reduce

import numpy as np

from mdpkit.models.building.expectation import weighted_means
from mdpkit.models.factored.description import Description
from mdpkit.models.factored.frames import Frame, frame_over, parents_of
from mdpkit.models.factored.functions import Function
from mdpkit.models.product_labels import ProductLabels, translated
from mdpkit.models.rows import Floats, Ints
from mdpkit.runtime.rounding import TYPED

#: The entries in one call of a function: its arrays stay in the cache, yet outweigh Python's part.
BLOCK = 2**16

#: With fewer actions than this, states go on the last axis: NumPy is slow along a short one.
_FEW = 12

_FIRST = np.zeros((1, 1), np.int64)


def frame_at(
    known: Description, states: Ints, actions: Ints, shocks: tuple[str, ...] = ()
) -> Frame:
    """Return the frame of n states and of (1, k) or (n, k) actions. See `in_order`."""
    if actions.shape[1] < _FEW:
        return Frame(known, states[None], actions.T, shocks)
    return Frame(known, states[:, None], actions, shocks)


def in_order(array: np.ndarray, actions: Ints) -> np.ndarray:
    """Return an array over a `frame_at` with states before actions on its last two axes."""
    return array.swapaxes(-1, -2) if actions.shape[1] < _FEW else array


class Rewards:
    """A model's rewards, to be maximised: −inf where not available, and NaN or +inf at a fault."""

    def __init__(self, description: Description, sign: float) -> None:
        self._known, self._sign = description, sign
        self._shocks = [description.shocks_of([term]) for term in description.reward]
        self._doubts = {0.0}
        self._tables: dict[int, tuple[list[ProductLabels], list[Floats]]] = {}
        for place, (term, shocks) in enumerate(zip(description.reward, self._shocks, strict=True)):
            parents = parents_of(description, [term])
            if shocks and len(parents[0]) * len(parents[1]) <= 64 * BLOCK:
                with np.errstate(all="ignore"):
                    tables = self._expected(term, shocks, frame_over(description, *parents))
                self._tables[place] = parents, tables

    def _mean(self, term: Function, frame: Frame) -> tuple[Floats, Floats]:
        """Return a term's mean over the frame's shocks, and that of its size."""
        paid, chances = (frame.flat(x).T for x in (frame.numbers(term), frame.joint_chances()))
        paid = np.where(chances == 0, 0, self._sign * paid)
        sizes = (np.abs(paid) * chances).sum(axis=1)
        # These sums are −inf, +inf or NaN, as they should be.
        odd = ~np.isfinite(sizes)
        endless = (paid[odd] * chances[odd]).sum(axis=1)
        if len(endless):
            paid[odd], chances = 0, np.where(odd[:, None], 1, chances)
        starts = np.arange(len(paid) + 1) * paid.shape[1]
        means = weighted_means(starts, chances.reshape(-1), paid.reshape(-1))
        means[odd], sizes[odd] = endless, 0
        return means, sizes

    def _expected(self, term: Function, shocks: tuple[str, ...], frame: Frame) -> list[Floats]:
        states, actions, kinds = frame.distinct([term])
        step = max(1, BLOCK // self._known.outcome_count((), [term]))
        parts = (
            self._mean(
                term, Frame(self._known, states[k : k + step], actions[k : k + step], shocks)
            )
            for k in range(0, len(states), step)
        )
        return [np.concatenate(column)[kinds] for column in zip(*parts, strict=True)]

    def _looked_up(self, place: int, frame: Frame) -> list[Floats]:
        """Return a random term's means and sizes, from a table of its own if that is small."""
        known, term, shocks = self._known, self._known.reward[place], self._shocks[place]
        if place not in self._tables:
            return self._expected(term, shocks, frame)
        parents, tables = self._tables[place]
        given = zip(
            (frame.states, frame.actions), (known.states, known.actions), parents, strict=True
        )
        rows, columns = (translated(at, x, own) if len(own) > 1 else _FIRST for at, x, own in given)
        places = rows * len(parents[1]) + columns
        return [table.take(places) for table in tables]

    def _total(self, frame: Frame) -> Floats:
        """The terms without shocks are added as they stand, as one function of them all would."""
        terms = list(enumerate(zip(self._known.reward, self._shocks, strict=True)))
        sure = [frame.numbers(term) for _, (term, shocks) in terms if not shocks]
        total = reduce(np.add, sure) if sure else np.zeros((1, 1))
        total = total if self._sign > 0 else -total
        random = [self._looked_up(k, frame) for k, (_, shocks) in terms if shocks]
        if random:
            means, sizes = (reduce(np.add, column) for column in zip(*random, strict=True))
            total = total + means
        if len(terms) > 1 and np.isnan(total.max(initial=0)):
            # One term that makes an action unavailable excuses the others.
            for part in [*(self._sign * x for x in sure), *(x[0] for x in random)]:
                total = np.where(part == -np.inf, part, total)
        if not random:
            return total
        if (cancels := sizes > 2 * np.abs(total)).any():
            parts, sums = np.broadcast_to(sizes, total.shape)[cancels], total[cancels]
            is_fair = np.abs(sums) <= TYPED * parts
            total[cancels] = np.where(is_fair, 0, sums)
            self._doubts.add(float(parts.max(initial=0, where=~is_fair)))
        return total

    @property
    def error(self) -> float:
        """The largest error of a reward so far whose parts cancel, from their last bits."""
        return TYPED * self.roundings * max(self._doubts.copy())

    @property
    def roundings(self) -> int:
        """How many products of chances and sums of terms go into a reward."""
        return len(self._shocks) + sum(map(len, self._shocks))

    def at(self, states: Ints, actions: Ints) -> Floats:
        """Return the (n, k) rewards of n states and of (1, k) or (n, k) actions."""
        known, frame = self._known, frame_at(self._known, states, actions)
        with np.errstate(all="ignore"):
            rewards = self._total(frame)
        if known.available:
            rewards = np.where(frame.flags(known.available), rewards, -np.inf)
        if known.terminal:
            rewards = np.where(frame.flags(known.terminal), -np.inf, rewards)
        return in_order(np.broadcast_to(rewards, frame.shape), actions)
