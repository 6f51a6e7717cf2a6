"""PRISM's expressions: reading them as trees, and finding their value in every state at once.

A tree is a number, a truth value, a name, or a tuple of an operator and its operands.
"""

import re
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from mdpkit.errors import ModelError

Tree = Any

_TOKEN = re.compile(
    r'"[^"]*"|(?:\d+\.\d+|\.\d+|\d+)(?:[eE][+-]?\d+)?|[^\W\d]\w*|<=>|<=|>=|=>|!=|\|\||\S'
)
#: How tightly each operator holds its operands.
_BINDING = {
    "=>": 1,
    "<=>": 2,
    "|": 3,
    "xor": 3,
    "&": 4,
    "=": 6,
    "!=": 6,
    "<": 7,
    "<=": 7,
    ">": 7,
    ">=": 7,
    "+": 8,
    "-": 8,
    "*": 9,
    "/": 9,
    "%": 9,
    "^": 10,
}
_NOT, SUM, OPERAND = 5, 8, 11

OPERATORS: dict[str, Callable[..., Any]] = {
    "?": np.where,
    "!": np.logical_not,
    "=>": lambda a, b: np.logical_or(np.logical_not(a), b),
    "<=>": np.equal,
    "xor": np.not_equal,
    "|": np.logical_or,
    "&": np.logical_and,
    "=": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.true_divide,
    "%": np.fmod,
    "mod": np.mod,
    "^": np.float_power,
    "min": np.minimum,
    "max": np.maximum,
    "floor": np.floor,
    "ceil": np.ceil,
    "abs": np.abs,
    "trc": np.trunc,
}
_FUNCTIONS = {"pow": "^", **{x: x for x in ("mod", "min", "max", "floor", "ceil", "abs")}}


def conditional(condition: Tree, if_true: Tree, if_false: Tree) -> Tree:
    """Return the tree of ``condition ? if_true : if_false``.

    Storm spells mod(a, b) as ``a >= 0 ? a % b : a % b + b``, with a remainder that has the sign
    of a. That is read as mod again, which is also right where b divides a negative a.
    """
    if isinstance(if_true, tuple) and if_true[0] == "%":
        _, a, b = if_true
        if condition == (">=", a, 0) and if_false == ("+", if_true, b):
            return "mod", a, b
    return "?", condition, if_true, if_false


class Words:
    """The words of a query, read from left to right."""

    def __init__(self, text: str) -> None:
        self.text, self._left = text, _TOKEN.findall(text)[::-1]

    def peek(self, ahead: int = 0) -> str:
        """Return a word that is still to come, or "" past the end."""
        return self._left[-1 - ahead] if ahead < len(self._left) else ""

    def pop(self) -> str:
        """Read the next word."""
        return self._left.pop() if self._left else ""

    def takes(self, *words: str) -> str:
        """Read the next word if it is one of these, and else return ""."""
        return self.pop() if self.peek() in words else ""

    def fault(self, expected: str) -> ModelError:
        """Return the error for finding something else."""
        found = repr(self.peek()) if self.peek() else "its end"
        return ModelError(
            f"In the query {self.text[:200]}: expected {expected}, but found {found}."
        )

    def expect(self, word: str) -> None:
        """Read a word that must come next."""
        if not self.takes(word):
            raise self.fault(repr(word))

    def expression(self, binding: int = 0) -> Tree:
        """Read an expression whose operators hold at least so tightly."""
        tree = self._operand()
        while _BINDING.get(self.peek(), -1) >= binding:
            operator = self.pop()
            tree = operator, tree, self.expression(_BINDING[operator] + 1)
        if not binding and self.takes("?"):
            if_true = self.expression()
            self.expect(":")
            tree = conditional(tree, if_true, self.expression())
        return tree

    def _operand(self) -> Tree:
        word = self.peek()
        if self.takes("!"):
            return "!", self.expression(_NOT)
        if self.takes("-"):
            return "-", 0, self._operand()
        if self.takes("("):
            tree = self.expression()
            self.expect(")")
            return tree
        if re.match(r'".*"', word):
            return "label", self.pop()[1:-1]
        if re.match(r"\.?\d", word):
            return float(self.pop())
        if not word.isidentifier():
            raise self.fault('a condition, such as "done" or x=3')
        self.pop()
        if word in _FUNCTIONS and self.takes("("):
            return self._call(_FUNCTIONS[word])
        return {"true": True, "false": False}.get(word, word)

    def _call(self, operator: str) -> Tree:
        operands = [self.expression()]
        takes_one = operator in ("floor", "ceil", "abs")
        while not takes_one and (len(operands) < 2 or self.peek() == ","):
            self.expect(",")
            operands.append(self.expression())
        self.expect(")")
        return (operator, *operands) if takes_one else reduce(lambda *x: (operator, *x), operands)


def value_of(tree: Tree, variable: Callable[[str], Any], label: Callable[[str], Any]) -> Any:
    """Return an expression's value, given those of names and labels. Any may be an array.

    >>> value_of(Words("min(x, 2) + 1 = 3 & !false").expression(), lambda _: np.arange(4), None)
    array([False, False,  True,  True])
    """
    if isinstance(tree, str):
        found = np.asarray(variable(tree))
        return found.astype(np.int64) if found.dtype.kind in "iu" else found
    if not isinstance(tree, tuple):
        return tree
    if tree[0] == "label":
        return label(tree[1])
    with np.errstate(all="ignore"):
        return OPERATORS[tree[0]](*(value_of(part, variable, label) for part in tree[1:]))
