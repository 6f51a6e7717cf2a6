"""How soon `solve_pomdp` reaches the gap that SARSOP reaches in 10 seconds.

    python -m benchmarks.pomdp PATH/TO/pomdpsol

Solving time is compared with solving time. SARSOP's is what it reports itself, which leaves out
reading the model and writing the policy. Ours is the whole call, on a model that is loaded, with
compiled code warm. Both use one core. SARSOP gets a copy of each file with rows that sum to 1, and
RockSample in its faster, factored format, with the rover's position declared to be observed.
"""

import argparse
import math
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import mdpkit as mk
from benchmarks.harness import duration, geometric_mean, median_time, publish, table
from mdpkit.problems.rock_sample import BENCHMARK_ROCKS

DATA = Path(__file__).parents[2] / "shared" / "data" / "pomdp"
ROCKS = "RockSample(7, 8)"
GAP = 1e-3

#: The settings that SARSOP may use. `--tune` tries them all on each model.
SETTINGS = {
    "default": [],
    "factor 0.2": ["--trial-improvement-factor", "0.2"],
    "factor 0.8": ["--trial-improvement-factor", "0.8"],
    "randomized": ["--randomization"],
}
#: The winners of such a run, where that is not the default.
BEST = {
    "aloha_10": "factor 0.8",
    "cit": "factor 0.2",
    "hallway2": "factor 0.8",
    "rock_sample_5_4.v2": "factor 0.8",
    "tiger_grid": "randomized",
    ROCKS: "randomized",
}


class Progress(NamedTuple):
    """A row of SARSOP's log."""

    seconds: float
    lower: float
    upper: float
    gap: float


def run_sarsop(binary: str, model: Path, setting: str, seconds: float) -> Progress:
    """Return the first moment at which SARSOP had its final gap."""
    limits = ["--timeout", str(seconds), "--precision", str(GAP)]
    command = [binary, str(model), *limits, *SETTINGS[setting], "-o", f"{model}.policy"]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    rows = [line.split() for line in log.splitlines()]
    found = [
        Progress(*map(float, [row[0], *row[3:6]]))
        for row in rows
        if len(row) == 8 and row[1].isdecimal()
    ]
    return min(found, key=lambda row: (row.gap, row.seconds))


def _factor(variable: str, parents: str, entries: dict[str, object], kind: str = "Prob") -> str:
    outer = "CondProb" if kind == "Prob" else "Func"
    listed = "".join(
        f"<Entry><Instance>{case}</Instance><{kind}Table>{values}</{kind}Table></Entry>\n"
        for case, values in entries.items()
    )
    return (
        f"<{outer}><Var>{variable}</Var><Parent>{parents}</Parent>"
        f'<Parameter type="TBL">\n{listed}</Parameter></{outer}>\n'
    )


def rock_sample_pomdpx(rover: mk.POMDP) -> str:
    """Return RockSample(7, 8) as POMDPX, reading each factor off the flat model."""
    k, cells = len(BENCHMARK_ROCKS), [(x, y) for x in range(7) for y in range(7)]
    moves: dict[str, object] = {"* end end": 1}
    sights: dict[str, object] = {f"* * {'* ' * k}-": "1 0"}
    rewards: dict[str, object] = {}

    def name(state: object) -> str:
        return f"at{state[0]}{state[1]}" if isinstance(state, tuple) else "end"

    def only(rock: int, word: str) -> str:
        return " ".join(word if other == rock else "*" for other in range(k))

    for cell in cells:
        good = (*cell, "1" * k)
        for action in rover.actions:
            [(target, _, reward)] = rover.mdp.outcomes(good, action)
            moves[f"{action} {name(cell)} {name(target)}"] = 1
            if reward:
                rewards[f"{action} {name(cell)} {only(-1, '')}"] = reward
        for rock in range(k):
            right = rover.observation_probabilities(good, f"check-{rock}")["good"]
            chances = f"{1 - right} {right} {right} {1 - right}"
            sights[f"check-{rock} {name(cell)} {only(rock, '-')} -"] = chances
    variables = (
        '<StateVar vnamePrev="at_0" vnameCurr="at_1" fullyObs="true">'
        f"<ValueEnum>{' '.join(map(name, cells))} end</ValueEnum></StateVar>\n"
    )
    start = _factor("at_0", "null", {"-": " ".join(str(int(c == (0, 3))) for c in [*cells, 0])})
    changes = _factor("at_1", "act at_0", moves)
    for rock, cell in enumerate(BENCHMARK_ROCKS):
        rewards[f"sample {name(cell)} {only(rock, 'bad')}"] = -10
        variables += (
            f'<StateVar vnamePrev="rock{rock}_0" vnameCurr="rock{rock}_1" fullyObs="false">'
            "<ValueEnum>bad good</ValueEnum></StateVar>\n"
        )
        start += _factor(f"rock{rock}_0", "null", {"-": "uniform"})
        spoiling = {"* * - -": "1 0 0 1", f"sample {name(cell)} * -": "1 0"}
        changes += _factor(f"rock{rock}_1", f"act at_0 rock{rock}_0", spoiling)
    before, after = (f"act at_{t} " + " ".join(f"rock{i}_{t}" for i in range(k)) for t in "01")
    # SARSOP breaks ties by order, and its own file of this model lists "sample" last.
    actions = " ".join(sorted(rover.actions, key="sample".__eq__))
    return f"""<?xml version="1.0" encoding="ISO-8859-1"?>
<pomdpx version="1.0" id="rocks"><Discount>{rover.discount}</Discount>
<Variable>{variables}<ObsVar vname="seen"><ValueEnum>looks-good looks-bad</ValueEnum></ObsVar>
<ActionVar vname="act"><ValueEnum>{actions}</ValueEnum></ActionVar>
<RewardVar vname="pay"/></Variable>
<InitialStateBelief>{start}</InitialStateBelief>
<StateTransitionFunction>{changes}</StateTransitionFunction>
<ObsFunction>{_factor("seen", after, sights)}</ObsFunction>
<RewardFunction>{_factor("pay", before, rewards, "Value")}</RewardFunction></pomdpx>
"""


