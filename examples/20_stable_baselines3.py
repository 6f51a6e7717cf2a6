"""
Deep agents, scored exactly
===========================

How much does a trained agent leave on the table? Test episodes give a noisy answer, and none about
the best that could be done. Where the model is known, both are exact.

This page trains Stable-Baselines3's DQN and PPO, at their defaults, on the slippery 4×4 grid. That
library is no dependency of mdpkit, so the site does not run the page. Install
``stable-baselines3`` to run it, which takes a few minutes. What it printed is in
:ref:`the Gymnasium page <deep-agents>`.
"""

import numpy as np
from stable_baselines3 import DQN, PPO

import mdpkit as mk

grid = mk.problems.beam_grid(slip=0.3)
STEPS, SEEDS, MAX_STEPS = 20_480, range(5), 100


def exact_loss(kind, seed):
    env = mk.to_gymnasium(grid, max_steps=MAX_STEPS)
    agent = kind("MlpPolicy", env, gamma=grid.discount, seed=seed).learn(STEPS)
    policy = env.unwrapped.policy(lambda seen: agent.predict(seen, deterministic=True)[0])
    return mk.policy_loss(grid, policy).values.mean()


losses = {kind.__name__: [exact_loss(kind, seed) for seed in SEEDS] for kind in (DQN, PPO)}

# %%
# Two tabular learners get the same experience. ``compare`` scores them by the same loss: the
# optimal value less the policy's, averaged over the states.

tabular = [mk.QLearning(), mk.PrioritizedSweeping()]
study = mk.compare(grid, tabular, steps=STEPS, seeds=SEEDS, max_steps=MAX_STEPS)
losses |= zip(study.learners, study.columns["loss"][..., -1], strict=True)

print(f"The optimal value is {mk.solve(grid).values.mean():.2f}. Losses, by seed:")
for name, own in losses.items():
    print(f"{name:20} median {np.median(own):.2f}  ", *(f"{loss:.2f}" for loss in own))
