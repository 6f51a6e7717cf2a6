"""Plots of a plan for a POMDP: its value over beliefs, and its bounds over time."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, to_rgb
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.tri import Triangulation

from mdpkit.errors import ModelError
from mdpkit.models.rows import Floats, Ints
from mdpkit.plot import style
from mdpkit.pomdp.plan import POMDPPlan
from mdpkit.pomdp.policy import BeliefPolicy

_TRIANGLE = np.array([[0, 0], [1, 0], [0.5, 0.75**0.5]])


def belief_values(
    policy: BeliefPolicy, between: Any = None, *, ax: Axes | None = None, title: str | None = None
) -> Axes:
    """Draw the value and the action over a line or a triangle of beliefs.

    Parameters
    ----------
    policy : POMDPPlan or BeliefPolicy
    between : sequence of two or three states or beliefs, optional
        The ends of the line, or the corners of the triangle. By default, all the states if there
        are two or three. With more, the line runs through the start, from the belief that the
        likeliest state is ruled out to the belief that it is certain.
    ax : Axes, optional
    title : str, optional

    Examples
    --------
    >>> import mdpkit as mk
    >>> belief_values(mk.solve_pomdp(mk.problems.tiger())).get_xlabel()
    'probability of tiger-right'
    """
    if not isinstance(policy, BeliefPolicy):
        raise ModelError(f"Expected a plan from solve_pomdp, not a {type(policy).__name__}.")
    corners, names = _corners(policy, between)
    if len(corners) == 3:
        ax = _triangle(policy, corners, names, style.axes(ax, (6.4, 4.6)))
    else:
        ax = _line(policy, corners, names, style.axes(ax))
    style.describe(ax, title)
    return ax


def _corners(policy: BeliefPolicy, between: Any) -> tuple[Floats, list[Any]]:
    """Return the corners' beliefs, and the label of each that is sure of its state."""
    pomdp, start = policy.pomdp, policy.pomdp.start
    live = np.flatnonzero(~pomdp.mdp.is_terminal)
    if between is None and len(live) in (2, 3):
        between = [{pomdp.states[int(state)]: 1} for state in live]
    elif between is None:
        likeliest = int(start.argmax())
        rest = np.where(np.arange(len(start)) == likeliest, 0, start if start.max() < 1 else 1)
        between = [rest / rest.sum() if rest.any() else start, {pomdp.states[likeliest]: 1}]
    if isinstance(between, str) or not hasattr(between, "__len__") or len(between) not in (2, 3):
        raise ModelError(f"between must be two or three states or beliefs, not {between!r}.")
    corners = np.array([pomdp.belief(corner) for corner in between])
    return corners, [
        style.short(pomdp.states[int(row.argmax())]) if row.max() == 1 else None for row in corners
    ]