def models(data: Path, folder: Path) -> Iterator[tuple[str, mk.POMDP, Path]]:
    """Yield each model's name, the model, and a file of it for SARSOP."""
    for path in sorted(data.glob("*.[pP][oO][mM][dD][pP]")):
        try:
            pomdp = mk.load(path)
        except mk.ModelError as error:
            print(f"Skipped: {error}")
            continue
        if pomdp.discount < 1:
            mk.save(pomdp, copy := folder / f"{path.stem}.pomdp")
            yield path.stem, pomdp, copy
    rover = mk.problems.rock_sample(7, 8)
    (copy := folder / "rocks.pomdpx").write_text(rock_sample_pomdpx(rover))
    yield ROCKS, rover, copy


def race(name: str, pomdp: mk.POMDP, theirs: Progress, seconds: float) -> float:
    """Return our time to SARSOP's gap, having checked that the bounds agree."""

    def solve() -> None:
        plan = mk.solve_pomdp(pomdp, gap=theirs.gap, time_limit=2 * seconds)
        digits = 1e-5 * abs(theirs.upper)
        if (
            not plan.converged
            or max(plan.lower, theirs.lower) > min(plan.upper, theirs.upper) + digits
        ):
            raise SystemExit(f"{name}: SARSOP has {theirs}, and mdpkit has\n{plan}")

    return median_time(solve, 0.5, 5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("binary", help="SARSOP's pomdpsol")
    parser.add_argument("--data", type=Path, default=DATA, help="a folder of .pomdp files")
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--tune", action="store_true", help="try all of SARSOP's settings")
    options = parser.parse_args()
    mk.solve_pomdp(mk.problems.rock_sample())
    rows, speedups, quick = [], [], []
    with tempfile.TemporaryDirectory() as folder:
        for name, pomdp, path in models(options.data, Path(folder)):
            tried = list(SETTINGS) if options.tune else [BEST.get(name, "default")]
            runs = {x: run_sarsop(options.binary, path, x, options.seconds) for x in tried}
            setting = min(runs, key=lambda x: (max(runs[x].gap, GAP), runs[x].seconds))
            theirs = runs[setting]
            ours = race(name, pomdp, theirs, options.seconds)
            if theirs.seconds <= 1 and name != ROCKS:
                quick.append((theirs.seconds, ours))
                continue
            speedups.append(theirs.seconds / ours)
            times = duration(theirs.seconds), duration(ours), f"{speedups[-1]:.1f}x"
            rows.append([name, f"{len(pomdp.states):,}", setting, f"{theirs.gap:.3g}", *times])
    header = ["Model", "States", "SARSOP's setting", "Its gap", "SARSOP", "mdpkit", "Speed-up"]
    totals = [duration(math.fsum(pair[side] for pair in quick)) for side in (0, 1)]
    publish(
        "pomdp",
        f"Solving time to the gap that SARSOP reaches in {options.seconds:g} s, on one core "
        "(`python -m benchmarks.pomdp PATH/TO/pomdpsol`).",
        table(header, rows),
        f"Geometric mean: {geometric_mean(speedups):.1f}x. The {len(quick)} other files take "
        f"SARSOP under 1 s each: {totals[0]} in all, by a clock that ticks every 10 ms, against "
        f"{totals[1]}. The two solvers' bounds overlap on every model.",
    )


if __name__ == "__main__":
    main()
