"""Labels that are every combination of some named variables' values, with no object for each."""

import math
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, wraps
from itertools import product
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdpkit.errors import ModelError
from mdpkit.models.labels import Labels, name_some, plain
from mdpkit.models.rows import Ints

#: A number this near a listed value, as a share of the least gap between the values, is that value.
NEAR = 1e-9

#: The other columns of results' frames.
_TAKEN = frozenset({"value", "gain", "bias", "step", "probability"})


class ProductLabels(Labels):
    """Tuples in C order; or the values themselves, if there is one variable."""

    def __init__(self, variables: Mapping[str, NDArray[Any]], kind: str = "state") -> None:
        self.variables, self.kind = dict(variables), kind
        self.shape = tuple(map(len, variables.values()))
        self._size = math.prod(self.shape)
        strides = (math.prod(self.shape[axis + 1 :]) for axis in range(len(self.shape)))
        self.strides = dict(zip(variables, strides, strict=True))

    is_named = True

    @cached_property
    def fields(self) -> tuple[str, ...]:
        """The variables' names."""
        return tuple(self.variables)

    @cached_property
    def _lists(self) -> list[list[Any]]:
        return [values.tolist() for values in self.variables.values()]

    @cached_property
    def _places(self) -> list[dict[Any, int]]:
        return [{value: place for place, value in enumerate(own)} for own in self._lists]

    @cached_property
    def items(self) -> tuple[Any, ...]:  # type: ignore[override]
        """Every label."""
        return tuple(self)

    def places(self, name: str, positions: Ints) -> Ints:
        """Return which of a variable's values each of some labels has."""
        stride, count = self.strides[name], len(self.variables[name])
        wholes = positions // stride if stride > 1 else positions
        # NumPy divides by a constant several times as fast as it takes a remainder.
        return wholes if stride * count == len(self) else wholes - wholes // count * count

    def place(self, name: str, value: Any) -> int | None:
        """Return which of a variable's values is meant, or None."""
        values = self.variables[name]
        try:
            found = self._places[list(self.variables).index(name)].get(value)
        except TypeError:
            return None
        if found is None and isinstance(value, Real) and values.dtype.kind == "f":
            nearest = int(np.abs(values - float(value)).argmin())
            gap = np.diff(np.sort(values)).min() if len(values) > 1 else abs(values[0])
            return nearest if abs(values[nearest] - float(value)) <= NEAR * gap else None
        return found

    def checked_place(self, name: str, value: Any) -> int:
        """Return which of a variable's values is meant, or raise."""
        if name not in self.variables:
            raise ModelError(
                f"There is no {self.kind} variable {name!r}. "
                f"They are {name_some([*self.variables], 30)}."
            )
        if (place := self.place(name, value)) is not None:
            return place
        values = self.variables[name]
        if isinstance(value, Real) and values.dtype.kind in "if" and len(values) > 8:
            known = f"The nearest is {values[np.abs(values - float(value)).argmin()].item()!r}"
        else:
            known = f"Its values are {name_some(values.tolist())}"
        raise ModelError(f"The variable {name} has no value {plain(value)!r}. {known}.")

    def _parts(self, label: Any) -> tuple[Any, ...] | None:
        parts = (label,) if len(self.shape) == 1 else label
        return parts if isinstance(parts, tuple) and len(parts) == len(self.shape) else None

    def find(self, label: Any) -> int | None:
        if (parts := self._parts(label)) is None:
            return None
        position = 0
        for (name, stride), part in zip(self.strides.items(), parts, strict=True):
            if (place := self.place(name, part)) is None:
                return None
            position += stride * place
        return position

    def _hint(self, label: Any) -> str:
        if (parts := self._parts(label)) is None:
            return f" Each is a tuple of ({', '.join(self.variables)})."
        try:
            self.named(dict(zip(self.variables, parts, strict=True)))
        except ModelError as error:
            return f" {error}"
        return ""

    def named(self, given: Mapping[str, Any]) -> Ints:
        """Return the position of a label given by variable, with an axis for each ``...``."""
        fixed = {name: self.checked_place(name, x) for name, x in given.items() if x is not ...}
        if given.keys() != self.variables.keys():
            raise ModelError(
                f"Give each of {', '.join(self.variables)} a value, or ... for all its values. "
                f"These were given: {', '.join(given)}."
            )
        positions = np.array(sum(self.strides[name] * place for name, place in fixed.items()))
        for name in (name for name in self.variables if name not in fixed):
            steps = self.strides[name] * np.arange(len(self.variables[name]))
            positions = np.add.outer(positions, steps)
        return positions

    def describe(self, position: int) -> str:
        """Return a label with its variables' names, for a message."""
        parts = zip(self.variables, self._parts(self[int(position)]) or (), strict=True)
        return ", ".join(f"{name}={value!r}" for name, value in parts)

    def heading(self, name: str) -> str:
        """Return the heading of a variable's column in a frame."""
        return f"{self.kind} {name}" if name in _TAKEN else name

    def columns(self, positions: Ints) -> dict[str, NDArray[Any]]:
        """Return each variable's values at some positions, with None for −1."""
        columns = {}
        for name, values in self.variables.items():
            column = values[self.places(name, positions)]
            whole = positions.min(initial=0) >= 0
            columns[self.heading(name)] = column if whole else np.where(positions < 0, None, column)  # type: ignore[call-overload]
        return columns

    def check_distinct(self) -> None:
        """Do nothing: the variables' values were checked."""

    def take(self, positions: NDArray[Any]) -> NDArray[Any]:
        flat = np.ravel(positions).astype(np.int64)
        parts = [values[self.places(name, flat)] for name, values in self.variables.items()]
        if len(parts) == 1:
            taken = parts[0] if parts[0].dtype.kind == "i" else parts[0].astype(object)
        else:
            taken = np.fromiter(zip(*(x.tolist() for x in parts), strict=True), object, len(flat))
        return taken.reshape(np.shape(positions))

    def __getitem__(self, position: Any) -> Any:
        if isinstance(found := range(len(self))[position], range):
            return tuple(self.take(np.array(found)).tolist())
        strides = zip(self._lists, self.strides.values(), strict=True)
        parts = tuple(own[found // stride % len(own)] for own, stride in strides)
        return parts[0] if len(parts) == 1 else parts

    def __len__(self) -> int:
        return self._size

    def __iter__(self) -> Iterator[Any]:
        return iter(self._lists[0]) if len(self.shape) == 1 else product(*self._lists)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, ProductLabels):
            return self is other or self._lists == other._lists
        is_range = isinstance(other, range) and len(self.shape) > 1
        return False if is_range else super().__eq__(other)


def part_of(labels: ProductLabels, names: tuple[str, ...]) -> ProductLabels:
    """Return the combinations of only some variables."""
    return ProductLabels({name: labels.variables[name] for name in names}, labels.kind)


def translated(positions: Ints, source: ProductLabels, target: ProductLabels) -> Ints:
    """Return the positions in `target` that agree on the variables that both have."""
    if source.strides == target.strides:
        return positions
    shared = [name for name in source.variables if name in target.variables]
    steps = (target.strides[name] * source.places(name, positions) for name in shared)
    return np.asarray(sum(steps, np.zeros(positions.shape, np.int64)))


def columns_of(labels: Labels, positions: Ints) -> dict[str, Any]:
    """Return some states as the columns of a frame: one for each variable, if they have those."""
    if isinstance(labels, ProductLabels):
        return labels.columns(positions)
    return {"state": labels.take(positions)}


def by_variable(method: Callable[..., Any]) -> Callable[..., Any]:
    """Let a result's method take its state as ``wealth=3, income=0``; ``...`` gives an array."""

    @wraps(method)
    def either_way(self: Any, *arguments: Any, **keywords: Any) -> Any:
        if arguments or not keywords or not isinstance(states := self.mdp.states, ProductLabels):
            return method(self, *arguments, **keywords)
        own = {x: keywords.pop(x) for x in {"step", "state"} - {*states.variables} & {*keywords}}
        if "state" in own:
            return method(self, **own, **keywords)
        positions = states.named(keywords)
        answers = [method(self, states[k], **own) for k in positions.ravel().tolist()]
        if not positions.ndim:
            return answers[0]
        is_plain = all(isinstance(answer, Real | str) for answer in answers)
        return (np.array(answers) if is_plain else np.fromiter(answers, object)).reshape(
            positions.shape
        )

    return either_way
