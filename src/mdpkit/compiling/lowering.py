"""Short LLVM code for the commonest statements of a loop.

Numba puts each variable, each range and each array that is indexed on the stack, and leaves LLVM
to take them off again. The operations here are the same, without that.
"""

import operator
from collections import Counter
from functools import cache
from typing import Any

from numba.core import cgutils, ir, ir_utils, lowering, types

from mdpkit.compiling.arguments import passed_as
from mdpkit.compiling.elements import element_address

_LIKE_OPERATORS = range, len, abs, "getiter", "iternext"


def _are_numbers(*kinds: Any) -> bool:
    return all(isinstance(kind, types.Integer | types.Float | types.Boolean) for kind in kinds)


def _key(function: Any) -> Any:
    return getattr(function, "typing_key", function)


def _is_extreme(function: Any, arguments: Any) -> bool:
    """Whether a call is `min` or `max` of two numbers, for which Numba compiles a function."""
    return _key(function) in (min, max) and len(arguments) == 2 and _are_numbers(*arguments)


def _is_element(array: Any, index: Any) -> bool:
    """Whether ``array[index]`` is one number of a plain vector."""
    is_vector = type(array) is types.Array and array.ndim == 1 and array.aligned
    return is_vector and _are_numbers(array.dtype) and isinstance(index, types.Integer)


class ShortTyping:
    """Stands in for Numba's typing context, and works out each operator's result only once."""

    def __init__(self, context: Any) -> None:
        self._context = context
        self._operator = cache(lambda *call: context.resolve_function_type(*call, {}))
        self.resolve_setitem = cache(context.resolve_setitem)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def resolve_function_type(self, function: Any, arguments: Any, keywords: Any) -> Any:
        """Return the signature of a call."""
        key = _key(function)
        if not keywords and _is_extreme(function, arguments):
            kind = self._context.unify_types(*map(types.unliteral, arguments))
            return kind(kind, kind)
        is_operator = key in _LIKE_OPERATORS or getattr(key, "__module__", "") == "_operator"
        if not keywords and (is_operator or isinstance(function, types.NumberClass)):
            return self._operator(function, tuple(arguments))
        return self._context.resolve_function_type(function, arguments, keywords)


@cache
def _operation(typing_context: Any, function: Any, arguments: Any) -> tuple[Any, Any]:
    kind = typing_context.resolve_value_type(function)
    return kind, kind.get_call_type(typing_context, arguments, {})


