"""The calls around a solve, small and large: ``python -m benchmarks.interfaces``."""

import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import mdpkit as mk
from benchmarks import harness, workloads


def queue_outcomes(size: int, state: tuple[int, int], action: int) -> list[Any]:
    """A tandem queue, as a user would write it for `from_function`."""
    first, second = state
    serve1, serve2 = 0.2 + 0.15 * (action // 2), 0.2 + 0.15 * (action % 2)
    cost = (first + 1.5 * second) / size + 0.1 * (action // 2 + action % 2)
    arrived = (min(first + 1, size - 1), second)
    moved = (first - 1, second + 1) if first > 0 and second < size - 1 else state
    left = (first, max(second - 1, 0))
    chances = (0.26, serve1, serve2, 0.74 - serve1 - serve2)
    return [(t, p, -cost) for t, p in zip((arrived, moved, left, state), chances, strict=True)]


def actions(state: Any) -> range:
    return range(4)


def calls(size: int, folder: Path) -> Iterator[tuple[str, Callable[[], Any]]]:
    """Yield each call to time, on a queue with size² states."""
    w = workloads.tandem_queue(size, seed=7)
    outcomes = partial(queue_outcomes, size)
    explore = partial(mk.MDP.from_function, (0, 0), actions, outcomes, discount=w.discount)
    mdp = explore()
    states = list(mdp.states)
    rows = [(s, a, *outcome) for s in states for a in range(4) for outcome in outcomes(s, a)]
    matrices = [w.transitions[a::4] for a in range(4)]

    def own_functions() -> None:
        for state in states:
            for action in actions(state):
                outcomes(state, action)

    yield "the user's own functions", own_functions
    yield "`from_function`", explore
    yield "`from_rows`", lambda: mk.MDP.from_rows(rows, discount=w.discount)
    yield (
        "`from_arrays`",
        lambda: mk.MDP.from_arrays(matrices, w.rewards.reshape(-1, 4), discount=0.9),
    )
    yield "`from_pairs`", lambda: mk.MDP.from_pairs(*w[:4], discount=w.discount)
    yield "`GridWorld`", lambda: mk.problems.corner_grid(size, slip=0.2)

    numbered = mk.MDP.from_pairs(*w[:4], discount=w.discount)
    noise = 1 + 1e-4 * np.random.default_rng(0).normal(size=len(w.rewards))
    changed = mk.MDP.from_pairs(*w[:3], w.rewards * noise, discount=w.discount)
    solution, labelled = mk.solve(numbered), mk.solve(mdp)
    rule = dict(labelled.policy)
    yield "`solve`", lambda: mk.solve(changed)
    yield "`solve(initial=)`, rewards 0.01% off", lambda: mk.solve(changed, initial=solution)
    yield "`evaluate`, a solution's policy", lambda: mk.evaluate(numbered, solution.policy)
    yield "`evaluate`, a dictionary", lambda: mk.evaluate(mdp, rule)
    yield "`evaluate`, uniform", lambda: mk.evaluate(numbered, mk.Policy.uniform(numbered))
    grid = mk.problems.corner_grid(size, slip=0.2)
    yield "`solve`, total reward on the grid", lambda: mk.solve(grid)
    yield "`solve_average`", lambda: mk.solve_average(numbered)
    yield "`solve_horizon`, 100 steps", lambda: mk.solve_horizon(numbered, 100)
    yield "`to_frame`", labelled.to_frame
    yield "`dict(policy)`", lambda: dict(labelled.policy)
    yield "`optimal_actions`, every state", lambda: [labelled.optimal_actions(s) for s in states]
    yield "saving the policy as CSV", lambda: mk.save(solution, folder / "policy.csv")
    routes = mk.solve(grid)
    yield (
        "plotting the grid to PNG",
        lambda: mk.plot.values(routes).figure.savefig(folder / "a.png"),
    )


def main() -> None:
    sizes, times = (5, 300), {}
    with tempfile.TemporaryDirectory() as folder:
        for size in sizes:
            for name, call in calls(size, Path(folder)):
                start = time.perf_counter()
                call()
                budget = max(0.1, min(1.5, 3 * (time.perf_counter() - start)))
                times.setdefault(name, []).append(harness.median_time(call, budget))
    own, whole = times["the user's own functions"][-1], times["`from_function`"][-1]
    harness.publish(
        "interfaces",
        harness.table(
            ["Call", *(f"{size**2:,} states, {16 * size**2:,} outcomes" for size in sizes)],
            [[name, *map(harness.duration, row)] for name, row in times.items()],
        ),
        f"`from_function` adds {whole / own - 1:.0%} to the time of the user's own functions.",
    )


if __name__ == "__main__":
    main()
