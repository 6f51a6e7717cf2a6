"""The one problem that every infinite-horizon objective is reduced to, and its answer."""

from typing import Any, NamedTuple

import numpy as np

from mdpkit.compiling import kernel
from mdpkit.models.equal_rows import EqualRows
from mdpkit.models.mdp import MDP
from mdpkit.models.rows import Flags, Floats, Ints, Rows, frozen, outcomes_of
from mdpkit.runtime.rounding import TYPED


@kernel
def _typing_errors(rows: Rows, outcome_rewards: Floats, errors: Floats) -> bool:
    """Where a pair's rewards largely cancel, their last bits outweigh the usual allowance."""
    found = False
    for pair in range(len(errors)):
        size = 0.0
        for k in outcomes_of(rows, pair):
            size += rows.probabilities[k] * abs(outcome_rewards[k])
        if size > 2 * abs(rows.rewards[pair]) > 0:
            errors[pair], found = TYPED * size, True
    return found


class Problem(NamedTuple):
    """Maximise the reward collected before stopping.

    The process stops with probability 1 − γ at each step, and on entering a state without actions,
    which pays its entry of `final_values` (the entries of other states are 0). With γ = 1, some
    policy must stop from every state, and every loop must lose reward on average.

    `reward_error` is how far each pair's reward may be from the truth, beyond what `Rows` allows.
    """

    rows: Rows
    discount: float
    final_values: Floats
    reward_error: Floats | None = None
    #: What the model noted of its equal rows, which may not hold for these.
    equal_rows: EqualRows | None = None

    @classmethod
    def of(cls, mdp: MDP) -> "Problem":
        """Return a model as it stands."""
        if mdp.outcome_rewards is not None:
            errors = np.zeros(len(mdp.rows.rewards))
            if _typing_errors(mdp.rows, mdp.outcome_rewards, errors):
                return cls(mdp.rows, mdp.discount, mdp.final_values, errors, mdp.equal_rows)
        return cls(mdp.rows, mdp.discount, mdp.final_values, None, mdp.equal_rows)

    @property
    def doubts(self) -> Floats | float:
        """`reward_error`, or 0."""
        return 0.0 if self.reward_error is None else self.reward_error

    def reward_sizes(self) -> Floats:
        """Return at most each pair's expected |reward|. An error shows that its terms cancelled."""
        return np.maximum(np.abs(self.rows.rewards), 1e10 * self.doubts)

    def free_pairs(self) -> Flags:
        """Return the pairs whose expected reward is exactly 0."""
        free = self.rows.rewards == 0
        return free if self.reward_error is None else free & (self.reward_error == 0)

    def limits(self) -> tuple[float, float]:
        """Return numbers that no total can pass, judging by the rewards' signs.

        They leave room, since cutting off a rough value at the best ending would erase its slope.
        """
        rewards, size = self.rows.rewards, 2 * float(np.abs(self.final_values).max())
        least = -size if rewards.min(initial=0) >= 0 else -np.inf
        return least, size if rewards.max(initial=0) <= 0 else np.inf

    def first_pairs(self) -> Ints:
        """Return the policy that takes each state's first action."""
        starts = self.rows.first_pair
        return np.where(starts[:-1] < starts[1:], starts[:-1], -1)

    def checked_policy(self, choices: Ints) -> Ints:
        """Return a copy of a policy. Every certificate relies on −1 meaning a terminal state."""
        starts, stops = self.rows.first_pair[:-1], self.rows.first_pair[1:]
        is_own = np.where(starts < stops, (starts <= choices) & (choices < stops), choices == -1)
        if not is_own.all():
            raise ValueError("A policy takes a pair that is not its state's own.")
        return np.array(choices, np.int64)

    def per_pair(self, numbers: Any) -> Any:
        """Return each pair's entry of an array that has one for each state; or the one number."""
        return np.repeat(numbers, np.diff(self.rows.first_pair)) if np.ndim(numbers) else numbers

    def paying(
        self, rewards: Floats, final_values: Floats | None = None, error: Floats | None = None
    ) -> "Problem":
        """Return the problem with other rewards and final values; those are 0 by default."""
        ends = np.zeros(len(self.final_values)) if final_values is None else final_values
        rows = self.rows._replace(rewards=frozen(rewards, float))
        return Problem(rows, self.discount, ends, error, self.equal_rows)


class Answer(NamedTuple):
    """Values, a policy, and at each state a bound on both |value − V*| and |value − V^π|.

    `choices` holds the pair that each state takes, or −1 in a state without actions. `is_met` says
    that the bounds are known to be as small as the goal asks.
    """

    values: Floats
    choices: Ints
    errors: Floats
    is_met: bool = False
