"""
(g) It is slow
==============

The myth: reinforcement learning takes too long to be of use.

Time can be counted in steps of experience or in seconds of computing. We measure both, until a car
on a small racetrack has a policy that costs at most 10% more than the best.
"""

import time

import matplotlib.pyplot as plt
import numpy as np

import mdpkit as mk

TRACK = """\
@@@@@@@@@@
s........@
s........@
@@@@@@...@
@@@@@@...@
f........@
f........@
@@@@@@@@@@"""
track = mk.problems.racetrack(TRACK, discount=0.99)
good_enough = 1.1 * mk.solve(track).start_value
learners = {
    "Q-learning": mk.QLearning(step_size=0.3),
    "Dyna-Q": mk.DynaQ(step_size=0.3),
    "prioritized sweeping": mk.PrioritizedSweeping(),
}


def effort(learner, seed):
    """Return the steps to a good policy, and the seconds that they take without the checking."""
    run = mk.learn(track, learner, steps=5000, seed=seed, record_every=100_000)
    while mk.evaluate(track, run.policy).start_value > good_enough:
        run = run.resume(steps=run.step // 10)
    began = time.process_time()
    mk.learn(track, learner, steps=run.step, seed=seed, record_every=100_000)
    return run.step, time.process_time() - began


steps, seconds = {}, {}
print(track)
for name, learner in learners.items():
    steps[name], seconds[name] = np.transpose([effort(learner, seed) for seed in range(10)])
    count, taken = steps[name].mean(), seconds[name].mean()
    print(
        f"{name:21}{count:8,.0f} steps in {taken:.3f} s; at a step a second, {count / 3600:.0f} h"
    )

figure, (left, right) = plt.subplots(1, 2, sharey=True, figsize=(9, 2.6), layout="constrained")
mk.plot.means(steps, "steps", ax=left, title="Experience").set_xlim(left=0)
mk.plot.means(seconds, "seconds", ax=right, title="Computing").set_xlim(left=0)
print(f"Fewest steps: {min(steps, key=lambda name: steps[name].mean())}.")
print(f"Fewest seconds on this machine: {min(seconds, key=lambda name: seconds[name].mean())}.")

# %%
# Verdict
# -------
# **It depends on what a step costs.** In a simulator, the wait is the seconds above. Where steps
# are dear, computing can stand in for them: the two learners that build a model need less than half
# of Q-learning's experience.
#
# **Where it holds:** in the real world. Each of these learners needs over 10,000 moves to master a
# race that takes about nine.

plt.show()
