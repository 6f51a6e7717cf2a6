"""The trade-off between a value and a measure."""

from typing import Any

from matplotlib.axes import Axes

from mdpkit.errors import ModelError
from mdpkit.planning import Frontier
from mdpkit.plot import style


def frontier(
    front: Frontier, *, mark: Any = None, ax: Axes | None = None, title: str | None = None
) -> Axes:
    """Draw the best value against a measure, with a dot at each corner.

    Parameters
    ----------
    front : Frontier
    mark : result, optional
        Another result for the model, such as a solution under a limit, to show as a point.
    ax : Axes, optional
    title : str, optional

    Examples
    --------
    >>> import mdpkit as mk
    >>> rows = [("s", "save", "end", 1, 0), ("s", "buy", "end", 1, 6)]
    >>> mdp = mk.MDP.from_rows(rows, measures={"spend": [0, 1]}, discount=1, start="s")
    >>> frontier(mk.frontier(mdp, "spend")).get_xlabel()
    'spend'
    """
    if not isinstance(front, Frontier):
        raise ModelError(f"This draws what mdpkit.frontier returns, not a {type(front).__name__}.")
    if mark is not None and not (hasattr(mark, "measure") and hasattr(mark, "start_value")):
        raise ModelError(f"mark= takes a result, not a {type(mark).__name__}.")
    ax, size = style.axes(ax), 6 if len(front.values) <= 40 else 2.5
    (line,) = ax.plot(front.amounts, front.values, "o-", color=style.BLUE, ms=size, lw=1.6)
    if mark is not None:
        (point,) = ax.plot(mark.measure(front.name), mark.start_value, "D", color=style.VERMILION)
        style.legend(ax, [line, point], ["frontier", "the marked policy"])
    value = "least cost" if front.mdp.minimize else "best value"
    style.describe(ax, title, x=style.short(front.name), y=f"{value} from the start")
    style.tidy(ax, "both")
    return ax
