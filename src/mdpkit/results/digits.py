"""Numbers as text, with no digit that their error bound does not support."""

import math
from collections.abc import Sequence
from decimal import ROUND_CEILING, Context
from typing import Any

import numpy as np


def rounded_up(bound: float) -> str:
    """Return a bound to one digit, never understating it."""
    if not 0 < bound < math.inf:
        return f"{bound:g}"
    text = f"{bound:.0e}"
    digit, exponent = text.split("e")
    return text if float(text) >= bound else f"{float(f'{int(digit) + 1}e{exponent}'):.0e}"


def bound_text(bound: float) -> str:
    """Return a bound to three digits, never understating it.

    Examples
    --------
    >>> bound_text(12.301), bound_text(0.5), bound_text(123_456.7)
    ('12.4', '0.5', '124,000')
    """
    rounded = Context(3, ROUND_CEILING).create_decimal(repr(float(bound)))
    return f"{float(rounded):,.12g}" if bound >= 1 else f"{float(rounded):.3g}"


def _last_place(error: float) -> int:
    """The least power of ten that the error is no more than half of."""
    return math.ceil(math.log10(error) + math.log10(2)) if error else -400


def number_text(value: float, error: float = 0.0, digits: int = 8) -> str:
    """Return a number to at most `digits` digits. The truth is within one unit of the last.

    Examples
    --------
    >>> [number_text(2 / 3, error) for error in (0, 1e-4, 0.2, 30, math.inf)]
    ['0.66666667', '0.667', '1', '±4e+01', '?']
    """
    if not error < math.inf:
        return "?"
    if not math.isfinite(value):
        return f"{value:g}"
    place = _last_place(error)
    if not (rounded := round(float(value), -place) if place < 308 else 0.0):
        return "0" if place <= 0 else f"±{rounded_up(abs(value) + error)}"
    known = math.floor(math.log10(abs(rounded))) + 1 - place
    return f"{value:.{digits}g}" if known > digits else f"{rounded:.{max(known, 1)}g}"


def number_texts(values: Sequence[float], errors: Sequence[float] | None = None) -> list[str]:
    """Return numbers with one count of decimals, or each to five digits if their sizes differ."""
    pairs = list(zip(values, [0.0] * len(values) if errors is None else errors, strict=True))
    sizes = [abs(value) for value, error in pairs if error < abs(value) < math.inf] or [1.0]
    if max(sizes) >= 1e12 or min(sizes) < 1e-3:
        return [number_text(value, error, 5) for value, error in pairs]
    decimals = 3 if min(sizes) >= 1 or max(sizes) >= 10 else 5

    def text(value: float, error: float) -> str:
        if not error <= 0.5:
            return number_text(value, error, 12)
        return f"{value:z.{min(decimals, -_last_place(error))}f}"

    return [text(*pair) for pair in pairs]


def value_text(value: Any, digits: int = 12) -> str:
    """Return a label, or a part of one, as one line. A float that nobody typed gets `digits`."""
    value = value.item() if isinstance(value, np.generic) else value
    if not isinstance(value, float):
        return " ".join(str(value).split()) or "''"
    return f"{value:z.{12 if f'{value:.9g}' == f'{value:.12g}' else digits}g}"
