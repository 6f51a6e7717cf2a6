"""The runs of a study, and the folder that keeps those that are finished."""

import threading
import time
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from mdpkit.errors import Error, ModelError
from mdpkit.experiments.scoring import Scorer
from mdpkit.experiments.variants import Variant
from mdpkit.formats.npz.container import open_archive, write_archive
from mdpkit.learning.engine.session import Plan, Session
from mdpkit.learning.environments.task import Task
from mdpkit.learning.runs.fingerprint import fingerprint
from mdpkit.learning.runs.run import finish
from mdpkit.runtime.progress import listening
from mdpkit.sources import source_hash

Curves = dict[str, np.ndarray]
KIND, VERSION = "StudyRun", 1

# An environment in Python may hold state of its own, so threads take turns with it.
_interpreter = threading.RLock()


@dataclass(frozen=True)
class Job:
    """All that is needed to run one learner for any seed, here or on another machine."""

    task: Task
    variant: Variant
    plan: Plan
    scorer: Scorer | None

    def run(self, seed: int, cancel: threading.Event | None = None) -> tuple[Curves, float]:
        """Return a run's curves, and the seconds for which it let other threads work."""
        interpreted = self.task.world.is_interpreted
        with _interpreter if interpreted else nullcontext(), listening(None):
            try:
                session = Session(self.task, self.variant.learner, replace(self.plan, seed=seed))
                began = time.perf_counter()
                run = finish(session, self.plan.length, cancel)
            except Error as error:
                error.args = (f"{self.variant.title}, seed {seed}: {error}",)
                vars(error).pop("partial", None)
                raise
            free = 0.0 if interpreted else time.perf_counter() - began
            return run.curves() | (self.scorer.score(run, self.task) if self.scorer else {}), free

    def run_all(self, seeds: Sequence[int]) -> list[Curves]:
        """Return the curves of several seeds."""
        return [self.run(seed)[0] for seed in seeds]


class Folder:
    """A file for each finished run, named by its seed and a hash of all else that it depends on."""

    def __init__(self, path: Any, jobs: list[Job], model: Any) -> None:
        self.path, self.jobs, self.model = Path(path), jobs, model
        try:
            self.path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise ModelError(f"Cannot keep runs in the folder {path}: {error.strerror}.") from None

    @cached_property
    def _keys(self) -> list[str]:
        task = self.jobs[0].task
        code = source_hash(["mdpkit.learning", __name__])
        shared = fingerprint(code, task.source, task.discount, task.time_limit, self.model)
        return [fingerprint(shared, job.plan, job.variant.learner) for job in self.jobs]

    def file(self, job: int, seed: int) -> Path:
        """Return where a run is kept."""
        return self.path / f"{self._keys[job][:24]}-seed{seed}.npz"

    def read(self, job: int, seed: int) -> Curves | None:
        """Return a kept run's curves, or None if it is missing or damaged."""
        if not (file := self.file(job, seed)).exists():
            return None
        try:
            with open_archive(file) as archive:
                archive.expect(KIND, VERSION)
                return {name: archive.array(name, ndim=1) for name in archive.header["columns"]}
        except ModelError:
            return None

    def write(self, job: int, seed: int, curves: Curves) -> None:
        """Keep a run's curves."""
        header = {"learner": self.jobs[job].variant.title, "seed": seed, "columns": list(curves)}
        write_archive(self.file(job, seed), KIND, VERSION, header, curves)
