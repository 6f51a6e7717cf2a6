"""Optimising each piece of code once, as part of the function that Python calls.

Numba optimises every function three times and makes its machine code, and then does so again in
each caller. It gives the same care to the wrapper that unpacks Python's arguments.
"""

from typing import Any

from numba.core import codegen


class _Library(codegen.JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        """Leave this to the passes over the whole module, which include it."""


class Part(_Library):
    """The code of a function that only compiled code calls. Its callers optimise it."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class Whole(_Library):
    """The code of a function that Python calls, with its parts and its wrapper."""

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions if module.name == "wrapper" else ():
            if not function.is_declaration:
                function.attributes.add("noinline")
                function.attributes.add("optnone")
        super().add_ir_module(module)

    def _optimize_final_module(self) -> None:
        manager = self._codegen._module_pass_manager()
        if isinstance(manager, tuple):
            passes, builder = manager
            passes.run(self._final_module, builder)
        else:  # Numba 0.61, with LLVM's older passes.
            super()._optimize_final_module()
