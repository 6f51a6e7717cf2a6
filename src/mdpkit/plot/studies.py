"""Learning curves, and maps of how well each pair of settings learns."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, Rectangle

from mdpkit.errors import ModelError
from mdpkit.experiments.scoring import OF_STEPS, OF_WEIGHTS
from mdpkit.experiments.study import Study
from mdpkit.learning.rules.learner import STATE_VALUES
from mdpkit.learning.runs.run import Run
from mdpkit.models.labels import name_some
from mdpkit.plot import cells, style

#: Metrics of which less is better.
_LOSSES = ("loss", "value_error", "regret", "diverged")


def predicts(study: Study) -> bool:
    """Whether a study scores only learners of a given policy's values, who all earn the same."""
    learned = {variant.learner.learns for variant in study.variants}
    return learned == {STATE_VALUES} and "value_error" in study.metrics


def usual_metric(thing: Any) -> str:
    """Return the metric that is shown unless another is asked for."""
    if isinstance(thing, Study):
        if predicts(thing):
            return "value_error"
        return "episode_reward" if "episode_reward" in thing.metrics else "average_reward"
    episodic = isinstance(thing, Run) and thing.episode >= len(thing.snapshots)
    return "episode_reward" if episodic else "average_reward"


def in_words(name: str, thing: Any = None) -> str:
    words = name.replace("_", " ")
    return words.replace("reward", "cost") if getattr(thing, "minimize", False) else words


def checked_name(kind: str, name: Any, known: Iterable[str]) -> str:
    if name not in (known := list(known)):
        raise ModelError(f"There is no {kind} {name!r}. The {kind}s are {name_some(known, 12)}.")
    return name


def _study_curves(study: Any, metric: str, confidence: float, only: Any) -> list[tuple[str, Any]]:
    frame = study.curves(checked_name("metric", metric, study.metrics), confidence=confidence)
    if only is not None:
        names = [only] if isinstance(only, str) else only
        frame = frame[
            frame["learner"].isin([checked_name("learner", n, study.learners) for n in names])
        ]
    named, several = [], frame["learner"].nunique() > 1
    for _, rows in frame.groupby(["learner", *study.settings], sort=False, dropna=False):
        first = rows.iloc[0]
        settings = [
            f"{s}={style.short(v, 16)}" for s, v in first[list(study.settings)].dropna().items()
        ]
        named.append(
            (", ".join([str(first["learner"])] * (several or not settings) + settings), rows)
        )
    return named


def _run_curve(run: Any, metric: str) -> Any:
    if not isinstance(run, Run):
        raise ModelError(
            f"An object of type {type(run).__name__} has no learning curves. "
            "Pass what mk.learn or mk.compare returned."
        )
    frame = run.to_frame()
    if metric in OF_WEIGHTS + OF_STEPS:
        raise ModelError(
            f"A run does not know its {metric}, which takes the true model. A study does: "
            "pass what mk.compare(env, learner, ..., seeds=1) returns."
        )
    metrics = [name for name in frame.columns if name != run.unit]
    return frame.rename(columns={checked_name("metric", metric, metrics): "mean"})


def _mark_infinite(ax: Axes, times: Any, means: Any, rank: int, row: int) -> bool:
    """Put infinite means at the edge of the axes, in a row of their own. Say if there were any."""
    inset, color = 0.015 + 0.025 * (row % 10), style.line_look(rank)["color"]
    for end, height, marker in ((np.inf, 1 - inset, "^"), (-np.inf, inset, "v")):
        if len(at := times[means == end]):
            look = {"marker": marker, "markersize": 4, "linestyle": "", "color": color}
            ax.plot(at, np.full(len(at), height), transform=ax.get_xaxis_transform(), **look)
            ax.update_datalim([(at.min(), 0), (at.max(), 0)], updatey=False)
    return bool(np.isinf(means).any())


