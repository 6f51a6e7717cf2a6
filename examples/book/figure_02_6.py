"""
Figure 2.6: four ways to explore
================================

Each point is the mean reward over the first 1,000 pulls, at one setting. The book has 2,000 seeds.
"""

import matplotlib.pyplot as plt
import numpy as np

import mdpkit as mk

mean, greedy = mk.ByVisits(), mk.EpsilonGreedy(0)
methods = {
    "ε-greedy (ε)": (lambda x: mk.QLearning(step_size=mean, explore=mk.EpsilonGreedy(x)), -7, -2),
    "gradient bandit (α)": (lambda x: mk.GradientBandit(step_size=x), -5, 2),
    "UCB (c)": (lambda x: mk.QLearning(step_size=mean, explore=mk.CountBonus(x)), -4, 2),
    "optimistic start (Q₀)": (lambda x: mk.QLearning(explore=greedy, initial=x), -2, 2),
}
grids = {name: mk.vary(f, x=2.0 ** np.arange(a, b + 1)) for name, (f, a, b) in methods.items()}
study = mk.compare(mk.problems.bandit, grids, steps=1000, seeds=100, record_every=1000, model=False)
rewards = study.summary("average_reward")

figure, ax = plt.subplots(figsize=(7.5, 4), layout="constrained")
for name, rows in rewards.groupby("learner", sort=False):
    ax.plot(rows["x"], rows["mean"], ".-", label=name)
ax.set_xscale("log", base=2)
ax.set(xlabel="setting", ylabel="average reward")
ax.legend(frameon=False)

# %%
# Each method does best at a middling setting. At its best, UCB is ahead and ε-greedy behind.

plt.show()
