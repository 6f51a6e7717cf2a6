"""
(b) The aim is always the optimal policy
========================================

The myth: the one purpose of reinforcement learning is to find an optimal policy.

The shortest way past a cliff runs along its edge. Suppose that one step in ten must be random, as
it is for an agent that never stops exploring. We ask two other questions: what is the best that
such an agent can do, and what is a given policy worth?
"""

import matplotlib.pyplot as plt

import mdpkit as mk

cliff, epsilon = mk.problems.cliff(), 0.1
start = cliff.state_at(3, 0)
policies = {
    "optimal, softened": mk.solve(cliff).policy.softened(epsilon),
    "best ε-soft": mk.policy_iteration(cliff, epsilon_soft=epsilon).policy,
}
exact = {name: mk.evaluate(cliff, policy).start_value for name, policy in policies.items()}

# Control: Q-learning seeks the optimal policy, and SARSA the best one that explores.
explore = mk.EpsilonGreedy(epsilon)
learners = {"Q-learning": mk.QLearning(explore=explore), "SARSA": mk.Sarsa(explore=explore)}
study = mk.compare(cliff, learners, episodes=3000, seeds=30, record_every=1000)
print(study)

# Prediction: TD improves nothing, and only learns what a policy earns.
predicted = {}
for name, policy in policies.items():
    predictor = mk.TD(policy, step_size=mk.Linear(0.05, 0))
    runs = (mk.learn(cliff, predictor, episodes=10_000, seed=seed) for seed in range(30))
    predicted[name] = [run.value(start) for run in runs]
    mean, low, high = mk.mean_interval(predicted[name])
    print(f"{name}: worth {exact[name]:.1f}; TD says {mean:.1f} ({low:.1f} to {high:.1f})")

figure, axes = plt.subplots(2, sharex=True, figsize=(7, 4.2), layout="constrained")
mk.plot.means(study, "episode_reward", ax=axes[0], title="Earned in the last 1,000 episodes")
mk.plot.means(predicted, "value", ax=axes[1], title="Predicted by TD")
for ax in axes:
    for value in exact.values():
        ax.axvline(value, color="gray", linestyle=":")
figure.supxlabel("The dotted lines are the exact values of the two policies.", fontsize=9)

# %%
# Verdict
# -------
# **False.** Q-learning finds an optimal policy, and for that reason keeps falling off the cliff.
# (It need not be on the dotted line, because optimal policies differ in how they return from a
# random step.) SARSA settles for a longer path, pays less than half as much, and comes close to the
# best ε-soft policy. TD optimises nothing, and tells us what each policy is worth to within 5%.
#
# **Where it holds:** if exploring can stop once learning is over, the optimal policy is the one to
# have. Followed greedily, Q-learning's policy has no loss. SARSA's takes a detour.

plt.show()
