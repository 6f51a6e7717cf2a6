"""
A policy from a thin log
========================

What 200 weeks of records can say about a machine, and what they cannot.

A machine is good, worn or broken. Running a worn one is cheap until it breaks down. We know the
true model here, so that we can check what is said of it. The operator acts at random.
"""

import matplotlib.pyplot as plt
import numpy as np

import mdpkit as mk

rows = [
    ("good", "run", "good", 0.8, 0),
    ("good", "run", "worn", 0.2, 0),
    ("worn", "run", "worn", 0.9, 1),
    ("worn", "run", "broken", 0.1, 1),
    ("worn", "service", "good", 0.9, 6),
    ("worn", "service", "worn", 0.1, 6),
    ("broken", "replace", "good", 1, 40),
]
truth = mk.MDP.from_rows(rows, discount=0.95, minimize=True, start="good")
least_cost = mk.solve(truth).start_value


def estimated(weeks, seed):
    rng, state, log = np.random.default_rng(seed), "good", []
    for _ in range(weeks):
        action = str(rng.choice(truth.actions(state)))
        outcomes = truth.outcomes(state, action)
        ahead, _, cost = outcomes[rng.choice(len(outcomes), p=[p for _, p, _ in outcomes])]
        log.append((state, action, cost, ahead))
        state = ahead
    return mk.estimate(log, discount=0.95, minimize=True, start="good", never_left="unknown")


machine = estimated(200, seed=1)
print(mk.solve(machine))
print(f"The true least cost is {least_cost:.1f}.")

# %%
# The error bound is tiny, and beside the point. The intervals say how little is known.
#
# Other logs of the same machine
# ------------------------------
# Each log gives another estimate. The intervals are wide enough to hold the truth nearly always.

solutions = sorted(
    (mk.solve(estimated(200, seed)) for seed in range(20)), key=lambda x: x.start_value
)
limits = np.array([solution.interval() for solution in solutions])
ax = plt.figure(figsize=(6.4, 3.6), layout="constrained").add_subplot()
ax.vlines(range(1, 21), *limits.T, color="#56B4E9", lw=3, label="95% interval")
ax.plot(range(1, 21), [x.start_value for x in solutions], "o", color="#0072B2", label="estimate")
ax.axhline(least_cost, color="black", lw=1, label="truth")
ax.set(xlabel="logs, in order of their estimates", ylabel="least cost", xticks=[1, 5, 10, 15, 20])
ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False)

# %%
# Is the advice sure?
# -------------------
# The cost can be in doubt while the best action is not. The value of perfect information is the
# most that a longer log could save.

doubts = mk.sensitivity(machine)
print(doubts)
mk.plot.chances(doubts)

# %%
# A guarantee
# -----------
# The robust cost is one that the policy will not exceed, with 95% confidence. It must allow for
# everything that the log cannot rule out, so it takes a long log to bring it near the truth.

guarantees = {}
for weeks in 200, 2_000, 10_000:
    guarantees[weeks] = mk.solve_robust(estimated(weeks, seed=1), confidence=0.95).start_value
    print(f"After {weeks:6,} weeks, the cost is at most {guarantees[weeks]:.1f}.")
plt.show()
