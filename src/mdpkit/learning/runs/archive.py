"""Opening saved runs, of this version and of version 1."""

import dataclasses
from collections.abc import Hashable
from typing import Any

from mdpkit.errors import ModelError
from mdpkit.formats.npz.container import Archive, open_archive
from mdpkit.learning.engine import checkpoints
from mdpkit.learning.engine.session import Plan, Session
from mdpkit.learning.environments.kinds import task_of
from mdpkit.learning.rules.agents import rule_of
from mdpkit.learning.rules.dyna import DynaQPlus
from mdpkit.learning.rules.exploration import EpsilonGreedy
from mdpkit.learning.rules.learner import Rule
from mdpkit.learning.rules.monte_carlo import MonteCarlo
from mdpkit.learning.rules.n_step import NStepSarsa
from mdpkit.learning.rules.policy_gradient import ActorCritic, Reinforce
from mdpkit.learning.rules.prioritized_sweeping import PrioritizedSweeping
from mdpkit.learning.rules.true_online import TrueOnlineSarsa
from mdpkit.learning.runs.packing import (
    VERSION,
    outline,
    pack,
    seal,
    settings_from_json,
    settings_to_json,
    state_from_json,
)
from mdpkit.learning.runs.run import Run
from mdpkit.learning.schedules import ByVisits
from mdpkit.models.mdp import MDP
from mdpkit.runtime.files import PathLike

__all__ = ["VERSION", "load_run", "pack", "unpack"]

#: The settings whose default has changed since version 1, or that it did not have.
_FORMER_DEFAULTS: list[tuple[type, str, Any]] = [
    (PrioritizedSweeping, "curiosity", 0.0),
    (DynaQPlus, "bonus", 1e-3),
    (DynaQPlus, "forgets", True),
    (MonteCarlo, "step_size", ByVisits()),
    (MonteCarlo, "explore", EpsilonGreedy()),
    (NStepSarsa, "step_size", 0.1),
    (TrueOnlineSarsa, "step_size", 0.1),
    (Reinforce, "step_size", 0.0003),
    (ActorCritic, "step_size", 0.1),
]


def _from_version_1(saved: dict[str, Any]) -> dict[str, Any]:
    """Return numbers or arrays of version 1 under today's keys.

    It named each by the path to its field from the loop. It kept constants too, which go unread.
    """
    renamed = {
        path.replace("world.reset.", "world.") if "." in path else f"loop.{path}": value
        for path, value in saved.items()
    }
    for queue in [key.removesuffix("heap") for key in renamed if key.endswith(".queue.heap")]:
        renamed[f"{queue}keys"] = renamed[f"{queue}priorities"][renamed[f"{queue}heap"]]
    return renamed


def _as_in_version_1(learner: Rule, saved: dict[str, Any]) -> Rule:
    """Return a learner with the defaults of version 1, where its run was saved with those."""
    settings = {}
    for kind, name, former in _FORMER_DEFAULTS:
        if not isinstance(learner, kind):
            continue
        was = saved.setdefault(name, settings_to_json(former))
        if was == settings_to_json(former) and getattr(learner, name) == getattr(kind, name):
            settings[name] = former
    return dataclasses.replace(learner, **settings)


def unpack(archive: Archive, env: Any = None, learner: Rule | None = None) -> Run:
    """Return the run in an archive, attached to its environment."""
    header = archive.header
    if env is None:
        raise ModelError(f"{archive.path} holds a run. Open it with load_run(path, env).")
    arrays = {name: archive.array(name) for name in header["arrays"]}
    if header["seal"] != seal(header, arrays):
        raise ValueError("its contents have changed since it was saved")
    numbers = header["numbers"]
    if header["version"] == 1:
        numbers, arrays = _from_version_1(numbers), _from_version_1(arrays)
    learner = settings_from_json(header["learner"]) if learner is None else rule_of(learner)
    if header["version"] == 1:
        learner = _as_in_version_1(learner, header["learner"]["settings"])
        numbers = {"agent.curiosity": 0.0, "agent.paying": 0, "agent.ends": False} | numbers
    if settings_to_json(learner) != header["learner"]:
        raise ModelError(f"{archive.path} is a run of another learner than {learner}.")
    task = task_of(env, header["discount"], timed=True).for_rule(learner)
    if header["environment"] != outline(task):
        raise ModelError(f"{archive.path} is a run in another environment than this one.")
    # A run of version 1 took masked actions too, and goes on as it began.
    task = dataclasses.replace(task, reads_masks=header.get("reads_masks", False))
    session, named = Session(task, learner, Plan(**header["plan"])), None
    if not isinstance(task.source, MDP) and hasattr(example := task.world.example(task), "_fields"):
        named = type(example)
    found: list[Hashable] = [state_from_json(state, named) for state in header["found"]]
    endings = [state_from_json(state, named) for state in header["endings"]]
    world = state_from_json(header["world"], named)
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
        archive.expect("Run", VERSION)
        return unpack(archive, env, learner)
