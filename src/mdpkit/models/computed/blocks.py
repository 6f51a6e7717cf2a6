"""Turning a function for a pair's outcomes into validated `Rows`, a few states at a time."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numba.core.errors import NumbaError

from mdpkit.compiling.generators import fused
from mdpkit.compiling.structs import Struct, allocating_entry
from mdpkit.errors import ModelError
from mdpkit.models.building.validation import Namer, repaired_probabilities
from mdpkit.models.labels import Labels
from mdpkit.models.rows import Flags, Floats, Ints, Rows, frozen
from mdpkit.runtime.memory_budget import require

#: The transitions in a block: few enough to stay in a core's cache until they are swept, and enough
#: to outweigh the interpreter's part.
BLOCK = 2**16

#: A function that yields more outcomes than this for one pair is taken to be endless.
MOST_OUTCOMES = 10**8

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

        self.function = outcomes

    def __reduce__(self) -> Any:
        return Dynamics, (self.function, *(getattr(self, x) for x in self.field_names()[1:]))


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
        row, lowest = -1, max(chosen, 0) if chosen_only else 0
        for action in range(lowest, chosen + 1 if chosen_only else n_actions):
            block.pairs[pair] = block.at = state * n_actions + action
            start, yielded, valid = k, 0, True
            total = gain = size = 0.0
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
                    term = np.float64(probability) * reward
                    total, gain, size = total + probability, gain + term, size + abs(term)
            if k > room:
                return state
            if yielded:
                gap, count = abs(total - 1), k - start
                if not (valid and size < np.inf and 0 < total < np.inf):
                    block.doubtful = True
                elif gap > (count + 2) * 2.0**-53:
                    if gap <= 2.0**-21 or model.normalize:
                        for place in range(np.uint64(start), np.uint64(k)):
                            probabilities[place] /= total
                    else:
                        block.doubtful = True
                block.rewards[pair] = model.sign * gain / total
                block.cancelled = max(block.cancelled, (size - abs(gain)) / total)
                block.longest = max(block.longest, count)
                row = pair if action == chosen else row
                pair += 1
                first_outcome[pair] = k
        if chosen >= 0 and row < 0:
            block.missing = state * n_actions + chosen
            return state
        if len(choices):
            block.choices[state - first] = row
        first_pair[state - first + 1] = pair
    return min(last, first + len(first_pair) - 1)


class Block(Struct):
    """One thread's room for the rows of some consecutive states.

    In a computed model, action a of state s is pair number ``s * n_actions + a``. After each fill,
    `pairs` has that number for every row, and `outcome_rewards` the rewards with the user's sign.
    Until they are reset, `longest` is the most outcomes in a row, and `cancelled` the most by which
    Σ p·|r| exceeds |Σ p·r|.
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
            at=0,
            missing=-1,
            doubtful=False,
            longest=0,
            cancelled=0.0,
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
        self.doubtful, self.missing = False, -1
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
                    f"The policy takes {self.name(self.missing)}, which has no outcomes."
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
            model, names = self.model, Namer(lambda row: self.name(self.pairs[row]))
            self.probabilities[:size] = repaired_probabilities(
                rows, self.outcome_rewards[:size], model.n_states, names, model.normalize, 0.0
            )[0]
        return rows

    def over(
        self, states: range, choices: Ints = NO_CHOICES, chosen_only: bool = False
    ) -> Iterator[Rows]:
        """Yield the rows of all the `states`, one fill after another."""
        first = states.start
        while first < states.stop:
            rows = self.fill(first, states.stop, choices, chosen_only)
            first += rows.n_states
            yield rows
