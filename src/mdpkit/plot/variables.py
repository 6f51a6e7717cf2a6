"""States that are made of named variables: a line or a plane, with the others fixed or averaged."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.patches import Patch

from mdpkit.errors import ModelError
from mdpkit.models.labels import Labels, name_some
from mdpkit.models.product_labels import ProductLabels
from mdpkit.models.rows import Floats, Ints
from mdpkit.models.variables import variables_of
from mdpkit.planning import Distribution
from mdpkit.plot import cells, lines, style
from mdpkit.plot.arrangement import Places, as_numbers, axis_name, common_variables, numbers_of
from mdpkit.plot.content import Content, of_model

PLANE: style.Size = (6.4, 4.6)

#: The most curves for the values of `by`.
_CURVES = 5


def _place(states: Labels, names: list[str], name: str, value: Any) -> int:
    """Return which of a variable's values is meant, or raise."""
    if isinstance(states, ProductLabels):
        return states.checked_place(name, value)
    if name not in names:
        raise ModelError(f"There is no state variable {name!r}. They are {name_some(names, 30)}.")
    if value not in (values := variables_of(states).variables[name].tolist()):
        raise ModelError(f"The variable {name} has no value {value!r}, only {name_some(values)}.")
    return int(values.index(value))


class View(NamedTuple):
    """Which variables run across and up, or from curve to curve, and the places of fixed ones."""

    states: Labels
    variables: dict[str, Any]
    x: str
    second: str | None
    is_plane: bool
    fixed: dict[str, int]
    #: For averaging over the other variables; equal if None.
    weights: Floats | None

    @staticmethod
    def of(
        content: Content,
        x: str | None = None,
        y: str | None = None,
        by: str | None = None,
        at: Mapping[str, Any] | None = None,
        weights: Distribution | None = None,
    ) -> "View":
        """Check a choice of variables. By default two are drawn, those with few values last."""
        states, every = content.states, variables_of(content.states).variables
        is_product = isinstance(states, ProductLabels)
        names = [*every] if is_product else common_variables(content)
        if not is_product and not states.fields and len(names) < 2 and names in ([], ["state"]):
            raise ModelError(
                "x, y, by and at name the variables of a FactoredMDP or of named states, and this "
                "has none. See MDP.named."
            )
        if content.chart and not (x or y or by):
            at = content.chart.slices[0] if at is None and content.chart.slices else at
            x, y = (None if k in (at or {}) else k for k in (content.chart.x, content.chart.y))
            x, y = (x, y) if x else (y, None)
        fixed = {name: _place(states, [*every], name, value) for name, value in (at or {}).items()}
        named = [name for name in (x, y, by) if name is not None]
        for name in (name for name in named if name not in every):
            _place(states, [*every], name, None)
        free = [name for name in names if name not in [*fixed, *named]]
        if not is_product:
            widest = sorted(free, key=lambda name: -len(every[name]))
            free = (
                widest
                if len(free) == 2 and len(every[widest[1]]) <= _CURVES
                else sorted(free, key=lambda name: name not in widest[:2])
            )
        elif sum(len(every[name]) > _CURVES for name in free) > 1:
            free.sort(key=lambda name: len(every[name]) <= _CURVES)
        if (y and by) or len({*named, *fixed}) < len(named) + len(fixed) or not (x or free):
            raise ModelError(
                "Give one variable as x, at most one other as y or by, and fix only others."
            )
        if not named and len(free) > 1:
            y, by = (free[1], None) if len(every[free[1]]) > _CURVES else (None, free[1])
        if weights is not None and not (
            isinstance(weights, Distribution) and weights.mdp.states == states
        ):
            raise ModelError(
                "weights must be a distribution over these states, from long_run_distribution."
            )
        shares = None if weights is None else weights.probabilities
        cells_needed = np.prod([len(every[k]) for k in (x or free[0], y or by) if k])
        if cells_needed > max(len(states), 10**7):
            raise ModelError("These two variables have too many pairs of values to draw.")
        variables = {name: every[name] for name in [*names, *named, *fixed]}
        return View(states, variables, x or free[0], y or by, y is not None, fixed, shares)

    @property
    def size(self) -> style.Size:
        """The inches for a figure."""
        return PLANE if self.is_plane else style.CHART

    @property
    def others(self) -> list[str]:
        """The variables that are averaged."""
        return [x for x in self.variables if x not in (self.x, self.second, *self.fixed)]

    def _kept(self) -> Ints:
        """Return the states that have the drawn variables, and the fixed values."""
        known, kept = variables_of(self.states), np.arange(len(self.states))
        for name in filter(None, (self.x, self.second, *self.fixed)):
            places = known.places(name, kept)
            kept = kept[places == self.fixed[name] if name in self.fixed else places >= 0]
        return kept

    def places(self) -> Places | None:
        """Return the states' own places, if they are listed and each has one in a plane."""
        if isinstance(self.states, ProductLabels) or self.others or not self.is_plane:
            return None
        kept, shown = self._kept(), (self.x, str(self.second))
        points = np.column_stack([numbers_of(self.states, name)[kept] for name in shown])
        if not len(kept) or np.isnan(points).any():
            return None
        return Places(kept, points, (self.x_label(""), axis_name(shown[1])))

    def summed(self, numbers: Floats) -> Floats:
        """Return a table with a row for each x and a column for each value of the second."""
        if not isinstance(self.states, ProductLabels):
            kept, drawn = self._kept(), [name for name in (self.x, self.second) if name]
            shape = [len(self.variables[name]) for name in drawn]
            places = [variables_of(self.states).places(name, kept) for name in drawn]
            sums = np.bincount(np.ravel_multi_index(places, shape), numbers[kept], np.prod(shape))
            return sums.astype(float).reshape(shape[0], -1)
        names = [name for name in self.states.variables if name not in self.fixed]
        at = tuple(self.fixed.get(name, slice(None)) for name in self.states.variables)
        shown = [names.index(name) for name in (self.x, self.second) if name]
        table = np.moveaxis(numbers.reshape(self.states.shape)[at], shown, range(len(shown)))
        return np.asarray(table.reshape(*(*table.shape[: len(shown)], 1)[:2], -1).sum(axis=2))

    def averaged(self, numbers: Floats) -> Floats:
        """Return such a table of means, which leave out NaN."""
        weights = ~np.isnan(numbers) * (1.0 if self.weights is None else self.weights)
        with np.errstate(invalid="ignore"):
            return self.summed(np.where(weights > 0, numbers * weights, 0)) / self.summed(weights)

    def x_label(self, verb: str) -> str:
        """Name the first axis, and say what became of the variables that are not drawn."""
        parts = []
        for name, place in self.fixed.items():
            value = self.variables[name].tolist()[place]
            if isinstance(value, bool):
                parts.append(f"{'with' if value else 'without'} {name}")
            else:
                parts.append(f"{name} = {style.short(value)}")
        parts += [f"{verb} over {', '.join(self.others)}"] * bool(self.others)
        return axis_name(self.x) + f"\n({style.short(', '.join(parts), 70)})" * bool(parts)


