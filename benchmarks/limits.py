"""Limits and frontiers beside Storm and HiGHS: ``python -m benchmarks.limits``.

Rewards and spending are scaled so that the frontier spans 1 each way, and the limit is halfway
along it. Storm has no discount here, so its model stops with the chance 1 − γ a step.
"""

import argparse
import math
import secrets
import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

import mdpkit as mk
from benchmarks import harness, storm, workloads
from benchmarks.isolation import isolated

#: The most runs of one timing.
RUNS = 5

DISCOUNT = 0.99
#: The error allowed in the value under a limit (Storm's default), and in a frontier.
PRECISION, FRONTIER_PRECISIONS = 1e-4, (1e-2, 1e-3, 1e-4)

WORKLOADS: dict[str, Callable[[int, int], workloads.Workload]] = {
    "slippery_grid": lambda n, seed: workloads.slippery_grid(round(n**0.5), seed),
    "random_sparse": lambda n, seed: workloads.random_sparse(n, seed, n_actions=4, branching=5),
}


class Budget(NamedTuple):
    """A workload with rewards and spending that are not negative, and a limit that binds."""

    work: workloads.Workload
    spend: np.ndarray
    start: int
    limit: float = 0.0

    def model(self) -> mk.MDP:
        return mk.MDP.from_pairs(
            *self.work[:4], measures={"spend": self.spend}, start=self.start, discount=DISCOUNT
        )

    def for_storm(self) -> Any:
        states, actions, moves, rewards, _ = self.work
        stopping = sparse.hstack([DISCOUNT * moves, np.full((len(states), 1), 1 - DISCOUNT)], "csr")
        mdp = mk.MDP.from_pairs(
            states, actions, stopping, rewards, discount=1, terminal=[moves.shape[1]]
        )
        return storm.build(mdp, self.start, {"reward": rewards, "spend": self.spend})

    def by_highs(self) -> float:
        """Solve the program over occupancies, by the interior point method."""
        states, _, moves, rewards, _ = self.work
        leaving = sparse.csr_array((np.ones(len(states)), (states, np.arange(len(states)))))
        balance = leaving - DISCOUNT * moves.T, np.arange(moves.shape[1]) == self.start
        return -linprog(-rewards, [self.spend], [self.limit], *balance, method="highs-ipm").fun


def budget(name: str, n: int, seed: int) -> Budget:
    work, rng = WORKLOADS[name](n, seed), np.random.default_rng(seed + 1)
    work = work._replace(rewards=work.rewards - work.rewards.min())
    raw = Budget(work, rng.random(len(work.rewards)), int(rng.integers(work.states[-1])))
    ends = mk.frontier(raw.model(), "spend", tol=0.1)
    rise, run = np.ptp(ends.values), np.ptp(ends.amounts)
    limit = float(ends.amounts[0] / run + 0.5)
    return Budget(work._replace(rewards=work.rewards / rise), raw.spend / run, raw.start, limit)


def capped(work: Callable[[], Any], cap: float) -> tuple[float, Any]:
    """Return a peer's time and answer, or the cap and None."""
    began = time.perf_counter()
    found = isolated(partial(harness.timed, work, RUNS, min(cap / 8, 0.5)), cap)
    if isinstance(found, RuntimeError):
        raise found
    return (time.perf_counter() - began, None) if isinstance(found, TimeoutError) else found


def cell(seconds: float, answer: Any) -> str:
    return "> " * (answer is None) + harness.duration(seconds)


def ratio(theirs: float, answer: Any, ours: float) -> str:
    return f"{'> ' * (answer is None)}{math.floor(10 * theirs / ours) / 10}"


def one_limit(name: str, n: int, seed: int, cap: float) -> list[str]:
    task = budget(name, n, seed)
    mdp, model, limits = task.model(), task.for_storm(), {"spend": task.limit}
    exact_time, exact = harness.timed(partial(mk.solve, mdp, limits=limits), RUNS, 0.5)
    ours, best = harness.timed(partial(mk.solve, mdp, limits=limits, tol=PRECISION), RUNS, 0.5)
    assert abs(best.start_value - exact.start_value) <= best.error_bound + exact.error_bound
    theirs, value = capped(partial(storm.trade_off, model, task.limit, PRECISION), cap)
    error = "" if value is None else f"{abs(value - exact.start_value):.0e}"
    highs = capped(task.by_highs, min(cap, 10 * exact_time))
    assert highs[1] is None or abs(highs[1] - exact.start_value) < 1e-5
    times = [harness.duration(ours), cell(theirs, value), error, ratio(theirs, value, ours)]
    return [name, f"{len(mdp.states):,}", *times, harness.duration(exact_time), cell(*highs)]


def one_frontier(name: str, n: int, seed: int, precision: float, cap: float) -> list[str]:
    task = budget(name, n, seed)
    mdp, model = task.model(), task.for_storm()
    ours, front = harness.timed(partial(mk.frontier, mdp, "spend", tol=precision), RUNS, 0.5)
    query = partial(storm.trade_off, model, None, precision)
    theirs, corners = capped(query, min(cap, 15 * ours))
    if corners is not None:
        line = np.interp(corners[:, 1] + precision, front.amounts, front.values)
        assert (corners[:, 0] <= line + front.gap + precision).all()
    sizes = [name, f"{len(mdp.states):,}", f"{precision:g}"]
    return [*sizes, harness.duration(ours), cell(theirs, corners), ratio(theirs, corners, ours)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10_000))
    parser.add_argument("--cap", type=float, default=10, help="seconds for each run of a peer")
    seed, cap = vars(parser.parse_args()).values()
    limits = [one_limit(name, n, seed, cap) for name in WORKLOADS for n in (5000, 40_000)]
    frontiers = [
        one_frontier(name, 5000, seed, precision, cap)
        for name in WORKLOADS
        for precision in FRONTIER_PRECISIONS
    ]
    sizes = ["Workload", "States"]
    harness.publish(
        "limits",
        harness.table(
            [*sizes, "mdpkit", "Storm", "Its error", "Speed-up", "mdpkit, default", "HiGHS"], limits
        ),
        harness.table([*sizes, "Precision", "mdpkit's frontier", "Storm's", "Speed-up"], frontiers),
        f"One limit to within {PRECISION:g}, and whole frontiers, from built models; seed {seed}. "
        'A time after ">" is where the peer was stopped.',
        packages=["stormpy", "scipy"],
    )


if __name__ == "__main__":
    main()
