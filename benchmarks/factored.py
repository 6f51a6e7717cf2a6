"""From a factored model's description to values within 1e-6, against QuantEcon and hand-made code.

    python -m benchmarks.factored [MODEL ...]

Each peer gets its best setting, found by a trial run, and every answer is checked against ours.
With names, only those models are timed, and the others keep the times in results/factored.json.
"""

import json
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any

import numba
import numpy as np

import mdpkit as mk
from benchmarks.factored_models import MODELS, Growth, pick
from benchmarks.harness import RESULTS, duration, geometric_mean, publish, table, timed

TOLERANCE = 1e-6

#: The policy sweeps between backups that the peers may choose from.
SWEEPS = 3, 10, 30, 100

#: Sizes with about ten times the pairs, at which only NumPy is timed. They are named "savings+10".
LARGER = {
    "savings": (475, 100),
    "firm": (250, 11),
    "inventory": (3200, 60),
    "lost_sales": (40, 22),
    "parts": (6, 7),
    "pendulum": (635, 15),
}


def improved(model: Any, xp: Any, tables: Any, v: Any) -> tuple:
    """Back up; return the values, the policy's arrays, and the range of the change."""
    actions = (q := model.q(xp, tables, v)).argmax(-1)
    change = (best := pick(xp, q, actions)) - v
    return best, model.chosen(xp, tables, actions), change.min(), change.max()


def by_hand(model: Any, build: Any, improve: Any, follow: Any, sweeps: int) -> np.ndarray:
    """Optimistic policy iteration, stopped and corrected by MacQueen's bounds."""
    tables, reach = build(), model.discount / (1 - model.discount)
    v = np.zeros(model.shape)
    while True:
        v, chosen, low, high = improve(tables, v)
        if reach * (high - low) / 2 < TOLERANCE:
            return np.ravel(v + reach * (low + high) / 2)
        v = follow(tables, chosen, v, sweeps)


def with_numpy(model: Any) -> Callable[[int], np.ndarray]:
    def follow(tables: Any, chosen: Any, v: Any, sweeps: int) -> Any:
        for _ in range(sweeps):
            v = model.follow(np, tables, chosen, v)
        return v

    return partial(by_hand, model, partial(model.tables, np), partial(improved, model, np), follow)


def with_jax(model: Any) -> Callable[[int], np.ndarray]:
    import jax

    jax.config.update("jax_enable_x64", True)

    def follow(tables: Any, chosen: Any, v: Any, sweeps: int) -> Any:
        return jax.lax.fori_loop(
            0, sweeps, lambda _, v: model.follow(jax.numpy, tables, chosen, v), v
        )

    steps = partial(model.tables, jax.numpy), partial(improved, model, jax.numpy), follow
    return partial(by_hand, model, *map(jax.jit, steps))


def with_quantecon(model: Any, sweeps: int) -> np.ndarray:
    from quantecon.markov import DiscreteDP

    rewards, matrix, states, actions = model.flat()
    problem = DiscreteDP(rewards, matrix, model.discount, states, actions)
    return problem.solve("mpi", epsilon=2 * TOLERANCE, k=sweeps, max_iter=10**5).v


def best_setting(solve: Callable[[int], np.ndarray], settings: Any, runs: int, truth: Any) -> float:
    """Try 30 sweeps, then fewer and more until that is slower; time the best."""
    trials = {30: timed(partial(solve, 30), 1)[0]}
    for side in [k for k in settings[::-1] if k < 30], [k for k in settings if k > 30]:
        for sweeps in side if min(trials.values()) > trials[30] / 1.2 else ():
            trials[sweeps] = timed(partial(solve, sweeps), 1)[0]
            if trials[sweeps] > min(trials.values()):
                break
    seconds, values = timed(partial(solve, min(trials, key=trials.__getitem__)), runs)
    assert np.abs(values - truth).max() < 2 * TOLERANCE
    return seconds


def ours(model: Any) -> mk.Solution:
    return mk.solve(model.described(), tol=TOLERANCE)


