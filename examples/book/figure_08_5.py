"""
Figure 8.5: a shortcut opens
============================

After 3,000 steps a second gap opens in the wall, and the way is 10 steps long instead of 16.
"""

import matplotlib.pyplot as plt
import numpy as np

import mdpkit as mk

before, after = mk.problems.shortcut_maze(), mk.problems.shortcut_maze(changed=True)
book = {"step_size": 1.0, "planning_steps": 50, "forgets": True}
learners = {"Dyna-Q+": mk.DynaQPlus(bonus=1e-3, **book), "Dyna-Q": mk.DynaQ(**book)}

figure, ax = plt.subplots(figsize=(7, 4), layout="constrained")
goals = {}
for name, learner in learners.items():
    runs = [mk.learn(before, learner, steps=3000, seed=s, record_every=100) for s in range(30)]
    curves = [run.resume(steps=3000, env=after).curves() for run in runs]
    goals[name] = np.array([curve["accumulated_reward"] for curve in curves])
    ax.plot(curves[0]["step"], goals[name].mean(0), label=name)
ax.axvline(3000, color="gray", linestyle=":")
ax.set(xlabel="step", ylabel="times that the goal was reached", xlim=(0, None))
ax.legend(frameon=False)

# %%
# Dyna-Q+ finds the shortcut, and its curve steepens. Dyna-Q's model says that there is none, so it
# hardly ever looks.

plt.show()
