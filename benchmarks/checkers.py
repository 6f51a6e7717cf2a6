"""From a PRISM file to the answer, against Storm: ``python -m benchmarks.checkers FOLDER``.

The folder has models of the Quantitative Verification Benchmark Set, and their ``reference.csv``.
Each time is that of a whole process.
"""

import csv
import re
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from benchmarks import harness

#: Storm is stopped at this many times our time, and a run is repeated while it is this short.
PATIENCE, SHORT = 8, 2.5

STORM = """
import sys, stormpy as storm
path, constants, query, engine = sys.argv[1:]
program = storm.parse_prism_program(path)
asked = [storm.parse_property(query, program)]
program, asked = storm.instantiate_constants(program, constants, asked)
model = storm.build_model(program, asked, engine=(engine := storm.Engine(engine)))
result = storm.model_checking(model, asked[0], only_initial_states=True, engine=engine)
is_sparse = engine == storm.Engine.SPARSE
print("At the start:", result.get_value(model.initial_states[0]) if is_sparse else "nan")
"""


def run(arguments: list[str], limit: float | None = None) -> tuple[float, float]:
    """Return the median seconds and the value at the start. A run that is stopped takes inf."""
    times: list[float] = []
    while len(times) < 3 and max(times, default=0) < SHORT:
        start = time.perf_counter()
        try:
            line = [sys.executable, *arguments]
            done = subprocess.run(line, capture_output=True, text=True, check=True, timeout=limit)
        except subprocess.TimeoutExpired:
            return float("inf"), float("nan")
        times.append(time.perf_counter() - start)
    return median(times), float(re.findall(r"At the start: (\S+)", done.stdout)[0])


def main(folder: Path) -> None:
    rows, ratios = [], []
    for case in csv.DictReader((folder / "reference.csv").read_text().splitlines()):
        path, query, exact = str(folder / case["file"]), case["query"], float(case["value"])
        constants = case["constants"].replace(" ", ",")
        setting = ["--set", constants] * bool(constants)
        command = ["-m", "mdpkit", "solve", path, "--query", query, *setting]
        # One untimed run fills the compile cache.
        subprocess.run([sys.executable, *command], capture_output=True, check=True)
        ours, value = run(command)
        assert abs(value - exact) <= 1e-7 * exact, (case, value)
        theirs, found = run(
            [*(line := ["-c", STORM, path, constants, query]), "sparse"], PATIENCE * ours
        )
        hybrid = run([*line, "hybrid"], ours)[0]
        ratios.append(ratio := min(theirs / ours, PATIENCE))
        is_done = ratio < PATIENCE
        rows.append(
            [
                case["file"].removesuffix(".prism"),
                case["property"],
                f"{int(case['states']):,}",
                harness.duration(ours),
                harness.duration(theirs) if is_done else "stopped",
                f"{ratio:.1f}" if is_done else f"over {PATIENCE}",
                f"{abs(found - exact) / exact:.0e}" if is_done else "",
                harness.duration(hybrid) if hybrid < ours else "slower",
            ]
        )
        print(*rows[-1], file=sys.stderr)
    header = ["Model", "Query", "States", "mdpkit", "Storm", "Ratio", "Storm's error", "Hybrid"]
    harness.publish(
        "checkers",
        harness.table(header, rows),
        f"The geometric mean of the ratios is {harness.geometric_mean(ratios):.1f}. Each time is a "
        f"whole process: the median of three, or one run if it took over {SHORT} s. mdpkit's "
        "compile cache is warm, and its answers match the exact ones to seven digits. Storm uses "
        "its sparse engine with its default method, which bounds no error. The last column is "
        "its hybrid engine, which was stopped at mdpkit's time.",
        packages=["stormpy"],
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
