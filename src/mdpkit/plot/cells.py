"""Tables of coloured cells with a number in each: grids, planes and maps of settings."""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.colors import Normalize, to_rgba
from matplotlib.image import AxesImage
from matplotlib.text import Text

from mdpkit.errors import ModelError
from mdpkit.models.rows import Floats
from mdpkit.models.settings import reals, whole
from mdpkit.plot import style

#: The smallest font size, in points, at which numbers are written unasked.
LEGIBLE = 6.0
_INFINITE = "#F3B5D5"
_EMS = {".": 0.32, "−": 0.84, "+": 0.84}

Limits = tuple[float, float]


class CellText(Text):
    """Text that is sized when it is drawn, to fill a share of its cell whatever the layout."""

    def __init__(self, x: float, y: float, text: str, share: float, largest: float, **look: Any):
        look = {"ha": "center", "va": "center_baseline", "zorder": 5, **look}
        super().__init__(x, y, text, clip_on=True, in_layout=False, **style.LITERAL, **look)
        self.share, self.largest = share, largest

    def draw(self, renderer: RendererBase) -> None:
        assert self.axes is not None
        corners = self.axes.transData.transform([(0, 0), (1, 1)]) * 72 / self.axes.figure.dpi
        width, height = np.abs(corners[1] - corners[0])
        size = min(self.share * width, 0.6 * height, self.largest)
        if size != self.get_fontsize():
            self.set_fontsize(size)
        super().draw(renderer)


def write(ax: Axes, x: Any, y: Any, texts: Sequence[str], share: float, colors: Any) -> list[Any]:
    """Write texts in cells, in a font whose size is `share` of a cell's width."""
    return [
        ax.add_artist(CellText(across, down, text, share, 18, color=tuple(color)))
        for across, down, text, color in zip(x, y, texts, colors, strict=True)
    ]


def font_share(texts: Sequence[str], width: float) -> float:
    """Return the font size, in cell widths, at which the longest text fills `width` of a cell."""
    ems = max((sum(_EMS.get(c, 0.64) for c in text) for text in texts), default=1)
    return width / max(ems, 1.6)


def decimals_for(values: Floats, too_large: float = 1e5) -> int | None:
    """Return how many decimals to show, or None where an exponent is shorter.

    They give three digits of the largest value, and up to two more if all the values are close.
    """
    finite = values[np.isfinite(values)]
    largest = float(np.abs(finite).max(initial=0))
    if largest >= too_large or 0 < largest < 0.01:
        return None
    if np.allclose(finite, np.rint(finite), rtol=0, atol=1e-9):
        return 0
    usual = min(2 - math.floor(math.log10(largest)), 2 if largest > 0.1 else 3)
    if (spread := np.ptp(finite)) > 1e-6 * largest:
        usual = min(max(usual, -math.floor(math.log10(spread / 5))), usual + 2)
    return max(usual, 0)


def number_texts(values: Floats, decimals: int | None = None, too_large: float = 1e5) -> list[str]:
    """Return numbers with a common count of decimals."""
    if decimals is None:
        decimals = decimals_for(values, too_large)
    form = "z.3g" if decimals is None else f"z.{whole('decimals', decimals, 0, 15)}f"
    texts = (re.sub(r"e\+?(-?)0?", r"e\1", format(value, form)) for value in values.tolist())
    return [text.replace("-", "−").replace("inf", "∞") for text in texts]


def checked_limits(limits: Any) -> Limits:
    """Return a caller's range of values, or raise."""
    low, high = reals("limits", limits, 2)
    if not low < high:
        raise ModelError(f"limits must be (low, high) with low below high, not {limits!r}.")
    return low, high


def span(values: Floats, margin: float = 0.0) -> Limits:
    """Return the range of the finite values, widened by a share of itself, or if it is empty."""
    finite = values[np.isfinite(values)]
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)
    if high - low <= 1e-9 * abs(high):
        return low - (abs(low) or 1) / 2, high + (abs(high) or 1) / 2
    return low - margin * (high - low), high + margin * (high - low)


def paint(
    ax: Axes,
    table: Floats,
    limits: Any,
    label: str | None,
    cmap: Any = None,
    visible: Any = ...,
    **placing: Any,
) -> AxesImage:
    """Colour a table, on a scale for its `visible` entries; with a bar unless `label` is None."""
    finite = table[visible][np.isfinite(table[visible])]
    low, high = span(finite) if limits is None else checked_limits(limits)
    placing.setdefault("interpolation", "nearest")
    image = ax.imshow(table, cmap or style.SCALE, Normalize(low, high), **placing)
    if (infinite := np.isinf(table)).any():
        ax.imshow(np.where(infinite[..., None], to_rgba(_INFINITE), 0), label="infinite", **placing)
        signs = " or ".join(number_texts(np.unique(table[infinite])))
        label = label and f"{label} (pink is {signs})"
    if label is not None:
        beyond = (finite < low).any() + 2 * (finite > high).any()
        style.colorbar(ax, image, label, ("neither", "min", "max", "both")[beyond])
    unframe(ax)
    return image


def unframe(ax: Axes) -> None:
    """Take the spines and grid lines off axes that an image fills."""
    ax.grid(False)
    ax.spines[:].set_visible(False)
    ax.tick_params(color=style.MUTED, labelsize=9)


def colors_of(image: AxesImage, values: Floats) -> Any:
    """Return the colours that an image gives to values; white where it leaves a gap."""
    finite = np.isfinite(values)
    return np.where(finite[..., None], image.to_rgba(np.where(finite, values, 0)), 1.0)


def write_table(
    ax: Axes, image: AxesImage, table: Floats, numbers: bool | None, decimals: int | None
) -> None:
    """Write each entry of a table in its cell, if `numbers` is true or, if None, there is room."""
    width, height = np.divide(style.room(ax), table.shape[::-1])
    if numbers is False or (numbers is None and (table.size > 256 or height < 1.7 * LEGIBLE)):
        return
    rows, columns = np.nonzero(~np.isnan(table))
    texts = number_texts(table[rows, columns], decimals)
    share = font_share(texts, 0.76)
    if numbers or share * width >= LEGIBLE:
        write(ax, columns, rows, texts, share, style.inks(colors_of(image, table[rows, columns])))
