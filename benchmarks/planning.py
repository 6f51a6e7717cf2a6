"""Discounted planning beside four peers: ``python -m benchmarks.planning``.

Each workload is made from a fresh seed; with ``--sizes``, at a tenth of or ten times its default
size. Every answer is checked. A peer's method is stopped once it cannot be the best.
"""

import argparse
import inspect
import itertools
import json
import secrets
import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import mdpkit as mk
from benchmarks import harness, workloads
from benchmarks.harder import HARDER
from benchmarks.held_out import HELD_OUT
from benchmarks.isolation import isolated, watch_memory
from benchmarks.peers import ON_ARRAYS, PEERS, TOLERANCE, quantecon
from benchmarks.published import PUBLISHED
from benchmarks.workloads import Workload, error_bound

#: Each group has a table of its own.
GROUPS = {"basic": workloads.WORKLOADS, "harder": HARDER | PUBLISHED, "held-out": HELD_OUT}
WORKLOADS = {name: f for group in GROUPS.values() for name, f in group.items()}

#: The number of transitions grows as this power of the generator's `n`.
GROWTH = {"random_sparse": 1, "forest": 1, "long_row": 1, "deterministic": 1, "patient": 3}
GROWTH |= {"components": 5, "cube": 3, "car_rental": 5, "call_admission": 3, "lost_sales": 3}
GROWTH |= {"revenue": 3, "routing": 3}

#: Peers get this many times our time. Beyond it only a lower limit of the ratio is known.
PATIENCE = {0.1: 20, 1: 14, 10: 10}

#: The quickest peer and method on each workload at its default size, for growth.py.
QUICKEST = harness.RESULTS / "quickest-peers.json"

HEADER = ["Workload", "Transitions", "Read once", "mdpkit", "One thread", "Default accuracy"]
HEADER += [*PEERS, "Speed-up", "On one thread"]


class Outcome(NamedTuple):
    seconds: float
    memory: int = 0
    method: str = ""
    finished: bool = False

    def __str__(self) -> str:
        if not self.finished:
            return self.method or f"> {harness.duration(self.seconds)}"
        return f"{harness.duration(self.seconds)} ({self.method}, {self.memory / 1e6:.0f} MB)"


class Measured(NamedTuple):
    """A row of a table; the best peer's time over ours, also on one thread; and that peer."""

    row: list[str]
    lead: float
    lead_alone: float
    quickest: tuple[str, str]


def generate(name: str, size: float, seed: int) -> Workload:
    n = inspect.signature(WORKLOADS[name]).parameters["n"].default
    return WORKLOADS[name](round(n * size ** (1 / GROWTH.get(name, 2))), seed)


def ours(w: Workload, tol: float | None = TOLERANCE) -> mk.Solution:
    return mk.solve(mk.MDP.from_pairs(*w[:4], discount=w.discount, copy=False), tol=tol)


def time_ours(
    w: Workload, threads: int | None, tol: float | None = TOLERANCE
) -> tuple[float, int, np.ndarray]:
    mk.set_threads(threads)
    peak, start = watch_memory(), time.perf_counter()
    values = ours(w, tol).values
    seconds, memory = time.perf_counter() - start, peak()
    if seconds < 2:
        seconds = harness.median_time(partial(ours, w, tol), 0.3)
    return seconds, memory, values


def time_method(method: Callable[[], Any], repeat: bool) -> tuple[float, int, np.ndarray]:
    peak, start = watch_memory(), time.perf_counter()
    fetch = method()
    seconds, memory = time.perf_counter() - start, peak()
    if repeat and seconds < 1:
        seconds = harness.median_time(method, 0.3)
    return seconds, memory, np.asarray(fetch())


def time_peer(
    peer: str, w: Workload, truth: np.ndarray, doubt: float, cap: float, only: str = ""
) -> Outcome:
    """Return the peer's quickest method among those that are within the tolerance."""
    best, methods = Outcome(cap), PEERS[peer](w)
    methods = {only: methods[only]} if only else methods
    # mdpsolver and Storm keep state between solves, so each of their runs gets a new process.
    repeat, missed = peer in ON_ARRAYS, 0
    for name, method in sorted(
        methods.items(), key=lambda m: ("PI" in m[0].split()) != (w.discount > 0.9993)
    ):
        extra = 2 * min(best.seconds, 1) + 0.3 if repeat and best.seconds < 1 else 0
        result = isolated(partial(time_method, method, repeat), best.seconds + extra + 0.1)
        if isinstance(result, Exception):
            continue
        seconds, memory, values = result
        if np.abs(values - truth).max() > TOLERANCE + doubt:
            missed += 1
        elif seconds < best.seconds or not best.finished:
            best = Outcome(seconds, memory, name, True)
    return Outcome(np.inf, method="inaccurate") if missed == len(methods) else best


