"""What `solve_pomdp` returns."""

import math
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from typing import Any

from mdpkit.models.rows import Floats
from mdpkit.pomdp.policy import BeliefPolicy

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
    """

    lower: float
    upper: float
    limit: str | None
    history: Floats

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
        return (
            f"Plan for {len(pomdp.states):,} hidden states, discount {pomdp.discount}\n"
            f"The best {'cost' if pomdp.minimize else 'value'} from the start is between {low} "
            f"and {high}; this plan {promise}.\n"
            f"First action: {self.action()}\n"
            f"{ending} after {self.seconds:.2g} s, with gap {self.gap:.2g} and "
            f"{self.n_vectors:,} vectors."
        )
