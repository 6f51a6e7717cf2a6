"""Robust solves, against Storm's interval iteration and against our own plain solve.

Run: python -m benchmarks.robust [SIDE ...]
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import mdpkit as mk
from benchmarks import harness, storm, workloads

WIDTH = 0.05

#: Storm is stopped after this many seconds, or 2.5 times ours if that is more.
CAP = 15


def grid(side: int, pits: float = 0.0) -> mk.MDP:
    """Cross a slippery grid in the fewest steps; or, with pits, with the best chance."""
    cells = np.arange(side * side)
    row, column = np.divmod(cells, side)
    ahead = [
        (row + i).clip(0, side - 1) * side + (column + j).clip(0, side - 1)
        for i, j in [(-1, 0), (0, 1), (1, 0), (0, -1)]
    ]
    ends = np.random.default_rng(0).random(len(cells)) < pits
    ends[0], ends[-1] = False, True
    owners, actions = np.divmod(np.arange(4 * len(cells)), 4)
    chances = (0.7 * np.eye(4) + 0.075)[actions]
    matrix = workloads._from_outcomes(
        owners, actions, np.stack(ahead, 1)[owners], chances, 0 * owners, 1
    ).transitions
    going = ~ends[owners]
    finals = {state: float(pits > 0 and state == cells[-1]) for state in cells[ends].tolist()}
    settings = {"discount": 1, "start": 0, "minimize": not pits, "terminal": finals}
    costs = np.full(going.sum(), float(not pits))
    return mk.MDP.from_pairs(owners[going], actions[going], matrix[going], costs, **settings)


def storms_solve(mdp: mk.MDP) -> Callable[[], float]:
    """Return Storm's robust value iteration at its default precision, which it does not certify."""
    import stormpy

    model = storm.build(mdp, 0)
    model.labeling.add_label("goal")
    model.labeling.add_label_to_state("goal", len(mdp.states) - 1)
    model = stormpy.transformations.add_uncertainty(model, WIDTH)
    text = 'R{"steps"}min=? [F "goal"]' if mdp.minimize else 'Pmax=? [F "goal"]'
    query, mode = stormpy.parse_properties(text)[0], stormpy.UncertaintyResolutionMode.ROBUST
    check = partial(stormpy.model_checking, model, query, uncertainty_resolution_mode=mode)
    return lambda: float(check().get_value(0))


def _timed(mdp: mk.MDP, pipe: Any) -> None:
    solve = storms_solve(mdp)
    pipe.send(None)
    start = time.perf_counter()
    value, first = solve(), time.perf_counter() - start
    pipe.send((value, first if first > 1 else harness.median_time(solve)))


def against_storm(mdp: mk.MDP, seconds: float, value: float) -> list[str]:
    import multiprocessing

    ours, theirs = multiprocessing.Pipe()
    (child := multiprocessing.Process(target=_timed, args=(mdp, theirs))).start()
    ours.recv()
    found = ours.recv() if ours.poll(cap := max(CAP, 2.5 * seconds)) else None
    child.kill()
    if found is None:
        return [f"over {cap:.0f} s", f"over {cap / seconds:.1f}x", ""]
    return [harness.duration(found[1]), f"{found[1] / seconds:.1f}x", f"{found[0] / value - 1:.0e}"]


def models(side: int) -> dict[str, mk.MDP]:
    def stored(work: workloads.Workload) -> mk.MDP:
        return mk.MDP.from_pairs(*work[:4], discount=work.discount)

    return {
        "grid, fewest steps": grid(side),
        "grid with pits, best chance": grid(side, 0.02),
        "grid, discount 0.999": stored(workloads.slippery_grid(side)),
        "random, discount 0.99": stored(workloads.random_sparse(side**2, 1, 4, 5)),
    }


def main(sides: list[int]) -> None:
    rows = []
    for side in sides:
        for name, mdp in models(side).items():
            robust = partial(mk.solve_robust, mdp, interval=WIDTH)
            if side == sides[0]:
                mk.solve(mdp), robust()
            found: list[Any] = []
            plain = harness.median_time(partial(mk.solve, mdp))
            ours = harness.median_time(lambda f=found, solve=robust: f.append(solve().values[0]))
            peer = against_storm(mdp, ours, found[0]) if mdp.discount == 1 else [""] * 3
            times = map(harness.duration, (plain, ours))
            rows.append([name, f"{side**2:,}", *times, f"{ours / plain:.1f}", *peer])
    header = [
        "Model",
        "States",
        "Plain",
        "Robust",
        "Times plain",
        "Storm",
        "Speed-up",
        "Storm off by",
    ]
    harness.publish(
        "robust",
        f"Each probability may be off by {WIDTH}. Medians of the runs that fit in a second, or one "
        "run. Storm has its default precision of 1e-6, gives no bound, and has no discount for "
        "interval models. The last column is relative, at the start.",
        harness.table(header, rows),
        packages=["stormpy"],
    )


if __name__ == "__main__":
    main([int(side) for side in sys.argv[1:]] or [100, 500])
