"""Reading and writing memory in ways that the optimiser can make the most of.

A struct's fields and its arrays' elements carry different alias tags, so that writing one does
not force the others to be read again; and an index is not tested for being negative.
"""

import operator
from typing import Any

from numba.core import cgutils, types
from numba.extending import (
    intrinsic,
    lower_builtin,
    lower_cast,
    models,
    register_model,
    type_callable,
)


class Elements(types.Array):
    """An array in one of mdpkit's own structs. Its indices are never negative."""

    def __init__(self, dtype: Any, dimensions: int) -> None:
        super().__init__(dtype, dimensions, "C", name=f"elements({dtype}, {dimensions}d)")

    @property
    def key(self) -> Any:
        return self.name

    @property
    def plain(self) -> types.Array:
        return types.Array(self.dtype, self.ndim, "C")

    def copy(self, *arguments: Any, **changes: Any) -> types.Array:
        return self.plain.copy(*arguments, **changes)


register_model(Elements)(models.ArrayModel)


@lower_cast(Elements, types.Array)
def _as_plain(context: Any, builder: Any, given: Any, wanted: Any, array: Any) -> Any:
    return array


def tagged(access: Any, name: str) -> Any:
    """Tell LLVM that a load or a store shares no memory with those that have another name."""
    module = access.module
    root = module.add_metadata(["mdpkit"])
    kind = module.add_metadata([name, root, cgutils.intp_t(0)])
    access.set_metadata("tbaa", module.add_metadata([kind, kind, cgutils.intp_t(0)]))
    return access


def element_address(
    context: Any, builder: Any, kind: Any, array: Any, indices: Any, wraparound: bool = False
) -> Any:
    """Emit the address of an element, reading only those fields of the array that it takes."""
    field = context.data_model_manager[kind].get_field_position
    data, check = builder.extract_value(array, field("data")), context.enable_boundscheck
    if kind.ndim == 1 and kind.layout == "C" and not (wraparound or check):
        return builder.gep(data, indices)

    def along_axes(name: str) -> list[Any]:
        return [builder.extract_value(array, [field(name), axis]) for axis in range(kind.ndim)]

    shape, strides = along_axes("shape"), along_axes("strides") if kind.layout == "A" else None
    return cgutils.get_item_pointer2(
        context, builder, data, shape, strides, kind.layout, indices, wraparound, check
    )


def _pointer(context: Any, builder: Any, kind: Elements, index_type: Any, arguments: Any) -> Any:
    """Emit the address of an element; or return None, for indexing that Numba should handle."""
    is_tuple = isinstance(index_type, types.BaseTuple)
    kinds = list(index_type) if is_tuple else [index_type]
    if len(kinds) != kind.ndim or not all(isinstance(part, types.Integer) for part in kinds):
        return None
    given = cgutils.unpack_tuple(builder, arguments[1]) if is_tuple else [arguments[1]]
    indices = [context.cast(builder, x, k, types.intp) for x, k in zip(given, kinds, strict=True)]
    return element_address(context, builder, kind, arguments[0], indices)


@lower_builtin(operator.getitem, Elements, types.Integer)
@lower_builtin(operator.getitem, Elements, types.BaseTuple)
def _get(context: Any, builder: Any, call: Any, arguments: Any) -> Any:
    kind, index_type = call.args
    pointer = _pointer(context, builder, kind, index_type, arguments)
    if pointer is None:
        usual = context.get_function(operator.getitem, call.return_type(kind.plain, index_type))
        return usual(builder, arguments)
    if isinstance(kind.dtype, types.Record):
        return pointer
    element = tagged(builder.load(pointer), f"{kind.dtype} element")
    return context.data_model_manager[kind.dtype].from_data(builder, element)


@lower_builtin(operator.setitem, Elements, types.Integer, types.Number)
@lower_builtin(operator.setitem, Elements, types.BaseTuple, types.Number)
def _set(context: Any, builder: Any, call: Any, arguments: Any) -> Any:
    kind, index_type, given = call.args
    pointer = _pointer(context, builder, kind, index_type, arguments)
    if pointer is None:
        usual = context.get_function(operator.setitem, types.none(kind.plain, index_type, given))
        return usual(builder, arguments)
    value = context.cast(builder, arguments[2], given, kind.dtype)
    element = context.data_model_manager[kind.dtype].as_data(builder, value)
    tagged(builder.store(element, pointer), f"{kind.dtype} element")
    return context.get_dummy_value()


def check_index(index: int, length: int) -> None:
    """In code that checks its indices, raise `IndexError` unless 0 ≤ index < length."""


type_callable(check_index)(lambda _: lambda index, length: types.none(types.intp, types.intp))


@lower_builtin(check_index, types.intp, types.intp)
def _check_index(context: Any, builder: Any, call: Any, arguments: Any) -> Any:
    if context.enable_boundscheck:
        cgutils.do_boundscheck(context, builder, *arguments)
    return context.get_dummy_value()


@intrinsic
def copy_into(typing_context: Any, target: Any, start: Any, source: Any, count: Any) -> Any:
    """Copy the first `count` floats of a contiguous array to ``target[start:]``, unchecked."""

    def emit(context: Any, builder: Any, call: Any, arguments: Any) -> Any:
        to, origin = (
            context.make_array(call.args[k])(context, builder, arguments[k]) for k in (0, 2)
        )
        cgutils.raw_memcpy(
            builder, builder.gep(to.data, [arguments[1]]), origin.data, arguments[3], 8
        )
        return context.get_dummy_value()

    return types.none(target, types.intp, source, types.intp), emit


@intrinsic
def either(typing_context: Any, condition: Any, first: Any, second: Any) -> Any:
    """``first if condition else second`` with no branch, for a condition that is a coin toss."""

    def emit(context: Any, builder: Any, call: Any, arguments: Any) -> Any:
        choice = builder.select(*arguments)
        choice.set_metadata("unpredictable", builder.module.add_metadata([]))
        return choice

    kind = types.unliteral(first)
    return kind(types.boolean, kind, kind), emit
