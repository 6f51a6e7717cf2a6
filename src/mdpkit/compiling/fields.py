"""How a struct's fields are laid out in 64-bit words, and how both sides read and write them."""

import hashlib
from collections.abc import Hashable, Iterator
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.imputils import impl_ret_borrowed
from numba.extending import NativeValue, is_jitted, models, register_model, unbox

from mdpkit.compiling.constants import is_ours
from mdpkit.compiling.elements import Elements, tagged
from mdpkit.compiling.holding import Held
from mdpkit.sources import source_hash

WORD = ir.IntType(64)
Fields = tuple[tuple[str, Any], ...]  # Each field's name and type.
Words = tuple[Any, Any, list[Held]]  # The memory as integers and as floats, and what it holds.
Field = tuple[Any, str]  # A pointer to a struct, and the name of one of its fields.

_GENERATOR = types.npy_rng
_SCALARS = {
    bool: types.boolean,
    int: types.int64,
    float: types.float64,
    np.uint64: types.uint64,
    type(None): types.none,
}
_by_name: dict[str, "StructType"] = {}


class StructType(types.Type):
    """The Numba type of a struct. Word 0 is the Python object; the fields follow.

    The name is a hash of all the code that the type brings along, so a cache entry that is keyed
    on it cannot go stale.
    """

    is_ours: bool

    def __init__(self, methods: type, fields: Fields, constants: Hashable) -> None:
        self.methods, self.fields, self.size = methods, {}, 1
        is_tuned = is_ours(methods) and not hasattr(methods, "lends_arrays")
        for name, kind in fields:
            if is_tuned and isinstance(kind, types.Array):
                kind = Elements(kind.dtype, kind.ndim)
            self.fields[name] = kind, self.size
            self.size += size_of(kind)
        inner = [leaf for _, kind in fields for leaf in _leaves(kind)]
        owners = [*methods.__mro__[:-1]]
        owners += [kind.dispatcher for kind in inner if isinstance(kind, types.Dispatcher)]
        self.is_ours = all(
            is_ours(owner) and "<locals>" not in owner.__qualname__ for owner in owners
        ) and all(kind.is_ours for kind in inner if isinstance(kind, StructType))
        identity: list[Any] = [(name, _describe(kind)) for name, kind in fields]
        identity += [(o.__module__, o.__qualname__) if self.is_ours else id(o) for o in owners]
        identity += [constants]
        sources = source_hash(owner.__module__ for owner in owners) if self.is_ours else b""
        digest = hashlib.sha256(repr(identity).encode() + sources).hexdigest()
        self._owners = owners
        super().__init__(f"{methods.__name__}_{digest[:20]}")

    def __reduce__(self) -> Any:
        # Stored code is only ever looked up by a type that exists, so the name is enough.
        return _named, (self.name,)


class Fixed(NamedTuple):
    """A field that is a constant of the compiled code, which is compiled again for each value."""

    value: int


class BoundType(types.Type):
    """The Numba type of a pointer to two words: a function's address and a struct's."""

    def __init__(self, result: Any, arguments: Any) -> None:
        self.result, self.arguments = result, arguments
        super().__init__(f"Bound({arguments} -> {result})")


def _named(name: str) -> StructType:
    return _by_name[name]


def _leaves(kind: Any) -> Iterator[Any]:
    if isinstance(kind, types.BaseTuple):
        for member in kind:
            yield from _leaves(member)
    else:
        yield kind


def _describe(kind: Any) -> Any:
    if isinstance(kind, types.BaseTuple):
        return [getattr(kind, "fields", ()), *map(_describe, kind)]
    return "function" if isinstance(kind, types.Dispatcher) else str(kind)


@cache
def struct_type(methods: type, fields: Fields, constants: Hashable) -> StructType:
    """Return the type of the structs with these methods, types of fields and constants."""
    kind = StructType(methods, fields, constants)
    return _by_name.setdefault(kind.name, kind)


@register_model(StructType)
@register_model(BoundType)
class PointerModel(models.PrimitiveModel):
    """Compiled code holds a pointer to the first word."""

    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, WORD.as_pointer())


@unbox(StructType)
def _unbox(kind: StructType, struct: Any, c: Any) -> NativeValue:
    address = c.pyapi.object_getattr_string(struct, "_address")
    pointer = c.builder.inttoptr(c.pyapi.long_as_longlong(address), WORD.as_pointer())
    c.pyapi.decref(address)
    return NativeValue(pointer)


@cache
def _array_type(dtype: np.dtype[Any], dimensions: int, readonly: bool) -> Any:
    return types.Array(numba.from_dtype(dtype), dimensions, "C", readonly=readonly)


_literal = lru_cache(None, typed=True)(types.literal)


def type_of(value: Any, in_tuple: bool = False) -> Any:
    """Return the Numba type of a field's value, or raise `TypeError`."""
    if (kind := _SCALARS.get(type(value))) is not None:
        return kind
    if isinstance(value, np.ndarray) and value.flags.c_contiguous and value.ndim:
        # Being read-only would only multiply the compiled variants of our own structs.
        return _array_type(value.dtype, value.ndim, in_tuple and not value.flags.writeable)
    if is_jitted(value):
        return types.Dispatcher(value)
    if (kind := getattr(value, "_numba_type_", None)) is not None:
        return kind
    if isinstance(value, Fixed):
        return _literal(value.value)
    if isinstance(value, tuple):
        return types.BaseTuple.from_types([type_of(x, True) for x in value], type(value))
    if isinstance(value, np.generic):
        return type_of(value.item())
    if isinstance(value, np.random.Generator):
        return _GENERATOR
    raise TypeError(f"compiled code cannot hold {value!r}")


