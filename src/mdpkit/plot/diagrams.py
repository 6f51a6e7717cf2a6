"""Pictures of a model itself."""

from itertools import pairwise

import numpy as np
from matplotlib.axes import Axes

from mdpkit.models.kinds import check_stored
from mdpkit.models.mdp import MDP
from mdpkit.plot import boards, cells, lists, style, tracks
from mdpkit.plot.results import Shape

#: A larger transition matrix is drawn in this many blocks a side.
_BLOCKS = 200


def shape_of_model(mdp: MDP) -> Shape:
    """Choose the picture for a model."""
    if mdp.layout is not None:
        return Shape("grid", boards.figure_size(mdp.layout))
    if mdp.chart and mdp.chart.track:
        return Shape("track", tracks.figure_size(mdp.chart))
    pairs, states = len(mdp.pair_actions), len(mdp.states)
    if 0 < pairs <= lists.ROWS and states <= 20:
        return Shape("list", (3.8 + 0.42 * states, 1.6 + 0.28 * pairs))
    return Shape("matrix", (6.2, 5.0))


def model(mdp: MDP, *, ax: Axes | None = None, title: str | None = None) -> Axes:
    """Draw a model: a grid's map with each state's label, a racetrack, or the transition matrix.

    Parameters
    ----------
    mdp : MDP
    ax : matplotlib.axes.Axes, optional
    title : str, optional

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import mdpkit as mk
    >>> mk.plot.model(mk.problems.forest()).get_xlabel()
    'next state'
    """
    check_stored(mdp := getattr(mdp, "if_small", None) or mdp)
    shape = shape_of_model(mdp)
    ax = style.axes(ax, shape.size)
    {"grid": _map, "track": tracks.draw_map, "list": _table, "matrix": _matrix}[shape.kind](ax, mdp)
    style.describe(ax, title)
    return ax


def _map(ax: Axes, mdp: MDP) -> None:
    assert mdp.layout is not None
    board = boards.Board(ax, mdp.layout, mdp.is_terminal, is_bare=True)
    inks = style.inks(board.lay_out())
    board.furnish(inks, style.FAINT)
    board.jumps()
    board.key()
    if board.cell_size() >= 3.5 * cells.LEGIBLE:
        states = mdp.layout.cells[mdp.layout.cells >= 0]
        x, y = board.centres(states).T
        texts = [style.short(label, 8) for label in mdp.states.take(states)]
        cells.write(ax, x, y, texts, cells.font_share(texts, 0.5), inks[y, x])


def _table(ax: Axes, mdp: MDP) -> None:
    rows = mdp.rows
    table = np.zeros((len(rows.rewards), len(mdp.states)))
    np.add.at(table, (rows.outcome_pairs(), rows.successors), rows.probabilities)
    table[table == 0] = np.nan
    image = cells.paint(ax, table, (0, 1), "probability", "Blues", origin="upper", aspect="auto")
    cells.write_table(ax, image, table, True, 2)
    owners = mdp.states.take(rows.pair_states())
    pairs = [
        f"{style.short(s, 16)}: {style.short(mdp.action_of(k), 16)}" for k, s in enumerate(owners)
    ]
    style.name_ticks(ax.yaxis, range(len(pairs)), pairs, 34)
    style.name_ticks(ax.xaxis, range(len(mdp.states)), mdp.states, 16)
    ax.hlines(rows.first_pair - 0.5, -0.5, len(mdp.states) - 0.5, style.FAINT, clip_on=False)
    style.describe(ax, x="next state", y="state: action")


def _matrix(ax: Axes, mdp: MDP) -> None:
    rows, count = mdp.rows, len(mdp.states)
    size = min(count, _BLOCKS)
    block = np.arange(count) * size // count
    edges = rows.first_outcome[rows.first_pair[np.searchsorted(block, np.arange(size + 1))]]
    table = np.array(
        [
            np.bincount(block[rows.successors[a:b]], rows.probabilities[a:b], size)
            for a, b in pairwise(edges)
        ],
        float,
    )
    table[table == 0] = np.nan
    table /= np.maximum(np.nansum(table, axis=1, keepdims=True), 1)
    extent = (-0.5, count - 0.5, count - 0.5, -0.5)
    label = "probability, averaged over actions"
    cells.paint(ax, table, None, label, origin="upper", aspect="equal", extent=extent)
    ax.set_facecolor(boards.FLOOR)
    for axis in (ax.xaxis, ax.yaxis):
        style.count_ticks(axis)
    style.describe(ax, x="position of the next state", y="position of the state")
