"""What following a policy returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from mdpkit.models.blending import check_measure
from mdpkit.models.rows import Flags, Floats, Ints
from mdpkit.results.intervals import mean_interval
from mdpkit.results.measured import Measured
from mdpkit.results.plain import plain_data

if TYPE_CHECKING:
    import pandas


class Transition(NamedTuple):
    """One step of a trajectory, in the environment's own labels and signs."""

    state: Any
    action: Any
    reward: float
    next_state: Any
    ended: bool
    cut: bool


@dataclass(frozen=True, eq=False, repr=False)
class Simulation:
    """What a policy earned in each of many episodes.

    Attributes
    ----------
    returns : ndarray
        Σ γᵗ Rₜ₊₁, whose mean estimates the policy's value at the start. It is −inf (a cost of
        inf) where the episode reached a dead end.
    totals : ndarray
        Σ Rₜ₊₁, without the discount.
    lengths : ndarray
    cut : ndarray of bool
        Whether the episode was cut short, so that its return lacks what would have followed.
    trajectory : list of Transition
        The last steps.
    measures : mapping
        For each of the model's measures, its discounted sum in each episode.
    times : ndarray or None
        How long each episode took, if the model has durations or rates.
    """

    returns: Floats
    totals: Floats
    lengths: Ints
    cut: Flags
    trajectory: list[Transition]
    measures: Mapping[str, Floats] = field(default_factory=dict)
    times: Floats | None = None

    @property
    def mean(self) -> float:
        """The mean return."""
        return float(self.returns.mean())

    def interval(self, confidence: float = 0.95) -> tuple[float, float]:
        """Return Student's t interval for the expected return."""
        _, low, high = mean_interval(self.returns, confidence)
        return float(low), float(high)

    def measure(self, name: str) -> Measured:
        """Return a measure's mean. Its ``error_bound`` is half the width of a 95% interval."""
        check_measure(self, name)
        mean, _, high = mean_interval(self.measures[name])
        return Measured(mean, high - mean)

    def to_frame(self) -> "pandas.DataFrame":
        """Return a row per episode."""
        import pandas

        columns = {"return": self.returns, "total": self.totals, "length": self.lengths}
        columns |= {} if self.times is None else {"time": self.times}
        taken = {*columns, "episode", "cut"}
        columns |= {f"measure {k}" if k in taken else k: x for k, x in self.measures.items()}
        episodes = np.arange(1, len(self.returns) + 1)
        return pandas.DataFrame({"episode": episodes, **columns, "cut": self.cut})

    def to_dict(self) -> dict[str, Any]:
        """Return plain data, which `json` can write."""
        low, high = self.interval()
        summary = {"episodes": len(self.returns), "mean": self.mean, "low": low, "high": high}
        columns = {name: getattr(self, name) for name in ("returns", "totals", "lengths", "cut")}
        columns |= {} if self.times is None else {"times": self.times}
        columns |= {"measures": self.measures} if self.measures else {}
        trajectory = [step._asdict() for step in self.trajectory]
        return plain_data(summary | {"confidence": 0.95} | columns | {"trajectory": trajectory})

    def __repr__(self) -> str:
        if len(self.returns) == 1:
            how = ", cut short" * bool(self.cut[0])
            return f"Return {self.mean:.5g} in one episode of {self.lengths[0]:,} steps{how}"
        if ruined := int(np.isinf(self.returns).sum()):
            return (
                f"Mean return {self.mean:g}: {ruined:,} of {len(self.returns):,} episodes "
                "reached a dead end"
            )
        (low, high), cut = self.interval(), int(self.cut.sum())
        return (
            f"Mean return {self.mean:.5g} (95% interval {low:.5g} to {high:.5g}) over "
            f"{len(self.returns):,} episodes of {self.lengths.mean():,.1f} steps"
            + f"; {cut:,} were cut short"
            * (cut > 0)
        )
