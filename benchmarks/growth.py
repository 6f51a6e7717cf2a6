"""How planning's time grows with the model: ``python -m benchmarks.growth``."""

import secrets
from functools import partial

from benchmarks import harness
from benchmarks.isolation import isolated
from benchmarks.planning import WORKLOADS, generate, time_ours, warm_up
from benchmarks.workloads import error_bound

#: A workload with more transitions than this is compared with a tenth of its size instead.
LARGE = 5_000_000


def measure(name: str, size: float, seed: int) -> tuple[int, float, float]:
    """Return the transitions, and the seconds on all threads and on one."""
    w = generate(name, size, seed)
    runs = [isolated(partial(time_ours, w, threads), 600) for threads in (None, 1)]
    assert all(error_bound(w, values) <= 2e-6 for _, _, values in runs), name
    return w.transitions.nnz, runs[0][0], runs[1][0]


def main() -> None:
    seed, rows = 1 + secrets.randbelow(9999), []
    warm_up(names := [name for name in WORKLOADS if name != "tiny"])
    for name in names:
        usual = measure(name, 1, seed)
        small, large = sorted([usual, measure(name, 0.1 if usual[0] > LARGE else 10, seed)])
        growth = 10 * large[1] / small[1] * small[0] / large[0]
        cells = [(f"{size:,}", harness.duration(seconds)) for size, seconds, _ in (small, large)]
        rows.append([name, *cells[0], *cells[1], f"{growth:.0f}", f"{large[2] / large[1]:.1f}"])
        print(*rows[-1], sep=" | ", flush=True)
    header = ["Workload", "Transitions", "Time", "Transitions", "Time"]
    header += ["Growth per tenfold", "Gain from two threads"]
    harness.publish("growth", harness.table(header, rows), f"Seed {seed}.")


if __name__ == "__main__":
    main()
