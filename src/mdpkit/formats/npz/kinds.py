"""Choosing how to read or write an .npz archive from the kind of thing that it holds."""

from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any

from mdpkit.errors import ModelError
from mdpkit.formats.npz import mdp, pomdp, steps
from mdpkit.formats.npz.container import open_archive, write_archive
from mdpkit.formats.npz.mapped import map_model
from mdpkit.formats.npz.streaming import write_computed
from mdpkit.models.computed.model import ComputedMDP
from mdpkit.models.kinds import kind_text
from mdpkit.models.unstored import UnstoredMDP
from mdpkit.runtime import memory_budget
from mdpkit.runtime.files import PathLike

#: Given a class's name, returns the module that archives it, or None. Such a codec has ``VERSION``,
#: ``pack(thing) -> (header, arrays)`` and ``unpack(archive, **options)``.
Codecs = Callable[[str], ModuleType | None]

#: With ``mmap="auto"``, a model of more bytes than this is mapped.
LARGE = 2**24


def model_codec(kind: str) -> ModuleType | None:
    """The `Codecs` of models."""
    return {"MDP": mdp, "POMDP": pomdp, "StepModels": steps}.get(kind)


def read_with(
    codecs: Codecs, path: PathLike, mmap: bool | str, comm: Any, options: Mapping[str, Any]
) -> Any:
    """Return what an archive holds; see `load`."""
    if mmap not in (False, True, "auto"):
        raise ModelError(f"mmap must be True, False or 'auto', not {mmap!r}.")
    with open_archive(path) as archive:
        if (codec := codecs(kind := archive.header["kind"])) is None:
            raise ModelError(f"{path} holds a saved {kind}, which `load` does not open.")
        archive.expect(kind, codec.VERSION)
        size = sum(member.file_size for member in archive.members.infolist())
        mapping = comm is not None or (size > LARGE if mmap == "auto" else mmap)
        if mapping and (model := map_model(archive, options, comm, mmap not in (False, "auto"))):
            return model
        memory_budget.require(
            1.5 * size,
            f"Reading {path}",
            "Pass mmap=True, with no options but discount and start, to leave it on the disk.",
        )
        return codec.unpack(archive, **options)


def write_with(codecs: Codecs, thing: Any, path: PathLike) -> None:
    """Save a thing, with the codec of its class or of the nearest base that has one."""
    if isinstance(thing, ComputedMDP) and not (thing.measures or thing.timing):
        return write_computed(thing, path)
    if isinstance(thing, UnstoredMDP):
        thing = thing.stored()
    for base in type(thing).__mro__:
        if codec := codecs(base.__name__):
            return write_archive(path, base.__name__, codec.VERSION, *codec.pack(thing))
    raise ModelError(
        f"Cannot write {path}: an .npz file holds a model, a run, a POMDP's plan or a player, "
        f"not {kind_text(thing)}. Policies and solutions go in tables, such as .csv."
    )


def read(path: PathLike, mmap: bool | str = False, comm: Any = None, **options: Any) -> Any:
    """Return the model that an archive holds."""
    return read_with(model_codec, path, mmap, comm, options)


def write(model: Any, path: PathLike) -> None:
    """Save a model."""
    write_with(model_codec, model, path)
