"""Means side by side, each with its confidence interval."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from mdpkit.errors import ModelError
from mdpkit.experiments.study import Study
from mdpkit.models.building.arguments import numbers
from mdpkit.plot import style
from mdpkit.plot.studies import checked_name, in_words, usual_metric
from mdpkit.results.intervals import mean_interval
from mdpkit.results.simulation import Simulation


def _rows(name: Any, entry: Any, metric: Any, confidence: float) -> list[tuple[Any, Any]]:
    """Return a label and (mean, low, high) for some samples, or for each learner of a study."""
    if isinstance(entry, Study):
        summary = entry.summary(checked_name("metric", metric, entry.metrics), confidence)
        labels = [variant.title for variant in entry.variants]
        if name is not None:
            labels = [f"{name}, {label}" for label in labels] if len(labels) > 1 else [name]
        return list(zip(labels, summary[["mean", "low", "high"]].to_numpy(), strict=True))
    given = entry.returns if isinstance(entry, Simulation) else entry
    samples = np.atleast_1d(numbers(given, f"samples of {name!r}"))
    if samples.ndim != 1 or not samples.size:
        raise ModelError(
            f"The samples of {name!r} must be a list of numbers, not of shape {samples.shape}."
        )
    return [(name, mean_interval(samples, confidence))]


def means(
    thing: Study | Mapping[Any, Any],
    metric: str | None = None,
    *,
    ax: Axes | None = None,
    confidence: float = 0.95,
    title: str | None = None,
) -> Axes:
    """Draw a row for each learner or policy: a dot at its mean, on a bar for the interval.

    Parameters
    ----------
    thing : study, or a mapping of names to studies, simulations or samples
        A study is shown at the end of learning; several can compare environments. Samples are
        independent numbers, such as one for each seed. A single number is a dot without a bar.
    metric : str, optional
        For studies, as for `curves`. Otherwise, the label of the axis.
    ax, confidence, title
        See `curves`.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import mdpkit as mk
    >>> game = mk.problems.blackjack()
    >>> played = {"random": mk.simulate(game), "best": mk.simulate(game, mk.solve(game))}
    >>> mk.plot.means(played, "return").get_xlabel()
    'return (mean and 95% interval)'
    """
    entries: Any = {None: thing} if isinstance(thing, Study) else thing
    if not isinstance(entries, Mapping) or not entries:
        raise ModelError(
            "Means need what mk.compare returned, or a dictionary of names and samples, such as "
            '{"old": [3.1, 2.8], "new": [3.9, 4.2]}.'
        )
    label = metric
    if study := next((entry for entry in entries.values() if isinstance(entry, Study)), None):
        label = in_words(metric := metric or usual_metric(study), study)
    rows = [row for item in entries.items() for row in _rows(*item, metric, confidence)]
    names, ends = zip(*rows, strict=True)
    ax = style.axes(ax, (style.CHART[0], min(1.2 + 0.35 * len(names), 40)))
    (middles, lows, highs), places = np.transpose(ends), np.arange(len(names))
    ax.hlines(places, lows, highs, color=style.BLUE, linewidth=1.8, label="intervals")
    ax.plot(middles, places, "o", color=style.BLUE, markersize=4.5, label="means")
    for place in places[~np.isfinite(middles)]:
        words = {np.inf: "+∞", -np.inf: "−∞"}.get(middles[place], "no data")
        ax.text(0.02, place, words, va="center", transform=ax.get_yaxis_transform())
    style.name_ticks(ax.yaxis, places, names, 40)
    ax.set_ylim(len(names) - 0.5, -0.5)
    if np.ptp(ax.get_xlim()) > 100:
        style.count_ticks(ax.xaxis)
    ax.locator_params("x", nbins=int(np.clip(style.room(ax)[0] / 60, 3, 8)))
    style.tidy(ax, "both")
    shown = f"mean and {100 * confidence:g}% interval"
    style.describe(ax, title, f"{label} ({shown})" if label else shown)
    return ax