def curves(
    thing: Any,
    metric: str | None = None,
    *,
    ax: Axes | None = None,
    confidence: float = 0.95,
    learners: Iterable[str] | None = None,
    key: bool = True,
    title: str | None = None,
) -> Axes:
    """Draw learning curves. A study's are means over its seeds, with confidence bands.

    An infinite mean, as of a policy that never finishes or a run that diverged, is a triangle at
    the edge.

    Parameters
    ----------
    thing : run, study, or a mapping of names to runs
    metric : str, optional
        A column of ``thing.to_frame()``, such as "average_reward" (per step, since the previous
        snapshot), "accumulated_reward" or a study's "loss". By default it is "average_reward", or
        "episode_reward" where there are episodes; for a study of prediction, "value_error".
    ax : matplotlib.axes.Axes, optional
    confidence : float
        The level of each band, which is for the mean.
    learners : iterable of str, optional
        Which of a study's learners to show; by default all.
    key : bool
        Whether to add the legend.
    title : str, optional

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import mdpkit as mk
    >>> run = mk.learn(mk.problems.beam_grid(), mk.QLearning(), steps=2000, record_every=500)
    >>> mk.plot.curves(run, "accumulated_reward").get_ylabel()
    'accumulated reward'
    """
    runs = thing if isinstance(thing, Mapping) and thing else {None: thing}
    first = next(iter(runs.values()))
    unit, metric = getattr(first, "unit", None), metric or usual_metric(first)
    named: list[tuple[Any, Any]]
    if isinstance(thing, Study):
        named = _study_curves(thing, metric, confidence, learners)
    else:
        named = [(name, _run_curve(run, metric)) for name, run in runs.items()]
    key = key and named[0][0] is not None
    longest = min(max(len(str(name)) for name, _ in named), 40)
    legend_width = (0.6 + 0.068 * max(longest, 14)) * (1 + len(named) // 17)
    ax = style.axes(ax, (6.2 + legend_width, 4.0) if key else style.CHART)
    handles: list[Any] = []
    for rank, (name, rows) in enumerate(named):
        rows, look = rows[rows["mean"].notna()], style.line_look(rank)
        look["marker"] = "o" if len(rows) < 3 else ""
        handles += ax.plot(rows[unit], rows["mean"], linewidth=1.5, label=name, **look)
        if "low" in rows:
            band = {"color": look["color"], "alpha": min(0.2, 1 / len(named)), "linewidth": 0}
            ax.fill_between(rows[unit], rows["low"], rows["high"], **band)  # type: ignore[arg-type]
    labels, marks = [name for name, _ in named], 0
    for rank, (_, rows) in enumerate(named):
        marks += _mark_infinite(ax, rows[unit], rows["mean"], rank, marks)
    if marks:
        handles.append(Line2D([], [], color=style.MUTED, marker="^", markersize=4, linestyle=""))
        labels.append("infinite" + " in some seeds" * isinstance(thing, Study))
    if any("low" in rows and np.isfinite(rows["low"]).any() for _, rows in named):
        handles.append(Patch(color=style.MUTED, alpha=0.25, linewidth=0))
        labels.append(f"{100 * confidence:g}% confidence")
    if key:
        style.legend(ax, handles, labels)
    ax.set_xlim(left=0)
    style.count_ticks(ax.xaxis)
    style.tidy(ax)
    style.describe(ax, title, unit, in_words(metric, first))
    return ax


def heatmap(
    study: Any,
    metric: str | None = None,
    *,
    x: str | None = None,
    y: str | None = None,
    learner: str | None = None,
    ax: Axes | None = None,
    limits: tuple[float, float] | None = None,
    decimals: int | None = None,
    title: str | None = None,
) -> Axes:
    """Draw a metric at the end of learning for every pair of two settings; frame the best.

    Each cell is a mean over the seeds, and over any other settings that were varied.

    Parameters
    ----------
    study : study
        From `mdpkit.compare` with a `mdpkit.vary` over at least two settings.
    metric : str, optional
        As for `curves`.
    x, y : str, optional
        The settings; by default the first two that were varied.
    learner : str, optional
        Needed if several of the study's learners vary both settings.
    ax, limits, decimals, title
        See `values`.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import mdpkit as mk
    >>> tried = mk.vary(mk.QLearning(), step_size=[0.1, 0.5], initial=[0, 10])
    >>> study = mk.compare(mk.problems.beam_grid(), {"q": tried}, steps=500, seeds=2)
    >>> mk.plot.heatmap(study, "loss").images[0].get_array().shape
    (2, 2)
    """
    if not isinstance(study, Study) or len(study.settings) < 2:
        raise ModelError(
            "A map needs a study that varies two settings, such as "
            'mk.compare(env, {"q": mk.vary(learner, step_size=[...], initial=[...])}).'
        )
    unused = [name for name in study.settings if name not in (x, y)]
    x, y = (checked_name("setting", name or unused.pop(0), study.settings) for name in (x, y))
    metric = checked_name("metric", metric or usual_metric(study), study.metrics)
    rows = study.summary(metric).dropna(subset=[x, y])
    if learner is not None:
        rows = rows[rows["learner"] == checked_name("learner", learner, study.learners)]
    if len(names := list(rows["learner"].unique())) != 1 or x == y:
        found = f"{name_some(names)} do: choose with learner=" if len(names) > 1 else "none does"
        raise ModelError(f"One learner must vary both {x} and {y}, but {found}.")
    (columns, across), (lines, up) = rows[x].factorize(), rows[y].factorize()
    table = np.full((len(up), len(across)), np.nan)
    for cell, mean in rows["mean"].groupby([lines, columns]).mean().items():
        table[cell] = mean

    less = metric in _LOSSES or (metric.endswith("reward") and getattr(study, "minimize", False))
    ax = style.axes(ax, (5.8, 4.2))
    scale = style.SCALE + "_r" * less
    image = cells.paint(
        ax, table, limits, in_words(metric, study), scale, origin="lower", aspect="auto"
    )
    cells.write_table(ax, image, table, None, decimals)
    differ = len(np.unique(table[~np.isnan(table)])) > 1
    if differ and (less or metric.endswith(("reward", "action"))):
        row, column = np.unravel_index(np.nanargmin(table if less else -table), table.shape)
        corner = float(column) - 0.46, float(row) - 0.46
        ax.add_patch(Rectangle(corner, 0.92, 0.92, fill=False, ec=style.INK, lw=1.6, label="best"))
    style.name_ticks(ax.xaxis, range(len(across)), across.tolist())
    style.name_ticks(ax.yaxis, range(len(up)), up.tolist())
    style.describe(ax, title, in_words(x), in_words(y))
    return ax
