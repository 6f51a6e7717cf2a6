"""
The gambler's problem
=====================

Why does the best policy stake everything at 50, but next to nothing at 51?

A gambler stakes whole dollars on a coin that comes up heads with probability p, until reaching 100
or losing everything (Sutton and Barto, example 4.3). A state's value is the chance of reaching 100.
"""

import matplotlib.pyplot as plt
import numpy as np

import mdpkit as mk

# %%
# Three coins
# -----------
# On the left, value iteration's sweeps close in on the optimal values. On the right is *every*
# optimal stake. Against an unfair coin the gambler should flip as seldom as possible. With the odds
# in favour, the smallest stake is best, since it lets the law of large numbers work.

solutions = {}
for p in (0.25, 0.4, 0.55):
    game = mk.problems.gambler(p)
    solutions[p] = mk.solve(game)
    watched = mk.value_iteration(game, in_place=True, threshold=1e-9, history=True)
    print(f"p = {p}: {watched.iterations} sweeps; from 50, win {solutions[p].value(50):.6f}")

    figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.4), layout="constrained")
    mk.plot.sweeps(watched, ax=left, title=f"Values, p = {p}")
    mk.plot.policy(solutions[p], ax=right, title=f"All optimal stakes, p = {p}")
    left.set(xlabel="capital", ylabel="chance of winning")
    right.set(xlabel="capital", ylabel="stake", ylim=(-1, 52))

# %%
# The book's policy
# -----------------
# Figure 4.3 of the book breaks each tie in favour of the smallest stake.

game = solutions[0.4].mdp
timid = mk.Policy(game, lambda capital: min(solutions[0.4].optimal_actions(capital)))
ax = mk.plot.policy(timid, title="The smallest optimal stake, p = 0.4")
ax.set(xlabel="capital", ylabel="stake")

# %%
# Why 50 stakes everything, and 51 need not
# -----------------------------------------
# Each flip of an unfair coin loses money on average. From 50, one flip can settle the game, and any
# smaller stake needs more flips. So staking everything is the only best action.
#
# From 51, a stake of 1 is a free shot: a loss leaves 50, where that one flip is still on offer, and
# a win leads to a stake of 48. Or the gambler can stake 49 at once, and after a loss try to double
# the 2 that are left. Both ways win with chance p, and go on with 4 dollars with chance p(1 − p),
# so they tie exactly. The jagged policy in the book is one way to break such ties. The bold policy,
# the outer triangle, is another.

best = solutions[0.4]
figure, axes = plt.subplots(1, 2, figsize=(10, 3.2), sharey=True, layout="constrained")
for capital, ax in zip((50, 51), axes, strict=True):
    q, stakes = best.q(capital), best.optimal_actions(capital)
    runner_up = max(chance for stake, chance in q.items() if stake not in stakes)
    print(f"At {capital}, stakes {stakes} win {best.value(capital):.6f}; the next, {runner_up:.6f}")
    ax.plot(q.keys(), q.values(), ".-", color="#0072B2")
    ax.plot(stakes, [q[stake] for stake in stakes], "o", color="#D55E00")
    ax.set(title=f"Capital {capital}, p = 0.4", xlabel="first stake")
    ax.spines[["top", "right"]].set_visible(False)
axes[0].set_ylabel("chance of winning")

# %%
# As the threshold goes to 0
# --------------------------
# Stop sweeping once no value changes by θ, then take the first stake with the largest Q. The values
# are stable: their error shrinks with θ, although for p = 0.55 it is many times θ.
#
# That naive policy is not stable. Where stakes tie, what is left of the error picks the winner, and
# in the end rounding does. For an unfair coin it keeps changing long after it has become optimal.

thresholds = (1e-2, 1e-4, 1e-6, 1e-9, 1e-12, 1e-15)
naive, errors, changes, wrong = {}, {}, {}, {}
print("   p       θ  sweeps  value error  stakes changed  not optimal")
for p, best in solutions.items():
    capitals, before = range(1, 100), {}
    for theta in thresholds:
        result = mk.value_iteration(best.mdp, in_place=True, threshold=theta)
        stakes = naive[p, theta] = {s: max(q := result.q(s), key=q.get) for s in capitals}
        errors[p, theta] = np.abs(result.values - best.values).max()
        changes[p, theta] = sum(stakes[s] != stake for s, stake in before.items())
        wrong[p, theta] = sum(stakes[s] not in best.optimal_actions(s) for s in capitals)
        print(
            f"{p:4} {theta:7.0e} {result.iterations:7} {errors[p, theta]:12.1e} "
            f"{changes[p, theta] if before else '':15} {wrong[p, theta]:12}"
        )
        before = stakes

# %%
figure, axes = plt.subplots(1, 3, figsize=(10, 2.9), sharey=True, layout="constrained")
for theta, ax in zip((1e-2, 1e-6, 1e-15), axes, strict=True):
    policy = mk.Policy(solutions[0.4].mdp, naive[0.4, theta])
    mk.plot.policy(policy, ax=ax, title=f"Naive argmax, θ = {theta:g}")
    ax.set(xlabel="capital", ylabel="stake" if ax is axes[0] else "")
plt.show()
