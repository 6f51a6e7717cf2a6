"""The folder that keeps a study's finished runs."""

from functools import cached_property
from pathlib import Path
from typing import Any

from mdpkit.errors import ModelError
from mdpkit.experiments.jobs import Curves, Job
from mdpkit.formats.npz.container import open_archive, write_archive
from mdpkit.learning.runs.fingerprint import fingerprint
from mdpkit.sources import source_hash

KIND, VERSION = "StudyRun", 1


class Folder:
    """A file for each finished run, named by its seed and a hash of all else that it depends on."""

    def __init__(self, path: Any, jobs: list[Job]) -> None:
        self.path, self.jobs = Path(path), jobs
        try:
            self.path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise ModelError(f"Cannot keep runs in the folder {path}: {error.strerror}.") from None

    @cached_property
    def _keys(self) -> list[str]:
        task, fresh, grading = self.jobs[0].task, self.jobs[0].fresh, self.jobs[0].grading
        code = source_hash(["mdpkit.learning", __name__])
        shared = fingerprint(code, fresh or task.source, task.discount, task.time_limit, grading)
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
