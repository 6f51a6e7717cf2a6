"""The results of many runs, and what can be said about their means."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.experiments.scoring import OF_STEPS, OF_WEIGHTS
from mdpkit.experiments.variants import Variant
from mdpkit.learning.rules.settings import brief
from mdpkit.models.display import html_table
from mdpkit.models.labels import name_some
from mdpkit.results.intervals import mean_interval
from mdpkit.results.plain import plain_data

if TYPE_CHECKING:
    import pandas


_NEED_MODEL = OF_WEIGHTS + OF_STEPS


class Interval(NamedTuple):
    """A mean over seeds, and a confidence interval for it."""

    mean: float
    low: float
    high: float


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """What `compare` returns.

    Intervals are Student's t over the seeds, each for one learner at one moment. They are not
    widened for looking at many: confirm the winner of a grid on fresh seeds.

    Attributes
    ----------
    unit : str
        "step" or "episode".
    seeds : tuple of int
    minimize : bool
        Whether the rewards are costs.
    columns : dict
        For each column of `to_frame` that varies, an array over learners, seeds and snapshots.
    """

    variants: tuple[Variant, ...]
    seeds: tuple[int, ...]
    unit: str
    columns: dict[str, np.ndarray]
    minimize: bool = False

    @property
    def learners(self) -> list[Any]:
        """The learners' names. A grid has one name."""
        return list(dict.fromkeys(variant.name for variant in self.variants))

    @property
    def settings(self) -> list[str]:
        """The names of the settings that were varied."""
        return list(dict.fromkeys(name for variant in self.variants for name in variant.settings))

    @property
    def metrics(self) -> list[str]:
        """The quantities that were measured."""
        passed_over = "step", "episode", *["diverged"] * (not self.columns["diverged"].any())
        names = (name for name in self.columns if name not in passed_over)
        return [name for name in names if not np.isnan(self.columns[name]).all()]

    def to_frame(self) -> "pandas.DataFrame":
        """Return a row per learner, seed and snapshot.

        After learner, the varied settings and seed come the columns of `Run.to_frame`. Where the
        model is known there are also loss, the optimal value at the start less the exact value of
        the snapshot's policy; value_error, the root mean square error of its values; regret, what
        the actions so far have given up; and optimal_action, the share of optimal ones since the
        previous snapshot. The last column says whether the run has diverged.
        """
        learners, _, snapshots = self.columns["step"].shape
        columns = {name: column.ravel() for name, column in self.columns.items()}
        return self._frame({"seed": np.tile(np.repeat(self.seeds, snapshots), learners), **columns})

    def to_dict(self) -> dict[str, Any]:
        """Return each learner's last `summary` as plain data. ``compare --json`` prints it."""
        entries = [{"name": v.name, "settings": v.settings} for v in self.variants]
        for metric in self.metrics:
            rows = self.summary(metric)[list(Interval._fields)].to_dict("records")
            for entry, row in zip(entries, rows, strict=True):
                entry[metric] = row
        facts = {f"{self.unit}s": self._times()[-1], "seeds": len(self.seeds), "confidence": 0.95}
        return plain_data(facts | {"learners": entries})

    def curves(self, metric: str | None = None, confidence: float = 0.95) -> "pandas.DataFrame":
        """Return a row per learner and snapshot, with a metric's mean, low and high."""
        ends = mean_interval(self._metric(metric).swapaxes(0, 1), confidence)
        columns = {name: end.ravel() for name, end in zip(Interval._fields, ends, strict=True)}
        return self._frame({self.unit: self.columns[self.unit][:, 0].ravel(), **columns})

    def summary(
        self, metric: str | None = None, confidence: float = 0.95, at: int | None = None
    ) -> "pandas.DataFrame":
        """Return a row per learner: `curves` at one snapshot, by default the last."""
        curves, moment = self.curves(metric, confidence), self._times()[self._snapshot(at)]
        return curves[curves[self.unit] == moment].reset_index(drop=True)

    def difference(
        self,
        first: Any,
        second: Any,
        metric: str | None = None,
        confidence: float = 0.95,
        at: int | None = None,
    ) -> Interval:
        """Return the first learner's metric less the second's, paired by seed.

        A point of a grid is named as it is printed, such as ``"QLearning (step_size=0.1)"``.
        """
        values = self._metric(metric)[..., self._snapshot(at)]
        with np.errstate(invalid="ignore"):
            gaps = values[self._index(first)] - values[self._index(second)]
        return Interval(*map(float, mean_interval(gaps, confidence)))

    def _frame(self, columns: dict[str, np.ndarray]) -> "pandas.DataFrame":
        import pandas

        labels = {"learner": [variant.name for variant in self.variants]}
        for name in self.settings:
            values = (variant.settings.get(name) for variant in self.variants)
            labels[name] = [x if isinstance(x, int | float | None) else brief(x) for x in values]
        repeats = len(next(iter(columns.values()))) // len(self.variants)
        frame = pandas.DataFrame(labels).iloc[np.arange(len(self.variants)).repeat(repeats)]
        return frame.reset_index(drop=True).assign(**columns)

    def _metric(self, metric: str | None) -> np.ndarray:
        if metric is None:
            metric = self._headline_metrics()[0]
        if metric not in self.columns:
            hint = " That needs a model: pass model= to compare." * (metric in _NEED_MODEL)
            raise ModelError(
                f"There is no metric {metric!r}, only {name_some(self.metrics)}.{hint}"
            )
        return self.columns[metric]

    def _headline_metrics(self) -> list[str]:
        metrics = self.metrics
        truth = [name for name in _NEED_MODEL if name in metrics][:1]
        return [*truth, "episode_reward" if "episode_reward" in metrics else "average_reward"]

    def _times(self) -> list[int]:
        return self.columns[self.unit][0, 0].tolist()

    def _snapshot(self, at: int | None) -> int:
        if at is not None and at not in self._times():
            times = name_some(self._times())
            raise ModelError(f"There is no snapshot at {self.unit} {at}, only at {times}.")
        return -1 if at is None else self._times().index(at)

    def _index(self, learner: Any) -> int:
        titles = [variant.title for variant in self.variants]
        if str(learner) not in titles:
            raise ModelError(f"There is no learner {learner!r}, only {name_some(titles)}.")
        return titles.index(str(learner))

    def _table(self) -> tuple[str, list[list[str]]]:
        def text(values: np.ndarray, diverged: np.ndarray) -> str:
            mean, low, high = mean_interval(values)
            if diverged.any():
                return f"diverged in {diverged.sum()} of {len(values)} seeds"
            if np.isinf(values).any():
                return f"{mean:g} in {np.isinf(values).sum()} of {len(values)} seeds"
            spread = "" if np.isnan(high) else f" ± {(high - low) / 2:.2g}"
            return "-" if np.isnan(mean) else f"{mean:.4g}{spread}"

        table = [["learner", *(variant.title for variant in self.variants)]]
        for metric in [*self._headline_metrics(), "accumulated_reward"]:
            last = self.columns[metric][..., -1], self.columns["diverged"][..., -1]
            heading = metric.replace("reward", "cost") if self.minimize else metric
            table.append([heading.replace("_", " "), *map(text, *last)])
        headline = (
            f"After {self._times()[-1]:,} {self.unit}s: means over {len(self.seeds):,} "
            f"seed{'s' * (len(self.seeds) > 1)}, with 95% intervals"
        )
        return headline, table

    def _repr_html_(self) -> str:
        headline, table = self._table()
        return html_table(headline, zip(*table, strict=True))

    def __repr__(self) -> str:
        headline, table = self._table()
        cells = [[cell.ljust(max(map(len, column))) for cell in column] for column in table]
        return "\n".join(
            [headline, *("   ".join(row).rstrip() for row in zip(*cells, strict=True))]
        )
