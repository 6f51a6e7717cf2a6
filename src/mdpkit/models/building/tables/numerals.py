"""Numbers as people write them: 0.25, 0,25, 25%, 1/4, $1,250.50 and (300).

A cell such as 1,250 has two readings. It takes the decimal mark that the table's other cells show,
and where they show none it is refused.
"""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from datetime import date
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.models.rows import Floats

MARKS = (".", ",")
_LONGEST = 400
_PLAIN = str.maketrans("−–⁄’", "--/'", "$€£¥₹")
_NUMERALS = {
    mark: re.compile(
        rf"(?P<whole>\d*|[1-9]\d{{0,2}}(?P<gap>[ '{other}])\d{{3}}(?:(?P=gap)\d{{3}})*)"
        rf"(?:[{mark}](?P<part>\d*))?(?:[eE](?P<power>[+-]?\d+))?"
    )
    for mark, other in (MARKS, MARKS[::-1])
}


def _unsigned(text: str, mark: str, shift: int) -> float:
    match = _NUMERALS[mark].fullmatch(text.strip())
    if not match or not (match["whole"] or match["part"]):
        return math.nan
    whole = match["whole"].replace(match["gap"] or " ", "")
    return float(f"0{whole}.{match['part'] or 0}e{int(match['power'] or 0) + shift}")


def parse(text: str, mark: str) -> float:
    """Return the number that a text spells with the given decimal mark, or NaN.

    >>> parse("12,5 %", ","), parse("($1,250.50)", "."), parse("1/4", ".")
    (0.125, -1250.5, 0.25)
    """
    if len(text) > _LONGEST:
        return math.nan
    text = unicodedata.normalize("NFKC", text).translate(_PLAIN).strip()
    sign = 1.0
    if text.startswith("(") and text.endswith(")"):
        sign, text = -1.0, text[1:-1]
    elif text.startswith(("-", "+")):
        sign, text = float(text[0] + "1"), text[1:]
    elif text.endswith("-"):
        sign, text = -1.0, text[:-1]
    if text.lower() in ("inf", "infinity", "∞"):
        return sign * math.inf
    if text.endswith("%"):
        return sign * _unsigned(text[:-1], mark, -2)
    top, slash, bottom = text.partition("/")
    # "2 100/300" is a mixed number, not 2,100 three-hundredths.
    if slash and " " in top.strip():
        return math.nan
    return sign * _unsigned(top, mark, 0) / ((_unsigned(bottom, mark, 0) if slash else 1) or np.nan)


def _readings(text: str) -> tuple[float, float]:
    """Return a text's value with a decimal point, and with a decimal comma."""
    try:
        value = float(text)
    except ValueError:
        return parse(text, "."), parse(text, ",")
    if "." not in text:
        return value, value
    return value, parse(text, ",") if len(text) < 16 else math.nan


def _mark_shown(readings: Floats, usual: str | None) -> str | None:
    only = np.isnan(readings[:, ::-1]) & ~np.isnan(readings)
    shown = [mark for mark, seen in zip(MARKS, only.T, strict=True) if seen.any()]
    return usual if not shown else shown[0] if len(shown) == 1 else None


def mark_shown(texts: Iterable[str]) -> str | None:
    """Return the decimal mark that these cells leave no doubt about, if there is one."""
    return _mark_shown(np.array([_readings(text) for text in texts]).reshape(-1, 2), None)


def checked_mark(decimal: Any) -> str | None:
    """Return the user's ``decimal=``, or raise."""
    if decimal is not None and decimal not in MARKS:
        raise ModelError(f'The decimal mark is "." or ",", not {decimal!r}.')
    return decimal


def _typed(cell: Any) -> float:
    is_number = isinstance(cell, Real | Decimal) and not isinstance(cell, bool)
    try:
        return float(cell) if is_number else math.nan
    except OverflowError:
        return math.inf


def read_numbers(cells: Sequence[Any], decimal: str | None, point_is_usual: bool) -> Floats:
    """Return a float for each cell, and NaN for those that have no one reading.

    With `point_is_usual`, 1.250 is one and a quarter unless some cell shows a decimal comma.
    """
    if set(map(type, cells)) <= {str, float, int} and (decimal == "." or point_is_usual):
        try:
            if decimal != ",":
                return np.fromiter(map(float, cells), float, len(cells))
        except (ValueError, OverflowError):
            pass
    texts = list({cell for cell in cells if isinstance(cell, str)})
    readings = np.array([_readings(text) for text in texts]).reshape(-1, 2)
    point, comma = readings[:, 0], readings[:, 1]
    if decimal:
        values = readings[:, MARKS.index(decimal)]
    else:
        values = np.where(np.isnan(point), comma, point)
        mark = _mark_shown(readings, "none")
        for k in np.flatnonzero((point < comma) | (point > comma)):
            usual = "." if point_is_usual and "," not in texts[k] else None
            chosen = usual if mark == "none" else mark
            values[k] = readings[k, MARKS.index(chosen)] if chosen else math.nan
    known = dict(zip(texts, values.tolist(), strict=True))
    return np.fromiter(
        (known[cell] if isinstance(cell, str) else _typed(cell) for cell in cells),
        float,
        len(cells),
    )


def why_unread(cell: Any) -> str:
    """Say why a cell gave no number, to follow "the reward is"."""
    if cell is None or not str(cell).strip() or (isinstance(cell, float) and math.isnan(cell)):
        return "empty or not a number."
    if isinstance(cell, date):
        return f"the date {cell}. If you typed a fraction, the spreadsheet took it for a date."
    point, comma = _readings(cell) if isinstance(cell, str) else (math.nan, math.nan)
    if math.isnan(point) and math.isnan(comma):
        return f"{str(cell)[:60]!r}, not a number."
    if math.isnan(point) or math.isnan(comma):
        return f"{cell!r}, which does not fit the decimal mark that was given."
    return (
        f"{cell!r}, which could be {point:.15g} or {comma:.15g}.\n"
        "Say which mark is the decimal one with --decimal . or --decimal , (decimal=)."
    )
