"""States, actions and numbers as a reader of the report meets them."""

from typing import Any

import numpy as np

from mdpkit.models.labels import Labels
from mdpkit.models.rows import Ints
from mdpkit.models.variables import digits_of
from mdpkit.reporting.markup import plain
from mdpkit.results.digits import number_text, value_text

_LONGEST_LABEL = 120


def amount(value: float, error: float = 0.0, digits: int = 6) -> str:
    """Return a number with no digit that its bound does not support, and few exponents.

    Examples
    --------
    >>> [amount(x) for x in (12345678.9, -1234.5678, 2.5e-5, float("inf"))]
    ['12,345,700', '−1,234.57', '2.5e−05', '∞']
    """
    text = number_text(float(value), float(error), digits)
    if text[-1].isdigit() and text[0] != "±" and 1000 <= abs(float(text)) < 1e15:
        text = f"{float(text):,.15g}"
    return text.replace("-", "−").replace("inf", "∞")


def percent(share: float, error: float = 0.0) -> str:
    """Return a share, which is neither 0% nor 100% unless it may be just that.

    Examples
    --------
    >>> [percent(x) for x in (0, 1e-9, 0.125, 0.9999, 1)]
    ['0%', '<0.1%', '12.5%', '>99.9%', '100%']
    """
    if error < share < 0.001:
        return "<0.1%"
    if error + 1e-12 < 1 - share < 0.001:
        return ">99.9%"
    if error < 5e-4 and 0.001 <= share <= 0.999:
        return f"{share:.1%}"
    return f"{number_text(round(100 * share, 1), 100 * error, 3)}%"


def counted(count: int, noun: str) -> str:
    """Return words such as "1 state" or "1,200 states"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def label_texts(labels: Labels, positions: Any) -> list[str]:
    """Return some labels with the names of their parts, as in "stock=3, due=1"."""
    names, digits = labels.fields, digits_of(labels)

    def text(label: Any) -> str:
        parts = label if isinstance(label, tuple) else (label,)
        if len(parts) != len(names) or isinstance(label, str):
            return value_text(label, digits)
        return ", ".join(
            f"{x}={value_text(part, digits)}" for x, part in zip(names, parts, strict=True)
        )

    places: Ints = np.asarray(positions, np.int64)
    taken = labels.take(places).tolist() if len(places) > 100 else map(labels.__getitem__, places)
    return [plain(text(label), _LONGEST_LABEL) for label in taken]


def state_texts(mdp: Any, states: Any) -> list[str]:
    """Return some states' labels; on a grid with their cells, by which rules name them."""
    texts, layout = label_texts(mdp.states, states), mdp.layout
    if layout is None or mdp.states.fields:
        return texts
    return [
        f"{text} (row={layout.positions[k, 0]}, column={layout.positions[k, 1]})"
        if k < len(layout.positions) and layout.positions[k, 0] >= 0
        else text
        for text, k in zip(texts, states, strict=True)
    ]
