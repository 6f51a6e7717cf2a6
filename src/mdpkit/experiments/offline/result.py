"""What `evaluate_log` and `learn_from_log` return."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from mdpkit.results.plain import plain_data

if TYPE_CHECKING:
    import pandas


@dataclass(frozen=True, eq=False, repr=False)
class LogValue:
    """A policy's value at the start, as far as a log can tell.

    Attributes
    ----------
    policy
        The one that was given; or the one that was learned, as a mapping from states to actions.
    mean, low, high : float
        The estimate, and an interval that holds the true value with about this `confidence`.
    steps, episodes : int
        How much of the log the estimate rests on.
    route : str
        The method.
    notes : tuple of str
        What limits the estimate.
    """

    policy: Any
    mean: float
    low: float
    high: float
    confidence: float
    steps: int
    episodes: int
    route: str
    notes: tuple[str, ...] = ()

    def _facts(self) -> dict[str, Any]:
        return {name: x for name, x in vars(self).items() if name not in ("policy", "notes")}

    def to_dict(self) -> dict[str, Any]:
        """Return plain data, which `json` can write."""
        policy = {"policy": self.policy} if isinstance(self.policy, dict) else {}
        return plain_data(self._facts() | {"notes": self.notes} | policy)

    def to_frame(self) -> "pandas.DataFrame":
        """Return the estimate and its interval as one row."""
        import pandas

        return pandas.DataFrame([self._facts()])

    def __repr__(self) -> str:
        headline = (
            f"Value {self.mean:.4g} ({100 * self.confidence:g}% interval {self.low:.4g} to "
            f"{self.high:.4g}) by {self.route}, from {self.steps:,} steps"
        )
        return "\n".join([headline, *self.notes])
