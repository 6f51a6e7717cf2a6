"""Compiling a generator so that it becomes part of the loop that reads it.

Numba leaves each step of a generator as a call that saves and restores all its variables, which
costs several times the work of a typical step.
"""

from collections.abc import Callable, Hashable
from functools import cache
from typing import Any

import numba
from numba.core import compiler, lowering, typed_passes
from numba.core.compiler_machinery import register_pass

from mdpkit.compiling.constants import constants_of, with_fixed_scope


class _InlinedLower(lowering.Lower):
    def setup_function(self, description: Any) -> None:
        super().setup_function(description)
        if "noinline" not in self.function.attributes:
            self.function.attributes.add("alwaysinline")


@register_pass(mutates_CFG=True, analysis_only=False)
class _InlinedLowering(typed_passes.NativeLowering):
    _name = "mdpkit_inlined_lowering"
    lowering_class = _InlinedLower


class _Compiler(compiler.Compiler):
    def define_pipelines(self) -> list[Any]:
        pipelines = super().define_pipelines()
        for pipeline in pipelines:
            pipeline.passes = [
                (_InlinedLowering if step is typed_passes.NativeLowering else step, description)
                for step, description in pipeline.passes
            ]
        return pipelines


def fused(function: Callable[..., Any]) -> Any:
    """Compile a user's function with its globals as they are now, for use in compiled code only.

    One that has a Numba decorator keeps its settings. In any other, a bad index raises an error.
    What this returns may be given again, and then stays as it is.
    """
    return function if hasattr(function, "origin") else _fused(function, constants_of(function))


def portable(dispatcher: Any) -> Callable[..., Any]:
    """Return a function that `fused` would compile to the same as this, in any process."""
    function, constants = dispatcher.origin
    return function if constants_of(function) == constants else dispatcher.py_func


@cache
def _fused(function: Callable[..., Any], constants: Hashable) -> Any:
    # Unless it is told, Numba takes the caller's rule that an integer divided by 0 is 0.
    options = {"error_model": "python"} | getattr(function, "targetoptions", {"boundscheck": True})
    wrappers = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "nopython": True}
    python = with_fixed_scope(getattr(function, "py_func", function))
    dispatcher = numba.jit(python, pipeline_class=_Compiler, **{**options, **wrappers})
    dispatcher.origin = function, constants
    return dispatcher
