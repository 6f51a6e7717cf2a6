"""
Figure 8.4: the way is blocked
==============================

After 1,000 steps the gap in the wall closes, and another opens far to the left.
"""

import matplotlib.pyplot as plt
import numpy as np

import mdpkit as mk

before, after = mk.problems.blocking_maze(), mk.problems.blocking_maze(changed=True)
book = {"step_size": 1.0, "planning_steps": 50, "forgets": True}
learners = {"Dyna-Q+": mk.DynaQPlus(bonus=1e-3, **book), "Dyna-Q": mk.DynaQ(**book)}

figure, ax = plt.subplots(figsize=(7, 4), layout="constrained")
goals = {}
for name, learner in learners.items():
    runs = [mk.learn(before, learner, steps=1000, seed=s, record_every=100) for s in range(30)]
    curves = [run.resume(steps=2000, env=after).curves() for run in runs]
    goals[name] = np.array([curve["accumulated_reward"] for curve in curves])
    ax.plot(curves[0]["step"], goals[name].mean(0), label=name)
ax.axvline(1000, color="gray", linestyle=":")
ax.set(xlabel="step", ylabel="times that the goal was reached", xlim=(0, None))
ax.legend(frameon=False)

# %%
# Both stall when the gap moves. Dyna-Q+, which earns a bonus for what it has not tried for long,
# finds the new way sooner.

plt.show()
