"""A network of automata with guarded commands, from JANI's JSON (https://jani-spec.org)."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from mdpkit.formats.checkers.expressions import OPERATORS, Tree, conditional

_SIGNS = {"∧": "&", "∨": "|", "¬": "!", "⇒": "=>", "≠": "!=", "≤": "<=", "≥": ">="}
_SIGNS |= {"ite": "?", "pow": "^"}
_OPERANDS = ("if", "then", "else", "left", "right", "exp")


class BeyondError(Exception):
    """The model has something that only Storm's own search handles, such as arrays."""


class Variable(NamedTuple):
    """A part of the state. Its bounds and first value are constant expressions.

    Without a first value, it may start at any.
    """

    low: Tree
    high: Tree
    first: Tree
    is_bool: bool = False


class Destination(NamedTuple):
    """One outcome of a command. Assignments to transient variables are rewards."""

    probability: Tree
    assignments: dict[str, Tree]


class Command(NamedTuple):
    """What an automaton may do where the guard holds."""

    guard: Tree
    destinations: list[Destination]
    assignments: dict[str, Tree]


class Network(NamedTuple):
    """Commands in groups, one for each automaton and action.

    A move has a name and some groups, and takes one enabled command from each. `labels` and
    `rewards` give the transient variables' values in a state. The initial states satisfy `initial`.
    """

    is_chain: bool
    variables: dict[str, Variable]
    groups: list[list[Command]]
    moves: list[tuple[str, list[int]]]
    labels: dict[str, Tree]
    rewards: dict[str, Tree]
    initial: Tree


def _require(condition: Any) -> None:
    if not condition:
        raise BeyondError


def _inlined(data: Any, functions: Mapping[str, Any], arguments: Mapping[str, Any]) -> Any:
    """Return a part of the model with each call replaced by the function's body."""
    if isinstance(data, list):
        return [_inlined(x, functions, arguments) for x in data]
    if not isinstance(data, dict):
        return arguments.get(data, data)
    if data.get("op") != "call":
        return {k: x if k == "op" else _inlined(x, functions, arguments) for k, x in data.items()}
    _require(data["function"] in functions)
    function = functions[data["function"]]
    names = [parameter["name"] for parameter in function["parameters"]]
    given = dict(zip(names, _inlined(data["args"], functions, arguments), strict=True))
    return _inlined(function["body"], functions, given)


def _tree(data: Any) -> Tree:
    if not isinstance(data, dict):
        return data
    if "op" not in data:
        _require("exp" in data)
        return _tree(data["exp"])
    _require((operator := _SIGNS.get(data["op"], data["op"])) in OPERATORS)
    operands = [_tree(data[key]) for key in _OPERANDS if key in data]
    return conditional(*operands) if operator == "?" else (operator, *operands)


def _assignments(listed: Any) -> dict[str, Tree]:
    _require(all(isinstance(x["ref"], str) and not x.get("index") for x in listed or ()))
    return {x["ref"]: _tree(x["value"]) for x in listed or ()}


def _variable(data: Mapping[str, Any]) -> Variable:
    kind, first = data["type"], _tree(data.get("initial-value"))
    if kind == "bool":
        return Variable(0, 1, first, True)
    _require(kind == "int" or (isinstance(kind, dict) and kind.get("base") == "int"))
    bounds = {"lower-bound": -(2**31), "upper-bound": 2**31 - 1} | ({} if kind == "int" else kind)
    return Variable(_tree(bounds["lower-bound"]), _tree(bounds["upper-bound"]), first)


def _commands(automaton: Mapping[str, Any], place: str) -> Iterator[tuple[str | None, Command]]:
    """Yield each edge's action and command. The variable `place` holds the location, if any."""
    numbers = {location["name"]: k for k, location in enumerate(automaton["locations"])}
    for edge in automaton["edges"]:
        guard, destinations = _tree(edge.get("guard", True)), []
        for x in edge["destinations"]:
            moved = {place: numbers[x["location"]]} if place else {}
            assigned = _assignments(x.get("assignments")) | moved
            destinations.append(Destination(_tree(x.get("probability", 1)), assigned))
        guard = ("&", ("=", place, numbers[edge["location"]]), guard) if place else guard
        yield (
            edge.get("action"),
            Command(guard, destinations, _assignments(edge.get("assignments"))),
        )


def _moves(system: Mapping[str, Any], groups: list[Any]) -> Iterator[tuple[str, list[int]]]:
    numbers, names = {key: k for k, key in enumerate(groups)}, []
    for element in system["elements"]:
        _require("automaton" in element)
        _require(not element.get("input-enable") and element["automaton"] not in names)
        names.append(element["automaton"])
    # An edge with an action needs a synchronisation vector, unless one automaton is all there is.
    is_single = len(names) == 1 and "syncs" not in system
    alone = [key for key in groups if key[1] is None or is_single]
    yield from ((action or "", [numbers[name, action]]) for name, action in alone if name in names)
    for sync in system.get("syncs") or ():
        keys = [key for key in zip(names, sync["synchronise"], strict=True) if key[1] is not None]
        if all(key in numbers for key in keys):
            yield sync.get("result") or "", [numbers[key] for key in keys]


def network_of(model: Mapping[str, Any]) -> Network:
    """Read a model whose constants have been replaced, or raise `BeyondError`."""
    _require(not any(automaton.get("functions") for automaton in model["automata"]))
    if functions := {x["name"]: x for x in model.get("functions", ())}:
        model = _inlined(model, functions, {})
    variables: dict[str, Variable] = {}
    labels: dict[str, Tree] = {}
    rewards: dict[str, Tree] = {}
    initial: Tree = True
    for part in model, *model["automata"]:
        initial = "&", initial, _tree(part.get("restrict-initial", True))
        for x in part.get("variables", ()):
            _require(all(x["name"] not in known for known in (variables, labels, rewards)))
            if not x.get("transient"):
                variables[x["name"]] = _variable(x)
            elif x["type"] == "bool":
                labels[x["name"]] = _tree(x["initial-value"])
            else:
                _require(x["initial-value"] == 0)
                rewards[x["name"]] = 0
    groups: dict[Any, list[Command]] = {}
    for automaton in model["automata"]:
        names = [location["name"] for location in automaton["locations"]]
        _require(len(automaton["initial-locations"]) == 1)
        if place := f"_loc_{automaton['name']}" * (len(names) > 1):
            first = names.index(automaton["initial-locations"][0])
            variables[place] = Variable(0, len(names) - 1, first)
        for k, location in enumerate(automaton["locations"]):
            for name, value in _assignments(location.get("transient-values")).items():
                known = labels if name in labels else rewards
                known[name] = ("?", ("=", place, k), value, known[name]) if place else value
        for action, command in _commands(automaton, place):
            groups.setdefault((automaton["name"], action), []).append(command)
    _require(variables)
    moves = list(_moves(model["system"], list(groups)))
    is_chain = model["type"] == "dtmc"
    return Network(is_chain, variables, [*groups.values()], moves, labels, rewards, initial)
