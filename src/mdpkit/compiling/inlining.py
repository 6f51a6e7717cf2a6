"""Small functions that compiled code calls, made as cheap to compile as they can be."""

from functools import cached_property
from typing import Any

from numba.core import types
from numba.core.registry import CPUDispatcher


class Inlined(CPUDispatcher):
    """A function without the code that unpacks Python's arguments, which dwarfs its own."""

    def __init__(self, function: Any, **options: Any) -> None:
        lean = options | {"nopython": True, "no_cpython_wrapper": True}
        super().__init__(function, targetoptions=lean)

    def get_call_template(self, args: Any, kws: Any) -> Any:
        """Let one version serve for every constant that is passed, since it is inlined anyway."""
        plain = [types.unliteral(x) if isinstance(x, types.IntegerLiteral) else x for x in args]
        return super().get_call_template(tuple(plain), kws)

    @cached_property
    def _for_python(self) -> Any:
        options = self.targetoptions | {"no_cpython_wrapper": False}
        return CPUDispatcher(self.py_func, targetoptions=options)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self._for_python(*arguments, **keywords)
