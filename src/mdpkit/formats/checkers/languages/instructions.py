"""Expressions as instructions on an array of registers, which one compiled loop can run.

Compiling each model itself would take longer than searching most models.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from mdpkit.compiling import inlined
from mdpkit.formats.checkers.expressions import Tree, value_of
from mdpkit.formats.checkers.languages.network import BeyondError
from mdpkit.models.rows import Floats, Ints

_SIGNS = "= != < <= & | + - * / ? min max mod ^ floor".split()  # noqa: SIM905
_EQUAL, _UNEQUAL, _BELOW, _AT_MOST, _AND, _OR, _PLUS, _MINUS = range(8)
_TIMES, _OVER, _IF, _LEAST, _MOST, _MODULO, _POWER, _FLOOR = range(8, 16)

#: The other operators, in terms of those.
_REWRITTEN: dict[str, Any] = {
    ">": lambda a, b: ("<", b, a),
    ">=": lambda a, b: ("<=", b, a),
    "!": lambda a: ("=", a, 0),
    "=>": lambda a, b: ("<=", a, b),
    "<=>": lambda a, b: ("=", a, b),
    "xor": lambda a, b: ("!=", a, b),
    "ceil": lambda a: ("-", 0, ("floor", ("-", 0, a))),
    "abs": lambda a: ("max", a, ("-", 0, a)),
    "%": lambda a, b: ("-", a, ("*", b, ("trc", ("/", a, b)))),
    "trc": lambda a: ("?", ("<", a, 0), ("ceil", a), ("floor", a)),
}


def names_in(tree: Tree) -> set[str]:
    """Return the variables that an expression reads."""
    if isinstance(tree, tuple):
        return set().union(*map(names_in, tree[1:]))
    return {tree} if isinstance(tree, str) else set()


def constant(tree: Tree) -> Any:
    """Return the value of an expression that reads no variable."""
    if names_in(tree):
        raise BeyondError
    return value_of(tree, str, str)


class Assembler:
    """Collects instructions: an operator, the register to set, and three to read.

    The first registers hold the state's variables.
    """

    def __init__(self, variables: Iterable[str]) -> None:
        self._known: dict[Any, int] = {name: k for k, name in enumerate(variables)}
        self.registers, self.code = [0.0] * len(self._known), [(0, 0, 0, 0, 0)]

    def add(self, tree: Tree) -> tuple[int, int, int]:
        """Return where an expression's instructions start and stop, and its register."""
        start, result = len(self.code), self._register(tree, {})
        return start, len(self.code), result

    def _register(self, tree: Tree, done: dict[Any, int]) -> int:
        if isinstance(tree, str) and tree not in self._known:
            raise BeyondError
        if not isinstance(tree, tuple):
            if tree not in self._known:
                self._known[tree] = len(self.registers)
                self.registers.append(float(tree))
            return self._known[tree]
        if not names_in(tree):
            return self._register(float(constant(tree)), done)
        if tree[0] in _REWRITTEN:
            return self._register(_REWRITTEN[tree[0]](*tree[1:]), done)
        a, b, c, *_ = *(self._register(part, done) for part in tree[1:]), 0, 0
        if (key := (tree[0], a, b, c)) not in done:
            done[key] = len(self.registers)
            self.code.append((_SIGNS.index(tree[0]), done[key], a, b, c))
            self.registers.append(0.0)
        return done[key]


@inlined
def _apply(sign: int, a: float, b: float, c: float) -> float:
    if sign == _EQUAL:
        return 1.0 if a == b else 0.0
    if sign == _UNEQUAL:
        return 1.0 if a != b else 0.0
    if sign == _BELOW:
        return 1.0 if a < b else 0.0
    if sign == _AT_MOST:
        return 1.0 if a <= b else 0.0
    if sign == _AND or sign == _LEAST:  # noqa: SIM109
        return min(a, b)
    if sign == _OR or sign == _MOST:  # noqa: SIM109
        return max(a, b)
    if sign == _PLUS:
        return a + b
    if sign == _MINUS:
        return a - b
    if sign == _TIMES:
        return a * b
    if sign == _OVER:
        return a / b
    if sign == _IF:
        return b if a else c
    if sign == _MODULO:
        return a % b
    return a**b if sign == _POWER else np.floor(a)  # type: ignore[no-any-return]


@inlined
def run(code: Ints, registers: Floats, start: int, stop: int, result: int) -> float:
    """Return the value of an expression, given what `Assembler.add` returned."""
    for k in range(np.uint64(start), np.uint64(stop)):
        a, b = registers[np.uint64(code[k, 2])], registers[np.uint64(code[k, 3])]
        c = registers[np.uint64(code[k, 4])]
        registers[np.uint64(code[k, 1])] = _apply(code[k, 0], a, b, c)
    return registers[np.uint64(result)]  # type: ignore[no-any-return]
