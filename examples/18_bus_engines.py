"""
Rust's bus engines
==================

Recover a manager's costs from when he replaced engines.

Each month, the superintendent of a bus company keeps an engine or replaces it. Rust (1987) asked
what costs would explain his choices. The state is the mileage, in steps of 5,000 miles. Keeping
costs 0.001 θ for each step, and replacing costs RC. Those are the weights of two measures.
"""

import matplotlib.pyplot as plt
import numpy as np

import mdpkit as mk

rises = np.array([1682, 2555, 55]) / 4292  # How often the mileage rose by 0, 1 and 2 steps.
rows = [
    (miles, action, min(rise + miles * (action == "keep"), 89), chance, 0)
    for miles in range(90)
    for action in ("keep", "replace")
    for rise, chance in enumerate(rises)
]
measures = {
    "RC": lambda miles, action: action == "replace",
    "theta": lambda miles, action: 0.001 * miles * (action == "keep"),
}
engines = mk.MDP.from_rows(rows, measures=measures, minimize=True, discount=0.9999, start=0)

# %%
# The choices
# -----------
# On Rust's own records of bus group 4, ``fit_rewards`` gives his estimates: RC = 10.075 and
# θ = 2.293. Those records are not part of mdpkit, so here a manager with those costs looks after
# 100 buses for ten years.

manager = mk.solve(engines.weighted(RC=10.075, theta=2.293), temperature=1)
replacing = np.array([manager.policy[miles]["replace"] for miles in range(90)])
rng, miles, choices = np.random.default_rng(0), np.zeros(100, int), []
for _ in range(120):
    replaced = rng.random(100) < replacing[miles]
    choices += zip(miles.tolist(), np.where(replaced, "replace", "keep").tolist(), strict=True)
    miles = np.minimum(miles * ~replaced + rng.choice(3, 100, p=rises), 89)

fit = mk.fit_rewards(engines, choices)
fit

# %%
# Does the model fit?
# -------------------
# The dots are how often an engine was replaced, in each band of 50,000 miles.

seen = np.array([(miles, action == "replace") for miles, action in choices])
bands = np.array([seen[seen[:, 0] // 10 == k].mean(axis=0) for k in np.unique(seen[:, 0] // 10)])
fitted = [fit.solution.policy[miles]["replace"] for miles in range(90)]
ax = plt.figure(figsize=(6.4, 3.6), layout="constrained").add_subplot()
ax.plot(5 * np.arange(90), replacing, "--", color="black", lw=1, label="truth")
ax.plot(5 * np.arange(90), fitted, color="#0072B2", label="fitted")
ax.plot(5 * bands[:, 0], bands[:, 1], "o", color="#D55E00", label="observed")
ax.set(xlabel="thousands of miles", ylabel="chance of replacing in a month")
ax.legend(frameon=False)

# %%
# What if engines were cheaper?
# -----------------------------
# Costs, unlike observed frequencies, let us predict a situation that was never seen.

demand = {}
for share in 1, 0.75, 0.5:
    cheaper = engines.weighted(RC=share * fit.weights["RC"], theta=fit.weights["theta"])
    policy = mk.solve(cheaper, temperature=1).policy
    demand[share] = 1200 * mk.evaluate_average(cheaper, policy).measure("RC")
    print(f"At {share:4.0%} of the price, 100 buses need {demand[share]:.1f} engines a year.")
plt.show()
