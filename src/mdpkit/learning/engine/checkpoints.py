"""Copying the whole state of a session out, and back into a new one."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from mdpkit.compiling.fields import is_plain
from mdpkit.compiling.structs import Bound, Struct
from mdpkit.learning.engine.recording import Log
from mdpkit.learning.engine.session import Session


class Checkpoint(NamedTuple):
    """Numbers and arrays by the path to their field, the states that were met, and the world's."""

    numbers: dict[str, Any]
    arrays: dict[str, np.ndarray]
    found: list[Any]
    endings: list[Any]
    world: Any


def _fields(struct: Struct, path: str, seen: set[int]) -> Iterator[tuple[str, Struct, str]]:
    """Yield every field that can change, of a struct and of those that it holds."""
    if id(struct) in seen:
        return
    seen.add(id(struct))
    for name, (kind, _) in struct._numba_type_.fields.items():
        value = getattr(struct, name)
        value = value.struct if isinstance(value, Bound) else value
        if isinstance(value, Struct):
            yield from _fields(value, f"{path}{name}.", seen)
        elif name not in getattr(struct, "unsaved", ()) and (
            value.flags.writeable if isinstance(value, np.ndarray) else is_plain(kind)
        ):
            yield path + name, struct, name


def capture(session: Session) -> Checkpoint:
    """Return the state of a session that has stopped. The arrays are not copied."""
    space = session.space
    checkpoint = Checkpoint({}, {}, space.found, list(space.endings), session.world.checkpoint())
    for path, struct, name in _fields(session.loop, "", set()):
        if not isinstance(value := getattr(struct, name), np.ndarray):
            checkpoint.numbers[path] = value
        else:
            checkpoint.arrays[path] = struct.written() if isinstance(struct, Log) else value
    return checkpoint


def restore(session: Session, checkpoint: Checkpoint) -> None:
    """Put a new session in a captured state. Raise `ValueError` if the two do not fit."""
    space = session.space
    for state in checkpoint.found:
        space.locate(state, False)
    space.endings.update({state: -2 - k for k, state in enumerate(checkpoint.endings)})
    fields = list(_fields(session.loop, "", set()))
    if {path for path, _, _ in fields} != {*checkpoint.numbers, *checkpoint.arrays}:
        raise ValueError("it holds the state of another kind of learner or environment")
    for path, struct, name in fields:
        if path in checkpoint.numbers:
            setattr(struct, name, checkpoint.numbers[path])
            continue
        own, given = getattr(struct, name), checkpoint.arrays[path]
        fits = given.dtype == own.dtype and given.shape[1:] == own.shape[1:]
        if fits and given.shape == own.shape:
            own[:] = given
        elif fits and name in getattr(struct, "grows", ()):
            setattr(struct, name, given.copy())
        else:
            raise ValueError(f"{path} has shape {given.shape}, where {own.shape} is needed")
    session.world.restore(checkpoint.world)
