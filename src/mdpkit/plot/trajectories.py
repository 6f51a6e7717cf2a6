"""The last steps of a run or a simulation."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.markers import MarkerStyle
from matplotlib.patches import FancyArrowPatch
from matplotlib.path import Path
from matplotlib.transforms import Affine2D

from mdpkit.errors import ModelError
from mdpkit.models.mdp import MDP
from mdpkit.models.settings import whole
from mdpkit.plot import boards, cells, style
from mdpkit.plot.arrangement import axis_name, coordinates
from mdpkit.plot.content import Content, map_of

#: The most steps that are numbered one by one.
_NUMBERED = 40
_REWARDS = {1: ("r > 0", style.BLUE), 0: ("r = 0", style.MUTED), -1: ("r < 0", style.VERMILION)}


def trajectory(
    run: Any,
    steps: int | None = 12,
    *,
    ax: Axes | None = None,
    key: bool = True,
    title: str | None = None,
    model: MDP | None = None,
) -> Axes:
    """Draw the most recent steps, oldest first.

    On a grid, each visit is a numbered drop that points the way of the chosen action, and an arrow
    leads to where the agent really went, dashed for a jump.
    Other states are drawn against time, or as a path if they
    are pairs of numbers.

    Parameters
    ----------
    run : run, snapshot, simulation or list
        A list holds (state, action, reward, next state).
    steps : int or None
        How many steps to draw; None for all that were kept.
    ax : matplotlib.axes.Axes, optional
    key : bool
        Whether to explain the signs.
    title : str, optional
    model : MDP, optional
        The grid that a simulation or a list belongs to.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import mdpkit as mk
    >>> walk = [(5, "north", 0, 1), (1, "east", 10, 13)]
    >>> len(mk.plot.trajectory(walk, model=mk.problems.beam_grid()).patches)
    2
    """
    path = getattr(run, "trajectory", run)
    if not isinstance(path, Sequence) or not all(
        isinstance(s, tuple | list) and len(s) >= 4 for s in path
    ):
        raise ModelError(
            f"An object of type {type(run).__name__} holds no trajectory. Pass what mk.learn or "
            "mk.simulate returned, or a list of (state, action, reward, next state)."
        )
    path = path if steps is None else path[-whole("steps", steps, 1) :]
    if (labels := getattr(model, "action_labels", None)) is not None:
        # An action may be given by another name than its label, such as the lab's number for it.
        path = [(s[0], labels[labels.index(s[1])], *s[2:]) for s in path]
    content = map_of(run if model is None else model)
    if content is not None and content.layout:
        ax = style.axes(ax, boards.figure_size(content.layout))
        _on_grid(ax, content, path, key)
    else:
        ax = style.axes(ax)
        known = getattr(run if model is None else model, "mdp", model)
        fields = getattr(getattr(known, "states", None), "fields", ())
        _off_grid(
            ax,
            *_visits(path),
            fields or getattr(run, "names", ()) or getattr(path[0][0], "_fields", ()),
        )
    style.describe(ax, title)
    return ax


def _visits(path: Sequence[Any]) -> tuple[list[Any], list[Any]]:
    """Return the states in order, and the step that left each: None where an episode stopped."""
    states, departures = [], []
    for step, following in zip(path, [*path[1:], None], strict=False):
        states.append(step[0])
        departures.append(step)
        if following is None or any(step[4:6]) or not np.array_equal(step[3], following[0]):
            states.append(step[3])
            departures.append(None)
    return states, departures


def _spots(centres: Any) -> tuple[Any, Any]:
    """Give each visit to a cell a spot of its own in it; return those and their widths in cells."""
    places = [tuple(centre) for centre in centres.tolist()]
    totals, seen = Counter(places), Counter[Any]()
    spots, widths = centres.astype(float), np.empty(len(places))
    for visit, place in enumerate(places):
        radius = min(0.14 + 0.04 * totals[place], 0.36) * (totals[place] > 1)
        # The top left corner, which may hold a mark, lies between two spots.
        angle = 2 * np.pi * ((seen[place] + 0.5) / totals[place] - 3 / 8)
        spots[visit] += radius * np.cos(angle), radius * np.sin(angle)
        widths[visit] = min(0.27, 1.35 / totals[place] ** 0.9)
        seen[place] += 1
    return spots, widths


def _drop(down: float, right: float) -> MarkerStyle:
    """Return a round marker with a tip, which makes it 1.6 times as wide."""
    angles = np.radians(np.linspace(50, 310, 40))
    corners = [*zip(np.cos(angles), np.sin(angles), strict=True), (1.6, 0), (0, 0)]
    outline = Path(np.array(corners), closed=True)
    return MarkerStyle(outline, transform=Affine2D().rotate(np.arctan2(-down, right)))


def _on_grid(ax: Axes, content: Content, path: Sequence[Any], key: bool) -> None:
    assert content.layout is not None
    board = boards.Board(ax, content.layout, content.terminal)
    board.furnish(style.inks(board.lay_out()), style.FAINT)
    states, departures = _visits(path)
    indices = np.array([content.states.index(state) for state in states], int)
    # Gymnasium's models may end in a state that has no cell.
    placed = indices < len(content.layout.positions)
    centres = board.centres(indices[np.maximum.accumulate(np.arange(len(placed)) * placed)])
    if len(path) > _NUMBERED or board.cell_size() < 4 * cells.LEGIBLE:
        signs = _line(ax, centres, departures)
    else:
        signs = _numbered(board, centres, departures)
    if key:
        board.key(signs)


def _numbered(board: boards.Board, centres: Any, departures: list[Any]) -> dict[str, Artist]:
    ax, (spots, widths) = board.ax, _spots(centres)
    sizes = np.maximum(widths * board.cell_size(), 8)
    look: dict[str, Any] = {"ls": "none", "mec": style.INK, "mew": 0.9, "zorder": 5}
    for visit, step in enumerate(departures):
        move = None if step is None else board.layout.moves.get(step[1])
        marker, size = ("o", sizes[visit]) if move is None else (_drop(*move), 1.6 * sizes[visit])
        face, ink = (style.INK, "white") if visit == len(departures) - 1 else ("white", style.INK)
        ax.plot(*spots[visit], marker=marker, ms=size, mfc=face, label="visit", **look)
        font = {"size": 0.58 * sizes[visit], "color": ink, "ha": "center", "va": "center_baseline"}
        ax.annotate(str(visit + 1), spots[visit], zorder=6, in_layout=False, **font)
        if step is None:
            continue
        distance = np.abs(centres[visit + 1] - centres[visit]).max()
        arrow = FancyArrowPatch(
            spots[visit],
            spots[visit + 1],
            arrowstyle="-|>",
            connectionstyle=f"arc3,rad={0.22 if distance > 1 else 0.1 * distance}",
            mutation_scale=(0.8 if distance else 0.5) * sizes[visit],
            shrinkA=sizes[visit] / 2,
            shrinkB=sizes[visit + 1] / 2,
            color=_REWARDS[int(np.sign(step[2]))][1],
            linestyle=(0, (3, 1.6)) if distance > 1 else "-",
            linewidth=1.3,
            zorder=4,
        )
        ax.add_patch(arrow).set_in_layout(False)
    drop = Line2D([], [], marker=_drop(0, 1), ms=14, mfc="white", **look)
    return {"action": drop, **{name: Line2D([], [], color=c) for name, c in _REWARDS.values()}}


def _line(ax: Axes, points: Any, departures: list[Any]) -> dict[str, Artist]:
    """Draw a path with a gap after each episode, and mark its two ends."""
    if not departures:
        return {}
    stops = [visit + 1 for visit, step in enumerate(departures) if step is None]
    gapped = np.insert(np.asarray(points, float), stops, np.nan, axis=0)
    ax.plot(*gapped.T, color=style.BLUE, linewidth=1.4, label="path", zorder=4)
    look: dict[str, Any] = {"mec": style.INK, "markersize": 7, "zorder": 6}
    (first,) = ax.plot(*points[0], "o", mfc="white", **look)
    (last,) = ax.plot(*points[-1], "o", mfc=style.INK, **look)
    return {"first": first, "last": last}


def _off_grid(ax: Axes, states: list[Any], departures: list[Any], fields: Any) -> None:
    points = [coordinates(state) for state in states]
    lengths, times = {len(point) for point in points}, np.arange(1, len(states) + 1)
    names = [axis_name(f"state[{k}]") for k in range(max(lengths))]
    names = fields if len(fields) == len(names) else names
    style.tidy(ax)
    if lengths == {2}:
        signs = _line(ax, np.array(points), departures)
        style.legend(ax, list(signs.values()), signs)
        style.describe(ax, None, *names)
        return
    style.count_ticks(ax.xaxis)
    style.describe(ax, x="visit", y="state")
    if len(lengths) == 1 and lengths.isdisjoint({0, 1}):
        curves = [
            ax.plot(times, part, **style.line_look(k))[0]
            for k, part in enumerate(np.transpose(points))
        ]
        style.legend(ax, curves, names)
        return
    heights = np.array([point[0] for point in points]) if lengths == {1} else _rows(ax, states)
    _line(ax, np.column_stack([times, heights]), departures)
    ax.margins(0.07, 0.2)
    if len(states) > 16:
        return
    ax.plot(times, heights, "o", color=style.BLUE, markersize=4, zorder=5)
    card = {"facecolor": "white", "edgecolor": "none", "alpha": 0.8, "pad": 0.6}
    look: dict[str, Any] = {"ha": "center", "fontsize": 8, "bbox": card, "zorder": 7}
    for time, height, step in zip(times, heights, departures, strict=True):
        if step is not None:
            text = style.short(step[1], max(int(style.room(ax)[0] / len(states) / 4.2), 3))
            ax.annotate(
                text, (time, height), (0, 7), "data", "offset points", **look, **style.LITERAL
            )
    style.describe(ax, x="visit, with the action taken")


def _rows(ax: Axes, states: list[Any]) -> Any:
    """Give each state a row, in order of first visit."""
    rows = {text: row for row, text in enumerate(dict.fromkeys(map(str, states)))}
    named = list(rows)[:: len(rows) // 20 + 1]
    style.name_ticks(ax.yaxis, [rows[text] for text in named], named)
    return np.array([rows[str(state)] for state in states], float)
