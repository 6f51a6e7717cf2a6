"""Each learner's exact loss at its defaults, on eight tasks.

Run it as ``python -m benchmarks.defaults``.
"""

import gymnasium
import numpy as np

import mdpkit as mk
from benchmarks.harness import publish, table

SEEDS, MAX_STEPS = range(1000, 1009), 1000
LEARNERS = [
    *(mk.QLearning(), mk.Sarsa(), mk.ExpectedSarsa(), mk.DoubleQLearning(), mk.NStepSarsa()),
    *(mk.TrueOnlineSarsa(), mk.MonteCarlo(), mk.DynaQ(), mk.DynaQPlus(), mk.PrioritizedSweeping()),
    *(mk.PosteriorSampling(), mk.UCRL2(), mk.ActorCritic(), mk.Reinforce(), mk.CrossEntropy()),
]


def tasks():
    problems = mk.problems
    return {
        "lake": mk.from_gymnasium(gymnasium.make("FrozenLake-v1"), discount=0.99),
        "cliff": problems.cliff(),
        "maze": problems.dyna_maze(),
        "windy": problems.windy_grid(),
        "blackjack": problems.blackjack(),
        "beams": problems.beam_grid(slip=0.3),
        "mystery": problems.mystery_grid(seed=5000).reveal(),
        "river": problems.river_swim(),
    }


def steps_for(learner):
    """Those that learn a model get less experience, and make more of each step."""
    return 100_000 if learner.needs_table else 1_000_000


def loss(mdp, learner):
    """Return a learner's median loss, as a share of the optimal value's size."""
    steps, best = steps_for(learner), mk.solve(mdp)
    options = {"max_steps": mdp.time_limit or MAX_STEPS, "record_every": steps, "metrics": "loss"}
    study = mk.compare(mdp, learner, steps=steps, seeds=SEEDS, **options)
    size = abs(best.values.mean() if mdp.start is None else best.start_value)
    return np.median(study.columns["loss"]) / size


def main():
    columns = tasks()
    rows = [
        [f"`{type(learner).__name__}`", f"{steps_for(learner):,}"]
        + [f"{100 * loss(mdp, learner):.0f}".replace("inf", "∞") for mdp in columns.values()]
        for learner in LEARNERS
    ]
    publish(
        "defaults",
        "The exact loss at the default settings, in percent of the size of "
        f"the optimal value: medians over {len(SEEDS)} seeds that played no part in choosing the "
        f"defaults. Episodes are cut short after {MAX_STEPS:,} steps, or 100 on the lake. "
        "∞ is a policy that never finishes.",
        table(["Learner", "Steps", *columns], rows),
    )


if __name__ == "__main__":
    main()
