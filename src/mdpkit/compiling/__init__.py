"""Every Numba setting, and every use of its internals; see docs/compiling.md.

``compiled``
    A function that Python calls and that may allocate arrays.
``kernel``
    The same, but it only works in arrays that it is given. Without reference counting it compiles,
    loads and runs faster.
``inlined``
    A small function for use inside the other two. It allocates nothing either.

All release the GIL and follow IEEE arithmetic (1/0 is inf). ``reorder=True`` lets sums be
reordered and fused so that they vectorise; the error allowances hold for any order of summation.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast, overload

import numba
from numba.extending import intrinsic

from mdpkit.compiling.cache import DiskCache
from mdpkit.compiling.functions import Function, Inlined

F = TypeVar("F", bound=Callable[..., Any])


class _Decorator:
    def __init__(self, **options: bool) -> None:
        self._options = options

    @overload
    def __call__(self, function: F, /) -> F: ...
    @overload
    def __call__(self, /, *, reorder: bool) -> Callable[[F], F]: ...
    def __call__(self, function: Any = None, /, *, reorder: bool = False) -> Any:
        def decorate(function: F) -> F:
            options = self._options | {
                "nopython": True,
                "nogil": True,
                "error_model": "numpy",
                "no_cfunc_wrapper": True,
                "fastmath": {"reassoc", "contract"} if reorder else False,
            }
            if numba.config.DISABLE_JIT:
                return function
            if "forceinline" in options:
                return cast(F, Inlined(function, {}, options))
            dispatcher = Function(function, {}, options)
            dispatcher._cache = DiskCache(function, allocates=self._options["_nrt"])
            return cast(F, dispatcher)

        return decorate(function) if function else decorate


compiled = _Decorator(_nrt=True)
kernel = _Decorator(_nrt=False)
inlined = _Decorator(_nrt=False, forceinline=True)


@intrinsic
def fma(typing_context: Any, a: Any, b: Any, c: Any) -> Any:
    """a·b + c with a single rounding, for compiled code."""
    signature = numba.float64(numba.float64, numba.float64, numba.float64)
    return signature, lambda context, builder, signature, arguments: builder.fma(*arguments)
