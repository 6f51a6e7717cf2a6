"""Learning speed beside mdplib, for every learner and kind of environment; and sample efficiency.

Run it as ``python -m benchmarks.learning``.
"""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import gymnasium
import numba
import numpy as np

import mdpkit as mk
from benchmarks.harness import duration, median_time, publish, table
from mdpkit.results.intervals import mean_interval
from mdpkit.runtime.randomness import seed_sequence

LAB = mk.QLearning(step_size=0.1, explore=mk.EpsilonGreedy(mk.Linear(0.2, 0.0)), initial=0.1)
UNSEEN_GRIDS = range(5000, 5200)


def random_model(states, seed, ends=0.0):
    """Four actions with four successors each, and normal rewards."""
    rng = np.random.default_rng(seed)
    shape = states, 4, 4
    chances = rng.dirichlet(np.ones(4), shape[:2])
    first = rng.integers(states, size=(*shape[:2], 1))
    successors = (first + rng.integers(1, states // 4, size=shape).cumsum(2)) % states
    successors[rng.random(shape) < ends] = states
    columns = *np.indices(shape)[:2], successors, chances, rng.normal(size=shape)
    return mk.MDP.from_outcomes(range(states + (ends > 0)), range(4), columns, discount=0.9)


def speed(env, learner, steps, seconds=0.15, **options):
    """Return the steps a second of whole calls of `learn`."""
    mk.learn(env, learner, steps=10, **options)
    return steps / median_time(partial(mk.learn, env, learner, steps=steps, **options), seconds)


def millions(rate):
    return f"{rate / 1e6:.3g}"


def mdplib_model(mdp, folder):
    from mdp import MDP

    rows, pairs = mdp.rows, mdp.rows.outcome_pairs()
    columns = rows.pair_states()[pairs], mdp.pair_actions[pairs], rows.successors
    path = Path(folder) / "transitions.csv"
    data = np.column_stack([*columns, rows.probabilities, mdp.outcome_rewards])
    np.savetxt(path, data, "%d,%d,%d,%.17g,%.17g", header="s,a,t,p,r")
    states = list(range(len(mdp.states)))
    return MDP(states, list(range(4)), None, None, False, str(path))


def beside_mdplib():
    """mdplib's ε always falls linearly from 1, so ours does too; our step size falls as well."""
    learner = mk.QLearning(
        step_size=mk.Linear(0.1, 0.01), explore=mk.EpsilonGreedy(mk.Linear(1.0, 0.0))
    )
    rows, steps = [], 5_000_000
    for name, mdp, every in [
        ("25, mystery grid", mk.problems.mystery_grid(seed=77).reveal(), 500),
        ("25, random", random_model(25, 71), 500),
        ("300, random", random_model(300, 72), 500),
        ("100,000, random", random_model(100_000, 73), 500_000),
    ]:
        with tempfile.TemporaryDirectory() as folder:
            peer = mdplib_model(mdp, folder)
        run = partial(peer.QLearning, 0.9, 0.0, 0.1, s0=0, max_iter=steps, verbose=False)
        learning = partial(mk.learn, mdp, learner, steps=steps, record_every=every)
        learning()
        turns = [[median_time(f, most=1) for f in (learning, run)] for _ in range(5)]
        ours, theirs = steps / np.median(turns, 0)
        best = mk.solve(mdp).values
        own = mk.learn(mdp, learner, steps=steps, record_every=steps).values
        errors = (f"{np.abs(values - best).mean():.2f}" for values in (own, np.array(peer.value)))
        cells = millions(ours), millions(theirs), f"{ours / theirs:.2f}x", " / ".join(errors)
        rows.append([name, f"{every:,}", *cells])
    header = ["States", "Snapshot every", "mdpkit", "mdplib", "Ratio", "Mean error, ours / theirs"]
    return table(header, rows)


def every_learner():
    learners = [
        mk.QLearning(),
        mk.QLearning(step_size=mk.ByVisits(power=0.7)),
        mk.QLearning(explore=mk.Softmax()),
        mk.QLearning(explore=mk.CountBonus()),
        mk.Sarsa(),
        mk.ExpectedSarsa(),
        mk.DoubleQLearning(),
        mk.NStepSarsa(),
        mk.Sarsa(trace_decay=0.9),
        mk.QLearning(trace_decay=0.9),
        mk.MonteCarlo(),
        mk.DifferentialQLearning(),
        mk.DynaQ(),
        mk.DynaQPlus(),
        mk.PrioritizedSweeping(),
        mk.TD(),
        mk.TD(trace_decay=0.9),
        mk.MonteCarloPrediction(),
    ]
    models = [random_model(25, 71), random_model(300, 72), random_model(100_000, 73)]
    rows = []
    for learner in learners:
        steps = 200_000 if learner.needs_table else 1_000_000
        options = {"record_every": steps // 4, "max_steps": 100 if learner.needs_episodes else None}
        rates = [speed(mdp, learner, steps, 0.05, **options) for mdp in models]
        rows.append([f"`{learner}`", *map(millions, rates)])
    return table(["Learner", "25 states", "300 states", "100,000 states"], rows)


def start(rng):
    return 0


def walk(state, action, rng):
    state = (state + (action if rng.random() < 0.8 else -action)) % 25
    return state, 1.0 * (state == 12), False


def start_pair(rng):
    return 0, 0


def walk_pair(state, action, rng):
    x, y = state
    x, y = ((x + action) % 5, y) if rng.random() < 0.8 else (x, (y + action) % 5)
    return (x, y), 1.0 * (x == 2 and y == 2), False


def every_environment():
    simulator = partial(mk.Simulator, actions=[-2, -1, 1, 2], discount=0.9)
    rows = [
        [name, millions(speed(env, LAB, steps))]
        for name, env, steps in [
            ("`MDP`", random_model(25, 71), 2_000_000),
            (
                "compiled, `states=25`",
                simulator(*map(numba.njit, (start, walk)), states=25),
                2_000_000,
            ),
            (
                "compiled, tuples found as they occur",
                simulator(*map(numba.njit, (start_pair, walk_pair))),
                2_000_000,
            ),
            ("plain Python", simulator(start, walk), 100_000),
        ]
    ]
    return table(["Environment", "Million steps a second"], rows)


def on_gymnasium():
    """Time the environment alone on the very actions that the learner took."""
    rows, steps = [], 10_000
    for name in ("FrozenLake-v1", "CliffWalking-v1", "Taxi-v4", "Blackjack-v1"):
        env = gymnasium.make(name)
        seed = int(seed_sequence(0, 1).generate_state(1, np.uint64)[0])
        run = mk.learn(
            env, LAB, steps=steps, discount=0.99, trajectory_length=steps, record_every=steps
        )
        actions = [step.action for step in run.trajectory]

        def alone(env=env, actions=actions, seed=seed):
            env.reset(seed=seed)
            for action in actions:
                _, _, ended, cut, _ = env.step(action)
                if ended or cut:
                    env.reset()

        learning = partial(mk.learn, env, LAB, steps=steps, discount=0.99)
        own, ours = np.median(
            [[median_time(f, most=1) for f in (alone, learning)] for _ in range(5)], 0
        )
        rows.append([name, duration(own / steps), duration(ours / steps), f"{ours / own - 1:+.0%}"])
    return table(["Environment", "Its own step", "With learning", "Added"], rows)


def sample_efficiency():
    losses = []
    for seed in UNSEEN_GRIDS:
        env = mk.problems.mystery_grid(seed)
        runs = (LAB, 20_000), (mk.PrioritizedSweeping(), 4000), (LAB, 4000)
        studies = (mk.compare(env, x, steps=n, seeds=[seed], record_every=n) for x, n in runs)
        losses.append([study.columns["loss"].item() for study in studies])
    losses = np.array(losses)
    samples = {
        "the lab's Q-learning, 4,000 steps": losses[:, 2],
        "the lab's Q-learning, 20,000 steps": losses[:, 0],
        "`PrioritizedSweeping()`, 4,000 steps": losses[:, 1],
        "the last less the one before, by grid": losses[:, 1] - losses[:, 0],
    }
    rows = [
        [name, "{:.2f} ({:.2f} to {:.2f})".format(*mean_interval(x))] for name, x in samples.items()
    ]
    return table(["Learner", "Mean loss (95% interval)"], rows)


def first_call():
    code = "import mdpkit as mk; mk.learn(mk.problems.cliff(), steps=20_000)"
    times = []
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(2):
            began = time.perf_counter()
            environment = os.environ | {"MDPKIT_CACHE": folder}
            subprocess.run([sys.executable, "-c", code], check=True, env=environment)
            times.append(time.perf_counter() - began)
    short = median_time(partial(mk.learn, mk.problems.mystery_grid(), LAB, steps=20_000), 0.2)
    return (
        f"A script that learns for 20,000 steps takes {duration(times[0])} the first time, when it "
        f"compiles, and {duration(times[1])} afterwards. The call itself takes {duration(short)}."
    )


def main():
    mk.set_threads(1)
    publish(
        "learning",
        "Q-learning on one core, in million steps a second over 5 million steps, with schedules "
        "for ε and α and with snapshots. mdplib (C++) records nothing. Medians of five runs each.",
        beside_mdplib(),
        "Every learner, in million real steps a second. A trace costs what its active entries "
        "cost; a large table is slower only because it leaves the processor's cache.",
        every_learner(),
        "The lab's Q-learning on 25 states, in each kind of environment.",
        every_environment(),
        "On Gymnasium:",
        on_gymnasium(),
        f"The value that the learned policy loses, over {len(UNSEEN_GRIDS)} mystery grids that "
        "played no part in choosing the defaults.",
        sample_efficiency(),
        first_call(),
        packages=["mdplib", "gymnasium"],
    )


if __name__ == "__main__":
    main()
