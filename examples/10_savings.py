"""
Savings, and Aiyagari's equilibrium
===================================

A household's problem from its variables, and the interest rate at which such households hold just
the capital that firms demand.

A household earns an uncertain wage, cannot borrow, and chooses what to save. Each function's
argument names say what it depends on, and no table of transitions is ever made.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy.optimize import brentq

import mdpkit as mk

DISCOUNT, SHARE, WEAR = 0.96, 0.36, 0.08
grid = 60 * np.linspace(0, 1, 250) ** 2  # Points are closest where the constraint binds.
skill = mk.rouwenhorst(7, persistence=0.9, deviation=0.4 * np.sqrt(1 - 0.9**2))


def household(rate, wage):
    return mk.FactoredMDP(
        states={"wealth": grid, "skill": skill},
        actions={"saved": grid},
        derived={
            "eaten": lambda wealth, skill, saved: (1 + rate) * wealth + wage * np.exp(skill) - saved
        },
        reward=lambda eaten: np.log(eaten),
        available=lambda eaten: eaten > 0,
        transitions={"wealth": lambda saved: saved},
        discount=DISCOUNT,
    )


model = household(rate=0.03, wage=1.2)
best = mk.solve(model)
model

# %%
# Who saves
# ---------
# Below the dashed line a household runs its wealth down. Only those with high skill build it up,
# against the day when they lose it.

ax = mk.plot.policy(best, x="wealth", by="skill", title="Next year's wealth")
ax.plot([0, 12], [0, 12], "k--", linewidth=0.8)
ax.set(xlim=(0, 12), ylim=(0, 14))

# %%
# Is the grid long enough?
# ------------------------
# The long-run distribution is also that of a large population. Time at the lowest wealth is the
# borrowing constraint, which we meant. Time at the highest would be an artefact of the grid.

population = mk.long_run_distribution(model, best)
print(population.to_text(3))

# %%
# The market for capital
# ----------------------
# Firms produce :math:`K^{0.36} L^{0.64}` and pay each factor its marginal product, so an interest
# rate fixes both the wage and the capital that they demand.

labour = sum(np.exp(level) * share for level, share in population.marginal("skill").items())


def demand(rate):
    return labour * (SHARE / (rate + WEAR)) ** (1 / (1 - SHARE))


def households(rate):
    model = household(rate, wage=(1 - SHARE) * (demand(rate) / labour) ** SHARE)
    return mk.long_run_distribution(model, mk.solve(model))


rate = brentq(lambda r: households(r).mean("wealth") - demand(r), 0.02, 0.04, xtol=1e-5)
equilibrium = households(rate)
print(f"Interest {rate:.2%}, against {1 / DISCOUNT - 1:.2%} if wages could be insured.")
print(f"Share at the lowest and highest wealth: {np.round(equilibrium.at_ends('wealth'), 4)}")

rates = np.linspace(0.01, 0.038, 8)
_, ax = plt.subplots(layout="constrained")
ax.plot([households(r).mean("wealth") for r in rates], 100 * rates, label="households hold")
ax.plot(demand(rates), 100 * rates, label="firms demand")
ax.plot(demand(rate), 100 * rate, "ko")
ax.set(xlabel="capital", ylabel="interest rate (%)", title="Aiyagari's equilibrium")
ax.legend()

# %%
# Saving against bad luck raises the stock of capital, so the rate is below the one that impatience
# alone would set.

plt.show()
