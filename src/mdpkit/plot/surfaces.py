"""Learned values and actions over continuous observations, such as a position and a velocity."""

from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from mdpkit.errors import ModelError
from mdpkit.learning.runs.estimates import Estimates
from mdpkit.models.labels import Labels
from mdpkit.models.rows import Floats
from mdpkit.plot import cells, lines, planes, style
from mdpkit.plot.arrangement import Places
from mdpkit.plot.content import Choices, Content

#: Samples along each dimension, of the values and of the actions.
_FINE, _COARSE = 120, 70


def is_continuous(thing: Any) -> bool:
    """Whether this is a run, or a snapshot, over observations that cannot be listed."""
    return isinstance(thing, Estimates) and not thing.has_states


def is_bounded(run: Estimates) -> bool:
    """Whether the range of a run's observations is known."""
    return run.bounds is not None and bool(np.isfinite(run.bounds).all())


class Slice(NamedTuple):
    """One or two dimensions that vary over their ranges, through a point that fixes the rest."""

    point: Floats
    ranges: dict[int, cells.Limits]
    names: tuple[str, ...] = ()

    @staticmethod
    def of(run: Any, ranges: Any = None) -> "Slice":
        """Read `ranges`: for each dimension a (low, high), a fixed number, or None for all."""
        if not is_bounded(run) and (ranges is None or any(entry is None for entry in ranges)):
            raise ModelError(
                "The range of these observations is unknown. Pass ranges=, with a (low, high) "
                "for each of two dimensions and a fixed number for any other."
            )
        bounds = run.bounds if is_bounded(run) else ranges
        if ranges is None:
            ranges = [*bounds[:2], *bounds[2:].mean(axis=1)]
        if not hasattr(ranges, "__len__") or len(ranges) != len(bounds):
            raise ModelError(f"ranges needs an entry for each of the {len(bounds)} dimensions.")
        free = {
            k: cells.checked_limits(bounds[k] if entry is None else entry)
            for k, entry in enumerate(ranges)
            if not isinstance(entry, Real)
        }
        if len(free) not in (1, 2):
            raise ModelError("ranges must let one or two dimensions vary, and fix the others.")
        point = np.array([0.0 if k in free else x for k, x in enumerate(ranges)])
        return Slice(point, free, run.names)

    @property
    def size(self) -> style.Size:
        """A figure's size in inches."""
        return 5.6, (3.6, 4.2)[len(self.ranges) - 1]

    def points(self, count: int) -> Floats:
        """Return the middles of `count` cells along each free dimension; the first runs fastest."""
        sides = [np.linspace(*ends, 2 * count + 1)[1::2] for ends in self.ranges.values()]
        points = np.tile(self.point, (count ** len(sides), 1))
        for k, mesh in zip(self.ranges, np.meshgrid(*sides), strict=True):
            points[:, k] = mesh.ravel()
        return points

    def along(self, points: Floats) -> Places:
        """Return the places of points on a slice that is a line."""
        return Places(np.arange(len(points)), points[:, list(self.ranges)])

    def label(self, ax: Axes) -> dict[str, Any]:
        """Name the axes, and return the keywords that lay an image over them."""
        own = self.names or [f"[{k}]" for k in range(len(self.point))]
        names = ["observation" * (not self.names) + own[k] for k in self.ranges]
        if fixed := [
            f"{own[k]} = {x:z.3g}" for k, x in enumerate(self.point) if k not in self.ranges
        ]:
            names[0] += f", at {style.short(', '.join(fixed), 48)}"
        style.describe(ax, None, *names)
        extent = [end for ends in self.ranges.values() for end in ends]
        return {"extent": extent, "origin": "lower", "aspect": "auto"}


def _content(points: Floats, *more: Any) -> Content:
    return Content(Labels(range(len(points))), None, np.zeros(len(points), bool), *more)


def sampled(run: Any, view: Slice) -> Floats:
    """Return the learned values over a slice."""
    return np.asarray(run.values_at(view.points(_FINE)))


def draw_values(ax: Axes, run: Any, view: Slice, limits: Any, cmap: Any, colorbar: bool) -> None:
    """Draw the learned values over a slice."""
    values = sampled(run, view)
    if len(view.ranges) == 1:
        points = view.points(_FINE)
        lines.draw_values(ax, _content(points, values, "learned value"), view.along(points), limits)
        view.label(ax)
        return
    label = "learned value" if colorbar else None
    cells.paint(ax, values.reshape(_FINE, _FINE), limits, label, cmap, **view.label(ax))


def draw_actions(ax: Axes, run: Any, view: Slice) -> None:
    """Draw the likeliest action over a slice."""
    points = view.points(_COARSE)
    taken = [run.action(point) for point in points]
    labels = Labels(run.q(points[0]) if run.has_q else sorted(set(taken), key=str), "action")
    actions = np.array([labels.index(action) for action in taken])
    choices = Choices(labels, np.arange(len(taken)), actions, np.ones(len(taken)), "action")
    if len(view.ranges) == 1:
        lines.draw_actions(ax, _content(points, None, "", choices), view.along(points))
        view.label(ax)
        return
    colors = planes.action_colors(ax, choices)[actions.reshape(_COARSE, _COARSE)]
    ax.imshow(colors, interpolation="nearest", **view.label(ax))
    cells.unframe(ax)
