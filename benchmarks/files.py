"""Reading and writing files, and starting the command line.

Run ``python -m benchmarks.files``. It needs 2 GB in the temporary folder. Name parts (csv, formats,
startup) to print only those and store nothing.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

import mdpkit as mk
from benchmarks.harness import duration, median_time, publish, table

ROWS = 10_000_000


def transitions(rows, actions=4, outcomes=10, seed=0):
    """Return the five columns of a random model, in order of state and action."""
    rng, pairs = np.random.default_rng(seed), rows // outcomes
    weights = rng.random((pairs, outcomes))
    return {
        "state": np.arange(rows) // (outcomes * actions),
        "action": np.arange(rows) // outcomes % actions,
        "next_state": rng.integers(pairs // actions, size=rows),
        "probability": (weights / weights.sum(axis=1, keepdims=True)).ravel(),
        "reward": rng.normal(size=rows).round(3),
    }


def short_numbers(rows):
    columns = transitions(rows, actions=2, outcomes=4)
    return {**columns, "probability": np.full(rows, 0.25), "reward": columns["reward"].round()}


def rounded(rows):
    columns = transitions(rows)
    return {**columns, "probability": columns["probability"].round(6)}


def named(rows):
    columns = transitions(rows)
    states = pa.array([f"Stock {k // 100} age {k % 100}" for k in range(rows // 40)])
    actions = pa.array(["hold", "order", "sell", "scrap"])
    names = {"state": states, "action": actions, "next_state": states}
    return columns | {role: names[role].take(columns[role]) for role in names}


def shuffled(rows):
    order = np.random.default_rng(1).permutation(rows)
    return {role: column[order] for role, column in transitions(rows).items()}


CSV_FILES = {
    "250,000 numbered states, all digits": transitions,
    "1.25 million states, short numbers": short_numbers,
    "probabilities to 6 places, to rescale": rounded,
    "states and actions named in words": named,
    "rows in random order": shuffled,
}


def alternately(first, second, rounds):
    """Return the median time of each of two jobs, which take turns to meet the same machine."""
    times = [[median_time(job, most=1) for job in (first, second)] for _ in range(rounds)]
    return np.median(times, axis=0)


def csv_against_pandas(folder):
    path, rows = folder / "large.csv", []
    for name, make in CSV_FILES.items():
        columns = make(ROWS)
        pyarrow.csv.write_csv(pa.table(columns), path, pa.csv.WriteOptions(quoting_style="none"))
        mdp = mk.load(path, discount=0.9)
        expected = columns["probability"] @ columns["reward"]
        assert np.isclose(mdp.rows.rewards.sum(), expected, rtol=0, atol=0.01), name
        del mdp, columns
        ours, theirs = alternately(
            lambda: mk.load(path, discount=0.9), lambda: pd.read_csv(path), 3
        )
        size = f"{path.stat().st_size / 1e6:.0f} MB"
        rows.append([name, size, duration(ours), duration(theirs), f"{ours / theirs:.2f}"])
    header = ["CSV of 10 million rows", "size", "mk.load", "pandas.read_csv", "time ratio"]
    return table(header, rows) + (
        "\n\n`mk.load` gives a validated model. pandas, at its defaults, only reads the cells. "
        "Times are medians of three."
    )


def model_of(rows):
    columns = list(transitions(rows).values())
    return mk.MDP.from_outcomes(range(rows // 40), range(4), columns, discount=0.9)


def each_format(folder):
    rows, models = [], {size: model_of(size) for size in (200, 20_000, 1_000_000)}
    for suffix in ("csv", "tsv", "csv.gz", "xlsx", "parquet", "npz", "data frame"):
        path, cells = folder / f"model.{suffix}", []
        for size, mdp in models.items():
            if suffix == "xlsx" and size > 20_000:
                cells += ["not timed"] * 2
            elif suffix == "data frame":
                frame = pd.DataFrame(transitions(size))
                read = median_time(lambda f=frame: mk.MDP.from_rows(f, discount=0.9), 0.15)
                cells += [duration(read), ""]
            else:
                write = median_time(lambda m=mdp, p=path: mk.save(m, p), 0.15)
                assert mk.load(path, discount=0.9).rows.n_transitions == size
                read = median_time(lambda p=path: mk.load(p, discount=0.9), 0.15)
                cells += [duration(read), duration(write)]
        rows.append([suffix, *cells])
    sizes = [f"{verb} {size:,}" for size in models for verb in ("read", "write")]
    return table(["Format, by rows", *sizes], rows)


def startup(folder):
    environment = {**os.environ, "MDPKIT_CACHE": str(folder / "cache")}

    def run(*arguments):
        command = [sys.executable, *map(str, arguments)]
        return subprocess.run(command, env=environment, capture_output=True, check=True, text=True)

    solve = ("-m", "mdpkit", "solve")
    run(*solve, "beam-grid")
    cached, peer = alternately(
        lambda: run(*solve, "beam-grid"), lambda: run("-c", "import quantecon"), 3
    )
    mk.save(model_of(200), path := folder / "small.csv")
    small = np.median(
        [median_time(lambda: run(*solve, path, "--discount", 0.9), most=1) for _ in range(3)]
    )
    times = {
        "`import quantecon`": peer,
        "`mdpkit solve beam-grid`": cached,
        "`mdpkit solve` of a CSV of 200 rows": small,
    }
    rows = [[name, duration(seconds), f"{seconds / peer:.2f}"] for name, seconds in times.items()]
    return table(["In a new process", "time", "time ratio"], rows)


PARTS = {"csv": csv_against_pandas, "formats": each_format, "startup": startup}


def main(names):
    with tempfile.TemporaryDirectory() as folder:
        tables = [PARTS[name](Path(folder)) for name in names or PARTS]
    if names:
        print("\n\n".join(tables))
    else:
        publish("files", *tables, packages=["pandas", "pyarrow", "quantecon"])


if __name__ == "__main__":
    main(sys.argv[1:])
