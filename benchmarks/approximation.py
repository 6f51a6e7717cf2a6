"""Linear features: speed beside plain NumPy, and how well the defaults learn on Gymnasium.

Run it as ``python -m benchmarks.approximation``.
"""

import math
from functools import partial

import gymnasium
import numpy as np

import mdpkit as mk
from benchmarks.harness import median_time, publish, table
from benchmarks.learning import millions, speed

STEPS = 300_000


def numpy_sarsa(steps, decay, seed=0):
    """Tile-coded SARSA(λ) as one would write it in NumPy, with mdpkit's default settings.

    Returns the lengths of the episodes.
    """
    rng, tilings, tiles = np.random.default_rng(seed), 8, 8
    low, scale = np.array([-1.2, -0.07]), tiles / np.array([1.8, 0.14])
    shifts = np.outer(np.arange(tilings), [1, 3]) % tilings / tilings
    first, strides = np.arange(tilings) * (tiles + 1) ** 2, np.array([tiles + 1, 1])
    weights, trace = np.zeros((2, tilings * (tiles + 1) ** 2, 3))

    def look(position, velocity):
        active = (
            first + ((np.array([position, velocity]) - low) * scale + shifts).astype(int) @ strides
        )
        values = weights[active].sum(0)
        action = int(rng.integers(3) if rng.random() < 0.1 else values.argmax())
        return active, action, values[action]

    lengths, age = [], 0
    for _ in range(steps):
        if age == 0:
            position, velocity = rng.uniform(-0.6, -0.4), 0.0
            active, action, _ = look(position, velocity)
            trace[:] = 0
        velocity += 0.001 * (action - 1) - 0.0025 * math.cos(3 * position)
        velocity = min(max(velocity, -0.07), 0.0699999)
        position = max(position + velocity, -1.2)
        velocity = 0.0 if position == -1.2 else velocity
        age += 1
        following, next_action, ahead = look(min(position, 0.5), velocity)
        error = -1 + (0 if position >= 0.5 else ahead) - weights[active, action].sum()
        if decay:
            trace *= decay
            trace[active, action] = 1
            weights += 0.1 / tilings * error * trace
        else:
            weights[active, action] += 0.1 / tilings * error
        active, action = following, next_action
        if position >= 0.5:
            lengths.append(age)
            age = 0
    return lengths


def beside_numpy():
    car, rows, steps = mk.problems.mountain_car(), [], 40_000
    for name, decay in (("SARSA", 0), ("SARSA(0.9)", 0.9)):
        learner = mk.Sarsa(features=mk.Tiles(), trace_decay=decay)
        ours = speed(car, learner, 1_000_000, 0.5)
        theirs = steps / median_time(partial(numpy_sarsa, steps, decay), 1.0)
        episodes = (
            f"{mk.learn(car, learner, steps=steps).episode} / {len(numpy_sarsa(steps, decay))}"
        )
        rows.append([name, millions(ours), millions(theirs), f"{ours / theirs:.0f}x", episodes])
    return table(["Learner", "mdpkit", "NumPy", "Ratio", f"Episodes in {steps:,} steps"], rows)


def other_methods():
    car, walk, tiles = mk.problems.mountain_car(), mk.problems.long_walk(), mk.Tiles()
    cases = [
        (car, mk.QLearning(features=tiles)),
        (car, mk.TrueOnlineSarsa(features=tiles)),
        (car, mk.Sarsa(features=mk.Fourier(3))),
        (car, mk.ActorCritic(features=tiles)),
        (car, mk.Reinforce(features=tiles)),
        (car, mk.CrossEntropy(features=mk.Fourier(1))),
        (walk, mk.TrueOnlineTD(features=tiles)),
        (walk, mk.TDC(features=tiles)),
        (walk, mk.LSTD(features=tiles)),
    ]
    rows = [
        [
            "mountain car" if env is car else "1,000-state walk",
            f"`{learner}`",
            millions(speed(env, learner, STEPS, 0.05, max_steps=1000)),
        ]
        for env, learner in cases
    ]
    return table(["Problem", "Learner", "Million steps a second"], rows)


def on_gymnasium():
    rows = []
    for name, discount, ranges, seeds in [
        ("MountainCar-v0", 1.0, None, 3),
        ("MountainCar-v0", 0.99, None, 3),
        ("CartPole-v1", 0.99, [None, (-3, 3), None, (-3, 3)], 3),
        ("Acrobot-v1", 0.99, None, 1),
    ]:
        env, learner = (
            gymnasium.make(name),
            mk.Sarsa(features=mk.Tiles(ranges=ranges), trace_decay=0.9),
        )
        runs = [
            mk.learn(
                env, learner, steps=STEPS, discount=discount, seed=seed, record_every=STEPS // 10
            )
            for seed in range(seeds)
        ]
        played = [
            mk.simulate(env, run, episodes=100, discount=1, seed=1000).lengths.mean()
            for run in runs
        ]
        online = [run.curves()["episode_length"][-1] for run in runs]
        rows.append(
            [name, discount, *(", ".join(f"{x:.0f}" for x in xs) for xs in (played, online))]
        )
    return table(["Environment", "Discount", "Playing greedily", "While exploring"], rows)


def main():
    publish(
        "approximation",
        "Tile-coded SARSA on the compiled mountain car, in million steps a second, beside the same "
        "algorithm in plain NumPy.",
        beside_numpy(),
        other_methods(),
        f"Steps an episode after {STEPS:,} steps of `Sarsa(features=Tiles(), trace_decay=0.9)`, "
        "for each seed: over 100 fresh episodes, and over the last tenth of learning. Fewer is "
        "better, except in CartPole, where 500 is the most; its unbounded speeds were given the "
        "range −3 to 3.",
        on_gymnasium(),
        packages=["gymnasium"],
    )


if __name__ == "__main__":
    main()
