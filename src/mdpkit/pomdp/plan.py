"""What `solve_pomdp` returns."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from typing import TYPE_CHECKING, Any

from mdpkit.models.rows import Floats
from mdpkit.models.settings import whole
from mdpkit.pomdp.policy import BeliefPolicy

if TYPE_CHECKING:
    import pandas

#: What may end a search before it converges.
LIMITS = {"time": "time limit", "memory": "memory limit", "precision": "limit of float64"}


@dataclass(frozen=True, eq=False, repr=False)
class POMDPPlan(BeliefPolicy):
    """A `BeliefPolicy` with true bounds on the optimal value at the start.

    From any belief b the plan earns at least ``value(b)``, or costs at most that. So from the start
    it earns at least `lower`, or costs at most `upper`.

    Attributes
    ----------
    lower, upper : float
        The optimal value at ``pomdp.start`` lies between them, rounding included.
    limit : str or None
        What stopped the search short of the gap asked for: "time", "memory" or "precision".
    history : ndarray
        Rows of (seconds, lower, upper), as the search went.
    later : tuple of BeliefPolicy
        With a horizon, the policies of the steps after the first.
    final_values : ndarray or None
        With a horizon, what each state is worth there.
    """

    lower: float
    upper: float
    limit: str | None
    history: Floats
    later: tuple[BeliefPolicy, ...] = ()
    final_values: Floats | None = None

    @classmethod
    def of(
        cls,
        policies: Sequence[BeliefPolicy],
        limit: str | None,
        history: Floats,
        final: Floats | None,
    ) -> "POMDPPlan":
        """Return the plan with a policy for each step, or without `final` one for ever."""
        (first, *later), (_, lower, upper) = policies, history[-1].tolist()
        storage = first.pomdp, first.by_action, first.blocks, first.floor
        return cls(*storage, lower, upper, limit, history, tuple(later), final)

    @property
    def horizon(self) -> int | None:
        """How many steps the plan covers, or None if it goes on for ever."""
        return None if self.final_values is None else 1 + len(self.later)

    def at(self, step: int) -> BeliefPolicy:
        """Return the policy to follow after `step` steps."""
        if self.horizon is None:
            return super().at(step)
        step = whole("step", step, 0, self.horizon - 1)
        return self.later[step - 1] if step else self

    def to_frame(self) -> "pandas.DataFrame":
        """Return a data frame with a row per vector: any step, its action, and its values."""
        import pandas

        if self.horizon is None:
            return super().to_frame()
        frames = [BeliefPolicy.to_frame(policy) for policy in (self, *self.later)]
        for step, frame in enumerate(frames):
            frame.insert(0, "step", step, allow_duplicates=True)
        return pandas.concat(frames, ignore_index=True)

    @property
    def gap(self) -> float:
        """The most by which the plan can fall short of the optimum, from the start."""
        return self.upper - self.lower

    @property
    def converged(self) -> bool:
        """Whether the gap asked for was reached."""
        return self.limit is None

    @property
    def seconds(self) -> float:
        """How long the search took, compilation aside."""
        return float(self.history[-1, 0])

    def to_dict(self) -> dict[str, Any]:
        """Return the bounds and the first action as plain data."""
        names, pomdp = (
            ("lower", "upper", "gap", "converged", "limit", "seconds", "n_vectors"),
            self.pomdp,
        )
        facts = {"action": self.action(), "discount": pomdp.discount, "minimize": pomdp.minimize}
        facts |= {"horizon": self.horizon} if self.horizon else {}
        return {name: getattr(self, name) for name in names} | facts

    def bound_texts(self) -> tuple[str, str]:
        """Return the bounds rounded outwards, with enough digits to show the gap."""
        size = max(abs(self.lower), abs(self.upper))
        digits = min(3 + int(math.log10(size / self.gap)), 17) if self.gap > 0 else 17
        low, high = (
            Context(max(digits, 3), rounding).plus(Decimal(bound))
            for bound, rounding in ((self.lower, ROUND_FLOOR), (self.upper, ROUND_CEILING))
        )
        return f"{low:g}", f"{high:g}"

    def __repr__(self) -> str:
        pomdp, (low, high) = self.pomdp, self.bound_texts()
        promise = f"costs at most {high}" if pomdp.minimize else f"earns at least {low}"
        ending = f"Stopped at the {LIMITS[self.limit]}" if self.limit else "Converged"
        steps = f" and {self.horizon:,} step{'s' * (self.horizon > 1)}" if self.horizon else ""
        count = sum(policy.n_vectors for policy in (self, *self.later))
        return (
            f"Plan for {len(pomdp.states):,} hidden states{steps}, discount {pomdp.discount}\n"
            f"The best {'cost' if pomdp.minimize else 'value'} from the start is between {low} "
            f"and {high}; this plan {promise}.\n"
            f"First action: {self.action()}\n"
            f"{ending} after {self.seconds:.2g} s, with gap {self.gap:.2g} and "
            f"{count:,} vectors."
        )
