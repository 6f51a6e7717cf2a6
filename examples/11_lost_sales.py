"""
Lost sales with a lead time
===========================

The best orders when customers do not wait, and what the usual rule of thumb loses.

Demand is Poisson with mean 5. A unit left over costs 1 a period, and a customer turned away costs
9. An order can be sold two periods after it is placed, so the state is the stock on the shelf and
the order that is due.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy.stats import poisson

import mdpkit as mk

demand = {k: poisson.pmf(k, 5) for k in range(25)} | {25: poisson.sf(24, 5)}
shop = mk.FactoredMDP(
    states={"stock": range(26), "due": range(13)},
    actions={"order": range(13)},
    shocks={"demand": demand},
    derived={"left": lambda stock, demand: np.maximum(stock - demand, 0)},
    reward=lambda left, stock, demand: left + 9 * np.maximum(demand - stock, 0),
    transitions={"stock": lambda left, due: np.minimum(left + due, 25), "due": lambda order: order},
    minimize=True,
    discount=1,
)
best = mk.solve_average(shop)
print(f"The least cost is {best.gain(stock=0, due=0):.2f} a period.")
mk.plot.policy(best, x="stock", y="due", title="The best order")

# %%
# If customers waited, only stock plus due would matter, and the bands would be straight diagonals.
# Here orders level off when the shelf is bare: demand that is lost need not be made up.
#
# Against a base stock
# --------------------
# The usual rule tops stock plus due up to a fixed level. A policy can be written as a function of
# the variables, just like the model.


def cost(level, cap):
    rule = mk.evaluate_average(shop, lambda stock, due: np.clip(level - stock - due, 0, cap))
    return rule.gain(stock=0, due=0)


levels = range(15, 24)
costs = {cap: [cost(level, cap) for level in levels] for cap in (12, 6)}
_, ax = plt.subplots(layout="constrained")
ax.plot(levels, costs[12], "o-", label="base stock")
ax.plot(levels, costs[6], "o-", label="base stock, at most 6 an order")
ax.axhline(best.gains[0], color="black", linestyle="--", label="optimal")
ax.set(xlabel="level", ylabel="cost a period")
ax.legend()

# %%
# A cap on each order closes most of the gap.
#
# Were the ranges wide enough?
# ----------------------------
# We cut the stock off at 25 and orders at 12. The best policy spends no time at either.

shares = mk.long_run_distribution(shop, best)
print(shares.to_text(3))
plt.show()
