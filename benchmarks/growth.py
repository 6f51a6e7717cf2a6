"""How planning's time grows with the model: ``python -m benchmarks.growth``.

At the larger size, the method that `benchmarks.planning` found quickest among the peers runs too.
"""

import json
import secrets
from functools import partial
from typing import NamedTuple

from benchmarks import harness
from benchmarks.isolation import isolated
from benchmarks.planning import (
    PATIENCE,
    QUICKEST,
    WORKLOADS,
    generate,
    time_ours,
    time_peer,
    warm_up,
)
from benchmarks.workloads import error_bound

#: A workload with more transitions than this is compared with a tenth of its size instead.
LARGE = 5_000_000


class Timed(NamedTuple):
    transitions: int
    seconds: float
    alone: float
    lead: str


def measure(name: str, size: float, seed: int, rival: tuple[str, str] | None = None) -> Timed:
    """Time mdpkit on all threads and on one; and a peer's method, if one is given."""
    w, lead = generate(name, size, seed), ""
    runs = [isolated(partial(time_ours, w, threads), 600) for threads in (None, 1)]
    doubt, (seconds, _, truth) = max(error_bound(w, values) for _, _, values in runs), runs[0]
    assert doubt <= 2e-6, name
    if rival:
        (peer, method), cap = rival, PATIENCE[10] * seconds
        best = isolated(partial(time_peer, peer, w, truth, doubt, cap, method), cap + 120)
        lead = "failed" if isinstance(best, Exception) else f"{best.seconds / seconds:.1f}"
        lead = f"{'' if getattr(best, 'finished', True) else '> '}{lead} ({peer})"
    return Timed(w.transitions.nnz, seconds, runs[1][0], lead)


def main() -> None:
    seed, rows, rivals = 1 + secrets.randbelow(9999), [], json.loads(QUICKEST.read_text())
    warm_up(names := [name for name in WORKLOADS if name != "tiny"])
    for name in names:
        size = 1 if generate(name, 1, seed).transitions.nnz > LARGE else 10
        small, large = measure(name, size / 10, seed), measure(name, size, seed, rivals[name])
        growth = 10 * large.seconds / small.seconds * small.transitions / large.transitions
        cells = [(f"{run.transitions:,}", harness.duration(run.seconds)) for run in (small, large)]
        gain = f"{large.alone / large.seconds:.1f}"
        rows.append([name, *cells[0], *cells[1], f"{growth:.0f}", gain, large.lead])
        print(*rows[-1], sep=" | ", flush=True)
    header = ["Workload", "Transitions", "Time", "Transitions", "Time"]
    header += ["Growth per tenfold", "Gain from two threads", "Speed-up"]
    packages = ["quantecon", "scipy", "mdpsolver", "stormpy"]
    harness.publish("growth", harness.table(header, rows), f"Seed {seed}.", packages=packages)


if __name__ == "__main__":
    main()
