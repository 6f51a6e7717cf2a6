"""Commands with an empty compile cache: ``python -m benchmarks.first_run``."""

import os
import subprocess
import sys
import tempfile
from functools import partial

from benchmarks import harness

COMMANDS = [
    "solve beam-grid",
    "solve gambler",
    "solve car-rental",
    "solve racetrack",
    "learn cliff",
    "solve tiger",
]


def run(*arguments: str) -> None:
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"MDPKIT_CACHE": cache}
        subprocess.run(
            [sys.executable, *arguments], env=environment, check=True, capture_output=True
        )


def main() -> None:
    unit, rows = harness.median_time(partial(run, "-c", "import quantecon"), 3), []
    for command in COMMANDS:
        seconds = harness.median_time(partial(run, "-m", "mdpkit", *command.split()), 6)
        rows.append([f"`mdpkit {command}`", harness.duration(seconds), f"{seconds / unit:.1f}"])
    table = harness.table(["Command", "First run", "Times `import quantecon`"], rows)
    summary = f"`import quantecon` takes {harness.duration(unit)}."
    harness.publish("first-run", table, summary, packages=["quantecon"])


if __name__ == "__main__":
    main()
