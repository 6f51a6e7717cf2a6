"""Queries of the Quantitative Verification Benchmark Set, beside Storm.

``python -m benchmarks.verification FOLDER``. The folder holds the models and ``reference.csv``,
with the columns file, constants, property, query and value. Only solving is timed, each side at
its default accuracy: ours is 1e-8 of each state's scale, and Storm's a relative 1e-6.
"""

import argparse
import csv
from functools import partial
from pathlib import Path

import numpy as np

import mdpkit as mk
from benchmarks import harness, storm
from benchmarks.isolation import isolated

#: Storm's methods get this many times our time.
PATIENCE = 10


def load(folder: Path, row: dict[str, str]) -> mk.MDP:
    constants = dict(setting.split("=") for setting in row["constants"].split())
    return mk.load(folder / row["file"], constants=constants, query=row["query"])


def time_storm(folder: Path, row: dict[str, str], value: float, cap: float) -> tuple[float, str]:
    """Return the time and name of the quickest sound method that agrees with `value`."""
    best, name = cap, ""
    methods = storm.sound_methods_of(folder / row["file"], row["constants"], row["query"])
    for label, method in methods.items():
        outcome = isolated(
            partial(harness.timed, lambda method=method: method()(), 3), 3.3 * best + 0.1
        )
        agrees = not isinstance(outcome, Exception) and np.isclose(outcome[1], value, 2e-6, 0)
        if agrees and outcome[0] < best:
            best, name = outcome[0], label
    return best, name


def measure(folder: Path, row: dict[str, str]) -> tuple[list[str], float]:
    mk.solve(mdp := load(folder, row))
    seconds, solution = harness.timed(partial(mk.solve, mdp), 3)
    if row["value"]:
        assert np.isclose(solution.start_value, float(row["value"]), 1e-8, 0), row
    cap = PATIENCE * seconds
    theirs, method = isolated(partial(time_storm, folder, row, solution.start_value, cap), 600)
    over = "" if method else "> "
    cells = [row["file"], row["property"], f"{len(mdp.states):,}", harness.duration(seconds)]
    cells += [over + harness.duration(theirs), method, f"{over}{theirs / seconds:.1f}"]
    return cells, theirs / seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--label", default="verification", help="the name of the stored table")
    options, rows, ratios = parser.parse_args(), [], []
    with open(options.folder / "reference.csv", newline="") as file:
        for row in csv.DictReader(file):
            cells, ratio = measure(options.folder, row)
            rows.append(cells)
            ratios.append(ratio)
            print(*cells, sep=" | ", flush=True)
    header = ["Model", "Property", "States", "mdpkit", "Storm", "Its method", "Speed-up"]
    summary = f"The geometric mean speed-up is at least {harness.geometric_mean(ratios):.1f}."
    harness.publish(options.label, harness.table(header, rows), summary, packages=["stormpy"])


if __name__ == "__main__":
    main()
