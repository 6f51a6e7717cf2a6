"""Turning a function for a pair's outcomes into validated `Rows`, a few states at a time."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from mdpkit.compiling import fma, inlined
from mdpkit.compiling.events import NumbaError
from mdpkit.compiling.generators import fused, portable
from mdpkit.compiling.structs import Struct, allocating_entry
from mdpkit.errors import ModelError
from mdpkit.models.building.expectation import weighted_means
from mdpkit.models.building.gaps import NOISE
from mdpkit.models.building.validation import Namer, repaired_probabilities
from mdpkit.models.labels import Labels
from mdpkit.models.rows import Flags, Floats, Ints, Rows, frozen, gather
from mdpkit.runtime.memory_budget import require

#: The transitions in a block: few enough to stay in a core's cache until they are swept, and enough
#: to outweigh the interpreter's part.
BLOCK = 2**16

#: A function that yields more outcomes than this for one pair is taken to be endless.
MOST_OUTCOMES = 10**8

#: Where a row's sums of p·r and of p start, before their sizes are known; see `_add`.
_GAIN_BASE, _MASS_BASE = 2.0**24, 4.0

NO_CHOICES = np.empty(0, np.int64)


class Dynamics(Struct):
    """What compiled code needs of a `ComputedMDP`. Only sampling reads the two arrays."""

    def __init__(
        self,
        outcomes: Callable[..., Any],
        data: tuple[Any, ...],
        n_states: int,
        n_actions: int,
        sign: float,
        normalize: bool,
        starts: Floats = np.empty(0),  # noqa: B008
        is_terminal: Flags = np.empty(0, bool),  # noqa: B008
    ) -> None:
        fields = {
            "n_states": n_states,
            "n_actions": n_actions,
            "sign": sign,
            "normalize": normalize,
        }
        super().__init__(
            outcomes=fused(outcomes), data=data, **fields, starts=starts, is_terminal=is_terminal
        )

    def __reduce__(self) -> Any:
        rest = (getattr(self, name) for name in self.field_names()[1:])
        return Dynamics, (portable(self.outcomes), *rest)


@inlined
def _add(running: tuple[float, float], p: float, x: float) -> tuple[float, float]:
    """Add p·x to a sum and the sum of its rounding errors.

    The sum starts at a base of at least twice Σ|p·x|. So it stays within a factor 2 of its last
    value, their difference is exact (Sterbenz), and m terms lose under 2·m²·2⁻¹⁰⁶ of the base.
    """
    high = fma(p, x, running[0])
    return high, running[1] + fma(p, x, running[0] - high)


@inlined
def _net(running: tuple[float, float], base: float) -> float:
    return (running[0] - base) + running[1]


@inlined
def _is_accurate(gain: float, base: float, count: int) -> bool:
    """Whether `_add` has lost under 2⁻⁵⁴ of the gain."""
    return abs(gain) >= 2.0**-51 * count * count * base


@inlined
def _mean_again(block: Any, start: int, stop: int, total: float, size: float) -> float:
    """Σ p·r / Σ p from bases that suit the row: 0 for a fair bet, and NaN if it is still unsure."""
    gain_base, mass_base = 4 * size, 4 * total
    gains, masses = (gain_base, 0.0), (mass_base, 0.0)
    for k in range(np.uint64(start), np.uint64(stop)):
        gains = _add(gains, block.probabilities[k], block.outcome_rewards[k])
        masses = _add(masses, block.probabilities[k], 1.0)
    gain = _net(gains, gain_base)
    if abs(gain) <= 2.0**-50 * size:
        return 0.0
    return gain / _net(masses, mass_base) if _is_accurate(gain, gain_base, stop - start) else np.nan


@inlined
def _is_forbidden(block: Any, start: int, stop: int) -> bool:
    """Whether one of a row's outcomes pays −inf."""
    forbidden = False
    for k in range(np.uint64(start), np.uint64(stop)):
        forbidden |= block.model.sign * block.outcome_rewards[k] == -np.inf
    return forbidden


@inlined
def _is_rounding(block: Any, start: int, stop: int, total: float) -> bool:
    """Whether a row is among the plainest cases of `gaps.explained`, which judges the others."""
    if abs(total - 1) > 2.0**-21 or total >= 1 - NOISE:
        return abs(total - 1) <= 2.0**-21
    is_float32 = True
    for k in range(np.uint64(start), np.uint64(stop)):
        is_float32 &= np.float32(block.probabilities[k]) == block.probabilities[k]
    return is_float32


