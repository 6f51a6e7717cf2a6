"""The one problem that every infinite-horizon objective is reduced to, and its answer."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from numbers import Real
from typing import NamedTuple

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.models.mdp import MDP
from mdpkit.models.rows import Floats, Ints, Rows, frozen

#: The default error bound, relative to the largest |value| or |reward| under the policy.
RELATIVE_TOLERANCE = 1e-8

#: Up to this many states, the default is to solve each state to rounding level.
EXACT_STATES = 1200

#: For checkpoints: after each iteration, this is given a function that returns the values so far.
Keep = Callable[[Callable[[], Floats]], None]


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
    reward_error: Floats | float = 0.0

    @classmethod
    def of(cls, mdp: MDP) -> "Problem":
        """Return a discounted model as it stands."""
        return cls(mdp.rows, mdp.discount, mdp.final_values)

    def paying(self, rewards: Floats) -> "Problem":
        """Return the problem with other rewards, and with final values of 0."""
        rows = self.rows._replace(rewards=frozen(rewards, float))
        return Problem(rows, self.discount, np.zeros(len(self.final_values)))


class Answer(NamedTuple):
    """Values, a policy, and at each state a bound on both |value − V*| and |value − V^π|.

    `choices` holds the pair that each state takes, or −1 in a state without actions.
    """

    values: Floats
    choices: Ints
    errors: Floats
    iterations: int


@dataclass
class Goal:
    """The accuracy that the caller wants, and the work that they allow.

    One goal may be passed through several solves: it counts their iterations together.
    """

    tol: float | None = None
    time_limit: float | None = None
    max_iterations: int | None = None
    iterations: int = field(default=0, init=False)
    started: float = field(default_factory=time.monotonic, init=False)
    keep: Keep | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        limits = self.tol, self.time_limit, self.max_iterations
        for name, limit in zip(("tol", "time_limit", "max_iterations"), limits, strict=True):
            if limit is not None and not (isinstance(limit, float | Real) and float(limit) > 0):
                raise ModelError(f"{name} must be a positive number, not {limit!r}.")

    def target(self, scale: float) -> float:
        """Return the error bound to reach, for values and rewards of size `scale`."""
        return RELATIVE_TOLERANCE * scale if self.tol is None else self.tol

    def exhausted(self) -> bool:
        """Whether the limit on time or iterations has been hit."""
        if self.iterations >= (self.max_iterations or math.inf):
            return True
        return self.time_limit is not None and time.monotonic() - self.started > self.time_limit


def scale_of(rows: Rows, values: Floats, choices: Ints) -> float:
    """Return the largest finite |value|, or |reward| under the policy."""
    largest = np.abs(values).max(initial=0.0, where=np.isfinite(values))
    return float(max(largest, np.abs(rows.rewards[choices[choices >= 0]]).max(initial=0.0)))
