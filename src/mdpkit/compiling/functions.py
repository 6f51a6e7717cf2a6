"""The two kinds of compiled function: those that Python calls, and those that it does not."""

from functools import cached_property
from typing import Any

from numba.core import imputils, types
from numba.core.registry import CPUDispatcher

from mdpkit.compiling.pipeline import LeanCompiler


class Function(CPUDispatcher):
    """A function that `LeanCompiler` compiles."""

    def __init__(self, function: Any, local_types: Any, options: dict[str, Any]) -> None:
        super().__init__(function, local_types, options, LeanCompiler)

    def add_overload(self, result: Any) -> None:
        """Offer a version to callers, by the types that they have and not those that are passed."""
        call = imputils.user_function(result.fndesc, [result.library])
        self.targetctx.insert_func_defn([(call, result.entry_point, result.signature.args)])
        if self.targetoptions.get("no_cpython_wrapper"):
            self.overloads[result.signature.args] = result
        else:
            super().add_overload(result)


class Inlined(Function):
    """A function without the code that unpacks Python's arguments, which dwarfs its own."""

    def __init__(self, function: Any, local_types: Any, options: dict[str, Any]) -> None:
        super().__init__(function, local_types, options | {"no_cpython_wrapper": True})

    def get_call_template(self, args: Any, kws: Any) -> Any:
        """Let one version serve for every constant that is passed, since it is inlined anyway."""
        plain = [types.unliteral(x) if isinstance(x, types.IntegerLiteral) else x for x in args]
        return super().get_call_template(tuple(plain), kws)

    @cached_property
    def _for_python(self) -> Any:
        return Function(self.py_func, {}, self.targetoptions | {"no_cpython_wrapper": False})

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self._for_python(*arguments, **keywords)
