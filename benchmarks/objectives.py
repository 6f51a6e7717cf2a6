"""Total, average and finite-horizon planning beside peers: ``python -m benchmarks.objectives``.

Every answer is checked, ours and the peers'. A peer gets its quickest accurate method, and each
method is stopped once it cannot be the best. A time after ">" is a cap that no method beat.
"""

import argparse
import csv
import math
import secrets
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import mdpkit as mk
from benchmarks import harness, peers, storm, workloads
from benchmarks.isolation import isolated
from benchmarks.peers import TOLERANCE, Methods
from benchmarks.workloads import Workload

DRN = Path(__file__).parents[2] / "shared" / "data" / "drn"
HORIZON = 50

#: Queries that take under this many seconds are timed more than once, for both sides.
REPEAT = 0.12


class Race(NamedTuple):
    """Our time and the peer's, with its best method; none if it hit the cap."""

    ours: float
    theirs: float
    method: str = ""
    #: Our time at the default accuracy, in place of a tolerance.
    by_default: float = 0.0

    def cells(self) -> list[str]:
        over, method = ("", f" ({self.method})") if self.method else ("> ", "")
        theirs = f"{over}{harness.duration(self.theirs)}{method}"
        ours = harness.duration(self.ours)
        ours += f" ({harness.duration(self.by_default)})" if self.by_default else ""
        return [ours, theirs, f"{over}{self.theirs / self.ours:.1f}"]


def mean_speed_up(races: Iterable[Race]) -> float:
    return harness.geometric_mean(race.theirs / race.ours for race in races)


def timed(work: Callable[[], Any], seconds: float) -> tuple[float, Any]:
    """Return the median time, and the first run's result.

    A first run of under `seconds` is not counted: in a new process it pays to copy pages.
    """
    start, result = time.perf_counter(), work()
    best = time.perf_counter() - start
    if best < seconds:
        best = harness.median_time(work, seconds / 8)
    return best, result


def race(
    ours: float, methods: Methods, is_right: Callable[[Any], bool], cap: float, repeat: float
) -> Race:
    """Time each of a peer's methods in a process of its own."""

    def run(method: Callable[[], Any]) -> tuple[float, Any]:
        seconds, fetch = timed(method, repeat)
        return seconds, fetch()

    best, wrong = Race(ours, cap), []
    for name, method in methods.items():
        result = isolated(
            partial(run, method), best.theirs + 2 * min(best.theirs, repeat) + repeat / 4 + 0.05
        )
        if isinstance(result, TimeoutError):
            continue
        if isinstance(result, Exception) or not is_right(result[1]):
            wrong.append(Race(ours, math.inf if isinstance(result, Exception) else result[0]))
        elif result[0] < best.theirs:
            best = Race(ours, result[0], name)
    if len(wrong) == len(methods):
        return Race(ours, min(cap, *(race.theirs for race in wrong)), "inaccurate")
    return best


def drn_query(query: dict[str, str]) -> tuple[Race, Race]:
    """Race from the file to the answer, and in solving alone."""
    path, truth = DRN / query["file"], float(query["value"])
    tol = TOLERANCE * (truth if 0 < truth < math.inf else 1)
    target, reward, direction = query["target_label"], query["reward_model"], query["direction"]
    load = partial(mk.load, path, target=target, reward=reward or None, minimize=direction == "min")

    def is_right(value: float) -> bool:
        # The files carry ten digits, which moves the answers a little.
        return value == truth or abs(value - truth) <= 1.1 * tol

    solving, solution = timed(partial(mk.solve, load(), tol=tol), REPEAT)
    assert is_right(solution.start_value), f"wrong answer to {query}"
    whole = timed(lambda: mk.solve(load(), tol=tol), REPEAT)[0]
    reading, model = storm.read(path)
    methods = storm.sound_methods(model, direction, target, reward, tol)
    alone = race(solving, methods, is_right, max(10 * solving, 0.25), REPEAT)
    by_default = timed(partial(mk.solve, load()), REPEAT)[0]
    return Race(whole, reading + alone.theirs, alone.method), alone._replace(by_default=by_default)


