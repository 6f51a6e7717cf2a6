"""What ``struct.name`` and ``struct.method(...)`` mean in compiled code."""

from collections.abc import Callable
from functools import cache
from inspect import isfunction
from typing import Any, get_args, get_type_hints

from llvmlite import ir
from numba.core import cgutils, errors, types
from numba.core.typing.templates import AttributeTemplate, infer_getattr, signature
from numba.extending import intrinsic, lower_builtin, lower_getattr_generic, lower_setattr_generic
from numba.extending import register_model as register

from mdpkit.compiling import _Decorator
from mdpkit.compiling.constants import is_ours
from mdpkit.compiling.fields import (
    WORD,
    BoundType,
    PointerModel,
    StructType,
    emit_load,
    emit_store,
    is_plain,
    type_of,
    word_at,
)
from mdpkit.errors import ModelError

_CALL = "mdpkit.struct.call"

#: What Numba says, deep in pages of error, where code without reference counts would allocate.
_CANNOT_ALLOCATE = "NRT required", "Only accept returning of array passed"


@cache
def _method(function: Callable[..., Any], checked: bool) -> Any:
    """Return a method's dispatcher. A user's methods, and all that they call, check indices."""
    checks = {"boundscheck": True} if checked or not is_ours(function) else {}
    return _Decorator(_nrt=False, forceinline=True, **checks)(function)


def _method_signature(function: Any, context: Any, arguments: Any, keywords: Any) -> Any:
    try:
        dispatcher = types.Dispatcher(_method(function, False))
        return dispatcher.get_call_type(context, arguments, keywords)
    except errors.NumbaError as error:
        if is_ours(function) or not any(words in str(error) for words in _CANNOT_ALLOCATE):
            raise
    code = function.__code__
    raise ModelError(
        f"{code.co_filename}, line {code.co_firstlineno}: {function.__qualname__} makes an array "
        "or a list, which a compiled rule cannot do. Make it once in memory(), and fill it here."
    )


def _annotated(hint: Any) -> Any:
    if parts := get_args(hint):
        return types.BaseTuple.from_types([_annotated(part) for part in parts])
    return type_of(hint())


@cache
def annotated_signature(function: Callable[..., Any]) -> tuple[Any, list[Any]]:
    """Return the Numba types of a function's result, and of its arguments after the first."""
    hints = get_type_hints(function)
    names = function.__code__.co_varnames[1 : function.__code__.co_argcount]
    return _annotated(hints["return"]), [_annotated(hints[name]) for name in names]


class MethodType(types.Callable):
    """A method or a `Bound` field, taken from a struct. Its value is a pointer."""

    def __init__(self, owner: StructType, attribute: str) -> None:
        self.owner, self.attribute = owner, attribute
        self.bound = owner.fields[attribute][0] if attribute in owner.fields else None
        self.function: Any = None if self.bound else getattr(owner.methods, attribute)
        super().__init__(f"{owner}.{attribute}")

    @property
    def is_compiled(self) -> bool:
        return not self.bound and not hasattr(self.function, "in_python")

    def get_call_type(self, context: Any, arguments: Any, keywords: Any) -> Any:
        if self.is_compiled:
            found = _method_signature(
                self.function,
                context,
                (self.owner, *map(types.unliteral, arguments)),
                {name: types.unliteral(kind) for name, kind in dict(keywords).items()},
            )
            return found.as_method().replace(recvr=self)
        result, expected = (
            (self.bound.result, self.bound.arguments)
            if self.bound
            else annotated_signature(self.function)
        )
        if keywords or len(arguments) != len(expected):
            raise errors.TypingError(f"{self.attribute} takes {len(expected)} plain arguments")
        return signature(result, *expected, recvr=self)

    def get_call_signatures(self) -> Any:
        return [], True

    def get_impl_key(self, _signature: Any) -> str:
        return _CALL


register(MethodType)(PointerModel)