@allocating_entry
def _fill(block: Any, first: int, last: int, choices: Ints, chosen_only: bool) -> int:
    """Write the rows of as many states from `first` on as fit; return the first that does not."""
    model, first_pair, first_outcome = block.model, block.first_pair, block.first_outcome
    successors, probabilities, paid = block.successors, block.probabilities, block.outcome_rewards
    n_states, n_actions, room = np.uint64(model.n_states), model.n_actions, len(successors)
    pair = k = 0
    for state in range(first, min(last, first + len(first_pair) - 1)):
        if pair + n_actions > len(block.rewards):
            return state
        chosen = choices[state] - state * n_actions if len(choices) else -1
        row, lowest, n_forbidden = -1, max(chosen, 0) if chosen_only else 0, 0
        for action in range(lowest, chosen + 1 if chosen_only else n_actions):
            block.pairs[pair] = block.at = state * n_actions + action
            start, yielded, valid, banned = k, 0, True, False
            total, size, gains, masses = 0.0, 0.0, (_GAIN_BASE, 0.0), (_MASS_BASE, 0.0)
            for successor, probability, reward in model.outcomes(state, action, *model.data):
                yielded += 1
                if yielded > MOST_OUTCOMES:
                    raise OverflowError("it yields over 100,000,000 outcomes")
                if probability != 0:
                    if k < room:
                        # The `| 0` compiles only for whole numbers.
                        successors[np.uint64(k)] = max(-(2**31), min(successor | 0, 2**31 - 1))
                        probabilities[np.uint64(k)], paid[np.uint64(k)] = probability, reward
                    k += 1
                    valid &= (np.uint64(successor) < n_states) & (probability > 0)
                    p, r = np.float64(probability), np.float64(reward)
                    total, size = total + p, fma(p, abs(r), size)
                    gains, masses = _add(gains, p, r), _add(masses, p, 1.0)
                else:
                    banned |= model.sign * reward == -np.inf
            if k > room:
                return state
            if not yielded:
                continue
            count, gain, gap = k - start, _net(gains, _GAIN_BASE), abs(total - 1)
            suits = (size <= _GAIN_BASE / 4) & (gap <= 2.0**-21)
            if suits & (_is_accurate(gain, _GAIN_BASE, count) | (size == 0)):
                mean = gain / _net(masses, _MASS_BASE)
            elif (banned and not count) or (not size < np.inf and _is_forbidden(block, start, k)):
                block.forbidden[n_forbidden], n_forbidden, k = block.at, n_forbidden + 1, start
                continue
            else:
                mean = _mean_again(block, start, k, total, size)
            if not (valid and abs(mean) < np.inf and 0 < total < np.inf):
                block.doubtful = True
            elif gap > (count + 2) * 2.0**-53:
                if model.normalize or _is_rounding(block, start, k, total):
                    for place in range(np.uint64(start), np.uint64(k)):
                        probabilities[place] /= total
                else:
                    block.doubtful = True
            block.rewards[pair], block.longest = model.sign * mean, max(block.longest, count)
            row = pair if action == chosen else row
            pair += 1
            first_outcome[pair] = k
        if chosen >= 0 and row < 0:
            block.missing = state * n_actions + chosen
            return state
        if n_forbidden and pair == first_pair[state - first]:
            if k + n_forbidden > room:
                return state
            block.dead_end = state if block.dead_end < 0 else block.dead_end
            for place in range(n_forbidden):
                successors[k], probabilities[k], paid[k] = state, 1.0, model.sign * -np.inf
                block.pairs[pair], block.rewards[pair] = block.forbidden[place], -np.inf
                pair, k = pair + 1, k + 1
                first_outcome[pair] = k
        if len(choices):
            block.choices[state - first] = row
        first_pair[state - first + 1] = pair
    return min(last, first + len(first_pair) - 1)


