"""Looking at many bytes at once in compiled code. Nothing checks that they exist."""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic
from numpy.typing import NDArray

from mdpkit.compiling import inlined

Bytes = NDArray[np.uint8]
u64: Any = np.uint64

#: The bytes that `places_of` and `same_text` read from where they start.
WINDOW, _HALF = 64, 32


def _load(context: Any, builder: Any, array_type: Any, array: Any, start: Any, kind: Any) -> Any:
    first = builder.gep(context.make_array(array_type)(context, builder, array).data, [start])
    return builder.load(builder.bitcast(first, kind.as_pointer()), align=1)


@intrinsic
def eight_bytes(typing_context: Any, data: Any, start: Any) -> Any:
    """``data[start:start + 8]`` as one little-endian integer."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _load(context, builder, data, arguments[0], arguments[1], ir.IntType(64))

    return numba.uint64(data, numba.int64), generate


@intrinsic
def _places(typing_context: Any, data: Any, start: Any, byte: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.VectorType(ir.IntType(8), WINDOW)
        window = _load(context, builder, data, arguments[0], arguments[1], kind)
        first = builder.insert_element(kind(ir.Undefined), arguments[2], ir.IntType(32)(0))
        copies = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WINDOW)(None))
        return builder.bitcast(builder.icmp_unsigned("==", window, copies), ir.IntType(WINDOW))

    return numba.uint64(data, numba.int64, numba.uint8), generate


@intrinsic
def _differences(typing_context: Any, a: Any, i: Any, b: Any, j: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.VectorType(ir.IntType(8), _HALF)
        first = _load(context, builder, a, arguments[0], arguments[1], kind)
        second = _load(context, builder, b, arguments[2], arguments[3], kind)
        return builder.bitcast(builder.icmp_unsigned("!=", first, second), ir.IntType(_HALF))

    return numba.uint32(a, numba.int64, b, numba.int64), generate


@inlined
def lowest_bit(bits: Any) -> int:
    """Return the position of the lowest set bit, or the width if there is none."""
    return int(np.int64(trailing_zeros(bits)))


@inlined
def places_of(data: Bytes, start: int, byte: int, other: int) -> Any:
    """Return a bit for each of the next 64 bytes, set if it is one of the two given."""
    return _places(data, start, np.uint8(byte)) | _places(data, start, np.uint8(other))


@inlined
def same_text(a: Bytes, i: int, b: Bytes, j: int, size: int) -> bool:
    """Whether ``a[i:i + size] == b[j:j + size]``."""
    while size > _HALF and not _differences(a, i, b, j):
        i, j, size = i + _HALF, j + _HALF, size - _HALF
    return lowest_bit(_differences(a, i, b, j)) >= size
