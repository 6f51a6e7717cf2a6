"""Evaluating a description at many pairs at once, with an axis for each shock."""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdpkit.errors import ModelError
from mdpkit.models.factored.description import Description
from mdpkit.models.factored.functions import Function
from mdpkit.models.factored.locating import interpolated, located
from mdpkit.models.factored.variables import checked_values
from mdpkit.models.product_labels import ProductLabels, part_of, translated
from mdpkit.models.rows import Floats, Ints

#: Chances that a function computes may miss a sum of 1 by this much, and are then rescaled.
ROUNDING = 1e-9


class Frame:
    """The quantities at some pairs, each computed when it is first asked for.

    `states` and `actions` are positions, with equally many axes, that broadcast together. In front
    of those comes an axis for each of `shocks`. Other shocks may be `drawn`, one for each pair.
    """

    def __init__(
        self,
        description: Description,
        states: Ints,
        actions: Ints,
        shocks: Sequence[str] = (),
        drawn: Mapping[str, Ints] | None = None,
    ) -> None:
        self.description, self.states, self.actions = description, states, actions
        self.shocks, self.drawn, self.ndim = shocks, drawn or {}, len(shocks) + states.ndim
        self.shape = np.broadcast(states, actions).shape
        self._values: dict[str, NDArray[Any]] = {}

    def _along(self, shock: str, array: NDArray[Any]) -> NDArray[Any]:
        """Put an array's first axis on a shock's, and any others on the pairs'."""
        sizes = [len(array) if name == shock else 1 for name in self.shocks]
        return array.reshape(*sizes, *(array.shape[1:] or (1,) * self.states.ndim))

    def places(self, name: str) -> Ints:
        """Return which of its values a state or action variable has."""
        if name in (labels := self.description.states).variables:
            return labels.places(name, self.states)
        return self.description.actions.places(name, self.actions)

    def __getitem__(self, name: str) -> NDArray[Any]:
        if name not in self._values:
            known = self.description
            if name in known.derived:
                value = self.call(known.derived[name])
            elif name in self.shocks:
                value = self._along(name, known.shocks[name].values)
            elif name in self.drawn:
                value = known.shocks[name].values[self.drawn[name]]
            else:
                labels = known.states if name in known.states.variables else known.actions
                value = labels.variables[name].take(self.places(name))
            self._values[name] = value = value[(None,) * (self.ndim - value.ndim)].view()
            value.setflags(write=False)
        return self._values[name]

    def call(self, function: Function) -> NDArray[Any]:
        """Return a function's values."""
        values = [self[name] for name in function.arguments]
        return function.array(function(values), values, self.ndim)

    def numbers(self, function: Function) -> Floats:
        """Return a function's values, which must be numbers."""
        if (result := self.call(function)).dtype.kind == "U":
            raise ModelError(f"{function.subject} must return numbers, not text.")
        return result.astype(float, copy=False)

    def flags(self, function: Function) -> NDArray[np.bool_]:
        """Return a function's values, which must be true or false."""
        result = self.call(function)
        if result.dtype.kind != "b" and not np.isin(result, (0, 1)).all():
            raise ModelError(
                f"{function.subject} must return True or False, as a comparison does, not "
                f"{result[~np.isin(result, (0, 1))].flat[0].item()!r}."
            )
        return result.astype(bool, copy=False)

    def listed_chances(self, name: str) -> tuple[NDArray[Any], Floats]:
        """Return the values and the chances that a shock's function gives, as they are."""
        function: Any = self.description.shocks[name].chances
        values = [self[argument] for argument in function.arguments]
        if not isinstance(given := function(values), Mapping):
            raise ModelError(
                f"{function.subject} must return a dict from values to chances, such as "
                f"{{0: 1 - p, 1: p}}, not {given!r:.60}."
            )
        rows = [function.array(chance, values, self.ndim) for chance in given.values()]
        if any(row.dtype.kind == "U" for row in rows):
            raise ModelError(f"{function.subject} must give numbers as chances, not text.")
        listed = checked_values(list(given), function.title)
        chances = np.array(np.broadcast_arrays(*rows), float)
        return listed, chances.reshape(len(rows), *chances.shape[1 + len(self.shocks) :])

    def chances(self, name: str) -> Floats:
        """Return a shock's chances along its axis: NaN at the pairs where they are not valid."""
        shock = self.description.shocks[name]
        if not isinstance(shock.chances, Function):
            rows = shock.chances[self.places(shock.parent)] if shock.parent else shock.chances[0]
            return self._along(name, np.moveaxis(rows, -1, 0))
        values, chances = self.listed_chances(name)
        if not np.array_equal(values, shock.values):
            raise ModelError(f"The shock {name} must list the same values, in order, every time.")
        with np.errstate(all="ignore"):
            if name == self.description.jump:
                return self._along(name, _shares_of_rates(chances))
            total = chances.sum(axis=0)
            # A last chance that is written as 1 − p − q can come out a hair below 0.
            is_valid = (np.abs(total - 1) <= ROUNDING) & (chances.min(axis=0) >= -(2.0**-50))
            chances = np.maximum(chances, 0)
            return self._along(name, np.where(is_valid, chances / chances.sum(axis=0), np.nan))

    def total_rate(self) -> Floats:
        """Return the rate at which each pair is left, in a model with rates."""
        assert self.description.jump
        with np.errstate(all="ignore"):
            total: Floats = self.listed_chances(self.description.jump)[1].sum(axis=0)
        return total[(None,) * len(self.shocks)]

    def joint_chances(self) -> Floats:
        """Return the chance of each combination of the frame's shocks."""
        return reduce(np.multiply, map(self.chances, self.shocks), np.ones((1,) * self.ndim))

    def flat(self, array: NDArray[Any], corners: int = 0) -> NDArray[Any]:
        """Return an array with one axis for all outcomes, and then the pairs' axes."""
        sizes = (len(self.description.shocks[name].values) for name in self.shocks)
        shape = *(2,) * corners, *sizes, *self.shape
        full = array if array.shape == shape else np.broadcast_to(array, shape)
        return full.reshape(math.prod(shape[: -len(self.shape)]), *self.shape)

    def next_places(self, name: str) -> tuple[Ints, Floats | None]:
        """Return a state variable's next place, or −1; on a grid, also the next point's share."""
        known = self.description
        function, values = known.transitions[name], known.states.variables[name]
        if name in known.grids:
            places, shares = interpolated(values, self.numbers(function))
        else:
            places, shares = located(values, self.call(function)), None
        if known.jump in self.shocks:
            # Where no jump ever comes, it does not matter where one would lead.
            places = np.where(self.total_rate() == 0, 0, places)
        return places, shares

    def outcomes(self, strides: Mapping[str, int]) -> tuple[Ints, Floats]:
        """Return Σ stride × next place over some state variables, and the chance, per outcome.

        Both are `flat`. The sum is negative where a next value is not valid.
        """
        targets, chances, corners = np.zeros((1,) * self.ndim, np.int64), self.joint_chances(), 0
        for name, stride in strides.items():
            places, shares = self.next_places(name)
            steps = stride * places if places.min(initial=0) >= 0 else _marked(places, stride)
            if shares is None:
                targets = targets + steps
            else:
                targets = np.stack([lower := targets + steps, lower + stride])
                chances = np.stack([chances * (1 - shares), chances * shares])
                corners += 1
        return self.flat(targets, corners), self.flat(chances, corners)

    def distinct(self, functions: Iterable[Function]) -> tuple[Ints, Ints, Ints]:
        """Return the states and actions of one pair of each kind, and every pair's kind.

        Pairs are of a kind if some functions cannot tell them apart, as when only the stock after
        ordering matters. Shocks then need to be worked through only once for each kind.
        """
        keys, span, size = np.zeros((1,) * self.ndim, np.int64), 1, math.prod(self.shape)
        for name in self.description.settled_inputs(functions):
            is_derived = name in self.description.derived
            codes, count = _coded(self[name] if is_derived else self.places(name), 4 * size)
            keys, span = keys * count + codes, span * count
            if span > 4 * size:
                keys, span = _coded(keys, 4 * size)
        keys = np.broadcast_to(keys, self.shape)
        examples = np.full(span, -1)
        examples[keys.ravel()] = np.arange(size)
        kinds, at = (
            np.cumsum(examples >= 0) - 1,
            np.unravel_index(examples[examples >= 0], self.shape),
        )
        states, actions = (np.broadcast_to(x, self.shape)[at] for x in (self.states, self.actions))
        return states, actions, kinds[keys]


