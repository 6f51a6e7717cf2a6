"""Spreading runs over threads, processes or machines. Where a run is made changes no result."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Executor, as_completed
from contextlib import suppress

from mdpkit.experiments.jobs import Curves, Job
from mdpkit.runtime.threads import get_threads, parallel_map

#: Runs by the number of their job and their seed, and who is told when one is finished.
Todo = list[tuple[int, int]]
Keep = Callable[[int, int, Curves], None]

#: An executor gets about this many batches: enough to balance, and few enough to be cheap to send.
BATCHES = 128
#: Processes are started once they would save this many seconds, which is about what they cost.
WORTH_PROCESSES = 3.0


def run_on(executor: Executor, jobs: list[Job], todo: Todo, keep: Keep) -> None:
    """Make runs on an executor. After an error or Ctrl-C, those not yet begun are cancelled."""
    seeds: dict[int, list[int]] = {}
    for job, seed in todo:
        seeds.setdefault(job, []).append(seed)
    size, futures = -(-len(todo) // BATCHES), {}
    try:
        for job, own in seeds.items():
            for batch in (own[k : k + size] for k in range(0, len(own), size)):
                futures[executor.submit(_run_batch, jobs[job], batch)] = job, batch
        for future in as_completed(futures):
            job, batch = futures[future]
            for seed, curves in zip(batch, future.result(), strict=True):
                keep(job, seed, curves)
    finally:
        for future in futures:
            future.cancel()


def _run_batch(job: Job, seeds: list[int]) -> list[Curves]:
    return job.run_all(seeds)


def run_here(jobs: list[Job], todo: Todo, keep: Keep) -> None:
    """Make runs on all cores: in threads, or in processes if the interpreter is the bottleneck."""
    left, cancel = dict.fromkeys(todo), threading.Event()

    def done(job: int, seed: int, curves: Curves) -> None:
        keep(job, seed, curves)
        del left[job, seed]

    def run(item: tuple[int, int]) -> float:
        """Make one run, and return the seconds that it spent in the interpreter."""
        began = time.perf_counter()
        try:
            curves, free = jobs[item[0]].run(item[1], cancel)
        except BaseException:
            cancel.set()
            raise
        if not cancel.is_set():
            done(*item, curves)
        return time.perf_counter() - began - free

    cores, interpreted = get_threads(), any(job.is_interpreted for job in jobs)
    if cores > 1 and (interpreted or len(todo) > 200):
        # The first run compiles, so the quicker of two is the measure.
        held = min(run(item) for item in todo[:2])
        if held * len(left) * (1 - 1 / cores) > WORTH_PROCESSES:
            _try_processes(jobs, list(left), done, min(cores, len(left)))
    if interpreted:
        for item in list(left):
            run(item)
    elif left:
        parallel_map(run, list(left))


def _try_processes(jobs: list[Job], todo: Todo, keep: Keep, count: int) -> None:
    """Use new processes, unless the user's objects cannot be sent to them."""
    import loky
    from loky.backend.reduction import dumps

    try:
        dumps(jobs)
    except Exception:
        return
    executor = loky.ProcessPoolExecutor(count, env={"MDPKIT_THREADS": "1"})
    try:
        with suppress(BrokenExecutor):
            run_on(executor, jobs, todo, keep)
    finally:
        executor.shutdown(kill_workers=True)
