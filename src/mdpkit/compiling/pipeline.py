"""Numba's compiler, without the work that a plain loop over given arrays does not need."""

import gc
from functools import cache
from inspect import iscode
from typing import Any

from numba.core import compiler, ir, typed_passes, untyped_passes
from numba.core.compiler_machinery import register_pass

from mdpkit.compiling.constants import is_ours
from mdpkit.compiling.linking import Part, Whole
from mdpkit.compiling.lowering import ShortLower, ShortTyping

#: These serve `with`, closures, Numba's own inlining, `literally` and `literal_unroll`, errors with
#: variables in them, whole-array expressions, reference counts, and reports.
_NOT_NEEDED = {
    untyped_passes.IRProcessing,
    untyped_passes.WithLifting,
    untyped_passes.InlineClosureLikes,
    untyped_passes.MakeFunctionToJitFunction,
    untyped_passes.InlineInlinables,
    untyped_passes.FindLiterallyCalls,
    untyped_passes.LiteralUnroll,
    untyped_passes.RewriteDynamicRaises,
    typed_passes.NopythonRewrites,
    typed_passes.IRLegalization,
    typed_passes.AnnotateTypes,
    typed_passes.DumpParforDiagnostics,
}

_short_typing = cache(ShortTyping)


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.NativeLowering):
    _name = "mdpkit_lowering"
    lowering_class = ShortLower

    def run_pass(self, state: Any) -> bool:
        # Only a function that has been loaded by itself can make the Python objects for a `print`.
        prints = any(any(block.find_insts(ir.Print)) for block in state.func_ir.blocks.values())
        is_part = state.flags.no_cpython_wrapper and not prints
        library = Part if is_part else Whole
        state.library = library(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        state.flags.no_compile = is_part
        super().run_pass(state)
        if is_part:
            # Callers look a version up by its entry point, which any object can stand for.
            state.cr = state.cr._replace(cfunc=object())
        return True


class LeanCompiler(compiler.Compiler):
    """Takes short cuts for mdpkit's own plain loops. All else goes through Numba's usual steps."""

    def compile_extra(self, function: Any) -> Any:
        """Compile, without searching the compiler's many small objects for garbage meanwhile."""
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(function)
        finally:
            if was_collecting:
                gc.enable()

    def define_pipelines(self) -> list[Any]:
        """Return the passes to run."""
        [pipeline] = super().define_pipelines()
        state, function = self.state, self.state.func_id.func
        is_flat = not (state.func_id.is_generator or any(map(iscode, function.__code__.co_consts)))
        if is_ours(function) and is_flat and not state.flags.nrt:
            state.typingctx = _short_typing(state.typingctx)
            pipeline.passes = [
                (_Lowering if step is typed_passes.NativeLowering else step, description)
                for step, description in pipeline.passes
                if step not in _NOT_NEEDED
            ]
        return [pipeline]
