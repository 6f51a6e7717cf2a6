"""Robust values against enumeration in exact arithmetic, on many small random models.

Run: python -m benchmarks.corners [MODELS]
"""

import sys
from collections import Counter

from benchmarks import harness
from tests.planning.uncertain.test_robust import KINDS, agrees_with_corners


def main(models: int) -> None:
    rows = []
    for kind in KINDS:
        found = Counter(agrees_with_corners(kind, seed) for seed in range(models))
        rows.append([kind, *(found[x] for x in ("agrees", "undefined", "refused"))])
    harness.publish(
        "corners",
        f"{models:,} models of each kind, with intervals, L1 balls or both, for the worst case or "
        "the best. A value outside its bound would have stopped the run.",
        harness.table(["Kind", "Agree", "A total has no value", "Refused"], rows),
    )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 500)
