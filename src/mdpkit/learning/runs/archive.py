"""Runs in .npz files: everything that is needed to go on with the same bits, except code."""

import dataclasses
import json
from collections.abc import Hashable
from typing import Any

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.formats.npz.container import Archive, label_from_json, label_to_json, open_archive
from mdpkit.learning.engine import checkpoints
from mdpkit.learning.engine.session import Plan, Session
from mdpkit.learning.environments.kinds import task_of
from mdpkit.learning.environments.task import Task
from mdpkit.learning.rules.learner import Rule
from mdpkit.learning.rules.settings import Settings
from mdpkit.learning.runs.fingerprint import fingerprint
from mdpkit.learning.runs.run import Run
from mdpkit.learning.schedules import ByVisits, Exponential, Linear
from mdpkit.learning.values.features.base import FeatureMap
from mdpkit.models.mdp import MDP
from mdpkit.runtime.files import PathLike

#: The keys that structs declare (see `storage.keys`) are part of the format.
VERSION = 2


def _settings_to_json(thing: Any) -> Any:
    """Describe a learner. What is not plain settings, such as a function, is only named."""
    if thing is None or isinstance(thing, int | float | str):
        return thing
    if isinstance(thing, tuple) and all(isinstance(x, tuple | int | float) for x in thing):
        return [_settings_to_json(part) for part in thing]
    if not dataclasses.is_dataclass(thing) or hasattr(thing, "mdp"):
        return {"opaque": True}
    settings = {
        f.name: _settings_to_json(getattr(thing, f.name)) for f in dataclasses.fields(thing)
    }
    return {"class": type(thing).__name__, "settings": settings}


def _built_in(*bases: type) -> dict[str, type]:
    """Return our own public classes of settings by name. A file can make no others."""
    found = {}
    for base in bases:
        if base.__module__.startswith("mdpkit."):
            found |= {base.__name__: base} | _built_in(*base.__subclasses__())
    return {name: kind for name, kind in found.items() if not name.startswith("_")}


def _settings_from_json(data: Any) -> Any:
    if not isinstance(data, dict):
        return label_from_json(data)
    kinds = _built_in(Settings, FeatureMap, Linear, Exponential, ByVisits)
    if (kind := kinds.get(data.get("class", ""))) is None:
        raise ModelError(
            "This run's learner has functions, policies, tables or a class of your own, which a "
            "file does not hold. Pass the same learner as learner=."
        )
    return kind(**{name: _settings_from_json(x) for name, x in data["settings"].items()})


def _state_to_json(state: Any) -> Any:
    """Return an environment's state as JSON data that says what each container was."""
    if isinstance(state, np.ndarray):
        return {"array": state.tolist(), "dtype": state.dtype.str}
    if isinstance(state, dict):
        return {"dict": [[label_to_json(k), _state_to_json(x)] for k, x in state.items()]}
    if isinstance(state, list | frozenset):
        return {type(state).__name__: [_state_to_json(part) for part in state]}
    return [*map(_state_to_json, state)] if isinstance(state, tuple) else label_to_json(state)


def _state_from_json(data: Any, named: Any = None) -> Any:
    """The inverse. Tuples as long as the named tuple `named` get its class back."""
    if isinstance(data, list):
        parts = [_state_from_json(part) for part in data]
        return named._make(parts) if named and len(parts) == len(named._fields) else tuple(parts)
    if not isinstance(data, dict):
        return data
    if "array" in data:
        return np.array(data["array"], data["dtype"])
    if "dict" in data:
        return {label_from_json(k): _state_from_json(x, named) for k, x in data["dict"]}
    if "frozenset" in data:
        return frozenset(map(_state_from_json, data["frozenset"]))
    return [_state_from_json(part) for part in data["list"]]


def _outline(task: Task) -> str:
    """Hash what must be the same for a saved run to mean anything in an environment."""
    if isinstance(mdp := task.source, MDP):
        return fingerprint(mdp.states, mdp.action_labels, mdp.rows[:3], task.sign, task.time_limit)
    return fingerprint(task.states, task.pairs, task.bounds, task.sign, task.time_limit)


def _seal(header: dict[str, Any], arrays: dict[str, Any]) -> str:
    # Compiled code trusts the indices in a checkpoint, so one that was edited must not be run.
    return fingerprint(json.dumps([header[key] for key in ("numbers", "found", "plan")]), arrays)


def pack(run: Run) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the header and the arrays of a run."""
    session = run._session
    numbers, arrays, found, endings, world = checkpoints.capture(session)
    header = {
        "learner": _settings_to_json(session.rule),
        "plan": dataclasses.asdict(session.plan),
        "discount": session.task.discount,
        "environment": _outline(session.task),
        "reads_masks": session.task.reads_masks,
        "numbers": numbers,
        "arrays": list(arrays),
        "found": _state_to_json(tuple(found)),
        "endings": _state_to_json(tuple(endings)),
        "world": _state_to_json(world),
    }
    return header | {"seal": _seal(header, arrays)}, arrays


def _key_of_version_1(path: str) -> str:
    """Version 1 named each field by the path to it from the loop, and kept constants as well."""
    return path.replace("world.reset.", "world.") if "." in path else f"loop.{path}"


def unpack(archive: Archive, env: Any = None, learner: Rule | None = None) -> Run:
    """Return the run in an archive, attached to its environment."""
    header = archive.header
    if env is None:
        raise ModelError(f"{archive.path} holds a run. Open it with load_run(path, env).")
    arrays = {name: archive.array(name) for name in header["arrays"]}
    if header["seal"] != _seal(header, arrays):
        raise ValueError("its contents have changed since it was saved")
    numbers = header["numbers"]
    if header["version"] == 1:
        numbers, arrays = (
            {_key_of_version_1(path): x for path, x in saved.items()} for saved in (numbers, arrays)
        )
    learner = _settings_from_json(header["learner"]) if learner is None else learner
    if _settings_to_json(learner) != header["learner"]:
        raise ModelError(f"{archive.path} is a run of another learner than {learner}.")
    task = task_of(env, header["discount"]).for_rule(learner)
    if header["environment"] != _outline(task):
        raise ModelError(f"{archive.path} is a run in another environment than this one.")
    # A run of version 1 took masked actions too, and goes on as it began.
    task = dataclasses.replace(task, reads_masks=header.get("reads_masks", False))
    session, named = Session(task, learner, Plan(**header["plan"])), None
    if not isinstance(task.source, MDP) and hasattr(example := task.world.example(task), "_fields"):
        named = type(example)
    found: list[Hashable] = [_state_from_json(state, named) for state in header["found"]]
    endings = [_state_from_json(state, named) for state in header["endings"]]
    world = _state_from_json(header["world"], named)
    checkpoint = checkpoints.Checkpoint(numbers, arrays, found, endings, world)
    checkpoints.restore(session, checkpoint)
    return Run(session)


def load_run(path: PathLike, env: Any, learner: Rule | None = None) -> Run:
    """Read a run that `Run.save` wrote, to look at it or to resume it.

    Parameters
    ----------
    path : str or path
    env
        The environment of the run. A file holds no code, so it is not in there.
    learner : optional
        Needed only if the learner has functions, policies or tables, or is a class of your own.
    """
    with open_archive(path) as archive:
        archive.expect("Run", 1 if archive.header["version"] == 1 else VERSION)
        return unpack(archive, env, learner)
