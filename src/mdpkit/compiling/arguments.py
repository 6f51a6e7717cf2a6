"""Passing an array, or a named tuple of them, as one address.

Numba passes seven words for each array, and writes code for each word wherever it is handed on.
"""

from typing import Any

from numba.core import cgutils, types
from numba.extending import NativeValue, models, register_model, unbox


class ByAddress(types.Type):
    """An argument that the caller keeps on its stack."""

    def __init__(self, kind: Any) -> None:
        self.kind = kind
        super().__init__(f"&{kind}")

    @property
    def key(self) -> Any:
        return self.kind


def passed_as(kind: Any) -> Any:
    """Return the type by which an argument is passed."""
    is_large = type(kind) is types.Array or isinstance(kind, types.BaseNamedTuple)
    return ByAddress(kind) if is_large else kind


def _on_stack(builder: Any, kind: Any) -> Any:
    with builder.goto_entry_block():
        return builder.alloca(kind)


@register_model(ByAddress)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, passed: ByAddress) -> None:
        super().__init__(manager, passed, manager[passed.kind].get_value_type().as_pointer())

    def as_argument(self, builder: Any, value: Any) -> Any:
        # What comes from Python is on the stack already.
        if value.type.is_pointer:
            return value
        builder.store(value, address := _on_stack(builder, value.type))
        return address

    def from_argument(self, builder: Any, address: Any) -> Any:
        return builder.load(address)


@unbox(ByAddress)
def _unbox(passed: ByAddress, given: Any, c: Any) -> NativeValue:
    address = _on_stack(c.builder, c.context.get_value_type(passed.kind))
    return NativeValue(address, is_error=_fill(address, passed.kind, given, c))


def _fill(address: Any, kind: Any, given: Any, c: Any) -> Any:
    """Unpack an object whose type the dispatcher has checked, and return whether that failed."""
    builder = c.builder
    if type(kind) is types.Array:
        status = c.pyapi.numba_array_adaptor(given, builder.bitcast(address, c.pyapi.voidptr))
        return cgutils.is_not_null(builder, status)
    if not isinstance(kind, types.BaseTuple):
        native = c.unbox(kind, given)
        builder.store(native.value, address)
        return native.is_error
    failed = cgutils.false_bit
    for k, part in enumerate(kind):
        field = cgutils.gep_inbounds(builder, address, 0, k)
        failed = builder.or_(failed, _fill(field, part, c.pyapi.tuple_getitem(given, k), c))
    return failed
