"""A factored model as the user gave it, checked, and what each function depends on."""

import math
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mdpkit.errors import ModelError
from mdpkit.models.building.arguments import numbers
from mdpkit.models.building.quantities import Key, describe, given_quantities
from mdpkit.models.factored.functions import Function, function_of
from mdpkit.models.factored.variables import Grid, MarkovShock, checked_chances, checked_values
from mdpkit.models.product_labels import ProductLabels
from mdpkit.models.rows import Floats

#: A shock or a transition has an axis of its own in the arrays, and NumPy broadcasts 32.
MOST_AXES = 30

_NO_SHOCKS = "It is settled before the shocks are drawn."
_STATES_ONLY = "It depends on the state alone."


class Shock(NamedTuple):
    """A random variable that is drawn afresh at each step.

    Its `chances` are one row; or a row for each value of the state variable `parent`; or a function
    that returns a mapping from values to chances, in which case `values` are found by calling it.
    """

    values: NDArray[Any]
    chances: Floats | Function
    parent: str | None = None


def _named(what: str, given: Any, example: str) -> Mapping[str, Any]:
    given = {} if given is None else given
    if not isinstance(given, Mapping) or not all(isinstance(name, str) for name in given):
        raise ModelError(f"{what} must be a dict with names as keys, such as {example}.")
    return given


def _of_distribution(name: str, given: Any) -> dict[Any, float]:
    """Return the values and chances of one of SciPy's discrete distributions."""
    low, high = given.support()
    if not hasattr(given, "pmf") or not high - low < 10**7:
        raise ModelError(
            f"The shock {name} needs a discrete distribution with finitely many values. Cut it off "
            "yourself, as in {k: d.pmf(k) for k in range(30)} | {30: d.sf(29)}."
        )
    listed = getattr(given, "dist", given)
    if hasattr(listed, "xk"):
        return dict(zip((listed.xk + (low - listed.xk.min())).tolist(), listed.pk, strict=True))
    values = np.arange(low, high + 1)
    values = values.astype(np.int64) if float(low).is_integer() else values
    return dict(zip(values.tolist(), given.pmf(values), strict=True))


