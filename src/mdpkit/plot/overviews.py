"""One figure that tells the most about a model or a result, in as many panels as that takes."""

import textwrap
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mdpkit.experiments.study import Study
from mdpkit.learning.runs.run import Run
from mdpkit.models.hidden.pomdp import POMDP
from mdpkit.models.mdp import MDP
from mdpkit.models.policies.policy import Policy
from mdpkit.models.product_labels import ProductLabels
from mdpkit.planning import (
    Distribution,
    Frontier,
    History,
    HorizonEvaluation,
    LimitedSolution,
    LotteryEvaluation,
    OneWaySensitivity,
    Plan,
    ProbabilisticSensitivity,
    RewardFit,
)
from mdpkit.plot import (
    beliefs,
    cells,
    diagrams,
    histories,
    lists,
    results,
    schedules,
    sensitivities,
    studies,
    style,
    surfaces,
    variables,
)
from mdpkit.plot.content import Content, content_of
from mdpkit.plot.frontiers import frontier
from mdpkit.plot.traces import trace
from mdpkit.plot.trajectories import trajectory
from mdpkit.pomdp import BeliefPolicy, POMDPPlan


class Panel(NamedTuple):
    """A function that draws when given ``ax=``, and the inches that it wants."""

    draw: Callable[..., Axes]
    size: style.Size


Rows = list[list[Panel]]
_CHART = (5.6, 3.6)


def _slices(content: Content, position: Any) -> list[tuple[dict[str, Any], style.Size]]:
    """Return each panel's keywords and size. A third variable with two values gets two panels."""
    shape = results.shape_of(content, position)
    size, view = _CHART if shape.size == style.CHART else shape.size, shape.places
    fixings: Any = content.chart.slices if content.chart and position is None else ()
    is_listed = shape.kind == "variables" and not isinstance(content.states, ProductLabels)
    if is_listed and len(view.others) == 1 and len(view.variables[view.others[0]]) == 2:
        fixings = [{view.others[0]: value} for value in view.variables[view.others[0]].tolist()]
    return [({"at": at}, size) for at in fixings] or [({"position": position}, size)]


def value_panels(result: Any, **look: Any) -> list[Panel]:
    """Return the panels for a result's values."""
    content = content_of(result)
    slices = _slices(content, look.get("position"))
    if len(slices) > 1 and content.values is not None:
        look = {"limits": cells.span(content.values[~content.terminal]), **look}
    return [Panel(partial(results.values, content, **look | own), size) for own, size in slices]


def action_panels(result: Any, position: Any = None) -> list[Panel]:
    """Return the panels for a result's actions: one for each slice, or variable of the actions."""
    content = content_of(result)
    is_product = isinstance(content.states, ProductLabels) and position is None
    names: list[Any] = variables.action_names(content)[: 3 * is_product] or [None]
    return [
        Panel(partial(results.policy, content, action=name, **own), size)
        for own, size in _slices(content, position)
        for name in names
    ]


def schedule_panel(result: Any) -> Panel | None:
    """Return the panel with a plan's actions at every step, if its states fit one axis."""
    if not isinstance(result, Plan) or schedules.kept_steps(result) < 2:
        return None
    shape = results.shape_of(content_of(result))
    if shape.kind == "line" or (shape.kind == "list" and len(result.values) <= lists.ROWS):
        height = max(shape.size[1] * (shape.kind == "list"), _CHART[1])
        return Panel(partial(schedules.draw, result), (6.2, height))
    return None


def state_panels(result: Any, **look: Any) -> list[Panel]:
    """Return panels for a result's values and actions and, on a grid, its latest steps."""
    if surfaces.is_continuous(result):
        size = surfaces.Slice.of(result, ranges := look.get("ranges")).size
        drawings = partial(results.values, **look), partial(results.policy, ranges=ranges)
        return [Panel(partial(draw, result), size) for draw in drawings]
    content = content_of(result)
    shape = results.shape_of(content, position := look.get("position"))
    if content.values is None:
        return action_panels(content, position)
    panels = value_panels(content, **look)
    if shape.kind == "grid":
        if hasattr(result, "trajectory"):
            panels.append(Panel(partial(trajectory, result), (shape.size[0] - 0.7, shape.size[1])))
    elif shape.kind != "list" or len(content.states) > lists.ROWS:
        panels += action_panels(content, position)
    return panels


def wrapped(panels: Sequence[Panel]) -> Rows:
    """Put panels side by side, or above each other if they are wide."""
    if len(panels) == 4 and panels[0].size[0] <= 7:
        return [list(panels[:2]), list(panels[2:])]
    wide = sum(panel.size[0] for panel in panels) > 14
    return [[panel] for panel in panels] if wide else [list(panels)]


def _study_rows(study: Any) -> Rows:
    metrics = [studies.usual_metric(study)]
    if not studies.predicts(study):
        scored = [name for name in ("loss", "regret") if name in study.metrics]
        metrics += scored[:1] or ["accumulated_reward"]
    if len(study.settings) >= 2 and study.summary(metrics[0])["learner"].nunique() == 1:
        return [[Panel(partial(studies.heatmap, study, m), (5.8, 4.2)) for m in metrics]]
    *others, last = (partial(studies.curves, study, metric) for metric in metrics)
    return [[*(Panel(partial(x, key=False), (5.0, 4.0)) for x in others), Panel(last, (7.2, 4.0))]]


