"""The kinds of variable: a list of values, a grid, and a shock that follows a Markov chain."""

import math
from collections.abc import Callable, Mapping, Sized
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdpkit.errors import ModelError
from mdpkit.models.building.arguments import numbers
from mdpkit.models.building.validation import Namer, repaired_probabilities
from mdpkit.models.rows import Floats, frozen, make_rows, offsets
from mdpkit.models.settings import real, whole
from mdpkit.runtime import memory_budget


def checked_values(given: Any, what: str) -> NDArray[Any]:
    """Return a variable's values as int64, float64, bool or text; or raise."""
    is_listed = isinstance(given, Sized) and getattr(given, "ndim", 1) == 1
    if not is_listed or isinstance(given, str | set | frozenset | Mapping):
        raise ModelError(
            f"The values of {what} must be a list, a range or a one-dimensional array, such as "
            f"range(10), not {given!r:.60}."
        )
    memory_budget.require(24 * len(given), f"Listing the values of {what}", "Use fewer.")
    if isinstance(given, range):
        given = np.arange(given.start, given.stop, given.step)
    elif not isinstance(given, np.ndarray) or given.dtype == object:
        # NumPy would turn the 1 of [1, "a"] into text.
        kinds = {isinstance(x, str) if np.isscalar(x) else None for x in given}
        given = np.array(list(given) if kinds in ({True}, {False}, set()) else [None])
    if not len(given) or given.dtype.kind not in "biufU":
        raise ModelError(f"The values of {what} must be all numbers or all text, and at least one.")
    values = np.array(given, {"i": np.int64, "u": np.int64, "f": float}.get(given.dtype.kind))
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        raise ModelError(f"The values of {what} must be finite.")
    ordered = np.sort(values)
    for twice in ordered[1:][ordered[1:] == ordered[:-1]][:1].tolist():
        raise ModelError(f"The value {twice!r} of {what} is listed twice.")
    return frozen(values, values.dtype)


def checked_chances(matrix: Floats, name: Callable[[int], str]) -> tuple[Floats, tuple[str, ...]]:
    """Return rows that sum to 1, by the rules of every model, and a line for each rescaling."""
    used = matrix != 0
    starts, count = offsets(used.sum(axis=1)), len(matrix)
    rows = make_rows([0, count], starts, np.zeros(starts[-1]), matrix[used], np.zeros(count))
    chances = np.zeros(matrix.shape)
    chances[used], rescalings = repaired_probabilities(rows, None, 1, Namer(name), False, 0.0)
    return frozen(chances, float), rescalings


class Grid:
    """A continuous state variable of a `FactoredMDP`, known at some points.

    A next value between two points is split between them in proportion, which interpolates the
    values linearly. One beyond an end is clipped to it.

    Parameters
    ----------
    points : sequence of numbers
        At least two, rising. They need not be evenly spaced.

    Examples
    --------
    >>> Grid([0, 0.5, 2])
    Grid of 3 points from 0 to 2
    """

    def __init__(self, points: Any) -> None:
        values = checked_values(points, "a Grid")
        if values.dtype.kind not in "if" or len(values) < 2 or (np.diff(values) <= 0).any():
            raise ModelError("A Grid needs at least two numbers, in rising order.")
        self.points = self.values = frozen(values, float)

    def __repr__(self) -> str:
        return f"Grid of {len(self.points):,} points from {self.points[0]:g} to {self.points[-1]:g}"


