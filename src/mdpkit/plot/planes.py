"""Values and actions over states that are pairs of numbers, such as the cars at two sites."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, to_rgba_array
from matplotlib.patches import Patch

from mdpkit.models.rows import Ints
from mdpkit.plot import cells, style
from mdpkit.plot.arrangement import Places, as_numbers
from mdpkit.plot.content import Choices, Content
from mdpkit.plot.lines import number_axis

SIZE: style.Size = (6.6, 5.4)
SMALL: style.Size = (5.6, 4.0)


def _lattice(ax: Axes, places: Places) -> Ints:
    """Label the axes, and return the index of the state in each cell, or −1."""
    indices = []
    for axis, column in zip((ax.xaxis, ax.yaxis), places.coordinates.T, strict=True):
        ticks, index = np.unique(column, return_inverse=True)
        stride = next(
            n * 10**k for k in range(9) for n in (1, 2, 5) if len(ticks) <= 12 * n * 10**k
        )
        names = (axis is ax.xaxis and places.ticks) or {}
        shown = [names.get(tick, tick) for tick in ticks[::stride].tolist()]
        style.name_ticks(axis, range(0, len(ticks), stride), shown)
        indices.append(index)
    lattice = np.full((indices[1].max() + 1, indices[0].max() + 1), -1)
    lattice[indices[1], indices[0]] = places.states
    style.describe(ax, None, *places.names)
    return lattice


def draw_values(
    ax: Axes,
    content: Content,
    places: Places,
    *,
    limits: Any = None,
    numbers: bool | None = None,
    decimals: int | None = None,
    cmap: Any = None,
    colorbar: bool = True,
) -> None:
    """Colour each state by its value."""
    assert content.values is not None
    lattice = _lattice(ax, places)
    table = np.where(lattice >= 0, content.values[lattice], np.nan)
    label = content.name if colorbar else None
    image = cells.paint(ax, table, limits, label, cmap, origin="lower", aspect="auto")
    cells.write_table(ax, image, table, numbers, decimals)


def action_colors(ax: Axes, choices: Choices) -> Any:
    """Return a colour for each action, and add their key."""
    labels, used = choices.labels, np.unique(choices.actions)
    if (amounts := as_numbers(labels)) is not None and len(labels) > 4:
        low, high = cells.span(amounts)
        if low < 0 < high:
            scale = ScalarMappable(Normalize(min(low, -high), max(high, -low)), style.TWO_SIDED)
        else:
            scale = ScalarMappable(Normalize(low, high), style.SCALE)
        number_axis(style.colorbar(ax, scale, choices.title).ax.yaxis, amounts)
        return scale.to_rgba(amounts)
    if len(labels) <= len(style.PALETTE):
        colors = to_rgba_array(list(style.PALETTE))
    else:
        colors = colormaps[style.SCALE](np.linspace(0, 1, len(labels)))
    handles = [Patch(facecolor=colors[action]) for action in used[:40]]
    style.legend(ax, handles, labels.take(used[:40]), title=choices.title)
    return colors


def draw_actions(ax: Axes, content: Content, places: Places) -> None:
    """Colour each state by its action. A cell with several is split into stripes."""
    choices = content.choices
    assert choices is not None
    lattice = _lattice(ax, places)
    height, width = lattice.shape
    counts = np.where(
        lattice >= 0, np.bincount(choices.states, None, len(content.states))[lattice], 0
    )
    first, most = np.searchsorted(choices.states, lattice), int(counts.max())
    stripes = min(12 * -(-most // 12), max(2400 // width, 2)) if most > 1 else 1
    entries = first[..., None] + counts[..., None] * np.arange(stripes) // stripes
    colors = np.vstack([action_colors(ax, choices), np.ones(4)])
    actions = np.append(choices.actions, -1)[np.where(counts[..., None] > 0, entries, -1)]
    ax.imshow(
        colors[actions.reshape(height, -1)],
        origin="lower",
        aspect="auto",
        interpolation="nearest",
        extent=(-0.5, width - 0.5, -0.5, height - 0.5),
    )
    cells.unframe(ax)
    across, up = np.divide(style.room(ax), (width, height))
    if min(across, up) < 1.7 * cells.LEGIBLE:
        return
    ax.hlines(np.arange(1, height) - 0.5, -0.5, width - 0.5, "white", linewidth=0.6)
    ax.vlines(np.arange(1, width) - 0.5, -0.5, height - 0.5, "white", linewidth=0.6)
    rows, columns = np.nonzero(counts == 1)
    only = actions[rows, columns, 0]
    texts = [
        style.short(label).replace("-", "−", 1) if isinstance(label, int) else style.short(label)
        for label in choices.labels.take(only).tolist()
    ]
    if (share := cells.font_share(texts, 0.74)) * across >= cells.LEGIBLE:
        cells.write(ax, columns, rows, texts, share, style.inks(colors[only]))
