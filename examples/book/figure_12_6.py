"""
Figure 12.6: TD(λ) on a random walk
===================================

Accumulating traces on the walk of figure 7.2. This is the book's left panel; it has 100 seeds.
"""

import matplotlib.pyplot as plt
import numpy as np

import mdpkit as mk

step_sizes = np.array([0, 1, 2, 4, 6, 8, 12, 16, 20]) / 20
grid = mk.vary(mk.TD(), trace_decay=[0, 0.4, 0.8, 0.9, 0.95, 0.975], step_size=step_sizes)
options = {"episodes": 10, "seeds": 30, "record_every": 1}
frame = mk.compare(mk.problems.random_walk(), grid, **options).to_frame()
errors = frame.groupby(["step_size", "trace_decay"])["value_error"].mean().unstack()

figure, ax = plt.subplots(figsize=(7.5, 4.2), layout="constrained")
errors.clip(upper=1).plot(ax=ax, marker=".", xlim=(0, 1), ylim=(0.2, 0.55))
ax.set(xlabel="step size α", ylabel="RMS error over the first 10 episodes")
ax.legend(title="λ", loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)

# %%
# A middling λ does best. With a large λ and a large α the values diverge. The study records those
# runs as diverged and goes on, and their curves leave the picture.

plt.show()