def _evaluate(policy: BeliefPolicy, mixtures: Floats, corners: Floats) -> tuple[Floats, Ints]:
    pieces = np.array_split(mixtures, 1 + len(mixtures) * corners.shape[1] // 2**22)
    values, actions = zip(*(policy.best(piece @ corners) for piece in pieces), strict=True)
    return np.concatenate(values), np.concatenate(actions)


def _colors(actions: Ints) -> dict[int, str]:
    # Black is left for the start and the contours.
    palette = [color for color in style.PALETTE if color != "#000000"]
    return {a: palette[k % len(palette)] for k, a in enumerate(np.unique(actions).tolist())}


def _start_among(policy: BeliefPolicy, corners: Floats) -> Floats | None:
    """Return the weights that mix the corners into the start, if there are any."""
    weights = np.linalg.lstsq(corners.T, policy.pomdp.start)[0]
    fits = weights.min() > -1e-9 and np.allclose(weights @ corners, policy.pomdp.start, atol=1e-9)
    return np.asarray(weights, float) if fits else None


def _quantity(policy: BeliefPolicy) -> str:
    return "cost" if policy.pomdp.minimize else "value"


def _line(policy: BeliefPolicy, corners: Floats, names: list[Any], ax: Axes) -> Axes:
    shares = np.linspace(0, 1, 801)
    values, actions = _evaluate(policy, np.column_stack([1 - shares, shares]), corners)
    handles, labels = [], []
    for action, color in _colors(actions).items():
        # Each stretch reaches to the first point of the next, so that the curve has no holes.
        shown = (actions == action) | np.append(False, actions[:-1] == action)
        handles += ax.plot(shares, np.where(shown, values, np.nan), color=color, linewidth=2.4)
        labels.append(policy.pomdp.actions[action])
    if (start := _start_among(policy, corners)) is not None:
        handles += ax.plot(start[1], policy.value(), "o", color=style.INK, clip_on=False)
        labels.append("start")
    exclusive = names[1] is not None and not corners[0] @ corners[1]
    across = f"probability of {names[1]}" if exclusive else "weight of the second belief"
    ax.set_xlim(0, 1)
    style.describe(ax, f"{_quantity(policy).title()} over beliefs", across, _quantity(policy))
    style.tidy(ax)
    style.legend(ax, handles, labels)
    return ax


def _triangle(policy: BeliefPolicy, corners: Floats, names: list[Any], ax: Axes) -> Axes:
    side = 150
    mixtures = np.array(
        [(side - j - k, j, k) for j in range(side + 1) for k in range(side + 1 - j)]
    )
    values, actions = _evaluate(policy, mixtures / side, corners)
    colors, (x, y) = _colors(actions), (mixtures / side @ _TRIANGLE).T
    mesh = Triangulation(x, y)
    ranks = np.median(np.searchsorted(list(colors), actions)[mesh.triangles], axis=1)
    tints = ListedColormap([0.55 * np.array(to_rgb(color)) + 0.45 for color in colors.values()])
    ax.tripcolor(
        mesh, facecolors=ranks, cmap=tints, vmin=-0.5, vmax=len(colors) - 0.5, rasterized=True
    )
    handles: list[Any] = [Patch(color=tints(rank)) for rank in range(len(colors))]
    labels = [policy.pomdp.actions[action] for action in colors]
    if np.ptp(values) > 1e-9 * np.abs(values).max():
        lines: Any = {"colors": style.INK, "linewidths": 0.6, "linestyles": "solid"}
        ax.clabel(ax.tricontour(mesh, values, levels=6, **lines), fontsize=8)
        handles.append(Line2D([], [], color=style.INK, linewidth=0.6))
        labels.append(_quantity(policy))
    if (start := _start_among(policy, corners)) is not None:
        handles += ax.plot(*(start @ _TRIANGLE), "o", color=style.INK, clip_on=False)
        labels.append("start")
    for number, ((across, up), name) in enumerate(zip(_TRIANGLE, names, strict=True), 1):
        place: Any = {
            "ha": ("left", "right", "center")[number - 1],
            "va": "bottom" if up else "top",
        }
        ax.text(
            across,
            up + (0.02 if up else -0.02),
            name or f"belief {number}",
            **place,
            **style.LITERAL,
        )
    ax.set(aspect="equal", xlim=(0, 1), ylim=(-0.08, 0.95))
    ax.set_axis_off()
    style.describe(ax, f"Action and {_quantity(policy)} over beliefs")
    style.legend(ax, handles, labels)
    return ax


def bounds(plan: POMDPPlan, *, ax: Axes | None = None, title: str | None = None) -> Axes:
    """Draw the lower and upper bounds at the start, against the time that the search had taken.

    Examples
    --------
    >>> import mdpkit as mk
    >>> bounds(mk.solve_pomdp(mk.problems.tiger())).get_ylabel()
    'best value from the start'
    """
    if not isinstance(plan, POMDPPlan):
        raise ModelError(f"Expected a plan from solve_pomdp, not a {type(plan).__name__}.")
    ax, (seconds, lower, upper) = style.axes(ax), plan.history.T
    ax.fill_between(seconds, lower, upper, step="post", color=style.FAINT, alpha=0.6, linewidth=0)
    ends: Any = {"where": "post", "marker": "o", "markersize": 4, "markevery": [-1]}
    handles = ax.step(seconds, upper, color=style.VERMILION, **ends)
    handles += ax.step(seconds, lower, color=style.BLUE, **ends)
    if seconds[-1] > 30 * seconds[0]:
        ax.set_xscale("log")
    low, high = plan.bound_texts()
    title = "Bounds over time" if title is None else title
    style.describe(ax, title, "seconds", f"best {_quantity(plan)} from the start")
    style.tidy(ax)
    style.legend(ax, handles, [f"upper, {high}", f"lower, {low}"])
    return ax
