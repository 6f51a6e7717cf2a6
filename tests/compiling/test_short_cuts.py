"""What the lean compiler makes must do what Python, or Numba's own compiler, does."""

import gc
import itertools
import math
from typing import NamedTuple

import numba
import numpy as np
import pytest

from mdpkit.compiling import inlined, kernel


def ours(function):
    """Have a function taken for one of mdpkit's, though not kept on disk."""
    function.__module__ = "mdpkit.errors"
    return function


def lean(function):
    compiled = kernel(ours(function))
    compiled._cache = numba.core.caching.NullCache()
    return compiled


class Table(NamedTuple):
    numbers: np.ndarray
    flags: np.ndarray
    shift: tuple[int, float]
    is_on: bool


@inlined
@ours
def entry(table, index):
    return table.numbers[index] + table.shift[1] if table.flags[index] and table.is_on else -1.0


def walk(table, start, stop, step, out):
    last = previous = 0
    for k in range(start, stop):
        previous, last = last, k
        out[k] += entry(table, k)
    for k in range(start, stop, step):
        out[k] *= 2
        table.flags[k] = k % 2 == 0
    return previous, last


def test_ranges_indices_and_named_tuples_mean_what_they_do_in_python():
    def run(function, *bounds):
        table = Table(np.arange(12.0)[::2], np.arange(6) != 1, (0, 0.5), True)
        return function(table, *bounds, out := np.ones(6)), out.tolist(), table.flags.tolist()

    compiled, plain = lean(walk), type(walk)(walk.__code__, {"entry": entry.py_func})
    for bounds in itertools.product([-4, 0, 2, 5], [-3, 0, 2, 6], [-2, 1, 3]):
        assert run(compiled, *bounds) == run(plain, *bounds)
    with pytest.raises(ValueError, match="must not be zero"):
        run(compiled, 0, 3, 0)


def test_min_and_max_treat_nan_zeros_and_mixed_types_as_numba_does():
    def extremes(x, y, count):
        return min(x, y), max(x, y), min(count, x), max(count, -3), max(np.uint32(count), 2)

    compiled, usual = lean(extremes), numba.njit(extremes)
    for pair in itertools.product([math.nan, -0.0, 0.0, 1.5, -math.inf], repeat=2):
        assert repr(compiled(*pair, 1)) == repr(usual(*pair, 1))
    assert gc.isenabled()


@inlined
@ours
def refuse(number):
    print(number)
    raise ValueError("refused")


def test_an_inlined_function_can_print_and_raise(capsys):
    with pytest.raises(ValueError, match="refused"):
        lean(lambda number: refuse(number))(7)
    assert capsys.readouterr().out == "7\n"