def sensitivity_rows(found: Any) -> Rows:
    """Return the panels for a sensitivity analysis."""
    if isinstance(found, ProbabilisticSensitivity):
        size = 5.6, max(3.4, sensitivities.height_for(len(found.policy)))
        drawings = sensitivities.chances, sensitivities.value_draws
        return [[Panel(partial(draw, found), size) for draw in drawings]]
    names = found.ranked()
    curves = [Panel(partial(sensitivities.value_curve, found, x), (4.2, 3.4)) for x in names[:3]]
    size = 7.0, sensitivities.height_for(len(names))
    if len(names) == 1:
        return [[curves[0]._replace(size=style.CHART)]]
    return [[Panel(partial(sensitivities.tornado, found), size)], curves]


def _rows_of(thing: Any) -> Rows:
    if isinstance(thing, OneWaySensitivity | ProbabilisticSensitivity):
        return sensitivity_rows(thing)
    if isinstance(thing, RewardFit):
        return _rows_of(thing.solution)
    if isinstance(thing, Frontier):
        return [[Panel(partial(frontier, thing), (7.0, 4.2))]]
    if isinstance(thing, LimitedSolution):
        return _rows_of(thing.evaluation)
    if isinstance(thing, LotteryEvaluation):
        return [row for part in thing.parts for row in _rows_of(part)]
    if isinstance(thing, HorizonEvaluation) and thing.mdp.start is not None:
        return wrapped([state_panels(thing)[0], Panel(partial(trace, thing), (6.6, 3.6))])
    if isinstance(thing, MDP | POMDP):
        mdp = thing.mdp if isinstance(thing, POMDP) else thing
        return [[Panel(partial(diagrams.model, mdp), diagrams.shape_of_model(mdp).size)]]
    if isinstance(thing, Distribution) and isinstance(states := thing.mdp.states, ProductLabels):
        marginals = (partial(variables.distribution, thing, x=x) for x in [*states.variables][:4])
        return wrapped([Panel(draw, _CHART) for draw in marginals])
    if isinstance(thing, BeliefPolicy):
        charts: list[Any] = [beliefs.belief_values]
        charts += [beliefs.bounds] * isinstance(thing, POMDPPlan)
        return [[Panel(partial(draw, thing), (6.2, 3.8)) for draw in charts]]
    if isinstance(thing, Study):
        return _study_rows(thing)
    if isinstance(thing, Run):
        metrics = studies.usual_metric(thing), "accumulated_reward"
        rewards = [Panel(partial(studies.curves, thing, m), (4.6, 3.0)) for m in metrics]
        drawable = thing.has_states or surfaces.is_bounded(thing)
        return [*(wrapped(state_panels(thing)) if drawable else []), rewards]
    rows = wrapped(state_panels(thing[-1] if isinstance(thing, History) else thing))
    if schedule := schedule_panel(thing):
        return [[rows[0][0], schedule]]
    if isinstance(getattr(thing, "history", thing), History):
        drawings = histories.sweeps, histories.convergence
        rows.append([Panel(partial(draw, thing), (6.0, 3.6)) for draw in drawings])
    return rows


def headline(thing: Any) -> str | None:
    """Return the first line of how a result prints."""
    if isinstance(thing, Policy):
        return None
    return thing.headline() if hasattr(thing, "headline") else repr(thing).partition("\n")[0]


def _wrap(title: str, inches: float) -> str:
    return textwrap.fill(title, int(11.5 * inches), max_lines=3)


def compose(rows: Rows, title: str | None, new: Callable[..., Figure] = Figure) -> Figure:
    """Draw rows of panels under a title, in a figure that `new` makes."""
    width = max(sum(panel.size[0] for panel in row) for row in rows)
    heights = [max(panel.size[1] for panel in row) for row in rows]
    lines = _wrap(title or "", width).splitlines()
    figure = new(
        figsize=(width, sum(heights) + 0.24 * len(lines)), layout=style.spacing(len(rows) == 1)
    )
    if lines:
        figure.suptitle("\n".join(lines), fontsize=11, **style.LITERAL)
    parts: Any = [figure]
    if len(rows) > 1:
        parts = figure.subfigures(len(rows), height_ratios=heights)
    for part, row in zip(parts, rows, strict=True):
        places = part.subplots(1, len(row), squeeze=False)[0]
        for panel, ax in zip(row, places, strict=True):
            panel.draw(ax=ax)
    return figure


def compose_like(pattern: Figure, rows: Rows, title: str) -> Figure:
    """Draw panels exactly where those of another figure are, which also spares the layout."""
    figure = Figure((pattern.get_figwidth(), pattern.get_figheight()))
    figure.set_layout_engine("none")
    top = 1 - 0.08 / figure.get_figheight()
    figure.suptitle(_wrap(title, figure.get_figwidth()), y=top, fontsize=11, **style.LITERAL)
    for panel, ax in zip((panel for row in rows for panel in row), pattern.axes, strict=True):
        box = ax.get_window_extent().transformed(pattern.transFigure.inverted())
        panel.draw(ax=figure.add_axes(box.bounds))
    return figure


def figure_of(thing: Any, title: str | None, new: Callable[..., Figure] = Figure) -> Figure:
    """Return the overview of something, in a figure that `new` makes."""
    return compose(_rows_of(thing), headline(thing) if title is None else title, new)


def overview(thing: Any, *, title: str | None = None) -> Figure:
    """Draw the panels that suit a model or a result, in a new figure. ``--plot`` saves this.

    Parameters
    ----------
    thing : model, solution, evaluation, history, run or study
    title : str, optional
        By default, the line that the result prints first.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import mdpkit as mk
    >>> [ax.get_ylabel() for ax in mk.plot.overview(mk.solve(mk.problems.forest())).axes]
    ['value', 'best action']
    """
    from matplotlib import pyplot

    return figure_of(thing, title, pyplot.figure)
