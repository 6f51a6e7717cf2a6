"""Keeping a Python object, such as a NumPy generator, in the form that Numba gives it."""

import weakref
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from mdpkit.compiling import compiled

_WORDS = 16


@intrinsic
def _store(typing_context: Any, address: Any, thing: Any, keep: Any) -> Any:
    def emit(context: Any, builder: Any, call: Any, arguments: Any) -> Any:
        value = arguments[1]
        assert context.get_abi_sizeof(value.type) <= 8 * _WORDS
        pointer = builder.inttoptr(arguments[0], value.type.as_pointer())
        with builder.if_else(arguments[2]) as (keeping, releasing):
            with keeping:
                context.nrt.incref(builder, thing, value)
                builder.store(value, pointer)
            with releasing:
                context.nrt.decref(builder, thing, builder.load(pointer))
        return context.get_dummy_value()

    return types.none(types.int64, thing, types.boolean), emit


@compiled
def _keep(words: Any, thing: Any, keep: bool) -> None:
    # One function keeps and releases, so that nothing is compiled while garbage is collected.
    _store(words.ctypes.data, thing, keep)


class Held:
    """Compiled code can read the object at `address` for as long as this lives."""

    def __init__(self, thing: Any) -> None:
        _keep(words := np.zeros(_WORDS, np.int64), thing, True)
        self.address = words.ctypes.data
        weakref.finalize(self, _keep, words, thing, False)
