"""Every built-in problem with an empty compile cache: ``python -m benchmarks.first_run [RUNS]``."""

import os
import statistics
import subprocess
import sys
import tempfile
import time

import mdpkit as mk
from benchmarks import harness
from mdpkit.problems import catalogue

#: What `mdpkit learn` asks for where plain Q-learning does not apply.
OPTIONS = {
    "learn access-control": "--learner differential-q-learning",
    "learn inventory": "--learner differential-q-learning",
    "learn mountain-car": "--features tiles",
}

IMPORT = ("-c", "import quantecon")


def first_run(*arguments: str) -> float:
    with tempfile.TemporaryDirectory() as cache:
        environment, start = os.environ | {"MDPKIT_CACHE": cache}, time.perf_counter()
        subprocess.run(
            [sys.executable, *arguments], env=environment, check=True, capture_output=True
        )
        return time.perf_counter() - start


def median_run(command: str, runs: int) -> float:
    words = f"-m mdpkit {command} {OPTIONS.get(command, '')}".split()
    return statistics.median(first_run(*words) for _ in range(runs))


def main(runs: int = 3) -> None:
    imports, times, lacking = [], {}, []
    for name, problem in catalogue().items():
        try:
            model = problem()
        except mk.Error:
            lacking.append(name)
            continue
        imports.append(first_run(*IMPORT))
        solving = None if isinstance(model, mk.Simulator) else median_run(f"solve {name}", runs)
        label = f"`{name}`, a POMDP" if isinstance(model, mk.POMDP) else f"`{name}`"
        times[label] = solving, median_run(f"learn {name}", runs)
    unit = statistics.median(imports)

    def cell(seconds: float | None) -> str:
        return f"{harness.duration(seconds)} ({seconds / unit:.1f}×)" if seconds else "no model"

    rows = [[label, *map(cell, pair)] for label, pair in times.items()]
    notes = [
        f"Each time is for the whole process, and is the median of {runs}. In brackets it is given",
        f"in units of `import quantecon`, which takes {harness.duration(unit)}.",
        *(f"`{command}` has `{options}`." for command, options in OPTIONS.items()),
        *(f"`{name}` was not run, as it needs a package that is absent." for name in lacking),
    ]
    table = harness.table(["Problem", "`mdpkit solve`", "`mdpkit learn`"], rows)
    harness.publish("first-run", table, " ".join(notes), packages=["quantecon"])


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