@infer_getattr
class _Attributes(AttributeTemplate):
    key = StructType

    def generic_resolve(self, owner: StructType, name: str) -> Any:
        if name in owner.fields:
            kind = owner.fields[name][0]
            return MethodType(owner, name) if isinstance(kind, BoundType) else types.unliteral(kind)
        found = getattr(owner.methods, name, None)
        if isfunction(found):
            return MethodType(owner, name)
        return type_of(found) if isinstance(found, int | float) else None


@lower_getattr_generic(StructType)
def _get(context: Any, builder: Any, owner: StructType, struct: Any, name: str) -> Any:
    if name in owner.fields:
        kind, offset = owner.fields[name]
        return emit_load(context, builder, (struct, name), offset, kind)
    found = getattr(owner.methods, name)
    return struct if isfunction(found) else context.get_constant(type_of(found), found)


@lower_setattr_generic(StructType)
def _set(context: Any, builder: Any, call: Any, arguments: Any, name: str) -> None:
    owner, given = call.args
    kind, offset = owner.fields.get(name, (None, 0))
    if not is_plain(kind):
        raise errors.TypingError(f"compiled code cannot assign to {name!r}")
    emit_store(context, builder, (arguments[0], name), offset, kind, given, arguments[1])


@intrinsic(prefer_literal=True)
def assign(typing_context: Any, owner: Any, name: Any, given: Any) -> Any:
    """``struct.name = value`` for a number or a tuple; for a vector, a copy of its elements."""
    kind, offset = owner.fields[name.literal_value]

    def emit(context: Any, builder: Any, call: Any, arguments: Any) -> Any:
        field = arguments[0], name.literal_value
        emit_store(context, builder, field, offset, kind, given, arguments[2])
        return context.get_dummy_value()

    return types.none(owner, name, given), emit


@lower_builtin(_CALL, MethodType, types.VarArg(types.Any))
def _call(context: Any, builder: Any, call: Any, values: Any) -> Any:
    method, *kinds = call.args
    if method.is_compiled:
        checked = bool(context.enable_boundscheck) and is_ours(method.function)
        function = _method(method.function, checked)
        found = call.return_type(method.owner, *kinds)
        function.compile(found.args)
        return context.get_function(types.Dispatcher(function), found)(builder, values)
    emit = _call_pointer if method.bound else _call_python
    return emit(context, builder, method, call.return_type, kinds, values)


def _call_pointer(
    context: Any, builder: Any, method: MethodType, result: Any, kinds: Any, values: Any
) -> Any:
    # Every struct is passed as a pointer, so any struct's type stands for the callee's.
    kinds, convention = [method.owner, *kinds], context.call_conv
    pointer = convention.get_function_type(result, kinds).as_pointer()
    function = builder.load(word_at(builder, values[0], 0, pointer))
    struct = builder.load(word_at(builder, values[0], 1, WORD.as_pointer()))
    status, value = convention.call_function(
        builder, function, result, kinds, [struct, *values[1:]]
    )
    with cgutils.if_unlikely(builder, status.is_error):
        convention.return_status_propagate(builder, status)
    return context.get_dummy_value() if result == types.none else value


def _call_python(
    context: Any, builder: Any, method: MethodType, result: Any, kinds: Any, values: Any
) -> Any:
    api = context.get_python_api(builder)
    lock = api.gil_ensure()
    boxed = [api.from_native_value(x, value) for x, value in zip(kinds, values[1:], strict=True)]
    target = builder.load(word_at(builder, values[0], 0, ir.IntType(8).as_pointer()))
    returned = api.call_method(target, method.attribute, boxed)
    for argument in boxed:
        api.decref(argument)

    def leave_if(failed: Any) -> None:
        with cgutils.if_unlikely(builder, failed):
            api.gil_release(lock)
            context.call_conv.return_exc(builder)

    leave_if(cgutils.is_null(builder, returned))
    native = api.to_native_value(result, returned)
    api.decref(returned)
    leave_if(native.is_error)
    api.gil_release(lock)
    return native.value
