"""
Figure 2.2: ε-greedy on ten arms
================================

Each seed draws a new bandit, and the learners average each arm's payments. The book has 2,000
seeds.
"""

import matplotlib.pyplot as plt

import mdpkit as mk

learners = mk.vary(mk.QLearning(step_size=mk.ByVisits()), epsilon=[0, 0.01, 0.1])
options = {"steps": 1000, "seeds": 300, "record_every": 10, "metrics": "optimal_action"}
study = mk.compare(lambda seed: mk.problems.bandit(seed=seed), learners, **options)

figure, (top, bottom) = plt.subplots(2, sharex=True, figsize=(8, 5.5), layout="constrained")
mk.plot.curves(study, "average_reward", ax=top).label_outer()
mk.plot.curves(study, "optimal_action", ax=bottom, key=False).set_ylim(0, 1)

# %%
# The greedy learner settles for a reward of about 1, and for the best arm in about a third of the
# bandits. With ε = 0.1 it is found soonest. With ε = 0.01 it is found slowly, and still gaining.

plt.show()
