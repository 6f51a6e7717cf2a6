"""
(d) Learners have no model
==========================

The myth: reinforcement learning does without a model of the world.

Dyna-Q is Q-learning that also records what each action led to, and after each real step learns from
ten imagined ones. We try it on a grid where moves slip, with a model that counts the outcomes and
with one that takes the latest outcome to be certain. Each learner gets the same six step sizes.
"""

import matplotlib.pyplot as plt

import mdpkit as mk

learners = {
    "no model": mk.QLearning(),
    "model of the chances": mk.DynaQ(planning_steps=10),
    "model without chance": mk.DynaQ(planning_steps=10, forgets=True),
}
step_sizes = [0.001, 0.003, 0.01, 0.03, 0.1, 0.3]
grids = {name: mk.vary(learner, step_size=step_sizes) for name, learner in learners.items()}
options = {"steps": 20_000, "seeds": 50, "record_every": 10_000, "metrics": "loss"}
study = mk.compare(mk.problems.mystery_grid(seed=0), grids, **options)

figure, ax = plt.subplots(figsize=(7, 4), layout="constrained")
for name, rows in study.summary("loss").groupby("learner", sort=False):
    ax.errorbar(rows.step_size, rows["mean"], rows.high - rows["mean"], marker=".", label=name)
    print(f"{name}: a loss of {rows['mean'].min():.2f} at its best step size")
ax.set(xscale="log", xlabel="step size", ylabel="loss after 20,000 steps", ylim=(0, None))
ax.legend(frameon=False)

# %%
# Verdict
# -------
# **False.** A learner needs no model to be *given*, but it can build one. With each at its best
# step size, a model of the chances gives a better policy after 10,000 steps than Q-learning has
# after 20,000. Even the model without chance beats Q-learning, since small steps average its
# changing outcomes.
#
# **Where it holds:** a model that assumes something untrue is less forgiving. At the step sizes
# that suit Q-learning, the one without chance ends with more loss than no model at all.

plt.show()
