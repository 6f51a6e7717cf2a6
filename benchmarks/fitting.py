"""`fit_rewards` against a nested fixed point in NumPy, with Newton steps and exact gradients.

Run: python -m benchmarks.fitting [RUST_GROUP4.CSV]
"""

import sys
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg, optimize, sparse
from scipy.sparse.linalg import splu

import mdpkit as mk
from benchmarks import harness

DISCOUNT = 0.9999
RISES = np.array([1682, 2555, 55]) / 4292


def engines(n: int) -> mk.MDP:
    state, action, rise = np.indices((n, 2, 3)).reshape(3, -1)
    columns = state, action, np.minimum(state * (1 - action) + rise, n - 1), RISES[rise], 0.0
    measures = {"RC": action, "theta": 0.001 * state * (1 - action)}
    settings: Any = {"measures": measures, "minimize": True, "discount": DISCOUNT}
    return mk.MDP.from_outcomes(range(n), range(2), columns, **settings)


def nested_fixed_point(n: int, choices: np.ndarray, method: str) -> np.ndarray:
    """Warm-started Newton steps inside, with dense or sparse LU; BFGS or BHHH outside."""
    counts = np.bincount(choices[:, 1] * n + choices[:, 0], minlength=2 * n).reshape(2, n)
    state, rise = np.indices((n, 3)).reshape(2, -1)
    moves: Any = [
        sparse.csr_array((DISCOUNT * RISES[rise], (state, np.minimum(x, n - 1))), (n, n))
        for x in (state + rise, rise)
    ]
    is_dense, values = n <= 300, np.zeros(n)
    moves, one = (
        ([x.toarray() for x in moves], np.eye(n)) if is_dense else (moves, sparse.eye_array(n))
    )
    features = np.zeros((2, n, 2))
    features[1, :, 0], features[0, :, 1] = -1, -0.001 * np.arange(n)

    def scored(theta: np.ndarray) -> tuple[float, np.ndarray]:
        nonlocal values
        for _ in range(100):
            q = features @ theta + [x @ values for x in moves]
            soft = np.logaddexp(*q)
            p = np.exp(q - soft)[:, :, None]
            matrix = one - moves[0] * p[0] - moves[1] * p[1]
            if is_dense:
                factors = linalg.lu_factor(matrix, check_finite=False)
                solve = partial(linalg.lu_solve, factors, check_finite=False)
            else:
                solve = splu(matrix.tocsc()).solve
            if np.abs(soft - values).max() < 1e-11 * (1 + np.abs(soft).max() / 100):
                break
            values = values + solve(soft - values)
        slopes = solve((p * features).sum(axis=0))
        return (counts * (q - soft)).sum(), features + [x @ slopes for x in moves] - slopes

    def loss(theta: np.ndarray) -> tuple[float, np.ndarray]:
        total, scores = scored(theta)
        return -total, -np.einsum("as,ask->k", counts, scores)

    if method != "BHHH":
        return optimize.minimize(loss, np.zeros(2), jac=True, method=method).x
    theta = np.zeros(2)
    total, scores = scored(theta)
    for _ in range(200):
        gradient = np.einsum("as,ask->k", counts, scores)
        step = np.linalg.solve(np.einsum("as,asj,ask->jk", counts, scores, scores), gradient)
        if step @ gradient < 1e-8:
            break
        while (trial := scored(theta + step))[0] < total - 1e-9:
            step /= 2
        theta, (total, scores) = theta + step, trial
    return theta


def simulated(n: int) -> np.ndarray:
    """Choices at about Rust's weights, with the mileage in finer steps."""
    truth = mk.solve(engines(n).weighted(RC=10, theta=2 * 90 / n), temperature=1)
    rng = np.random.default_rng(0)
    states = rng.integers(n, size=20_000)
    return np.column_stack([states, rng.random(len(states)) < truth.policy.weights[1::2][states]])


def main(path: str | None) -> None:
    cases = {f"simulated, {n:,} states": (n, simulated(n)) for n in (175, 2000)}
    if path:
        buses = pd.read_csv(path).query("period > 0")[["state", "decision"]].to_numpy()
        cases = {"Rust's group 4, 90 states": (90, buses), **cases}
    rows = []
    for name, (n, choices) in cases.items():
        ours = partial(mk.fit_rewards, engines(n), choices)
        fit, peers = ours(), {}
        weights, errors = (np.array([*x.values()]) for x in (fit.weights, fit.standard_errors))
        for method in "BFGS", "L-BFGS-B", "BHHH":
            theirs = partial(nested_fixed_point, n, choices, method)
            if (np.abs(theirs() - weights) < 1e-3 * errors).all():
                peers[method] = harness.median_time(theirs, 0.5)
        seconds, best = harness.median_time(ours, 0.5), min(peers, key=peers.__getitem__)
        times = harness.duration(seconds), f"{harness.duration(peers[best])} ({best})"
        rows.append(
            [name, "{:.3f}, {:.3f}".format(*weights), *times, f"{peers[best] / seconds:.1f}x"]
        )
    harness.publish(
        "fitting",
        "Both start from weights of 0. NumPy's is the quickest of three optimisers that came "
        "within 0.001 standard errors of the top. Ours includes the standard errors. Medians.",
        harness.table(["Choices", "Weights", "mdpkit", "NumPy", "Speed-up"], rows),
        packages=["numpy", "scipy"],
    )


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else None)
