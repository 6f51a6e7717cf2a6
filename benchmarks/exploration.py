"""Posterior sampling and UCRL2 beside statisticalrl, tree search beside plain Python, and RTDP.

Install statisticalrl-learners, and run it as ``python -m benchmarks.exploration``.
"""

import math
import random
import time
from bisect import bisect
from functools import partial

import numba
import numpy as np

import mdpkit as mk
from benchmarks.harness import duration, median_time, publish, table

STEPS, SEEDS, SIMULATIONS, DEPTH = 50_000, 20, 1000, 44


def their_river():
    """statisticalrl's RiverSwim, which pays from 0 to 1. Action 0 is right."""
    rows = [(s, 1, max(s - 1, 0), 1.0, 0.1 * (s == 0)) for s in range(6)]
    for s in range(6):
        moves = {s + 1: 0.6 * (s < 5), s - 1: 0.05 * (s > 0)}
        moves[s] = 1 - sum(moves.values())
        rows += [(s, 0, t, p, 0.99 * (s == 5)) for t, p in moves.items() if p]
    return mk.MDP.from_rows(rows, discount=1, start=0)


def their_run(kind, river, seed):
    """Drive their learner with a bare loop, which is quicker than their own environment."""
    np.random.seed(seed)  # noqa: NPY002 (their learners draw from the global generator)
    outcomes = [[river.outcomes(s, a) for a in range(2)] for s in range(6)]
    cuts = [[np.cumsum([p for _, p, _ in x[:-1]]).tolist() for x in row] for row in outcomes]
    learner, draw, state, total = kind(6, 2, 0.05), random.Random(seed).random, 0, 0.0
    learner.reset(state)
    for _ in range(STEPS):
        action = learner.play(state)
        reached, _, reward = outcomes[state][action][bisect(cuts[state][action], draw())]
        learner.update(state, action, reward, reached)
        state, total = reached, total + reward
    return total


def our_run(learner, river, seed):
    return mk.learn(river, learner, steps=STEPS, seed=seed).accumulated_reward


def beside_statisticalrl():
    from statisticalrl_learners.MDPs_discrete.PSRL import PSRL
    from statisticalrl_learners.MDPs_discrete.UCRL2 import UCRL2

    river, rows = their_river(), []
    gain = mk.solve_average(river).gain(0)
    for theirs, ours in ((PSRL, mk.PosteriorSampling), (UCRL2, mk.UCRL2)):
        our_run(ours(), river, 0)
        runs = {f"statisticalrl's {theirs.__name__}": partial(their_run, theirs)}
        runs |= {f"`{x}`": partial(our_run, x) for x in (ours(reward_range=(0, 1)), ours())}
        speeds = []
        for name, run in runs.items():
            seconds, regrets = [], []
            for seed in range(SEEDS):
                began = time.perf_counter()
                regrets.append(STEPS * gain - run(river, seed))
                seconds.append(time.perf_counter() - began)
            speeds.append(STEPS / np.median(seconds))
            regret = "{:,.0f} ({:,.0f} to {:,.0f})".format(*mk.mean_interval(regrets))
            rows.append([name, f"{speeds[-1]:,.0f}", f"{speeds[-1] / speeds[0]:.0f}x", regret])
    return table(["Learner", "Steps a second", "Ratio", "Mean regret (95% interval)"], rows)


def start(rng):
    return 0


def walk(state, action, rng):
    state = (state + (action if rng.random() < 0.8 else -action)) % 25
    return state, 1.0 * (state == 12), False


def plain_uct(root, actions, discount=0.9):
    """UCT as it is usually written, with the standard library's quick random numbers."""
    rng = random.Random(0)

    def simulate(state, node, depth):
        visits, means, children = node
        if 0 in visits:
            k = visits.index(0)
        else:
            log = math.log(sum(visits))
            k = max(range(len(actions)), key=lambda a: means[a] + math.sqrt(log / visits[a]))
        state, total, _ = walk(state, actions[k], rng)
        if (k, state) in children and depth > 1:
            total += discount * simulate(state, children[k, state], depth - 1)
        else:
            children[k, state], factor = ([0] * len(actions), [0.0] * len(actions), {}), discount
            for _ in range(depth - 1):
                state, reward, _ = walk(state, rng.choice(actions), rng)
                total, factor = total + factor * reward, factor * discount
        visits[k] += 1
        means[k] += (total - means[k]) / visits[k]
        return total

    tree = [0] * len(actions), [0.0] * len(actions), {}
    for _ in range(SIMULATIONS):
        simulate(root, tree, DEPTH)
    return actions[tree[0].index(max(tree[0]))]


def tree_search():
    actions = [-2, -1, 1, 2]
    moves = [
        (s, a, (s + k * a) % 25, p)
        for s in range(25)
        for a in actions
        for k, p in ((1, 0.8), (-1, 0.2))
    ]
    models = {
        "an `MDP`": mk.MDP.from_rows([(*x, x[2] == 12) for x in moves], discount=0.9),
        "a compiled simulator": mk.Simulator(
            *map(numba.njit, (start, walk)), actions, discount=0.9
        ),
        "a plain simulator": mk.Simulator(start, walk, actions, discount=0.9),
    }
    searches = {"UCT in plain Python": partial(plain_uct, 8, actions)}
    for name, model in models.items():
        searches[f"`TreeSearch` on {name}"] = partial(mk.TreeSearch(model, depth=DEPTH).action, 8)
    assert {search() for search in searches.values()} == {2}
    times = [median_time(search, 0.4) for search in searches.values()]
    rows = [
        [name, f"{SIMULATIONS / taken:,.0f}", f"{times[0] / taken:.1f}x"]
        for name, taken in zip(searches, times, strict=True)
    ]
    return table(["Search", "Simulations a second", "Ratio"], rows)


def real_time():
    rows = []
    for scale in (1, 2):
        track = mk.problems.racetrack(scale=scale)
        result, _ = mk.rtdp(track), mk.solve(track)
        times = (duration(median_time(partial(f, track), 0.5)) for f in (mk.rtdp, mk.solve))
        counts = len(track.states), result.touched, len(result.states)
        rows.append([scale, *(f"{count:,}" for count in counts), *times])
    return table(["Scale", "States", "Touched", "Reached by the policy", "`rtdp`", "`solve`"], rows)


def main():
    mk.set_threads(1)
    publish(
        "exploration",
        f"statisticalrl's RiverSwim for {STEPS:,} steps, over {SEEDS} seeds, on one core. Its "
        "learners assume that rewards lie from 0 to 1. Speeds are medians.",
        beside_statisticalrl(),
        f"One decision on a slippery ring of 25 states, with {SIMULATIONS:,} simulations of "
        f"{DEPTH} steps.",
        tree_search(),
        "The default racetrack, with no heuristic.",
        real_time(),
        packages=["statisticalrl-learners"],
    )


if __name__ == "__main__":
    main()
