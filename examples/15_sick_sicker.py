"""
Is a treatment worth its cost?
==============================

The Sick-Sicker model: a cohort that ages for 75 years, with its costs and its years of health.

The model is that of Alarid-Escudero and others (2023). People start healthy at 25, and may fall
sick, recover, grow sicker or die. Treatment A makes sickness easier to bear, and B slows its
course. The paper takes its death rates from the life table of the USA for 2015; a curve fitted to
that stands in here.
"""

import matplotlib.pyplot as plt
import numpy as np

import mdpkit as mk

STATES = ["healthy", "sick", "sicker", "dead"]
DEATHS = 0.000725 + 0.000279 * np.exp(0.0951 * np.arange(75))


def cohort(a, b, deaths=DEATHS):
    """Follow the cohort; `a` and `b` are 1 for the treatments that are given."""
    moves = 1 - np.exp(-np.array([[0, 0.15, 0], [0.5, 0, 0.105 * (1 - 0.4 * b)], [0, 0, 0]]))
    moves += np.diag(1 - moves.sum(axis=1))
    living = np.exp(-deaths[:, None] * [1, 3, 10])
    # A step pays for the state that it enters. Step 0 stays put, and so counts the first state.
    chances = np.tile(np.eye(4), (76, 1, 1))
    chances[1:, :3, :3], chances[1:, :3, 3] = living[:, :, None] * moves, 1 - living
    drugs = 12_000 * a + 13_000 * b
    costs = np.tile([2000, 4000 + drugs, 15_000 + drugs, 0], (1, 4, 1))
    health = np.tile([1, 0.75 + 0.2 * a, 0.5, 0], (1, 4, 1))
    costs[0, 0, 1] += 1000  # Falling sick.
    health[0, 0, 1] -= 0.01
    costs[0, :3, 3] += 2000  # Dying.
    options = {"states": STATES, "start": "healthy", "discount": 1 / 1.03, "minimize": True}
    models = mk.StepModels.from_arrays(chances, costs, measures={"qaly": health}, **options)
    weights = np.r_[1, np.where(np.arange(1, 75) % 2, 2, 4), 1] / 3  # The paper's correction.
    return mk.evaluate_horizon(models, weights=weights)


STRATEGIES = {"none": (0, 0), "A": (1, 0), "B": (0, 1), "A and B": (1, 1)}
results = {name: cohort(*given) for name, given in STRATEGIES.items()}
mk.plot.trace(results["none"], stacked=True)

# %%
# Costs and health
# ----------------
# Health is counted in quality-adjusted life years (QALYs). With the life table itself, the costs
# are the paper's: 116,374, 218,789, 202,536 and 296,300.

for name, result in results.items():
    print(f"{name:8} {result.start_value:9,.0f} {result.measure('qaly'):7.3f} QALYs")

# %%
# The frontier
# ------------
# Choosing a strategy is a decision of one step. A is not on its frontier, because B gives more
# health for less. Each slope is what a further QALY costs; the paper has 104,461 and 65,288.
# The marked point is A.


def choice(results):
    """Return the frontier of the choice between some strategies."""
    rows = [("choose", name, "done", 1, x.start_value) for name, x in results.items()]
    health = {"qaly": [x.measure("qaly") for x in results.values()]}
    mdp = mk.MDP.from_rows(rows, measures=health, start="choose", discount=1, minimize=True)
    return mk.frontier(mdp, "qaly", maximize=True)


front = choice(results)
print(front, [policy["choose"] for policy in front.policies], sep="\n")
mk.plot.frontier(front, mark=results["A"])
plt.show()
