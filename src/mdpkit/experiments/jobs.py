"""The runs of a study."""

import threading
import time
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any

import numpy as np

from mdpkit.errors import Error
from mdpkit.experiments.fresh import Fresh
from mdpkit.experiments.scoring import Grading, Scorer
from mdpkit.experiments.variants import Variant
from mdpkit.learning.engine.loop import DivergenceError
from mdpkit.learning.engine.session import Plan, Session, check
from mdpkit.learning.environments.task import Task
from mdpkit.learning.runs.run import Run, finish
from mdpkit.runtime.progress import listening

Curves = dict[str, np.ndarray]

# An environment in Python may hold state of its own, so threads take turns with it.
_interpreter = threading.RLock()


def _sound_snapshots(run: Run) -> int:
    """Return how many snapshots of a run were taken before it diverged."""
    sound = (np.isfinite(snapshot._recorded).all() for snapshot in run.snapshots[:-1])
    return len(list(takewhile(bool, sound)))


def _at_its_worst(curves: Curves, run: Run, plan: Plan) -> Curves:
    """Complete a diverged run's curves with the worst values, so that no mean flatters it."""
    every = plan.record_every or plan.length
    times = np.minimum(np.arange(every, plan.length + every, every), plan.length)
    fills: dict[str, Any] = {"step": run.step, "episode": run.episode, "diverged": True}
    fills |= {name: np.inf if run.minimize else -np.inf for name in curves if "reward" in name}
    fills["optimal_action"] = 0.0
    if not run.episode:
        fills |= dict.fromkeys(["episode_reward", "episode_length"], np.nan)
    completed = {
        name: np.append(column, [fills.get(name, np.inf)] * (len(times) - len(column)))
        for name, column in curves.items()
    }
    return completed | {plan.unit: times}


@dataclass(frozen=True)
class Job:
    """All that is needed to run one learner for any seed, here or on another machine.

    Where `fresh` makes a task for each seed, `task` and `scorer` are those of the first.
    """

    task: Task
    variant: Variant
    plan: Plan
    scorer: Scorer | None
    grading: Grading
    fresh: Fresh | None = None

    @property
    def is_interpreted(self) -> bool:
        """Whether the steps of a run go through the interpreter."""
        return self.task.world.is_interpreted or self.variant.learner.is_interpreted

    def _stage(self, seed: int) -> tuple[Task, Scorer | None]:
        if self.fresh is None:
            return self.task, self.scorer
        with _interpreter:
            task, learner = self.fresh.task(seed), self.variant.learner
        check(task, learner, self.plan)
        return task, self.grading.scorer(self.grading.truth(task), task, learner)

    def run(self, seed: int, cancel: threading.Event | None = None) -> tuple[Curves, float]:
        """Return a run's curves, and the seconds for which it let other threads work."""
        with _interpreter if self.is_interpreted else nullcontext(), listening(None):
            try:
                task, scorer = self._stage(seed)
                weighs = bool(scorer and scorer.needs_weights)
                plan = replace(self.plan, seed=seed, record_values=weighs)
                session = Session(task, self.variant.learner, plan)
                session.recorder.keeps_visits = bool(scorer and scorer.per_pair)
                began, diverged = time.perf_counter(), False
                run = finish(session, plan.length, cancel)
            except DivergenceError as error:
                run, diverged = vars(error).pop("partial"), True
            except Error as error:
                error.args = (f"{self.variant.title}, seed {seed}: {error}",)
                vars(error).pop("partial", None)
                raise
            free = 0.0 if self.is_interpreted else time.perf_counter() - began
            count = _sound_snapshots(run) if diverged else len(run.snapshots)
            curves = {name: column[:count] for name, column in run.curves().items()}
            curves |= scorer.score(run, task, count) if scorer else {}
            curves["diverged"] = np.zeros(count, bool)
            return _at_its_worst(curves, run, plan) if diverged else curves, free

    def run_all(self, seeds: Sequence[int]) -> list[Curves]:
        """Return the curves of several seeds."""
        return [self.run(seed)[0] for seed in seeds]