@cache
def is_plain(kind: Any) -> bool:
    """Whether a type is a number or a tuple of numbers, which live in the words themselves."""
    return all(leaf in _SCALARS.values() and leaf != types.none for leaf in _leaves(kind))


def size_of(kind: Any) -> int:
    """Return how many words a field takes."""
    if isinstance(kind, types.BaseTuple):
        return sum(map(size_of, kind))
    if isinstance(kind, types.Array):
        return 1 + kind.ndim
    return 1


def _members(kind: Any, offset: int) -> Iterator[tuple[Any, int]]:
    for member in kind:
        yield member, offset
        offset += size_of(member)


def write_words(words: Words, offset: int, kind: Any, value: Any) -> None:
    """Store a Python value. The caller keeps alive whatever is stored by address."""
    integers, floats, held = words
    if kind is types.float64:
        floats[offset] = float(value)
    elif kind is types.int64 or kind is types.boolean:
        integers[offset] = int(value)
    elif kind is types.uint64:
        integers[offset] = (int(value) + 2**63) % 2**64 - 2**63
    elif type(kind) in (StructType, BoundType):
        integers[offset] = value._address
    elif type(kind) in (Elements, types.Array):
        for place, word in enumerate((value.ctypes.data, *value.shape), offset):
            integers[place] = word
    elif isinstance(kind, types.BaseTuple):
        for (member, place), part in zip(_members(kind, offset), value, strict=True):
            write_words(words, place, member, part)
    elif kind == _GENERATOR:
        held.append(Held(value))
        integers[offset] = held[-1].address


def read_words(words: Words, offset: int, kind: Any) -> Any:
    """Return the Python value of a plain field."""
    integers, floats, _ = words
    if kind is types.int64:
        return integers[offset]
    if kind is types.float64:
        return floats[offset]
    if kind is types.boolean:
        return bool(integers[offset])
    if kind is types.uint64:
        return integers[offset] % 2**64
    parts = [read_words(words, place, member) for member, place in _members(kind, offset)]
    return kind.instance_class(*parts) if hasattr(kind, "instance_class") else tuple(parts)


def word_at(builder: Any, struct: Any, offset: int, kind: Any = WORD) -> Any:
    """Emit a pointer to one of a struct's words, as an LLVM type."""
    return builder.bitcast(builder.gep(struct, [WORD(offset)], inbounds=True), kind.as_pointer())


def emit_load(context: Any, builder: Any, field: Field, offset: int, kind: Any) -> Any:
    """Emit the code that reads a field."""
    struct, name = field

    def word(place: int, llvm_type: Any = WORD) -> Any:
        return tagged(builder.load(word_at(builder, struct, offset + place, llvm_type)), name)

    if isinstance(kind, types.Literal):
        return context.get_constant(kind.literal_type, kind.literal_value)
    if kind is types.boolean:
        return builder.icmp_unsigned("!=", word(0), WORD(0))
    if isinstance(kind, types.Number | StructType | BoundType):
        return word(0, context.get_value_type(kind))
    if isinstance(kind, types.BaseTuple):
        parts = [emit_load(context, builder, field, at, x) for x, at in _members(kind, offset)]
        return context.make_tuple(builder, kind, parts)
    if isinstance(kind, types.Array):
        array = context.make_array(kind)(context, builder)
        shape = [word(1 + axis) for axis in range(kind.ndim)]
        strides = [WORD(context.get_abi_sizeof(context.get_data_type(kind.dtype)))]
        for length in shape[:0:-1]:
            strides.insert(0, builder.mul(strides[0], length))
        data = word(0, array.data.type)
        context.populate_array(
            array, data=data, shape=shape, strides=strides, itemsize=strides[-1], meminfo=None
        )
        return array._getvalue()
    if kind == _GENERATOR:
        generator = builder.load(word(0, context.get_value_type(kind).as_pointer()))
        return impl_ret_borrowed(context, builder, kind, generator)
    return context.get_dummy_value()


def _copy(target: Any, source: Any) -> None:
    if len(source) != len(target):
        raise ValueError("An array of another length was given where the length must not change.")
    for k in range(len(target)):
        target[k] = source[k]


def emit_store(
    context: Any, builder: Any, field: Field, offset: int, kind: Any, given: Any, value: Any
) -> None:
    """Emit the code that writes a value of type `given` to a field."""
    if isinstance(kind, types.Array):
        target = emit_load(context, builder, field, offset, kind)
        context.compile_internal(builder, _copy, types.none(kind, given), [target, value])
    elif isinstance(kind, types.BaseTuple):
        parts = cgutils.unpack_tuple(builder, value)
        for (member, at), source, part in zip(_members(kind, offset), given, parts, strict=True):
            emit_store(context, builder, field, at, member, source, part)
    else:
        value = context.cast(builder, value, given, kind)
        value = builder.zext(value, WORD) if kind is types.boolean else value
        tagged(builder.store(value, word_at(builder, field[0], offset, value.type)), field[1])