class MarkovShock:
    """A state variable of a `FactoredMDP` that moves by a matrix, whatever is done.

    Parameters
    ----------
    values : sequence
    matrix : array
        ``matrix[i, j]`` is the chance of moving from ``values[i]`` to ``values[j]``.

    Examples
    --------
    >>> MarkovShock(["bust", "boom"], [[0.8, 0.2], [0.1, 0.9]])
    MarkovShock with 2 values
    """

    def __init__(self, values: Any, matrix: Any) -> None:
        self.values = checked_values(values, "a MarkovShock")
        labels = self.values.tolist()
        if hasattr(matrix, "columns") and {*matrix.columns} == {*matrix.index} == {*labels}:
            matrix = matrix.loc[labels, labels]
        matrix = numbers(matrix.toarray() if hasattr(matrix, "toarray") else matrix, "matrix")
        if matrix.shape != (shape := (len(labels), len(labels))):
            raise ModelError(f"A MarkovShock's matrix must have shape {shape}, not {matrix.shape}.")
        self.matrix, self.rescalings = checked_chances(
            matrix, lambda row: f"a MarkovShock's row for {labels[row]!r}"
        )

    def __repr__(self) -> str:
        return f"MarkovShock with {len(self.values):,} values"


def _process(n: int, persistence: float, deviation: float) -> tuple[int, float]:
    """Return the number of points and the process's long-run standard deviation, or raise."""
    n = whole("n", n, 2)
    if abs(real("persistence", persistence, -1, 1)) == 1:
        raise ModelError("persistence must be between -1 and 1, or there is no long-run range.")
    if real("deviation", deviation, 0) == 0:
        raise ModelError("deviation must be above 0. Without noise, use a constant.")
    memory_budget.require(80 * n * n, f"A shock with {n:,} values", "Use fewer.")
    return n, deviation / math.sqrt(1 - persistence**2)


def tauchen(
    n: int, *, persistence: float, deviation: float, mean: float = 0, width: float = 3
) -> MarkovShock:
    """Approximate y′ − mean = ρ·(y − mean) + σ·ε, with normal ε, by Tauchen's (1986) method.

    The chance of each point is that of landing nearer to it than to any other.

    Parameters
    ----------
    n : int
        The number of evenly spaced points.
    persistence, deviation : float
        ρ and σ.
    mean : float
        The long-run mean. QuantEcon's ``mu`` is the intercept, mean × (1 − ρ).
    width : float
        How many long-run standard deviations the points reach on each side.

    Examples
    --------
    >>> tauchen(3, persistence=0.6, deviation=0.8).values.round(9).tolist()
    [-3.0, 0.0, 3.0]
    """
    n, spread = _process(n, persistence, deviation)
    if real("width", width, 0) == 0:
        raise ModelError("width must be above 0.")
    points = np.linspace(-width * spread, width * spread, n)
    edges = np.concatenate([[-np.inf], (points[1:] + points[:-1]) / 2, [np.inf]])
    scores = (edges - persistence * points[:, None]) / (deviation * math.sqrt(2))
    tails = np.frompyfunc(math.erfc, 1, 1)(np.abs(scores)).astype(float) / 2
    # Differences of the nearer tail keep the digits of small chances.
    straddles = (scores[:, :-1] < 0) & (scores[:, 1:] > 0)
    matrix = np.where(straddles, 1 - tails[:, :-1] - tails[:, 1:], np.abs(np.diff(tails)))
    return MarkovShock(points + real("mean", mean), matrix)


def rouwenhorst(n: int, *, persistence: float, deviation: float, mean: float = 0) -> MarkovShock:
    """Approximate the same process as `tauchen` by Rouwenhorst's (1995) method.

    The chain has exactly the process's mean, variance and persistence, however high that is.

    Parameters
    ----------
    n, persistence, deviation, mean
        As for `tauchen`.

    Examples
    --------
    >>> rouwenhorst(2, persistence=0.5, deviation=1).matrix.tolist()
    [[0.75, 0.25], [0.25, 0.75]]
    """
    n, spread = _process(n, persistence, deviation)
    # Point i is a count of n − 1 switches that are on, and each stays as it is with this chance.
    stay, staying = (1 + persistence) / 2, [np.ones(1)]
    for _ in range(n - 1):
        staying.append(np.convolve(staying[-1], [1 - stay, stay]))
    matrix = [np.convolve(staying[on], staying[n - 1 - on][::-1]) for on in range(n)]
    points = np.linspace(-1, 1, n) * spread * math.sqrt(n - 1)
    return MarkovShock(points + real("mean", mean), matrix)