def measure(name: str, size: float, seed: int) -> Measured:
    w = generate(name, size, seed)
    floor = harness.median_time(
        lambda: (w.transitions.data.max(), w.transitions.indices.max()), 0.1
    )
    (seconds, memory, truth), (alone, _, also) = (
        isolated(partial(time_ours, w, threads), 600) for threads in (None, 1)
    )
    by_default, _, own_scale = isolated(partial(time_ours, w, None, None), 600)
    doubt = error_bound(w, truth)
    assert np.abs(own_scale - truth).max() <= doubt + 1e-7 * np.abs(truth).max(), name
    assert max(doubt, error_bound(w, also)) <= TOLERANCE, f"{name}: wrong answer"
    cap, outcomes = max(PATIENCE[size] * seconds, 3 if size > 1 else 0.05), []
    for peer in PEERS:
        if peer not in ON_ARRAYS and w.transitions.nnz > 3e7:
            outcomes.append(Outcome(np.inf, method="too large for lists"))
            continue
        outcome = isolated(partial(time_peer, peer, w, truth, doubt, cap), 10 * cap + 120)
        outcomes.append(
            Outcome(np.inf, method="failed") if isinstance(outcome, Exception) else outcome
        )
        cap = min(cap, max(outcomes[-1].seconds, 0.05))
    peer, best = min(zip(PEERS, outcomes, strict=True), key=lambda pair: pair[1].seconds)
    over = "" if best.finished else "> "
    row = [name, f"{w.transitions.nnz:,}", harness.duration(floor)]
    row += [f"{harness.duration(seconds)} ({memory / 1e6:.0f} MB)", harness.duration(alone)]
    row.append(harness.duration(by_default))
    row += [*map(str, outcomes), *(f"{over}{best.seconds / t:.1f}" for t in (seconds, alone))]
    print(*row, sep=" | ", flush=True)
    quickest = (peer, best.method) if best.finished else ("QuantEcon", "MPI 100")
    return Measured(row, best.seconds / seconds, best.seconds / alone, quickest)


def warm_up(names: list[str]) -> None:
    """Compile or load every kernel, ours and QuantEcon's, before any process is forked."""
    for name in {*names, "tiny"}:
        ours(w := generate(name, 0.1 if name != "tiny" else 1, 0))
        ours(w, None)
    for w in generate("tiny", 1, 0), generate("savings", 0.01, 0):
        for method in quantecon(w).values():
            method()


def publish(group: str, size: float, seed: int) -> None:
    """Store a group's table. For the basic group, the mean is that of the first seven."""
    names = [name for name in GROUPS[group] if name != "tiny" or size == 1]
    warm_up(names)
    rows, *ratios, quickest = zip(*(measure(name, size, seed) for name in names), strict=True)
    if size == 1:
        known = json.loads(QUICKEST.read_text()) if QUICKEST.exists() else {}
        QUICKEST.write_text(json.dumps(known | dict(zip(names, quickest, strict=True))) + "\n")
    count = len(workloads.LARGE) if group == "basic" else len(names)
    means = [f"{harness.geometric_mean(column[:count]):.1f}" for column in ratios]
    which = "these" if count == len(names) else "the first"
    summary = (
        f"Seed {seed}. Over {which} {count}, the geometric mean speed-up is "
        f"at least {means[0]}, and {means[1]} on one thread."
    )
    label = f"planning-{group}" + {1: "", 0.1: "-tenth", 10: "-tenfold"}[size]
    packages = ["quantecon", "scipy", "mdpsolver", "stormpy"]
    harness.publish(label, harness.table(HEADER, rows), summary, packages=packages)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="groups, which are stored, or single workloads")
    parser.add_argument("--sizes", nargs="+", type=float, default=[1], choices=PATIENCE)
    parser.add_argument("--seed", type=int, default=1 + secrets.randbelow(9999))
    options = parser.parse_args()
    for size, name in itertools.product(options.sizes, options.names or GROUPS):
        if name in GROUPS:
            publish(name, size, options.seed)
        else:
            warm_up([name])
            measure(name, size, options.seed)


if __name__ == "__main__":
    main()