class Description:
    """The variables and functions of a `FactoredMDP`, whose arguments these are.

    A `MarkovShock` x is a state variable whose transition is the shock ``next_x``.
    """

    def __init__(
        self, states: Any, actions: Any, transitions: Any, reward: Any, **more: Any
    ) -> None:
        states = _named("states", states, "{'stock': range(10)}")
        actions = _named("actions", actions, "{'order': range(5)}")
        shocks = _named("shocks", more["shocks"], "{'demand': {0: 0.4, 1: 0.6}}")
        derived = _named(
            "derived", more["derived"], "{'level': lambda stock, order: stock + order}"
        )
        chains = {name: x for name, x in states.items() if isinstance(x, MarkovShock)}
        names = [*states, *actions, *shocks, *(f"next_{name}" for name in chains), *derived]
        for name in (name for name in names if names.count(name) > 1):
            raise ModelError(f"The name {name!r} is used twice. Each variable needs its own.")
        self.states, self.actions = _labels(states, "state"), _labels(actions, "action")
        self.grids = {name for name, x in states.items() if isinstance(x, Grid)}
        self.rescalings = tuple(f"{n}: {x}" for n, c in chains.items() for x in c.rescalings)
        self.shocks = {f"next_{n}": Shock(c.values, c.matrix, n) for n, c in chains.items()}
        self._shock_names = [*self.shocks, *shocks]
        if len(self._shock_names) + len(self.grids) > MOST_AXES:
            raise ModelError(f"A model can have at most {MOST_AXES} shocks and Grids together.")

        self.derived: dict[str, Function] = {}
        known = names[: len(names) - len(derived)]
        for name, given in derived.items():
            rule = "A derived quantity can use those that are listed before it."
            self.derived[name] = function_of(f"the derived quantity {name}", given, known, rule)
            known.append(name)
        settled = [name for name in names if not self.roots([name]) & {*self._shock_names}]
        self.of_state = [name for name in settled if not self.roots([name]) & {*actions}]
        #: The shock that has rates in place of chances.
        self.jump = _jump(more["rates"], shocks, chains)
        for name, given in shocks.items():
            self.shocks[name] = self._shock(name, given, settled)
        self._known = names
        #: What outcomes have beside their reward: durations, reward rates and measures.
        self.quantities: dict[Key, list[Function]] = {
            key: self.terms(f"the {describe(key)}", given)
            for key, given in given_quantities(more).items()
        }
        self.is_timed = bool(self.jump) or any(key[0] != "measures" for key in self.quantities)
        self.reward = self.terms("the reward", 0 if reward is None and self.is_timed else reward)
        self.transitions = self._transitions(transitions, chains)

        def optional(name: str, known: list[str], rule: str) -> Function | None:
            given = more[name]
            return (
                None if given is None else function_of(f"the function {name}", given, known, rule)
            )

        self.available = optional("available", settled, _NO_SHOCKS)
        self.terminal = optional("terminal", self.of_state, _STATES_ONLY)
        self.final = optional("final", self.of_state, _STATES_ONLY)
        if self.final and not self.terminal:
            raise ModelError("final= gives the values of terminal states, so it needs terminal=.")
        self._check_used([*shocks, *derived, *(x for x in actions if len(actions[x]) > 1)])

    def terms(self, title: str, given: Any) -> list[Function]:
        """Read a function, or a list of them that are to be added up."""
        if not isinstance(given, list):
            return [function_of(title, given, self._known)]
        titled = ((f"term {k} of {title}", term) for k, term in enumerate(given or [0], 1))
        return [function_of(*term, self._known) for term in titled]

    def _shock(self, name: str, given: Any, settled: list[str]) -> Shock:
        if name == self.jump and isinstance(given, Mapping):
            return Shock(np.empty(0), Function(f"the shock {name}", partial(dict, given), ()))
        if name == self.jump and hasattr(given, "support"):
            raise ModelError(f"The shock {name} needs rates, and a distribution has chances.")
        if hasattr(given, "support"):
            given = _of_distribution(name, given)
        if hasattr(given, "items"):
            values = checked_values([value for value, _ in given.items()], f"the shock {name}")
            row = numbers([chance for _, chance in given.items()], f"chances of the shock {name}")
            if row.ndim != 1:
                raise ModelError(f"The shock {name} needs one chance for each of its values.")
            chances, rescalings = checked_chances(row[None], lambda _: f"the shock {name}")
            self.rescalings += rescalings
            return Shock(values, chances)
        if not callable(given) and not (isinstance(given, tuple) and given and callable(given[0])):
            raise ModelError(
                f"The shock {name} must be a dict from values to chances, one of SciPy's discrete "
                f"distributions, or a function that returns such a dict; not {given!r:.60}."
            )
        return Shock(np.empty(0), function_of(f"the shock {name}", given, settled, _NO_SHOCKS))

    def _transitions(self, given: Any, chains: Mapping[str, Any]) -> dict[str, Function]:
        given = _named("transitions", given, "{'stock': lambda stock, order: stock + order}")
        for name in given:
            if name in chains:
                raise ModelError(f"{name} is a MarkovShock, so it needs no transition. Remove it.")
            if name not in self.states.variables:
                known = ", ".join(self.states.variables)
                raise ModelError(f"There is a transition for {name!r}, but the states are {known}.")
        functions = {}
        for name in self.states.variables:
            if name not in given and name not in chains:
                raise ModelError(
                    f"The state variable {name} has no transition. If it never changes, give "
                    f"transitions={{{name!r}: lambda {name}: {name}}}."
                )
            rule = (np.asarray, f"next_{name}") if name in chains else given[name]
            functions[name] = function_of(f"the transition of {name}", rule, self._known)
        return functions

    def functions(self) -> list[Function]:
        """Return every function that gives an array."""
        optional = filter(None, (self.available, self.terminal, self.final))
        return [*self.derived.values(), *self.counted(), *self.transitions.values(), *optional]

    def counted(self) -> list[Function]:
        """Return the terms of the reward and of the other quantities."""
        return [term for terms in (self.reward, *self.quantities.values()) for term in terms]

    def _check_used(self, names: list[str]) -> None:
        used = self.reach(x for f in self.functions()[len(self.derived) :] for x in f.arguments)
        for name in (name for name in names if name not in used):
            raise ModelError(
                f"Neither the reward nor a transition depends on {name}. Name it as an argument of "
                "the function that needs it, or remove it."
            )

    def inputs_of(self, name: str) -> tuple[str, ...]:
        """Return what a quantity is computed from, or what a shock's chances are."""
        if name in self.derived:
            return self.derived[name].arguments
        if (shock := self.shocks.get(name)) is None:
            return ()
        if isinstance(shock.chances, Function):
            return shock.chances.arguments
        return (shock.parent,) if shock.parent else ()

    def reach(self, names: Iterable[str]) -> set[str]:
        """Return some quantities and all that they depend on."""
        found, todo = set(), list(names)
        while todo:
            if (name := todo.pop()) not in found:
                found.add(name)
                todo += self.inputs_of(name)
        return found

    def roots(self, names: Iterable[str]) -> set[str]:
        """Return the state, action and shock variables that some quantities depend on."""
        return self.reach(names) - {*self.derived}

    def among(self, names: Iterable[str], functions: Iterable[Function | None]) -> tuple[str, ...]:
        """Return those of some variables that some functions depend on."""
        used = self.reach(x for function in functions if function for x in function.arguments)
        return tuple(name for name in names if name in used)

    def shocks_of(self, functions: Iterable[Function]) -> tuple[str, ...]:
        """Return the shocks that some functions depend on."""
        return self.among(self.shocks, functions)

    def settled_inputs(self, functions: Iterable[Function]) -> list[str]:
        """Return the last quantities before any shock through which functions see the pair."""
        found: dict[str, None] = {}
        todo = [x for function in functions for x in function.arguments]
        while todo:
            if self.reach([name := todo.pop()]) & {*self.shocks}:
                todo += self.inputs_of(name)
            else:
                found[name] = None
        return list(found)

    def groups(self) -> list[tuple[str, ...]]:
        """Return the state variables in groups whose next values are independent of each other."""
        groups: list[tuple[set[str], set[str]]] = []
        for name, function in self.transitions.items():
            members, shocks = {name}, set(self.shocks_of([function]))
            for other in [group for group in groups if group[1] & shocks]:
                groups.remove(other)
                members, shocks = members | other[0], shocks | other[1]
            groups.append((members, shocks))
        order = list(self.transitions)
        listed = (tuple(sorted(members, key=order.index)) for members, _ in groups)
        return sorted(listed, key=lambda group: order.index(group[0]))

    def outcome_count(self, names: Iterable[str], more: Iterable[Function] = ()) -> int:
        """Return how many outcomes some state variables have together, with `more`'s shocks."""
        functions = [*(self.transitions[name] for name in names), *more]
        draws = math.prod(len(self.shocks[name].values) for name in self.shocks_of(functions))
        return int(draws * 2 ** len(self.grids.intersection(names)))


def _jump(rates: Any, shocks: Mapping[str, Any], chains: Mapping[str, Any]) -> str | None:
    if rates is None or rates is False:
        return None
    name = next(iter(shocks)) if rates is True and len(shocks) == 1 else rates
    if not isinstance(name, str) or name not in shocks:
        raise ModelError(
            "rates= names the shock that has rates in place of chances, as in shocks={'event': "
            f"{{'arrival': 2, 'service': 3}}}}, rates='event'. It cannot be {rates!r:.60}."
        )
    if chains:
        raise ModelError(
            f"The MarkovShock {next(iter(chains))} moves once a step, and with rates= there are no "
            f"fixed steps. List its values, and make its moves values of {name}."
        )
    return name


def _labels(variables: Mapping[str, Any], kind: str) -> ProductLabels:
    if not variables:
        raise ModelError(f"A model needs at least one {kind} variable.")
    values = {}
    for name, given in variables.items():
        if not isinstance(given, Grid | MarkovShock):
            values[name] = checked_values(given, name)
        elif kind == "state":
            values[name] = given.values
        else:
            raise ModelError(
                f"The action {name} needs a list of values, not a {type(given).__name__}."
            )
    return ProductLabels(values, kind)