def fewest_steps(mdp: mk.MDP, names: Iterable[str], patience: float) -> Race:
    """Race to the least expected number of steps, in a model that charges 1 for each."""
    rows, tol = mdp.rows, TOLERANCE * 1000
    seconds, solution = timed(partial(mk.solve, mdp, tol=tol), 0)
    # With a cost of 1 a step, a Bellman residual of ρ means a relative error of at most ρ/(1 − ρ).
    steps, acting = np.abs(solution.values), ~mdp.is_terminal
    ahead = np.add.reduceat(rows.probabilities * steps[rows.successors], rows.first_outcome[:-1])
    residual = 1 + np.minimum.reduceat(ahead, rows.first_pair[:-1][acting]) - steps[acting]
    assert (rows.rewards == -1).all() and np.abs(residual).max() * steps.max() <= tol
    farthest = int(steps.argmax())

    def compare() -> Race:
        methods = storm.sound_methods(storm.build(mdp, farthest), "min", "end", "steps", tol)
        chosen = {name: methods[name] for name in names}
        return race(
            seconds, chosen, lambda v: abs(v - steps[farthest]) <= 2 * tol, patience * seconds, 0
        )

    return isolated(compare, 30 * seconds + 120)


def total(seed: int) -> list[str]:
    with open(DRN / "reference.csv", newline="") as file:
        queries = list(csv.DictReader(file))
    for query in queries[:7] + queries[-10:-8]:
        drn_query(query)
    rows, whole, alone, large, by_model = [], [], [], [], {}
    for query in queries:
        asked = f"{query['direction']} {query['reward_model'] or 'chance'}, {query['target_label']}"
        row = [query["file"].split(".")[0], f"{int(query['states']):,}", asked]
        races = drn_query(query)
        whole.append(races[0])
        alone.append(races[1])
        if int(query["states"]) > 20_000:
            large.append(races[1])
            by_model.setdefault(row[0], []).append(races[1])
        rows.append(row + races[0].cells() + races[1].cells())
        print(*rows[-1], sep=" | ", flush=True)
    for name, build, small, size in [
        ("slippery grid", lambda n: mk.problems.corner_grid(n, slip=0.2), 160, 1000),
        ("racetrack", lambda n: mk.problems.racetrack(scale=n), 2, 6),
    ]:
        # Each method could take minutes at full size, so the best on a smaller model is used.
        method = fewest_steps(build(small), storm.SOUND, 100).method
        mdp = build(size)
        large.append(fewest_steps(mdp, [method], 10))
        by_model[name] = large[-1:]
        rows.append([name, f"{len(mdp.states):,}", "min steps", "", "", "", *large[-1].cells()])
        print(*rows[-1], sep=" | ", flush=True)
    header = ["Model", "States", "Query", "File to answer", "Storm", "Speed-up"]
    means = {name: mean_speed_up(races) for name, races in by_model.items()}
    return [
        harness.table([*header, "Solving", "Storm", "Speed-up"], rows),
        "Both solve every state, to an absolute error of 1e-6 times the answer (1e-3 on the last "
        "two). Storm is in sound mode. Only mdpkit also finds a policy. In geometric mean over the "
        f"{len(whole)} queries, the speed-up is at least "
        f"{mean_speed_up(whole):.1f} from file to answer and {mean_speed_up(alone):.1f} "
        "in solving.",
        "In solving the models of over 20,000 states, it is "
        + ", ".join(f"{mean:.1f} on {name}" for name, mean in means.items())
        + f": {harness.geometric_mean(means.values()):.1f} if each model counts once, and "
        f"{mean_speed_up(large):.1f} if each query does.",
    ]


def best_backup(w: Workload, values: np.ndarray, discount: float) -> np.ndarray:
    q = w.rewards + discount * (w.transitions @ values)
    return np.maximum.reduceat(q, np.flatnonzero(np.diff(w.states, prepend=-1)))


