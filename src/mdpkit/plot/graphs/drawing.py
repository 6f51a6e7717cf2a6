"""Drawing a graph."""

from collections import Counter
from collections.abc import Collection
from typing import Any, Literal, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.patches import FancyBboxPatch, Patch, Polygon
from matplotlib.textpath import text_to_path

from mdpkit.errors import ModelError
from mdpkit.models.hidden.pomdp import POMDP
from mdpkit.models.mdp import MDP
from mdpkit.models.rows import Floats, Ints
from mdpkit.models.settings import probability
from mdpkit.models.unstored import Model
from mdpkit.plot import cells, style
from mdpkit.plot.content import Content, content_of, of_model
from mdpkit.plot.graphs import placing
from mdpkit.plot.graphs.parts import MOST_STATES, Arrow, Node, Parts, parts_of

#: Points in a unit of the axes; and the sizes of states' names and of all other text.
_UNIT, _NAME, _SMALL = 24.0, 11.0, 9.0
#: A state that this many others lead to is repeated beside them, which spares long arrows.
_HUB = 6
_GREY = "#8C8C8C"
_LOOKS: dict[str, dict[str, Any]] = {
    "state": {"fc": "white", "ec": style.INK, "lw": 1.2},
    "start": {"fc": "#FCE9BF", "ec": style.INK, "lw": 1.2},
    "terminal": {"fc": "#DDDDDD", "ec": style.INK, "lw": 2.6},
    "copy": {"fc": "white", "ec": style.MUTED, "lw": 0.9, "ls": (0, (2.5, 1.5))},
    "action": {"fc": "#F2F2F2", "ec": _GREY, "lw": 0.8},
    "chosen": {"fc": style.BLUE, "ec": style.BLUE, "lw": 0.8},
}


def _width(text: str, size: float) -> float:
    font = FontProperties(size=size)
    return float(text_to_path.get_text_width_height_descent(text, font, False)[0]) if text else 0


def _box(node: Node) -> tuple[float, float, float]:
    """Return half a node's width and height, and the radius of its corners."""
    width = max(
        _width(node.name, _NAME if node.anchor < 0 else _SMALL), _width(node.detail, _SMALL)
    )
    height = 8 + 5 * bool(node.detail)
    if node.kind in ("action", "chosen"):
        return max(width / 2 + 4, 9), height, 3
    height += 8 * (node.anchor < 0) - bool(node.detail) * 2
    return max(width / 2 + 7, height), height, height


def _edges(parts: Parts) -> Ints:
    return np.array([arrow[:2] for arrow in parts.arrows], int).reshape(-1, 2)


def _label_halves(parts: Parts) -> Floats:
    return np.array([(_width(x.text, _SMALL) / 2, 5.0) for x in parts.arrows]).reshape(-1, 2)


def _placed(parts: Parts, sites: Floats) -> placing.Boxes:
    count, sizes = len(sites), np.array([_box(node) for node in parts.nodes], float)
    # Each state needs room for its own boxes, and for the arrows that leave them.
    area = 15 * (sizes[:, :2] + 3).prod(axis=1).sum() + 1900 * len(parts.arrows)
    labels = _label_halves(parts)[:, 0]
    area += 14 * (labels**2).sum()
    widest = 2 * sizes[:count, 0].max() + 2 * sizes[count:, 0].max(initial=0)
    spacing = max(np.sqrt(area / count), widest + 50, 100 + 50 * (len(sizes) > count))
    boxes = placing.Boxes(np.zeros((len(sizes), 2)), sizes[:, :2], sizes[:, 2])
    boxes.centres[:count] = sites * spacing * (1.1, 0.92)
    anchors, least = (
        np.array([x.anchor for x in parts.nodes]),
        24 + 2 * np.percentile([8, *labels], 70),
    )
    placing.settle(boxes, anchors, _edges(parts), spacing, least)
    return boxes


def _untangled(parts: Parts, content: Content) -> tuple[Parts, placing.Boxes]:
    """Place the nodes, with copies of states for hubs and, while arrows cross, for far ones."""
    count, links, layout = len(parts.states), parts.links(), content.layout
    entries = Counter(head for _, head in links)
    to_hubs = {x for x in links if entries[x[1]] >= max(_HUB, 3 * len(links) / count)}
    if layout and np.isin(parts.states, layout.cells).all():
        sites = layout.positions[parts.states][:, ::-1].astype(float) * np.array([1, -1])
    else:
        sites = placing.state_sites(count, np.array(sorted(links - to_hubs), int).reshape(-1, 2))
    far = {(a, b) for a, b in links if np.hypot(*(sites[a] - sites[b])) > 1.1}
    for copied in to_hubs, to_hubs | far, links:
        boxes = _placed(tried := parts.with_copies(copied, copied is to_hubs), sites)
        if placing.crossings(boxes, _edges(tried)) <= 5 + count:
            break
    return tried, boxes


