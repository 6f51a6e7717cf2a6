"""
(e) Values live in a table
==========================

The myth: reinforcement learning keeps one entry for each state, and looks it up.

The mountain car's state is two real numbers, so it almost never recurs. A table has to cut the
plane into cells, which are either coarse or many. Tile coding adds up eight coarse grids, each
shifted a little, so that a lesson spreads to nearby states and fine distinctions remain possible.
SARSA gets the same five step sizes with each.
"""

import matplotlib.pyplot as plt

import mdpkit as mk

features = {f"table of {n} × {n} cells": mk.Aggregation(n) for n in (8, 16, 64)}
features["8 tilings of 8 × 8"] = mk.Tiles(tilings=8, tiles=8)

# Every step costs 1, so values that start at 0 are hopeful enough to explore.
learners = {name: mk.Sarsa(features=x, explore=mk.EpsilonGreedy(0)) for name, x in features.items()}
grids = {name: mk.vary(x, step_size=[0.01, 0.03, 0.1, 0.3, 1]) for name, x in learners.items()}
car = mk.problems.mountain_car()
study = mk.compare(car, grids, episodes=500, max_steps=1000, seeds=6, record_every=100)

figure, ax = plt.subplots(figsize=(8.5, 4), layout="constrained")
for name, rows in study.summary("episode_length").groupby("learner", sort=False):
    ax.errorbar(rows.step_size, rows["mean"], rows.high - rows["mean"], marker=".", label=name)
    print(f"{name}: {rows['mean'].min():.0f} steps at its best step size")
ax.set(xscale="log", xlabel="step size", ylabel="steps to the top, episodes 401 to 500")
ax.set_ylim(0, 1100)
figure.legend(loc="outside right upper", frameon=False)

# %%
# Verdict
# -------
# **False.** The same update rule runs on a weighted sum of features. With each at its best step
# size, tiles reach the top in less than three quarters of the steps that the best table needs.
#
# **Where it holds:** with only two coordinates, a table does learn. Even the coarsest, which
# confuses states, gets up in under 300 steps once its step size is small enough to average them.

plt.show()
