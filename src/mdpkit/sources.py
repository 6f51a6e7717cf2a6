"""A hash of the source that this process runs, which is not always what is now on disk.

The package imports this module first, so it sees every file before Python reads it.
"""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

_IMPORT = re.compile(rb"^from (mdpkit[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def _stamp(path: str) -> tuple[int, ...]:
    try:
        status = os.stat(path)
    except FileNotFoundError:
        return ()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _find(folder: str, package: str) -> Iterator[tuple[str, tuple[str, tuple[int, ...]]]]:
    for name in os.listdir(folder):
        path = os.path.join(folder, name)
        if name.endswith(".py"):
            yield f"{package}.{name[:-3]}".removesuffix(".__init__"), (path, _stamp(path))
        elif name != "__pycache__" and os.path.isdir(path):
            yield from _find(path, f"{package}.{name}")


#: Each module's file, with its size and times when mdpkit was imported.
_FILES = dict(_find(os.path.dirname(__file__), "mdpkit"))

#: Stands for source that has been replaced since then. No other process has the same.
REPLACED = os.urandom(32)


@cache
def _scan(path: str) -> tuple[bytes, list[str]]:
    """Return a hash of a file, and the modules of mdpkit that it imports."""
    source = Path(path).read_bytes()
    names = [
        b".".join([parent, name]).decode().rstrip(".")
        for parent, names in _IMPORT.findall(source)
        for name in [b"", *re.findall(rb"\w+", names)]
    ]
    return hashlib.sha256(source).digest(), [name for name in names if name in _FILES]


def source_hash(modules: Iterable[str]) -> bytes:
    """Hash the given modules and all of mdpkit that they import, or return `REPLACED`."""
    digests: dict[str, bytes] = {}
    todo = list(modules)
    while todo:
        if (module := todo.pop()) in digests:
            continue
        try:
            path, stamp = _FILES[module]
            digests[module], imports = _scan(path)
        except (KeyError, FileNotFoundError):
            return REPLACED
        if _stamp(path) != stamp:
            return REPLACED
        todo += imports
    return b"".join(digests[module] for module in sorted(digests))
