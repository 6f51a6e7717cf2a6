"""What `sensitivity` found: a tornado, a value along a range, and the chances of being best."""

from collections import Counter
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from mdpkit.errors import ModelError
from mdpkit.planning import OneWaySensitivity, ProbabilisticSensitivity
from mdpkit.plot import style

#: The most states that get a bar each, and the most actions that get a colour.
_STATES, _ACTIONS = 20, 7


def _check(result: Any, kind: type, over: str) -> str:
    """Raise unless a result is of a kind; return what its values are called."""
    if not isinstance(result, kind):
        raise ModelError(f"This draws a sensitivity over {over}, not a {type(result).__name__}.")
    found: Any = result
    return f"{'least cost' if found.mdp.minimize else 'best value'} {found._where}"


def height_for(rows: int) -> float:
    """Return the inches that suit some bars."""
    return max(2.6, 1.3 + 0.3 * min(rows, _STATES))


def tornado(result: OneWaySensitivity, *, ax: Axes | None = None, title: str | None = None) -> Axes:
    """Draw how far the best value moves below and above each input's base, the widest on top.

    Examples
    --------
    >>> import mdpkit as mk
    >>> tornado(mk.sensitivity(mk.problems.forest, {"fire": (0.02, 0.3)})).get_xlabel()
    'best value at the start'
    """
    label, names = _check(result, OneWaySensitivity, "ranges"), result.ranked()
    ax, base, ticks = style.axes(ax, (6.4, height_for(len(names)))), result.start_value, []
    ax.use_sticky_edges = False
    for row, name in enumerate(names):
        (settings, values), own = result.curves[name], result.settings[name]
        sides = (settings <= own, style.BLUE, -0.16), (settings >= own, style.ORANGE, 0.16)
        for side, color, shift in sides:
            if len(reached := values[side & np.isfinite(values)]):
                ax.barh(row + shift, np.ptp(reached), 0.32, reached.min(), color=color)
        ticks.append(f"{style.short(name, 20)}: {settings[0]:.4g} to {settings[-1]:.4g}")
    line = ax.axvline(base, color=style.INK, lw=1)
    style.name_ticks(ax.yaxis, range(len(names)), ticks, 48)
    ax.set_ylim(len(names) - 0.4, -0.6)
    keys = [Patch(color=style.BLUE), line, Patch(color=style.ORANGE)]
    style.legend(ax, keys, ["input lower", "base", "input higher"], below=0.5)
    style.describe(ax, title, x=style.short(label, 60))
    style.tidy(ax, "x")
    return ax


def value_curve(
    result: OneWaySensitivity,
    name: str | None = None,
    *,
    ax: Axes | None = None,
    title: str | None = None,
) -> Axes:
    """Draw the best value along one input, by default the weightiest, and where actions change.

    Examples
    --------
    >>> import mdpkit as mk
    >>> value_curve(mk.sensitivity(mk.problems.forest, {"fire": (0.02, 0.3)})).get_xlabel()
    'fire'
    """
    label = _check(result, OneWaySensitivity, "ranges")
    if (name := result.ranked()[0] if name is None else name) not in result.curves:
        raise ModelError(f"There is no range for {name!r}, only for {', '.join(result.curves)}.")
    ax, (settings, values) = style.axes(ax), result.curves[name]
    ax.plot(settings, values, color=style.BLUE, lw=1.8)
    keys = {"base": ax.plot(result.settings[name], result.start_value, "D", color=style.INK, ms=5)}
    if places := sorted({switch.at for switch in result.switches if switch.input == name}):
        look: Any = {"color": style.VERMILION, "ms": 11, "mew": 1.4 if len(places) < 40 else 0.5}
        keys["a best action changes"] = ax.plot(
            places, np.interp(places, settings, values), "|", **look
        )
    style.legend(ax, [lines[0] for lines in keys.values()], keys, below=0.5)
    style.describe(ax, title, x=style.short(name), y=style.short(label, 40))
    style.tidy(ax, "both")
    return ax


def chances(
    result: ProbabilisticSensitivity, *, ax: Axes | None = None, title: str | None = None
) -> Axes:
    """Draw each action's chance of being best, in the states where that is least sure.

    Examples
    --------
    >>> import mdpkit as mk
    >>> log = [("s", "sell", 4, "end", True), ("s", "bet", 9, "end", True)] * 3
    >>> chances(mk.sensitivity(mk.estimate(log, discount=0.9), draws=50)).get_xlabel()
    'chance of being the best action'
    """
    _check(result, ProbabilisticSensitivity, "draws")
    mdp, acting = result.mdp, np.flatnonzero(~result.mdp.is_terminal)
    sureness = np.maximum.reduceat(result.pair_chances, mdp.rows.first_pair[acting])
    states = [
        mdp.states[int(k)] for k in np.sort(acting[np.argsort(sureness, kind="stable")[:_STATES]])
    ]
    rows, totals = list(map(result.chances, states)), Counter[Any]()
    for row in rows:
        totals.update(row)
    shown = sorted(
        (a for a, total in totals.most_common(_ACTIONS) if total), key=mdp.action_labels.index
    )
    ax, left, keys = style.axes(ax, (6.4, height_for(len(rows)))), np.zeros(len(rows)), []
    for action, color in zip(shown, (x for x in style.PALETTE if x != "#000000"), strict=False):
        shares = np.array([row.get(action, 0.0) for row in rows])
        keys.append(ax.barh(range(len(rows)), shares, 0.7, left, color=color)[0])
        left = left + shares
    if (left < 1 - 1e-9).any():
        keys.append(ax.barh(range(len(rows)), 1 - left, 0.7, left, color=style.MUTED)[0])
        shown.append("others")
    style.name_ticks(ax.yaxis, range(len(rows)), states)
    ax.set(xlim=(0, 1), ylim=(len(rows) - 0.4, -0.6))
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    style.legend(ax, keys, shown)
    is_cut = len(rows) < len(acting)
    style.describe(
        ax,
        title,
        x="chance of being the best action",
        y=f"the {len(rows)} least sure states" if is_cut else "state",
    )
    style.tidy(ax, "x")
    return ax


def value_draws(
    result: ProbabilisticSensitivity, *, ax: Axes | None = None, title: str | None = None
) -> Axes:
    """Draw a histogram of the best value at the start, with its interval.

    Examples
    --------
    >>> import mdpkit as mk
    >>> log = [("s", "bet", 0, "end", True), ("s", "bet", 9, "end", True)] * 3
    >>> value_draws(mk.sensitivity(mk.estimate(log, discount=0.9), draws=50)).get_ylabel()
    'draws'
    """
    label, ax = _check(result, ProbabilisticSensitivity, "draws"), style.axes(ax)
    finite, (low, high) = result.start_values[np.isfinite(result.start_values)], result.interval()
    least, most = np.quantile(finite, [0.005, 0.995]) if len(finite) else (0, 1)
    # The outer bars take in the few draws that would stretch the axis.
    margin = 1e-6 * max(abs(least), abs(most)) or 1e-6
    ax.hist(
        finite.clip(least, most),
        30,
        range=(least - margin, most + margin),
        color=style.BLUE,
        zorder=2,
    )
    if np.isfinite([low, high]).all():
        band = ax.axvspan(low, high, color=style.SKY, alpha=0.25, lw=0)
        style.legend(ax, [band], [f"{100 * result.confidence:g}% interval"], below=0.5)
    style.describe(ax, title, x=style.short(label, 60), y="draws")
    style.tidy(ax)
    return ax
