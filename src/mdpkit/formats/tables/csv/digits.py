"""Compiled reading of decimal numbers, eight bytes at a time and correctly rounded.

Every function may look at the eight bytes after the place where it stops.
"""

from fractions import Fraction
from functools import cache
from typing import Any

import numpy as np

from mdpkit.compiling import fma, inlined
from mdpkit.formats.tables.csv.windows import Bytes, eight_bytes, lowest_bit, u64
from mdpkit.models.rows import Floats

_ONES = u64(0x0101010101010101)
_PLUS, _MINUS, _LETTER_E, _ZERO = b"+-e0"
_TENS = np.array([10**k for k in range(20)], np.uint64)
#: Beyond this power of ten, the products below would overflow or lose bits.
_LARGEST_POWER = 270


@inlined
def _leading_digits(data: Bytes, i: int) -> tuple[Any, int]:
    """Return the value of the digits at `i`, up to eight of them, and how many they are."""
    digits = eight_bytes(data, i) ^ (_ONES * u64(_ZERO))
    count = lowest_bit((digits | (digits + _ONES * u64(0x76))) & (_ONES * u64(0x80))) >> 3
    digits = digits << u64(32 - 4 * count) << u64(32 - 4 * count)
    # Neighbours merge into numbers of two digits, then of four, then of eight.
    digits = (digits * u64(10 << 8 | 1) >> u64(8)) & u64(0x00FF00FF00FF00FF)
    digits = (digits * u64(100 << 16 | 1) >> u64(16)) & u64(0x0000FFFF0000FFFF)
    return digits * u64(10_000 << 32 | 1) >> u64(32), count


@inlined
def read_index(data: Bytes, start: int, stop: int) -> int:
    """Return the whole number that a text spells in its one usual way, or −1: "007" is a name."""
    value, count = _leading_digits(data, start)
    usual = (count == stop - start) & (count > 0) & ((data[u64(start)] != _ZERO) | (count == 1))
    return int(np.int64(value)) if usual else -1


@inlined
def _read_digits(data: Bytes, i: int, number: Any) -> tuple[Any, int, bool]:
    """Append the digits at `i` to a number. Return it, their end, and whether it is below 10¹⁹."""
    fits = True
    while True:
        value, count = _leading_digits(data, i)
        fits &= number < _TENS[u64(19 - count)]
        number = number * _TENS[u64(count)] + value
        if count < 8:
            return number, i + count, fits
        i += 8


@cache
def powers_of_ten() -> Floats:
    """Each power as the sum of two floats, from the most negative up."""
    exact = [Fraction(10) ** k for k in range(-_LARGEST_POWER, _LARGEST_POWER + 1)]
    return np.array([(float(x), float(x - Fraction(float(x)))) for x in exact])


@inlined
def _scaled(number: Any, power: int, powers: Floats) -> float:
    """Return the float nearest to number · 10^power, or NaN if 98 bits do not settle it."""
    high = np.float64(number)
    low = np.float64(np.int64(number - u64(high)))
    ten, ten_low = powers[u64(power + _LARGEST_POWER), 0], powers[u64(power + _LARGEST_POWER), 1]
    product = high * ten
    rest = fma(high, ten, -product) + (high * ten_low + low * ten)
    doubt = product * 2.0**-98
    nearest = product + (rest + doubt)
    return nearest if nearest == product + (rest - doubt) else np.nan


@inlined
def read_float(data: Bytes, i: int, mark: int, powers: Floats) -> tuple[float, int]:
    """Read a number such as -1.5e-3. Return it, or NaN to leave it to Python, and where it ends."""
    negative = data[u64(i)] == _MINUS
    start = i + negative
    number, i, plain = u64(data[u64(start)]) - u64(_ZERO), start + 1, True
    if (data[u64(i)] != mark) | (number > u64(9)):
        number, i, plain = _read_digits(data, start, u64(0))
        plain &= i > start
    power = 0
    if data[u64(i)] == mark:
        start = i + 1
        number, i, fits = _read_digits(data, start, number)
        power, plain = start - i, plain & fits
    if data[u64(i)] | 32 == _LETTER_E:
        sign = data[u64(i + 1)]
        start = i + 1 + ((sign == _PLUS) | (sign == _MINUS))
        exponent, i, fits = _read_digits(data, start, u64(0))
        plain &= 0 < i - start < 5
        power += int(np.int64(exponent)) * (-1 if sign == _MINUS else 1)
    if not plain or abs(power) > _LARGEST_POWER:
        return np.nan, i
    if -12 <= power <= 0 and number < u64(2**53):
        # Both are exact, so their quotient is correctly rounded (Clinger 1990).
        return np.int64(number) / powers[u64(_LARGEST_POWER - power), 0] * (1 - 2 * negative), i
    return _scaled(number, power, powers) * (1 - 2 * negative), i