def compared(name: str) -> dict[str, Any]:
    name, _, is_larger = name.partition("+")
    model = MODELS[name](*LARGER[name]) if is_larger else MODELS[name]()
    mdp = ours(model).mdp
    seconds, solution = timed(partial(ours, model), 3 if is_larger else 9)
    model.shape = (len(mdp.states),) if name == "parts" else mdp.states.shape
    row = {"states": len(mdp.states), "actions": len(mdp.action_labels), "mdpkit": seconds}
    row["NumPy"] = best_setting(with_numpy(model), SWEEPS, 3, solution.values)
    if is_larger:
        return row
    with_quantecon(MODELS["savings"](5, 3), 1)
    row["QuantEcon"] = best_setting(partial(with_quantecon, model), (30, 100), 3, solution.values)
    if find_spec("jax"):
        (solve := with_jax(model))(30)
        row["JAX"] = best_setting(solve, SWEEPS, 5, solution.values)
    return row


@numba.njit
def papers_algorithm(grid: Any, levels: Any, matrix: Any, alpha: float, discount: float) -> Any:
    """Value iteration that starts from the last state's action, and stops at the first fall."""
    output = np.outer(grid**alpha, levels)
    v, new, change = np.zeros(output.shape), np.zeros(output.shape), np.inf
    while change > 1e-7:
        expected, change = v @ matrix.T, 0.0
        for z in range(len(levels)):
            action = 0
            for k in range(len(grid)):
                best = -np.inf
                for kept in range(action, len(grid)):
                    q = (1 - discount) * np.log(output[k, z] - grid[kept])
                    q += discount * expected[kept, z]
                    if q <= best:
                        break
                    best, action = q, kept
                new[k, z], change = best, max(change, abs(best - v[k, z]))
        v, new = new, v
    return v


def growth() -> dict[str, float]:
    model = Growth()
    matrix = model.matrix / model.matrix.sum(axis=1, keepdims=True)
    theirs = partial(
        papers_algorithm, model.grid, model.levels, matrix, model.alpha, model.discount
    )
    assert np.abs(theirs().ravel() - ours(model).values).max() < 4 * TOLERANCE
    return {"mdpkit": timed(partial(ours, model), 7)[0], "Numba": timed(theirs, 5)[0]}


_LARGE = """
import time, mdpkit as mk
from benchmarks.isolation import status
from benchmarks.factored_models import Savings
mk.solve(Savings(100, 25).described())
start = time.perf_counter()
mk.solve(Savings(5000, 25).described())
print(time.perf_counter() - start, status("VmHWM"))
"""


def large() -> dict[str, float]:
    runs = [subprocess.check_output([sys.executable, "-c", _LARGE]).split() for _ in range(3)]
    return dict(zip(("seconds", "bytes"), np.median(np.array(runs, float), axis=0), strict=True))


def comparison(rows: list[dict[str, Any]]) -> str:
    peers = [peer for peer in ("QuantEcon", "NumPy", "JAX") if all(peer in row for row in rows)]
    lines = [
        [name, f"{row['states']:,} × {row['actions']:,}", duration(row["mdpkit"])]
        + [f"{duration(row[peer])} ({row[peer] / row['mdpkit']:.1f}x)" for peer in peers]
        for name, row in zip(MODELS, rows, strict=True)
    ]
    means = (geometric_mean(row[peer] / row["mdpkit"] for row in rows) for peer in peers)
    lines.append(["geometric mean", "", "", *(f"{mean:.1f}x" for mean in means)])
    return table(["Model", "States × actions", "mdpkit", *peers], lines)


def report(found: dict[str, Any]) -> None:
    own, theirs = found["growth"].values()
    publish(
        "factored",
        "Median time from the description to values within 1e-6, without compiling.",
        comparison([found[name] for name in MODELS]),
        "The same models with about ten times the pairs:",
        comparison([found[f"{name}+10"] for name in MODELS]),
        f"Growth, 17,820 × 5 states, with `monotone=`: {duration(own)}, against {duration(theirs)} "
        f"for its paper's algorithm in Numba ({theirs / own:.1f}x).",
        f"Savings, 5,000 × 25 states, nothing declared: {duration(found['large']['seconds'])}, "
        f"and {found['large']['bytes'] / 1e6:.0f} MB for the whole process.",
        packages=["numpy", "quantecon", *["jax"] * bool(find_spec("jax"))],
    )


def main(names: list[str]) -> None:
    path, others = RESULTS / "factored.json", {"growth": growth, "large": large}
    found = json.loads(path.read_text()) if names and path.exists() else {}
    every = [*MODELS, *(f"{name}+10" for name in MODELS), *others]
    for name in names or every:
        found[name] = others[name]() if name in others else compared(name)
        print(name, found[name], flush=True)
        path.write_text(json.dumps(found, indent=1) + "\n")
    if found.keys() >= {*every}:
        report(found)


if __name__ == "__main__":
    main(sys.argv[1:])
