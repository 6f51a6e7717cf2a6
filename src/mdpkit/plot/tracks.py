"""A racetrack: its map, the values of its cells, and the laps that a policy drives."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.patches import Patch

from mdpkit.models.layout import Chart
from mdpkit.models.rows import Floats
from mdpkit.plot import boards, cells, style
from mdpkit.plot.arrangement import Places
from mdpkit.plot.content import Content

_GROUND = {
    "#": ("wall", boards.WALL),
    "S": ("start", style.ORANGE),
    "F": ("finish", style.VERMILION),
}
#: The most starts whose laps are drawn.
_LAPS = 6


def figure_size(chart: Chart) -> style.Size:
    """Return a figure's size in inches that suits a track."""
    rows, columns = len(chart.track), len(chart.track[0])
    cell = min(0.4, 5.6 / columns, 5.6 / rows)
    return max(columns * cell + 1.4, 4.6), rows * cell + 1.3


def _symbols(chart: Any) -> Any:
    return np.array([list(row) for row in chart.track])


def _ground(ax: Axes, chart: Any, shown: str, road: Any, more: dict[str, Any] | None) -> None:
    """Draw some kinds of cell over a colour for the road; and a key, unless `more` is None."""
    symbols, signs = _symbols(chart), {}
    cover = np.full((*symbols.shape, 4), to_rgba(road))
    for symbol in shown:
        name, color = _GROUND[symbol]
        cover[symbols == symbol], signs[name] = to_rgba(color), Patch(facecolor=color)
    ax.imshow(cover, interpolation="nearest", origin="upper", aspect="equal", label="track")
    ax.set_autoscale_on(False)
    cells.unframe(ax)
    style.count_ticks(ax.xaxis)
    style.count_ticks(ax.yaxis)
    style.describe(ax, y=chart.y, x=chart.x)
    if more is not None:
        style.legend(ax, [*(signs | more).values()], signs | more, below=0.5)


def draw_map(ax: Axes, mdp: Any) -> None:
    """Draw the track alone."""
    _ground(ax, mdp.chart, "#SF", boards.FLOOR, {})


def draw_values(ax: Axes, content: Content, places: Places, **look: Any) -> None:
    """Colour each cell by the value of the state that `places` puts there."""
    assert content.values is not None
    table = np.full(_symbols(content.chart).shape, np.nan)
    x, y = places.coordinates.astype(int).T
    table[y, x] = content.values[places.states]
    label = content.name if look["colorbar"] else None
    cells.paint(ax, table, look["limits"], label, look["cmap"], origin="upper")
    _ground(ax, content.chart, "#F", "none", None)
    style.describe(ax, x=places.names[0])


def _lap(content: Content, start: int) -> Floats:
    """Return the cells that the likeliest outcomes pass, until a finish, a crash or a circle."""
    mdp, choices, chart, passed = content.model, content.choices, content.chart, [start]
    assert choices is not None and chart is not None
    while len(own := np.flatnonzero((choices.states == passed[-1]) & (choices.weights == 1))):
        outcomes = mdp.outcomes(mdp.states[passed[-1]], choices.labels[choices.actions[own[0]]])
        after = mdp.states.index(max(outcomes, key=lambda outcome: outcome[1])[0])
        if (is_over := content.terminal[after]) or after in passed or mdp.start[after]:
            break
        passed.append(after)
    axes = [mdp.states.fields.index(name) for name in (chart.x, chart.y)]
    points = np.array([mdp.states[index] for index in passed], float)[:, axes]
    if len(own) and is_over:
        line = np.argwhere(_symbols(chart) == "F")[:, ::-1]
        ahead = 2 * points[-1] - points[-2:][0]
        return np.vstack([points, line[np.hypot(*(line - ahead).T).argmin()]])
    return points


def draw_paths(ax: Axes, content: Content, key: bool) -> None:
    """Draw the likeliest lap from each start, with a dot after each move."""
    starts = np.flatnonzero(content.model.start)
    look: Any = {"color": style.BLUE, "lw": 1.3, "marker": "o", "ms": 4, "label": "lap"}
    laps = [
        ax.plot(*_lap(content, k).T, **look)[0]
        for k in starts[:: -(-len(starts) // _LAPS)].tolist()
    ]
    sign = {"likeliest lap, a dot a move": laps[0]}
    _ground(ax, content.chart, "#SF", boards.FLOOR, sign if key else None)
