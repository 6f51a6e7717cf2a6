"""`load` and `save`: the file formats, and the archives of the packages that are built on them."""

import inspect
from collections.abc import Mapping
from functools import wraps
from pathlib import Path
from types import ModuleType
from typing import Any

from mdpkit.formats import registry
from mdpkit.formats.npz import kinds
from mdpkit.formats.streams import check_options, suffix_of
from mdpkit.runtime.files import PathLike
from mdpkit.runtime.ranks import Ranks

__all__ = ["load", "save"]


def _codec(kind: str) -> ModuleType | None:
    """Return the module that archives a class. Only the package that is needed is imported."""
    if kind == "Run":
        import mdpkit.learning.runs.archive

        return mdpkit.learning.runs.archive
    if kind == "POMDPPlan":
        import mdpkit.pomdp.archive

        return mdpkit.pomdp.archive
    if kind == "Player":
        import mdpkit.backgammon.player

        return mdpkit.backgammon.player
    return kinds.model_codec(kind)


@wraps(registry.load, ["__doc__"])
def load(path: PathLike, *, mmap: bool | str = False, comm: Any = None, **options: Any) -> Any:
    if not isinstance(path, Mapping) and registry.kind_of(path) == "racetrack":
        from mdpkit.problems.racetrack import racetrack

        check_options(path, options, [*inspect.signature(racetrack).parameters][1:])
        return racetrack(Path(path), **options)
    if isinstance(path, Mapping) or suffix_of(path) != ".npz":
        return registry.load(path, mmap=mmap, comm=comm, **options)
    with Ranks(comm).together():
        return kinds.read_with(_codec, path, mmap, comm, options)


@wraps(registry.save, ["__doc__"])
def save(thing: Any, path: PathLike) -> None:
    if suffix_of(path) == ".npz":
        kinds.write_with(_codec, thing, path)
    else:
        registry.save(thing, path)
