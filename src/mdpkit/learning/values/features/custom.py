"""Features from the user's function or matrix."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numba.extending import is_jitted

from mdpkit.compiling.structs import Bound, allocating_entry, in_python
from mdpkit.errors import ModelError
from mdpkit.learning.values.features.base import Encoder, FeatureMap, Sparse, rows_for
from mdpkit.models.building.alignment import by_label, is_labelled
from mdpkit.models.building.arguments import numbers
from mdpkit.models.rows import Floats, Ints
from mdpkit.models.settings import flag, whole


def _vector(function: Any, state: Any, size: int | None) -> Floats:
    """Return a state's features, or raise unless they are `size` finite numbers."""
    vector = np.atleast_1d(numbers(function(state), f"features of state {state!r}"))
    if vector.ndim != 1 or not len(vector) or size not in (None, len(vector)):
        wanted = "a list of numbers" if size is None else f"{size} numbers"
        got = f"{len(vector)}" if vector.ndim == 1 else f"an array of shape {vector.shape}"
        raise ModelError(f"The features of state {state!r} must be {wanted}, not {got}.")
    if not np.isfinite(vector).all():
        raise ModelError(f"The features of state {state!r} must be finite, not {vector}.")
    return vector


def _packed(matrix: Any) -> Sparse:
    from scipy.sparse import csr_array

    rows = csr_array(matrix)
    rows.sum_duplicates()
    counts = np.diff(rows.indptr)
    indices, x = rows_for(rows.shape[0], max(int(counts.max(initial=0)), 1))
    filled = np.arange(x.shape[1]) < counts[:, None]
    indices[filled], x[filled] = rows.indices, rows.data
    return Sparse(indices, x, rows.shape[1])


class _Interpreted(Encoder):
    """Asks a Python function about the latest state of ``self.space``."""

    @in_python
    def encode(self) -> int:
        try:
            vector = _vector(self.python_function, self.space.latest(), self.size)
        except ModelError as error:
            raise self.space.fault(str(error).replace("The", "the", 1)) from None
        count = len(active := vector.nonzero()[0])
        self.indices[:count], self.x[:count] = active, vector[active]
        return count

    def encode_all(self, observations: Any) -> Sparse:
        rows = [_vector(self.python_function, seen, self.size) for seen in observations]
        x = np.array(rows).reshape(-1, self.size)
        return Sparse(np.broadcast_to(np.arange(self.size), x.shape), x, self.size)


class _Compiled(Encoder):
    lends_arrays = True

    def bind(self) -> Bound:
        return Bound(_call, self)

    @in_python
    def refuse(self) -> None:
        try:
            _vector(self.function, self.observation, self.size)
        except ModelError as error:
            if not hasattr(self, "space"):
                raise
            raise self.space.fault(str(error).replace("The", "the", 1)) from None


@allocating_entry
def _call(encoder: Any) -> int:
    vector, count = encoder.function(encoder.observation), 0
    if len(vector) != encoder.size:
        encoder.refuse()
        return 0
    for k in range(len(vector)):
        if not np.isfinite(vector[k]):
            encoder.refuse()
        elif vector[k] != 0:
            encoder.indices[count], encoder.x[count] = k, vector[k]
            count += 1
    return count


@dataclass(frozen=True, eq=False)
class Features(FeatureMap):
    """Your own features. A bare function or matrix given as ``features=`` is wrapped in this.

    Parameters
    ----------
    source : function or matrix
        A function from a state to a vector of numbers; or, where states are listed, a dense or
        sparse matrix with a row for each, or a data frame with the states as its index.
        A function that is compiled with ``numba.njit`` gets real
        observations as an array, and keeps the run out of the interpreter.
    size : int, optional
        The length that the vectors must have.
    normalize : bool
        Divide step sizes by the largest squared length of a vector so far. If false, they are the
        textbook's α as it stands.

    Examples
    --------
    >>> import mdpkit as mk
    >>> line = Features(lambda state: [1, state / 10])
    >>> run = mk.learn(mk.problems.random_walk(), mk.LSTD(features=line), episodes=5000)
    >>> run.weights.round(1)
    array([-1.,  1.])
    """

    source: Any
    size: int | None = None
    normalize: bool = True

    def __post_init__(self) -> None:
        size = None if self.size is None else whole("size", self.size, 1)
        vars(self).update(size=size, normalize=flag("normalize", self.normalize))
        if isinstance(self.source, type):
            raise ModelError(f"features is a class. Call it: {self.source.__name__}().")
        if callable(self.source):
            return
        is_sparse = hasattr(self.source, "tocsr")
        given = self.source.tocsr() if is_sparse else numbers(self.source, "features")
        matrix = given.astype(float, copy=True)
        if matrix.ndim != 2 or not matrix.shape[1] or size not in (None, matrix.shape[1]):
            raise ModelError(
                f"A feature matrix needs a row for each state and {size or 'some'} columns, "
                f"not the shape {matrix.shape}."
            )
        if not np.isfinite(matrix.data if is_sparse else matrix).all():
            raise ModelError("The feature matrix must be finite.")
        vars(self).update(source=self.source.astype(float) if is_labelled(self.source) else matrix)

    def encoder(self, example: Any, bounds: Floats | None) -> Encoder:
        if not callable(self.source):
            raise ModelError("A feature matrix needs listed states. Give a function instead.")
        is_real = isinstance(example, np.ndarray) or (
            isinstance(example, tuple) and all(isinstance(part, float) for part in example)
        )
        if is_real and is_jitted(self.source):
            point = np.array(example, float).ravel()
            size = len(_vector(self.source, point, self.size))
            return _Compiled(size, size, len(point), function=self.source)
        size = len(_vector(self.source, example, self.size))
        encoder = _Interpreted(size, size, 0)
        encoder.python_function = self.source
        return encoder

    def of_listed(self, states: Sequence[Any], acting: Ints, bounds: Floats | None) -> Sparse:
        from scipy.sparse import csr_array

        if is_labelled(frame := self.source):
            rows = by_label(frame, "features", states, frame.columns, fill=np.nan)
            rows = np.array(rows, float)[acting]
            if (gaps := np.isnan(rows[:, 0])).any():
                raise ModelError(f"The features have no row for {states[acting[gaps][0]]!r}.")
            return _packed(rows)
        if not callable(self.source):
            if (count := self.source.shape[0]) not in (len(states), len(acting)):
                raise ModelError(
                    f"The feature matrix has {count:,} rows, and there are {len(states):,} states."
                )
            return _packed(self.source[acting] if count == len(states) else self.source)
        size, indices, x, first = self.size, [], [], [0]
        for k in acting.tolist():
            size = len(vector := _vector(self.source, states[k], size))
            indices.append(vector.nonzero()[0])
            x.append(vector[indices[-1]])
            first.append(first[-1] + len(x[-1]))
        parts = np.concatenate(x), np.concatenate(indices), first
        return _packed(csr_array(parts, shape=(len(acting), size)))

    def constant(self, size: int, x: Floats) -> None:
        return None

    def is_binary(self, x: Floats | None) -> bool:
        return x is not None and super().is_binary(x)
