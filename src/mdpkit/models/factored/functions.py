"""The user's functions: what their arguments' names say, and calling them on arrays."""

import inspect
import re
from collections.abc import Callable, Collection, Sequence
from difflib import get_close_matches
from functools import partial
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mdpkit.errors import ModelError

_ON_ARRAYS = (
    "Its arguments are arrays with many states at once. Use np.where(condition, a, b) in place of "
    "`if`, np.maximum and np.minimum in place of max and min, & and | in place of `and` and `or`, "
    "np.log in place of math.log, and an array in place of a list or a dict to look things up."
)

#: How NumPy and Python say that they were given an array where one number must be.
_WANTS_A_NUMBER = re.compile("truth value|converted to|unhashable|__round__|indices must be")


class Function(NamedTuple):
    """A function of named quantities. `title` is for messages, such as "the reward"."""

    title: str
    call: Callable[..., Any]
    arguments: tuple[str, ...]
    #: How many of the arguments are passed by position. The others go by name.
    positional: int = 0

    def __call__(self, values: Sequence[Any]) -> Any:
        """Return whatever the function does, or raise a `ModelError` that says what to change."""
        named = dict(zip(self.arguments[self.positional :], values[self.positional :], strict=True))
        try:
            with np.errstate(all="ignore"):
                return self.call(*values[: self.positional], **named)
        except MemoryError:
            raise
        except Exception as error:
            advice = ""
            if _WANTS_A_NUMBER.search(str(error)):
                advice = _ON_ARRAYS
            elif "read-only" in str(error):
                advice = "Do not change an argument in place: write x = x + 1, not x += 1."
            elif isinstance(error, IndexError):
                advice = "It is called for actions that are not available too: clip the index."
            message = f"{self.subject} failed: {type(error).__name__}: {error}\n{advice}"
            raise ModelError(message.rstrip()) from error

    @property
    def subject(self) -> str:
        """The title, to start a sentence with."""
        return self.title[0].upper() + self.title[1:]

    def array(self, result: Any, values: Sequence[Any], ndim: int) -> NDArray[Any]:
        """Return a result as an array with `ndim` axes that fits the arguments, or raise."""
        try:
            array = np.asarray(result) if not np.ma.isMA(result) else result.filled(np.nan)
        except (ValueError, TypeError):
            array = np.array(None)
        if array.dtype.kind not in "biufU":
            raise ModelError(f"{self.subject} must return real numbers, not {result!r:.60}.")
        if not array.ndim:
            return array.reshape((1,) * ndim)
        shape = tuple(map(max, zip((1,) * ndim, *(x.shape for x in values), strict=True)))
        fits = array.ndim == ndim and all(
            a in (1, b) for a, b in zip(array.shape, shape, strict=True)
        )
        if not fits:
            raise ModelError(
                f"{self.subject} returned shape {array.shape} for {', '.join(self.arguments)} of "
                f"shape {shape}. It must return one entry for each of theirs: use "
                "np.maximum(a, b), not np.max, and a + b, not np.sum or a list."
            )
        return array


def function_of(title: str, given: Any, known: Collection[str], rule: str = "") -> Function:
    """Read a function, a ``(function, "a", "b")`` or a constant. `rule` says what it may use."""
    if isinstance(given, Real | str | np.bool_):
        return Function(title, partial(np.asarray, given), ())
    if isinstance(given, tuple) and given and all(isinstance(x, str) for x in given[1:]):
        function = Function(title, given[0], given[1:], len(given) - 1)
    else:
        function = Function(title, given, ())
    if not callable(function.call):
        raise ModelError(
            f"{function.subject} must be a function, or one with its arguments' names such as "
            f"(function, 'stock'), not {given!r:.60}."
        )
    if not isinstance(given, tuple):
        function = _by_signature(function, known)
    for name in function.arguments:
        if name not in known:
            close = "".join(f" Did you mean {x}?" for x in get_close_matches(name, list(known), 1))
            raise ModelError(
                f"{function.subject} has the argument {name!r}, which is not one of the variables "
                f"that it can use: {', '.join(known)}.{close}{rule and ' '}{rule}"
            )
    return function


def _by_signature(function: Function, known: Collection[str]) -> Function:
    """An argument with a default is left to it, unless it names a variable."""
    try:
        parameters = list(inspect.signature(function.call).parameters.values())
    except ValueError:
        parameters = None
    if parameters is None or any(p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD) for p in parameters):
        raise ModelError(
            f"{function.subject} does not name its arguments. Give it as (function, 'a', 'b'), "
            f"with names from {', '.join(known)}."
        )
    used = [p for p in parameters if p.default is p.empty or p.name in known]
    positional = sum(p.kind == p.POSITIONAL_ONLY for p in used)
    return function._replace(arguments=tuple(p.name for p in used), positional=positional)
