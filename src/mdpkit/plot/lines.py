"""Values and actions over a line of states, such as a gambler's capital or a stock level."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.lines import Line2D

from mdpkit.models.rows import Floats
from mdpkit.plot import cells, style
from mdpkit.plot.arrangement import Places, as_numbers
from mdpkit.plot.content import Choices, Content

#: Beyond this many points, a vector file gets them as one picture.
_MANY = 5000


def number_axis(axis: Axis, numbers: Floats) -> None:
    """Keep the ticks on whole numbers if the data are whole."""
    if (numbers == np.rint(numbers)).all():
        style.count_ticks(axis)


def dot_size(ax: Axes, count: int) -> float:
    """Return a size in points at which `count` dots across the axes stay apart."""
    return float(np.clip(0.85 * style.room(ax)[0] / max(count, 1), 2.2, 7))


def curve(ax: Axes, content: Content, places: Places, **look: Any) -> Line2D:
    """Draw the values of the states that act: joined up if neighbours are alike, else as dots."""
    assert content.values is not None
    acting = ~content.terminal[places.states]
    x, y = places.coordinates[acting, 0], content.values[places.states[acting]]
    order = np.argsort(x)
    x, y = x[order], np.where(np.isfinite(y), y, np.nan)[order]
    known = y[~np.isnan(y)]
    jagged = len(known) > 12 and np.abs(np.diff(known)).mean() > 0.6 * known.std()
    if jagged or len(x) <= 30:
        look = {"marker": "o", "markersize": 0.8 * dot_size(ax, len(x)), "mew": 0, **look}
    look = {"linestyle": "none" if jagged else "-", "linewidth": 1.6, **look}
    return ax.plot(x, y, rasterized=len(x) > _MANY, **look)[0]


def frame(ax: Axes, places: Places, name: str, limits: Any = None) -> None:
    """Set up the axes around curves over a line of states."""
    x = places.coordinates[:, 0]
    margin = 0.03 * np.ptp(x) or 1
    ax.set_xlim(x.min() - margin, x.max() + margin)
    if limits is not None:
        ax.set_ylim(cells.checked_limits(limits))
    number_axis(ax.xaxis, x)
    style.describe(ax, x=style.short(places.names[0], 70), y=name)
    style.tidy(ax)


def draw_values(
    ax: Axes, content: Content, places: Places, limits: Any = None, key: bool = True
) -> None:
    """Draw a value for each state. Infinite ones sit on the edge of the axes."""
    assert content.values is not None
    curve(ax, content, places, color=style.BLUE, label=content.name)
    x, y = places.coordinates[:, 0], content.values[places.states]
    signs: dict[str, Line2D] = {}
    look: dict[str, Any] = {"ls": "none", "markersize": 5, "clip_on": False, "in_layout": False}
    if (ends := content.terminal[places.states]).any():
        square: dict[str, Any] = {"marker": "s", "mfc": "white", "mec": style.INK, "clip_on": True}
        (signs["terminal"],) = ax.plot(x[ends], y[ends], label="terminal", **look | square)
    for name, value, height, marker in (("+∞", np.inf, 1, "^"), ("−∞", -np.inf, 0, "v")):
        if (infinite := x[y == value]).size:
            look |= {"transform": ax.get_xaxis_transform(), "color": style.VERMILION, "label": name}
            (signs[name],) = ax.plot(infinite, 0 * infinite + height, marker, **look)
    frame(ax, places, content.name, limits)
    if signs and key:
        style.legend(ax, list(signs.values()), signs, below=0.5)


def action_heights(axis: Axis, choices: Choices) -> Floats:
    """Return where each action lies on an axis, and label it."""
    if (heights := as_numbers(choices.labels)) is not None:
        number_axis(axis, heights)
        return heights
    used = np.unique(choices.actions) if len(choices.labels) > 12 else range(len(choices.labels))
    heights = np.zeros(len(choices.labels))
    heights[used] = np.arange(len(used))
    named = np.asarray(used, int)[:: len(used) // 20 + 1]
    style.name_ticks(axis, heights[named], choices.labels.take(named))
    axis.axes.set(**{f"{'x' if axis is axis.axes.xaxis else 'y'}lim": (-0.5, len(used) - 0.5)})
    return heights


def dots(ax: Axes, x: Floats, y: Floats, weights: Floats, size: float) -> None:
    """Draw a dot for each chosen action, with an area that follows its probability."""
    look: dict[str, Any] = {"color": style.BLUE, "linewidths": 0, "rasterized": len(x) > _MANY}
    ax.scatter(x, y, size**2 * weights, label="actions", zorder=3, **look)


def draw_actions(ax: Axes, content: Content, places: Places) -> None:
    """Draw a dot for each chosen action in each state."""
    choices = content.choices
    assert choices is not None
    x = np.full(len(content.states), np.nan)
    x[places.states] = places.coordinates[:, 0]
    shown = ~np.isnan(x[choices.states])
    y = action_heights(ax.yaxis, choices)[choices.actions[shown]]
    dots(ax, x[choices.states[shown]], y, choices.weights[shown], dot_size(ax, len(places.states)))
    if as_numbers(choices.labels) is not None and len(y) and np.ptp(y) == 0:
        ax.set_ylim(y[0] - 1, y[0] + 1)
    frame(ax, places, choices.title)
