"""A disk cache for compiled code that cannot go stale or be corrupted by another process.

Numba's own cache misses changes in other files, and shares one index between signatures. Here each
entry is one file, written atomically and named by a hash of everything that its code depends on.
"""

import hashlib
import os
import pickle
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core import caching, compiler, serialize, types

from mdpkit.compiling.constants import is_ours
from mdpkit.sources import REPLACED, source_hash


def cache_folder() -> Path:
    """Where compiled code is kept. It is safe to delete."""
    return Path(os.environ.get("MDPKIT_CACHE") or platformdirs.user_cache_dir("mdpkit"))


def _classes(signature: Iterable[Any]) -> Iterator[Any]:
    """Yield the named tuples and functions among argument types, whose code may be called."""
    for argument in signature:
        if isinstance(argument, types.BaseNamedTuple):
            yield argument.instance_class
        if isinstance(argument, types.BaseTuple):
            yield from _classes(argument)
        if isinstance(argument, types.Dispatcher):
            yield argument


class DiskCache(caching.NullCache):
    """Stands in for a dispatcher's cache. Code that involves users' types is never stored."""

    def __init__(self, function: Callable[..., Any], allocates: bool) -> None:
        self._function = function
        self._allocates = allocates

    def _path(self, signature: Any, codegen: Any) -> Path | None:
        function = self._function
        arguments = tuple(getattr(signature, "args", signature))
        owners = [function, *_classes(arguments)]
        # A struct's type says whether users' code comes along with it.
        plain = all(getattr(argument, "is_ours", True) for argument in arguments)
        if function.__closure__ or not plain or not all(map(is_ours, owners)):
            return None
        if (sources := source_hash(owner.__module__ for owner in owners)) == REPLACED:
            return None
        identity = (
            [(owner.__module__, owner.__qualname__) for owner in owners],
            [str(argument) for argument in arguments],
            codegen.magic_tuple(),
            (numba.__version__, numba.config.BOUNDSCHECK, sys.version),
        )
        digest = hashlib.sha256(repr(identity).encode() + sources).hexdigest()
        return cache_folder() / f"{function.__name__}-{digest[:32]}.bin"

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Return the stored code for a signature, or None."""
        path = self._path(sig, target_context.codegen())
        if path is None:
            return None
        try:
            stored = path.read_bytes()
        except OSError:
            return None
        if hashlib.sha256(stored[32:]).digest() != stored[:32]:
            return None
        if self._allocates:
            # This loads Numba's runtime and typing tables: a third of a second that kernels skip.
            target_context.refresh()
        return compiler.CompileResult._rebuild(target_context, *pickle.loads(stored[32:]))

    def save_overload(self, sig: Any, cres: Any) -> None:
        """Store compiled code, unless it holds addresses or the folder is read-only."""
        path = self._path(sig, cres.codegen)
        if path is None or cres.lifted or cres.library.has_dynamic_globals:
            return
        payload = serialize.dumps(cres._reduce())
        draft = path.with_suffix(f".{os.urandom(6).hex()}.tmp")
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                draft.write_bytes(hashlib.sha256(payload).digest() + payload)
                draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)
