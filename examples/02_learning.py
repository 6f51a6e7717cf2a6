"""
Learning on an unknown grid
===========================

Q-learning finds its way through a 5×5 world whose rules it cannot see. What helps it learn sooner?

The agent can only act and observe. Some of its moves slip, and some cells throw it far away. We
keep the true model to one side, for scoring.
"""

import matplotlib.pyplot as plt

import mdpkit as mk

env = mk.problems.mystery_grid(seed=0)
optimum = mk.solve(env.reveal())

# %%
# One run
# -------
# Q starts at 0.1, a small hope that makes untried actions attractive. The step size is α = 0.1, and
# the chance of a random action falls in a straight line from ε₀ = 0.2 to 0.

learner = mk.QLearning(step_size=0.1, explore=mk.EpsilonGreedy(mk.Linear(0.2, 0.0)), initial=0.1)
run = mk.learn(env, learner, steps=20_000, seed=0, record_every=500)

# %%
# Every 500 steps there is a snapshot: on the left its values and greedy actions, and on the right
# its last 12 steps.

mk.plot.animate(run, "mystery_learning.html", limits=(-5, 15))

# %%
# The average reward rises as the agent finds a loop that pays, and as it explores less.

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.2), layout="constrained")
mk.plot.curves(run, "average_reward", ax=left, title="Per step, over the last 500")
mk.plot.curves(run, "accumulated_reward", ax=right, title="In all")
first, last = run.snapshots[0], run.snapshots[-1]
print(f"Average reward: {first.average_reward:.2f} at first, {last.average_reward:.2f} at the end")

# %%
# Q-learning is accurate where it goes often. Away from its favourite loop, most values are too low.

# sphinx_gallery_thumbnail_number = 2
figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4.6), layout="constrained")
mk.plot.values(run, ax=left, limits=(-5, 15), colorbar=False, title="Learned")
mk.plot.values(optimum, ax=right, limits=(-5, 15), title="True")
right_states = [s for s in run.states if run.action(s) in optimum.optimal_actions(s)]
print(f"The learned action is optimal in {len(right_states)} of {len(run.states)} states.")

# %%
# Choosing ε₀ and α
# -----------------
# One run proves little, so each pair of settings gets 50 seeds. The *loss* is exact: the optimal
# value less the true value of the learned policy, averaged over the starting states.
#
# The two maps disagree. More exploration gives a better final policy, but costs reward on the way.

tried = mk.vary(learner, step_size=[0.02, 0.05, 0.1, 0.2, 0.5], epsilon=[0, 0.1, 0.2, 0.5, 1])
budget = {"steps": 20_000, "seeds": 50, "metrics": "loss"}
sweep = mk.compare(env, {"Q-learning": tried}, record_every=20_000, **budget)

figure, axes = plt.subplots(1, 2, figsize=(10, 3.8), layout="constrained")
for metric, ax in zip(("loss", "accumulated_reward"), axes, strict=True):
    mk.plot.heatmap(sweep, metric, ax=ax).set(xlabel="step size α", ylabel="first ε")
losses, rewards = sweep.summary("loss"), sweep.summary("accumulated_reward")
wisest, richest = losses.loc[losses["mean"].idxmin()], rewards.loc[rewards["mean"].idxmax()]
print(f"Least loss:  α = {wisest.step_size}, ε₀ = {wisest.epsilon} ({wisest['mean']:.2f})")
print(f"Most reward: α = {richest.step_size}, ε₀ = {richest.epsilon} ({richest['mean']:,.0f})")

# %%
# Learning in fewer steps
# -----------------------
# One-step Q-learning uses each experience once, for one pair. Three extensions get more from it:
#
# - **Eligibility traces** pass each error back along the steps that led to it.
# - **Dyna-Q** builds a model from what it has seen, and replays it between steps.
# - **Prioritized sweeping** spends that effort where values have just changed, and heads for what
#   it has tried least.
#
# Here traces make little difference. The two that build a model need a fraction of the steps.

settings = {"step_size": 0.1, "explore": learner.explore, "initial": 0.1}
learners = {
    "Q-learning": learner,
    "with traces": mk.QLearning(**settings, trace_decay=0.7),
    "Dyna-Q": mk.DynaQ(**settings),
    "prioritized sweeping": mk.PrioritizedSweeping(),
}
study = mk.compare(env, learners, record_every=500, **budget)
mk.plot.curves(study, "loss", title="Loss of the greedy policy, over 50 seeds")

curves = study.curves("loss")
target = curves[curves.learner == "Q-learning"]["mean"].iloc[-1]
needed = curves[curves["mean"] <= target].groupby("learner")["step"].min()
print(f"Q-learning ends with a mean loss of {target:.2f}. Steps to get as low:")
for name in learners:
    print(f"  {name:22}{f'{needed[name]:,}' if name in needed else 'not reached':>12}")
plt.show()
