"""Robust values against enumeration in exact arithmetic, on many small random models; and Storm's.

Run: python -m benchmarks.corners [MODELS [FOLDER OF DRN FILES WITH A reference.csv]]
"""

import csv
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import mdpkit as mk
from benchmarks import harness
from tests.planning.uncertain.test_robust import KINDS, agrees_with_corners


def against_storm(folder: Path) -> Iterator[list[str]]:
    """Let Storm widen real models and write them out; then solve those files with both."""
    import stormpy

    environment, modes = stormpy.Environment(), stormpy.UncertaintyResolutionMode
    environment.solver().min_max().precision = stormpy.Rational(1e-12)
    for row in csv.DictReader((folder / "reference.csv").read_text().splitlines()):
        if (
            row["file"].endswith(".gz")
            or row["file"].startswith("haddad")
            or "rational" in row["file"]
        ):
            continue  # Haddad and Monmege's are made to defeat iterations like Storm's.
        kind = f'R{{"{row["reward_model"]}"}}' if row["reward_model"] else "P"
        text = f'{kind}{row["direction"]}=? [F "{row["target_label"]}"]'
        plain = stormpy.build_model_from_drn(str(folder / row["file"]))
        model = stormpy.transformations.add_uncertainty(plain, 0.01, minimal_value=1e-12)
        with tempfile.NamedTemporaryFile(suffix=".drn") as file:
            stormpy.io.export_to_drn(model, file.name)
            mdp = mk.load(file.name, query=text)
        cells = [row["file"], f"`{text}`"]
        for mode in modes.ROBUST, modes.COOPERATIVE:
            settings = {"uncertainty_resolution_mode": mode, "environment": environment}
            found = stormpy.model_checking(model, stormpy.parse_properties(text)[0], **settings)
            theirs = found.get_value(model.initial_states[0])
            try:
                ours = (
                    f"{mk.solve_robust(mdp, optimistic=mode == modes.COOPERATIVE).start_value:.8g}"
                )
            except mk.PrecisionError:
                ours = "refused"
            cells += [ours, f"{theirs:.8g}"]
        yield cells


def main(models: int, folder: str | None) -> None:
    rows = []
    for kind in KINDS:
        found = Counter(agrees_with_corners(kind, seed) for seed in range(models))
        rows.append([kind, *(found[x] for x in ("agrees", "undefined", "refused"))])
    harness.publish(
        "corners",
        f"{models:,} models of each kind, with intervals, L1 balls or both, for the worst case or "
        "the best. A value outside its bound would have stopped the run.",
        harness.table(["Kind", "Agree", "A total has no value", "Refused"], rows),
        "Published models with each probability off by 0.01, as Storm writes them, at the start.",
        harness.table(
            ["File", "Query", "Worst", "Storm", "Best", "Storm"],
            against_storm(Path(folder)) if folder else [],
        ),
        packages=["stormpy"],
    )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 500, sys.argv[2] if len(sys.argv) > 2 else None)