def parents_of(known: Description, functions: Sequence[Function]) -> list[ProductLabels]:
    """Return the combinations of the state variables that functions use, and of the actions."""
    return [part_of(x, known.among(x.variables, functions)) for x in (known.states, known.actions)]


def frame_over(known: Description, states: ProductLabels, actions: ProductLabels) -> Frame:
    """Return a frame with a row for each combination of some states, and a column for actions'."""
    rows = translated(np.arange(len(states)), states, known.states)
    return Frame(
        known, rows[:, None], translated(np.arange(len(actions)), actions, known.actions)[None]
    )


def _shares_of_rates(rates: Floats) -> Floats:
    """Return the chance that each jump is the next. Where all rates are 0, the first stands in."""
    total = rates.sum(axis=0)
    shares = np.where(rates == np.inf, 1, rates / np.where(total == 0, 1, total))
    shares[0] += total == 0
    return np.where((rates >= 0).all(axis=0) & (shares.sum(axis=0) < 1.5), shares, np.nan)


def _marked(places: Ints, stride: int) -> Ints:
    return np.where(places < 0, -(2**40), stride * places)


def _coded(values: NDArray[Any], most: int) -> tuple[Ints, int]:
    """Number some values from 0, with at most `most` numbers; return those and a bound on them."""
    if values.dtype.kind in "bi" and (span := int(values.max()) - int(values.min()) + 1) <= most:
        return values.astype(np.int64, copy=False) - int(values.min()), span
    distinct, codes = np.unique(values, return_inverse=True)
    return codes.reshape(values.shape), len(distinct)
