"""The globals and enclosed variables that Numba takes as constants when it compiles a function."""

import hashlib
from collections.abc import Hashable, Iterator
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numba.extending import is_jitted

_helpers: WeakKeyDictionary[Any, Hashable] = WeakKeyDictionary()


def is_ours(thing: Any) -> bool:
    """Whether a function or a class is mdpkit's, rather than a user's."""
    return (thing.__module__ or "").startswith("mdpkit.")


def names_in(code: CodeType) -> Iterator[str]:
    """Yield the globals and attributes that some code names, with the functions inside it."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from names_in(constant)


def constants_of(function: Any, callers: tuple[Any, ...] = ()) -> Hashable:
    """Return something that changes whenever a value that a user's function reads does.

    A compiled helper that it calls is compiled again if the helper's own constants have changed.
    """
    function = getattr(function, "py_func", function)
    if is_ours(function) or function in callers:
        return ()
    names, scope = sorted(set(names_in(function.__code__))), function.__globals__
    values = [scope[name] for name in names if name in scope]
    values += [function.__defaults__, *(cell.cell_contents for cell in function.__closure__ or ())]
    return _describe(tuple(values), names, (*callers, function))


def _describe(value: Any, names: list[str], callers: tuple[Any, ...]) -> Hashable:
    if isinstance(value, tuple):
        return type(value), *(_describe(part, names, callers) for part in value)
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, hashlib.sha256(value.tobytes()).digest()
    if isinstance(value, ModuleType) and value not in callers:
        used = tuple(vars(value)[name] for name in names if name in vars(value))
        return _describe(used, names, (*callers, value))
    if is_jitted(value) and not is_ours(value) and value.py_func not in callers:
        constants = constants_of(value, callers)
        if _helpers.get(value) != constants and value.signatures:
            value.recompile()
        _helpers[value] = constants
        return value, constants
    return repr(value) if isinstance(value, int | float | complex | str | np.generic) else id(value)


def with_fixed_scope(function: Any) -> FunctionType:
    """Return a copy of a function, for which its globals and enclosed variables stay as now."""
    scope = function.__globals__
    names = ["__name__", *names_in(function.__code__)]
    copy = FunctionType(
        function.__code__,
        {name: scope[name] for name in names if name in scope},
        argdefs=function.__defaults__,
        closure=tuple(CellType(cell.cell_contents) for cell in function.__closure__ or ()),
    )
    copy.__module__, copy.__qualname__ = function.__module__, function.__qualname__
    return copy
