"""Decimals and fractions to the nearest float64, exactly as ``float`` gives it."""

import numpy as np
from numpy.typing import NDArray

from mdpkit.compiling import fma, inlined, kernel
from mdpkit.models.rows import Floats, Ints

Bytes = NDArray[np.uint8]

_NEWLINE, _MINUS, _POINT, _ZERO, _E = b"\n-.0e"
_EXACT_POWERS = np.array([float(10**k) for k in range(23)])


@inlined
def _quotient(digits: int, power: float) -> float:
    """Return digits / power correctly rounded, or NaN if it is too near a tie to tell."""
    high = float(digits)
    rough = high / power
    # The remainder of a division is exact, so the correction is off by two roundings at most.
    correction = (fma(-rough, power, high) + (digits - int(high))) / power
    above, below = rough + correction * (1 + 2.0**-40), rough + correction * (1 - 2.0**-40)
    return above if above == below else np.nan


@kernel
def _plain_decimals(text: Bytes, starts: Ints, values: Floats) -> None:
    """Read the likes of -0.25 and 2.5e-07, up to 18 digits and 22 places. The rest become NaN."""
    for k in range(len(values)):
        negative = text[starts[k]] == _MINUS
        i = first = starts[k] + negative
        digits, point = 0, -1
        while digits < 10**17:
            byte = text[np.uint64(i)]
            if _ZERO <= byte <= _ZERO + 9:
                digits = 10 * digits + (byte - _ZERO)
            elif byte == _POINT and point < 0:
                point = i
            else:
                break
            i += 1
        has_digits, places = i - first > (point >= 0), i - point - 1 if point >= 0 else 0
        if text[i] == _E and text[i + 1] == _MINUS and starts[k + 1] - i == 5:
            tens, units = text[i + 2] - _ZERO, text[i + 3] - _ZERO
            if 0 <= tens <= 9 and 0 <= units <= 9:
                places, i = places + 10 * tens + units, i + 4
        values[k] = np.nan
        if has_digits and text[i] == _NEWLINE and places < len(_EXACT_POWERS):
            values[k] = _quotient(digits, _EXACT_POWERS[places]) * (-1 if negative else 1)


def _number(word: bytes) -> float:
    top, slash, bottom = word.partition(b"/")
    try:
        return int(top) / int(bottom) if slash else float(word)
    except (ValueError, ArithmeticError):
        return np.nan


def read_numbers(text: Bytes, starts: Ints, placeholders: dict[bytes, bytes]) -> Floats:
    """Return the number on each line of `text`, or NaN. `starts` ends with the text's length."""
    values = np.empty(len(starts) - 1)
    _plain_decimals(text, starts, values)
    rest, data = np.flatnonzero(np.isnan(values)), text.tobytes()
    spans = zip(starts[rest].tolist(), starts[rest + 1].tolist(), strict=True)
    words = (data[start : stop - 1] for start, stop in spans)
    values[rest] = [_number(placeholders.get(word, word)) for word in words]
    return values


def read_intervals(words: list[bytes], placeholders: dict[bytes, bytes]) -> Floats:
    """Return the low and the high limits of the likes of [0.1, 1/4] and 0.5, or NaN."""

    def limits(word: bytes) -> tuple[float, float]:
        word = placeholders.get(word, word)
        if not (word.startswith(b"[") and word.endswith(b"]")):
            return _number(word), _number(word)
        low, _, high = word[1:-1].partition(b",")
        return _number(low), _number(high)

    return np.array(list(map(limits, words))).T