class Block(Struct):
    """One thread's room for the rows of some consecutive states.

    In a computed model, action a of state s is pair number ``s * n_actions + a``. After each fill,
    `pairs` has that number for every row, and `outcome_rewards` the rewards with the user's sign.
    `dead_end` is the first state whose actions all pay −inf, or −1; those actions stay put.
    Until it is reset, `longest` is the most outcomes in a row.
    """

    def __init__(self, model: Dynamics, actions: Labels) -> None:
        room = BLOCK
        n_pairs = max(room // 2, model.n_actions)
        super().__init__(
            model=model,
            first_pair=np.zeros(n_pairs + 1, np.int64),
            first_outcome=np.zeros(n_pairs + 1, np.int64),
            successors=np.empty(room, np.uint32),
            probabilities=np.empty(room),
            rewards=np.empty(n_pairs),
            outcome_rewards=np.empty(room),
            pairs=np.empty(n_pairs, np.int64),
            choices=np.empty(n_pairs, np.int64),
            forbidden=np.empty(model.n_actions, np.int64),
            dead_end=-1,
            at=0,
            missing=-1,
            doubtful=False,
            longest=0,
        )
        self.actions = actions

    def name(self, pair: int) -> str:
        """Return the words for a pair of the model, in an error."""
        state, action = divmod(int(pair), len(self.actions))
        return f"action {self.actions[action]!r} in state {state}"

    def _enlarge(self, state: int) -> None:
        room = 4 * len(self.successors)
        require(20 * room, f"Computing the outcomes of state {state}", "Merge some of them.")
        for name in ("successors", "probabilities", "outcome_rewards"):
            setattr(self, name, np.empty(room, getattr(self, name).dtype))

    def _write_rows(self, first: int, last: int, choices: Ints, chosen_only: bool) -> int:
        self.doubtful, self.missing, self.dead_end = False, -1, -1
        try:
            return _fill(self, first, last, choices, chosen_only)
        except NumbaError as error:
            raise ModelError(
                "Numba cannot compile outcomes(state, action"
                f"{', data' * len(self.model.data)}). It must yield (next_state, probability, "
                f"reward) triples, where the state and the action are integers.\n\n{error}"
            ) from None
        except Exception as error:
            raise ModelError(
                f"outcomes failed for {self.name(self.at)}: {type(error).__name__}: {error}"
            ) from error

    def fill(
        self, first: int, last: int, choices: Ints = NO_CHOICES, chosen_only: bool = False
    ) -> Rows:
        """Return the rows of at least one of the states ``first:last``, valid until the next fill.

        Given a pair or −1 for every state of the model, the block's own `choices` gets the rows of
        those pairs. With `chosen_only`, no other rows are computed.
        """
        while True:
            stop = self._write_rows(first, last, choices, chosen_only)
            if self.missing >= 0:
                raise ModelError(
                    f"The policy takes {self.name(self.missing)}, which is not available."
                )
            if stop > first:
                break
            self._enlarge(first)
        n_pairs = self.first_pair[stop - first]
        size = self.first_outcome[n_pairs]
        rows = Rows(
            frozen(self.first_pair[: stop - first + 1], np.int64),
            frozen(self.first_outcome[: n_pairs + 1], np.int64),
            frozen(self.successors[:size], np.uint32),
            frozen(self.probabilities[:size], float),
            frozen(self.rewards[:n_pairs], float),
            first,
        )
        if self.doubtful:
            self._repair(rows)
        return rows

    def _repair(self, rows: Rows) -> None:
        """Raise for the faults in some rows; or rescale them, and find the rewards left unsure."""
        model = self.model
        names = Namer(lambda k: self.name(self.pairs[k]), takes_normalize=True, takes_infinity=True)
        paid = self.outcome_rewards[: len(rows.successors)]
        paid = np.where(rows.rewards[rows.outcome_pairs()] == -np.inf, 0.0, paid)
        repaired = repaired_probabilities(rows, paid, model.n_states, names, model.normalize, 0.0)
        unsure = np.flatnonzero(np.isnan(rows.rewards))
        starts, places = gather(rows.first_outcome, unsure)
        means = weighted_means(starts, rows.probabilities[places], paid[places])
        self.rewards[unsure], self.probabilities[: len(paid)] = model.sign * means, repaired[0]

    def over(
        self,
        states: range,
        choices: Ints = NO_CHOICES,
        chosen_only: bool = False,
        dead_ends: bool = False,
    ) -> Iterator[Rows]:
        """Yield the rows of all the `states`, one fill after another. Refuse dead ends, or not."""
        first = states.start
        while first < states.stop:
            rows = self.fill(first, states.stop, choices, chosen_only)
            if self.dead_end >= 0 and not dead_ends:
                raise ModelError(
                    f"State {self.dead_end} is a dead end: all its actions pay −inf. A model that "
                    "is computed on the fly cannot have one. Make the actions that lead there pay "
                    "−inf too, and let it yield nothing; or use model.stored()."
                )
            first += rows.n_states
            yield rows
