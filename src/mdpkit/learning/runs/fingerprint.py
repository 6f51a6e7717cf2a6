"""A hash that changes whenever something that could change a run does."""

import dataclasses
import hashlib
import sys
from collections.abc import Iterator, Mapping
from functools import partial
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from mdpkit.compiling.constants import names_in
from mdpkit.learning.runs.estimates import Estimates
from mdpkit.models.labels import Labels
from mdpkit.models.policies.policy import Policy


def fingerprint(*things: Any) -> str:
    """Hash data by its contents, and users' functions by their code and what they refer to."""
    digest, todo = hashlib.sha256(), [things]
    seen: dict[int, tuple[int, Any]] = {}
    while todo:
        thing = todo.pop()
        if isinstance(thing, np.ndarray) and not thing.dtype.hasobject:
            digest.update(f"{thing.dtype}{thing.shape}".encode())
            digest.update(np.ascontiguousarray(thing).view(np.uint8).data)
        elif thing is None or isinstance(thing, int | float | str | bytes | range | np.generic):
            digest.update(f"{thing!r};".encode())
        elif id(thing) in seen and not isinstance(thing, tuple | frozenset):
            digest.update(f"again {seen[id(thing)][0]};".encode())
        else:
            if not isinstance(thing, tuple | frozenset):
                seen[id(thing)] = len(seen), thing
            parts = list(_parts(thing))
            digest.update(f"{type(thing).__name__}({len(parts)}".encode())
            todo += parts
    return digest.hexdigest()


def _is_installed(module: str | None) -> bool:
    """Whether a module is a library's, whose code changes only with its version."""
    package = (module or "").partition(".")[0]
    file = getattr(sys.modules.get(package), "__file__", None) or ""
    return package in {"mdpkit", *sys.stdlib_module_names} or "-packages" in file


def _parts(thing: Any) -> Iterator[Any]:
    gymnasium = sys.modules.get("gymnasium")
    if isinstance(thing, Labels):
        yield thing.items
    elif isinstance(thing, Policy):
        yield from (thing.mdp.states, thing.mdp.action_labels, thing.weights)
    elif isinstance(thing, Estimates):
        yield from (thing._reader.rule, thing._reader.space.found, thing._recorded)
    elif isinstance(thing, set | frozenset):
        yield from sorted(map(fingerprint, thing))
    elif isinstance(thing, Mapping):
        yield from thing.items()
    elif isinstance(thing, tuple | list | np.ndarray):
        yield from thing
    elif gymnasium and isinstance(thing, gymnasium.Env):
        yield from _environment_parts(thing)
    elif isinstance(thing, CodeType | FunctionType | MethodType | ModuleType | partial | type):
        yield from _code_parts(thing)
    elif hasattr(thing, "py_func"):
        yield thing.py_func
    elif dataclasses.is_dataclass(thing):
        yield from (type(thing), *(getattr(thing, f.name) for f in dataclasses.fields(thing)))
    else:
        try:
            # This is the state that pickle would store. Nothing is pickled or loaded.
            state = thing.__reduce_ex__(4)
            yield [list(x) if isinstance(x, Iterator) else x for x in state]
        except TypeError:
            yield type(thing)


def _code_parts(thing: Any) -> Iterator[Any]:
    if isinstance(thing, CodeType):
        yield from (thing.co_code, thing.co_consts, thing.co_names)
    elif isinstance(thing, MethodType):
        yield from (thing.__func__, thing.__self__)
    elif isinstance(thing, partial):
        yield from (thing.func, thing.args, thing.keywords)
    elif isinstance(thing, ModuleType):
        yield thing.__name__
        if not _is_installed(thing.__name__):
            yield {name: x for name, x in vars(thing).items() if not name.startswith("__")}
    elif isinstance(thing, type):
        yield thing.__qualname__
        if not _is_installed(thing.__module__):
            own = {k: x for k, x in vars(thing).items() if not k.startswith(("__", "_abc"))}
            special = [vars(thing).get(name) for name in ("__call__", "__post_init__")]
            special += [] if dataclasses.is_dataclass(thing) else [vars(thing).get("__init__")]
            unwrapped = {k: getattr(x, "fget", getattr(x, "__func__", x)) for k, x in own.items()}
            yield from (thing.__bases__, unwrapped, special)
    else:
        yield from (thing.__qualname__, [cell.cell_contents for cell in thing.__closure__ or ()])
        if not _is_installed(thing.__module__):
            used = [name for name in names_in(thing.__code__) if name in thing.__globals__]
            yield from (thing.__code__, thing.__defaults__, thing.__kwdefaults__)
            yield [thing.__globals__[name] for name in used]


def _environment_parts(env: Any) -> Iterator[Any]:
    """Yield how a Gymnasium environment was made, leaving out the state that stepping changes."""
    yield type(env)
    if env is not env.unwrapped:
        yield from (env.env, getattr(env, "_saved_kwargs", None) or _settings_of(env))
    elif env.spec is not None:
        yield from (env.spec.id, env.spec.kwargs, getattr(env, "P", None))
    else:
        yield _settings_of(env)


def _settings_of(env: Any) -> dict[str, Any]:
    if type(env).__module__.startswith("gymnasium.wrappers.common"):
        return {}
    return {name: x for name, x in vars(env).items() if not name.startswith("_np_random")}
