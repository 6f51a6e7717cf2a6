"""Large models: ``python -m benchmarks.scale [--mdpax PYTHON] [stored computed mdpax ranks]``.

Each of our measurements runs in a new process, so its memory is all that the process ever held.
"""

import argparse
import json
import os
import secrets
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

import mdpkit as mk
from benchmarks import harness
from benchmarks.harness import duration, table
from benchmarks.isolation import isolated, status
from mdpkit.runtime import progress

ACTIONS, BRANCHING, TOLERANCE = 5, 20, 1e-6

#: Settings of perishable inventory: the largest, one for MPI, and those to solve beside mdpax.
HUGE = {"life": 7, "lead_time": 3, "max_order": 5, "demand_mean": 2.0, "issue": "fifo"}
LARGE = {"life": 4, "lead_time": 2}
BESIDE_MDPAX = [{"life": 2, "lead_time": 2}, {"life": 3, "lead_time": 2, "issue": "fifo"}]
MDPAX_NAMES = {"life": "max_useful_life", "issue": "issue_policy"}


def write_random(path: Path, n: int, seed: int) -> None:
    """The `random_sparse` workload, written in blocks."""
    rng = np.random.default_rng(seed)
    with mk.ModelWriter(path, n, ACTIONS, discount=0.99) as writer:
        for first in range(0, n, 20_000):
            pairs = np.arange(first * ACTIONS, min(first + 20_000, n) * ACTIONS)
            weights = rng.exponential(size=(len(pairs), BRANCHING))
            weights /= weights.sum(axis=1, keepdims=True)
            successors = rng.integers(n, size=weights.size, dtype=np.int32)
            starts = np.arange(len(pairs) + 1, dtype=np.int32) * BRANCHING
            matrix = sparse.csr_array((weights.ravel(), successors, starts), (len(pairs), n))
            writer.add(*np.divmod(pairs, ACTIONS), matrix, rng.normal(size=len(pairs)))


def work(job: dict[str, Any]) -> None:
    """Load or build a model, solve it, and print what that took."""
    comm, facts, notes = None, {}, []
    if job.get("mpi"):
        from mpi4py.MPI import COMM_WORLD as comm

    def obtain(source: Any) -> Any:
        if isinstance(source, str):
            return mk.load(source, mmap=True, comm=comm)
        return mk.problems.perishable_inventory(**source)

    mk.solve(obtain(job["warm_up"]), tol=1, comm=comm)
    start = time.perf_counter()
    model = obtain(job["model"])
    facts["load"] = time.perf_counter() - start
    with progress.listening(lambda *report: notes.append(report[3])):
        solution = mk.solve(model, tol=job["tol"], comm=comm)
    facts["solve"] = time.perf_counter() - start - facts["load"]
    repr(solution)
    facts["memory"] = status("VmHWM")
    facts |= {"bound": solution.error_bound, "iterations": solution.iterations}
    facts |= {"states": len(model.states), "sweeps": sum("sweep" in note for note in notes)}
    if job.get("count"):
        facts["transitions"] = model.survey.n_transitions
    if comm is None or comm.rank == 0:
        np.save(job["values"], solution.values)
        print(json.dumps(facts))


def ours(folder: Path, model: Any, tol: float, ranks: int = 0, **more: Any) -> dict[str, Any]:
    stored = isinstance(model, Path)
    warm_up = str(folder / "small.npz") if stored else {"life": 3, "lead_time": 2}
    job = {"model": str(model) if stored else model, "tol": tol, "mpi": ranks, "warm_up": warm_up}
    job = {**job, "values": str(folder / "values.npy"), **more}
    launcher = [str(Path(sys.executable).with_name("mpiexec")), "-n", str(ranks)] * bool(ranks)
    command = [*launcher, sys.executable, "-m", "benchmarks.scale", "--job", json.dumps(job)]
    settings = os.environ | ({"MDPKIT_THREADS": "1"} if ranks else {})
    facts = json.loads(subprocess.check_output(command, env=settings, timeout=900))
    return facts | {"values": np.load(job["values"])}


def peer_times(path: Path, facts: dict[str, Any]) -> list[Any]:
    from benchmarks.peers import PEERS
    from benchmarks.planning import time_peer
    from benchmarks.workloads import Workload, error_bound, random_sparse

    for method in PEERS["QuantEcon"](random_sparse(200)).values():
        method()
    mdp = mk.load(path)
    rows, truth = mdp.rows, facts["values"]
    columns = (
        rows.probabilities,
        rows.successors.view(np.int32),
        rows.first_outcome.astype(np.int32),
    )
    # QuantEcon compiles again for arrays that are read-only.
    matrix = sparse.csr_matrix(tuple(np.array(column) for column in columns))
    w = Workload(
        rows.pair_states(), mdp.pair_actions.astype(int), matrix, rows.rewards.copy(), 0.99
    )
    del mdp, rows, columns
    doubt = error_bound(w, truth)
    assert doubt <= TOLERANCE, "wrong answer"
    cap, outcomes = 10 * facts["solve"], []
    for peer in ("QuantEcon", "mdpsolver")[: 1 + (matrix.nnz < 3e7)]:
        outcomes.append(isolated(partial(time_peer, peer, w, truth, doubt, cap), 10 * cap + 120))
        cap = min(cap, outcomes[-1].seconds)
    return outcomes


