"""A run as JSON data and arrays: all that is needed to go on with the same bits, except code."""

import dataclasses
import json
from typing import Any

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.formats.npz.container import label_from_json, label_to_json
from mdpkit.learning.engine import checkpoints
from mdpkit.learning.environments.task import Task
from mdpkit.learning.rules.settings import Settings
from mdpkit.learning.runs.fingerprint import fingerprint
from mdpkit.learning.schedules import ByVisits, Exponential, Linear
from mdpkit.learning.values.features.base import FeatureMap
from mdpkit.models.mdp import MDP

#: The keys that structs declare (see `storage.keys`) are part of the format.
VERSION = 2


def settings_to_json(thing: Any) -> Any:
    """Describe a learner. What is not plain settings, such as a function, is only named."""
    if thing is None or isinstance(thing, int | float | str):
        return thing
    if isinstance(thing, tuple) and all(isinstance(x, tuple | int | float) for x in thing):
        return [settings_to_json(part) for part in thing]
    if not dataclasses.is_dataclass(thing) or hasattr(thing, "mdp"):
        return {"opaque": True}
    settings = {f.name: settings_to_json(getattr(thing, f.name)) for f in dataclasses.fields(thing)}
    return {"class": type(thing).__name__, "settings": settings}


def _built_in(*bases: type) -> dict[str, type]:
    """Return our own public classes of settings by name. A file can make no others."""
    found: dict[str, type] = {}
    for base in bases:
        if base.__module__.startswith("mdpkit."):
            found |= {base.__name__: base} | _built_in(*base.__subclasses__())
    return {name: kind for name, kind in found.items() if not name.startswith("_")}


def settings_from_json(data: Any) -> Any:
    if not isinstance(data, dict):
        return label_from_json(data)
    kinds = _built_in(Settings, FeatureMap, Linear, Exponential, ByVisits)
    if (kind := kinds.get(data.get("class", ""))) is None:
        raise ModelError(
            "This run's learner has functions, policies, tables or a class of your own, which a "
            "file does not hold. Pass the same learner as learner=."
        )
    return kind(**{name: settings_from_json(x) for name, x in data["settings"].items()})


def state_to_json(state: Any) -> Any:
    """Return an environment's state as JSON data that says what each container was."""
    if isinstance(state, np.ndarray):
        return {"array": state.tolist(), "dtype": state.dtype.str}
    if isinstance(state, dict):
        return {"dict": [[label_to_json(k), state_to_json(x)] for k, x in state.items()]}
    if isinstance(state, list | frozenset):
        return {type(state).__name__: [state_to_json(part) for part in state]}
    return [*map(state_to_json, state)] if isinstance(state, tuple) else label_to_json(state)


def state_from_json(data: Any, named: Any = None) -> Any:
    """The inverse. Tuples as long as the named tuple `named` get its class back."""
    if isinstance(data, list):
        parts = [state_from_json(part) for part in data]
        return named._make(parts) if named and len(parts) == len(named._fields) else tuple(parts)
    if not isinstance(data, dict):
        return data
    if "array" in data:
        return np.array(data["array"], data["dtype"])
    if "dict" in data:
        return {label_from_json(k): state_from_json(x, named) for k, x in data["dict"]}
    if "frozenset" in data:
        return frozenset(map(state_from_json, data["frozenset"]))
    return [state_from_json(part) for part in data["list"]]


def outline(task: Task) -> str:
    """Hash what must be the same for a saved run to mean anything in an environment."""
    if isinstance(mdp := task.source, MDP):
        return fingerprint(
            mdp.states,
            mdp.action_labels,
            mdp.rows[:3],
            task.sign,
            task.time_limit,
            *(mdp.timing or ())[:2],
        )
    return fingerprint(task.states, task.pairs, task.bounds, task.sign, task.time_limit)


def seal(header: dict[str, Any], arrays: dict[str, Any]) -> str:
    # Compiled code trusts the indices in a checkpoint, so one that was edited must not be run.
    return fingerprint(json.dumps([header[key] for key in ("numbers", "found", "plan")]), arrays)


def pack(run: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the header and the arrays of a run."""
    session = run._session
    if session.bridge:
        raise ModelError(
            f"A file holds no code, so it cannot hold a run of {session.rule}. Save run.agent in "
            "your own way, and the curves as a table, such as a .csv file."
        )
    numbers, arrays, found, endings, world, _ = checkpoints.capture(session)
    header = {
        "learner": settings_to_json(session.rule),
        "plan": dataclasses.asdict(session.plan),
        "discount": session.task.discount,
        "environment": outline(session.task),
        "reads_masks": session.task.reads_masks,
        "numbers": numbers,
        "arrays": list(arrays),
        "found": state_to_json(tuple(found)),
        "endings": state_to_json(tuple(endings)),
        "world": state_to_json(world),
    }
    return header | {"seal": seal(header, arrays)}, arrays
