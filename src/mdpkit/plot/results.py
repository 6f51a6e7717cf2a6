"""Values and policies, drawn in the way that suits the model's states."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from matplotlib.axes import Axes

from mdpkit.errors import ModelError
from mdpkit.models.mdp import MDP
from mdpkit.models.product_labels import ProductLabels
from mdpkit.plot import boards, grids, lines, lists, planes, style, surfaces, tracks, variables
from mdpkit.plot.arrangement import ROWS, Position, common_variables, places_of
from mdpkit.plot.content import Content, content_of


class Shape(NamedTuple):
    """How states are arranged ("grid", "track", "line", "plane", "list" or "variables")."""

    kind: str
    size: style.Size
    places: Any = None


def _by_variables(content: Content, *named: Any) -> Shape:
    view, chart = variables.View.of(content, *named), content.chart
    if (places := view.places()) is None:
        return Shape("variables", view.size, view)
    if chart is None or (view.x, view.second) != (chart.x, chart.y):
        return Shape("plane", planes.SIZE, places)
    if chart.track:
        return Shape("track", tracks.figure_size(chart), places)
    return Shape("plane", planes.SMALL, places._replace(ticks=chart.ticks))


def shape_of(content: Content, position: Position | None = None, *named: Any) -> Shape:
    """Choose the picture for some states. `named` are the further arguments of `View.of`."""
    is_named = any(argument is not None for argument in named)
    if is_named and position is not None:
        raise ModelError("Give either position or the names of variables, not both.")
    is_charted = content.chart is not None or isinstance(content.states, ProductLabels)
    if is_named or (position is None and is_charted):
        return _by_variables(content, *named)
    if content.layout is not None and position is None:
        return Shape("grid", boards.figure_size(content.layout))
    if (places := places_of(content, position)) is None:
        if len(content.states) > ROWS and len(common_variables(content)) > 1:
            with suppress(ModelError):
                return _by_variables(content)
        return Shape("list", lists.figure_size(content))
    if places.coordinates.shape[1] == 1:
        return Shape("line", style.CHART, places)
    return Shape("plane", planes.SIZE, places)


def values(
    result: Any,
    *,
    ax: Axes | None = None,
    limits: tuple[float, float] | None = None,
    numbers: bool | None = None,
    decimals: int | None = None,
    actions: bool = True,
    colorbar: bool = True,
    key: bool = True,
    cmap: Any = None,
    title: str | None = None,
    position: Position | None = None,
    ranges: Any = None,
    x: str | None = None,
    y: str | None = None,
    by: str | None = None,
    at: Mapping[str, Any] | None = None,
    weights: Any = None,
    model: MDP | None = None,
    policy: Any = None,
) -> Axes:
    """Draw the value of every state.

    A grid becomes a colour map with numbers and an arrow for every optimal action. States that are
    numbers give a curve, and pairs of numbers a colour map, as do continuous observations.
    Any others get a bar each or, if there
    are more than 40, are shown in order of value. Where a grid has no room for all its numbers and
    arrows, zooming in (or ``ax.set_xlim`` and ``ax.set_ylim``) brings them out.

    Parameters
    ----------
    result : solution, evaluation, run, snapshot or array
        An array, which needs `model`, holds a value for each state or is a table of Q(s, a); a
        Series or a data frame is read by its labels. Of
        a finite-horizon plan the first step is drawn; pass ``plan.at(step)`` for another. Of an
        average-reward result it is the bias, unless the gain differs between states.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default, in a new figure.
    limits : (float, float), optional
        The range of the colours, or of the axis of values.
    numbers : bool, optional
        Whether to write values in their cells; by default, if they can be read.
    decimals : int, optional
    actions, colorbar, key : bool
        Whether to draw the actions, the colour bar, and the key to a grid's signs.
    cmap : str or matplotlib.colors.Colormap, optional
    title : str, optional
    position : callable, optional
        Gives a state's place on a line (a number) or a plane (a pair), or None to leave it out.
    ranges : sequence, optional
        For a run over continuous observations, an entry for each dimension: (low, high), None for
        all of it, or a number that fixes it. By default the first two vary, and any others are
        fixed in the middle.
    x, y, by : str, optional
        For states with named variables: the one that runs across, and one that runs up a plane or
        from curve to curve. By default they are the first two that have many values.
    at : dict, optional
        Values at which to fix other variables. The rest are averaged.
    weights : Distribution, optional
        The weights for that average, such as a `long_run_distribution`; by default equal.
    model : MDP, optional
        The model that an array belongs to.
    policy : Policy, mapping or sequence, optional
        The actions to draw instead of the result's. A likelier one has a larger arrow.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import mdpkit as mk
    >>> ax = mk.plot.values(mk.solve(mk.problems.beam_grid()), limits=(-10, 30))
    >>> ax.images[0].get_clim()
    (-10.0, 30.0)
    """
    if surfaces.is_continuous(result):
        view = surfaces.Slice.of(result, ranges)
        ax = style.axes(ax, view.size)
        surfaces.draw_values(ax, result, view, limits, cmap, colorbar)
        style.describe(ax, title)
        return ax
    content = content_of(result, model, policy)
    if content.values is None:
        raise ModelError("A policy has no values. Plot mk.evaluate(model, policy) instead.")
    if not actions:
        content = replace(content, choices=None)
    shape = shape_of(content, position, x, y, by, at, weights)
    ax = style.axes(ax, shape.size)
    look: dict[str, Any] = {"limits": limits, "numbers": numbers, "decimals": decimals}
    look |= {"cmap": cmap, "colorbar": colorbar}
    match shape.kind:
        case "grid":
            grids.draw(ax, content, key=key, **look)
        case "track":
            tracks.draw_values(ax, content, shape.places, **look)
        case "variables":
            table = shape.places.averaged(content.values)
            variables.draw_numbers(ax, shape.places, table, content.name, key=key, **look)
        case "plane":
            planes.draw_values(ax, content, shape.places, **look)
        case "line":
            lines.draw_values(ax, content, shape.places, limits, key)
        case _:
            lists.draw_values(ax, content, limits, decimals)
    style.describe(ax, title)
    return ax


def policy(
    result: Any,
    *,
    ax: Axes | None = None,
    key: bool = True,
    title: str | None = None,
    position: Position | None = None,
    ranges: Any = None,
    x: str | None = None,
    y: str | None = None,
    by: str | None = None,
    at: Mapping[str, Any] | None = None,
    weights: Any = None,
    action: str | None = None,
) -> Axes:
    """Draw every optimal action of a solution, or the actions of a policy.

    They are arrows on a grid, dots over a line of states, and colours over a plane, where a tie
    splits its cell. On a racetrack they are the likeliest laps. Of more than 40 other states, it
    shows in how many each action is chosen.

    Parameters
    ----------
    result : solution, evaluation, run, snapshot or Policy
    ax, key, title, position, ranges, x, y, by, at, weights
        See `values`.
    action : str, optional
        The action variable of a factored model to draw; by default the first.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import mdpkit as mk
    >>> mk.plot.policy(mk.solve(mk.problems.forest())).get_ylabel()
    'best action'
    """
    if surfaces.is_continuous(result):
        view = surfaces.Slice.of(result, ranges)
        ax = style.axes(ax, view.size)
        surfaces.draw_actions(ax, result, view)
        style.describe(ax, title)
        return ax
    content = content_of(result)
    if action is not None and action not in (names := variables.action_names(content)):
        raise ModelError(f"There is no action variable {action!r}, only {names}.")
    shape = shape_of(content, position, x, y, by, at, weights)
    ax = style.axes(ax, shape.size)
    match shape.kind:
        case "grid":
            grids.draw(ax, replace(content, values=None), key=key)
        case "track":
            tracks.draw_paths(ax, content, key)
        case "variables":
            variables.draw_actions(ax, shape.places, content, action, key)
        case "plane":
            planes.draw_actions(ax, content, shape.places)
        case "line":
            lines.draw_actions(ax, content, shape.places)
        case _:
            lists.draw_actions(ax, content)
    style.describe(ax, title)
    return ax
