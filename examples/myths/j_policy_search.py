"""
(j) Approximate values fail, so search for a policy
===================================================

The myth: approximating values does not work, and searching for a policy directly is the way out.

Both kinds of learner get the same features and the same number of steps on the mountain car. First
the features are fine tiles, and then only four cells: which half of the track the car is on, and
which way it moves. SARSA learns only values. REINFORCE and the cross-entropy method search for a
policy by what whole episodes paid. The actor-critic changes its policy by a critic's approximate
values. Each gets three settings, and we compare the episodes of the last quarter of each run.
"""

import matplotlib.pyplot as plt

import mdpkit as mk


def study_with(features):
    learners = {
        "SARSA": mk.vary(mk.Sarsa(features=features), step_size=[0.03, 0.1, 0.3]),
        "actor-critic": mk.vary(mk.ActorCritic(features=features), step_size=[0.03, 0.1, 0.3]),
        "REINFORCE": mk.vary(mk.Reinforce(features=features), step_size=[1e-5, 5e-5, 2e-4]),
        "cross-entropy": mk.vary(mk.CrossEntropy(features=features), noise=[0.003, 0.03, 0.3]),
    }
    budget = {"steps": 400_000, "max_steps": 1000, "seeds": 6, "record_every": 100_000}
    return mk.compare(mk.problems.mountain_car(), learners, **budget)


fine, coarse = study_with(mk.Tiles()), study_with(mk.Aggregation(2))

figure, axes = plt.subplots(1, 2, sharex=True, sharey=True, figsize=(10, 4.5), layout="constrained")
for ax, name, study in zip(axes, ("Fine tiles", "Four cells"), (fine, coarse), strict=True):
    mk.plot.means(study, "episode_length", ax=ax, title=name).label_outer()
    for learner, mean in study.summary("episode_length").groupby("learner")["mean"].min().items():
        print(f"{name}: {learner} at its best takes {mean:.0f} steps to the top.")

# %%
# Verdict
# -------
# **Half true.** Approximate values work: on tiles, SARSA is far ahead of both searches that go by
# whole episodes. But the winner is the actor-critic, which searches for a policy *with* approximate
# values.
#
# **Where it holds:** a good policy can be far simpler than its values. Four cells are enough to say
# "push the way that you are moving", but not how far off the top is. There the cross-entropy method
# does about as well as SARSA did on tiles, and the two that lean on values mostly fail.

plt.show()