def _axis(axis: Axis, values: Any) -> tuple[Floats, Any]:
    """Set an axis up for a variable; return its rising coordinates, and the values' order."""
    if values.dtype.kind in "bUO":
        stride = len(values) // 30 + 1
        style.name_ticks(axis, range(0, len(values), stride), values[::stride].tolist())
        return np.arange(len(values), dtype=float), slice(None)
    lines.number_axis(axis, values)
    return np.sort(values).astype(float), np.argsort(values)


def _curves(ax: Axes, view: View, table: Floats, key: bool, **look: Any) -> None:
    x, order = _axis(ax.xaxis, view.variables[view.x])
    shown = np.unique(np.linspace(0, table.shape[1] - 1, _CURVES).round().astype(int))
    colors = (
        colormaps[style.SCALE](np.linspace(0, 0.85, len(shown))) if view.second else [style.BLUE]
    )
    look = {"marker": "o" if len(x) <= 30 else "", "markersize": 4, "linewidth": 1.6, **look}
    table = np.where(np.isfinite(table), table, np.nan)[order]
    drawn = [
        ax.plot(x, table[:, k], color=c, **look)[0] for k, c in zip(shown, colors, strict=True)
    ]
    if view.second and key:
        values = view.variables[view.second][shown].tolist()
        texts = [f"{x:z.3g}" if isinstance(x, float) else x for x in values]
        style.legend(ax, drawn, texts if len({*texts}) == len(texts) else values, title=view.second)
    style.tidy(ax)