class Drawing(NamedTuple):
    """A graph with a place for everything."""

    parts: Parts
    boxes: placing.Boxes
    paths: list[Floats]
    labels: Floats
    corners: Floats
    content: Content

    @staticmethod
    def of(parts: Parts, content: Content) -> "Drawing":
        """Lay a graph out."""
        parts, boxes = _untangled(parts, content)
        centres, edges, texts = boxes.centres, _edges(parts), _label_halves(parts)
        paths = placing.routes(boxes, edges)
        labels, written = placing.label_centres(boxes, paths, texts), texts[:, 0] > 0
        points = [centres - boxes.halves, centres + boxes.halves, *paths]
        every = np.vstack([*points, (labels - texts)[written], (labels + texts)[written]])
        corners = np.array([every.min(axis=0) - 6, every.max(axis=0) + 6])
        return Drawing(parts, boxes, paths, labels, corners, content)

    @property
    def size(self) -> style.Size:
        """The inches for a figure in which the text has its full size."""
        width, height = (self.corners[1] - self.corners[0]) / 72
        return max(width + 0.3, 5.6), height + 1.1

    def draw(self, ax: Axes) -> Axes:
        """Draw the graph and its key."""
        (left, bottom), (right, top) = self.corners / _UNIT
        ax.set(xlim=(left, right), ylim=(bottom, top), aspect="equal", xticks=[], yticks=[])
        cells.unframe(ax)
        is_marked = any(arrow.is_chosen for arrow in self.parts.arrows)
        for arrow, path, centre in zip(self.parts.arrows, self.paths, self.labels, strict=True):
            color = style.BLUE if arrow.is_chosen else _GREY if is_marked else style.MUTED
            _arrow(ax, arrow, path / _UNIT, color)
            if arrow.text:
                card = {"fc": "white", "ec": "none", "pad": 0.5}
                _write(
                    ax,
                    centre,
                    arrow.text,
                    _SMALL,
                    color=color.replace(_GREY, style.MUTED),
                    bbox=card,
                )
        for node, *box in zip(self.parts.nodes, *self.boxes, strict=True):
            _node(ax, node, *box)
        self._key(ax)
        return ax

    def _key(self, ax: Axes) -> None:
        kinds, choices = Counter(node.kind for node in self.parts.nodes), self.content.choices
        names = {"start": "start", "terminal": "terminal", "copy": "a state, repeated"}
        names["chosen"] = choices.name if choices else ""
        names["action"] = "other action" if kinds["chosen"] else "action"
        if self.content.values is not None:
            names = {"state": f"state and its {self.content.name.split(' (')[0]}", **names}
        signs: dict[str, Any] = {}
        for kind in (kind for kind in names if kinds[kind]):
            look = _LOOKS[kind]
            dot: Any = {"mfc": look["fc"], "mec": look["ec"], "mew": look["lw"], "ms": 10}
            is_round = kind in ("state", "start", "terminal")
            signs[names[kind]] = (
                Line2D([], [], ls="none", marker="o", **dot) if is_round else Patch(**look)
            )
        if signs:
            style.legend(ax, list(signs.values()), signs, below=0.28 if self.parts.notes else 0.06)
        ax.set_xlabel("; ".join(self.parts.notes), fontsize=9, color=style.MUTED)


def _write(ax: Axes, centre: Floats, text: str, size: float, **look: Any) -> None:
    x, y = centre / _UNIT
    ax.add_artist(cells.CellText(x, y, text, size / _UNIT, 3 * size, **look))


def _arrow(ax: Axes, arrow: Arrow, path: Floats, color: str) -> None:
    width, label = 1.6 if arrow.is_chosen else 0.9, f"arrow {arrow.tail} {arrow.head}"
    if arrow.chance is not None:
        along = (path[-1] - path[-3]) / (np.linalg.norm(path[-1] - path[-3]) + 1e-12) / _UNIT
        base, side = path[-1] - 7 * along, 2.8 * along[::-1] * (1, -1)
        ax.add_patch(Polygon([path[-1], base + side, base - side], color=color, lw=0, zorder=3))
        path = path[:-1]
    ax.plot(*path.T, color=color, lw=width, zorder=2 + 0.5 * arrow.is_chosen, label=label)


