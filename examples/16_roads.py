"""
Roads on a budget
=================

The least loss to road users for each level of spending, and a budget that is best met by a lottery.

A road's condition runs from 0, new, to 4, ruined. Each year we leave it, patch it or rebuild it,
and then it may worsen by one. Today's network has roads of every condition. The figures are
made up.
"""

import matplotlib.pyplot as plt

import mdpkit as mk

WORSENS, LOSSES = (0.2, 0.25, 0.3, 0.4, 0), (0, 1, 4, 10, 25)
AFTER = {"leave": (0, 1, 2, 3, 4), "patch": (0, 0, 1, 2, 4), "rebuild": (0, 0, 0, 0, 0)}
SPEND = {"leave": (0, 0, 0, 0, 0), "patch": (4, 5, 9, 16, 20), "rebuild": (30, 30, 30, 35, 45)}


def year(condition, work):
    """List each next condition, its chance, and the users' loss."""
    after, loss = AFTER[work][condition], LOSSES[condition]
    return [(after, 1 - WORSENS[after], loss), (min(after + 1, 4), WORSENS[after], loss)]


spend = {"spend": lambda condition, work: SPEND[work][condition]}
roads = mk.MDP.from_function(0, list(AFTER), year, measures=spend, minimize=True, discount=0.95)
network = roads.replace(start={0: 0.3, 1: 0.3, 2: 0.2, 3: 0.1, 4: 0.1})
print(mk.solve(network))

# %%
# Every budget at once
# --------------------
# That policy spends whatever helps. The frontier has the least discounted loss for each budget, and
# each corner has a policy of its own.

front = mk.frontier(network, "spend")
frugal = mk.solve(network, limits={"spend": 16})
print(front)
mk.plot.frontier(front, mark=frugal)

# %%
# Between two corners, the best policy tosses a coin in one state. The price is the slope there:
# what one more unit of budget would change.

print(frugal)

# %%
# A budget for ever
# -----------------
# Now take roads that are all new. Keeping them takes 1 a year on average. With only 0.7, it is
# best to keep 70% of them well and to abandon the others. No single rule does that, so the
# answer is a lottery, drawn once for each road.

lasting = mk.solve_average(roads, limits={"spend": 0.7})
print(f"The loss is {lasting.start_value:.2f} a year, at a price of {lasting.prices['spend']:.1f}.")
for chance, policy in zip(lasting.policy.chances, lasting.policy.policies, strict=True):
    print(f"{chance:.0%}: {dict(policy)}")

# %%
# With the model as a table that has a ``spend`` column, the command line does the same:
# ``mdpkit solve roads.csv --start 0 --average --limit spend=0.7``.

plt.show()
