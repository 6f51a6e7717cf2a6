"""
(c) Learning starts from nothing
================================

The myth: a learner begins as a blank slate, and cannot use what we already know.

A slippery maze pays 1 at its goal and nothing before. Q-learning gets one of three hints: shaping
by the distance to the goal, which ignores the walls; first values from a model that ignores the
slipping; or shaping that points the wrong way. Each gets the same four step sizes.
"""

import matplotlib.pyplot as plt

import mdpkit as mk

maze = mk.problems.dyna_maze(slip=0.2)
goal_row, goal_column = maze.cell(maze.terminal_states[0])


def nearness(state):
    row, column = maze.cell(state)
    return maze.discount ** (abs(row - goal_row) + abs(column - goal_column))


learners = {
    "no hint": mk.QLearning(),
    "shaped by distance": mk.QLearning(potential=nearness),
    "from a rough model": mk.QLearning(initial=mk.solve(mk.problems.dyna_maze(slip=0))),
    "shaped the wrong way": mk.QLearning(potential=lambda state: -nearness(state)),
}
grids = {name: mk.vary(x, step_size=[0.03, 0.1, 0.3, 0.6]) for name, x in learners.items()}
options = {"steps": 10_000, "seeds": 50, "record_every": 2500, "metrics": "loss"}
study = mk.compare(maze, grids, **options)
early, final = study.summary("accumulated_reward", at=2500), study.summary("loss")

figure, axes = plt.subplots(1, 2, figsize=(10, 3.6), layout="constrained")
for ax, frame in zip(axes, (early, final), strict=True):
    for name, rows in frame.groupby("learner", sort=False):
        ax.errorbar(rows.step_size, rows["mean"], rows.high - rows["mean"], marker=".", label=name)
axes[0].set(xlabel="step size", ylabel="goals in the first 2,500 steps")
axes[1].set(xlabel="step size", ylabel="loss after 10,000 steps")
figure.legend(*axes[0].get_legend_handles_labels(), loc="outside right upper", frameon=False)

# %%
# Verdict
# -------
# **False.** Knowledge can go in as first values or as shaping. At every step size, either sensible
# hint reaches the goal over twice as often at first. With each learner at its best step size, they
# also end with less loss than the blank slate.
#
# **Where it holds:** what is untrue in a hint has to be unlearned. With a step size of 0.1 or less,
# both sensible hints end with a *worse* policy than no hint, and the wrong hint is far worse at
# all of them. Shaping leaves the optimal policy as it is, but not the time needed to find it.

plt.show()
