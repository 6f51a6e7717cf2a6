"""
(a) It is all Q-learning
========================

The myth: reinforcement learning is another name for temporal differences and Q-learning.

Three learners play blackjack. Q-learning builds each estimate on the next one. Monte Carlo control
only averages what whole hands paid. REINFORCE without a baseline uses no values at all: it makes
the actions of a winning hand more likely.
"""

import matplotlib.pyplot as plt

import mdpkit as mk

game = mk.problems.blackjack()
learners = {
    "Q-learning": mk.QLearning(step_size=mk.ByVisits()),
    "Monte Carlo": mk.MonteCarlo(step_size=mk.ByVisits()),
    "REINFORCE": mk.Reinforce(step_size=0.1, baseline=False),
}
study = mk.compare(game, learners, episodes=200_000, seeds=20, record_every=20_000)
mk.plot.curves(study, "loss", title="Blackjack: stakes lost per hand, beyond the best play")

random_loss = mk.policy_loss(game, mk.Policy.uniform(game)).start_value
print(study)
print(f"Random play has a loss of {random_loss:.3f}.")

# %%
# Verdict
# -------
# **False.** With no temporal differences, and even with no values, a learner removes over 95% of
# the loss of random play. Reinforcement learning is a problem, and TD is one way to solve it.
#
# **Where it holds:** it is a good way. Q-learning ends with the least loss of the three.

plt.show()
