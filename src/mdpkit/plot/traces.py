"""The chance of being in each state, step by step."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from mdpkit.errors import ModelError
from mdpkit.plot import style

#: Beyond this many states, the least likely are drawn as one.
MOST_LINES = 8


def trace(
    result: Any,
    *,
    start: Any = None,
    stacked: bool = False,
    ax: Axes | None = None,
    title: str | None = None,
) -> Axes:
    """Draw how a cohort moves through the states over a finite horizon.

    Parameters
    ----------
    result
        What `evaluate_horizon` or `solve_horizon` returns.
    start : state, mapping or array, optional
        By default the model's.
    stacked : bool
        Draw bands that add up to 1, in place of lines.
    ax : Axes, optional
    title : str, optional

    Examples
    --------
    >>> import mdpkit as mk
    >>> plan = mk.solve_horizon(mk.problems.forest(), 10)
    >>> len(trace(plan, start=0).lines)
    3
    """
    if not hasattr(result, "trace"):
        raise ModelError(
            f"A trace needs a result of evaluate_horizon or solve_horizon, not a "
            f"{type(result).__name__}."
        )
    frame = result.trace(start)
    shares, names = frame.to_numpy().T, [style.short(state) for state in frame.columns]
    if len(names) > MOST_LINES:
        kept = np.sort(np.argsort(-shares.sum(axis=1), kind="stable")[: MOST_LINES - 1])
        names = [*(names[k] for k in kept), f"{len(names) - len(kept):,} other states"]
        shares = np.vstack([shares[kept], np.delete(shares, kept, axis=0).sum(axis=0)])
    ax, steps = style.axes(ax), frame.index.to_numpy()
    if stacked:
        marks: list[Any] = ax.stackplot(steps, shares, colors=style.PALETTE, linewidth=0)
    else:
        marks = [ax.plot(steps, row, **style.line_look(k))[0] for k, row in enumerate(shares)]
    ax.set(xlim=(steps[0], steps[-1]), ylim=(0, 1 if stacked else 1.02))
    style.count_ticks(ax.xaxis)
    style.describe(ax, title, x=frame.index.name, y="chance of each state")
    style.tidy(ax)
    style.legend(ax, marks, names)
    return ax
