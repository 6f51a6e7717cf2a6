"""
Figure 7.2: n-step TD on a random walk
======================================

How far should an estimate look ahead? The walk has 19 states. The book has 100 seeds.
"""

import matplotlib.pyplot as plt
import numpy as np

import mdpkit as mk

step_sizes = np.array([0, 1, 2, 4, 6, 8, 12, 16, 20]) / 20
grid = mk.vary(mk.NStepTD(), n=[1, 2, 4, 8, 16, 64], step_size=step_sizes)
options = {"episodes": 10, "seeds": 30, "record_every": 1}
frame = mk.compare(mk.problems.random_walk(), grid, **options).to_frame()
errors = frame.groupby(["step_size", "n"])["value_error"].mean().unstack()

figure, ax = plt.subplots(figsize=(7.5, 4.2), layout="constrained")
errors.clip(upper=1).plot(ax=ax, marker=".", xlim=(0, 1), ylim=(0.2, 0.55))
ax.set(xlabel="step size α", ylabel="RMS error over the first 10 episodes")
ax.legend(title="n", loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)

# %%
# A middling n does best: better than one step, and better than nearly whole episodes. The longer
# the look ahead, the smaller the step size that it can bear.

plt.show()