def model_of(w: Workload) -> mk.MDP:
    return mk.MDP.from_pairs(*w[:4], discount=w.discount, copy=False)


def average_race(w: Workload) -> Race:
    mk.solve_average(model_of(w), tol=TOLERANCE)  # The size decides what is compiled.
    seconds, solution = timed(lambda: mk.solve_average(model_of(w), tol=TOLERANCE), 0.3)

    def is_right(h: Any) -> bool:
        # For any h, the best gain lies between the least and the greatest entry of Th − h.
        gains = best_backup(w, np.asarray(h), 1) - h
        return bool(np.abs(gains - solution.gains).max() <= 2 * TOLERANCE)

    def compare() -> Race:
        methods = {k: partial(f, criterion="average") for k, f in peers.mdpsolver(w).items()}
        del methods["MPI Gauss-Seidel"]  # It is for discounted models only.
        return race(seconds, methods, is_right, max(4 * seconds, 1), 0)

    assert is_right(solution.biases), "wrong gains"
    by_default = timed(lambda: mk.solve_average(model_of(w)), 0.3)[0]
    return isolated(compare, 30 * seconds + 120)._replace(by_default=by_default)


def horizon_race(w: Workload) -> Race:
    from quantecon.markov import DiscreteDP, backward_induction

    def induct(form: tuple[Any, ...]) -> Callable[[], Any]:
        values = backward_induction(DiscreteDP(*form), HORIZON)[0]
        return lambda: values[0]

    def is_right(values: np.ndarray) -> bool:
        return bool(np.abs(values - truth).max() <= 1e-9 * np.abs(truth).max())

    truth = np.zeros(w.transitions.shape[1])
    for _ in range(HORIZON):
        truth = best_backup(w, truth, w.discount)
    seconds, plan = timed(lambda: mk.solve_horizon(model_of(w), HORIZON), 0.5)
    assert is_right(plan.values), "wrong values"
    forms = {"sparse": (w.rewards, w.transitions, w.discount, w.states, w.actions)}
    n, n_actions = len(truth), int(w.actions.max()) + 1
    if len(w.rewards) == n * n_actions and n * n * n_actions <= max(4 * w.transitions.nnz, 10**6):
        dense = w.transitions.toarray().reshape(n, n_actions, n)
        forms["dense"] = w.rewards.reshape(n, n_actions), dense, w.discount
    methods: Methods = {name: partial(induct, form) for name, form in forms.items()}
    if n < 100:
        for method in methods.values():
            method()
    return race(seconds, methods, is_right, 60, 0.4)


def on_workloads(measure: Callable[[Workload], Race], peer: str, what: str, seed: int) -> list[str]:
    for generate in (
        workloads.tiny,
        partial(workloads.tandem_queue, 60),
        partial(workloads.dense, 200),
    ):
        measure(generate())
    rows, races = [], []
    for generate in (*workloads.LARGE, workloads.tiny):
        w = generate(seed=seed)
        races.append(measure(w))
        rows.append([generate.__name__, f"{w.transitions.nnz:,}", *races[-1].cells()])
        print(*rows[-1], sep=" | ", flush=True)
    return [
        harness.table(["Workload", "Transitions", "mdpkit", peer, "Speed-up"], rows),
        f"From arrays to {what}, seed {seed}. Over the first seven, the geometric mean speed-up is "
        f"at least {mean_speed_up(races[:-1]):.1f}.",
    ]


PARTS = {
    "total": (total, "stormpy"),
    "average": (partial(on_workloads, average_race, "mdpsolver", "gains within 1e-6"), "mdpsolver"),
    "horizon": (
        partial(on_workloads, horizon_race, "QuantEcon", f"a rule for each of {HORIZON} steps"),
        "quantecon",
    ),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--seed", type=int, default=1 + secrets.randbelow(9999))
    options = parser.parse_args()
    for name in options.parts:
        measure, peer = PARTS[name]
        harness.publish(f"objectives-{name}", *measure(options.seed), packages=[peer])


if __name__ == "__main__":
    main()