def _node(ax: Axes, node: Node, centre: Floats, half: Floats, radius: float) -> None:
    corner, size = (centre - half) / _UNIT, 2 * half / _UNIT
    shape = f"round,pad=0,rounding_size={radius / _UNIT}"
    look = {"zorder": 4, "label": f"{node.kind} {node.name}", **_LOOKS[node.kind]}
    ax.add_patch(FancyBboxPatch(tuple(corner), size[0], size[1], shape, **look))
    ink, shift = "white" if node.kind == "chosen" else style.INK, (0, 5.5 * bool(node.detail))
    _write(ax, centre + shift, node.name, _NAME if node.anchor < 0 else _SMALL, color=ink)
    if node.detail:
        ink = style.MUTED if node.anchor < 0 else ink
        _write(ax, centre - shift, node.detail, _SMALL, color=ink)


def is_legible(mdp: Any, states: int = 20, arrows: int = 100) -> bool:
    """Whether a model has so few states and transitions that its whole graph can be read."""
    is_stored = isinstance(mdp, MDP)
    return is_stored and len(mdp.states) <= states and 0 < mdp.rows.n_transitions <= arrows


def drawing_of(thing: Any, states: Any = None, actions: Any = None, least: Any = None) -> Drawing:
    """Check the arguments of `graph`, and lay it out."""
    mdp = thing if isinstance(thing, Model) else getattr(thing, "mdp", None)
    if not isinstance(mdp, Model) or isinstance(thing, POMDP):
        raise ModelError(
            f"A graph needs a known model or its result, not this {type(thing).__name__}. Of a "
            "POMDP, pass pomdp.mdp; of a model for each step, one of them."
        )
    content = of_model(mdp) if thing is mdp else content_of(thing)
    if actions not in (None, "all", "best"):
        raise ModelError(f"actions must be 'all' or 'best', not {actions!r}.")
    if actions == "best" and content.choices is None:
        raise ModelError("actions='best' needs a policy. Pass mk.solve(model).")
    is_listed = isinstance(states, Collection) and not isinstance(states, str) and len(states)
    if states is not None and not is_listed:
        raise ModelError(f"states must be a list of one or more states, not {states!r}.")
    if (count := len(mdp.states if states is None else states)) > MOST_STATES:
        raise ModelError(
            f"A graph holds at most {MOST_STATES} states, not {count:,}. Choose some with states=, "
            "or use plot.model or plot.policy."
        )
    indices = sorted({mdp.states.index(x) for x in (mdp.states if states is None else states)})
    least = None if least is None else probability("least", least)
    return Drawing.of(parts_of(mdp, content, indices, actions, least), content)


def graph(
    thing: Any,
    *,
    states: Any = None,
    actions: Literal["all", "best"] | None = None,
    least: float | None = None,
    ax: Axes | None = None,
    title: str | None = None,
) -> Axes:
    """Draw a small model as states, actions and arrows; of a result, with its values and choices.

    States are round and actions square. An arrow bears its chance. A reward stands in its action's
    box or, if it depends on the next state, on the arrow after the chance. A Markov chain has
    arrows only. It is legible up to about 20 states, and says so if it leaves anything out.

    Parameters
    ----------
    thing : model, solution, evaluation or Policy
    states : list, optional
        Draw only these states, and those that they lead to: at most 40 in all.
    actions : {"all", "best"}, optional
        Every action, or only the result's. By default all, if there is room.
    least : float, optional
        Leave out arrows with a smaller chance. By default the 100 likeliest are drawn.
    ax : matplotlib.axes.Axes, optional
    title : str, optional

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import mdpkit as mk
    >>> ax = mk.plot.graph(mk.solve(mk.problems.forest()))
    >>> sorted({text.get_text() for text in ax.texts} & {"cut", "wait", "0.1", "0.9"})
    ['0.1', '0.9', 'cut', 'wait']
    """
    drawing = drawing_of(thing, states, actions, least)
    ax = drawing.draw(style.axes(ax, drawing.size))
    style.describe(ax, title)
    return ax