def stored(folder: Path, _: Any) -> list[str]:
    lines = []
    for name in ("1e7", "1e8"):
        facts, size = ours(folder, path := folder / f"{name}.npz", TOLERANCE), path.stat().st_size
        peers = peer_times(path, facts)
        best = min(peer.seconds for peer in peers)
        lines.append(
            [
                name,
                f"{size / 1e6:,.0f} MB",
                f"{facts['memory'] / 1e6:,.0f} MB ({facts['memory'] / size:.2f})",
                *map(duration, (facts["load"], facts["solve"])),
                facts["iterations"],
                *[*map(str, peers), "not run"][:2],
                f"{best / facts['solve']:.1f}",
                f"{best / (facts['load'] + facts['solve']):.1f}",
            ]
        )
    header = ["Transitions", "Arrays", "Peak memory (ratio)", "Map and check", "Solve", "Backups"]
    header += ["QuantEcon", "mdpsolver", "Speed-up", "With the file's check"]
    return [
        "Random models with 5 actions and 20 successors, discount 0.99, to 1e-6. Our memory is the "
        "whole process's, mapped pages included. Peers start from arrays or lists in memory, and "
        "their memory is what they add to those.",
        table(header, lines),
    ]


def computed(folder: Path, _: Any) -> list[str]:
    facts = ours(folder, HUGE, 1e-4, count=True)
    line = [f"{facts[name]:,}" for name in ("states", "transitions", "iterations", "sweeps")]
    line += [f"{facts['bound']:.1e}", duration(facts["solve"]), f"{facts['memory'] / 1e6:,.0f} MB"]
    header = [
        "States",
        "Transitions",
        "Backups",
        "All sweeps",
        "Error bound",
        "Time",
        "Peak memory",
    ]
    return [f"Perishable inventory on the fly, with {_settings(HUGE)}.", table(header, [line])]


def _settings(settings: dict[str, Any]) -> str:
    return ", ".join(f"`{name}={value!r}`" for name, value in settings.items())


def mdpax(folder: Path, python: str) -> list[str]:
    lines = []
    for settings in BESIDE_MDPAX:
        theirs = json.dumps({MDPAX_NAMES.get(name, name): x for name, x in settings.items()})
        script, output = Path(__file__).with_name("mdpax_peer.py"), folder / "mdpax.npz"
        command = [python, script, theirs, "1e-4", output, "64", "1024"]
        subprocess.run(command, check=True, timeout=900, capture_output=True)
        peer, facts = np.load(output), ours(folder, settings, 1e-4, warm_up=settings)
        gap, seconds = np.abs(peer["costs"] - facts["values"]).max(), facts["load"] + facts["solve"]
        assert gap <= 2e-4, "the values differ"
        line = [_settings(settings), f"{facts['states']:,}", duration(seconds)]
        line += [f"{duration(float(peer['seconds']))} ({peer['sweeps']} sweeps)", f"{gap:.0e}"]
        lines.append([*line, f"{peer['seconds'] / seconds:.0f}"])
    return [
        "Perishable inventory to 1e-4, beside mdpax's value iteration on all cores, compilation "
        "aside. mdpax goes through all 101 demands for each pair; our model merges those that "
        "empty the shelf, which leaves 11 to 16 outcomes on average.",
        table(["Settings", "States", "mdpkit", "mdpax", "Largest difference", "Speed-up"], lines),
    ]


def ranks(folder: Path, _: Any) -> list[str]:
    lines = []
    for name, model in (("stored, 1e8", folder / "1e8.npz"), ("on the fly, 3.7e7", LARGE)):
        runs = [ours(folder, model, TOLERANCE, count) for count in (1, 2, 4)]
        gap = max(np.abs(run["values"] - runs[0]["values"]).max() for run in runs)
        assert gap <= min(run["bound"] for run in runs), "the ranks disagree"
        line = [name, *(f"{duration(r['solve'])} ({r['memory'] / 1e6:,.0f} MB)" for r in runs)]
        speed_up = f"{runs[0]['solve'] / runs[1]['solve']:.2f}"
        lines.append([*line, runs[0]["sweeps"], f"{gap:.0e}", speed_up])
    header = ["Transitions", "1 rank", "2 ranks", "4 ranks", "Sweeps", "Largest difference"]
    return [
        "MPI ranks of one thread each on this machine, to 1e-6, with rank 0's peak memory.",
        table([*header, "Speed-up of 2"], lines),
    ]


PARTS = {part.__name__: part for part in (stored, computed, mdpax, ranks)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"some of {', '.join(PARTS)}; by default all")
    parser.add_argument("--mdpax", default=sys.executable, help="a Python that has mdpax")
    parser.add_argument("--job", type=json.loads, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.job:
        return work(options.job)
    names = options.parts or list(PARTS)
    with tempfile.TemporaryDirectory() as folder:
        if {"stored", "ranks"} & set(names):
            for name, n in (("small", 30_000), ("1e7", 100_000), ("1e8", 1_000_000)):
                write_random(Path(folder, f"{name}.npz"), n, secrets.randbelow(10**6))
        for name in names:
            packages = {"stored": ["quantecon", "mdpsolver"], "ranks": ["mpi4py"]}.get(name, [])
            parts = PARTS[name](Path(folder), options.mdpax)
            harness.publish(f"scale-{name}", *parts, packages=packages)


if __name__ == "__main__":
    main()
