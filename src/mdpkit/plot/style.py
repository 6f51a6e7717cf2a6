"""The look that all plots share. It is set on each artist, never in Matplotlib's settings."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.cm import ScalarMappable
from matplotlib.colorbar import Colorbar
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.legend import Legend
from matplotlib.ticker import FuncFormatter, MaxNLocator
from matplotlib.transforms import Bbox, ScaledTranslation, Transform, blended_transform_factory

from mdpkit.errors import ModelError

#: Okabe and Ito's colours, which stay apart under every common colour blindness.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9", "#000000", "#F0E442")
BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY = PALETTE[:6]
INK, MUTED, FAINT = "#1A1A1A", "#666666", "#E4E4E4"
#: Colour maps for amounts, and for amounts on either side of zero.
SCALE, TWO_SIDED = "viridis", "RdBu"
#: Keywords for text that users wrote, so that "$" starts no formula.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}

Size = tuple[float, float]
CHART: Size = (6.4, 3.8)


def axes(ax: Axes | None, size: Size = CHART) -> Axes:
    """Return `ax`, or new axes in a pyplot figure of `size` inches, for ``plt.show`` to show."""
    if isinstance(ax, Axes):
        return ax
    if ax is not None:
        raise ModelError(
            f"ax must be one Matplotlib Axes, not this {type(ax).__name__}. "
            "From plt.subplots with several, pass one of them, such as axes[0]."
        )
    from matplotlib import pyplot

    return pyplot.figure(figsize=size, layout=spacing()).add_subplot()


def spacing(compress: bool = True) -> ConstrainedLayoutEngine:
    """Return a layout for a figure that makes room for labels, legends and colour bars."""
    return ConstrainedLayoutEngine(w_pad=0.12, h_pad=0.08, compress=compress)


def room(ax: Axes) -> Size:
    """Return about how wide and high the axes may be, in points."""
    box, margins = ax.get_position(original=True), (0, 0)
    if (cell := ax.get_subplotspec()) is not None and ax.figure.get_constrained_layout():
        # The layout has not run yet. It will leave the axes their cell, less room for the labels.
        rows, columns = cell.get_gridspec().get_geometry()
        box = Bbox.from_bounds(0, 0, len(cell.colspan) / columns, len(cell.rowspan) / rows)
        margins = (70, 50)
    points = np.array(box.transformed(ax.figure.transSubfigure).size) * 72 / ax.figure.dpi
    width, height = np.maximum(points - margins, points / 2).tolist()
    return width, height


def short(label: Any, most: int = 28) -> str:
    """Return a label as one line of at most `most` characters."""
    text = f"{label:g}" if isinstance(label, float) else " ".join(str(label).split())
    text = "".join(c if c.isprintable() else "\ufffd" for c in text)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-((most - 1) // 2) :]}"


def describe(
    ax: Axes, title: str | None = None, x: str | None = None, y: str | None = None
) -> None:
    """Set those of the title and the axis labels that are given."""
    if title is not None:
        ax.set_title(title, fontsize=11, **LITERAL)
    if x is not None:
        ax.set_xlabel(x, **LITERAL)
    if y is not None:
        ax.set_ylabel(y, **LITERAL)


def tidy(ax: Axes, grid: Any = "y") -> None:
    """Give a chart two spines and faint grid lines."""
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(MUTED)
    ax.tick_params(which="both", color=MUTED, labelsize=9)
    ax.grid(True, axis=grid, color=FAINT, linewidth=0.7)
    ax.set_axisbelow(True)


def count_ticks(axis: Axis) -> None:
    """Put ticks on whole numbers only, written as 20,000 or 2.5M."""

    def text(number: float, _: int) -> str:
        written = f"{number / 1e6:g}M" if abs(number) >= 1e6 else f"{number:,.0f}"
        return written.replace("-", "−")

    axis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))
    axis.set_major_formatter(FuncFormatter(text))


def name_ticks(axis: Axis, positions: Any, labels: Iterable[Any], most: int = 28) -> None:
    """Put labels at positions, and tilt them if they would touch."""
    texts = [short(label, most) for label in labels]
    needed = 6.2 * len(texts) * (max(map(len, texts), default=0) + 1)
    tilted = axis is axis.axes.xaxis and needed > room(axis.axes)[0]
    tilt: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    axis.set_ticks(positions, texts, **LITERAL, **(tilt if tilted else {}))


def _inches_from(ax: Axes, x: float, y: float) -> Transform:
    return ax.figure.dpi_scale_trans + ScaledTranslation(x, y, ax.transAxes)  # type: ignore[arg-type]


def legend(
    ax: Axes,
    handles: Sequence[Artist],
    labels: Iterable[Any],
    *,
    title: str | None = None,
    below: float | None = None,
) -> Legend:
    """Add a legend where it covers nothing: at the right, or `below` the axes by some inches."""
    texts = [short(label, 40) for label in labels]
    place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1.01, 1)}
    place["ncols"] = 1 + (len(texts) - 1) // max(int(room(ax)[1] / 14), 1)
    if below is not None:
        widths = np.cumsum([30 + 4.8 * len(text) for text in texts])
        rows = int(widths[-1] // room(ax)[0]) + 1
        place = {"loc": "upper center", "bbox_to_anchor": (0, -below)}
        place |= {"bbox_transform": _inches_from(ax, 0.5, 0), "ncols": -(-len(texts) // rows)}
    # Matplotlib would drop a label that starts with an underscore, so the texts are set afterwards.
    key = ax.legend(
        handles,
        ["-"] * len(texts),
        title=title,
        frameon=False,
        fontsize=9,
        title_fontsize=9,
        alignment="left",
        borderaxespad=0,
        handlelength=1.6,
        handletextpad=0.5,
        columnspacing=1.2,
        **place,
    )
    for artist, text in zip(key.get_texts(), texts, strict=True):
        artist.set(text=text, **LITERAL)
    key.get_title().set(**LITERAL)
    return key


def colorbar(ax: Axes, colors: ScalarMappable, label: str, extend: str = "neither") -> Colorbar:
    """Add a colour bar that is exactly as high as the axes."""
    beside = blended_transform_factory(_inches_from(ax, 1, 0), ax.transAxes)
    holder = ax.inset_axes((0.12, 0, 0.16, 1), transform=beside)
    place = holder.get_axes_locator()
    bar = Colorbar(holder, colors, extend=extend, extendfrac=0.025)  # type: ignore[arg-type]
    # Pointed ends would otherwise shorten the scale, which would jump about in an animation.
    holder.set_axes_locator(place)
    bar.set_label(label, **LITERAL)
    bar.outline.set_visible(False)  # type: ignore[operator]
    bar.ax.tick_params(color=MUTED, labelsize=9)
    return bar


def inks(backgrounds: Any) -> Any:
    """Return black or white, whichever is easier to read, for each of some RGBA colours."""
    luminance = np.asarray(backgrounds)[..., :3] ** 2.2 @ [0.2126, 0.7152, 0.0722]
    return np.where(luminance[..., None] > 0.24, (0.1, 0.1, 0.1, 1.0), 1.0)


def line_look(rank: int) -> dict[str, Any]:
    """Return the colour and dashes of the curve of a given rank. Yellow is too pale for a line."""
    cycle, color = divmod(rank, len(PALETTE) - 1)
    return {"color": PALETTE[color], "linestyle": ("-", "--", ":", "-.")[cycle % 4]}
