"""A cohort model, built and valued for many parameters: ``python -m benchmarks.cohort``.

It is the Sick-Sicker model (Alarid-Escudero et al. 2023), with a Gompertz curve for its life table.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

import mdpkit as mk
from benchmarks import harness

DRAWS, YEARS = 1000, 75
DEATHS = 1e-3 * np.exp(0.08 * np.arange(YEARS))
#: Simpson's rule, over the times 0 to 75.
WEIGHTS = np.r_[1, np.where(np.arange(1, YEARS) % 2, 2, 4), 1] / 3
DISCOUNTED = WEIGHTS / 1.03 ** np.arange(YEARS + 1)

Arrays = tuple[np.ndarray, np.ndarray, np.ndarray]


def sick_sicker(deaths: np.ndarray, a: int = 0, b: int = 0, onset: float = 0.15) -> Arrays:
    """Return P[time, state, next state], and the costs and QALYs of each move.

    The states are H, S1, S2 and D. `a` and `b` are 1 for the treatments that are given.
    """
    moves = 1 - np.exp(-np.array([[0, onset, 0], [0.5, 0, 0.105 * (1 - 0.4 * b)], [0, 0, 0]]))
    moves += np.diag(1 - moves.sum(axis=1))
    living = np.exp(-deaths[:, None] * [1, 3, 10])
    chances = np.tile(np.eye(4), (YEARS + 1, 1, 1))
    chances[1:, :3, :3], chances[1:, :3, 3] = living[:, :, None] * moves, 1 - living
    drugs = 12_000 * a + 13_000 * b
    costs = np.tile([2000.0, 4000 + drugs, 15_000 + drugs, 0], (4, 1))
    health = np.tile([1, 0.75 + 0.2 * a, 0.5, 0], (4, 1))
    costs[0, 1] += 1000
    costs[:3, 3] += 2000
    health[0, 1] -= 0.01
    return chances, costs, health


def by_mdpkit(chances: np.ndarray, costs: np.ndarray, health: np.ndarray) -> tuple[float, float]:
    models = mk.StepModels.from_arrays(
        chances, costs[None], measures={"qaly": health[None]}, discount=1 / 1.03, start=0
    )
    result = mk.evaluate_horizon(models, weights=WEIGHTS)
    return result.start_value, result.measure("qaly")


def by_numpy(chances: np.ndarray, costs: np.ndarray, health: np.ndarray) -> tuple[float, float]:
    """Only the cohort is in the loop, and nothing is checked."""
    trace = np.empty((YEARS + 1, 4))
    trace[0] = 1, 0, 0, 0
    for year in range(YEARS):
        trace[year + 1] = trace[year] @ chances[year]
    flows = np.einsum("k,ks,kst->st", DISCOUNTED, trace, chances)
    return (flows * costs).sum(), (flows * health).sum()


def every_draw(value: Callable[..., tuple[float, float]]) -> list[tuple[float, float]]:
    onsets = np.random.default_rng(0).gamma(30, 1 / 200, DRAWS)
    return [value(*sick_sicker(DEATHS, 1, 1, onset)) for onset in onsets]


def main() -> None:
    np.testing.assert_allclose(every_draw(by_mdpkit), every_draw(by_numpy), rtol=1e-12)
    ours, plain = (harness.median_time(partial(every_draw, x), 2) for x in (by_mdpkit, by_numpy))
    row = [f"{DRAWS:,}", harness.duration(ours), harness.duration(plain), f"{ours / plain:.2f}"]
    harness.publish(
        "cohort",
        harness.table(["Draws", "mdpkit", "A NumPy loop", "Ratio of times"], [row]),
        "From the parameters to the cost and the QALYs of the Sick-Sicker model.",
        packages=["numpy"],
    )


if __name__ == "__main__":
    main()
