"""`compare`."""

from collections.abc import Iterable
from concurrent.futures import Executor
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.experiments.folder import Folder
from mdpkit.experiments.fresh import Fresh
from mdpkit.experiments.jobs import Curves, Job
from mdpkit.experiments.scheduling import run_here, run_on
from mdpkit.experiments.scoring import OF_STEPS, OF_WEIGHTS, Grading
from mdpkit.experiments.study import Study
from mdpkit.experiments.variants import variants_of
from mdpkit.learning.engine.session import MOST_RECORDED, Plan, check
from mdpkit.learning.environments.kinds import task_of
from mdpkit.models.labels import name_some
from mdpkit.models.mdp import MDP
from mdpkit.models.settings import whole
from mdpkit.runtime.files import PathLike, check_writable
from mdpkit.runtime.progress import report

#: By default each run takes this many snapshots.
SNAPSHOTS = 50


def _seeds(seeds: Any) -> tuple[int, ...]:
    if isinstance(seeds, Real) or not isinstance(seeds, Iterable):
        return tuple(range(whole("seeds", seeds, 1, 10**7)))
    listed = tuple(whole("Each seed", seed) for seed in seeds)
    if not listed or len(set(listed)) < len(listed):
        raise ModelError("seeds must be a count, or a list of different whole numbers.")
    return listed


def _metrics(metrics: Any) -> tuple[str, ...]:
    known = OF_WEIGHTS + OF_STEPS
    if metrics is None:
        return known
    listed = list(metrics) if isinstance(metrics, list | tuple | set) else [metrics]
    if unknown := [name for name in listed if name not in known]:
        raise ModelError(
            f"metrics chooses among {name_some(known)}, not {unknown[0]!r}. "
            "The rewards are always recorded."
        )
    return tuple(name for name in known if name in listed)


def compare(
    env: Any,
    learners: Any,
    *,
    steps: int | None = None,
    episodes: int | None = None,
    seeds: int | Iterable[int] = 30,
    discount: float | None = None,
    max_steps: int | None = None,
    record_every: int | None = None,
    model: MDP | bool = True,
    metrics: str | Iterable[str] | None = None,
    executor: Executor | None = None,
    folder: PathLike | None = None,
) -> Study:
    """Run each learner with each seed, on all cores, and gather the learning curves.

    Every run has the bits of `learn` with that seed, wherever it is made. A run that diverges
    is marked in the column ``diverged``, and has the worst value of each metric from then on.

    Parameters
    ----------
    env
        As for `learn`; or a function of the seed, which builds a fresh environment for each run.
    steps, episodes, discount, max_steps
        As for `learn`.
    learners : mapping, list, learner or grid
        Learners, classes of agents, or grids from `vary`, by name.
    seeds : int or list of int
        A count means 0, 1, 2 and so on.
    record_every : int, optional
        By default there are 50 snapshots.
    model : MDP or bool
        The truth that policies are scored against. By default it is the environment's own model,
        if it has one. False skips the scoring.
    metrics : list of str, optional
        Which of "loss", "value_error", "regret" and "optimal_action" to score; by default all.
        The first two take time at each snapshot.
    executor : concurrent.futures.Executor, optional
        Where to make the runs, such as ``dask.distributed.Client().get_executor()``.
    folder : str or path, optional
        Keep each finished run here, and make only those that are missing. A run is reused only if
        the environment, the learner and the other settings are the same.

    Examples
    --------
    >>> import mdpkit as mk
    >>> learners = {"plain": mk.QLearning(), "sweeping": mk.PrioritizedSweeping()}
    >>> study = compare(mk.problems.mystery_grid(), learners, steps=2000, seeds=10)
    >>> study.difference("plain", "sweeping", "loss").low > 0
    True
    """
    fresh, seed_list = Fresh.of(env, discount), _seeds(seeds)
    task = fresh.task(seed_list[0]) if fresh else task_of(env, discount)
    variants = variants_of(learners)
    plan = Plan.of(steps, episodes, record_every=record_every, max_steps=max_steps)
    every = plan.record_every or -(-plan.length // SNAPSHOTS)
    rows = len(variants) * len(seed_list) * -(-plan.length // every)
    if 128 * rows > MOST_RECORDED:
        raise ModelError(f"This study would have {rows:,} rows. Raise record_every.")
    if not isinstance(model, MDP | bool):
        raise ModelError(f"model must be an MDP, True or False, not a {type(model).__name__}.")
    if executor is not None and not isinstance(executor, Executor):
        hint = " For a Dask client, pass client.get_executor()." * hasattr(executor, "get_executor")
        raise ModelError(f"executor must be a concurrent.futures.Executor, not {executor!r}.{hint}")
    grading = Grading(model, _metrics(metrics), plan.max_steps)
    truth, jobs = grading.truth(task), []
    if metrics is not None and grading.metrics and truth is None:
        raise ModelError(f"{name_some(grading.metrics)} cannot be scored without model=.")
    for variant in variants:
        check(task, variant.learner, plan)
        scorer = grading.scorer(truth, task, variant.learner)
        own = replace(plan, record_every=every, trajectory_length=0)
        jobs.append(Job(task, variant, own, scorer, grading, fresh))

    runs = [(job, seed) for job in range(len(jobs)) for seed in seed_list]
    kept, finished = None if folder is None else Folder(folder, jobs), {}
    if kept:
        finished = {run: curves for run in runs if (curves := kept.read(*run))}
    todo = [run for run in runs if run not in finished]
    if kept and todo:
        check_writable(kept.file(*todo[0]))

    def keep(job: int, seed: int, curves: Curves) -> None:
        if kept:
            kept.write(job, seed, curves)
        finished[job, seed] = curves
        report("comparing", len(finished), len(runs), "runs")

    if todo and executor is not None:
        run_on(executor, jobs, todo, keep)
    elif todo:
        run_here(jobs, todo, keep)
    names = dict.fromkeys(name for run in runs for name in finished[run])
    names["diverged"] = names.pop("diverged")
    missing, shape = np.full(rows // len(runs), np.nan), (len(jobs), len(seed_list), -1)
    columns = {
        name: np.array([finished[run].get(name, missing) for run in runs]).reshape(shape)
        for name in names
    }
    return Study(tuple(variants), seed_list, plan.unit, columns, task.sign < 0)
