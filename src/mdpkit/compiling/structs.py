"""Objects that Python and compiled code share.

A `Struct` keeps its fields in a block of 64-bit words, and compiled code sees one pointer to that
block. Its methods are ordinary Python, found by ordinary inheritance, and are compiled and inlined
when compiled code calls them. Unlike Numba's jitclasses, structs need no reference counts, the
code that uses them can be kept on disk, and it can call back into Python.
"""

from collections.abc import Callable
from functools import cache
from inspect import isfunction
from typing import Any, TypeVar

import numpy as np
from numba import types
from numpy.typing import NDArray

from mdpkit.compiling import compiled, kernel
from mdpkit.compiling.calls import annotated_signature
from mdpkit.compiling.constants import constants_of, is_ours
from mdpkit.compiling.fields import (
    BoundType,
    Fixed,
    StructType,
    is_plain,
    read_words,
    size_of,
    struct_type,
    type_of,
    write_words,
)

F = TypeVar("F", bound=Callable[..., Any])


class Struct:
    """Mutable fields, and methods that compiled code can call.

    A field is a number, a contiguous array, another struct, a `Bound` function, a compiled
    function, a NumPy generator or a tuple of these. Python may replace a field by a value of the
    same type at any time; compiled code may assign to numbers and tuples of them. Attributes
    that are set after construction are for Python only. A number in the class is a constant.

    In mdpkit's own structs an array index must not be negative, unless the class has the attribute
    ``lends_arrays``, as one must whose arrays reach users' code or overlap its fields.

    Parameters
    ----------
    methods : class, optional
        Where methods and constants are looked up, if not in the struct's own class.
    **fields

    Examples
    --------
    >>> class Tally(Struct):
    ...     def add(self, amount):
    ...         self.total += amount
    >>> @entry
    ... def add_twice(tally, amount):
    ...     tally.add(amount)
    ...     tally.add(amount)
    >>> add_twice(tally := Tally(total=1.0), 2.0)
    >>> tally.total
    5.0
    """

    _numba_type_: StructType

    def __init__(self, methods: type | None = None, /, **fields: Any) -> None:
        kinds = tuple([(name, type_of(value)) for name, value in fields.items()])
        methods = methods or type(self)
        kind = struct_type(methods, kinds, () if is_ours(methods) else _constants(methods))
        words = np.zeros(kind.size, np.int64)
        words[0] = id(self)
        vars(self).update(
            _numba_type_=kind,
            _address=words.ctypes.data,
            _words=(words.data, words.view(np.float64).data, []),
        )
        for name, value in fields.items():
            self._write(name, value)

    def _write(self, name: str, value: Any) -> None:
        kind, offset = self._numba_type_.fields[name]
        write_words(self._words, offset, kind, value)
        if not is_plain(kind):
            vars(self)[name] = value.value if type(value) is Fixed else value

    def field_names(self) -> list[str]:
        """Return the names of the fields that compiled code sees."""
        return list(self._numba_type_.fields)

    def words_of(self, name: str) -> NDArray[np.int64]:
        """Return a view of the words that hold a number, a tuple of numbers or a vector."""
        kind, offset = self._numba_type_.fields[name]
        if not is_plain(kind):
            return getattr(self, name).view(np.int64)
        return np.asarray(self._words[0])[offset : offset + size_of(kind)]

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("_"):
            own = self._numba_type_
            if name in own.fields:
                kind, offset = own.fields[name]
                return read_words(self._words, offset, kind)
            if hasattr(own.methods, name):
                found = getattr(own.methods, name)
                return found.__get__(self) if callable(found) else found
        raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in self._numba_type_.fields:
            vars(self)[name] = value
            return
        kind = self._numba_type_.fields[name][0]
        if not is_plain(kind) and type_of(value) != getattr(kind, "plain", kind):
            raise TypeError(f"The field {name!r} holds {kind}, not {type_of(value)}.")
        self._write(name, value)

    def __reduce__(self) -> Any:
        raise TypeError("A struct holds addresses, so it cannot be copied or pickled.")


def _constants(methods: type) -> tuple[Any, ...]:
    """Return what a user's methods read now, so that they are compiled again if that changes."""
    found = (x for owner in methods.__mro__ for x in vars(owner).items())
    return tuple(constants_of(x) for name, x in found if isfunction(x) and name[:2] != "__")


def in_python(method: F) -> F:
    """Mark a struct's method as one that compiled code runs in the interpreter.

    It takes and returns numbers, as its annotations say, or returns a tuple of them. Exceptions
    pass through the compiled code unchanged.
    """
    vars(method)["in_python"] = True
    return method


#: For a function that takes structs, and for one that also allocates or calls users' functions.
entry, allocating_entry = kernel, compiled


class Bound:
    """An `entry` function together with the struct that is its first argument.

    Compiled code calls it through a pointer, so the caller is compiled once for every kind of
    struct. The other arguments and the result are numbers, as the annotations say.
    """

    def __init__(self, function: Any, struct: Struct) -> None:
        self.struct = struct
        self._numba_type_, address = _address_of(function, struct._numba_type_)
        self._pointers = np.array([address, struct._address], np.int64)
        self._address = self._pointers.ctypes.data


@cache
def _address_of(function: Any, kind: StructType) -> tuple[BoundType, int]:
    result, arguments = annotated_signature(function.py_func)
    signature = result(kind, *arguments)
    function.compile(signature)
    code = function.overloads[signature.args]
    address = code.library.get_pointer_to_function(code.fndesc.llvm_func_name)
    return BoundType(result, types.Tuple(arguments)), address
