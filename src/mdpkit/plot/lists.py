"""Values and actions of states that have no geometry: a row each, or a summary of many."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from mdpkit.plot import cells, lines, style
from mdpkit.plot.arrangement import ROWS, Places
from mdpkit.plot.content import Content


def figure_size(content: Content) -> style.Size:
    """Return a figure's size in inches that suits these states."""
    count = len(content.states)
    return style.CHART if count > ROWS else (6.8, max(0.9 + count * max(0.2, 0.4 - count / 100), 2))


def _rows(ax: Axes, labels: Any) -> None:
    style.name_ticks(ax.yaxis, range(len(labels)), labels)
    ax.set_ylim(len(labels) - 0.4, -0.6)
    style.tidy(ax, "x")
    ax.tick_params(axis="y", length=0)


def ranked(content: Content) -> Places:
    """Return places that put the states in order of value."""
    assert content.values is not None
    order = np.argsort(content.values, kind="stable")
    return Places(order, np.arange(1.0, len(order) + 1)[:, None])


def draw_values(
    ax: Axes, content: Content, limits: Any = None, decimals: int | None = None
) -> None:
    """Draw a bar for each state, with its actions; or, for many states, the values in order."""
    values, choices = content.values, content.choices
    assert values is not None
    if len(values) > ROWS:
        lines.draw_values(ax, content, ranked(content), limits)
        style.describe(ax, x=f"states, in order of {content.name}")
        return
    colors = np.where(content.terminal, "#9E9E9E", style.BLUE)
    lengths = np.where(np.isfinite(values), values, 0)
    bars = ax.barh(range(len(values)), lengths, 0.68, color=colors.tolist())
    ax.bar_label(bars, cells.number_texts(values, decimals, 1e9), padding=3, fontsize=9)
    low, high = min(lengths.min(), 0), max(lengths.max(), 0)
    margin = 0.18 * (high - low) or 1
    fitting = float(low - margin * (low < 0)), float(high + margin * (lengths >= 0).any())
    ax.set_xlim(fitting if limits is None else cells.checked_limits(limits))
    _rows(ax, content.states)
    style.describe(ax, x=content.name)
    if choices is None:
        return
    beside: dict[str, Any] = {"textcoords": "offset points", "fontsize": 9, **style.LITERAL}
    ax.annotate(choices.name, (1, 1), (8, 2), "axes fraction", color=style.MUTED, **beside)
    for state, ends in enumerate(content.terminal):
        names = [
            style.short(a) for a in choices.labels.take(choices.actions[choices.states == state])
        ]
        text = ", ".join(names)
        if len(text) > 34:
            text = f"{names[0]} and {len(names) - 1} more"
        place = ax.get_yaxis_transform()
        ax.annotate(
            "(terminal)" if ends else text or "(no way out)",
            (1, state),
            (8, 0),
            place,
            va="center",
            **beside,
        )


def draw_actions(ax: Axes, content: Content) -> None:
    """Draw a dot for each state's actions; or, for many states, how often each is chosen."""
    choices = content.choices
    assert choices is not None
    if len(content.states) <= ROWS:
        x = lines.action_heights(ax.xaxis, choices)[choices.actions]
        lines.dots(ax, x, choices.states.astype(float), choices.weights, 10)
        _rows(ax, content.states)
        ax.grid(True, axis="y", color=style.FAINT, linewidth=0.7)
        style.describe(ax, x=choices.name)
        return
    counts = np.bincount(choices.actions[choices.weights == 1])
    commonest = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), 15)]
    bars = ax.barh(range(len(commonest)), counts[commonest], 0.68, color=style.BLUE)
    ax.bar_label(bars, fmt="{:,.0f}", padding=3, fontsize=9)
    ax.margins(x=0.14)
    _rows(ax, choices.labels.take(commonest))
    spare = max(6 - len(commonest), 0) / 2
    ax.set_ylim(len(commonest) - 0.4 + spare, -0.6 - spare)
    style.count_ticks(ax.xaxis)
    partial = len(commonest) < int(np.count_nonzero(counts))
    style.describe(ax, x="number of states", y=f"{'commonest ' * partial}{choices.name}s")