def _plane(ax: Axes, view: View, table: Floats, cmap: Any, limits: Any) -> Any:
    assert view.second is not None
    x, across = _axis(ax.xaxis, view.variables[view.x])
    y, up = _axis(ax.yaxis, view.variables[view.second])
    colors = np.ma.masked_invalid(table[across][:, up].T)
    cells.unframe(ax)
    look: Any = {"cmap": cmap or style.SCALE, "norm": Normalize(*limits), "rasterized": True}
    return ax.pcolormesh(x, y, colors, shading="nearest", **look)


def _label(ax: Axes, view: View, name: str, verb: str) -> None:
    style.describe(
        ax, x=view.x_label(verb), y=axis_name(str(view.second)) if view.is_plane else name
    )


def draw_numbers(
    ax: Axes, view: View, table: Floats, name: str, verb: str = "averaged", **look: Any
) -> None:
    """Draw a table of a view. `look` may hold ``limits``, ``cmap``, ``colorbar`` and ``key``."""
    limits = None if look.get("limits") is None else cells.checked_limits(look["limits"])
    if view.is_plane:
        mesh = _plane(
            ax, view, table, look.get("cmap"), limits or cells.span(table[np.isfinite(table)])
        )
        if look.get("colorbar", True):
            bar = style.colorbar(ax, mesh, name)
            lines.number_axis(bar.ax.yaxis, table[np.isfinite(table)])
    else:
        _curves(ax, view, table, look.get("key", True))
        lines.number_axis(ax.yaxis, table[np.isfinite(table)])
        ax.set_ylim(limits)
    _label(ax, view, name, verb)


def action_names(content: Content) -> list[str]:
    """Return the action variables, if there are any."""
    assert content.choices is not None
    return list(getattr(content.choices.labels, "variables", []))


def draw_actions(ax: Axes, view: View, content: Content, action: str | None, key: bool) -> None:
    """Draw one variable of each state's likeliest action: its mean, or its commonest value."""
    choices = content.choices
    assert choices is not None
    likeliest, labels = choices.weights == 1, choices.labels
    states, firsts = np.unique(choices.states[likeliest], return_index=True)
    codes, name = choices.actions[likeliest][firsts], choices.title
    if isinstance(labels, ProductLabels):
        name = action or next(iter(labels.variables))
        codes, labels = labels.places(name, codes), Labels(labels.variables[name])
    chosen = np.full(len(content.states), np.nan)
    amounts = None if isinstance(labels[0], str | bool) else as_numbers(labels)
    is_either_or = len(labels) == 2 and view.is_plane and not view.others
    if amounts is not None and not is_either_or:
        chosen[states] = amounts[codes]
        return draw_numbers(ax, view, view.averaged(chosen), name, key=key)
    chosen[states], used = codes, np.unique(codes)
    shares = np.array(
        [view.averaged(np.where(np.isnan(chosen), np.nan, chosen == k)) for k in used]
    )
    table = np.where(np.isnan(shares[0]), np.nan, shares.argmax(axis=0))
    if view.is_plane:
        colors = [style.PALETTE[k % len(style.PALETTE)] for k in range(len(used))]
        _plane(ax, view, table, ListedColormap(colors), (-0.5, len(used) - 0.5))
        if key:
            style.legend(ax, [Patch(facecolor=c) for c in colors], labels.take(used), title=name)
    else:
        _curves(ax, view, table, key, drawstyle="steps-mid")
        style.name_ticks(ax.yaxis, range(len(used)), labels.take(used))
    return _label(ax, view, name, "commonest")


def distribution(
    result: Distribution,
    *,
    x: str | None = None,
    y: str | None = None,
    by: str | None = None,
    at: Mapping[str, Any] | None = None,
    ax: Axes | None = None,
    title: str | None = None,
) -> Axes:
    """Draw the probability of each value of one or two variables of the states.

    Parameters
    ----------
    result : Distribution
        From `long_run_distribution` or `ending_chances`.
    x, y, by, at, ax, title
        See `values`. The probabilities are summed over the other variables.

    Returns
    -------
    matplotlib.axes.Axes
    """
    if not isinstance(result, Distribution):
        raise ModelError(f"This draws a long_run_distribution, not a {type(result).__name__}.")
    view = View.of(of_model(result.mdp), x, y, by, at)
    ax = style.axes(ax, view.size)
    draw_numbers(ax, view, view.summed(result.probabilities), "probability", "summed")
    style.describe(ax, title)
    return ax