class ShortLower(lowering.Lower):
    """Lowers a function that counts no references."""

    def init(self) -> None:
        self.fndesc.argtypes = tuple(map(passed_as, self.fndesc.argtypes))
        self._values = dict.fromkeys(self._assigned_once_before_use())

    def _assigned_once_before_use(self) -> set[str]:
        """Return the variables that need no place on the stack."""
        lifetime = self.func_ir.variable_lifetime
        dominators = lifetime.cfg.dominators()
        assigned = [
            (statement.target.name, label)
            for label, block in self.blocks.items()
            for statement in block.find_insts(ir.Assign)
        ]
        counts, home = Counter(name for name, _ in assigned), dict(assigned)
        once = {name for name, count in counts.items() if count == 1}
        for label, used in lifetime.usedefs.usemap.items():
            # Blocks are lowered in the order of their labels.
            earlier = {above for above in dominators.get(label, ()) if above < label}
            once -= {name for name in used & once if home[name] not in earlier}
        return once

    def getvar(self, name: str) -> Any:
        if name not in self.varmap:
            kind = self.context.get_value_type(self.typeof(name))
            self.varmap[name] = cgutils.alloca_once(self.builder, kind)
        return self.varmap[name]

    def storevar(self, value: Any, name: str, argidx: Any = None) -> None:
        if name in self._values:
            self._values[name] = value
        else:
            self.builder.store(value, self.getvar(name))

    def loadvar(self, name: str) -> Any:
        return self._values[name] if name in self._values else self.builder.load(self.getvar(name))

    def _cast(self, value: Any, given: Any, wanted: Any) -> Any:
        return self.context.cast(self.builder, value, given, wanted)

    def _apply(self, function: Any, kinds: Any, *values: Any) -> Any:
        emit = self.context.get_function(*_operation(self.context.typing_context, function, kinds))
        return emit(self.builder, values)

    def lower_binop(self, result: Any, expression: Any, function: Any) -> Any:
        call = self.fndesc.calltypes[expression]
        if function in (operator.pow, operator.ipow) or not _are_numbers(*call.args):
            return super().lower_binop(result, expression, function)
        values = map(self._cast_var, (expression.lhs, expression.rhs), call.args)
        return self._cast(self._apply(function, call.args, *values), call.return_type, result)

    def lower_call(self, result: Any, expression: Any) -> Any:
        function, call = self.typeof(expression.func.name), self.fndesc.calltypes[expression]
        if isinstance(function, types.RecursiveCall):
            raise NotImplementedError("A function that calls itself must be `compiled`.")
        if not _is_extreme(function, call.args):
            return super().lower_call(result, expression)
        first, second = self.fold_call_args(function, call, expression.args, expression.vararg, ())
        beats = operator.lt if _key(function) is min else operator.gt
        best = self.builder.select(self._apply(beats, call.args, second, first), second, first)
        return self._cast(best, call.return_type, result)

    def _address(self, array: Any, index: Any, call: Any) -> Any:
        kind, index_kind = call.args[:2]
        position = self._cast(self._cast_var(index, index_kind), index_kind, types.intp)
        array = self.loadvar(array.name)
        return element_address(
            self.context, self.builder, kind, array, [position], wraparound=index_kind.signed
        )

    def lower_getitem(self, result: Any, expression: Any, array: Any, index: Any, call: Any) -> Any:
        if not _is_element(self.typeof(array.name), call.args[1]):
            return super().lower_getitem(result, expression, array, index, call)
        kind, address = call.args[0].dtype, self._address(array, index, call)
        return self._cast(self.context.unpack_value(self.builder, kind, address), kind, result)

    def lower_setitem(self, array: Any, index: Any, value: Any, call: Any) -> Any:
        if not (_is_element(self.typeof(array.name), call.args[1]) and _are_numbers(call.args[2])):
            return super().lower_setitem(array, index, value, call)
        kind, address = call.args[0].dtype, self._address(array, index, call)
        element = self._cast(self._cast_var(value, call.args[2]), call.args[2], kind)
        return self.context.pack_value(self.builder, kind, element, address)

    def lower_expr(self, result: Any, expression: Any) -> Any:
        if expression.op in ("pair_first", "pair_second"):
            pair = self.loadvar(expression.value.name)
            return self.builder.extract_value(pair, int(expression.op == "pair_second"))
        if expression.op == "getiter" and self._has_unit_step(expression.value):
            return self._start_range(self.loadvar(expression.value.name))
        if expression.op == "iternext":
            iterator = expression.value.name
            if isinstance(self.typeof(iterator), types.RangeIteratorType):
                return self._next_in_range(self.loadvar(iterator))
        return super().lower_expr(result, expression)

    def _has_unit_step(self, iterable: Any) -> bool:
        call = ir_utils.guard(ir_utils.get_definition, self.func_ir, iterable)
        if getattr(call, "op", "") != "call" or _key(self.typeof(call.func.name)) is not range:
            return False
        return len(self.fndesc.calltypes[call].args) < 3

    def _start_range(self, bounds: Any) -> Any:
        """Emit Numba's iterator: the next value, the stop, the step and the number left."""
        builder = self.builder
        start, stop = builder.extract_value(bounds, 0), builder.extract_value(bounds, 1)
        length, zero = builder.sub(stop, start), start.type(0)
        count = builder.select(builder.icmp_signed(">", length, zero), length, zero)
        place, left = (cgutils.alloca_once_value(builder, x) for x in (start, count))
        return cgutils.make_anonymous_struct(builder, [place, stop, start.type(1), left])

    def _next_in_range(self, iterator: Any) -> Any:
        builder = self.builder
        place, step, left = (builder.extract_value(iterator, k) for k in (0, 2, 3))
        value, count = builder.load(place), builder.load(left)
        is_valid = builder.icmp_signed(">", count, count.type(0))
        with builder.if_then(is_valid):
            builder.store(builder.sub(count, count.type(1), flags=["nsw"]), left)
            builder.store(builder.add(value, step), place)
        return cgutils.make_anonymous_struct(builder, [value, is_valid])
