"""Copying the whole state of a session out, and back into a new one."""

from collections.abc import Iterator
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from mdpkit.compiling.structs import Struct
from mdpkit.learning.engine.session import Session
from mdpkit.learning.storage import Log, keys
from mdpkit.learning.values.traces import Trace
from mdpkit.runtime.randomness import Random


class Checkpoint(NamedTuple):
    """Numbers and arrays by their keys, the states that were met, and what Python objects hold."""

    numbers: dict[str, Any]
    arrays: dict[str, np.ndarray]
    found: list[Any]
    endings: list[Any]
    world: Any
    agent: Any = None


_RANDOM = keys("a", "b", "c", "counter")


def _is_state(value: Any) -> bool:
    if isinstance(value, tuple):
        return all(isinstance(part, tuple | Real) and _is_state(part) for part in value)
    return value.flags.writeable if isinstance(value, np.ndarray) else isinstance(value, Real)


def saved_fields(session: Session) -> Iterator[tuple[str, Struct, str]]:
    """Yield the key, the struct and the field of each number and array that a run saves.

    A key joins those that the structs on the way to it declare; see `storage.keys`.
    """
    seen = set()

    def within(prefix: str, struct: Struct) -> Iterator[tuple[str, Struct, str]]:
        if id(struct) in seen:
            return
        seen.add(id(struct))
        own = _RANDOM if isinstance(struct, Random) else keys(*struct.field_names())
        for key, name in getattr(struct, "saved_keys", own).items():
            if isinstance(value := getattr(struct, name), Struct):
                yield from within(f"{prefix}.{key}", value)
            elif _is_state(value):
                yield f"{prefix}.{key}", struct, name

    yield from within("clock", session.clock)
    yield from within("space", session.space)
    yield from within("agent", session.agent)
    yield from within("recorder", session.recorder)
    yield from within("world", session.world)
    yield from within("potential", session.potential)
    yield from within("loop", session.loop)


def _layout(dtype: np.dtype[Any]) -> list[Any]:
    """Describe a type without the names of its fields, which records are matched by position."""
    return [entry[1:] for entry in dtype.descr]


def capture(session: Session) -> Checkpoint:
    """Return the state of a session that has stopped. The arrays are not copied."""
    space = session.space
    held = session.world.checkpoint(), session.bridge and session.bridge.checkpoint()
    checkpoint = Checkpoint({}, {}, space.found, list(space.endings), *held)
    for key, struct, name in saved_fields(session):
        if not isinstance(value := getattr(struct, name), np.ndarray):
            checkpoint.numbers[key] = value
        else:
            checkpoint.arrays[key] = struct.written() if isinstance(struct, Log) else value
    return checkpoint


def restore(session: Session, checkpoint: Checkpoint, same_episode: bool = True) -> None:
    """Put a new session in a captured state. Raise `ValueError` if the two do not fit.

    Without `same_episode` the world stays new, and the episode that was under way is dropped.
    """
    space = session.space
    for state in checkpoint.found:
        space.locate(state, False)
    space.endings.update({state: -2 - k for k, state in enumerate(checkpoint.endings)})
    fields = [x for x in saved_fields(session) if same_episode or not x[0].startswith("world.")]
    if not {key for key, _, _ in fields} <= {*checkpoint.numbers, *checkpoint.arrays}:
        raise ValueError("it holds the state of another kind of learner or environment")
    for key, struct, name in fields:
        if key in checkpoint.numbers:
            setattr(struct, name, checkpoint.numbers[key])
            continue
        own, given = getattr(struct, name), checkpoint.arrays[key]
        fits = _layout(given.dtype) == _layout(own.dtype) and given.shape[1:] == own.shape[1:]
        if fits and given.shape == own.shape:
            own[:] = given
        elif fits and name in getattr(struct, "grows", ()):
            setattr(struct, name, given.astype(own.dtype))
        else:
            raise ValueError(f"{key} has shape {given.shape}, where {own.shape} is needed")
    if session.bridge:
        session.bridge.restore(checkpoint.agent)
    if same_episode:
        session.world.restore(checkpoint.world)
        return
    clock, recorder = session.clock, session.recorder
    clock.age, recorder.closed_steps, recorder.closed_reward = -1, clock.steps, recorder.reward
    for _, struct, _ in fields:
        if isinstance(struct, Trace):
            struct.count, struct.slots[:] = 0, 0
